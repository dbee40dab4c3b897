//! What a frame holds at each instruction: the source of the collector's root maps and the optimizer's frame states.
//!
//! Results are kept for the start of each block, and recomputed from there for the instructions inside.

mod blocks;
mod kinds;
mod liveness;

pub use blocks::{Block, BlockId, Blocks};
pub use kinds::FrameKinds;
pub use liveness::LocalSet;

use crate::{Bci, ClassFile, Code, Method};

/// The blocks, kinds and liveness of one method. Queries take the class and method that it was made from.
#[derive(Clone, Debug)]
pub struct Flow {
    pub blocks: Blocks,
    kinds: Vec<Option<FrameKinds>>,
    live: Vec<LocalSet>,
}

fn code_of(method: &Method) -> &Code {
    method.code.as_ref().expect("only a method with code has flow")
}

impl Flow {
    /// Analyses a method with verified or trusted code.
    pub fn of(class: &ClassFile, method: &Method) -> Flow {
        let code = code_of(method);
        let blocks = Blocks::of(code);
        let kinds = kinds::at_block_entries(&class.pool, method, code, &blocks);
        let live = liveness::at_block_entries(code, &blocks);
        Flow { blocks, kinds, live }
    }

    /// The kinds at the start of a block, or `None` if it is unreachable.
    pub fn entry_kinds(&self, block: BlockId) -> Option<&FrameKinds> {
        self.kinds[block].as_ref()
    }

    /// The live locals at the start of a reachable block.
    pub fn entry_live_locals(&self, block: BlockId) -> &LocalSet {
        &self.live[block]
    }

    /// The kinds before a reachable instruction.
    pub fn kinds_at(&self, class: &ClassFile, method: &Method, bci: Bci) -> FrameKinds {
        let block = self.blocks.containing(bci);
        let mut frame = self.kinds[block].clone().expect("the instruction is reachable");
        for (_, instruction) in code_of(method).instructions_between(self.blocks[block].start, bci) {
            frame.step(&instruction, &class.pool);
        }
        frame
    }

    /// The locals that a reachable instruction, what follows it or a handler may read.
    pub fn live_locals_at(&self, method: &Method, bci: Bci) -> LocalSet {
        liveness::walk_back(code_of(method), &self.blocks[self.blocks.containing(bci)], bci, &self.live, |_, _| ())
    }

    /// Shows `visit` the live locals before each instruction of a reachable block, last first.
    pub fn visit_live_locals(&self, method: &Method, block: BlockId, visit: impl FnMut(Bci, &LocalSet)) {
        liveness::walk_back(code_of(method), &self.blocks[block], self.blocks[block].start, &self.live, visit);
    }

    /// The kinds before a reachable instruction, with the locals that are not live made `None`.
    pub fn live_kinds_at(&self, class: &ClassFile, method: &Method, bci: Bci) -> FrameKinds {
        let mut frame = self.kinds_at(class, method, bci);
        let live = self.live_locals_at(method, bci);
        for (local, kind) in (0..).zip(&mut frame.locals) {
            kind.take_if(|_| !live.contains(local));
        }
        frame
    }
}
