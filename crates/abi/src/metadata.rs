//! The parts of classes and methods that machine code reads. They live in [`METADATA`](crate::map::METADATA), and a
//! class or method is named everywhere by the 32-bit address of its header.

use std::sync::atomic::{AtomicU32, AtomicU64};

/// How many superclasses a [`ClassHeader::display`] holds.
pub const DISPLAY_DEPTH: usize = 8;

/// How the collector finds an object's size and references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Shape {
    Instance,
    /// Instances of `java.lang.ref.Reference`'s subclasses. Their referent is left out of the reference offsets.
    SoftReference,
    WeakReference,
    PhantomReference,
    PrimitiveArray,
    ReferenceArray,
}

impl Shape {
    /// Whether it is one of `java.lang.ref.Reference`'s.
    pub const fn is_reference(self) -> bool {
        matches!(self, Shape::SoftReference | Shape::WeakReference | Shape::PhantomReference)
    }
}

/// A bit of [`ClassHeader::traits`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassTrait {
    Array = 1,
    Interface = 2,
    Primitive = 4,
    Hidden = 8,
}

/// A class, followed in memory by its virtual table: one [`MethodHeader`] address an entry.
///
/// `S` is a subtype of `T` exactly when the [`Supertype`] at `S.supertypes + (T.key & S.supertype_mask)` names `T`:
/// each class's table is sized so that its supertypes never collide. When `T` is a class (not an interface or array)
/// with fewer than [`DISPLAY_DEPTH`] superclasses, `S.display[depth of T] == T` says the same in one load.
#[derive(Debug)]
#[repr(C)]
pub struct ClassHeader {
    /// The size of an instance, header included and aligned. Zero for arrays.
    pub instance_size: u32,
    pub shape: Shape,
    /// For arrays, the log of the element size.
    pub element_shift: u8,
    /// How many `u32` field offsets `reference_offsets` points at.
    pub reference_count: u16,
    pub reference_offsets: u32,
    /// For arrays of references, the element class.
    pub element_class: u32,
    /// What `Class.getSuperclass` answers, or zero.
    pub superclass: u32,
    /// The class of arrays of this one, once that exists.
    pub array_class: AtomicU32,
    /// The sum of the [`ClassTrait`]s that the class has.
    pub traits: u32,
    /// The `java.lang.Class` object, which is pinned.
    pub mirror: AtomicU32,
    /// Non-zero once static initialization has finished.
    pub initialized: AtomicU32,
    /// This class's hash in its subtypes' tables, as a multiple of the size of a [`Supertype`].
    pub key: u32,
    pub supertype_mask: u32,
    pub supertypes: u32,
    /// A pinned object that every instance keeps alive, and the class with it. Zero if the class is never unloaded.
    pub keeper: u32,
    /// The superclasses from `Object` down, this class included, padded with zeros.
    pub display: [u32; DISPLAY_DEPTH],
}

/// One entry of a class's table of supertypes. Unused entries are zero.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Supertype {
    pub class: u32,
    /// For an interface, the address of the subtype's implementations: one [`MethodHeader`] address a method.
    pub itable: u32,
}

/// How a virtual or interface call that resolved to a method selects its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Dispatch {
    /// Nothing can override the method.
    Direct,
    /// The target is at `receiver's class + table_offset`.
    Virtual,
    /// The target is at `itable + table_offset`, in the receiver's [`Supertype`] entry for `holder`.
    Interface,
}

/// A method.
#[derive(Debug)]
#[repr(C)]
pub struct MethodHeader {
    /// What a call jumps to: at first a stub that compiles, then baseline code, then optimized code.
    pub entry: AtomicU64,
    /// The baseline entry that takes the profile to record into in `r10`. Zero until the method is compiled.
    pub profiled_entry: AtomicU32,
    pub holder: u32,
    pub dispatch: Dispatch,
    pub table_offset: u32,
    /// The runtime's number for this method within its holder.
    pub index: u32,
}

/// The cached resolution of an instruction's symbolic reference. `value` is zero until resolved, and both halves are
/// written at once, `value` in the low bits.
///
/// | instruction | `value` | `extra` |
/// |---|---|---|
/// | `getfield`, `putfield` | the field's offset | 1 if volatile |
/// | `getstatic`, `putstatic` | the field's address, once its class is initialized | 1 if volatile |
/// | `invokestatic` | the method, once its class is initialized | |
/// | `invokespecial` | the selected method | the class that the receiver must have, or zero |
/// | `invokevirtual` | the resolved method | |
/// | `invokeinterface` | the resolved method | the interface named |
/// | `invokedynamic`, `invokeExact` and kin | a static adapter | a root cell, whose object is an added last argument |
/// | `new` | the class, once initialized | the instance size |
/// | `newarray`, `anewarray`, `multianewarray` | the array class | |
/// | `checkcast`, `instanceof` | the class | |
/// | `ldc` of anything but a plain number | the address of a cell that holds the value | |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct Slot {
    pub value: u32,
    pub extra: u32,
}

impl Slot {
    /// The slot as it lies in memory or in a register.
    pub const fn to_bits(self) -> u64 {
        self.value as u64 | (self.extra as u64) << 32
    }

    /// The inverse of [`Slot::to_bits`].
    pub const fn from_bits(bits: u64) -> Slot {
        Slot { value: bits as u32, extra: (bits >> 32) as u32 }
    }
}
