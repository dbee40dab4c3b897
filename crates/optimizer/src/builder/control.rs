//! Branches, merges and loops.

use std::rc::Rc;

use sunda_ir::{BinaryOp, Kind, NodeId, Op, Range, Speculation, Switch, Type, Weight, Writes};

use super::{Builder, Path};

/// A branch that goes each way at least this often is hard to predict, so a select is cheaper.
const UNPREDICTABLE: f32 = 0.15;
/// How deep an expression may be computed on a path that does not need it.
const SELECT_DEPTH: u32 = 2;
/// How many selects one branch is worth.
const MOST_SELECTS: usize = 2;

/// A path, and the value that it brings. The value is `NONE` if there is none.
pub(crate) type Arrival = (Path, NodeId);

/// A loop that has no back edge yet.
pub(crate) struct OpenLoop {
    pub header: NodeId,
}

impl<'vm> Builder<'vm> {
    /// Ends a block with `op`, and returns a way to start each of its successors.
    fn fork(&mut self, op: Op, operand: NodeId) -> impl Fn(&mut Self, usize, f32) + use<'vm> {
        self.append(op, &[operand], Type::Void);
        let fork = self.path.clone();
        move |b: &mut Self, position, probability| {
            b.path = Path { frequency: fork.frequency * probability, ..fork.clone() };
            b.append(Op::Successor(position as u32), &[], Type::Void);
        }
    }

    /// Ends the path, and returns those on which the condition is true and false, if it can be.
    pub fn branch(&mut self, condition: NodeId, probability: f32) -> [Option<Path>; 2] {
        if let (inner, false) = self.graph.strip_not(condition) {
            let [if_false, if_true] = self.branch(inner, 1.0 - probability);
            return [if_true, if_false];
        }
        if let Some(outcome) = self.outcome(condition) {
            return [true, false].map(|side| (side == outcome).then(|| self.path.clone()));
        }
        let enter = self.fork(Op::If { probability: Weight::new(probability) }, condition);
        [(0, probability), (1, 1.0 - probability)].map(|(position, probability)| {
            enter(self, position, probability);
            self.assume(condition, position == 0);
            Some(self.path.clone())
        })
    }

    /// As [`Builder::branch`], but with a bet there is no path on which the condition is false.
    pub fn branch_or_guard(
        &mut self,
        condition: NodeId,
        probability: f32,
        bet: Option<Speculation>,
    ) -> [Option<Path>; 2] {
        match bet {
            Some(bet) => [self.guard(condition, true, bet).map(|()| self.path.clone()), None],
            None => self.branch(condition, probability.clamp(0.01, 0.99)),
        }
    }

    /// Goes on along a path, if there is one.
    pub fn resume(&mut self, path: Option<Path>) -> Option<()> {
        self.path = path?;
        Some(())
    }

    /// Ends the path, and returns the one to each successor of the switch that the value can reach.
    pub fn switch(&mut self, value: NodeId, switch: Rc<Switch>) -> Vec<Option<Path>> {
        let successors = 0..switch.probabilities.len();
        if let Some(key) = self.range(value).constant() {
            let taken = switch.cases.iter().find(|case| i64::from(case.0) == key).map_or(0, |case| case.1 as usize);
            return successors.map(|position| (position == taken).then(|| self.path.clone())).collect();
        }
        let enter = self.fork(Op::Switch(switch.clone()), value);
        let start = |position| {
            enter(self, position, switch.probabilities[position].get());
            Some(self.path.clone())
        };
        successors.map(start).collect()
    }

    /// Joins paths. Each column holds one value for each path, and gives one value after the join.
    pub fn merge(&mut self, mut paths: Vec<Path>, columns: &[Vec<NodeId>]) -> Option<Vec<NodeId>> {
        if paths.len() <= 1 {
            self.path = paths.pop()?;
            return Some(columns.iter().map(|column| column[0]).collect());
        }
        if let Some(values) =
            self.merge_by_selecting(&paths, columns).or_else(|| self.merge_by_guarding(&paths, columns))
        {
            return Some(values);
        }
        let controls: Vec<NodeId> = paths.iter().map(|path| path.control).collect();
        let merge = self.graph.add(Op::Merge, &controls, Type::Void);
        let dominator = controls.iter().copied().reduce(|a, b| self.dominators.common(a, b))?;
        self.dominators.add(merge, dominator);
        self.path = Path {
            control: merge,
            checkpoint: paths[0].checkpoint.filter(|_| paths.iter().all(|path| path.checkpoint == paths[0].checkpoint)),
            frequency: paths.iter().map(|path| path.frequency).sum(),
            memory: super::writers::Memory::merge(paths.iter().map(|path| &path.memory), merge),
        };
        Some(columns.iter().map(|column| self.phi(merge, &controls, column)).collect())
    }

    /// Joins paths that each bring one value.
    pub fn merge_arrivals(&mut self, arrivals: Vec<Arrival>) -> Option<NodeId> {
        let (paths, column) = arrivals.into_iter().unzip();
        Some(self.merge(paths, &[column])?[0])
    }

    fn phi(&mut self, merge: NodeId, controls: &[NodeId], column: &[NodeId]) -> NodeId {
        let kind = |value: &NodeId| value.get().map(|value| self.graph.kind(value));
        if column[0] == NodeId::NONE || column.iter().any(|value| kind(value) != kind(&column[0])) {
            return NodeId::NONE;
        }
        let uniform = column.iter().all(|&value| value == column[0]);
        if uniform && self.graph.kind(column[0]) != Kind::Reference {
            return column[0];
        }
        let types = controls.iter().zip(column).map(|(&control, &value)| self.type_after(control, value).0);
        let ty = types.reduce(|a, b| self.cx.union(a, b)).expect("a merge has predecessors");
        if uniform {
            self.learn(column[0], ty);
            return column[0];
        }
        let inputs: Vec<NodeId> = [merge].iter().chain(column).copied().collect();
        self.graph.unique(Op::Phi, &inputs, ty)
    }

    /// Undoes a branch whose two sides did nothing but choose values.
    fn merge_by_selecting(&mut self, paths: &[Path], columns: &[Vec<NodeId>]) -> Option<Vec<NodeId>> {
        let [first, second] = paths else { return None };
        let (&Op::Successor(side), Op::Successor(_)) = (self.graph.op(first.control), self.graph.op(second.control))
        else {
            return None;
        };
        let branch = self.graph.input(first.control, 0);
        let Op::If { probability } = *self.graph.op(branch) else { return None };
        let unpredictable = (UNPREDICTABLE..1.0 - UNPREDICTABLE).contains(&probability.get());
        let selectable = |value: NodeId| {
            value != NodeId::NONE
                && matches!(self.graph.kind(value), Kind::Int | Kind::Long)
                && (self.graph.as_constant(value).is_some()
                    || unpredictable && self.is_cheap(value, branch, SELECT_DEPTH))
        };
        let differing = || columns.iter().filter(|column| column[0] != column[1]);
        let worthwhile = differing().count() <= MOST_SELECTS
            && differing().all(|column| {
                column.iter().all(|&value| selectable(value))
                    && self.graph.kind(column[0]) == self.graph.kind(column[1])
            });
        // The facts of the two sides would be lost with them, and a later value may rest on those.
        let anchored = columns.iter().any(|column| {
            column[0] == column[1] && column[0].get().is_some_and(|value| !self.is_cheap(value, branch, SELECT_DEPTH))
        });
        if branch != self.graph.input(second.control, 0)
            || !worthwhile
            || anchored
            || first.checkpoint != second.checkpoint
        {
            return None;
        }
        let (control, condition) = (self.graph.input(branch, 0), self.graph.input(branch, 1));
        self.path = Path { control, frequency: first.frequency + second.frequency, ..first.clone() };
        let if_true = side as usize;
        let select = |column: &Vec<NodeId>| match column[..] {
            [a, b] if a == b => a,
            _ => self.graph.select(condition, column[if_true], column[1 - if_true]),
        };
        Some(columns.iter().map(select).collect())
    }

    /// Undoes a branch that only skips a guard, as in `if (owner != null && owner != thread) throw`. One guard on both
    /// conditions can be shared by its repeats and can leave loops.
    fn merge_by_guarding(&mut self, paths: &[Path], columns: &[Vec<NodeId>]) -> Option<Vec<NodeId>> {
        let [a, b] = paths else { return None };
        let (skipping, guarded) = if matches!(self.graph.op(a.control), Op::Guard { .. }) { (b, a) } else { (a, b) };
        let graph = &self.graph;
        let (&Op::Successor(side), &Op::Guard { expected, speculation }) =
            (graph.op(skipping.control), graph.op(guarded.control))
        else {
            return None;
        };
        let (branch, before) = (graph.input(skipping.control, 0), graph.input(guarded.control, 0));
        let is_diamond = matches!((graph.op(branch), graph.op(before)), (Op::If { .. }, Op::Successor(_)))
            && graph.input(before, 0) == branch
            && skipping.checkpoint.is_some();
        let tested = graph.operands(guarded.control)[0];
        let is_cheap = |value: NodeId| value == NodeId::NONE || self.is_cheap(value, branch, SELECT_DEPTH);
        if !is_diamond || !is_cheap(tested) || !columns.iter().all(|it| it[0] == it[1] && is_cheap(it[0])) {
            return None;
        }
        let (control, condition) = (graph.input(branch, 0), graph.input(branch, 1));
        let [skips, passes] = [(condition, side == 0), (tested, expected)]
            .map(|(condition, holds)| if holds { condition } else { self.graph.not(condition) });
        let either = self.graph.binary(BinaryOp::Or, skips, passes);
        self.path = Path { control, frequency: a.frequency + b.frequency, ..skipping.clone() };
        // A guard that cannot pass would end the path, and leave no way to merge after all.
        (self.outcome(either) != Some(false)).then(|| self.guard(either, true, speculation))??;
        Some(columns.iter().map(|column| column[0]).collect())
    }

    /// Whether a value was there before `branch`, or is a few cheap operations on such values.
    fn is_cheap(&self, value: NodeId, branch: NodeId, depth: u32) -> bool {
        value < branch
            || match self.graph.op(value) {
                Op::Constant(_) | Op::CurrentThread => true,
                Op::Binary(_) | Op::Unary(_) | Op::Compare(_) if depth > 0 => {
                    self.graph.inputs(value).iter().all(|&input| self.is_cheap(input, branch, depth - 1))
                }
                _ => false,
            }
    }

    /// Starts a loop whose body may write the given memory.
    pub fn begin_loop(&mut self, trips: f32, writes: impl IntoIterator<Item = Writes>) -> OpenLoop {
        let header = self.append(Op::Loop { trips: Weight::new(trips) }, &[], Type::Void);
        writes.into_iter().for_each(|writes| self.path.memory.write(writes, header));
        self.path.checkpoint = None;
        self.path.frequency *= trips;
        OpenLoop { header }
    }

    /// A value that starts as `entry` and has type `ty` in every iteration.
    pub fn loop_phi(&mut self, open: &OpenLoop, entry: NodeId, ty: Type) -> NodeId {
        self.graph.add(Op::Phi, &[open.header, entry], ty)
    }

    /// Makes the current path a loop's back edge, along which each phi takes a next value.
    pub fn close_loop(&mut self, open: OpenLoop, phis: impl IntoIterator<Item = (NodeId, NodeId)>) {
        let entry = self.graph.input(open.header, 0);
        self.graph.edit(open.header).inputs.push(self.path.control);
        for (phi, next) in phis {
            let first = self.type_after(entry, self.graph.input(phi, 1)).0;
            let later = self.type_after(self.path.control, next).0;
            let found = self.counter_type(phi, first, next).unwrap_or_else(|| self.cx.union(first, later));
            let ty = self.cx.intersection(self.graph.ty(phi), found);
            let node = self.graph.edit(phi);
            node.inputs.push(next);
            node.ty = ty;
        }
    }

    /// The type of a phi that steps by a constant and never wraps, and so never passes its first value.
    fn counter_type(&self, phi: NodeId, first: Type, next: NodeId) -> Option<Type> {
        let (_, step) = self.graph.as_binary_with_constant(next, BinaryOp::Add).filter(|&(term, _)| term == phi)?;
        let (kind, first) = (self.graph.kind(phi), first.range()?);
        let now = self.range(phi);
        let stepped = Range::new(now.min.checked_add(step)?, now.max.checked_add(step)?);
        let reach = if step > 0 {
            Range::new(first.min, first.max.max(stepped.max))
        } else {
            Range::new(first.min.min(stepped.min), first.max)
        };
        let aligned = (1u64 << first.trailing_zeros().min(step.trailing_zeros()).min(63)) - 1;
        let no_wrap = if step > 0 { stepped.max <= Range::of(kind).max } else { stepped.min >= Range::of(kind).min };
        no_wrap.then(|| Type::integer(kind, Range { zeros: reach.zeros | aligned, ..reach }))
    }

    /// Ends a loop that turned out to have no back edge.
    pub fn abandon_loop(&mut self, open: OpenLoop) {
        self.graph.edit(open.header).op = Op::Merge;
    }
}
