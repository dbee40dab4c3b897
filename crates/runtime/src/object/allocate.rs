//! Making objects.

use smallvec::SmallVec;
use sunda_abi::object::{ARRAY_LENGTH, CLASS, FIELDS, array_size};

use super::Handle;
use super::collect::make_room;
use crate::class::Class;
use crate::exception::{Throws, throw, throw_out_of_memory};
use crate::thread::Thread;
use crate::vm;

/// HotSpot's limit, which programs that probe for it expect.
pub(crate) const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

fn size_of_object(class: &Class, length: u32) -> u64 {
    let header = class.header();
    if class.element().is_some() { array_size(length, header.element_shift) } else { header.instance_size.into() }
}

/// Turns zeroed memory into an object.
fn write_header(address: u32, class: &Class, length: u32) {
    let word = |offset: i32| (address as usize + offset as usize) as *mut u32;
    // SAFETY: the memory was just allocated for an object of this class.
    unsafe {
        word(CLASS).write(class.address());
        if class.element().is_some() {
            word(ARRAY_LENGTH).write(length);
        }
    }
}

/// A new object, if there is room without collecting. An instance ignores `length`.
#[inline]
pub fn try_allocate(class: &Class, length: u32) -> Option<Handle> {
    let address = Thread::current().allocate(size_of_object(class, length))?;
    write_header(address, class, length);
    Handle::from_address(address)
}

/// A new object, or `None` if not even a full collection makes room. An instance ignores `length`.
pub fn allocate_or_collect(class: &Class, length: u32) -> Option<Handle> {
    if vm().options.stress_collector {
        super::collect::stress(size_of_object(class, length));
    }
    loop {
        let collections = super::collect::count();
        if let Some(object) = try_allocate(class, length) {
            return Some(object);
        }
        if !make_room(size_of_object(class, length), collections) {
            return None;
        }
    }
}

/// The address of a new object that never moves, which the caller must root. This never collects.
pub(crate) fn allocate_pinned(class: &Class, length: u32) -> u32 {
    allocate_pinned_together(&[(class, length)])[0]
}

/// As [`allocate_pinned`], for objects that lie in this order, and must die together.
pub(crate) fn allocate_pinned_together(objects: &[(&Class, u32)]) -> SmallVec<[u32; 3]> {
    let block = vm().heap.allocate_pinned(objects.iter().map(|&(class, length)| size_of_object(class, length)).sum());
    let mut next = block.unwrap_or_else(|| crate::machine::exhausted("space for classes and their constants"));
    let place = |&(class, length): &(&Class, u32)| {
        let address = next;
        write_header(address, class, length);
        next += size_of_object(class, length) as u32;
        address
    };
    objects.iter().map(place).collect()
}

/// A new instance, with no constructor run.
pub fn new_instance(class: &Class) -> Throws<Handle> {
    allocate_or_collect(class, 0).ok_or_else(|| throw_out_of_memory(None))
}

fn checked_length(length: i32) -> Throws<u32> {
    match length {
        ..0 => Err(throw("java/lang/NegativeArraySizeException", length.to_string())),
        0..=MAX_ARRAY_LENGTH => Ok(length as u32),
        _ => Err(throw_out_of_memory(Some("Requested array size exceeds VM limit"))),
    }
}

pub fn new_array(array_class: &Class, length: i32) -> Throws<Handle> {
    allocate_or_collect(array_class, checked_length(length)?).ok_or_else(|| throw_out_of_memory(None))
}

/// `multianewarray`. There must be at least one length, and no more than the class has dimensions.
pub fn new_multi_array(array_class: &Class, lengths: &[i32]) -> Throws<Handle> {
    if let Some(&negative) = lengths.iter().find(|&&length| length < 0) {
        checked_length(negative)?;
    }
    let array = new_array(array_class, lengths[0])?;
    if let (Some(element), [_, ..]) = (array_class.element(), &lengths[1..]) {
        for index in 0..array.length() {
            Handle::scope(|| new_multi_array(element, &lengths[1..]).map(|row| array.set_element(index, row)))?;
        }
    }
    Ok(array)
}

/// A shallow copy, with its own mark.
pub fn clone_object(original: Handle) -> Throws<Handle> {
    let class = original.class();
    let length = if class.element().is_some() { original.length() as u32 } else { 0 };
    let copy = allocate_or_collect(class, length).ok_or_else(|| throw_out_of_memory(None))?;
    let bytes = size_of_object(class, length) as usize - FIELDS as usize;
    // SAFETY: the two have one size. Stores into an object so new need no card marks.
    unsafe { copy.pointer::<u8>(FIELDS as u32).copy_from_nonoverlapping(original.pointer(FIELDS as u32), bytes) };
    Ok(copy)
}
