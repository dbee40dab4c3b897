//! The layout of objects: a 4-byte mark, a 4-byte class, then fields, or a length and elements.
//!
//! Memory comes from the allocator already zeroed, and a new object's mark is zero, so allocating writes only the
//! class and an array's length.

/// Objects start on, and are sized in, multiples of this.
pub const ALIGNMENT: u32 = 8;
/// The mark: lock bits, age and identity hash.
pub const MARK: i32 = 0;
/// The address of the object's [`ClassHeader`](crate::ClassHeader).
pub const CLASS: i32 = 4;
/// Where an instance's fields start.
pub const FIELDS: i32 = 8;
/// An array's length.
pub const ARRAY_LENGTH: i32 = 8;
/// Where the elements of an array of any type start. The four bytes before them are always zero.
pub const ARRAY_DATA: i32 = 16;
/// A reference in a field or element takes this many bytes.
pub const REFERENCE_SIZE: u32 = 4;

/// Mark bit: some thread has the object on its lock stack.
pub const LOCKED: u32 = 1;
/// Mark bit: a thread may be parked until the lock is released.
pub const CONTENDED: u32 = 2;
/// Mark bits: how many collections the object has survived in the nursery.
pub const AGE_MASK: u32 = 0b1100;
/// The position of [`AGE_MASK`].
pub const AGE_SHIFT: u32 = 2;
/// The identity hash fills the mark from this bit up. Zero means that none is assigned yet.
pub const HASH_SHIFT: u32 = 4;

/// The bytes that an array of `length` elements of `1 << element_shift` bytes occupies.
pub const fn array_size(length: u32, element_shift: u8) -> u64 {
    (ARRAY_DATA as u64 + ((length as u64) << element_shift)).next_multiple_of(ALIGNMENT as u64)
}
