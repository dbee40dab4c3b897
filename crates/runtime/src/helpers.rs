//! The Rust functions behind [`Helper`].
//!
//! A reference arrives as a bare address, so each helper roots its arguments before it does anything else.

use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use strum::VariantArray;
use sunda_abi::{Helper, Leaf, frame};

use crate::class::{Class, Method};
use crate::exception::{Thrown, Throws, throw, throw_null_pointer, throw_stack_overflow};
use crate::jit::Profile;
use crate::machine::MetadataSpace;
use crate::object::{Handle, new_array, new_instance, new_multi_array};
use crate::stack::{self, Activation, Frame};
use crate::thread::Thread;
use crate::{jit, link, native};

/// Fills the table that the stubs call through.
pub(crate) fn install() {
    let store =
        |cell: u32, function: *const ()| MetadataSpace::wide_word(cell).store(function as u64, Ordering::Relaxed);
    Helper::VARIANTS.iter().for_each(|&helper| store(helper.cell(), helper_function(helper)));
    Leaf::VARIANTS.iter().for_each(|&leaf| store(leaf.cell(), crate::leaves::function(leaf)));
}

/// Runs the body of a helper. If it throws, the stub continues at the handler instead of returning.
#[inline]
pub(crate) fn enter(body: impl FnOnce(&'static Thread) -> Throws<u64>) -> u64 {
    let thread = Thread::current();
    thread.handles.scope(|| {
        body(thread).unwrap_or_else(|thrown| {
            stack::unwind(thread, thrown);
            0
        })
    })
}

/// Makes a C function of a closure-like body that returns `Throws<u64>`.
macro_rules! helper {
    (|$thread:pat_param $(, $name:ident: $type:ty)*| $body:expr) => {{
        extern "C" fn function($($name: $type),*) -> u64 {
            enter(|$thread| $body)
        }
        function as *const ()
    }};
}

fn helper_function(helper: Helper) -> *const () {
    match helper {
        Helper::Poll => helper!(|thread| poll(thread)),
        Helper::Resolve => helper!(|thread| resolve(thread)),
        Helper::NewInstance => helper!(|_, class: u32| new_instance(Class::at(class)).map(bits)),
        Helper::NewArray => helper!(|_, class: u32, length: i32| new_array(Class::at(class), length).map(bits)),
        Helper::NewMultiArray => helper!(|_, class: u32, count: u32, first: usize| multi_array(class, count, first)),
        Helper::InitializeClass => helper!(|_, class: u32| Class::at(class).initialize().map(|()| 0)),
        Helper::MonitorEnter => {
            helper!(|thread, object: u32| rooted(object).map(|object| thread.lock(object)).and(Ok(0)))
        }
        Helper::MonitorExit => helper!(|thread, object: u32| thread.unlock(rooted(object)?).and(Ok(0))),
        Helper::Throw => helper!(|_, exception: u32| Err(Thrown::new(rooted(exception)?))),
        Helper::ThrowNullPointer => helper!(|_| Err(throw_null_pointer())),
        Helper::ThrowDivisionByZero => helper!(|_| Err(throw("java/lang/ArithmeticException", "/ by zero"))),
        Helper::ThrowIndexOutOfBounds => helper!(|_, index: i32, length: i32| {
            let message = format!("Index {index} out of bounds for length {length}");
            Err(throw("java/lang/ArrayIndexOutOfBoundsException", message))
        }),
        Helper::ThrowClassCast => {
            helper!(|_, object: u32, class: u32| Err(
                link::failed_cast(rooted(object)?.class(), Class::at(class)).into()
            ))
        }
        Helper::ThrowArrayStore => {
            helper!(|_, value: u32| Err(throw("java/lang/ArrayStoreException", rooted(value)?.class().external_name())))
        }
        Helper::ThrowIncompatibleReceiver => helper!(|_, receiver: u32, interface: u32| {
            Err(link::incompatible_receiver(rooted(receiver)?.class(), Class::at(interface)).into())
        }),
        Helper::CallNative => {
            helper!(|_, method: u32, first_slot: *mut u64| native::run(Method::at(method), first_slot))
        }
        Helper::Compile => helper!(|_, method: u32| Ok(jit::first_entry(Method::at(method)))),
        Helper::HotMethod => helper!(|_, profile: u32| no_result(|| jit::hot_method(Profile(profile)))),
        Helper::HotLoop => {
            helper!(|thread, profile: u32| Ok(jit::hot_loop(thread, Profile(profile)).unwrap_or(0).into()))
        }
        Helper::NewContext => helper!(|_, caller: u32, cell: u32, target: u32| {
            Ok(jit::new_context(Profile(caller), cell, Method::at(target)).map_or(0, |context| context.0.into()))
        }),
        Helper::ProfileHandle => {
            helper!(|_, cell: u32, handle: u32| rooted(handle)
                .map(|handle| jit::profile_handle(cell, handle))
                .and(Ok(0)))
        }
        Helper::TryAllocate => {
            helper!(|thread, class: u32, length: i32| Ok(jit::allocate(thread, Class::at(class), length).into()))
        }
        Helper::Deoptimize => helper!(|thread, number: u32| no_result(|| jit::speculation_failed(thread, number))),
        Helper::ReturnToInvalid => helper!(|thread| no_result(|| jit::return_to_invalid(thread))),
    }
}

fn rooted(address: u32) -> Throws<Handle> {
    Handle::from_address(address).ok_or_else(throw_null_pointer)
}

fn no_result(action: impl FnOnce()) -> Throws<u64> {
    action();
    Ok(0)
}

fn bits(object: Handle) -> u64 {
    object.address().into()
}

fn poll(thread: &Thread) -> Throws<u64> {
    thread.poll();
    let frame = Frame::calling_helper(thread);
    if frame.rsp <= thread.true_stack_limit() && jit::may_overflow(&frame) {
        Err(throw_stack_overflow())
    } else {
        Ok(0)
    }
}

fn resolve(thread: &Thread) -> Throws<u64> {
    let Activation { method, bci } = thread.find_activation(Some).expect("Java code called the helper");
    Ok(link::Site::at(method, bci).resolve()?.to_bits())
}

fn multi_array(class: u32, count: u32, first: usize) -> Throws<u64> {
    let address = |index| first.wrapping_add_signed((frame::slot(index) - frame::slot(0)) as isize);
    // SAFETY: the caller's frame holds this many lengths, in descending slots.
    let lengths: SmallVec<[i32; 4]> = (0..count).map(|index| unsafe { *(address(index) as *const i32) }).collect();
    new_multi_array(Class::at(class), &lengths).map(bits)
}
