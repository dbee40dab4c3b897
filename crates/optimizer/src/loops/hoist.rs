//! Moves guards in front of loops, and drops the polls of loops that are sure to end soon.
//!
//! A guard on unchanging values is simply made early. A guard on a value that moves by a constant each trip, such as
//! a range check, holds throughout if it holds for the first and the last trip. Either may fail where the loop would
//! not have, so each is a speculation of its own, and stays in the loop once that has failed.

use rustc_hash::FxHashSet;
use sunda_ir::{BinaryOp, BlockId, Comparison, Kind, NodeId, Op, Range, Reason, Speculation, UnaryOp};

use super::analysis::{Bound, Counter, LoopFacts};
use super::entry::Entry;
use crate::rewrite::{Pass, Rewriter};

/// A guard that some trips skip is moved only if this share of trips makes it, or the second for a range check, which
/// a condition is more likely to be protecting.
const OFTEN: f32 = 0.3;
const NEARLY_ALWAYS: f32 = 0.999;
/// With fewer trips than this, checking both ends costs more than it saves.
const FEWEST_PREDICATED_TRIPS: f32 = 4.0;
/// A counted loop that has made no more trips than this on average does not poll.
const MOST_UNPOLLED_TRIPS: f32 = 1100.0;
/// `long` counters and values are only reasoned about within these distances of zero.
const LONG_COUNTER_REACH: i64 = 1 << 40;
const LONG_VALUE_REACH: i64 = 1 << 62;

#[derive(Default)]
pub(crate) struct Hoist {
    /// The old guards and polls to leave out.
    removed: FxHashSet<NodeId>,
}

/// A condition, and how it must come out.
type Check = (NodeId, bool);

impl Pass for Hoist {
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        if let Some(id) = r.loop_at(block) {
            let facts = LoopFacts::of(r, id);
            let mut entry = Entry::new(r, &facts)?;
            self.hoist_guards(r, &mut entry)?;
            if ends_soon(r, &facts) {
                self.removed.extend(r.loop_nodes(id).filter(|&node| *r.old.op(node) == Op::Poll));
            }
            entry.finish(r);
        }
        r.enter(block)
    }

    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        if !self.removed.contains(&node) {
            return r.copy(node);
        }
        if let Op::Guard { expected, .. } = *r.old.op(node) {
            let condition = r.operands(node)[0];
            r.b.take_for_granted(condition, expected);
        }
        Some(())
    }
}

/// Whether each trip is short, and the loop makes at most one for each element of some array, or has always made few
/// and cannot make more than an `int` counts.
fn ends_soon(r: &Rewriter<'_, '_>, facts: &LoopFacts<'_>) -> bool {
    let Some(counter) = facts.counter.filter(|_| facts.is_innermost) else { return false };
    let overshoot = counter.step - if counter.bound == Bound::Inclusive { 0 } else { counter.step.signum() };
    let Range { min, max, .. } = r.old.range(counter.limit);
    let is_bounded =
        r.old.kind(counter.phi) == Kind::Int && Range::new(min + overshoot, max + overshoot).is_within(Range::INT);
    let walks_array = |node: NodeId| match r.old.op(node) {
        Op::Load(access) | Op::Store(access, _) if access.indexing == sunda_ir::Indexing::Element => {
            facts.always_runs(r.schedule.block_of(node))
                && facts.stride(counter, r.old.operands(node)[1]).is_some_and(|stride| stride != 0)
        }
        _ => false,
    };
    let may_take_long = |node: NodeId| matches!(r.old.op(node), Op::ArrayCopy(_) | Op::LeafCall(..));
    (is_bounded && facts.trips <= MOST_UNPOLLED_TRIPS || r.loop_nodes(facts.id).any(walks_array))
        && !r.loop_nodes(facts.id).any(may_take_long)
}

impl Hoist {
    fn hoist_guards<'a>(&mut self, r: &mut Rewriter<'a, '_>, entry: &mut Entry<'_, 'a>) -> Option<()> {
        let (facts, old, schedule) = (entry.facts, r.old, r.schedule);
        let header = &schedule[facts.extent.header];
        for guard in r.loop_nodes(facts.id) {
            let Op::Guard { expected, .. } = *old.op(guard) else { continue };
            let (block, condition) = (schedule.block_of(guard), old.operands(guard)[0]);
            let always = facts.always_runs(block);
            let share = if always { 1.0 } else { schedule[block].frequency / schedule[facts.extent.latch].frequency };
            // Guards that only some trips make share one bet, so that they cannot each cost a recompilation.
            let origin = old[if always { guard } else { header.nodes[0] }].origin;
            let Some(bet) = r.b.cx.speculate(origin, Reason::LoopPredicate) else { continue };
            let is_invariant = facts.is_invariant(condition);
            let checks = match facts.counter {
                _ if is_invariant && share >= OFTEN => entry.first_value(r, condition).map(|it| vec![(it, expected)]),
                Some(counter) if share >= NEARLY_ALWAYS && facts.trips >= FEWEST_PREDICATED_TRIPS => facts
                    .follows_test(counter, guard)
                    .then(|| at_both_ends(r, entry, counter, condition, expected))
                    .flatten(),
                _ => None,
            };
            let can_pass = |checks: &Vec<Check>| checks.iter().all(|&(it, wanted)| r.b.outcome(it) != Some(!wanted));
            if let Some(checks) = checks.filter(can_pass)
                && entry.ensure_checkpoint(r).is_some()
            {
                guard_all(r, &checks, bet)?;
                self.removed.insert(guard);
            }
        }
        Some(())
    }
}

fn guard_all(r: &mut Rewriter<'_, '_>, checks: &[Check], bet: Speculation) -> Option<()> {
    checks.iter().try_for_each(|&(condition, expected)| r.b.guard(condition, expected, bet))
}

/// The checks that make a comparison of a moving value with an unchanging one come out as `expected` on every trip.
fn at_both_ends<'a>(
    r: &mut Rewriter<'a, '_>,
    entry: &mut Entry<'_, 'a>,
    counter: Counter,
    condition: NodeId,
    expected: bool,
) -> Option<Vec<Check>> {
    let facts = entry.facts;
    let (&Op::Compare(comparison), &[left, right]) = (r.old.op(condition), r.old.operands(condition)) else {
        return None;
    };
    let (moving, fixed) = if facts.is_invariant(right) { (left, right) } else { (right, left) };
    let kind = r.old.kind(moving);
    let stride = facts.stride(counter, moving).filter(|&stride| stride != 0 && facts.is_invariant(fixed))?;
    let (start, fixed) = (entry.first_value(r, moving)?, entry.first_value(r, fixed)?);
    let mut checks = Vec::new();
    let later_trips = later_trips(r, entry, counter, &mut checks)?;

    let graph = &mut r.b.graph;
    let [start, fixed] = [start, fixed].map(|value| graph.unary(UnaryOp::Convert(Kind::Long), value));
    let distance = graph.binary_with(BinaryOp::Mul, later_trips, stride);
    let end = graph.binary(BinaryOp::Add, start, distance);
    let (lowest, highest) = if stride > 0 { (start, end) } else { (end, start) };
    match (comparison, moving == left, expected) {
        (Comparison::Below, true, true) => {
            checks.push((r.b.compare_with(Comparison::Less, lowest, 0), false));
            checks.push((r.b.compare(Comparison::Less, highest, fixed), true));
        }
        (Comparison::Less, ..) => {
            let extreme = if (moving == left) == expected { highest } else { lowest };
            let (left, right) = if moving == left { (extreme, fixed) } else { (fixed, extreme) };
            checks.push((r.b.compare(Comparison::Less, left, right), expected));
            checks.extend((kind == Kind::Int).then(|| within(r, end, Range::INT.max)));
        }
        _ => return None,
    }
    checks.extend((kind == Kind::Long).then(|| within(r, start, LONG_VALUE_REACH - 1)));
    Some(checks)
}

/// The check that `-reach - 1 <= value <= reach`, for a `long`.
fn within(r: &mut Rewriter<'_, '_>, value: NodeId, reach: i64) -> Check {
    if r.b.range(value).is_within(Range::new(-reach - 1, reach)) {
        return (r.b.graph.int(1), true);
    }
    let shifted = r.b.graph.binary_with(BinaryOp::Add, value, reach + 1);
    (r.b.compare_with(Comparison::Below, shifted, (reach + 1).wrapping_mul(2)), true)
}

/// How many trips follow the first, at most, as a `long` that is negative if there is no first. Adds the checks that
/// the counter reaches its limit without wrapping.
fn later_trips<'a>(
    r: &mut Rewriter<'a, '_>,
    entry: &mut Entry<'_, 'a>,
    counter: Counter,
    checks: &mut Vec<Check>,
) -> Option<NodeId> {
    let (first, furthest) = entry.extent(r, counter)?;
    if r.old.kind(counter.phi) == Kind::Long {
        checks.extend([first, furthest].map(|value| within(r, value, LONG_COUNTER_REACH - 1)));
    } else if counter.step.abs() > 1 || counter.bound == Bound::Inclusive {
        let beyond = r.b.graph.binary_with(BinaryOp::Add, furthest, counter.step);
        checks.push(within(r, beyond, Range::INT.max));
    }
    let (from, to) = if counter.step > 0 { (first, furthest) } else { (furthest, first) };
    let span = r.b.graph.binary(BinaryOp::Sub, to, from);
    if counter.bound == Bound::Unequal {
        checks.push((r.b.compare_with(Comparison::Less, span, -1), false));
    }
    let step = counter.step.abs();
    Some(if step.count_ones() == 1 {
        r.b.graph.binary_with(BinaryOp::ShiftRight, span, step.trailing_zeros().into())
    } else {
        let (biased, step) = (r.b.graph.binary_with(BinaryOp::Add, span, step), r.b.graph.integer(Kind::Long, step));
        let trips = r.b.divide(false, biased, step);
        r.b.graph.binary_with(BinaryOp::Sub, trips, 1)
    })
}
