//! Copies a scheduled graph through the builder, which optimizes it again with all that is now known.
//!
//! Every phase after parsing is such a copy with a [`Pass`] that treats some nodes its own way. Blocks are visited in
//! order, so a node's inputs are copied before it, back edges aside. What has become dead is simply never copied.

use smallvec::SmallVec;
use sunda_ir::{BlockId, Constant, Graph, LoopId, MemoryOrder, NodeId, NodeMap, Op, Resume, Schedule, Writes};

use crate::builder::{Address, Builder, OpenLoop, Path};
use crate::call::{self, Outcomes};

/// A phase's departures from a plain copy.
pub(crate) trait Pass {
    /// Starts a block, and gives its phis their values.
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        r.enter(block)
    }

    /// Copies any node but a block's first and its phis.
    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        r.copy(node)
    }

    /// Ends a block whose end was reached.
    fn leave(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) {
        r.leave(block);
    }

    /// Ends the copy.
    fn finish(&mut self, _r: &mut Rewriter<'_, '_>) {}
}

/// The plain copy: it folds, removes checks and loads, and inlines what the inliner now accepts.
pub(crate) struct Simplify;

impl Pass for Simplify {}

pub(crate) type Operands = SmallVec<[NodeId; 6]>;

pub(crate) struct Rewriter<'a, 'vm> {
    pub b: &'a mut Builder<'vm>,
    pub old: &'a Graph,
    pub schedule: &'a Schedule,
    /// The new value of each old node that has been copied.
    pub map: NodeMap<NodeId>,
    /// The path at the end of each block that leads to a merge or loop.
    pub ends: Vec<Option<Path>>,
    /// The path at the start of each block that a branch or call leads to.
    pub starts: Vec<Option<Path>>,
    /// For each loop that has begun, its old phis that became new ones.
    open: Vec<Option<(OpenLoop, Vec<NodeId>)>>,
    /// The loop phis that only ever hold their first value.
    pub invariant: NodeMap<bool>,
}

/// Copies `old` into the builder's graph, which must be empty. Returns what each old node became.
pub(crate) fn rewrite(b: &mut Builder<'_>, old: &Graph, schedule: &Schedule, pass: &mut dyn Pass) -> NodeMap<NodeId> {
    let mut r = Rewriter {
        b,
        old,
        schedule,
        map: NodeMap::new(old, NodeId::NONE),
        ends: vec![None; schedule.blocks.len()],
        starts: vec![None; schedule.blocks.len()],
        open: schedule.loops.iter().map(|_| None).collect(),
        invariant: NodeMap::new(old, false),
    };
    r.starts[0] = Some(r.b.path.clone());
    r.find_invariant_phis();
    for block in schedule.block_ids() {
        r.b.graph.origin = old[schedule[block].nodes[0]].origin;
        if pass.enter(&mut r, block).and_then(|()| r.copy_nodes(pass, block)).is_some() {
            pass.leave(&mut r, block);
        }
    }
    pass.finish(&mut r);
    r.open.into_iter().flatten().for_each(|(open, _)| r.b.abandon_loop(open));
    r.map
}

impl<'a> Rewriter<'a, '_> {
    /// The old phis of a block.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = NodeId> + use<'a> {
        self.schedule[block].phis(self.old)
    }

    /// The loop that a block is the header of.
    pub fn loop_at(&self, block: BlockId) -> Option<LoopId> {
        self.schedule[block].in_loop.filter(|&id| self.schedule[id].header == block)
    }

    /// The loop that a block is the latch of.
    pub fn loop_closed_by(&self, block: BlockId) -> Option<LoopId> {
        self.schedule[block].in_loop.filter(|&id| self.schedule[id].latch == block)
    }

    /// The old nodes of a loop.
    pub fn loop_nodes(&self, id: LoopId) -> impl Iterator<Item = NodeId> + use<'a> {
        self.schedule.body(self.schedule[id]).iter().flat_map(|block| block.nodes.iter().copied())
    }

    fn find_invariant_phis(&mut self) {
        for described in self.schedule.loops.iter().rev() {
            for phi in self.phis(described.header) {
                let mut next = self.old.input(phi, 2);
                while self.invariant[next] && next != phi {
                    next = self.old.input(next, 1);
                }
                self.invariant[phi] = next == phi || next == self.old.input(phi, 1);
            }
        }
    }

    /// The new value of an old node. Constants and states are copied when they are first asked for.
    pub fn value(&mut self, node: NodeId) -> NodeId {
        if node == NodeId::NONE || self.map[node] != NodeId::NONE {
            return node.get().map_or(node, |node| self.map[node]);
        }
        let old = &self.old[node];
        self.map[node] = if old.op.is_state() {
            let inputs: SmallVec<[NodeId; 16]> = old.inputs.iter().map(|&input| self.value(input)).collect();
            self.b.graph.add(old.op.clone(), &inputs, old.ty)
        } else {
            assert!(matches!(old.op, Op::Constant(_)), "{node:?} is used before it is copied: {old:?}");
            let origin = std::mem::replace(&mut self.b.graph.origin, old.origin);
            let constant = self.b.graph.unique(old.op.clone(), &[], old.ty);
            self.b.graph.origin = origin;
            constant
        };
        self.map[node]
    }

    /// The new values of an old node's operands.
    pub fn operands(&mut self, node: NodeId) -> Operands {
        self.old.operands(node).iter().map(|&operand| self.value(operand)).collect()
    }

    /// Copies the nodes of a block that has been entered.
    pub fn copy_nodes(&mut self, pass: &mut dyn Pass, block: BlockId) -> Option<()> {
        let (old, block) = (self.old, &self.schedule[block]);
        self.b.path.frequency = block.frequency;
        self.b.trips =
            self.schedule.loops_around(self.schedule.block_of(block.nodes[0])).map(|id| self.trips(id)).product();
        block.nodes[1..].iter().filter(|&&node| *old.op(node) != Op::Phi).try_for_each(|&node| {
            self.b.graph.origin = old[node].origin;
            pass.node(self, node)
        })
    }

    /// Lets the states of a loop be copied again, for another trip.
    pub fn forget_states(&mut self, id: LoopId) {
        let old = self.old;
        let mut pending: Vec<NodeId> = self.loop_nodes(id).filter_map(|node| old.state(node)).collect();
        while let Some(state) = pending.pop() {
            if std::mem::replace(&mut self.map[state], NodeId::NONE) != NodeId::NONE {
                pending.extend(
                    old.inputs(state).iter().filter_map(|input| input.get()).filter(|&it| old.op(it).is_state()),
                );
            }
        }
    }

    /// Starts the copy of a loop whose phis begin as `values`.
    pub fn enter_loop(&mut self, id: LoopId, values: &[NodeId], trips: f32) -> Option<()> {
        self.resume_before(id)?;
        let (open, mut carried) = (self.open_loop(id, trips), Vec::new());
        for (phi, &value) in self.phis(self.schedule[id].header).zip(values) {
            self.map[phi] = value;
            if !self.invariant[phi] {
                self.map[phi] = self.b.loop_phi(&open, value, self.old.ty(phi));
                carried.push(phi);
            }
        }
        self.open[id.index()] = Some((open, carried));
        Some(())
    }

    pub fn enter(&mut self, block: BlockId) -> Option<()> {
        if let Some(id) = self.loop_at(block) {
            self.ends[self.schedule[block].predecessors[0].index()].as_ref()?;
            let values = self.first_values(block);
            self.enter_loop(id, &values, self.trips(id))?;
        } else if *self.old.op(self.schedule[block].nodes[0]) == Op::Merge {
            self.enter_merge(block, Self::column)?;
        } else {
            self.b.resume(self.starts[block.index()].take())?;
        }
        Some(())
    }

    /// Joins the paths that reach a merge. `column` gives what an old phi takes from those predecessors.
    pub fn enter_merge(
        &mut self,
        block: BlockId,
        column: impl Fn(&mut Self, NodeId, &[usize]) -> Vec<NodeId>,
    ) -> Option<()> {
        let (positions, paths) = self.arriving(block);
        let columns: Vec<Vec<NodeId>> = self.phis(block).map(|phi| column(self, phi, &positions)).collect();
        let values = self.b.merge(paths, &columns)?;
        self.phis(block).zip(values).for_each(|(phi, value)| self.map[phi] = value);
        Some(())
    }

    /// The paths that reach a merge, and which of its predecessors each is.
    pub fn arriving(&mut self, block: BlockId) -> (Vec<usize>, Vec<Path>) {
        let predecessors = self.schedule[block].predecessors.iter().enumerate();
        predecessors.filter_map(|(position, from)| Some((position, self.ends[from.index()].take()?))).unzip()
    }

    /// The new values of an old phi's inputs from some of its predecessors.
    pub fn column(&mut self, phi: NodeId, positions: &[usize]) -> Vec<NodeId> {
        positions.iter().map(|position| self.value(self.old.input(phi, 1 + position))).collect()
    }

    /// Whether a node stores to an object made in a loop. Such an object is reached only through values that come
    /// after the store, so the loop's header need not count it as a write.
    pub fn initializes_in(&self, id: LoopId, node: NodeId) -> bool {
        let made_here = |base| self.old.op(base).is_new() && self.schedule[id].contains(self.schedule.block_of(base));
        matches!(self.old.op(node), Op::Store(_, MemoryOrder::Plain))
            && self.old.input(node, 2).get().is_some_and(made_here)
    }

    /// The new values with which the phis of a loop's header begin.
    pub fn first_values(&mut self, header: BlockId) -> Vec<NodeId> {
        self.phis(header).map(|phi| self.value(self.old.input(phi, 1))).collect()
    }

    /// How often an old loop's header runs for each entry.
    pub fn trips(&self, id: LoopId) -> f32 {
        let header = self.old.op(self.schedule[self.schedule[id].header].nodes[0]);
        if let Op::Loop { trips } = header { trips.get() } else { unreachable!("a loop's header is a loop") }
    }

    /// Takes up the path into a loop, if there is one.
    pub fn resume_before(&mut self, id: LoopId) -> Option<()> {
        let before = self.schedule[self.schedule[id].header].predecessors[0];
        self.b.resume(self.ends[before.index()].take())
    }

    /// Starts the copy of a loop on the current path, without its phis.
    pub fn open_loop(&mut self, id: LoopId, trips: f32) -> OpenLoop {
        let old = self.old;
        let writers = self.loop_nodes(id).filter(|&node| !self.initializes_in(id, node));
        let writes = writers.map(|node| old.op(node).writes()).map(|writes| match writes {
            Writes::Everything => Writes::Mutable,
            writes => writes,
        });
        let writes: Vec<Writes> = writes.filter(|&writes| writes != Writes::Nothing).collect();
        self.b.begin_loop(trips, writes)
    }

    pub fn leave(&mut self, block: BlockId) {
        match self.loop_closed_by(block).and_then(|id| self.open[id.index()].take()) {
            Some((open, phis)) => {
                let next: Vec<_> =
                    phis.iter().map(|&phi| (self.map[phi], self.value(self.old.input(phi, 2)))).collect();
                self.b.close_loop(open, next);
            }
            None => self.ends[block.index()] = Some(self.b.path.clone()),
        }
    }

    /// Whether an old node with a state needs that state copied, rather than resuming at the current checkpoint.
    pub fn needs_state(&self, node: NodeId) -> bool {
        let depth = self.b.checkpoint_depth();
        match self.old.op(node) {
            Op::Call(_) | Op::MonitorEnter => true,
            // Fewer frames keep fewer values alive.
            Op::Checkpoint => depth.is_none_or(|depth| self.old.frames(self.old.input(node, 1)).count() < depth),
            op if op.has_state() => depth.is_none() || self.has_own_state(node),
            _ => false,
        }
    }

    /// Whether a node's state is one that no checkpoint could stand in for.
    fn has_own_state(&self, node: NodeId) -> bool {
        matches!(self.old.frame(self.old.input(node, 1)).resume, Resume::Entry | Resume::Throwing)
    }

    /// Makes sure that there is a checkpoint for an old node that resumes at one.
    pub fn ensure_checkpoint(&mut self, node: NodeId) {
        if self.needs_state(node) {
            let state = self.value(self.old.input(node, 1));
            self.b.checkpoint(state);
        }
    }

    pub fn copy(&mut self, node: NodeId) -> Option<()> {
        let state = self.needs_state(node).then(|| self.value(self.old.input(node, 1)));
        let operands = self.operands(node);
        self.copy_with(node, state, &operands)
    }

    /// Copies a node, given its new operands, and its new state if it [needs one](Rewriter::needs_state).
    pub fn copy_with(&mut self, node: NodeId, state: Option<NodeId>, operands: &[NodeId]) -> Option<()> {
        let (op, ty) = (self.old.op(node), self.old.ty(node));
        let own_state = || [state.expect("the node needs a state")].into_iter().chain(operands.iter().copied());
        match op {
            Op::Call(call) => {
                let outcomes = call::copy(self.b, call, state?, operands, ty);
                return self.finish_call(node, call.catches, outcomes);
            }
            Op::MonitorEnter => {
                self.b.append(op.clone(), &own_state().collect::<Operands>(), ty);
                return Some(());
            }
            Op::Poll if state.is_some() && self.has_own_state(node) => {
                self.b.append(op.clone(), &own_state().collect::<Operands>(), ty);
                return Some(());
            }
            _ => state.into_iter().for_each(|state| self.b.checkpoint(state)),
        }
        let b = &mut *self.b;
        let address = |access| Address { access, base: operands[0], index: operands[1] };
        self.map[node] = match *op {
            Op::If { probability } => return self.copy_branch(node, operands[0], probability.get()),
            Op::Switch(ref switch) => {
                let paths = b.switch(operands[0], switch.clone());
                return self.start_successors(node, paths);
            }
            Op::Checkpoint => return Some(()),
            Op::Guard { expected, speculation } => return b.guard(operands[0], expected, speculation),
            Op::Deoptimize(speculation) => return b.deoptimize(speculation),
            Op::Return | Op::Unwind | Op::Unreachable => return b.exit(op.clone(), operands),
            Op::KeepAlive if b.graph.as_constant(operands[0]).is_some() => return Some(()),
            Op::NewArray(element) => b.allocate_array(element, operands[0], operands[1]),
            Op::Store(access, order) => {
                b.store(address(access), order, operands[2]);
                return Some(());
            }
            Op::Load(access) => b.load(address(access), MemoryOrder::Plain)?,
            Op::OrderedLoad(access, order) => b.load(address(access), order)?,
            Op::Unary(op) => b.graph.unary(op, operands[0]),
            Op::Binary(op) => b.graph.binary(op, operands[0], operands[1]),
            Op::Divide { remainder } => b.divide(remainder, operands[0], operands[1]),
            Op::Compare(comparison) => b.compare(comparison, operands[0], operands[1]),
            Op::Select => {
                let condition = b.fold_condition(operands[0]);
                b.graph.select(condition, operands[1], operands[2])
            }
            Op::ArrayLength => b.array_length(operands[0]),
            Op::ClassOf => b.class_of(operands[0]),
            Op::ClassPart(part) => b.class_part(part, operands[0]),
            Op::IsSubtypeOf { class, .. } => b.is_subtype_of(operands[0], class),
            Op::IsSubtype => b.is_subtype(operands[0], operands[1]),
            Op::IsConstant if b.graph.as_constant(operands[0]).is_some() => b.constant(Constant::Int(1)),
            Op::IsConstant if !b.cx.inliner.is_active() => b.constant(Constant::Int(0)),
            _ if op.has_state() => b.append_with_state(op.clone(), operands, ty),
            _ if op.is_fixed() => b.append(op.clone(), operands, ty),
            _ => b.graph.unique(op.clone(), operands, ty),
        };
        Some(())
    }

    /// A branch becomes a guard if all that one of its sides does is deoptimize.
    fn copy_branch(&mut self, node: NodeId, condition: NodeId, probability: f32) -> Option<()> {
        let (old, schedule) = (self.old, self.schedule);
        let gives_up = |(side, &block): (usize, &BlockId)| {
            let mut ops = schedule[block].nodes[1..].iter().map(|&node| old.op(node));
            match ops.find(|&op| op.is_fixed() && *op != Op::Checkpoint)? {
                Op::Deoptimize(speculation) => Some((side, *speculation)),
                _ => None,
            }
        };
        let exit = schedule[schedule.block_of(node)].successors.iter().enumerate().find_map(gives_up);
        let paths = match exit.filter(|_| self.b.path.checkpoint.is_some()) {
            Some((side, speculation)) => {
                self.b.guard(condition, side == 1, speculation)?;
                [0, 1].map(|other| (other != side).then(|| self.b.path.clone()))
            }
            None => self.b.branch(condition, probability),
        };
        self.start_successors(node, paths)
    }

    fn start_successors(&mut self, node: NodeId, paths: impl IntoIterator<Item = Option<Path>>) -> Option<()> {
        for (successor, path) in self.schedule[self.schedule.block_of(node)].successors.iter().zip(paths) {
            self.starts[successor.index()] = path;
        }
        Some(())
    }

    fn finish_call(&mut self, node: NodeId, catches: bool, outcomes: Outcomes) -> Option<()> {
        if !catches {
            self.map[node] = self.b.merge_arrivals(outcomes.returns)?;
            return Some(());
        }
        let successors = &self.schedule[self.schedule.block_of(node)].successors;
        for (successor, arrivals) in successors.iter().zip([outcomes.returns, outcomes.throws]) {
            if let Some(value) = self.b.merge_arrivals(arrivals) {
                self.map[self.schedule[*successor].nodes[0]] = value;
                self.starts[successor.index()] = Some(self.b.path.clone());
            }
        }
        Some(())
    }
}
