//! The constant pool.

use crate::{BasicType, Kind, Name};

/// An entry of the pool. Entries refer to one another by index.
#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    /// Index zero, and the second half of a `long` or `double`.
    Unusable,
    /// A lone surrogate reads as U+FFFD here; [`ConstantPool::utf16`] keeps it.
    Utf8(Name),
    Integer(i32),
    Float(f32),
    Long(i64),
    Double(f64),
    Class {
        name: u16,
    },
    String {
        text: u16,
    },
    Field {
        class: u16,
        name_and_type: u16,
    },
    Method {
        class: u16,
        name_and_type: u16,
    },
    InterfaceMethod {
        class: u16,
        name_and_type: u16,
    },
    NameAndType {
        name: u16,
        descriptor: u16,
    },
    MethodHandle {
        kind: ReferenceKind,
        member: u16,
    },
    MethodType {
        descriptor: u16,
    },
    Dynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    InvokeDynamic {
        bootstrap: u16,
        name_and_type: u16,
    },
    /// A module or package name, which only a module descriptor may hold.
    ModulePart,
}

/// What a method handle constant does with its member. The values are those of the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::FromRepr)]
#[repr(u8)]
pub enum ReferenceKind {
    GetField = 1,
    GetStatic,
    PutField,
    PutStatic,
    InvokeVirtual,
    InvokeStatic,
    InvokeSpecial,
    NewInvokeSpecial,
    InvokeInterface,
}

impl ReferenceKind {
    /// Whether the member is a field.
    pub const fn is_field(self) -> bool {
        self as u8 <= ReferenceKind::PutStatic as u8
    }
}

/// A symbolic reference to a field or method.
#[derive(Clone, Copy, Debug)]
pub struct MemberRef<'a> {
    pub class_index: u16,
    pub class: &'a Name,
    pub name: &'a Name,
    pub descriptor: &'a Name,
    /// Whether this is an interface method reference.
    pub is_interface: bool,
}

/// A dynamically computed constant or call site.
#[derive(Clone, Copy, Debug)]
pub struct DynamicRef<'a> {
    /// An index into [`ClassFile::bootstrap_methods`](crate::ClassFile::bootstrap_methods).
    pub bootstrap: u16,
    pub name: &'a Name,
    pub descriptor: &'a Name,
}

/// A class's constants.
///
/// The typed accessors panic on an entry of another type, which no index from a parsed class or a verified
/// instruction names. Look at any other index with [`ConstantPool::get`] first.
#[derive(Clone, Debug)]
pub struct ConstantPool {
    pub(crate) entries: Vec<Constant>,
    /// The exact text of the few entries that a Rust string cannot hold, in order of index.
    pub(crate) lone_surrogates: Vec<(u16, Box<[u16]>)>,
}

impl ConstantPool {
    /// One more than the last index.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The entry at any index: [`Constant::Unusable`] if there is none.
    pub fn get(&self, index: u16) -> &Constant {
        self.entries.get(usize::from(index)).unwrap_or(&Constant::Unusable)
    }

    #[cold]
    #[track_caller]
    fn mistyped(&self, index: u16, expected: &str) -> ! {
        panic!("constant {index} should be {expected}, but is {:?}", self.get(index))
    }

    /// The text of a `Utf8` entry.
    pub fn utf8(&self, index: u16) -> &Name {
        let Constant::Utf8(text) = self.get(index) else { self.mistyped(index, "text") };
        text
    }

    /// The exact text of a `Utf8` entry.
    pub fn utf16(&self, index: u16) -> Vec<u16> {
        match self.lone_surrogates.binary_search_by_key(&index, |entry| entry.0) {
            Ok(position) => self.lone_surrogates[position].1.to_vec(),
            Err(_) => self.utf8(index).encode_utf16().collect(),
        }
    }

    /// The exact text of a `String` entry.
    pub fn string(&self, index: u16) -> Vec<u16> {
        let Constant::String { text } = *self.get(index) else { self.mistyped(index, "a string") };
        self.utf16(text)
    }

    /// The name of a `Class` entry.
    pub fn class_name(&self, index: u16) -> &Name {
        let Constant::Class { name } = *self.get(index) else { self.mistyped(index, "a class") };
        self.utf8(name)
    }

    /// The name and descriptor of a `NameAndType` entry.
    pub fn name_and_type(&self, index: u16) -> (&Name, &Name) {
        let Constant::NameAndType { name, descriptor } = *self.get(index) else { self.mistyped(index, "a name") };
        (self.utf8(name), self.utf8(descriptor))
    }

    /// A `Field`, `Method` or `InterfaceMethod` entry.
    pub fn member(&self, index: u16) -> MemberRef<'_> {
        let entry = self.get(index);
        let (Constant::Field { class, name_and_type }
        | Constant::Method { class, name_and_type }
        | Constant::InterfaceMethod { class, name_and_type }) = *entry
        else {
            self.mistyped(index, "a member")
        };
        let (name, descriptor) = self.name_and_type(name_and_type);
        let is_interface = matches!(entry, Constant::InterfaceMethod { .. });
        MemberRef { class_index: class, class: self.class_name(class), name, descriptor, is_interface }
    }

    /// The type of the field that a `Field` entry names.
    pub fn field_type(&self, index: u16) -> BasicType {
        BasicType::of(self.member(index).descriptor)
    }

    /// A `MethodHandle` entry: its kind, and the index of its member.
    pub fn method_handle(&self, index: u16) -> (ReferenceKind, u16) {
        let Constant::MethodHandle { kind, member } = *self.get(index) else { self.mistyped(index, "a handle") };
        (kind, member)
    }

    /// The descriptor of a `MethodType` entry.
    pub fn method_type(&self, index: u16) -> &Name {
        let Constant::MethodType { descriptor } = *self.get(index) else { self.mistyped(index, "a method type") };
        self.utf8(descriptor)
    }

    /// A `Dynamic` or `InvokeDynamic` entry.
    pub fn dynamic(&self, index: u16) -> DynamicRef<'_> {
        let (Constant::Dynamic { bootstrap, name_and_type } | Constant::InvokeDynamic { bootstrap, name_and_type }) =
            *self.get(index)
        else {
            self.mistyped(index, "dynamic")
        };
        let (name, descriptor) = self.name_and_type(name_and_type);
        DynamicRef { bootstrap, name, descriptor }
    }

    /// The method descriptor of the entry that any of the five invoke instructions names.
    pub fn call_descriptor(&self, index: u16) -> &Name {
        match self.get(index) {
            Constant::InvokeDynamic { .. } => self.dynamic(index).descriptor,
            _ => self.member(index).descriptor,
        }
    }

    /// The type that `ldc` pushes for an entry, or `None` if it cannot be loaded.
    pub fn loadable_type(&self, index: u16) -> Option<BasicType> {
        Some(match self.get(index) {
            Constant::Integer(_) => BasicType::Int,
            Constant::Float(_) => BasicType::Float,
            Constant::Long(_) => BasicType::Long,
            Constant::Double(_) => BasicType::Double,
            Constant::Class { .. }
            | Constant::String { .. }
            | Constant::MethodHandle { .. }
            | Constant::MethodType { .. } => BasicType::Reference,
            Constant::Dynamic { .. } => BasicType::of(self.dynamic(index).descriptor),
            _ => return None,
        })
    }

    /// The kind that `ldc` pushes for an entry, or `None` if it cannot be loaded.
    pub fn loadable_kind(&self, index: u16) -> Option<Kind> {
        self.loadable_type(index)?.kind()
    }
}
