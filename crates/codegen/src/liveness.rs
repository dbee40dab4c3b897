//! Which values each node really reads, and where they are live.
//!
//! Some nodes are folded into their users, which then read those nodes' operands instead: a comparison into a branch,
//! and `x + constant` into anything, since it costs less to compute again than to keep, and is free in an address or
//! a state. Constants are made where they are used, so are never live.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_ir::{BinaryOp, BlockId, Graph, LoopId, NodeId, NodeMap, Op, Resumption, Schedule};

/// An added constant is folded into its users if it is smaller than this.
const DISPLACEMENT_LIMIT: u64 = 1 << 20;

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
    /// The node is a sum that its users compute.
    folded: NodeMap<bool>,
    /// Something reads the node's value.
    needed: NodeMap<bool>,
    /// Phis aside.
    live_in: Vec<Vec<NodeId>>,
    /// The first and last position, counting through all blocks, at which a value is live.
    lifetimes: NodeMap<(u32, u32)>,
}

impl<'a> Liveness<'a> {
    pub fn of(graph: &'a Graph, schedule: &'a Schedule) -> Liveness<'a> {
        let (needed, lifetimes) = (NodeMap::new(graph, false), NodeMap::new(graph, (0, 0)));
        let (states, live_in, folded) = (FxHashMap::default(), Vec::new(), foldable_sums(graph, schedule));
        let mut liveness = Liveness { graph, schedule, states, folded, needed, live_in, lifetimes };
        for state in schedule.blocks.iter().flat_map(|block| &block.nodes).filter_map(|&node| graph.state(node)) {
            if !liveness.states.contains_key(&state) {
                liveness.states.insert(state, liveness.decode(state));
            }
        }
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
        self.schedule[block].phis(self.graph)
    }

    /// What the phis of `to` take when control comes from `from`.
    pub fn phi_values(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = NodeId> + use<'a> {
        let (graph, predecessors) = (self.graph, &self.schedule[to].predecessors);
        let edge = predecessors.iter().position(|&block| block == from).expect("the blocks are joined");
        self.phis(to).map(move |phi| graph.input(phi, 1 + edge))
    }

    /// The value that holds a node, and the constant that each use must add to it.
    pub fn split(&self, node: NodeId) -> (NodeId, i64) {
        if node != NodeId::NONE && self.folded[node] { self.graph.split_offset(node) } else { (node, 0) }
    }

    /// The value that must be live for a node to be used, unless it is absent or a constant.
    pub fn holder(&self, node: NodeId) -> Option<NodeId> {
        node.get().filter(|&node| !matches!(self.graph.op(node), Op::Constant(_))).map(|node| self.split(node).0)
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
            _ => {}
        }
        values.into_iter().filter_map(|value| self.holder(value)).collect()
    }

    /// Those, and the values of its state.
    fn reads(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<'_> {
        let state = self.graph.state(node).map(|state| &self.state(state).values[..]);
        self.operands(node).into_iter().chain(state.unwrap_or_default().iter().copied())
    }

    fn live_out(&self, block: BlockId) -> impl Iterator<Item = NodeId> + use<'_, 'a> {
        self.schedule[block].successors.iter().flat_map(move |&successor| {
            let for_phis = self.phi_values(block, successor).filter_map(|value| self.holder(value));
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
        let body = self.schedule.body(self.schedule[id]);
        let nodes = body.iter().filter(|block| !block.cold || body[0].cold).flat_map(|block| &block.nodes);
        nodes.filter(|&&node| self.is_emitted(node)).flat_map(|&node| self.operands(node)).collect()
    }

    fn decode(&self, state: NodeId) -> DecodedState {
        let resumption = self.graph.resumption(state);
        let mut values: Vec<NodeId> = resumption.nodes().filter_map(|node| self.holder(node)).collect();
        values.sort_unstable();
        values.dedup();
        DecodedState { resumption, values }
    }

    fn find_needed(&mut self) {
        let (graph, schedule) = (self.graph, self.schedule);
        for value in self.states.values().flat_map(|state| &state.values) {
            self.needed[*value] = true;
        }
        for phi in schedule.block_ids().flat_map(|block| self.phis(block)).collect::<Vec<_>>() {
            for &value in graph.operands(phi) {
                let holder = self.split(value).0;
                self.needed[holder] = true;
            }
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

/// The sums of a value and a small constant, but for those that a loop would then compute on each trip, or twice in
/// one block.
fn foldable_sums(graph: &Graph, schedule: &Schedule) -> NodeMap<bool> {
    let mut folded = NodeMap::new(graph, false);
    for &node in schedule.blocks.iter().flat_map(|block| &block.nodes) {
        let sum = graph.as_binary_with_constant(node, BinaryOp::Add);
        folded[node] = sum.is_some_and(|(term, constant)| {
            constant.unsigned_abs() < DISPLACEMENT_LIMIT && !folded[term] && graph.as_constant(term).is_none()
        });
    }
    let mut last_computed_in = NodeMap::new(graph, None);
    for (position, block) in schedule.blocks.iter().enumerate().filter(|(_, block)| !block.cold) {
        let Some(id) = block.in_loop else { continue };
        for &user in block.nodes.iter().filter(|&&user| *graph.op(user) != Op::Phi) {
            let is_access = matches!(graph.op(user), Op::Load(_) | Op::Store(..));
            for (index, &operand) in graph.operands(user).iter().enumerate().filter(|(_, it)| it.get().is_some()) {
                let is_free = is_access && index == 1;
                let is_repeated = !is_free && last_computed_in[operand].replace(position) == Some(position);
                folded[operand] &= schedule[id].contains(schedule.block_of(operand)) && !is_repeated;
            }
        }
    }
    // Each user would add the constant again, which is only free in an address.
    let (mut values, mut addresses) = (NodeMap::new(graph, 0u32), NodeMap::new(graph, false));
    for &user in schedule.blocks.iter().filter(|block| !block.cold).flat_map(|block| &block.nodes) {
        for (position, operand) in graph.operands(user).iter().enumerate().filter_map(|(at, it)| Some((at, it.get()?)))
        {
            match graph.op(user) {
                Op::Load(_) | Op::Store(..) if position == 1 => addresses[operand] = true,
                Op::Store(..) | Op::Binary(_) | Op::Unary(_) => values[operand] += 1,
                _ => {}
            }
        }
    }
    schedule.live.iter().for_each(|&node| folded[node] &= values[node] < 2 || addresses[node]);
    // A counter that is stepped just before the test that closes its loop leaves the back edge with nothing to do.
    for latch in schedule.loops.iter().map(|described| &schedule[described.latch]) {
        if let [.., sum, _, _] = schedule[latch.predecessors[0]].nodes[..]
            && latch.nodes.len() == 1
        {
            folded[sum] = false;
        }
    }
    folded
}
