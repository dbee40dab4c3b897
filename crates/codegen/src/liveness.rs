//! Which values each node really reads, and where they are live.
//!
//! Some nodes are folded into their users, which then read those nodes' operands instead: a comparison into a branch,
//! and `i + constant` into an address. Constants are made where they are used, so are never live.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_ir::{Access, BinaryOp, BlockId, Graph, Indexing, LoopId, NodeId, NodeMap, Op, Resumption, Schedule};

/// A constant added to an index is folded into the address if it is smaller than this.
const DISPLACEMENT_LIMIT: i64 = 1 << 20;

/// A decoded state, with the values that it reads.
pub struct DecodedState {
    pub resumption: Resumption,
    /// No constants, and no repeats.
    pub values: Vec<NodeId>,
}

pub struct Liveness<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    states: FxHashMap<NodeId, DecodedState>,
    /// Something reads the node's value.
    needed: NodeMap<bool>,
    /// Phis aside.
    live_in: Vec<Vec<NodeId>>,
    /// The first and last position, counting through all blocks, at which a value is live.
    lifetimes: NodeMap<(u32, u32)>,
}

impl<'a> Liveness<'a> {
    pub fn of(graph: &'a Graph, schedule: &'a Schedule) -> Liveness<'a> {
        let mut states = FxHashMap::default();
        for state in schedule.blocks.iter().flat_map(|block| &block.nodes).filter_map(|&node| graph.state(node)) {
            states.entry(state).or_insert_with(|| decode(graph, state));
        }
        let (needed, lifetimes) = (NodeMap::new(graph, false), NodeMap::new(graph, (0, 0)));
        let mut liveness = Liveness { graph, schedule, states, needed, live_in: Vec::new(), lifetimes };
        liveness.find_needed();
        liveness.find_live_in();
        liveness.find_lifetimes();
        liveness
    }

    pub fn state(&self, state: NodeId) -> &DecodedState {
        &self.states[&state]
    }

    /// Whether the node gets code at its place in the schedule.
    pub fn is_emitted(&self, node: NodeId) -> bool {
        self.needed[node] || self.graph.op(node).is_fixed()
    }

    pub fn live_in(&self, block: BlockId) -> &[NodeId] {
        &self.live_in[block.index()]
    }

    pub fn lifetime(&self, value: NodeId) -> (u32, u32) {
        self.lifetimes[value]
    }

    /// The phis of a block.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = NodeId> + use<'a> {
        let graph = self.graph;
        self.schedule[block].nodes[1..].iter().copied().take_while(|&node| matches!(graph.op(node), Op::Phi))
    }

    /// What the phis of `to` take when control comes from `from`.
    pub fn phi_values(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = NodeId> + use<'a> {
        let (graph, predecessors) = (self.graph, &self.schedule[to].predecessors);
        let edge = predecessors.iter().position(|&block| block == from).expect("the blocks are joined");
        self.phis(to).map(move |phi| graph.input(phi, 1 + edge))
    }

    /// Splits an element's index into a value and a constant that joins the address's displacement.
    pub fn split_index(&self, index: NodeId) -> (NodeId, i64) {
        let graph = self.graph;
        match (graph.op(index), graph.operands(index)) {
            (Op::Binary(BinaryOp::Add), &[value, constant]) if !self.needed[index] => graph
                .as_integer(constant)
                .filter(|constant| constant.abs() < DISPLACEMENT_LIMIT)
                .map_or((index, 0), |constant| (value, constant)),
            _ => (index, 0),
        }
    }

    /// The values that a node's own instructions read. A phi reads none, as its predecessors do that for it.
    pub fn operands(&self, node: NodeId) -> SmallVec<[NodeId; 4]> {
        let graph = self.graph;
        let mut values: SmallVec<[NodeId; 4]> = graph.operands(node).into();
        match graph.op(node) {
            Op::Phi => values.clear(),
            Op::If { .. } | Op::Guard { .. } | Op::Select if is_fused_condition(graph.op(values[0])) => {
                let condition = values.remove(0);
                values.extend_from_slice(graph.operands(condition));
            }
            Op::Load(access) | Op::Store(access, _) | Op::OrderedLoad(access, _) | Op::Atomic(access, _) => {
                if let Access { indexing: Indexing::Element, .. } = access {
                    values[1] = self.split_index(values[1]).0;
                }
            }
            _ => {}
        }
        values.retain(|value| is_variable(graph, *value));
        values
    }

    /// Those, and the values of its state.
    fn reads(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<'_> {
        let state = self.graph.state(node).map(|state| &self.state(state).values[..]);
        self.operands(node).into_iter().chain(state.unwrap_or_default().iter().copied())
    }

    fn live_out(&self, block: BlockId) -> impl Iterator<Item = NodeId> + use<'_, 'a> {
        self.schedule[block].successors.iter().flat_map(move |&successor| {
            let for_phis = self.phi_values(block, successor).filter(|&value| is_variable(self.graph, value));
            self.live_in(successor).iter().copied().chain(for_phis)
        })
    }

    /// For each value that the block reads or passes on, the last index in it that does.
    pub fn last_uses(&self, block: BlockId) -> FxHashMap<NodeId, usize> {
        let mut last_uses = FxHashMap::default();
        for (index, &node) in self.schedule[block].nodes.iter().enumerate() {
            if self.is_emitted(node) {
                last_uses.extend(self.reads(node).map(|value| (value, index)));
            }
        }
        last_uses.extend(self.live_out(block).map(|value| (value, usize::MAX)));
        last_uses
    }

    /// The values that a loop's hot instructions read.
    pub fn read_in_loop(&self, id: LoopId) -> FxHashSet<NodeId> {
        let body = &self.schedule.blocks[self.schedule[id].header.index()..=self.schedule[id].latch.index()];
        let nodes = body.iter().filter(|block| !block.cold || body[0].cold).flat_map(|block| &block.nodes);
        nodes.filter(|&&node| self.is_emitted(node)).flat_map(|&node| self.operands(node)).collect()
    }

    fn find_needed(&mut self) {
        let (graph, schedule) = (self.graph, self.schedule);
        for value in self.states.values().flat_map(|state| &state.values) {
            self.needed[*value] = true;
        }
        for phi in schedule.block_ids().flat_map(|block| self.phis(block)).collect::<Vec<_>>() {
            graph.operands(phi).iter().for_each(|&value| self.needed[value] = true);
        }
        for &node in schedule.blocks.iter().rev().flat_map(|block| block.nodes.iter().rev()) {
            if self.is_emitted(node) {
                self.operands(node).into_iter().for_each(|value| self.needed[value] = true);
            }
        }
    }

    /// One backward pass ignores back edges. What is live at a loop's header is then live throughout the loop.
    fn find_live_in(&mut self) {
        let schedule = self.schedule;
        self.live_in = vec![Vec::new(); schedule.blocks.len()];
        for block in schedule.block_ids().rev() {
            let uses = self.last_uses(block).into_keys();
            self.live_in[block.index()] = uses.filter(|&value| schedule.block_of(value) != block).collect();
        }
        for block in schedule.block_ids() {
            let header = schedule.loops_around(block).map(|id| schedule[id].header).find(|&header| header != block);
            let mut values = [self.live_in(block), header.map_or(&[], |header| self.live_in(header))].concat();
            values.sort_unstable();
            values.dedup();
            self.live_in[block.index()] = values;
        }
    }

    fn find_lifetimes(&mut self) {
        let mut start = 0;
        for block in self.schedule.block_ids() {
            let nodes = &self.schedule[block].nodes;
            for (position, &node) in (start..).zip(nodes) {
                // The phis of a block are all born at once.
                let born = if matches!(self.graph.op(node), Op::Phi) { start } else { position };
                self.lifetimes[node] = (born, position);
            }
            for (value, index) in self.last_uses(block) {
                self.lifetimes[value].1 = start + index.min(nodes.len()) as u32;
            }
            start += nodes.len() as u32 + 1;
        }
    }
}

/// Whether a branch computes this condition itself.
pub fn is_fused_condition(op: &Op) -> bool {
    matches!(op, Op::Compare(_) | Op::IsSubtypeOf { .. } | Op::IsSubtype)
}

fn is_variable(graph: &Graph, node: NodeId) -> bool {
    node != NodeId::NONE && !matches!(graph.op(node), Op::Constant(_))
}

fn decode(graph: &Graph, state: NodeId) -> DecodedState {
    let resumption = graph.resumption(state);
    let mut values: Vec<NodeId> = resumption.nodes().filter(|&node| is_variable(graph, node)).collect();
    values.sort_unstable();
    values.dedup();
    DecodedState { resumption, values }
}
