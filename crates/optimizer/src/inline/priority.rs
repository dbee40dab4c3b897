//! The default policy: the best benefit for the cost first.
//!
//! It follows Prokopec et al., "An Optimization-Driven Incremental Inline Substitution Algorithm for Just-in-Time
//! Compilers" (CGO 2019), in weighing frequency and enabled optimizations against size, and in a threshold that
//! rises with the graph instead of a cliff. Forced and trivial callees are outside the budget, so they can neither
//! be starved nor starve others.

use super::policy::{Candidate, Growth, Policy, Verdict, Why};
use crate::Options;

/// What a call costs at run time, in the unit of a callee's cost.
const CALL_OVERHEAD: f32 = 10.0;
/// What each thing that inlining uncovers is worth, in calls.
const CONSTANT_BENEFIT: f32 = 0.5;
const ALLOCATION_BENEFIT: f32 = 3.0;
const STACK_WALK_BENEFIT: f32 = 100.0;
/// How many times the threshold doubles between an empty graph and a spent budget.
const THRESHOLD_DOUBLINGS: f32 = 8.0;
/// A recursive method this small is mostly calls, so it is inlined into itself twice as deep.
const TINY_RECURSION: u32 = 40;
/// The priority that a call needs to be inlined before the others have even been seen.
const FIRST_ROUND_PRIORITY: f32 = 0.25;
/// That only applies once this share of the budget is spent, so that a small compilation takes one round.
const UNCONTESTED_SHARE: f32 = 0.1;
/// Below this share of the threshold even a trivial callee is left alone, if it makes calls itself.
const COLD_SHARE: f32 = 0.25;

/// Benefit for each node. It is finite for every candidate, and never falls as frequency rises.
pub(super) fn priority(candidate: &Candidate) -> f32 {
    let allocations = candidate.fresh_arguments + u32::from(candidate.returns_allocation);
    let calls_saved = 1.0
        + CONSTANT_BENEFIT * candidate.constant_arguments as f32
        + ALLOCATION_BENEFIT * allocations as f32
        + if candidate.is_caller_sensitive { STACK_WALK_BENEFIT } else { 0.0 };
    // A loop counts by the root of its trips, or the rarest path in a long loop would outweigh everything outside it.
    let weight = candidate.frequency / candidate.trips.clamp(1.0, f32::MAX).sqrt();
    (weight / candidate.cost.max(1) as f32 * CALL_OVERHEAD * calls_saved).min(f32::MAX)
}

pub(super) struct Priority {
    options: Options,
    /// The threshold in an empty graph, and the option that set it.
    least: (f32, &'static str),
    /// The least priority that this round takes.
    bar: f32,
}

impl Priority {
    pub fn new(options: Options, hurried: bool) -> Priority {
        let least = if hurried && options.hurried_inline_priority > options.min_inline_priority {
            (options.hurried_inline_priority, "HurriedInlinePriority")
        } else {
            (options.min_inline_priority, "MinInlinePriority")
        };
        Priority { options, least, bar: FIRST_ROUND_PRIORITY }
    }

    fn threshold(&self, spent: u32) -> f32 {
        let fullness = spent as f32 / self.options.node_budget.max(1) as f32;
        self.least.0 * (THRESHOLD_DOUBLINGS * fullness.min(1.0)).exp2()
    }

    /// What one round may spend: half of what is left, so that what it uncovers can compete for the rest.
    fn allowance(&self, growth: &Growth) -> u32 {
        let left = self.options.node_budget.saturating_sub(growth.spent_at_start);
        if growth.is_last_round { left } else { left / 2 }
    }
}

impl Policy for Priority {
    fn decide(&self, candidate: &Candidate, growth: &Growth) -> Verdict {
        let (options, cost, priority) = (&self.options, candidate.cost, priority(candidate));
        let limit = options.max_recursive_inline_level * if cost <= TINY_RECURSION { 2 } else { 1 };
        if candidate.recursion > limit {
            return Verdict::Refuse(Why::measured("recursive", candidate.recursion, "MaxRecursiveInlineLevel", limit));
        }
        if candidate.forced {
            return Verdict::Free(Why::plain("forced"));
        }
        if cost <= options.trivial_cost && (candidate.calls == 0 || priority >= COLD_SHARE * self.least.0) {
            return Verdict::Free(Why::measured("trivial", cost, "TrivialCost", options.trivial_cost));
        }
        let weighed = |text, spent| Why::measured(text, priority, self.least.1, self.threshold(spent));
        let budgeted = |spent| Why::measured("over the node budget", spent + cost, "NodeBudget", options.node_budget);
        // Of the nodes that this round has made, half may be dead already.
        let surely_spent = growth.spent_at_start.midpoint(growth.spent);
        if priority < self.threshold(surely_spent) {
            return Verdict::Refuse(weighed("too little benefit for its size", surely_spent));
        }
        if growth.spent_at_start + cost > options.node_budget {
            return Verdict::OverBudget(budgeted(growth.spent_at_start));
        }
        let spent_this_round = growth.spent - growth.spent_at_start;
        if spent_this_round > 0 && spent_this_round + cost > self.allowance(growth) {
            return Verdict::Postpone { priority, why: budgeted(growth.spent) };
        }
        let is_contested = growth.spent as f32 > UNCONTESTED_SHARE * options.node_budget as f32;
        if is_contested && priority < self.bar.max(self.threshold(growth.spent)) {
            return Verdict::Postpone { priority, why: weighed("too little benefit for its size", growth.spent) };
        }
        Verdict::Inline(weighed("worth its size", growth.spent))
    }

    fn receivers(&self, shares: &[f32]) -> usize {
        // Testing for the last few, however rare, leaves no call for objects to escape into.
        let is_complete = shares.len() <= self.options.max_receivers as usize && shares.iter().sum::<f32>() > 0.9999;
        let common = shares.iter().take_while(|&&share| is_complete || share >= self.options.min_receiver_share);
        common.take(self.options.max_receivers as usize).count()
    }

    fn node_budget(&self) -> Option<u32> {
        Some(self.options.node_budget)
    }

    fn plan_round(&mut self, mut waiting: Vec<(f32, u32)>, growth: &Growth) {
        waiting.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut planned = 0;
        let first_left_out = waiting.iter().find(|(_, cost)| {
            planned += cost;
            planned > self.allowance(growth)
        });
        self.bar = first_left_out.filter(|_| !growth.is_last_round).map_or(0.0, |&(priority, _)| priority);
    }

    fn reconsiders(&self) -> bool {
        true
    }

    fn waits_for_receivers(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn any_candidate(random: &mut fastrand::Rng) -> Candidate {
        let mut count = || if random.bool() { random.u32(0..3) } else { random.u32(0..70_000) };
        let (cost, calls, constant_arguments, fresh_arguments) = (count(), count(), count() % 256, count() % 256);
        let frequency = [0.0, f32::MAX, (random.f32() * 80.0 - 40.0).exp2()][random.usize(..6).min(2)];
        let returns_allocation = random.bool();
        Candidate {
            frequency,
            cost,
            calls,
            constant_arguments,
            fresh_arguments,
            returns_allocation,
            ..Candidate::default()
        }
    }

    #[test]
    fn priority_is_finite_and_favours_hot_small_callees() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let candidate = any_candidate(&mut random);
            let hotter =
                Candidate { frequency: (candidate.frequency * (1.0 + random.f32())).min(f32::MAX), ..candidate };
            let larger = Candidate { cost: candidate.cost + random.u32(..100), ..candidate };
            assert!(priority(&candidate).is_finite() && priority(&candidate) >= 0.0, "{candidate:?}");
            assert!(priority(&hotter) >= priority(&candidate), "{candidate:?}");
            assert!(priority(&larger) <= priority(&candidate), "{candidate:?}");
        }
    }

    #[test]
    fn a_spent_budget_still_takes_trivial_and_forced_callees() {
        let policy = Priority::new(Options::default(), false);
        let growth = Growth { spent: 1 << 20, spent_at_start: 1 << 20, ..Growth::default() };
        let verdict =
            |cost, forced| policy.decide(&Candidate { cost, forced, frequency: 1e6, ..Candidate::default() }, &growth);
        assert!(matches!(verdict(2, false), Verdict::Free(_)));
        assert!(matches!(verdict(500, true), Verdict::Free(_)));
        assert!(matches!(verdict(500, false), Verdict::OverBudget(_)));
    }
}
