//! The bodies of native methods.
//!
//! A native method is compiled like any other, to a baseline frame that holds its arguments as locals and calls
//! [`run`]. A body is an ordinary Rust function, whose parameter and result types say how to convert.

use std::sync::atomic::Ordering;

use sunda_abi::frame;

use crate::call::Value;
use crate::class::{Class, Method};
use crate::exception::{Throws, throw_null_pointer};
use crate::object::{Handle, new_string};
use crate::{link, vm};

/// The code behind a native method. It returns the bits of the result.
pub struct Native(pub Box<NativeBody>);

pub type NativeBody = dyn Fn(&mut Arguments) -> Throws<u64> + Send + Sync;

/// Finds the body of a native method on its first call.
pub type NativeFinder = fn(&'static Method) -> Throws<&'static Native>;

/// The arguments of a native call, still in its frame, where they are roots.
pub struct Arguments {
    pub method: &'static Method,
    next: *mut u64,
}

impl Arguments {
    /// The next argument, which takes `slots` slots. Arguments must be taken as the descriptor has them.
    #[inline]
    fn take(&mut self, slots: u32) -> *mut u64 {
        let slot = self.next;
        self.next = slot.wrapping_byte_offset((frame::slot(slots) - frame::slot(0)) as isize);
        slot
    }

    /// The bits of the next argument, a primitive of `slots` slots.
    #[inline]
    pub fn bits(&mut self, slots: u32) -> u64 {
        // SAFETY: the slot lies in the native method's frame.
        unsafe { self.take(slots).read() }
    }

    /// The next argument, a reference.
    #[inline]
    pub fn object(&mut self) -> Option<Handle> {
        // SAFETY: the frame's root map covers its reference arguments until the call returns.
        unsafe { Handle::from_slot(self.take(1).cast()) }
    }
}

/// Runs the body of a method without code, whose arguments start at `first_slot`.
pub(crate) fn run(method: &'static Method, first_slot: *mut u64) -> Throws<u64> {
    let mut arguments = Arguments { method, next: first_slot };
    let bound = method.native.load(Ordering::Acquire);
    // SAFETY: only `bind` stores here, and it stores null or a `&'static Native`.
    let native = match unsafe { bound.as_ref() } {
        Some(native) => native,
        None => find(method, &mut arguments)?,
    };
    (native.0)(&mut arguments)
}

#[cold]
fn find(method: &'static Method, arguments: &mut Arguments) -> Throws<&'static Native> {
    if let Some(fault) = &method.fault {
        return Err((**fault).clone().into());
    }
    if method.is_abstract() {
        let receiver = arguments.object().ok_or_else(throw_null_pointer)?;
        return Err(link::abstract_method(receiver.class(), method).into());
    }
    let native = (vm().find_native)(method)?;
    method.bind(Some(native));
    Ok(native)
}

impl Method {
    /// Sets the body of a native method. With `None`, the next call looks for one again.
    pub fn bind(&self, native: Option<&'static Native>) {
        self.native.store(
            native.map_or(std::ptr::null_mut(), |native| std::ptr::from_ref(native).cast_mut()),
            Ordering::Release,
        );
    }
}

/// A parameter type of a native body. Those that cannot be null throw `NullPointerException`.
pub trait Parameter: Sized {
    fn take(arguments: &mut Arguments) -> Throws<Self>;
}

/// A result type of a native body.
pub trait Outcome {
    fn into_bits(self) -> Throws<u64>;
}

macro_rules! primitives {
    ($($type:ty, $slots:literal, $convert:expr;)*) => {$(
        impl Parameter for $type {
            #[inline]
            fn take(arguments: &mut Arguments) -> Throws<$type> {
                Ok($convert(arguments.bits($slots)))
            }
        }

        impl Outcome for $type {
            #[inline]
            fn into_bits(self) -> Throws<u64> {
                Ok(Value::from(self).to_bits())
            }
        }
    )*};
}

primitives! {
    bool, 1, |bits| bits as u8 != 0;
    i8, 1, |bits| bits as i8;
    u16, 1, |bits| bits as u16;
    i16, 1, |bits| bits as i16;
    i32, 1, |bits| bits as i32;
    i64, 2, |bits| bits as i64;
    f32, 1, |bits| f32::from_bits(bits as u32);
    f64, 2, f64::from_bits;
}

/// A Rust type that stands for a Java object.
pub trait Reference: Sized {
    fn from_handle(object: Handle) -> Self;
    fn into_handle(self) -> Throws<Handle>;
}

impl Reference for Handle {
    fn from_handle(object: Handle) -> Handle {
        object
    }

    fn into_handle(self) -> Throws<Handle> {
        Ok(self)
    }
}

impl Reference for &'static Class {
    fn from_handle(object: Handle) -> &'static Class {
        Class::of_mirror(object)
    }

    fn into_handle(self) -> Throws<Handle> {
        Ok(self.mirror())
    }
}

impl Reference for String {
    fn from_handle(object: Handle) -> String {
        object.to_text()
    }

    fn into_handle(self) -> Throws<Handle> {
        new_string(&self)
    }
}

impl<T: Reference> Parameter for Option<T> {
    #[inline]
    fn take(arguments: &mut Arguments) -> Throws<Option<T>> {
        Ok(arguments.object().map(T::from_handle))
    }
}

impl<T: Reference> Parameter for T {
    #[inline]
    fn take(arguments: &mut Arguments) -> Throws<T> {
        arguments.object().map(T::from_handle).ok_or_else(throw_null_pointer)
    }
}

impl<T: Reference> Outcome for Option<T> {
    fn into_bits(self) -> Throws<u64> {
        self.map_or(Ok(0), T::into_bits)
    }
}

impl<T: Reference> Outcome for T {
    fn into_bits(self) -> Throws<u64> {
        Ok(self.into_handle()?.address().into())
    }
}

impl Outcome for () {
    fn into_bits(self) -> Throws<u64> {
        Ok(0)
    }
}

impl Outcome for Value {
    fn into_bits(self) -> Throws<u64> {
        Ok(self.to_bits())
    }
}

impl<T: Outcome> Outcome for Throws<T> {
    #[inline]
    fn into_bits(self) -> Throws<u64> {
        self?.into_bits()
    }
}

/// A function that can be a native body. It takes the receiver, if any, and then a prefix of the parameters.
pub trait IntoNative<Parameters> {
    fn into_native(self) -> Native;
}

macro_rules! into_native {
    () => {
        impl<F: Fn() -> R + Send + Sync + 'static, R: Outcome> IntoNative<()> for F {
            fn into_native(self) -> Native {
                Native(Box::new(move |_| self().into_bits()))
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<F, R, $first, $($rest),*> IntoNative<($first, $($rest),*)> for F
        where
            F: Fn($first, $($rest),*) -> R + Send + Sync + 'static,
            R: Outcome,
            $first: Parameter,
            $($rest: Parameter),*
        {
            fn into_native(self) -> Native {
                Native(Box::new(move |arguments| self($first::take(arguments)?, $($rest::take(arguments)?),*).into_bits()))
            }
        }
        into_native!($($rest)*);
    };
}

into_native!(P1 P2 P3 P4 P5 P6 P7 P8 P9 P10);
