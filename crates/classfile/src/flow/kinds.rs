//! Type flow: the kind of every local and operand.
//!
//! A forward analysis in which a slot holds a kind or nothing. Where paths disagree it holds nothing, which is sound
//! because verified code never reads such a slot.

use super::Blocks;
use crate::{Code, ConstantPool, Instruction, Kind, Method};

/// The kinds in a frame, one element a slot. `None` is an unusable slot, or the second of a `long` or `double`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameKinds {
    pub locals: Vec<Option<Kind>>,
    pub stack: Vec<Option<Kind>>,
}

fn slots_of(kind: Kind) -> impl Iterator<Item = Option<Kind>> {
    [Some(kind), None].into_iter().take(kind.slots() as usize)
}

impl FrameKinds {
    /// The frame of a method that has just been called. It needs no code.
    pub fn on_entry(method: &Method) -> FrameKinds {
        let mut locals: Vec<_> = method.types().argument_kinds(!method.flags.is_static()).flat_map(slots_of).collect();
        locals.resize(method.max_locals() as usize, None);
        FrameKinds { locals, stack: Vec::new() }
    }

    /// Moves from before an instruction to after it.
    pub fn step(&mut self, instruction: &Instruction, pool: &ConstantPool) {
        let effect = instruction.stack_effect(pool);
        self.stack.truncate(self.stack.len() - effect.popped_slots as usize);
        if let Some(kind) = effect.pushed {
            self.stack.extend(slots_of(kind));
        }
        instruction.rearrange(&mut self.stack);
        if let Instruction::Store { kind, local } = *instruction {
            let (below, from) = self.locals.split_at_mut(local as usize);
            if let Some(overwritten) = below.last_mut() {
                overwritten.take_if(|kind| kind.is_wide());
            }
            for (slot, kind) in from.iter_mut().zip(slots_of(kind)) {
                *slot = kind;
            }
        }
    }
}

/// Merges a frame into a block's entry, and says whether that changed.
fn merge(entry: &mut Option<FrameKinds>, locals: &[Option<Kind>], stack: &[Option<Kind>]) -> bool {
    let Some(entry) = entry else {
        *entry = Some(FrameKinds { locals: locals.to_vec(), stack: stack.to_vec() });
        return true;
    };
    let mut changed = false;
    for (slot, incoming) in entry.locals.iter_mut().zip(locals).chain(entry.stack.iter_mut().zip(stack)) {
        changed |= slot.take_if(|kind| Some(*kind) != *incoming).is_some();
    }
    changed
}

/// The kinds at the start of each block, or `None` for an unreachable one.
pub(super) fn at_block_entries(
    pool: &ConstantPool,
    method: &Method,
    code: &Code,
    blocks: &Blocks,
) -> Vec<Option<FrameKinds>> {
    let mut entries = vec![None; blocks.len()];
    let mut pending = vec![false; blocks.len()];
    (entries[0], pending[0]) = (Some(FrameKinds::on_entry(method)), true);
    while pending.contains(&true) {
        for &id in blocks.reverse_postorder() {
            let Some(mut frame) = std::mem::take(&mut pending[id]).then(|| entries[id].clone()).flatten() else {
                continue;
            };
            let mut locals_changed = true;
            for (_, instruction) in blocks[id].instructions(code) {
                if locals_changed {
                    for &handler in &blocks[id].handlers {
                        pending[handler] |= merge(&mut entries[handler], &frame.locals, &[Some(Kind::Reference)]);
                    }
                }
                frame.step(&instruction, pool);
                locals_changed = matches!(instruction, Instruction::Store { .. });
            }
            for &successor in &blocks[id].successors {
                pending[successor] |= merge(&mut entries[successor], &frame.locals, &frame.stack);
            }
        }
    }
    entries
}
