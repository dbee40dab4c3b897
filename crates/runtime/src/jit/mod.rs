//! Tiering: the points at which the rest of the runtime gives the optimizer its say. For now all code stays in the
//! first tier.

mod options;

use crate::class::{Class, Method};
use crate::exception::Throws;
use crate::object::Handle;
use crate::thread::Thread;

pub use options::{JitOptions, Mode};

/// The state of tiering in the whole VM.
#[derive(Default)]
pub struct Jit;

/// The state of tiering in one method.
#[derive(Default)]
pub(crate) struct MethodState;

impl Jit {
    /// The class library has booted, and the program is about to start.
    pub fn start(&self) {}

    /// The process is about to end.
    pub fn finish(&self) {}

    /// Sets the target of a `CallSite`.
    pub fn retarget_call_site(&self, site: Handle, target: Option<Handle>) {
        site.set_object(crate::field!("java/lang/invoke/CallSite", "target"), target);
    }

    /// A shared arena is closing: no optimized frame may go on trusting that it has checked one.
    pub fn forget_liveness_checks(&self) {}
}

/// `class` has joined the hierarchy, and has no instance yet.
pub(crate) fn class_defined(_class: &'static Class) {}

/// Where the first call of a method goes.
pub(crate) fn first_entry(method: &'static Method) -> u64 {
    method.baseline().code.entry().into()
}

pub(crate) fn hot_method(_thread: &Thread, _profile: u32) -> Throws<u64> {
    Ok(0)
}

pub(crate) fn hot_loop(_thread: &Thread, _profile: u32) -> Throws<u64> {
    Ok(0)
}

pub(crate) fn new_context(_profile: u32, _cell: u32, _target: u32) -> u64 {
    0
}

pub(crate) fn profile_handle(cell: u32, _handle: Handle) -> Throws<u64> {
    crate::machine::MetadataSpace::word(cell)
        .store(sunda_abi::profile::MANY_HANDLES, std::sync::atomic::Ordering::Relaxed);
    Ok(0)
}

pub(crate) fn try_allocate(_thread: &Thread, _class: &'static Class, _length: i32) -> Throws<u64> {
    unreachable!("only optimized code calls this")
}

pub(crate) fn deoptimize(_thread: &Thread, _speculation: u32) -> Throws<u64> {
    unreachable!("only optimized code calls this")
}

pub(crate) fn return_to_invalid(_thread: &Thread) -> Throws<u64> {
    unreachable!("only optimized code calls this")
}
