//! Loaded classes, their members, loaders and modules. Each belongs to a [`Domain`], and is freed with it.

mod array;
mod boot_path;
mod constraints;
mod define;
mod domain;
mod initialize;
pub mod injected;
mod layout;
mod loader;
mod member;
mod mirror;
mod module;
mod tables;
mod unload;

pub(crate) use array::Core;
pub(crate) use boot_path::BootPath;
pub(crate) use constraints::{Constraints, share_types};
pub use define::{Definition, Hidden};
pub use domain::Domain;
pub use loader::Loader;
pub use member::{Field, Method};
pub use module::{Audience, Module, ModuleDefinition};
pub use tables::DispatchFault;
pub(crate) use tables::maximally_specific;
pub use unload::Unloading;
pub(crate) use unload::unload;

use std::sync::OnceLock;

use parking_lot::Mutex;
use sunda_abi::{ClassHeader, Supertype};
use sunda_classfile::{AccessFlags, BasicType, ClassFile, Name};

use crate::link::Resolutions;
use crate::machine::MetadataSpace;

/// Where a class came from.
#[derive(Clone, Copy)]
pub enum Origin {
    File(&'static ClassFile),
    ArrayOf(&'static Class),
    Primitive(BasicType),
}

/// A class, interface, array type or primitive type.
pub struct Class {
    address: u32,
    name: Name,
    pub origin: Origin,
    pub flags: AccessFlags,
    pub loader: &'static Loader,
    pub module: &'static Module,
    pub domain: &'static Domain,
    /// Whether `Lookup.defineHiddenClass` made it.
    pub is_hidden: bool,
    /// `Object` for an interface, as in its class file.
    pub superclass: Option<&'static Class>,
    pub interfaces: Vec<&'static Class>,
    /// Every proper supertype.
    pub supertypes: Vec<&'static Class>,
    /// How many superclasses there are.
    pub depth: usize,
    /// The declared fields in order, and then any injected ones.
    pub fields: Box<[Field]>,
    pub methods: Box<[Method]>,
    /// Positions in `methods`, sorted by a hash of name and descriptor.
    method_index: Box<[(u32, u16)]>,
    /// Where a subclass's fields may start.
    fields_end: u32,
    vtable_length: usize,
    subtypes: Mutex<Vec<&'static Class>>,
    array: OnceLock<&'static Class>,
    pub(crate) nest_host: OnceLock<&'static Class>,
    initialization: initialize::Initialization,
    pub(crate) resolutions: Resolutions,
}

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        self.address == other.address
    }
}

impl Eq for Class {}

impl std::fmt::Debug for Class {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Class {
    /// The class whose header is at `address`, which must come from [`Class::address`] or an object.
    #[inline]
    pub fn at(address: u32) -> &'static Class {
        debug_assert!(sunda_abi::map::METADATA.contains(&address));
        // SAFETY: a header's owner is set before its address is known anywhere.
        unsafe { MetadataSpace::owner(address) }
    }

    /// The address of the header, which is how machine code and the heap name the class.
    #[inline]
    pub fn address(&self) -> u32 {
        self.address
    }

    #[inline]
    pub fn header(&self) -> &'static ClassHeader {
        Class::header_at(self.address)
    }

    /// The header at `address`, which must be as for [`Class::at`].
    #[inline]
    pub(crate) fn header_at(address: u32) -> &'static ClassHeader {
        // SAFETY: the header is written before the class is published, and only its atomics change afterwards.
        unsafe { &*(address as usize as *const ClassHeader) }
    }

    /// The internal name, such as `java/lang/String`, `[I` or `int`.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The name that `Class.getName` gives.
    pub fn external_name(&self) -> String {
        let mut name = self.name.replace('/', ".");
        if self.innermost_element().is_hidden
            && let Some(plus) = name.rfind('+')
        {
            name.replace_range(plus..=plus, "/");
        }
        name
    }

    /// The field descriptor of this type.
    pub fn descriptor(&self) -> String {
        match self.origin {
            Origin::File(_) => format!("L{};", self.name),
            Origin::ArrayOf(_) => self.name.to_string(),
            Origin::Primitive(basic) => basic.letter().to_string(),
        }
    }

    /// The package, with slashes.
    pub fn package(&self) -> &str {
        package_of(&self.innermost_element().name)
    }

    pub fn file(&self) -> Option<&'static ClassFile> {
        if let Origin::File(file) = self.origin { Some(file) } else { None }
    }

    pub fn source_file(&self) -> Option<&'static str> {
        self.file()?.source_file.as_deref()
    }

    /// The component type of an array class.
    pub fn element(&self) -> Option<&'static Class> {
        if let Origin::ArrayOf(element) = self.origin { Some(element) } else { None }
    }

    /// The class itself, with any array dimensions removed.
    pub fn innermost_element(&self) -> &Class {
        self.element().map_or(self, Class::innermost_element)
    }

    pub fn basic_type(&self) -> BasicType {
        if let Origin::Primitive(basic) = self.origin { basic } else { BasicType::Reference }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self.origin, Origin::Primitive(_))
    }

    pub fn is_interface(&self) -> bool {
        self.flags.is_interface()
    }

    /// `Class.isRecord0`
    pub fn is_record(&self) -> bool {
        self.file().is_some_and(|file| file.record_components.is_some())
            && self.flags.is_final()
            && self.superclass.is_some_and(|superclass| &*superclass.name == "java/lang/Record")
    }

    /// Whether a value of this type can be assigned to `other`.
    #[inline]
    pub fn is_subtype_of(&self, other: &Class) -> bool {
        self.supertype_entry(other).class == other.address
    }

    /// The only entry of the supertype table that could name `other`.
    #[inline]
    fn supertype_entry(&self, other: &Class) -> Supertype {
        let header = self.header();
        let entry = header.supertypes + (other.header().key & header.supertype_mask);
        // SAFETY: the mask keeps the entry inside the table, which never changes.
        unsafe { *(entry as usize as *const Supertype) }
    }

    /// The class and then its superclasses.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Class> {
        std::iter::successors(Some(self), |class| class.superclass)
    }

    /// The loaded classes and interfaces that name this one as their superclass or a direct interface.
    pub fn direct_subtypes(&self) -> Vec<&'static Class> {
        self.subtypes.lock().clone()
    }

    pub fn declared_method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        self.find_declared(member::signature_hash(name, descriptor), name, descriptor)
    }

    /// The declared method with the same name and descriptor as `other`.
    pub fn declared_like(&self, other: &Method) -> Option<&Method> {
        self.find_declared(other.signature_hash, other.name(), other.descriptor())
    }

    fn find_declared(&self, hash: u32, name: &str, descriptor: &str) -> Option<&Method> {
        let first = self.method_index.partition_point(|entry| entry.0 < hash);
        let candidates = self.method_index[first..].iter().take_while(|entry| entry.0 == hash);
        candidates
            .map(|entry| &self.methods[usize::from(entry.1)])
            .find(|method| method.name() == name && method.descriptor() == descriptor)
    }

    /// Whether the two are in one run-time package: the same package of the same loader.
    pub fn shares_package_with(&self, other: &Class) -> bool {
        std::ptr::eq(self.loader, other.loader) && self.package() == other.package()
    }

    /// What `Class.getModifiers` gives, which for a nested class is what its source said.
    pub fn modifiers(&self) -> u16 {
        match self.origin {
            Origin::File(file) => {
                let own_entry = file.inner_classes.iter().find(|entry| *file.pool.class_name(entry.inner) == file.name);
                (own_entry.map_or(self.flags, |entry| entry.flags) - AccessFlags::SUPER - AccessFlags::MODULE).bits()
            }
            Origin::ArrayOf(element) => {
                let visibility = AccessFlags::PUBLIC | AccessFlags::PRIVATE | AccessFlags::PROTECTED;
                element.modifiers() & visibility.bits() | (AccessFlags::ABSTRACT | AccessFlags::FINAL).bits()
            }
            Origin::Primitive(_) => self.flags.bits(),
        }
    }
}

/// The package part of an internal class name.
pub fn package_of(class_name: &str) -> &str {
    class_name.rsplit_once('/').map_or("", |(package, _)| package)
}
