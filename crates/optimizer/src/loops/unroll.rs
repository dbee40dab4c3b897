//! Unrolling: a copy of a counted loop that makes several trips for each test of its counter.
//!
//! The copy runs while all of those trips would pass the test. If a trip would leave the loop some other way, which
//! must be before it has any effect, the original loop makes that trip again and leaves. The copy is also
//! unswitched: the original loop serves the unusual outcomes of unchanging conditions.

use sunda_ir::{BinaryOp, Comparison, NodeId, Op, Range};

use super::Remainder;
use super::analysis::{Bound, Counter, LoopFacts};
use super::entry::Entry;
use crate::builder::Path;
use crate::rewrite::{Pass, Rewriter};

/// The most nodes that an unrolled body may have.
const UNROLLED_NODES: usize = 64;
const MOST_COPIES: usize = 4;
/// The original loop should be left a small part of the trips.
const TRIPS_PER_COPY: f32 = 5.0;

/// The share of trips that must go one way at an unchanging branch for the copy to be made for that way alone.
const USUALLY: f32 = 0.7;

/// A path into the original loop, and the values that it brings for the loop's phis.
type Handover = (Path, Vec<NodeId>);

pub fn unroll<'a>(
    r: &mut Rewriter<'a, '_>,
    entry: &mut Entry<'_, 'a>,
    counter: Counter,
    first: &[NodeId],
) -> Option<Remainder> {
    let facts = entry.facts;
    let copies = copies_for(r, facts, counter)?;
    let limit = entry.first_value(r, counter.limit)?;
    let limit = narrowed_limit(r, counter, limit, copies);
    let phis: Vec<NodeId> = r.phis(facts.extent.header).collect();
    let position = phis.iter().position(|&phi| phi == counter.phi)?;
    let rounds = facts.trips / copies as f32;
    let has_room = |r: &mut Rewriter<'_, '_>, values: &[NodeId]| {
        let tested = r.b.graph.binary_with(BinaryOp::Add, values[position], r.old.split_offset(counter.tested).1);
        let (low, high) = if counter.step > 0 { (tested, limit) } else { (limit, tested) };
        let condition = r.b.compare(Comparison::Less, low, high);
        r.b.branch(condition, 1.0 - 1.0 / rounds)
    };

    let mut bypasses = Vec::new();
    let inside = unswitch(r, entry, &mut bypasses).and_then(|()| {
        let [inside, outside] = has_room(r, first);
        bypasses.extend(outside);
        inside
    });
    let mut handovers: Vec<Handover> = bypasses.into_iter().map(|path| (path, first.to_vec())).collect();
    if r.b.resume(inside).is_some() {
        let open = r.open_loop(facts.id, rounds);
        let carry = |(&phi, &value)| if r.invariant[phi] { value } else { r.b.loop_phi(&open, value, r.old.ty(phi)) };
        let carried: Vec<NodeId> = phis.iter().zip(first).map(carry).collect();
        let trip = |values, copy| copy_trip(r, facts, Trip { counter, polls: copy == 0 }, values, &mut handovers);
        let last = (0..copies).try_fold(carried.clone(), trip);
        let again = last.and_then(|values| {
            let [again, done] = has_room(r, &values);
            handovers.extend(done.map(|path| (path, values.clone())));
            r.b.resume(again).map(|()| values)
        });
        match again {
            Some(values) => {
                let changing = carried.into_iter().zip(values).zip(first).filter(|((phi, _), first)| phi != *first);
                r.b.close_loop(open, changing.map(|(pair, _)| pair));
            }
            None => r.b.abandon_loop(open),
        }
    }
    let column = |index: usize| handovers.iter().map(|(_, values)| values[index]).collect();
    let columns: Vec<Vec<NodeId>> = (0..phis.len()).map(column).collect();
    let values = r.b.merge(handovers.into_iter().map(|(path, _)| path).collect(), &columns);
    Some(Remainder { values: values.expect("a counted loop can end"), trips: copies as f32 / 2.0 })
}

/// Goes on only if each branch on an unchanging condition goes its usual way. The copy then has no such branches.
fn unswitch<'a>(r: &mut Rewriter<'a, '_>, entry: &mut Entry<'_, 'a>, bypasses: &mut Vec<Path>) -> Option<()> {
    for node in r.loop_nodes(entry.facts.id) {
        if let Op::If { probability } = *r.old.op(node)
            && let Some(&condition) = r.old.operands(node).first().filter(|&&it| entry.facts.is_invariant(it))
            && probability.get().max(1.0 - probability.get()) >= USUALLY
            && let Some(condition) = entry.first_value(r, condition)
        {
            let mut paths = r.b.branch(condition, probability.get());
            paths.rotate_left(usize::from(probability.get() < USUALLY));
            let [usual, unusual] = paths;
            bypasses.extend(unusual);
            r.b.resume(usual)?;
        }
    }
    Some(())
}

fn copies_for(r: &Rewriter<'_, '_>, facts: &LoopFacts<'_>, counter: Counter) -> Option<usize> {
    let (mut size, mut has_had_effect) = (0, false);
    for block in facts.blocks() {
        for &node in &r.schedule[block].nodes {
            let op = r.old.op(node);
            let leaves = op.ends_block() && r.schedule[block].successors.iter().any(|&to| !facts.extent.contains(to));
            let is_slow = matches!(op, Op::Call(_) | Op::Switch(_) | Op::NewArray(_) | Op::Atomic(..));
            if is_slow || leaves && node != counter.test && has_had_effect {
                return None;
            }
            has_had_effect |= op.has_side_effect();
            size += usize::from(r.old.is_code(node) && !op.starts_block() && *op != Op::Phi);
        }
    }
    let most = (UNROLLED_NODES / size).min((facts.trips / TRIPS_PER_COPY) as usize).min(MOST_COPIES);
    (most > 1 && r.b.cx.options.unroll_loops).then(|| 1 << most.ilog2())
}

/// The limit, exclusive, within which `copies` trips in a row pass the test. It saturates.
fn narrowed_limit(r: &mut Rewriter<'_, '_>, counter: Counter, limit: NodeId, copies: usize) -> NodeId {
    let inclusive = i64::from(counter.bound == Bound::Inclusive);
    let margin = (copies as i64 - 1) * counter.step - inclusive * counter.step.signum();
    let all = Range::of(r.b.graph.kind(limit));
    let (clamp, edge) = if counter.step > 0 { (BinaryOp::Max, all.min) } else { (BinaryOp::Min, all.max) };
    let clamped = r.b.graph.binary_with(clamp, limit, edge + margin);
    r.b.graph.binary_with(BinaryOp::Sub, clamped, margin)
}

/// One trip, whose counter is known to pass its test.
struct Trip {
    counter: Counter,
    polls: bool,
}

impl Pass for Trip {
    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        if node != self.counter.test {
            return if *r.old.op(node) == Op::Poll && !self.polls { Some(()) } else { r.copy(node) };
        }
        let (condition, stays_if) = (r.operands(node)[0], self.counter.stays_if);
        r.b.take_for_granted(condition, stays_if);
        if r.old.op(node).ends_block() {
            let next = r.schedule[r.schedule.block_of(node)].successors[usize::from(!stays_if)];
            r.starts[next.index()] = Some(r.b.path.clone());
            return None;
        }
        Some(())
    }
}

/// Copies the loop's body with its phis at `values`, and returns their next values.
fn copy_trip(
    r: &mut Rewriter<'_, '_>,
    facts: &LoopFacts<'_>,
    mut trip: Trip,
    values: Vec<NodeId>,
    handovers: &mut Vec<Handover>,
) -> Option<Vec<NodeId>> {
    let header = facts.extent.header;
    r.phis(header).zip(&values).for_each(|(phi, &value)| r.map[phi] = value);
    let mut next = None;
    for block in facts.blocks() {
        let reached = (block == header || r.enter(block).is_some()) && r.copy_nodes(&mut trip, block).is_some();
        if reached && block == facts.extent.latch {
            next = Some(r.phis(header).map(|phi| r.value(r.old.input(phi, 2))).collect());
        } else if reached {
            r.leave(block);
        }
        for exit in r.schedule[block].successors.iter().filter(|&&to| !facts.extent.contains(to)) {
            handovers.extend(r.starts[exit.index()].take().map(|path| (path, values.clone())));
        }
    }
    r.forget_states(facts.id);
    next
}
