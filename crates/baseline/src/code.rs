//! Compiled code, and what the runtime needs to know to walk its frames.

use sunda_classfile::{Bci, ClassFile, Flow, FrameKinds, Kind, Method};

use crate::assembler::Relocatable;

/// A compiled method. Offsets are from the start of the code.
#[derive(Clone, Debug)]
pub struct BaselineCode {
    pub(crate) machine_code: Relocatable,
    pub entry: u32,
    /// The entry that takes the profile to record into in `r10`.
    pub profiled_entry: u32,
    /// The distance from `rsp` up to `rbp`.
    pub frame_size: u32,
    /// For each entry of the exception table, where to go with the exception in `rax` and the frame in `rbp`. Zero
    /// for a handler that no reachable instruction has.
    pub handlers: Vec<u32>,
    /// In order of return offset.
    pub sites: Vec<Site>,
    /// In bytecode order. Empty unless compiled with [`Mode::Resumable`](crate::Mode::Resumable).
    pub resume_points: Vec<ResumePoint>,
}

impl BaselineCode {
    /// The bytes of machine code.
    pub fn size(&self) -> u32 {
        self.machine_code.size()
    }

    /// Gives up the machine code, made ready to run at `address`.
    pub fn take_bytes(&mut self, address: u32) -> Vec<u8> {
        std::mem::take(&mut self.machine_code).place(address)
    }

    /// The site that a call returns to.
    pub fn site(&self, return_offset: u32) -> Option<Site> {
        let position = self.sites.binary_search_by_key(&return_offset, |site| site.return_offset).ok()?;
        Some(self.sites[position])
    }

    /// Where deoptimization continues at a reachable instruction.
    pub fn resume_point(&self, bci: Bci) -> Option<ResumePoint> {
        let position = self.resume_points.binary_search_by_key(&bci, |point| point.bci).ok()?;
        Some(self.resume_points[position])
    }
}

/// A call during which the stack may be walked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub return_offset: u32,
    pub bci: Bci,
    /// How many slots from the bottom of the operand stack are in the frame and live.
    pub stack_slots: u16,
    /// The call is outside the bytecode: in the prologue, or anywhere in a method without code. No handler applies,
    /// and every argument is live.
    pub is_prologue: bool,
}

impl Site {
    /// The frame slots that hold live references, the locked object aside. `flow` is called only if it is needed.
    pub fn reference_slots<'a>(&self, class: &ClassFile, method: &Method, flow: impl FnOnce() -> &'a Flow) -> Vec<u32> {
        let mut frame = if self.is_prologue {
            // The only operand outside the bytecode is a native method's result, while the method unlocks.
            FrameKinds { stack: vec![method.types().result.kind()], ..FrameKinds::on_entry(method) }
        } else {
            flow().live_kinds_at(class, method, self.bci)
        };
        frame.stack.truncate(self.stack_slots.into());
        let slots = (0..).zip(frame.locals.into_iter().chain(frame.stack));
        slots.filter(|(_, kind)| *kind == Some(Kind::Reference)).map(|(slot, _)| slot).collect()
    }
}

/// Where a rebuilt frame continues, with its locals and operand stack in their slots and `rsp` and `rbp` set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResumePoint {
    pub bci: Bci,
    /// Executes the instruction.
    pub before: u32,
    /// For an invoke, the return address of its call, which is a [`Site`]. The arguments are popped, and the result is
    /// in `rax` or `xmm0`.
    pub after_call: Option<u32>,
}
