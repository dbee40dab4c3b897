//! Arrays: elements, bulk conversion and `System.arraycopy`.

use sunda_abi::object::{ARRAY_DATA, ARRAY_LENGTH, CLASS, REFERENCE_SIZE};

use super::{Handle, Scalar, new_array};
use crate::class::Class;
use crate::exception::{Throws, throw};

impl Handle {
    /// The length of an array.
    pub fn length(self) -> usize {
        self.get::<u32>(ARRAY_LENGTH as u32) as usize
    }

    /// The offset of an element of an array, after checking that there is one.
    pub fn element_offset(self, index: usize) -> u32 {
        assert!(index < self.length());
        ARRAY_DATA as u32 + ((index as u32) << self.class().header().element_shift)
    }

    /// An element of an array of references.
    pub fn element(self, index: usize) -> Option<Handle> {
        self.get_object(self.element_offset(index))
    }

    /// Stores into an array of references, with no type check.
    pub fn set_element(self, index: usize, value: impl Into<Option<Handle>>) {
        self.set_object(self.element_offset(index), value);
    }

    /// All elements of an array of references.
    pub fn elements(self) -> impl ExactSizeIterator<Item = Option<Handle>> {
        (0..self.length()).map(move |index| self.element(index))
    }

    /// A copy of an array of primitives.
    pub fn to_vec<T: Scalar>(self) -> Vec<T> {
        self.copy_range(0, self.length())
    }

    /// A copy of part of an array of primitives.
    pub fn copy_range<T: Scalar>(self, start: usize, count: usize) -> Vec<T> {
        assert!(size_of::<T>() == 1 << self.class().header().element_shift && start + count <= self.length());
        // SAFETY: the range lies within the array, and nothing here can collect.
        unsafe { std::slice::from_raw_parts(self.pointer::<T>(ARRAY_DATA as u32).add(start), count) }.to_vec()
    }
}

/// A new array of primitives that holds `items`.
pub fn new_array_from<T: Scalar>(array_class: &Class, items: &[T]) -> Throws<Handle> {
    assert!(size_of::<T>() == 1 << array_class.header().element_shift);
    let array = new_array(array_class, i32::try_from(items.len()).unwrap_or(i32::MAX))?;
    // SAFETY: the array is fresh and has room for exactly these items.
    unsafe { array.pointer::<T>(ARRAY_DATA as u32).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    Ok(array)
}

/// A new array of `element_class` that holds what `convert` makes of each item.
pub fn new_object_array<T, R: Into<Option<Handle>>>(
    element_class: &'static Class,
    items: impl IntoIterator<Item = T>,
    mut convert: impl FnMut(T) -> Throws<R>,
) -> Throws<Handle> {
    let items: Vec<T> = items.into_iter().collect();
    let array = new_array(element_class.array_class()?, items.len() as i32)?;
    for (index, item) in items.into_iter().enumerate() {
        Handle::scope(|| convert(item).map(|element| array.set_element(index, element)))?;
    }
    Ok(array)
}

/// `System.arraycopy`, with HotSpot's messages.
pub fn array_copy(source: Handle, from: i32, destination: Handle, to: i32, count: i32) -> Throws<()> {
    let (source_element, destination_element) = element_classes(source.class(), destination.class())?;
    check_ranges(source, from, destination, to, count)?;
    let (from, to, count) = (from as usize, to as usize, count as usize);
    if count == 0 {
        return Ok(());
    }
    if !source_element.is_subtype_of(destination_element) {
        return checked_copy(source, from, destination, to, count);
    }
    let shift = source.class().header().element_shift;
    let target = destination.pointer::<u8>(ARRAY_DATA as u32 + ((to as u32) << shift));
    // SAFETY: both ranges were checked, and nothing here can collect.
    unsafe { target.copy_from(source.pointer(ARRAY_DATA as u32 + ((from as u32) << shift)), count << shift) };
    if !source_element.is_primitive() {
        // SAFETY: the heap exists, and the range lies in it.
        unsafe { sunda_heap::mark_cards(target as u32, count as u32 * REFERENCE_SIZE) };
    }
    Ok(())
}

fn store_failure<T>(detail: String) -> Throws<T> {
    Err(throw("java/lang/ArrayStoreException", format!("arraycopy: {detail}")))
}

/// How a message names the elements of an array.
fn element_label(element: &Class) -> String {
    if element.is_primitive() { element.external_name() } else { "object array".to_owned() }
}

fn element_classes(source: &Class, destination: &Class) -> Throws<(&'static Class, &'static Class)> {
    let Some(from) = source.element() else {
        return store_failure(format!("source type {} is not an array", source.external_name()));
    };
    let Some(to) = destination.element() else {
        return store_failure(format!("destination type {} is not an array", destination.external_name()));
    };
    if from != to && (from.is_primitive() || to.is_primitive()) {
        return store_failure(format!(
            "type mismatch: can not copy {}[] into {}[]",
            element_label(from),
            element_label(to)
        ));
    }
    Ok((from, to))
}

fn check_ranges(source: Handle, from: i32, destination: Handle, to: i32, count: i32) -> Throws<()> {
    let outside = |what: &str, index: i64, array: Handle| {
        let element = array.class().element().map(element_label).unwrap_or_default();
        format!("arraycopy: {what} index {index} out of bounds for {element}[{}]", array.length())
    };
    let end = |start: i32| i64::from(start) + i64::from(count);
    let message = if from < 0 {
        outside("source", from.into(), source)
    } else if to < 0 {
        outside("destination", to.into(), destination)
    } else if count < 0 {
        format!("arraycopy: length {count} is negative")
    } else if end(from) > source.length() as i64 {
        outside("last source", end(from), source)
    } else if end(to) > destination.length() as i64 {
        outside("last destination", end(to), destination)
    } else {
        return Ok(());
    };
    Err(throw("java/lang/ArrayIndexOutOfBoundsException", message))
}

/// Copies between arrays of different types, which therefore cannot overlap, up to the first element that misfits.
fn checked_copy(source: Handle, from: usize, destination: Handle, to: usize, count: usize) -> Throws<()> {
    let (held, wanted) = element_classes(source.class(), destination.class())?;
    let (first, target) = (source.element_offset(from), destination.element_offset(to));
    let mut last_fitting = 0;
    let copy = |offset: u32| {
        let element: u32 = source.get(first + offset);
        // SAFETY: an element that is not null is an object, and nothing here can collect.
        let class_of = || unsafe { *((element + CLASS as u32) as usize as *const u32) };
        let class = if element == 0 { last_fitting } else { class_of() };
        let fits = std::mem::replace(&mut last_fitting, class) == class || Class::at(class).is_subtype_of(wanted);
        if fits {
            destination.set(target + offset, element);
        }
        fits
    };
    let bytes = count as u32 * REFERENCE_SIZE;
    // SAFETY: the VM has a heap.
    unsafe { sunda_heap::mark_cards(destination.address() + target, bytes) };
    if (0..bytes).step_by(REFERENCE_SIZE as usize).all(copy) {
        return Ok(());
    }
    let (held_name, wanted_name) = (held.external_name(), wanted.external_name());
    store_failure(if wanted.is_subtype_of(held) {
        format!(
            "element type mismatch: can not cast one of the elements of {held_name}[] to the type of the destination \
             array, {wanted_name}"
        )
    } else {
        format!("type mismatch: can not copy {held_name}[] into {wanted_name}[]")
    })
}
