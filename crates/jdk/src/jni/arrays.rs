//! Arrays from C. Elements are lent as copies, except in a critical region, which holds the collector off instead.

use std::cell::Cell;

use jni_sys::{JNI_ABORT, JNI_COMMIT};
use sunda_abi::object::ARRAY_DATA;
use sunda_runtime::exception::throw;
use sunda_runtime::object::new_array;
use sunda_runtime::{Class, Handle, Thread, Throws};

use super::table::Table;
use super::{JavaType, Object, enter};

const OUT_OF_BOUNDS: &str = "java/lang/ArrayIndexOutOfBoundsException";

thread_local! {
    /// How many critical regions this thread is inside.
    static CRITICAL_DEPTH: Cell<u32> = const { Cell::new(0) };
}

pub(super) fn register(table: &mut Table) {
    functions! { table;
        GetArrayLength(array: Object) -> i32 = Ok(array.non_null()?.length() as i32);
        NewObjectArray(length: i32, element: Object, initial: Object) -> Object = {
            let array = new_array(element.class()?.array_class()?, length)?;
            initial.get().inspect(|&initial| (0..array.length()).for_each(|index| array.set_element(index, initial)));
            Ok(Object::of(Some(array)))
        };
        GetObjectArrayElement(array: Object, index: i32) -> Object = {
            Ok(Object::of(array.non_null()?.element(checked_index(array.non_null()?, index)?)))
        };
        SetObjectArrayElement(array: Object, index: i32, value: Object) -> () = store(array.non_null()?, index, value.get());
    }
    table.set(position!(GetPrimitiveArrayCritical), enter_critical as *const ());
    table.set(position!(ReleasePrimitiveArrayCritical), leave_critical as *const ());
    for_each_type!(register_primitive(table): u8, i8, u16, i16, i32, i64, f32, f64);
}

fn checked_index(array: Handle, index: i32) -> Throws<usize> {
    let within = usize::try_from(index).ok().filter(|&index| index < array.length());
    within.ok_or_else(|| throw(OUT_OF_BOUNDS, format!("Index {index} out of bounds for length {}", array.length())))
}

fn store(array: Handle, index: i32, value: Option<Handle>) -> Throws<()> {
    let index = checked_index(array, index)?;
    if let Some((value, element)) = value.zip(array.class().element())
        && !value.is_instance_of(element)
    {
        let (from, to) = (value.class().external_name(), element.external_name());
        return Err(throw(
            "java/lang/ArrayStoreException",
            format!("type mismatch: can not store {from} to {to}[{index}]"),
        ));
    }
    array.set_element(index, value);
    Ok(())
}

/// Tells a caller that wants to know whether it has been lent a copy.
pub(super) fn report_copy(is_copy: Option<&mut u8>, answer: bool) {
    if let Some(is_copy) = is_copy {
        *is_copy = answer.into();
    }
}

/// A copy of `items` that C gives back to be freed.
pub(super) fn lend<T: Copy>(items: &[T], is_copy: Option<&mut u8>) -> Throws<usize> {
    report_copy(is_copy, true);
    // SAFETY: allocating has no precondition.
    let copy = unsafe { libc::malloc(size_of_val(items).max(1)) }.cast::<T>();
    if copy.is_null() {
        return Err(throw("java/lang/OutOfMemoryError", "no memory to copy an array for native code"));
    }
    // SAFETY: the block is fresh and large enough.
    unsafe { copy.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    Ok(copy as usize)
}

extern "C" fn enter_critical(_: usize, array: Object, is_copy: Option<&mut u8>) -> usize {
    report_copy(is_copy, false);
    if CRITICAL_DEPTH.replace(CRITICAL_DEPTH.get() + 1) == 0 {
        Thread::current().become_running();
    }
    enter(|| Ok(array.non_null()?.pointer::<u8>(ARRAY_DATA as u32) as usize))
}

extern "C" fn leave_critical() {
    CRITICAL_DEPTH.set(CRITICAL_DEPTH.get().saturating_sub(1));
    if CRITICAL_DEPTH.get() == 0 {
        Thread::current().become_safe();
    }
}

/// The address of `count` elements from `start`, good until the next safepoint.
fn region<T>(array: Object, start: i32, count: i32) -> Throws<*mut T> {
    let (array, end) = (array.non_null()?, i64::from(start) + i64::from(count));
    if count < 0 {
        Err(throw(OUT_OF_BOUNDS, format!("Length {count} is negative")))
    } else if start < 0 || end > array.length() as i64 {
        Err(throw(OUT_OF_BOUNDS, format!("Array region {start}..{end} out of bounds for length {}", array.length())))
    } else {
        Ok(array.pointer::<T>(ARRAY_DATA as u32).wrapping_add(start as usize))
    }
}

fn register_primitive<T: JavaType>(table: &mut Table, number: usize) {
    extern "C" fn new<T: JavaType>(_: usize, length: i32) -> Object {
        enter(|| Ok(Object::of(Some(new_array(Class::primitive(T::BASIC).array(), length)?))))
    }

    extern "C" fn read<T: JavaType>(_: usize, array: Object, start: i32, count: i32, buffer: *mut T) {
        enter(|| {
            // SAFETY: the region is checked, and JNI's callers promise a buffer of its size.
            region::<T>(array, start, count).map(|elements| unsafe { buffer.copy_from(elements, count as usize) })
        });
    }

    extern "C" fn write<T: JavaType>(_: usize, array: Object, start: i32, count: i32, buffer: *const T) {
        enter(|| {
            // SAFETY: as for reading.
            region::<T>(array, start, count).map(|elements| unsafe { elements.copy_from(buffer, count as usize) })
        });
    }

    extern "C" fn borrow<T: JavaType>(_: usize, array: Object, is_copy: Option<&mut u8>) -> usize {
        enter(|| {
            // SAFETY: the slice is the whole array, and lending does not collect before it has copied.
            lend(unsafe { std::slice::from_raw_parts(region::<T>(array, 0, 0)?, array.non_null()?.length()) }, is_copy)
        })
    }

    extern "C" fn give_back<T: JavaType>(environment: usize, array: Object, copy: *mut T, mode: i32) {
        if mode != JNI_ABORT {
            write(environment, array, 0, enter(|| Ok(array.non_null()?.length() as i32)), copy);
        }
        if mode != JNI_COMMIT {
            // SAFETY: `lend` allocated the copy.
            unsafe { libc::free(copy.cast()) };
        }
    }

    table.set(position!(NewBooleanArray) + number, new::<T> as *const ());
    table.set(position!(GetBooleanArrayRegion) + number, read::<T> as *const ());
    table.set(position!(SetBooleanArrayRegion) + number, write::<T> as *const ());
    table.set(position!(GetBooleanArrayElements) + number, borrow::<T> as *const ());
    table.set(position!(ReleaseBooleanArrayElements) + number, give_back::<T> as *const ());
}
