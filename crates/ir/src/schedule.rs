//! Global code motion: a block and a position for every floating node.
//!
//! A node may run anywhere on the dominator path between its inputs and its uses. It goes as late as it can, and then
//! out of each loop whose entry runs less often. A load's origin counts as a use, so a load never sinks past a store
//! to its location, and no anti-dependences are needed.

use std::ops::Index;

use crate::cfg::{self, Block, Loop};
use crate::{BlockId, Graph, LoopId, NodeId, NodeMap, Op};

const NOWHERE: BlockId = BlockId(u32::MAX);

/// The live nodes of a graph, in blocks.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// Each block comes after its predecessors, back edges aside, and a loop's blocks are contiguous.
    pub blocks: Vec<Block>,
    /// Outer loops come before inner ones.
    pub loops: Vec<Loop>,
    /// See [`Graph::live_nodes`]. Constants and states are here, but in no block.
    pub live: Vec<NodeId>,
    block_of: NodeMap<BlockId>,
}

impl Index<BlockId> for Schedule {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl Index<LoopId> for Schedule {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }
}

fn floats(op: &Op) -> bool {
    !op.is_fixed() && !matches!(op, Op::Phi | Op::Parameter(_) | Op::Constant(_))
}

impl Schedule {
    /// Schedules a graph.
    pub fn of(graph: &Graph) -> Schedule {
        let live = graph.live_nodes();
        let (blocks, loops) = cfg::build(graph, &live);
        let mut schedule = Schedule { blocks, loops, live, block_of: NodeMap::new(graph, BlockId(0)) };
        schedule.place_early(graph);
        schedule.place_late(graph);
        schedule.order_blocks(graph);
        schedule
    }

    /// Every block, in order.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// The blocks of a loop, from its header to its latch.
    pub fn body(&self, extent: Loop) -> &[Block] {
        &self.blocks[extent.header.index()..=extent.latch.index()]
    }

    /// The order to emit blocks in: the likeliest successor first, and cold blocks last. A block still comes after
    /// its dominator.
    pub fn layout(&self) -> Vec<BlockId> {
        let mut order: Vec<BlockId> = self.block_ids().collect();
        order.sort_by_key(|&block| self[block].cold);
        order
    }

    /// The block of a live node. Constants count as being in the first.
    pub fn block_of(&self, node: NodeId) -> BlockId {
        self.block_of[node]
    }

    /// Whether every path to `block` passes through `dominator`.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        dominator <= block && cfg::common_dominator(&self.blocks, dominator, block) == dominator
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self[block].in_loop, |&id| self[id].parent)
    }

    /// Each input of a node, with the block in which it is needed.
    pub fn uses<'a>(&'a self, graph: &'a Graph, node: NodeId) -> impl Iterator<Item = (NodeId, BlockId)> + 'a {
        let block = self.block_of[node];
        let by_predecessor = matches!(graph.op(node), Op::Phi);
        let inputs = graph.inputs(node).iter().enumerate().filter(|(_, input)| **input != NodeId::NONE);
        inputs.map(move |(position, &input)| {
            (input, if by_predecessor && position > 0 { self[block].predecessors[position - 1] } else { block })
        })
    }

    fn place_early(&mut self, graph: &Graph) {
        for (id, block) in self.block_ids().zip(&self.blocks) {
            block.nodes.iter().for_each(|&node| self.block_of[node] = id);
        }
        for &phi in self.live.iter().filter(|&&node| matches!(graph.op(node), Op::Phi)) {
            self.block_of[phi] = self.block_of[graph.input(phi, 0)];
        }
        for &node in self.live.iter().filter(|&&node| floats(graph.op(node))) {
            let origins = usize::from(matches!(graph.op(node), Op::Load(_)));
            let inputs = graph.inputs(node)[origins..].iter().filter_map(|input| input.get());
            // The inputs' blocks all dominate the node's, so the last in order is the deepest.
            self.block_of[node] = inputs.map(|input| self.block_of[input]).max().unwrap_or(BlockId(0));
        }
    }

    fn place_late(&mut self, graph: &Graph) {
        let mut latest = NodeMap::new(graph, NOWHERE);
        let note_uses = |schedule: &Schedule, latest: &mut NodeMap<BlockId>, node: NodeId| {
            for (input, block) in schedule.uses(graph, node).filter(|&(input, _)| floats(graph.op(input))) {
                let known = latest[input];
                latest[input] =
                    if known == NOWHERE { block } else { cfg::common_dominator(&schedule.blocks, known, block) };
            }
        };
        for &node in self.live.iter().filter(|&&node| !floats(graph.op(node))) {
            note_uses(self, &mut latest, node);
        }
        for index in (0..self.live.len()).rev() {
            let node = self.live[index];
            self.block_of[node] = match graph.op(node) {
                op if op.is_state() => latest[node],
                Op::Load(_) => {
                    let origin = self.block_of[graph.input(node, 0)];
                    self.hoist(self.block_of[node], cfg::common_dominator(&self.blocks, latest[node], origin))
                }
                op if floats(op) => self.hoist(self.block_of[node], latest[node]),
                _ => continue,
            };
            note_uses(self, &mut latest, node);
        }
    }

    fn hoist(&self, earliest: BlockId, latest: BlockId) -> BlockId {
        let headers = self.loops_around(latest).map(|id| self[id].header).take_while(|&header| earliest < header);
        let entries = headers.map(|header| self[header].predecessors[0]);
        entries.fold(latest, |best, entry| if self[entry].frequency <= self[best].frequency { entry } else { best })
    }

    fn order_blocks(&mut self, graph: &Graph) {
        let mut pinned = vec![Vec::new(); self.blocks.len()];
        let mut floating = vec![Vec::new(); self.blocks.len()];
        // The loads that were asked for after each fixed node, as a linked list.
        let mut next_load = NodeMap::new(graph, NodeId::NONE);
        for &node in self.live.iter().rev() {
            let block = self.block_of[node];
            match graph.op(node) {
                Op::Phi | Op::Parameter(_) => pinned[block.index()].push(node),
                Op::Load(_) if self.block_of[graph.input(node, 0)] == block => {
                    next_load[node] = std::mem::replace(&mut next_load[graph.input(node, 0)], node);
                }
                op if floats(op) && !op.is_state() => floating[block.index()].push(node),
                _ => {}
            }
        }
        let mut emitter =
            Emitter { graph, block_of: &self.block_of, done: NodeMap::new(graph, false), path: Vec::new() };
        for (index, block) in self.blocks.iter_mut().enumerate() {
            let fixed = std::mem::take(&mut block.nodes);
            let end = fixed.last().copied().filter(|&last| graph.op(last).ends_block());
            pinned[index].sort();
            block.nodes.push(fixed[0]);
            block.nodes.append(&mut pinned[index]);
            for (position, &node) in fixed.iter().enumerate().filter(|&(_, &node)| Some(node) != end) {
                if position > 0 {
                    emitter.emit(node, &mut block.nodes);
                }
                let loads = std::iter::successors(next_load[node].get(), |&load| next_load[load].get());
                loads.for_each(|load| emitter.emit(load, &mut block.nodes));
            }
            floating[index].iter().rev().chain(&end).for_each(|&node| emitter.emit(node, &mut block.nodes));
        }
    }
}

/// Puts a node in its block's list, after those of its inputs that float in the same block.
struct Emitter<'a> {
    graph: &'a Graph,
    block_of: &'a NodeMap<BlockId>,
    done: NodeMap<bool>,
    path: Vec<(NodeId, usize)>,
}

impl Emitter<'_> {
    fn emit(&mut self, root: NodeId, list: &mut Vec<NodeId>) {
        if !std::mem::replace(&mut self.done[root], true) {
            self.path.push((root, 0));
        }
        while let Some((node, next)) = self.path.last_mut() {
            let Some(&input) = self.graph.inputs(*node).get(*next) else {
                list.extend((!self.graph.op(*node).is_state()).then_some(*node));
                self.path.pop();
                continue;
            };
            *next += 1;
            if input != NodeId::NONE
                && !self.done[input]
                && self.block_of[input] == self.block_of[root]
                && floats(self.graph.op(input))
            {
                self.done[input] = true;
                self.path.push((input, 0));
            }
        }
    }
}
