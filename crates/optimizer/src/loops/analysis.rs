//! What a loop's shape shows: which values do not change in it, and whether it counts towards a limit.

use rustc_hash::FxHashSet;
use sunda_ir::{BinaryOp, BlockId, Comparison, Graph, Kind, Loop, LoopId, NodeId, Op, Range, Schedule, UnaryOp};

use crate::rewrite::Rewriter;

/// Steps and scales stay below this, so that their products with a count of trips cannot overflow a `long`.
const MAX_STEP: i64 = 1 << 16;

/// How a counter is compared with its limit. Which side of it the counter stays on follows from its step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// `i < limit`, or `i > limit`.
    Exclusive,
    /// `i <= limit`, or `i >= limit`.
    Inclusive,
    /// `i != limit`, with a step of one either way.
    Unequal,
}

/// A phi that steps by a constant, and a test of it that every trip makes.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: NodeId,
    pub step: i64,
    /// What is tested: the phi, or the phi plus a constant.
    pub tested: NodeId,
    pub limit: NodeId,
    pub bound: Bound,
    /// The branch or guard that makes the test.
    pub test: NodeId,
    /// The outcome of its condition that stays in the loop.
    pub stays_if: bool,
}

pub struct LoopFacts<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    pub id: LoopId,
    pub extent: Loop,
    pub trips: f32,
    pub is_innermost: bool,
    pub counter: Option<Counter>,
    /// The nodes in the loop whose values would be the same on every trip.
    unchanging: FxHashSet<NodeId>,
}

impl<'a> LoopFacts<'a> {
    pub fn of(r: &Rewriter<'a, '_>, id: LoopId) -> LoopFacts<'a> {
        let (graph, schedule, extent) = (r.old, r.schedule, r.schedule[id]);
        let is_innermost = schedule.loops.get(id.index() + 1).is_none_or(|next| next.parent != Some(id));
        let unchanging = FxHashSet::default();
        let mut facts =
            LoopFacts { graph, schedule, id, extent, trips: r.trips(id), is_innermost, counter: None, unchanging };
        for node in r.loop_nodes(id) {
            let repeats = match graph.op(node) {
                Op::Phi => schedule.block_of(node) == extent.header && r.invariant[node],
                Op::Load(_) if facts.contains(graph.input(node, 2)) => false,
                op => !op.is_fixed() && graph.operands(node).iter().all(|&operand| facts.is_invariant(operand)),
            };
            facts.unchanging.extend(repeats.then_some(node));
        }
        facts.counter = facts.blocks().filter(|&block| facts.always_runs(block)).find_map(|block| facts.test_in(block));
        facts
    }

    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + use<> {
        (self.extent.header.0..=self.extent.latch.0).map(BlockId)
    }

    pub fn contains(&self, node: NodeId) -> bool {
        node != NodeId::NONE && self.extent.contains(self.schedule.block_of(node))
    }

    pub fn is_invariant(&self, node: NodeId) -> bool {
        !self.contains(node) || self.unchanging.contains(&node)
    }

    /// Whether every trip that goes round runs the block, once.
    pub fn always_runs(&self, block: BlockId) -> bool {
        self.schedule[block].in_loop == Some(self.id) && self.schedule.dominates(block, self.extent.latch)
    }

    /// Whether a node of the loop runs only after the counter has passed its test.
    pub fn follows_test(&self, counter: Counter, node: NodeId) -> bool {
        let (tested_in, block) = (self.schedule.block_of(counter.test), self.schedule.block_of(node));
        let position = |wanted| self.schedule[block].nodes.iter().position(|&other| other == wanted);
        self.schedule.dominates(tested_in, block) && (tested_in != block || position(counter.test) < position(node))
    }

    fn test_in(&self, block: BlockId) -> Option<Counter> {
        let successors = &self.schedule[block].successors;
        self.schedule[block].nodes.iter().find_map(|&test| match self.graph.op(test) {
            Op::Guard { expected, .. } => self.counter_of(test, *expected),
            Op::If { .. } if !successors.iter().all(|&successor| self.extent.contains(successor)) => {
                self.counter_of(test, self.extent.contains(successors[0]))
            }
            _ => None,
        })
    }

    fn counter_of(&self, test: NodeId, stays_if: bool) -> Option<Counter> {
        let condition = self.graph.operands(test)[0];
        let (&Op::Compare(comparison), &[left, right]) = (self.graph.op(condition), self.graph.operands(condition))
        else {
            return None;
        };
        let (tested, limit) = if self.is_invariant(right) { (left, right) } else { (right, left) };
        let phi = self.graph.split_offset(tested).0;
        let step = self.step_of(phi).filter(|_| self.is_invariant(limit))?;
        let bound = match comparison {
            // The counter must be moving towards the limit.
            Comparison::Less if (step > 0) == ((tested == left) == stays_if) => {
                if stays_if {
                    Bound::Exclusive
                } else {
                    Bound::Inclusive
                }
            }
            Comparison::Equal if !stays_if && step.abs() == 1 => Bound::Unequal,
            _ => return None,
        };
        Some(Counter { phi, step, tested, limit, bound, test, stays_if })
    }

    /// What each trip adds to a phi of the header, if that is a constant.
    pub fn step_of(&self, phi: NodeId) -> Option<i64> {
        let header = self.schedule[self.extent.header].nodes[0];
        let next =
            (*self.graph.op(phi) == Op::Phi && self.graph.input(phi, 0) == header).then(|| self.graph.input(phi, 2))?;
        let (term, step) = self.graph.as_binary_with_constant(next, BinaryOp::Add)?;
        (term == phi && step.unsigned_abs() < MAX_STEP as u64).then_some(step)
    }

    /// What each trip adds to an integer, in its own wrapping arithmetic, if that is a constant.
    pub fn stride(&self, counter: Counter, node: NodeId) -> Option<i64> {
        const DEEPEST: u32 = 6;
        self.stride_within(counter, node, DEEPEST)
    }

    fn stride_within(&self, counter: Counter, node: NodeId, depth: u32) -> Option<i64> {
        if self.is_invariant(node) {
            return Some(0);
        }
        let graph = self.graph;
        let operand = |index| self.stride_within(counter, graph.input(node, index), depth.checked_sub(1)?);
        let constant = || graph.as_integer(graph.input(node, 1));
        let stride = match graph.op(node) {
            Op::Phi => self.step_of(node)?,
            Op::Binary(BinaryOp::Add) => operand(0)? + operand(1)?,
            Op::Binary(BinaryOp::Sub) => operand(0)? - operand(1)?,
            Op::Binary(BinaryOp::Mul) => operand(0)?.checked_mul(constant()?)?,
            Op::Binary(BinaryOp::ShiftLeft) => operand(0)?.checked_mul(1i64.checked_shl(constant()? as u32)?)?,
            Op::Unary(UnaryOp::Convert(Kind::Int)) => operand(0)?,
            // Widening is linear only if the `int` never wraps, as a range short of the whole shows.
            Op::Unary(UnaryOp::Convert(Kind::Long)) => {
                let narrow = graph.input(node, 0);
                let never_wraps = narrow == counter.tested || !Range::INT.is_within(graph.ty(narrow).range()?);
                operand(0).filter(|_| never_wraps)?
            }
            _ => return None,
        };
        (stride.unsigned_abs() < MAX_STEP as u64).then_some(stride)
    }
}
