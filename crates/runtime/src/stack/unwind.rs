//! Finding the handler for an exception.

use sunda_abi::Resume;

use super::Frame;
use crate::exception::Thrown;
use crate::machine::stubs;
use crate::thread::Thread;

/// Arranges for the running helper to continue at the nearest handler, or else to return to the Rust code that called
/// into Java with the exception pending.
///
/// The frames stay intact until the stub jumps, so a handler's class can be loaded, and the heap collected, midway.
pub(crate) fn unwind(thread: &Thread, thrown: Thrown) {
    let mut exception = thrown.catch();
    let mut frame = Frame::calling_helper(thread);
    // SAFETY: `calling_helper` has just checked the anchor.
    let mut saved = unsafe { stubs::saved_registers(thread.block.anchor.get()) };
    let pc = loop {
        let Some(code) = frame.code() else {
            Thrown::new(exception);
            break frame.pc;
        };
        if let Some(handler) = code.unwind(&frame, &mut exception, &mut saved) {
            break handler;
        }
        frame = frame.caller();
    };
    let rax = exception.address().into();
    thread.block.resume.set(Resume { pc, rsp: frame.rsp, rbp: frame.rbp, rax, saved, ..Resume::default() });
}
