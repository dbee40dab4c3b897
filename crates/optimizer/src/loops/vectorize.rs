//! Vectorization: runs a counted loop's trips several at a time, as a [`Kernel`].
//!
//! The loop must be a straight line with no checks left in it, over consecutive array elements, and carry nothing
//! from trip to trip but counters and integer sums or the like. Each lane then computes exactly what its trip
//! would, so floating-point results do not change. Arrays that may overlap are told apart when the loop starts.

use rustc_hash::FxHashMap;
use sunda_ir::{
    Access, BinaryOp, Comparison, Constant, Indexing, Kernel, Kind, MemoryOrder, NodeId, Op, Reduction, Step, Storage,
    Stream, Type, UnaryOp, VECTOR_BYTES,
};

use super::Remainder;
use super::analysis::Counter;
use super::entry::Entry;
use crate::rewrite::Rewriter;

/// A kernel is a call, so it must have at least this many rounds of its lanes to run.
const FEWEST_ROUNDS: i64 = 2;
const KERNEL_PROBABILITY: f32 = 0.95;
/// Each sum or the like gets a kernel of its own, which repeats what they have in common.
const MOST_REDUCTIONS: usize = 4;

/// A phi that a loop folds its trips into, and the phi's first value.
type Reduced = (NodeId, NodeId);

/// A kernel, and how to call it.
struct Plan {
    kernel: Kernel,
    /// All but the count of trips.
    operands: Vec<NodeId>,
    reduced: Option<Reduced>,
    /// The condition on which it must not run.
    overlaps: NodeId,
}

/// A kernel in the making, with the new graph's values that it will be given.
struct Translation<'r, 'f, 'a, 'vm> {
    r: &'r mut Rewriter<'a, 'vm>,
    entry: &'r mut Entry<'f, 'a>,
    counter: Counter,
    kernel: Kernel,
    /// Each stream's array and first index.
    starts: Vec<[NodeId; 2]>,
    scalars: Vec<NodeId>,
    steps: FxHashMap<NodeId, usize>,
}

pub fn vectorize<'a>(
    r: &mut Rewriter<'a, '_>,
    entry: &mut Entry<'_, 'a>,
    counter: Counter,
    first: &[NodeId],
) -> Option<Remainder> {
    let facts = entry.facts;
    let is_available = r.b.cx.options.vectorize_loops && std::arch::is_x86_feature_detected!("avx2");
    if !is_available || counter.step.abs() != 1 || r.old.kind(counter.phi) != Kind::Int {
        return None;
    }
    let phis: Vec<NodeId> = r.phis(facts.extent.header).collect();
    let is_folded = |&(phi, _): &(NodeId, NodeId)| !r.invariant[phi] && facts.step_of(phi).is_none();
    let folded: Vec<_> = phis.iter().copied().zip(first.iter().copied()).filter(is_folded).map(Some).collect();
    let stores = r.loop_nodes(facts.id).any(|node| matches!(r.old.op(node), Op::Store(..)));
    if folded.len() > if stores { 1 } else { MOST_REDUCTIONS } {
        return None;
    }
    let (start, furthest) = entry.extent(r, counter)?;
    let reductions = if folded.is_empty() { vec![None] } else { folded };
    let translate = |reduced| {
        let (kernel, starts, scalars, steps) = Default::default();
        Translation { r, entry, counter, kernel, starts, scalars, steps }.translate(stores, reduced)
    };
    let plans: Vec<Plan> = reductions.into_iter().map(translate).collect::<Option<_>>()?;
    let (lanes, overlaps) = (i64::from(plans.iter().map(|plan| plan.kernel.lanes).max()?), plans[0].overlaps);
    if r.b.outcome(overlaps) == Some(true) || facts.trips < (FEWEST_ROUNDS * lanes) as f32 {
        return None;
    }

    let (from, to) = if counter.step > 0 { (start, furthest) } else { (furthest, start) };
    let span = r.b.graph.binary(BinaryOp::Sub, to, from);
    let is_short = r.b.compare_with(Comparison::Less, span, FEWEST_ROUNDS * lanes - 1);
    let (mut paths, mut columns) = (Vec::new(), vec![Vec::new(); phis.len()]);
    let mut going = Some(r.b.path.clone());
    for obstacle in [is_short, overlaps] {
        if r.b.resume(going.take()).is_some() {
            let blocked;
            [blocked, going] = r.b.branch(obstacle, 1.0 - KERNEL_PROBABILITY);
            columns
                .iter_mut()
                .zip(first)
                .for_each(|(column, &value)| column.extend(blocked.is_some().then_some(value)));
            paths.extend(blocked);
        }
    }
    if r.b.resume(going).is_some() {
        let graph = &mut r.b.graph;
        let trips = graph.binary_with(BinaryOp::Add, span, 1);
        let trips = graph.binary_with(BinaryOp::And, trips, -lanes);
        let count = graph.unary(UnaryOp::Convert(Kind::Int), trips);
        let advanced = |(&phi, &first): (&NodeId, &NodeId)| {
            let step = facts.step_of(phi)?;
            let trips = graph.unary(UnaryOp::Convert(graph.kind(first)), trips);
            let distance = graph.binary_with(BinaryOp::Mul, trips, step);
            Some((phi, graph.binary(BinaryOp::Add, first, distance)))
        };
        let mut last: FxHashMap<NodeId, NodeId> = phis.iter().zip(first).filter_map(advanced).collect();
        for Plan { kernel, operands, reduced, .. } in plans {
            let (reduction, ty) = (kernel.reduction, reduced.map_or(Type::Void, |(phi, _)| Type::of(r.old.kind(phi))));
            let result = r.b.append(Op::Kernel(kernel.into()), &[&[count], &operands[..]].concat(), ty);
            last.extend(reduced.zip(reduction).map(|((phi, first), it)| (phi, r.b.graph.binary(it.op, first, result))));
        }
        for ((phi, first), column) in phis.iter().zip(first).zip(&mut columns) {
            column.push(*last.get(phi).unwrap_or(first));
        }
        paths.push(r.b.path.clone());
    }
    Some(Remainder { values: r.b.merge(paths, &columns)?, trips: lanes as f32 / 2.0 })
}

impl Translation<'_, '_, '_, '_> {
    fn translate(mut self, stores: bool, reduced: Option<Reduced>) -> Option<Plan> {
        self.translate_body(stores)?;
        reduced.map_or(Some(()), |(phi, first)| self.translate_reduction(phi, first))?;
        self.choose_lanes()?;
        let (overlaps, operands) = (self.overlaps(), [self.starts.as_flattened(), &self.scalars].concat());
        Some(Plan { kernel: self.kernel, operands, reduced, overlaps })
    }

    /// Stores keep their order, and so do loads if there are any stores. The rest is translated when it is needed.
    fn translate_body(&mut self, stores: bool) -> Option<()> {
        let old = self.r.old;
        for node in self.r.loop_nodes(self.entry.facts.id) {
            match *old.op(node) {
                Op::Load(_) if stores && !self.entry.facts.is_invariant(node) => _ = self.vector(node)?,
                Op::Store(access, MemoryOrder::Plain) => {
                    let stream = self.stream(access, node).filter(|&stream| self.kernel.streams[stream].advances)?;
                    let value = self.vector(old.operands(node)[2])?;
                    self.push(Step::Store { stream, value }, access.storage.kind());
                }
                Op::Loop { .. } | Op::Successor(_) | Op::Checkpoint | Op::Poll => {}
                ref op if op.is_fixed() && node != self.counter.test => return None,
                _ => {}
            }
        }
        Some(())
    }

    fn stream(&mut self, access: Access, node: NodeId) -> Option<usize> {
        let (facts, operands) = (self.entry.facts, self.r.old.operands(node));
        let is_plain_array = access.indexing == Indexing::Element && access.storage != Storage::Reference;
        let stride =
            (is_plain_array && facts.is_invariant(operands[0])).then(|| facts.stride(self.counter, operands[1]))??;
        let stream = Stream { storage: access.storage, advances: (0..=1).contains(&stride).then_some(stride == 1)? };
        let start = [self.entry.first_value(self.r, operands[0])?, self.entry.first_value(self.r, operands[1])?];
        let known = self.kernel.streams.iter().zip(&self.starts).position(|other| other == (&stream, &start));
        known.or_else(|| {
            self.kernel.streams.push(stream);
            self.starts.push(start);
            (self.starts.len() <= Kernel::MAX_STREAMS).then(|| self.starts.len() - 1)
        })
    }

    fn push(&mut self, step: Step, kind: Kind) -> usize {
        self.kernel.steps.push((step, kind));
        self.kernel.steps.len() - 1
    }

    /// The position among the scalars of a value of the new graph.
    fn scalar(&mut self, value: NodeId) -> usize {
        self.scalars.push(value);
        self.scalars.len() - 1
    }

    fn broadcast(&mut self, value: NodeId) -> usize {
        let scalar = self.scalar(value);
        self.push(Step::Scalar(scalar), self.r.b.graph.kind(value))
    }

    /// The step that holds an old node's values.
    fn vector(&mut self, node: NodeId) -> Option<usize> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, ShiftLeft, ShiftRight, Sub, UnsignedShiftRight, Xor};
        use Kind::{Double, Float, Int, Long};
        if let Some(&step) = self.steps.get(&node) {
            return Some(step);
        }
        let (old, facts) = (self.r.old, self.entry.facts);
        let (kind, operands) = (old.kind(node), old.operands(node));
        let step = match (old.op(node), kind) {
            (_, Kind::Reference) => return None,
            _ if facts.is_invariant(node) => {
                let value = self.entry.first_value(self.r, node)?;
                Step::Scalar(self.scalar(value))
            }
            (&Op::Load(access), _) => Step::Load(self.stream(access, node)?),
            (Op::Phi, Int) => {
                let (increment, first) = (facts.step_of(node)? as i32, self.entry.first_value(self.r, node)?);
                Step::Counter(self.scalar(first), increment)
            }
            (&Op::Binary(op @ (ShiftLeft | UnsignedShiftRight)), _) | (&Op::Binary(op @ ShiftRight), Int) => {
                Step::Shift(op, self.vector(operands[0])?, old.as_integer(operands[1])? as u8)
            }
            (&Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Div)), _) | (&Op::Binary(op @ (Min | Max)), Int) => {
                Step::Binary(op, self.vector(operands[0])?, self.vector(operands[1])?)
            }
            (&Op::Unary(op), _) => match (op, old.kind(operands[0])) {
                (UnaryOp::Convert(Int), Double) => Step::Unary(op, self.clamped_to_int(operands[0])?),
                (UnaryOp::ToByte | UnaryOp::ToShort | UnaryOp::Sqrt | UnaryOp::Negate, _)
                | (UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::Rint | UnaryOp::Convert(Int), _)
                | (UnaryOp::Abs, Int | Float | Double)
                | (UnaryOp::Convert(Long), Int)
                | (UnaryOp::Convert(Float | Double), Int | Float | Double) => {
                    Step::Unary(op, self.vector(operands[0])?)
                }
                _ => return None,
            },
            (Op::Select, _) => {
                Step::Select(self.mask(operands[0], kind)?, self.vector(operands[1])?, self.vector(operands[2])?)
            }
            (Op::Compare(_), _) => Step::Shift(UnsignedShiftRight, self.mask(node, Int)?, 31),
            _ => return None,
        };
        let step = self.push(step, kind);
        self.steps.insert(node, step);
        Some(step)
    }

    /// A `double` that is neither NaN nor too large for an `int`, and converts to the same one.
    fn clamped_to_int(&mut self, node: NodeId) -> Option<usize> {
        let mut value = self.vector(node)?;
        for (comparison, otherwise) in [(Comparison::Equal, 0.0), (Comparison::Less, f64::from(i32::MAX))] {
            let otherwise = self.r.b.graph.constant(Constant::Double(otherwise.to_bits()));
            let otherwise = self.broadcast(otherwise);
            let other = if comparison == Comparison::Equal { value } else { otherwise };
            let holds = self.push(Step::Compare(comparison, value, other), Kind::Long);
            value = self.push(Step::Select(holds, value, otherwise), Kind::Double);
        }
        Some(value)
    }

    /// A comparison, in lanes as wide as `selected`.
    fn mask(&mut self, condition: NodeId, selected: Kind) -> Option<usize> {
        let old = self.r.old;
        let (&Op::Compare(comparison), &[left, right]) = (old.op(condition), old.operands(condition)) else {
            return None;
        };
        let step = Step::Compare(comparison, self.vector(left)?, self.vector(right)?);
        let [compared, selected] =
            [old.kind(left), selected].map(|kind| if kind.slots() == 1 { Kind::Int } else { Kind::Long });
        let mask = (comparison != Comparison::Below).then(|| self.push(step, compared))?;
        Some(if compared == selected {
            mask
        } else {
            self.push(Step::Unary(UnaryOp::Convert(selected), mask), selected)
        })
    }

    /// A phi whose next value is itself and other terms, all joined by one associative operation.
    fn translate_reduction(&mut self, phi: NodeId, first: NodeId) -> Option<()> {
        use BinaryOp::{Add, And, Max, Min, Or, Xor};
        let (old, kind) = (self.r.old, self.r.old.kind(phi));
        let op = match (old.op(old.input(phi, 2)), kind) {
            (&Op::Binary(op @ (Add | And | Or | Xor)), Kind::Int | Kind::Long)
            | (&Op::Binary(op @ (Min | Max)), Kind::Int) => op,
            _ => return None,
        };
        let (mut pending, mut terms) = (vec![old.input(phi, 2)], Vec::new());
        while let Some(term) = pending.pop().filter(|_| terms.len() <= usize::from(Kernel::REGISTERS)) {
            match old.as_binary(term, op).filter(|_| self.entry.facts.contains(term)) {
                Some((left, right)) => pending.extend([left, right]),
                None => terms.push(term),
            }
        }
        terms.swap_remove(
            terms.iter().position(|&term| term == phi).filter(|_| terms.len() <= usize::from(Kernel::REGISTERS))?,
        );
        let mut value = self.vector(terms.pop()?)?;
        for term in terms {
            let step = Step::Binary(op, value, self.vector(term)?);
            value = self.push(step, kind);
        }
        // Taking the first value in every lane is harmless where repeats do not count.
        let neutral = if matches!(op, Add | Xor) { self.r.b.graph.integer(kind, 0) } else { first };
        self.kernel.reduction = Some(Reduction { op, accumulator: self.broadcast(neutral), value });
        Some(())
    }

    /// Lanes are as wide as the widest value, or as the elements if no bit above those can affect the result.
    fn choose_lanes(&mut self) -> Option<()> {
        use BinaryOp::{Add, And, Or, Sub, Xor};
        let Kernel { streams, steps, reduction, .. } = &self.kernel;
        let keeps_low_bits = |(step, kind): &(Step, Kind)| {
            let is_simple = matches!(step, Step::Scalar(_) | Step::Load(_) | Step::Store { .. });
            *kind == Kind::Int && (is_simple || matches!(step, Step::Binary(Add | Sub | And | Or | Xor, ..)))
        };
        let shift = streams.first().map_or(0, |stream| stream.storage.shift());
        let is_narrow = reduction.is_none()
            && streams.iter().all(|stream| stream.storage.shift() == shift)
            && steps.iter().all(keeps_low_bits);
        let widest = steps.iter().map(|(_, kind)| 4 * kind.slots() as u32).max()?;
        let has_effect = reduction.is_some() || steps.iter().any(|(step, _)| matches!(step, Step::Store { .. }));
        self.kernel.lanes = VECTOR_BYTES / if is_narrow { 1 << shift } else { widest };
        self.kernel.assign_registers().filter(|_| has_effect).map(drop)
    }

    /// The condition that some trip would touch what a different trip of the same round writes.
    fn overlaps(&mut self) -> NodeId {
        let (b, lanes) = (&mut *self.r.b, i64::from(self.kernel.lanes));
        let streams = || self.kernel.streams.iter().zip(&self.starts).enumerate();
        let is_written = |position| {
            self.kernel.steps.iter().any(|it| matches!(it.0, Step::Store { stream, .. } if stream == position))
        };
        let mut any = b.graph.int(0);
        for (position, (written, &[array, index])) in streams().filter(|&(position, _)| is_written(position)) {
            for (_, (other, &[other_array, other_index])) in
                streams().filter(|it| it.0 != position && it.1.0.storage == written.storage)
            {
                let mut overlap = b.compare(Comparison::Equal, array, other_array);
                if other.advances {
                    let gap = b.graph.binary(BinaryOp::Sub, index, other_index);
                    let gap = b.graph.unary(UnaryOp::Abs, gap);
                    let shortened = b.graph.binary_with(BinaryOp::Sub, gap, 1);
                    let is_near = b.compare_with(Comparison::Below, shortened, lanes - 1);
                    overlap = b.graph.binary(BinaryOp::And, overlap, is_near);
                }
                any = b.graph.binary(BinaryOp::Or, any, overlap);
            }
        }
        any
    }
}
