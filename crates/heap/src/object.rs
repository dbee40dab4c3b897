//! An object's size and reference slots, read from its class.

use std::ops::Range;
use std::slice;

use sunda_abi::object::{ALIGNMENT, ARRAY_DATA, ARRAY_LENGTH, CLASS, REFERENCE_SIZE, array_size};
use sunda_abi::{ClassHeader, Shape};

use crate::memory::{load, pointer};

/// The bytes that an object occupies.
///
/// # Safety
///
/// `object` must be a reference to an object whose class and length are written.
pub unsafe fn object_size(object: u32) -> u32 {
    // SAFETY: promised by the caller.
    unsafe { Object::at(object).size }
}

/// An object whose header has been read.
#[derive(Clone, Copy)]
pub struct Object {
    pub address: u32,
    pub size: u32,
    class: &'static ClassHeader,
}

impl Object {
    /// # Safety
    ///
    /// `address` must be a reference to an object whose class and length are written, and which is not forwarded.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Object {
        // SAFETY: the object names a class header, which outlives it, and an array has a length.
        unsafe {
            let class = &*pointer::<ClassHeader>(load(address + CLASS as u32));
            let size = match class.instance_size {
                0 => array_size(load(address + ARRAY_LENGTH as u32), class.element_shift) as u32,
                size => size,
            };
            Object { address, size, class }
        }
    }

    #[inline(always)]
    pub fn moved_to(self, address: u32) -> Object {
        Object { address, ..self }
    }

    #[inline(always)]
    pub fn shape(self) -> Shape {
        self.class.shape
    }

    /// The object that keeps this one's class loaded, or null.
    #[inline(always)]
    pub fn class_keeper(self) -> u32 {
        self.class.keeper
    }

    #[inline(always)]
    pub fn is_reference(self) -> bool {
        self.shape().is_reference()
    }

    /// The slots of an instance's reference fields, but for a referent. Arrays have none.
    #[inline(always)]
    pub fn fields(self) -> impl DoubleEndedIterator<Item = u32> {
        let offsets: &[u32] = match self.class.reference_count {
            0 => &[],
            // SAFETY: a class header points at that many offsets, which last as long and never change.
            count => unsafe { slice::from_raw_parts(pointer(self.class.reference_offsets), count.into()) },
        };
        offsets.iter().map(move |offset| self.address + offset)
    }

    /// The bytes of an array's elements. Any padding is included, and reads as null.
    #[inline(always)]
    pub fn elements(self) -> Range<u32> {
        self.address + ARRAY_DATA as u32..self.address + self.size
    }

    /// Visits every reference slot within `window`, a referent included.
    #[inline(always)]
    pub fn visit_slots(self, window: Range<u32>, referent_offset: u32, mut visit: impl FnMut(u32)) {
        if self.shape() == Shape::ReferenceArray {
            let elements = self.elements();
            slots(elements.start.max(window.start)..elements.end.min(window.end)).for_each(visit);
        } else {
            self.fields().filter(|slot| window.contains(slot)).for_each(&mut visit);
            if self.is_reference() && window.contains(&(self.address + referent_offset)) {
                visit(self.address + referent_offset);
            }
        }
    }
}

/// A window that leaves no slot out.
pub const EVERYWHERE: Range<u32> = 0..u32::MAX;

/// The reference slots that fill a range of bytes.
#[inline(always)]
pub fn slots(bytes: Range<u32>) -> impl DoubleEndedIterator<Item = u32> {
    (bytes.start / REFERENCE_SIZE..bytes.end / REFERENCE_SIZE).map(|index| index * REFERENCE_SIZE)
}

/// Visits the objects that start in `range`. Memory that is free, or was never given a class, is stepped over.
///
/// # Safety
///
/// `range` must start at an object, and lie in the used part of old or pinned space.
#[inline(always)]
pub unsafe fn walk(range: Range<u32>, mut visit: impl FnMut(Object)) {
    let mut address = range.start;
    while address < range.end {
        // SAFETY: those spaces hold objects and zeroed memory, end to end.
        unsafe {
            if load(address + CLASS as u32) == 0 {
                address += ALIGNMENT;
            } else {
                let object = Object::at(address);
                visit(object);
                address += object.size;
            }
        }
    }
}

/// Replaces the reference in a root slot, keeping its tag.
///
/// # Safety
///
/// `slot` must be valid for reads and writes.
#[inline(always)]
pub unsafe fn update_root(slot: *mut u32, update: impl FnOnce(u32) -> u32) {
    // SAFETY: promised by the caller.
    unsafe {
        let tag = *slot % ALIGNMENT;
        let (old, new) = (*slot - tag, update(*slot - tag));
        if new != old {
            *slot = new + tag;
        }
    }
}
