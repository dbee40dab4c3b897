//! A model of how OpenJ9 weighs a call site, for study: the callee's size, scaled by its block's frequency.

use super::policy::{self, Candidate, Growth, Policy, Verdict, Why};
use crate::{J9Scaling, Options};

/// The frequency of a method's hottest block.
const FULL_FREQUENCY: f32 = 10_000.0;
/// The least factor that heat alone scales a size by.
const LEAST_HEAT_FACTOR: f32 = 0.4;
/// The size for each nested call at which the `per-call` formula leaves a callee's size alone, and its least factor.
const NEUTRAL_SIZE_PER_CALL: f32 = 110.0;
const LEAST_PER_CALL_FACTOR: f32 = 0.1;
const LOOP_FACTOR: f32 = 0.25;

pub(super) struct J9(pub Options);

impl J9 {
    fn weight(&self, candidate: &Candidate) -> f32 {
        let (options, size) = (&self.0, candidate.bytecode_size as f32);
        let frequency = (candidate.block_frequency * FULL_FREQUENCY).clamp(1.0, FULL_FREQUENCY);
        let (p, nested) = (frequency / FULL_FREQUENCY, 1.0 + candidate.calls as f32);
        let k = (1.0 - p).max(LEAST_HEAT_FACTOR);
        let scaled = match (frequency as u32, options.j9_scaling) {
            (f, _) if f < options.j9_cold_border => size / (p * p),
            (f, _) if f < options.j9_warm_border => size / p,
            (f, _) if f < options.j9_hot_border => size,
            (_, J9Scaling::Original) => size * k * k,
            (_, J9Scaling::PerCall) => size * k * (size / nested / NEUTRAL_SIZE_PER_CALL).max(LEAST_PER_CALL_FACTOR),
            (_, J9Scaling::Reciprocal) => size / (1.0 + p * nested),
            (_, J9Scaling::Log) => size / (1.0 + p * (1.0 + nested.ln())),
        };
        if candidate.in_loop { scaled * LOOP_FACTOR } else { scaled }
    }
}

impl Policy for J9 {
    fn decide(&self, candidate: &Candidate, growth: &Growth) -> Verdict {
        let (options, weight) = (&self.0, self.weight(candidate));
        let weighed = |text| Why::measured(text, weight, "J9WeightLimit", options.j9_weight_limit);
        let (depth, total) = (candidate.depth, growth.bytecodes + candidate.bytecode_size);
        if candidate.recursion > options.max_recursive_inline_level {
            let limit = options.max_recursive_inline_level;
            Verdict::Refuse(Why::measured("recursive", candidate.recursion, "MaxRecursiveInlineLevel", limit))
        } else if candidate.forced || candidate.is_accessor {
            Verdict::Free(Why::plain(if candidate.forced { "forced" } else { "accessor" }))
        } else if depth > options.max_inline_level {
            Verdict::Refuse(Why::measured("too deep", depth, "MaxInlineLevel", options.max_inline_level))
        } else if weight > options.j9_weight_limit as f32 {
            Verdict::Refuse(weighed("too heavy"))
        } else if total > options.j9_size_budget {
            Verdict::OverBudget(Why::measured("over the size budget", total, "J9SizeBudget", options.j9_size_budget))
        } else {
            Verdict::Inline(weighed("light enough"))
        }
    }

    fn receivers(&self, shares: &[f32]) -> usize {
        policy::one_or_two_receivers(shares, &self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(scaling: &str, bytecode_size: u32, block_frequency: f32, calls: u32) -> f32 {
        let mut options = Options::default();
        options.set("J9Scaling", scaling).unwrap();
        J9(options).weight(&Candidate { bytecode_size, block_frequency, calls, ..Candidate::default() }).round()
    }

    #[test]
    fn each_formula_scales_a_hot_callee_its_own_way() {
        let formulas = ["original", "per-call", "reciprocal", "log"];
        assert_eq!(formulas.map(|formula| weight(formula, 1100, 1.0, 0)), [176.0, 4400.0, 550.0, 550.0]);
        assert_eq!(formulas.map(|formula| weight(formula, 1100, 1.0, 9)), [176.0, 440.0, 100.0, 256.0]);
    }

    #[test]
    fn colder_buckets_weigh_more() {
        assert_eq!([0.6, 0.25, 0.1].map(|frequency| weight("log", 100, frequency, 0)), [100.0, 400.0, 10_000.0]);
        assert!(weight("log", 100, 0.0, 0).is_finite());
    }
}
