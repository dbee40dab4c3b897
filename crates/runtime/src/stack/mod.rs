//! Machine frames: walking, tracing and unwinding them.
//!
//! Every Java frame is a machine frame chained through `rbp`, whichever compiler made it, and its return address says
//! everything about it. A thread's stack is a series of runs of Java frames, each from an *anchor* (the helper stub
//! that left Java) to the call from Rust that entered it.

mod trace;
mod unwind;

pub use trace::{Activation, backtrace, describe_exception, fill_in_stack_trace, top_of_backtrace};
pub(crate) use unwind::unwind;

use std::any::Any;
use std::ops::ControlFlow;

use crate::class::Method;
use crate::object::Handle;
use crate::thread::Thread;
use crate::vm;

/// What the runtime asks of compiled code about a frame suspended in one of its calls.
pub trait FrameCode: Any + Sync {
    /// The method that was compiled.
    fn method(&self) -> &'static Method;

    /// Visits each slot of the frame that holds a reference.
    fn visit_roots(&self, frame: &Frame, visit: &mut dyn FnMut(*mut u32));

    /// Visits the objects that must live while a frame is in this code, which keep its classes loaded.
    fn visit_held(&self, visit: &mut dyn FnMut(u32));

    /// Visits the methods running in the frame, innermost first: more than one where calls were inlined.
    fn visit_activations(&self, frame: &Frame, visit: &mut dyn FnMut(Activation) -> ControlFlow<()>)
    -> ControlFlow<()>;

    /// Returns the address of the frame's handler for `exception`. If it has none, does what leaving the frame takes,
    /// and updates `saved` to what `rbx` and `r12`-`r14` held in its caller. A failure replaces `exception`.
    fn unwind(&self, frame: &Frame, exception: &mut Handle, saved: &mut [u64; 4]) -> Option<usize>;
}

/// The registers of a caller, as they will be when its callee returns.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The return address.
    pub pc: usize,
    pub rbp: usize,
    pub rsp: usize,
}

impl Frame {
    /// The caller of the frame whose base is `rbp`.
    ///
    /// # Safety
    /// `rbp` must be the base of a live frame of a thread that is stopped or is this one.
    unsafe fn above(rbp: usize) -> Frame {
        // SAFETY: a frame's base holds its caller's base, with the return address just above.
        let [caller_rbp, pc] = unsafe { *(rbp as *const [usize; 2]) };
        Frame { pc, rbp: caller_rbp, rsp: rbp + 16 }
    }

    /// The frame that called the helper which this thread is running.
    pub fn calling_helper(thread: &Thread) -> Frame {
        let anchor = thread.block.anchor.get();
        assert!(anchor != 0);
        // SAFETY: a non-zero anchor is the base of a live stub frame.
        unsafe { Frame::above(anchor) }
    }

    /// The caller of a Java frame.
    pub fn caller(&self) -> Frame {
        // SAFETY: frames only come from walking a live stack.
        unsafe { Frame::above(self.rbp) }
    }

    /// The frame's code, or `None` for the Rust code that called into Java.
    pub fn code(&self) -> Option<&'static dyn FrameCode> {
        vm().code.find(self.pc)
    }

    /// The address at `offset` from the frame's base.
    pub fn at<T>(&self, offset: i32) -> *mut T {
        self.rbp.wrapping_add_signed(offset as isize) as *mut T
    }
}

impl Thread {
    /// Visits the Java frames, newest first. The thread must be this one, or stopped.
    pub fn visit_frames(&self, mut visit: impl FnMut(&Frame, &'static dyn FrameCode) -> ControlFlow<()>) {
        let outer = self.outer_anchors.borrow();
        for anchor in std::iter::once(self.block.anchor.get()).chain(outer.iter().rev().copied()).filter(|&at| at != 0)
        {
            // SAFETY: a non-zero anchor is the base of a live stub frame.
            let mut frame = unsafe { Frame::above(anchor) };
            while let Some(code) = frame.code() {
                if visit(&frame, code).is_break() {
                    return;
                }
                frame = frame.caller();
            }
        }
    }

    /// Visits the running methods, newest first and inlined ones too. The thread must be this one, or stopped.
    pub fn visit_activations(&self, mut visit: impl FnMut(Activation) -> ControlFlow<()>) {
        self.visit_frames(|frame, code| code.visit_activations(frame, &mut visit));
    }

    /// The first result that `pick` gives for a running method, newest first.
    pub fn find_activation<T>(&self, mut pick: impl FnMut(Activation) -> Option<T>) -> Option<T> {
        let mut found = None;
        self.visit_activations(|activation| {
            found = pick(activation);
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }
}
