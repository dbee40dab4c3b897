//! Conditional branches and switches, and what their profiles say.
//!
//! A way that a mature profile has never seen taken is not parsed: a guard stands in its place.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use sunda_classfile::{self as classfile, Bci, Condition, Instruction, Operands};
use sunda_ir::{Comparison, Constant, Kind, NodeId, Op, Reason, Speculation, Switch, Weight};

use super::{LoopShape, Parser};

/// What each way of a branch is credited with besides its count, so that none is ever impossible.
const PRIOR_COUNT: f32 = 0.1;
/// The same for a way that leads straight to a `throw`.
const PRIOR_COUNT_OF_THROW: f32 = 1e-5;
/// How often a loop that has never run is taken to go round.
const DEFAULT_TRIPS: f32 = 10.0;
const MOST_TRIPS: f32 = 1e4;

/// Where a switch goes, or the bet that it never goes there.
type Way = Result<Bci, Speculation>;

impl Parser<'_, '_> {
    /// The count of each way of the instruction at `bci`, if the method has a profile.
    fn counts(&self, bci: Bci) -> smallvec::SmallVec<[u32; 2]> {
        self.profile.map(|profile| self.b.cx.vm.counts(profile, bci)).unwrap_or_default()
    }

    /// The count of each edge that leaves a block by a branch or switch.
    fn edge_counts(&self, block: classfile::BlockId) -> Vec<(Bci, u32)> {
        let block = &self.flow.blocks[block];
        let Some((bci, last)) = block.instructions(self.code).last().filter(|_| block.successors.len() > 1) else {
            return Vec::new();
        };
        let fall_through = last.falls_through().then_some(block.end);
        fall_through.into_iter().chain(last.jump_targets(self.code)).zip(self.counts(bci)).collect()
    }

    /// How often a loop's header runs for each entry, and whether the loop has ever ended.
    pub(super) fn loop_profile(&self, shape: &LoopShape) -> (f32, bool) {
        let edges: Vec<Vec<(Bci, u32)>> = shape.blocks.iter().map(|&block| self.edge_counts(block)).collect();
        let total = |edges: &mut dyn Iterator<Item = &(Bci, u32)>| edges.map(|edge| edge.1 as f32).sum::<f32>();
        let Some(first) = edges.iter().map(|edges| total(&mut edges.iter())).find(|&total| total > 0.0) else {
            return (DEFAULT_TRIPS, false);
        };
        let leaves = |edge: &&(Bci, u32)| !shape.blocks.contains(&self.flow.blocks.containing(edge.0));
        let exits = total(&mut edges.iter().flatten().filter(leaves));
        ((first / exits.max(1.0)).clamp(1.0, MOST_TRIPS), exits > 0.0)
    }

    fn weight(&self, count: u32, target: Bci) -> f32 {
        let block = &self.flow.blocks[self.flow.blocks.containing(target)];
        let throws =
            block.successors.is_empty() && block.instructions(self.code).any(|(_, it)| it == Instruction::Throw);
        // What has happened once is most likely initialization.
        (if count == 1 { 0.0 } else { count as f32 }) + if throws { PRIOR_COUNT_OF_THROW } else { PRIOR_COUNT }
    }

    /// The bet that a way which was never taken, in `total` runs, never will be.
    fn bet_never_taken(&self, total: u64, target: Bci) -> Option<Speculation> {
        // The first run of a long loop has not left it yet, but will.
        let ends_loop =
            self.unfinished_loops.iter().any(|blocks| !blocks.contains(&self.flow.blocks.containing(target)));
        let mature = total >= self.b.cx.options.mature_count.max(1).into();
        self.b.speculate(Reason::Unreached).filter(|_| mature && !(ends_loop && self.weight(0, target) == PRIOR_COUNT))
    }

    /// The condition that `left condition right` holds. `unordered` is how the operands compare if one is NaN.
    pub(super) fn condition(&mut self, condition: Condition, left: NodeId, right: NodeId, unordered: i8) -> NodeId {
        let (comparison, left, right, holds) = match (condition, unordered < 0) {
            (Condition::Equal | Condition::NotEqual, _) => {
                (Comparison::Equal, left, right, condition == Condition::Equal)
            }
            (Condition::Less, false) => (Comparison::Less, left, right, true),
            (Condition::GreaterOrEqual, false) => (Comparison::Less, left, right, false),
            (Condition::LessOrEqual, false) => (Comparison::LessOrEqual, left, right, true),
            (Condition::Greater, false) => (Comparison::LessOrEqual, left, right, false),
            (Condition::Greater, true) => (Comparison::Less, right, left, true),
            (Condition::LessOrEqual, true) => (Comparison::Less, right, left, false),
            (Condition::GreaterOrEqual, true) => (Comparison::LessOrEqual, right, left, true),
            (Condition::Less, true) => (Comparison::LessOrEqual, right, left, false),
        };
        let result = self.b.compare(comparison, left, right);
        if holds { result } else { self.b.graph.not(result) }
    }

    pub(super) fn execute_if(&mut self, condition: Condition, operands: Operands, target: Bci) -> Option<()> {
        let kind = crate::context::kind_of(operands.kind());
        let right = if operands.count() == 2 { self.pop(kind) } else { self.b.constant(Constant::zero(kind)) };
        let left = self.pop(kind);
        let taken = self.condition(condition, left, right, 0);
        self.branch(taken, target)
    }

    /// Ends the block, whose last instruction is the current one, by jumping if the condition holds.
    pub(super) fn branch(&mut self, taken: NodeId, target: Bci) -> Option<()> {
        let targets = [target, self.code.decode(self.bci).1];
        let counts = match self.counts(self.bci)[..] {
            [not_taken, taken] => [taken, not_taken],
            _ => [0, 0],
        };
        // Baseline code never finds anything constant, so its counts say nothing about such a test.
        let profiled = *self.b.graph.op(self.b.graph.strip_not(taken).0) != Op::IsConstant;
        if let Some(never) = counts.iter().position(|&count| count == 0)
            && profiled
            && self.b.outcome(taken).is_none()
            && let Some(bet) = self.bet_never_taken(counts[1 - never].into(), targets[never])
        {
            self.b.guard(taken, never == 1, bet)?;
            return self.jump(targets[1 - never]);
        }
        let [yes, no] = [0, 1].map(|way| self.weight(counts[way], targets[way]));
        let paths = self.b.branch(taken, yes / (yes + no));
        for (path, target) in paths.into_iter().zip(targets).rev() {
            self.b.resume(path).and_then(|()| self.jump(target));
        }
        None
    }

    pub(super) fn execute_switch(&mut self, switch: classfile::Switch) -> Option<()> {
        let value = self.pop(Kind::Int);
        let counts = self.counts(self.bci);
        let count = |position: usize| counts.get(position).copied().unwrap_or(0);
        let total: u64 = counts.iter().map(|&count| u64::from(count)).sum();
        let range = self.b.range(value);
        let keys = || switch.cases(self.code).enumerate().filter(|(_, case)| range.contains(case.0.into()));
        let mut taken = FxHashMap::from_iter([(switch.default, count(0))]);
        for (case, (_, target)) in keys() {
            let sum = taken.entry(target).or_default();
            *sum = sum.saturating_add(count(1 + case));
        }
        // The ways that were never taken share one successor, which deoptimizes.
        let way = |target: Bci| {
            let is_pruned = taken[&target] == 0 && range.constant().is_none();
            is_pruned.then(|| self.bet_never_taken(total, target)).flatten().map_or(Ok(target), Err)
        };
        let mut ways = vec![way(switch.default)];
        let mut positions = FxHashMap::from_iter([(ways[0], 0)]);
        let mut cases = Vec::new();
        for (key, way) in keys().map(|(_, (key, target))| (key, way(target))) {
            let position = *positions.entry(way).or_insert(ways.len());
            ways.extend((position == ways.len()).then_some(way));
            cases.extend((position > 0).then_some((key, position as u32)));
        }
        let weight = |way: &Way| way.map_or(PRIOR_COUNT_OF_THROW, |target| self.weight(taken[&target], target));
        let weights: Vec<f32> = ways.iter().map(weight).collect();
        let sum: f32 = weights.iter().sum();
        let paths = match cases[..] {
            [] => vec![Some(self.b.path.clone())],
            [(key, _)] => {
                let matches = self.b.compare_with(Comparison::Equal, value, key.into());
                self.b.branch(matches, weights[1] / sum).into_iter().rev().collect()
            }
            _ => {
                let probabilities = weights.iter().map(|weight| Weight::new(weight / sum)).collect();
                self.b.switch(value, Rc::new(Switch { cases, probabilities }))
            }
        };
        for (path, way) in paths.into_iter().zip(ways) {
            self.b.resume(path).and_then(|()| match way {
                Ok(target) => self.jump(target),
                Err(bet) => self.b.deoptimize(bet),
            });
        }
        None
    }
}
