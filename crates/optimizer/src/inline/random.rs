//! `--stress=inline`: decisions that no sensible policy would make. They follow from the numbers that describe a call,
//! so a run that waits for its compilations repeats.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use super::policy::{Candidate, Growth, Policy, Verdict, Why};

/// Keeps compilations quick, and ends recursion.
const MOST_NODES: u32 = 1_500;

pub(super) struct Random;

fn roll(sides: usize, seed: impl Hash) -> usize {
    (FxBuildHasher.hash_one(seed) >> 32) as usize % sides
}

impl Policy for Random {
    fn decide(&self, candidate: &Candidate, growth: &Growth) -> Verdict {
        let why = Why::plain("chosen at random");
        match roll(4, (candidate.bytecode_size, candidate.depth, growth.created, growth.round)) {
            _ if growth.created > MOST_NODES => Verdict::OverBudget(Why::plain("the graph is large enough")),
            0 => Verdict::Refuse(why),
            1 if !growth.is_last_round => Verdict::Postpone { priority: 0.0, why },
            _ => Verdict::Inline(why),
        }
    }

    fn receivers(&self, shares: &[f32]) -> usize {
        roll(shares.len() + 1, shares.first().map(|share| share.to_bits()))
    }
}
