//! Which locals may be read again.
//!
//! A backward analysis. Any instruction may throw, so what a handler reads is live throughout the blocks it covers.
//! A `long` or `double` is live in its first slot only.

use smallvec::{SmallVec, smallvec};

use super::{Block, Blocks};
use crate::{Bci, Code, Instruction};

/// A set of a method's locals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalSet(SmallVec<[u64; 2]>);

impl LocalSet {
    fn empty(code: &Code) -> LocalSet {
        LocalSet(smallvec![0; code.max_locals.div_ceil(u64::BITS) as usize])
    }

    pub fn contains(&self, local: u32) -> bool {
        self.0[(local / u64::BITS) as usize] >> (local % u64::BITS) & 1 != 0
    }

    fn insert(&mut self, local: u32) {
        self.0[(local / u64::BITS) as usize] |= 1 << (local % u64::BITS);
    }

    fn remove(&mut self, local: u32) {
        self.0[(local / u64::BITS) as usize] &= !(1 << (local % u64::BITS));
    }

    /// Adds the locals of `other` that are not in `except`, and says whether any was new.
    fn add_except(&mut self, other: &LocalSet, except: Option<&LocalSet>) -> bool {
        let mut changed = false;
        for (index, word) in self.0.iter_mut().enumerate() {
            let added = other.0[index] & !except.map_or(0, |except| except.0[index]) & !*word;
            *word |= added;
            changed |= added != 0;
        }
        changed
    }
}

/// The locals that straight-line code reads before writing, and those it writes.
fn reads_and_writes(code: &Code, start: Bci, end: Bci) -> (LocalSet, LocalSet) {
    let (mut reads, mut writes) = (LocalSet::empty(code), LocalSet::empty(code));
    for (_, instruction) in code.instructions_between(start, end) {
        match instruction {
            Instruction::Load { local, .. } | Instruction::Increment { local, .. } if !writes.contains(local) => {
                reads.insert(local);
            }
            Instruction::Store { local, .. } => writes.insert(local),
            _ => {}
        }
    }
    (reads, writes)
}

/// Adds what is read after the rest of `block`, which makes `writes`, and says whether that changed `live`.
fn add_later_reads(live: &mut LocalSet, block: &Block, writes: &LocalSet, entries: &[LocalSet]) -> bool {
    let successors = block.successors.iter().map(|&id| (id, Some(writes)));
    let handlers = block.handlers.iter().map(|&id| (id, None));
    successors.chain(handlers).fold(false, |changed, (id, except)| live.add_except(&entries[id], except) | changed)
}

/// The live locals at the start of each block.
pub(super) fn at_block_entries(code: &Code, blocks: &Blocks) -> Vec<LocalSet> {
    let (mut entries, writes): (Vec<_>, Vec<_>) =
        blocks.iter().map(|block| reads_and_writes(code, block.start, block.end)).unzip();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &id in blocks.reverse_postorder().iter().rev() {
            let mut live = entries[id].clone();
            changed |= add_later_reads(&mut live, &blocks[id], &writes[id], &entries);
            entries[id] = live;
        }
    }
    entries
}

/// Walks back from the end of `block` to `first`. `visit` sees the live locals before each instruction, and those before
/// `first` are returned.
pub(super) fn walk_back(
    code: &Code,
    block: &Block,
    first: Bci,
    entries: &[LocalSet],
    mut visit: impl FnMut(Bci, &LocalSet),
) -> LocalSet {
    let mut live = LocalSet::empty(code);
    add_later_reads(&mut live, block, &LocalSet::empty(code), entries);
    let is_caught = |local| block.handlers.iter().any(|&id| entries[id].contains(local));
    let instructions: SmallVec<[_; 16]> = code.instructions_between(first, block.end).collect();
    for (bci, instruction) in instructions.into_iter().rev() {
        match instruction {
            Instruction::Load { local, .. } | Instruction::Increment { local, .. } => live.insert(local),
            Instruction::Store { local, .. } if !is_caught(local) => live.remove(local),
            _ => {}
        }
        visit(bci, &live);
    }
    live
}
