//! The first tier: bytecode to profiling machine code, one template an instruction.
//!
//! The runtime generates [`SharedStubs`] once. For each method it allocates a profile of [`ProfileLayout::size`]
//! bytes, calls [`compile`], and copies [`BaselineCode::take_bytes`] to wherever it has room. Frames are laid out as
//! [`sunda_abi::frame`] says, and each call that can collect or throw returns to a [`Site`].
#![forbid(unsafe_code)]
#![expect(clippy::useless_conversion, reason = "dynasm converts each register that is chosen at run time")]

#[macro_use]
mod assembler;
mod arguments;
mod code;
mod compiler;
mod profile;
mod stubs;

pub use arguments::{ArgumentLocation, FLOAT_ARGUMENT_REGISTERS, INTEGER_ARGUMENT_REGISTERS, locate_arguments};
pub use code::{BaselineCode, ResumePoint, Site};
pub use compiler::{Mode, compile, frame_size};
pub use profile::{Cell, CellKind, ProfileLayout};
pub use stubs::SharedStubs;

use sunda_abi::Slot;
use sunda_classfile::{Bci, Instruction};

/// What the compiler asks the runtime about the method that it is compiling. No answer may run Java code.
pub trait Linker {
    /// The resolution of the instruction at `bci`, if it is known and final. The code then embeds it.
    fn resolved(&mut self, bci: Bci, instruction: Instruction) -> Option<Slot>;

    /// The address of that instruction's [`Slot`], asked only when [`Linker::resolved`] gave `None`.
    ///
    /// The root cell of a call through an adapter is always read, so it must exist even if the adapter ignores it.
    /// `linkToNative` alone takes none, and the other `linkTo` methods and `invokeBasic` have no slot.
    fn slot(&mut self, bci: Bci, instruction: Instruction) -> u32;

    /// The address of the method's header.
    fn method_header(&mut self) -> u32;

    /// The address of the method's own profile.
    fn profile(&mut self) -> u32;

    /// The mirror of the method's class, asked only for a static synchronized method.
    fn holder_mirror(&mut self) -> u32;

    /// The header of `boolean[]`, asked only for a `bastore`.
    fn boolean_array_class(&mut self) -> u32;

    /// Asked only for a call to `invokeBasic` or a `linkTo` method.
    fn handle_offsets(&mut self) -> HandleOffsets;
}

/// The offsets of the fields that lead from a method handle to a method.
#[derive(Clone, Copy, Debug)]
pub struct HandleOffsets {
    /// `MethodHandle.form`.
    pub form: u32,
    /// `LambdaForm.vmentry`.
    pub vmentry: u32,
    /// The field that the VM adds to `MemberName` for the address of the resolved method's header.
    pub member_method: u32,
}
