//! The Java Native Interface: calling C libraries, and the functions that they call back.
//!
//! C code runs as a *safe* thread, so each function first makes the thread run again. A local reference is a
//! [`Handle`], a global one a root cell, and a weak one a weak cell with its low bit set. A field's id is the address
//! of its [`Field`](sunda_runtime::Field), and a method's of its [`Method`](sunda_runtime::Method).

#[macro_use]
pub(crate) mod variadic;
#[macro_use]
mod table;

mod arrays;
mod binding;
mod calls;
mod invocation;
mod objects;
mod strings;

pub(crate) use binding::{find_in_libraries, open_java_library};
pub(crate) use invocation::{attach_current_thread, supports_version};
pub(crate) use objects::new_direct_buffer;

use std::ffi::{CStr, c_char};

use sunda_classfile::{BasicType, modified_utf8};
use sunda_runtime::exception::throw_null_pointer;
use sunda_runtime::{Class, Handle, Thread, Throws, Value};

const WEAK_TAG: usize = 1;

/// A `jobject` of any kind.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
struct Object(usize);

impl Object {
    fn of(object: Option<Handle>) -> Object {
        Object(object.map_or(0, |object| object.slot() as usize))
    }

    /// The thread must be running.
    fn get(self) -> Option<Handle> {
        // SAFETY: JNI's callers promise references that are still valid, and each kind points at a root.
        let object = unsafe { Handle::from_slot((self.0 & !WEAK_TAG) as *mut u32) }?;
        if self.0 & WEAK_TAG == 0 { Some(object) } else { Handle::from_address(object.address()) }
    }

    fn non_null(self) -> Throws<Handle> {
        self.get().ok_or_else(throw_null_pointer)
    }

    fn class(self) -> Throws<&'static Class> {
        self.non_null().map(Class::of_mirror)
    }
}

/// A C string in modified UTF-8, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn bytes<'a>(self) -> Option<&'a [u8]> {
        // SAFETY: JNI's callers promise a terminated string that lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    fn get(self) -> String {
        modified_utf8::decode_lossy(self.bytes().unwrap_or_default()).into_owned()
    }
}

/// A C type that stands for a Java type.
trait JavaType: Copy + Default {
    const BASIC: BasicType;
    fn from_value(value: Value) -> Self;
    fn into_value(self) -> Value;
}

macro_rules! java_types {
    ($($type:ty, $basic:ident, $from_bits:expr, $into_bits:expr;)*) => {$(
        impl JavaType for $type {
            const BASIC: BasicType = BasicType::$basic;

            fn from_value(value: Value) -> $type {
                $from_bits(value.to_bits())
            }

            fn into_value(self) -> Value {
                Value::from_bits($into_bits(self), Self::BASIC)
            }
        }

        impl Returned for $type {}
    )*};
}

java_types! {
    u8, Boolean, |bits| bits as u8, u64::from;
    i8, Byte, |bits| bits as i8, |value| value as u64;
    u16, Char, |bits| bits as u16, u64::from;
    i16, Short, |bits| bits as i16, |value| value as u64;
    i32, Int, |bits| bits as i32, |value| value as u64;
    i64, Long, |bits| bits as i64, |value| value as u64;
    f32, Float, |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64, Double, f64::from_bits, f64::to_bits;
    (), Void, |_| (), |()| 0;
}

impl JavaType for Object {
    const BASIC: BasicType = BasicType::Reference;

    fn from_value(value: Value) -> Object {
        Object::of(value.object())
    }

    fn into_value(self) -> Value {
        self.get().into()
    }
}

/// What a JNI function returns. Its default is what C sees when the function throws.
trait Returned: Default {
    /// Runs `body`, and frees every local reference that it made but its result.
    fn scoped(body: impl FnOnce() -> Self) -> Self {
        Handle::scope(body)
    }
}

impl Returned for bool {}
impl Returned for usize {}

impl Returned for Object {
    fn scoped(body: impl FnOnce() -> Object) -> Object {
        Object::of(Handle::from_address(Handle::scope(|| Handle::address_of(body().get()))))
    }
}

/// Runs the body of a JNI function. An exception stays pending until the native method returns.
fn enter<R: Returned>(body: impl FnOnce() -> Throws<R>) -> R {
    Thread::current().running(|| R::scoped(|| body().unwrap_or_default()))
}
