//! Strings from C, always as copies.

use sunda_classfile::modified_utf8;
use sunda_runtime::Throws;
use sunda_runtime::exception::throw_plain;
use sunda_runtime::object::new_string_from_utf16;

use super::arrays::lend;
use super::table::Table;
use super::{Object, Text};

pub(super) fn register(table: &mut Table) {
    functions! { table;
        NewString(units: *const u16, count: i32) -> Object = {
            // SAFETY: JNI's callers promise this many characters.
            let units = if count > 0 { unsafe { std::slice::from_raw_parts(units, count as usize) } } else { &[] };
            Ok(Object::of(Some(new_string_from_utf16(units)?)))
        };
        NewStringUTF(text: Text) -> Object = {
            let decode = |bytes| modified_utf8::decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).encode_utf16().collect());
            Ok(Object::of(text.bytes().map(|bytes| new_string_from_utf16(&decode(bytes))).transpose()?))
        };
        GetStringLength(string: Object) -> i32 = Ok(string.non_null()?.string_length() as i32);
        GetStringUTFLength(string: Object) -> i32 = Ok(encoded(string)?.len() as i32);
        GetStringUTFLengthAsLong(string: Object) -> i64 = Ok(encoded(string)?.len() as i64);
        GetStringChars(string: Object, is_copy: Option<&mut u8>) -> usize = lend(&terminated(string.non_null()?.to_utf16()), is_copy);
        GetStringCritical(string: Object, is_copy: Option<&mut u8>) -> usize = lend(&terminated(string.non_null()?.to_utf16()), is_copy);
        GetStringUTFChars(string: Object, is_copy: Option<&mut u8>) -> usize = lend(&terminated(encoded(string)?), is_copy);
        GetStringRegion(string: Object, start: i32, count: i32, buffer: *mut u16) -> () = {
            region(string, start, count).map(|units| write(&units, buffer))
        };
        GetStringUTFRegion(string: Object, start: i32, count: i32, buffer: *mut u8) -> () = {
            region(string, start, count).map(|units| write(&terminated(modified_utf8::encode(units)), buffer))
        };
    }
    for position in [position!(ReleaseStringChars), position!(ReleaseStringCritical), position!(ReleaseStringUTFChars)]
    {
        table.set(position, release as *const ());
    }
}

extern "C" fn release(_: usize, _string: Object, copy: *mut libc::c_void) {
    // SAFETY: `lend` allocated the copy.
    unsafe { libc::free(copy) };
}

fn encoded(string: Object) -> Throws<Vec<u8>> {
    Ok(modified_utf8::encode(string.non_null()?.to_utf16()))
}

fn terminated<T: Default>(mut items: Vec<T>) -> Vec<T> {
    items.push(T::default());
    items
}

fn region(string: Object, start: i32, count: i32) -> Throws<Vec<u16>> {
    let string = string.non_null()?;
    let range = usize::try_from(start).ok().zip(usize::try_from(count).ok());
    let part = range.and_then(|(start, count)| string.utf16_range(start..start + count));
    part.ok_or_else(|| throw_plain("java/lang/StringIndexOutOfBoundsException"))
}

fn write<T: Copy>(items: &[T], buffer: *mut T) {
    if !buffer.is_null() {
        // SAFETY: JNI's callers promise a buffer that is large enough.
        unsafe { buffer.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    }
}
