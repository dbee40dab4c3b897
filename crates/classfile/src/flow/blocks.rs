//! Basic blocks.
//!
//! A block ends at a jump, before a jump's or handler's target, and at either end of a handler's range. The same
//! handlers therefore cover all of a block's instructions.

use smallvec::SmallVec;

use crate::{Bci, Code, Instruction};

/// A block's position in its method, in bytecode order. Block 0 is the entry.
pub type BlockId = usize;

#[derive(Clone, Debug)]
pub struct Block {
    pub start: Bci,
    /// The index after the last instruction.
    pub end: Bci,
    /// Where control goes without an exception, with no repeats.
    pub successors: SmallVec<[BlockId; 2]>,
    /// The blocks of the handlers that cover this one, in order of precedence, with no repeats.
    pub handlers: SmallVec<[BlockId; 2]>,
}

impl Block {
    /// Each instruction with its index.
    pub fn instructions<'a>(&self, code: &'a Code) -> impl Iterator<Item = (Bci, Instruction)> + use<'a> {
        code.instructions_between(self.start, self.end)
    }
}

/// The blocks of a method, in bytecode order. Some may be unreachable.
#[derive(Clone, Debug)]
pub struct Blocks {
    blocks: Vec<Block>,
    reverse_postorder: Vec<BlockId>,
}

impl std::ops::Deref for Blocks {
    type Target = [Block];

    fn deref(&self) -> &[Block] {
        &self.blocks
    }
}

impl Blocks {
    /// Splits code whose jumps and handlers all name instructions.
    pub fn of(code: &Code) -> Blocks {
        let length = code.bytes.len() as Bci;
        let mut bounds = vec![0, length];
        let mut jumps = Vec::new();
        let mut bci = 0;
        while bci < length {
            let (instruction, next) = code.decode(bci);
            if !instruction.falls_through() || matches!(instruction, Instruction::If { .. }) {
                bounds.push(next);
                bounds.extend(instruction.jump_targets(code));
                jumps.push((next, instruction));
            }
            bci = next;
        }
        bounds.extend(code.handlers.iter().flat_map(|handler| [handler.start, handler.end, handler.target]));
        bounds.sort_unstable();
        bounds.dedup();

        let block = |bounds: &[Bci]| Block {
            start: bounds[0],
            end: bounds[1],
            successors: SmallVec::new(),
            handlers: SmallVec::new(),
        };
        let mut blocks = Blocks { blocks: bounds.windows(2).map(block).collect(), reverse_postorder: Vec::new() };
        blocks.connect(code, &jumps);
        blocks.reverse_postorder = blocks.walk();
        blocks
    }

    /// Adds the edges. `jumps` holds each instruction that ends a block, by the index after it.
    fn connect(&mut self, code: &Code, jumps: &[(Bci, Instruction)]) {
        let mut jumps = jumps.iter().peekable();
        for id in 0..self.len() {
            let jump = jumps.next_if(|(end, _)| *end == self[id].end).map(|(_, instruction)| instruction);
            let mut successors = SmallVec::new();
            if jump.is_none_or(Instruction::falls_through) && id + 1 < self.len() {
                successors.push(id + 1);
            }
            for target in jump.into_iter().flat_map(|jump| jump.jump_targets(code)) {
                successors.push(self.containing(target));
            }
            successors.sort_unstable();
            successors.dedup();
            self.blocks[id].successors = successors;
        }
        for handler in &code.handlers {
            let target = self.containing(handler.target);
            let first = self.containing(handler.start);
            for block in self.blocks[first..].iter_mut().take_while(|block| block.start < handler.end) {
                if !block.handlers.contains(&target) {
                    block.handlers.push(target);
                }
            }
        }
    }

    /// The block that holds an instruction.
    pub fn containing(&self, bci: Bci) -> BlockId {
        self.partition_point(|block| block.start <= bci) - 1
    }

    /// The reachable blocks, each before its successors and handlers except along edges to loop headers.
    pub fn reverse_postorder(&self) -> &[BlockId] {
        &self.reverse_postorder
    }

    /// Walks depth first from the entry, and returns what it reaches in reverse postorder.
    fn walk(&self) -> Vec<BlockId> {
        // The last edge is taken first, so that the order stays close to the bytecode's.
        let edges = |id: BlockId| self[id].successors.iter().chain(&self[id].handlers).rev();
        let (mut seen, mut order) = (vec![false; self.len()], Vec::with_capacity(self.len()));
        let mut path = vec![(0, edges(0))];
        seen[0] = true;
        while let Some((id, remaining)) = path.last_mut() {
            if let Some(&next) = remaining.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
                path.push((next, edges(next)));
            } else {
                order.push(*id);
                path.pop();
            }
        }
        order.reverse();
        order
    }
}
