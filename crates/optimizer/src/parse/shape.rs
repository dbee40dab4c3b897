//! What the parser needs to know of a method before it starts: its loops, its live locals and its locking.
//!
//! Blocks are put in a weak topological order (Bourdoncle, 1993): each strongly connected component is a loop, with
//! its first block as header, and the rest of it is decomposed in the same way. Any control flow has such an order.

use std::cell::OnceCell;

use smallvec::SmallVec;
use sunda_classfile::{Bci, BlockId, Code, Flow, Instruction};

use crate::MethodInfo;

/// One step of the order.
pub(crate) enum Element {
    Block(BlockId),
    Loop(LoopShape),
}

pub(crate) struct LoopShape {
    pub header: BlockId,
    /// The rest of the loop, in order.
    pub body: Vec<Element>,
    /// Every block of the loop, the header first.
    pub blocks: Vec<BlockId>,
    /// Whether the loop writes each local.
    pub assigns: Vec<bool>,
    /// The locals that the loop sets from a field, as `p = p.next` does.
    pub links: Vec<usize>,
    /// Whether it increments any local.
    pub counts: bool,
}

type Locals = SmallVec<[bool; 16]>;

pub(crate) struct Shape {
    pub order: Vec<Element>,
    /// Whether each block is in a loop.
    pub in_loop: Vec<bool>,
    /// Every path holds the same number of locks at each instruction, and none when it leaves.
    pub has_balanced_monitors: bool,
    /// For each block, the live locals before each of its instructions, last first.
    live: Vec<OnceCell<Vec<(Bci, Locals)>>>,
}

impl Shape {
    pub fn of(info: &MethodInfo<'_>) -> Shape {
        let (code, flow) = info.code().expect("only a method with code has a shape");
        let blocks = &flow.blocks;
        let mut predecessors = vec![SmallVec::<[BlockId; 2]>::new(); blocks.len()];
        for &id in blocks.reverse_postorder() {
            blocks[id].successors.iter().chain(&blocks[id].handlers).for_each(|&to| predecessors[to].push(id));
        }
        let mut decomposer = Decomposer { code, flow, predecessors, unplaced: vec![false; blocks.len()] };
        let order = decomposer.decompose(blocks.reverse_postorder());
        let mut in_loop = vec![false; blocks.len()];
        for element in &order {
            if let Element::Loop(shape) = element {
                shape.blocks.iter().for_each(|&block| in_loop[block] = true);
            }
        }
        let live = vec![OnceCell::new(); blocks.len()];
        Shape { order, in_loop, has_balanced_monitors: has_balanced_monitors(code, flow), live }
    }

    /// Whether each local may be read after control reaches `bci`.
    pub fn live_locals(&self, info: &MethodInfo<'_>, bci: Bci) -> &[bool] {
        let (code, flow) = info.code().expect("only a method with code has a shape");
        let id = flow.blocks.containing(bci);
        let table = self.live[id].get_or_init(|| {
            let mut table = Vec::new();
            flow.visit_live_locals(info.method, id, |bci, live| {
                table.push((bci, (0..code.max_locals).map(|local| live.contains(local)).collect()));
            });
            table
        });
        &table[table.partition_point(|entry| entry.0 > bci)].1
    }
}

struct Decomposer<'a> {
    code: &'a Code,
    flow: &'a Flow,
    predecessors: Vec<SmallVec<[BlockId; 2]>>,
    unplaced: Vec<bool>,
}

impl Decomposer<'_> {
    /// Kosaraju's second pass: in reverse postorder, the unplaced blocks that reach a block are its component.
    fn decompose(&mut self, blocks: &[BlockId]) -> Vec<Element> {
        blocks.iter().for_each(|&block| self.unplaced[block] = true);
        let mut order = Vec::new();
        for (position, &header) in blocks.iter().enumerate() {
            let mut members = Vec::new();
            let mut pending = vec![header];
            while let Some(block) = pending.pop() {
                if std::mem::take(&mut self.unplaced[block]) {
                    members.push(block);
                    pending.extend(&self.predecessors[block]);
                }
            }
            if members.len() == 1 && !self.predecessors[header].contains(&header) {
                order.push(Element::Block(header));
            } else if !members.is_empty() {
                members.sort_unstable();
                let ordered = blocks[position..].iter().copied().filter(|block| members.binary_search(block).is_ok());
                order.push(Element::Loop(self.describe_loop(ordered.take(members.len()).collect())));
            }
        }
        order
    }

    fn describe_loop(&mut self, blocks: Vec<BlockId>) -> LoopShape {
        let mut assigns = vec![false; self.code.max_locals as usize];
        let mut links = Vec::new();
        let (mut from_field, mut counts) = (false, false);
        for (_, instruction) in blocks.iter().flat_map(|&block| self.flow.blocks[block].instructions(self.code)) {
            if let Instruction::Store { local, .. } | Instruction::Increment { local, .. } = instruction {
                assigns[local as usize] = true;
                links.extend(from_field.then_some(local as usize));
            }
            counts |= matches!(instruction, Instruction::Increment { .. });
            from_field = matches!(instruction, Instruction::GetField(_))
                || from_field && matches!(instruction, Instruction::CheckCast(_));
        }
        // The blocks that are still unplaced come after this loop, so none of them reaches into it.
        LoopShape { header: blocks[0], body: self.decompose(&blocks[1..]), blocks, assigns, links, counts }
    }
}

fn has_balanced_monitors(code: &Code, flow: &Flow) -> bool {
    let locks = |instruction| matches!(instruction, Instruction::MonitorEnter | Instruction::MonitorExit);
    if !code.instructions().any(|(_, instruction)| locks(instruction)) {
        return true;
    }
    let mut depths = vec![None; flow.blocks.len()];
    let mut pending = vec![(0, 0)];
    while let Some((id, mut depth)) = pending.pop() {
        match depths[id].replace(depth) {
            Some(known) if known == depth => continue,
            Some(_) => return false,
            None => {}
        }
        let block = &flow.blocks[id];
        // A handler that catches everything hides those after it.
        let handlers: Vec<_> = code.handlers_at(block.start).map(|(_, handler)| handler).collect();
        let reachable =
            handlers.iter().position(|handler| handler.catch_type.is_none()).map_or(handlers.len(), |at| at + 1);
        for (_, instruction) in block.instructions(code) {
            match instruction {
                Instruction::MonitorExit if depth == 0 => return false,
                Instruction::Return(_) if depth != 0 => return false,
                Instruction::MonitorExit => depth -= 1,
                _ if super::may_throw(instruction) => {
                    pending.extend(
                        handlers[..reachable].iter().map(|handler| (flow.blocks.containing(handler.target), depth)),
                    );
                    depth += u32::from(instruction == Instruction::MonitorEnter);
                }
                _ => {}
            }
        }
        pending.extend(block.successors.iter().map(|&to| (to, depth)));
    }
    true
}
