//! Installed optimized code, and its frames as the collector, the stack walker and the unwinder see them.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use sunda_abi::Helper;
use sunda_codegen::{Metadata, PATCH_BYTES, Site};

use super::tiering::Target;
use super::{deoptimize, jit};
use crate::class::Method;
use crate::object::{Handle, WeakRoot};
use crate::stack::{Activation, Frame, FrameCode};
use crate::vm;

const CALL_OPCODE: u8 = 0xe8;

/// One compilation's code. A frame may be in it long after it is retired, so only a full collection frees it.
pub struct OptimizedCode {
    pub id: u32,
    pub target: Target,
    pub address: u32,
    pub size: u32,
    pub metadata: Metadata,
    /// The objects that it embeds, and the keepers of the classes that it knows.
    pub needs: Vec<WeakRoot>,
    /// It may rely on an earlier check that an arena is open.
    pub checks_liveness: bool,
    /// It left out optimizations to save time, and is replaced if it stays hot.
    pub is_hurried: bool,
    /// New calls no longer enter it.
    pub retired: AtomicBool,
    /// Its frames deoptimize as soon as they resume.
    pub invalid: AtomicBool,
}

impl OptimizedCode {
    /// The code of a frame, if it is optimized.
    pub fn of(frame: &Frame) -> Option<&'static OptimizedCode> {
        (frame.code()? as &dyn Any).downcast_ref()
    }

    /// Makes the code known to stack walks.
    pub fn publish(self) -> &'static OptimizedCode {
        let code = &*Box::leak(Box::new(self));
        vm().code.describe(code.address, (code.size + PATCH_BYTES) as usize, code);
        jit().installed.write().push(code);
        code
    }

    /// Undoes [`OptimizedCode::publish`].
    ///
    /// # Safety
    /// Nothing may refer to the code, or be running it.
    pub unsafe fn free(&'static self) {
        vm().code.release(self.address, (self.size + PATCH_BYTES) as usize);
        // SAFETY: `publish` leaked this box, and the caller has the last reference to it.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(self).cast_mut()) });
    }

    pub fn site(&self, frame: &Frame) -> &Site {
        self.metadata.site(frame.pc as u32 - self.address).expect("a frame is suspended only at a site")
    }

    /// Sends every frame of this code to [`Helper::ReturnToInvalid`] when its call returns. The code must be retired
    /// and the world stopped, so that every such frame is at a site and nothing will run the bytes in between.
    pub fn patch_return_points(&self) {
        if self.invalid.swap(true, Ordering::Relaxed) {
            return;
        }
        for site in self.metadata.sites.iter().filter(|site| site.state.is_some()) {
            let address = self.address + site.return_offset;
            let distance = Helper::ReturnToInvalid.preserving_stub().wrapping_sub(address + PATCH_BYTES);
            vm().code.write(address, &[&[CALL_OPCODE][..], &distance.to_le_bytes()].concat());
        }
    }

    /// Changes `saved` from what `rbx` and `r12`-`r14` hold in a frame to what they held in its caller.
    pub fn restore_registers(&self, frame: &Frame, saved: &mut [u64; 4]) {
        for (register, offset) in saved.iter_mut().zip(self.metadata.saved_registers) {
            if let Some(offset) = offset {
                // SAFETY: the prologue saved the register there, and the frame is live.
                *register = unsafe { *frame.at(offset) };
            }
        }
    }
}

/// Whether a frame that is polling may throw `StackOverflowError`. Optimized code has no handlers at its polls, so it
/// may only on entry, before it has done anything.
pub fn may_overflow(frame: &Frame) -> bool {
    OptimizedCode::of(frame).is_none_or(|code| {
        let mut frames = code.site(frame).state.iter().flat_map(|state| code.metadata.frames(state));
        frames.all(|record| record.frame.resume == sunda_ir::Resume::Entry)
    })
}

impl FrameCode for OptimizedCode {
    fn method(&self) -> &'static Method {
        self.target.method()
    }

    fn visit_roots(&self, frame: &Frame, visit: &mut dyn FnMut(*mut u32)) {
        self.site(frame).roots.iter().for_each(|&word| visit(frame.at(self.metadata.offset(word))));
    }

    fn visit_held(&self, visit: &mut dyn FnMut(u32)) {
        self.needs.iter().for_each(|root| visit(root.address()));
    }

    fn visit_activations(
        &self,
        frame: &Frame,
        visit: &mut dyn FnMut(Activation) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut frames = self.site(frame).state.iter().flat_map(|state| self.metadata.frames(state));
        frames.try_for_each(|it| visit(Activation { method: Method::at(it.frame.method.0), bci: it.frame.bci.into() }))
    }

    fn unwind(&self, frame: &Frame, _exception: &mut Handle, saved: &mut [u64; 4]) -> Option<usize> {
        let Some(handler) = self.site(frame).handler else {
            self.restore_registers(frame, saved);
            return None;
        };
        if self.invalid.load(Ordering::Relaxed) {
            deoptimize::expect_exception();
            return Some(frame.pc);
        }
        Some((self.address + handler) as usize)
    }
}
