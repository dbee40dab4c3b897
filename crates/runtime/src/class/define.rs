//! Turning a class file into a class (JVMS 5.3.5).

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use sunda_abi::object::ALIGNMENT;
use sunda_abi::{ClassHeader, ClassTrait, DISPLAY_DEPTH, Shape, Supertype};
use sunda_classfile::{AccessFlags, ClassFile, FormatError, Name, ParseOptions};

use super::layout::Layout;
use super::tables::{self, Place, VirtualTable};
use super::{Class, Domain, Loader, Module, Origin, package_of};
use crate::exception::{Failure, Throws, throw, throw_stack_overflow};
use crate::machine::MetadataSpace;
use crate::object::Handle;
use crate::thread::Thread;
use crate::{jit, link, output, snapshot, vm};

/// A parsed class, with its members and analyses, takes about this many times the size of its file.
const PARSED_GROWTH: usize = 8;

thread_local! {
    /// The classes whose supertypes this thread is loading.
    static UNDER_WAY: RefCell<Vec<(*const Loader, Name)>> = const { RefCell::new(Vec::new()) };
}

/// What comes with the bytes of a class.
#[derive(Default)]
pub struct Definition<'a> {
    /// The internal name that the class must have.
    pub name: Option<&'a str>,
    pub protection_domain: Option<Handle>,
    /// Where the bytes came from, for `-verbose:class`.
    pub source: Option<&'a str>,
    pub hidden: Option<Hidden>,
}

/// What `Lookup.defineHiddenClass` adds to a definition.
#[derive(Clone, Copy, Default)]
pub struct Hidden {
    pub nest_host: Option<&'static Class>,
    pub class_data: Option<Handle>,
    /// It stays loaded for as long as its loader does.
    pub is_strong: bool,
}

impl Loader {
    /// Defines a class, which must be new to this loader.
    pub fn define(&'static self, bytes: &[u8], definition: &Definition) -> Throws<&'static Class> {
        if self.is_privileged() {
            vm().unloading.make_room();
        } else {
            vm().unloading.require_room()?;
        }
        let class = self.derive(bytes, definition)?;
        if class.is_hidden || self.record(class)? == class {
            Ok(class)
        } else {
            Err(self.duplicate(&class.name).into())
        }
    }

    fn duplicate(&self, name: &str) -> Failure {
        let name = name.replace('/', ".");
        let message = format!("loader {} attempted duplicate class definition for {name}.", self.description());
        Failure::new("java/lang/LinkageError", message)
    }

    /// Creates a class that no loader knows by name yet.
    pub(super) fn derive(&'static self, bytes: &[u8], definition: &Definition) -> Throws<&'static Class> {
        let file = self.parse(bytes, definition)?;
        let module = self.module_of_package(package_of(&file.name));
        let (superclass, interfaces) = self.load_supertypes(&file)?;
        let domain =
            if definition.hidden.is_some_and(|hidden| !hidden.is_strong) { Domain::new() } else { self.domain };
        domain.add_weight(bytes.len() * PARSED_GROWTH);
        let file = domain.own(file);
        let (methods, table) = Place { file, loader: self, domain, superclass }.declare_methods()?;
        let address = table.allocate_header(domain);
        let layout = Layout::of(address, file, superclass, self.is_boot());
        let name = match definition.hidden {
            Some(_) => format!("{}+{address:#018x}", definition.name.unwrap_or(&file.name)).into(),
            None => file.name.clone(),
        };
        let mut method_index: Box<[_]> =
            (0..).zip(&methods).map(|(index, method)| (method.signature_hash, index)).collect();
        method_index.sort_unstable();
        let class = Class {
            domain,
            is_hidden: definition.hidden.is_some(),
            fields: layout.fields,
            fields_end: layout.end,
            methods,
            method_index,
            ..Class::bare(address, name, Origin::File(file), file.flags, module, superclass, interfaces)
        };
        let class = class.complete(&table, layout.shape, &layout.references);
        link::check_supertypes(class)?;
        if let Some(hidden) = definition.hidden {
            domain.depend_on(class.nest_host.get_or_init(|| hidden.nest_host.unwrap_or(class)).domain);
        }
        class.publish(definition);
        Ok(class)
    }

    fn parse(&'static self, bytes: &[u8], definition: &Definition) -> Throws<ClassFile> {
        let options = ParseOptions {
            name: definition.name.unwrap_or("<Unknown>"),
            newest_version: vm().newest_class_version(),
            enable_preview: vm().options.enable_preview,
            trusted: self.is_boot(),
            new_name: snapshot::new_name,
        };
        let file = ClassFile::parse_with(bytes, &options)
            .map_err(|error: FormatError| throw(error.java_class(), error.to_string()))?;
        if definition.hidden.is_some() {
            return Ok(file);
        }
        if let Some(expected) = definition.name.filter(|&expected| expected != &*file.name) {
            // The two names swapped places in JDK 21.
            let (first, second) = if vm().release() < 21 { (&*file.name, expected) } else { (expected, &*file.name) };
            return Err(throw("java/lang/NoClassDefFoundError", format!("{first} (wrong name: {second})")));
        }
        if file.name.starts_with("java/") && !self.is_privileged() {
            let package = package_of(&file.name).replace('/', ".");
            return Err(throw("java/lang/SecurityException", format!("Prohibited package name: {package}")));
        }
        if !self.is_boot() && self.loaded(&file.name).is_some() {
            return Err(self.duplicate(&file.name).into());
        }
        Ok(file)
    }

    fn load_supertypes(&'static self, file: &ClassFile) -> Throws<(Option<&'static Class>, Vec<&'static Class>)> {
        let key = (std::ptr::from_ref(self), file.name.clone());
        if UNDER_WAY.with_borrow(|classes| classes.contains(&key)) {
            return Err(throw("java/lang/ClassCircularityError", &file.name));
        }
        if !self.is_boot() && Thread::current().stack_is_exhausted() {
            return Err(throw_stack_overflow());
        }
        UNDER_WAY.with_borrow_mut(|classes| classes.push(key));
        let interfaces: Throws<Vec<_>> = file.interfaces.iter().map(|name| self.load(name)).collect();
        let loaded =
            interfaces.and_then(|all| Ok((file.superclass.as_ref().map(|name| self.load(name)).transpose()?, all)));
        UNDER_WAY.with_borrow_mut(Vec::pop);
        let (superclass, interfaces) = loaded?;
        link::check_supertype_kinds(file, superclass, &interfaces)?;
        Ok((superclass, interfaces))
    }
}

impl Class {
    /// A class with no members.
    pub(super) fn bare(
        address: u32,
        name: Name,
        origin: Origin,
        flags: AccessFlags,
        module: &'static Module,
        superclass: Option<&'static Class>,
        interfaces: Vec<&'static Class>,
    ) -> Class {
        let direct = superclass.iter().chain(&interfaces);
        let mut supertypes: Vec<_> = direct.flat_map(|class| class.supertypes.iter().chain([class])).copied().collect();
        supertypes.sort_unstable_by_key(|class| class.address);
        supertypes.dedup();
        Class {
            address,
            name,
            origin,
            flags,
            loader: module.loader,
            module,
            domain: module.loader.domain,
            is_hidden: false,
            superclass,
            interfaces,
            supertypes,
            depth: superclass.map_or(0, |superclass| superclass.depth + 1),
            fields: Box::default(),
            methods: Box::default(),
            method_index: Box::default(),
            fields_end: 0,
            vtable_length: 0,
            subtypes: Default::default(),
            array: Default::default(),
            nest_host: Default::default(),
            initialization: Default::default(),
            resolutions: Default::default(),
        }
    }

    /// Gives the class its final place in memory, its header and its tables.
    pub(super) fn complete(mut self, table: &VirtualTable, shape: Shape, references: &[u32]) -> &'static Class {
        self.vtable_length = table.entries.len();
        let class = self.domain.own(self);
        MetadataSpace::set_owner(class.address, class);
        class.methods.iter().for_each(|method| tables::adopt(class, method));
        class.write_virtual_table(table);

        let key = vm().next_class_key.fetch_add(size_of::<Supertype>() as u32, Ordering::Relaxed);
        let supertypes = class.supertype_table(key);
        let mut display = class.superclass.map_or([0; DISPLAY_DEPTH], |superclass| superclass.header().display);
        if class.file().is_some() && !class.is_interface() && class.depth < DISPLAY_DEPTH {
            display[class.depth] = class.address;
        }
        let traits = [
            (ClassTrait::Array, class.element().is_some()),
            (ClassTrait::Interface, class.is_interface()),
            (ClassTrait::Primitive, class.is_primitive()),
            (ClassTrait::Hidden, class.is_hidden),
        ];
        let header = ClassHeader {
            instance_size: class.fields_end.next_multiple_of(ALIGNMENT),
            shape,
            element_shift: class.element().map_or(0, |element| element.basic_type().size_shift()),
            reference_count: references
                .len()
                .try_into()
                .unwrap_or_else(|_| crate::machine::exhausted("fields in a class")),
            reference_offsets: class.domain.store_metadata(references),
            element_class: class.element().map_or(0, Class::address),
            superclass: class.superclass.filter(|_| !class.is_interface()).map_or(0, Class::address),
            array_class: AtomicU32::new(0),
            traits: traits.iter().filter(|(_, has)| *has).map(|&(bit, _)| bit as u32).sum(),
            mirror: AtomicU32::new(0),
            initialized: AtomicU32::new(class.file().is_none().into()),
            key,
            supertype_mask: (size_of_val(&supertypes[..]) - size_of::<Supertype>()) as u32,
            supertypes: class.domain.store_metadata(&supertypes),
            keeper: class.domain.keeper(),
            display,
        };
        // SAFETY: the block was allocated for this header, and no other thread knows its address.
        unsafe { (class.address as usize as *mut ClassHeader).write(header) };
        class
    }

    /// Makes the class part of the hierarchy. No instance exists until code that assumed otherwise has stopped.
    pub(super) fn publish(&'static self, definition: &Definition) {
        if vm().has_core() {
            self.create_mirror(definition);
        }
        vm().classes.lock().push(self);
        if self.file().is_none() {
            return;
        }
        let extended = self.superclass.filter(|_| !self.is_interface());
        extended.iter().chain(&self.interfaces).for_each(|supertype| supertype.subtypes.lock().push(self));
        jit::class_defined(self);
        if vm().options.log_class_loading {
            output::print(format_args!(
                "[class,load] {} source: {}",
                self.external_name(),
                definition.source.unwrap_or("a program")
            ));
        }
    }
}
