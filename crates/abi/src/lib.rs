//! What Sunda's machine code and runtime agree on.
//!
//! Both compilers, the collector and the runtime read their layouts from here, so each is stated once.
//!
//! # The Java calling convention
//!
//! Every Java method is a System V function. The receiver comes first. `boolean` to `int` travel as 32 bits, already
//! narrowed to their type, with the upper half of the register undefined; references travel zero-extended to 64 bits.
//! The caller pops stack arguments, so a callee may ignore a trailing argument. `r15` holds the [`ThreadBlock`], `rbp`
//! chains the frames, and `rbx` and `r12`-`r14` are the callee's to save and never hold a reference across a call.
#![forbid(unsafe_code)]

pub mod frame;
mod helper;
pub mod map;
mod metadata;
pub mod object;
pub mod profile;
mod thread;

pub use helper::{Helper, Leaf};
pub use metadata::{ClassHeader, ClassTrait, DISPLAY_DEPTH, Dispatch, MethodHeader, Shape, Slot, Supertype};
pub use thread::{Resume, ThreadBlock};

/// The offset of a field of a layout struct, as the `i32` that an x86 displacement wants.
#[macro_export]
macro_rules! offset {
    ($layout:ty, $($field:tt)+) => { ::core::mem::offset_of!($layout, $($field)+) as i32 };
}
