//! A parsed class and its members.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;

use crate::{AccessFlags, Annotations, BasicType, Bci, ConstantPool, MethodDescriptor, Name};

/// A class file that has passed the format checks. Fields of type `u16` are constant-pool indices unless they say
/// otherwise.
#[derive(Clone, Debug)]
pub struct ClassFile {
    pub major_version: u16,
    pub minor_version: u16,
    pub pool: ConstantPool,
    pub flags: AccessFlags,
    pub this_class: u16,
    pub name: Name,
    /// `None` only for `java/lang/Object`.
    pub superclass: Option<Name>,
    pub interfaces: Vec<Name>,
    pub fields: Vec<Field>,
    pub methods: Vec<Method>,
    pub bootstrap_methods: Vec<BootstrapMethod>,
    pub source_file: Option<Name>,
    pub inner_classes: Vec<InnerClass>,
    pub enclosing_method: Option<EnclosingMethod>,
    pub nest_host: Option<u16>,
    pub nest_members: Vec<u16>,
    /// `Some` for a sealed class.
    pub permitted_subclasses: Option<Vec<u16>>,
    /// `Some` for a record.
    pub record_components: Option<Vec<RecordComponent>>,
    pub reflective: Reflective,
}

impl ClassFile {
    /// The method declared with this name and descriptor.
    pub fn method(&self, name: &str, descriptor: &str) -> Option<&Method> {
        self.methods.iter().find(|method| &*method.name == name && &*method.descriptor == descriptor)
    }
}

/// What only reflection reads of a class, field, method or record component. Annotations stay as their attributes' bytes.
#[derive(Clone, Debug, Default)]
pub struct Reflective(Option<Box<ReflectiveAttributes>>);

/// Most members have none of these, and so take no room for them.
impl Deref for Reflective {
    type Target = ReflectiveAttributes;

    fn deref(&self) -> &ReflectiveAttributes {
        static NONE: LazyLock<ReflectiveAttributes> = LazyLock::new(ReflectiveAttributes::default);
        self.0.as_deref().unwrap_or(&NONE)
    }
}

impl DerefMut for Reflective {
    fn deref_mut(&mut self) -> &mut ReflectiveAttributes {
        self.0.get_or_insert_default()
    }
}

/// The last four are only ever a method's.
#[derive(Clone, Debug, Default)]
pub struct ReflectiveAttributes {
    pub signature: Option<Name>,
    pub annotations: Option<Box<[u8]>>,
    pub type_annotations: Option<Box<[u8]>>,
    /// The classes of the `throws` clause.
    pub exceptions: Box<[u16]>,
    pub parameters: Option<Box<[MethodParameter]>>,
    pub parameter_annotations: Option<Box<[u8]>>,
    pub annotation_default: Option<Box<[u8]>>,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub flags: AccessFlags,
    pub name: Name,
    pub descriptor: Name,
    /// The number or string that a static field starts with.
    pub constant_value: Option<u16>,
    pub annotations: Annotations,
    pub reflective: Reflective,
}

impl Field {
    pub fn basic_type(&self) -> BasicType {
        BasicType::of(&self.descriptor)
    }
}

#[derive(Clone, Debug)]
pub struct Method {
    pub flags: AccessFlags,
    pub name: Name,
    pub descriptor: Name,
    /// `None` exactly when the method is native or abstract.
    pub code: Option<Code>,
    pub annotations: Annotations,
    pub reflective: Reflective,
}

impl Method {
    /// The basic types of the parameters and the result.
    pub fn types(&self) -> MethodDescriptor {
        MethodDescriptor::of(&self.descriptor)
    }

    /// How many locals the arguments fill, the receiver included.
    pub fn argument_slots(&self) -> u32 {
        self.types().parameter_slots() + u32::from(!self.flags.is_static())
    }

    /// How many locals the method's frame has. Without code, those are its arguments.
    pub fn max_locals(&self) -> u32 {
        self.code.as_ref().map_or_else(|| self.argument_slots(), |code| code.max_locals)
    }

    pub fn is_constructor(&self) -> bool {
        &*self.name == "<init>"
    }
}

/// An entry of `MethodParameters`, unchecked: reflection reports a bad one when it is asked for.
#[derive(Clone, Copy, Debug)]
pub struct MethodParameter {
    /// Zero for a parameter without a name.
    pub name: u16,
    pub flags: AccessFlags,
}

/// A method's body.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub max_stack: u32,
    pub max_locals: u32,
    pub bytes: Box<[u8]>,
    /// In order of precedence.
    pub handlers: Box<[Handler]>,
    pub line_numbers: Vec<LineNumber>,
    pub local_variables: Vec<LocalVariable>,
    pub stack_map_table: Option<Box<[u8]>>,
}

impl Code {
    /// The most bytes of code that a method may have.
    pub const MAX_BYTES: u32 = 0xffff;

    /// The source line of an instruction.
    pub fn line_number(&self, bci: Bci) -> Option<u16> {
        let exact = self.line_numbers.iter().find(|entry| Bci::from(entry.start) == bci);
        let before = || self.line_numbers.iter().filter(|entry| Bci::from(entry.start) < bci);
        exact.or_else(|| before().max_by_key(|entry| entry.start)).map(|entry| entry.line)
    }

    /// The handlers that cover an instruction, in order of precedence, each with its position in the table.
    pub fn handlers_at(&self, bci: Bci) -> impl Iterator<Item = (usize, &Handler)> {
        self.handlers.iter().enumerate().filter(move |(_, handler)| handler.covers(bci))
    }
}

/// An entry of the exception table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub start: Bci,
    pub end: Bci,
    pub target: Bci,
    /// The class caught. `None` catches everything.
    pub catch_type: Option<u16>,
}

impl Handler {
    pub fn covers(&self, bci: Bci) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

/// The bytecode index at which the code of a source line starts.
#[derive(Clone, Copy, Debug)]
pub struct LineNumber {
    pub start: u16,
    pub line: u16,
}

/// The name that a local has over a range of bytecode indices.
#[derive(Clone, Copy, Debug)]
pub struct LocalVariable {
    pub start: Bci,
    pub end: Bci,
    pub local: u32,
    pub name: u16,
    pub descriptor: u16,
}

#[derive(Clone, Debug)]
pub struct BootstrapMethod {
    /// A `MethodHandle` constant.
    pub handle: u16,
    /// Loadable constants.
    pub arguments: Vec<u16>,
}

#[derive(Clone, Debug)]
pub struct InnerClass {
    pub inner: u16,
    /// `None` for a local or anonymous class.
    pub outer: Option<u16>,
    /// `None` for an anonymous class.
    pub simple_name: Option<Name>,
    pub flags: AccessFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct EnclosingMethod {
    pub class: u16,
    /// `None` for a class declared in an initializer.
    pub name_and_type: Option<u16>,
}

#[derive(Clone, Debug)]
pub struct RecordComponent {
    pub name: Name,
    pub descriptor: Name,
    pub reflective: Reflective,
}
