//! Fields and methods of loaded classes.

use std::hash::{Hash, Hasher};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use sunda_abi::MethodHeader;
use sunda_classfile::{self as classfile, AccessFlags, Annotations, BasicType, Bci, ClassFile, Flow, MethodDescriptor};

use super::{Class, DispatchFault};
use crate::baseline::BaselineMethod;
use crate::call::Value;
use crate::jit::MethodState;
use crate::machine::MetadataSpace;
use crate::native::Native;
use crate::object::Handle;

pub struct Field {
    pub(super) holder: u32,
    /// `None` for a field that the VM injected.
    pub info: Option<&'static classfile::Field>,
    pub(super) name: &'static str,
    pub basic_type: BasicType,
    /// A static's offset is only known once its class has a mirror.
    pub(super) offset: AtomicU32,
}

impl Field {
    pub fn holder(&self) -> &'static Class {
        Class::at(self.holder)
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn descriptor(&self) -> &'static str {
        self.info.map_or("", |info| &info.descriptor)
    }

    pub fn flags(&self) -> AccessFlags {
        self.info.map_or(AccessFlags::PRIVATE, |info| info.flags)
    }

    pub fn is_static(&self) -> bool {
        self.flags().is_static()
    }

    /// The offset in an instance, or for a static from its class's mirror, which is pinned just below it.
    pub fn offset(&self) -> u32 {
        self.offset.load(Ordering::Relaxed)
    }

    /// The fixed address of a static.
    pub fn static_address(&self) -> u32 {
        self.holder().mirror_address() + self.offset()
    }

    /// The position among the holder's fields.
    pub fn index(&self) -> usize {
        self.holder().fields.element_offset(self).expect("a field lies in its holder")
    }

    /// The annotations that bind the VM, which only the JDK's own classes may use.
    pub fn annotations(&self) -> Annotations {
        self.info.filter(|_| self.holder().loader.is_privileged()).map(|info| info.annotations).unwrap_or_default()
    }

    /// Whether not even reflection may change this final field.
    pub fn is_trusted_final(&self) -> bool {
        let holder = self.holder();
        self.flags().is_final() && (self.is_static() || holder.is_hidden || holder.is_record())
    }

    pub(super) fn constant_value(&self) -> Option<u16> {
        self.info?.constant_value
    }

    /// Reads the field of `base`, which for a static is the mirror.
    pub fn load(&self, base: Handle) -> Value {
        Value::load(base, self.offset(), self.basic_type)
    }

    /// Writes the field of `base`, which for a static is the mirror.
    pub fn store(&self, base: Handle, value: Value) {
        value.store(base, self.offset(), self.basic_type);
    }
}

pub struct Method {
    pub(super) address: u32,
    pub info: &'static classfile::Method,
    pub(super) signature_hash: u32,
    /// Set on the stand-in that an interface table holds where selecting a target must throw.
    pub fault: Option<Box<DispatchFault>>,
    types: OnceLock<Box<MethodDescriptor>>,
    flow: OnceLock<Box<Flow>>,
    pub(crate) native: AtomicPtr<Native>,
    pub(crate) baseline: OnceLock<&'static BaselineMethod>,
    pub(crate) jit: MethodState,
}

impl PartialEq for Method {
    fn eq(&self, other: &Method) -> bool {
        self.address == other.address
    }
}

impl Eq for Method {}

impl std::fmt::Debug for Method {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}::{}{}", self.holder().external_name(), self.name(), self.descriptor())
    }
}

pub(super) fn signature_hash(name: &str, descriptor: &str) -> u32 {
    let mut hasher = rustc_hash::FxHasher::default();
    (name, descriptor).hash(&mut hasher);
    hasher.finish() as u32
}

impl Method {
    pub(super) fn new(address: u32, info: &'static classfile::Method) -> Method {
        Method {
            address,
            info,
            signature_hash: signature_hash(&info.name, &info.descriptor),
            fault: None,
            types: OnceLock::new(),
            flow: OnceLock::new(),
            native: Default::default(),
            baseline: OnceLock::new(),
            jit: MethodState::default(),
        }
    }

    /// The method whose header is at `address`, which must come from [`Method::address`] or a dispatch table.
    #[inline]
    pub fn at(address: u32) -> &'static Method {
        debug_assert!(sunda_abi::map::METADATA.contains(&address));
        // SAFETY: a header's owner is set before its address is known anywhere.
        unsafe { MetadataSpace::owner(address) }
    }

    /// The address of the header, which is how machine code names the method.
    pub fn address(&self) -> u32 {
        self.address
    }

    #[inline]
    pub fn header(&self) -> &'static MethodHeader {
        // SAFETY: the header is written before the method is published, and only its atomics change afterwards.
        unsafe { &*(self.address as usize as *const MethodHeader) }
    }

    #[inline]
    pub fn holder(&self) -> &'static Class {
        Class::at(self.header().holder)
    }

    /// The holder's class file.
    pub fn file(&self) -> &'static ClassFile {
        self.holder().file().expect("only a class from a file has methods")
    }

    pub fn name(&self) -> &'static str {
        &self.info.name
    }

    pub fn descriptor(&self) -> &'static str {
        &self.info.descriptor
    }

    pub fn types(&self) -> &MethodDescriptor {
        self.types.get_or_init(|| Box::new(self.info.types()))
    }

    /// The flow analysis of a method with code.
    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| Box::new(Flow::of(self.file(), self.info)))
    }

    pub fn flags(&self) -> AccessFlags {
        self.info.flags
    }

    pub fn is_static(&self) -> bool {
        self.info.flags.is_static()
    }

    pub fn is_abstract(&self) -> bool {
        self.info.flags.is_abstract()
    }

    pub fn is_native(&self) -> bool {
        self.info.flags.is_native()
    }

    /// Whether calls select this method, or an override, by their receiver's class.
    pub fn is_virtual(&self) -> bool {
        is_virtual(self.info)
    }

    /// The annotations that bind the VM, which only the JDK's own classes may use.
    pub fn annotations(&self) -> Annotations {
        let annotations = self.info.annotations;
        if annotations.is_empty() || self.holder().loader.is_privileged() { annotations } else { Annotations::empty() }
    }

    /// Whether stack traces leave the method out.
    pub fn is_hidden(&self) -> bool {
        self.holder().is_hidden || self.annotations().contains(Annotations::HIDDEN) || self.fault.is_some()
    }

    /// Whether the method only forwards a reflective or method-handle call, and so is nobody's caller.
    pub fn is_call_machinery(&self) -> bool {
        let holder = self.holder();
        let is_named = |class: &Class, name: &str| &**class.name() == name && class.loader.is_boot();
        self.annotations().contains(Annotations::LAMBDA_FORM_COMPILED)
            || (self.name() == "invoke" && is_named(holder, "java/lang/reflect/Method"))
            || holder.lineage().any(|class| is_named(class, "jdk/internal/reflect/MethodAccessorImpl"))
    }

    pub fn line_at(&self, bci: Bci) -> Option<u16> {
        self.info.code.as_ref()?.line_number(bci)
    }
}

pub(super) fn is_virtual(method: &classfile::Method) -> bool {
    !method.flags.is_static() && !method.flags.is_private() && !method.name.starts_with('<')
}
