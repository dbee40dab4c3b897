//! What a memory access touches, and how its address is formed.

use sunda_abi::object;

use crate::{ClassId, Kind, Range, Reference, Type};

/// How a value lies in memory. Loads extend to 32 bits as Java does, and stores truncate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    /// One byte, zero-extended.
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// Four bytes. A store dirties the card of its slot.
    Reference,
}

impl Storage {
    /// The log of the size in bytes.
    pub const fn shift(self) -> u8 {
        match self {
            Storage::Boolean | Storage::Byte => 0,
            Storage::Char | Storage::Short => 1,
            Storage::Int | Storage::Float | Storage::Reference => 2,
            Storage::Long | Storage::Double => 3,
        }
    }

    /// The kind of a loaded value.
    pub const fn kind(self) -> Kind {
        match self {
            Storage::Long => Kind::Long,
            Storage::Float => Kind::Float,
            Storage::Double => Kind::Double,
            Storage::Reference => Kind::Reference,
            _ => Kind::Int,
        }
    }

    /// The widest type of a loaded value.
    pub fn value_type(self) -> Type {
        match self {
            Storage::Boolean => Type::BOOLEAN,
            Storage::Byte => Type::Int(Range::new(-128, 127)),
            Storage::Char => Type::Int(Range::new(0, 0xffff)),
            Storage::Short => Type::Int(Range::new(-0x8000, 0x7fff)),
            Storage::Reference => Type::Reference(Reference::ANY),
            _ => Type::of(self.kind()),
        }
    }
}

/// A slice of memory. Accesses to different locations never alias, unless one is [`Location::Any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// One instance field. Only a constructor writes one that is `trusted_final`.
    Field { holder: ClassId, offset: u32, trusted_final: bool },
    /// One static field, by its address.
    Static(u32),
    /// The elements of every array of one type. `boolean[]` counts as `byte[]`, as in bytecode.
    Elements(Storage),
    /// Everything outside the Java heap.
    Raw,
    /// Anything.
    Any,
}

impl Location {
    /// Whether calls other than constructors leave the location alone.
    pub const fn is_final(self) -> bool {
        matches!(self, Location::Field { trusted_final: true, .. })
    }
}

/// What an access's `index` input means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexing {
    /// There is no index.
    None,
    /// An `int` that is in bounds, so never negative, scaled by the size of the storage.
    Element,
    /// A `long` count of bytes. The address need not be aligned.
    Bytes,
}

/// The address `base + index + offset`. An absent or null base counts as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub location: Location,
    pub storage: Storage,
    pub indexing: Indexing,
    pub offset: i32,
}

impl Access {
    /// An element of an array.
    pub const fn element(storage: Storage) -> Access {
        let storage = if matches!(storage, Storage::Boolean) { Storage::Byte } else { storage };
        let location = Location::Elements(storage);
        Access { location, storage, indexing: Indexing::Element, offset: object::ARRAY_DATA }
    }

    /// Memory named by a base and a count of bytes, as `Unsafe` names it.
    pub const fn bytes(location: Location, storage: Storage) -> Access {
        Access { location, storage, indexing: Indexing::Bytes, offset: 0 }
    }
}

/// How an access or a fence orders others. On x86-64 only a volatile store or fence needs an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryOrder {
    Plain,
    /// The access really happens, once, but orders nothing else.
    Opaque,
    Acquire,
    Release,
    Volatile,
}
