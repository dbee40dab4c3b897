//! A model of HotSpot C2's rules, for study: depth first, by bytecode size, with a budget on the nodes ever created.
//!
//! Reasons are spelled as `-XX:+PrintInlining` spells them. Sunda's inlining leaves no scaffolding, so each inline is
//! charged for the nodes that C2's would have made.

use super::policy::{self, Candidate, Growth, Policy, Verdict, Why};
use crate::Options;

pub(super) struct C2(pub Options);

impl Policy for C2 {
    fn decide(&self, candidate: &Candidate, growth: &Growth) -> Verdict {
        let (options, size) = (&self.0, candidate.bytecode_size);
        let refuse = |text, value: u32, option, limit: u32| Verdict::Refuse(Why::measured(text, value, option, limit));
        if candidate.recursion > options.max_recursive_inline_level {
            let limit = options.max_recursive_inline_level;
            return refuse("recursive inlining is too deep", candidate.recursion, "MaxRecursiveInlineLevel", limit);
        }
        if candidate.is_accessor {
            return Verdict::Inline(Why::plain("accessor"));
        }
        let created = self.spent(growth);
        let cutoff =
            Why::measured("NodeCountInliningCutoff", created, "NodeCountInliningCutoff", options.node_count_cutoff);
        let exhausted = growth.round == 0 && size > options.max_trivial_size && created > options.node_count_cutoff;
        let postpone = Verdict::Postpone { priority: 0.0, why: cutoff };
        if candidate.forced {
            return if exhausted { postpone } else { Verdict::Inline(Why::plain("force inline by annotation")) };
        }
        let ratio = candidate.call_ratio.unwrap_or(0.0);
        let hot = ratio >= options.inline_frequency_ratio;
        if hot && size > options.freq_inline_size {
            return refuse("hot method too big", size, "FreqInlineSize", options.freq_inline_size);
        }
        if !hot && size > options.max_inline_size {
            return refuse("too big", size, "MaxInlineSize", options.max_inline_size);
        }
        if size > options.max_trivial_size {
            let least = options.min_inline_frequency_ratio;
            if ratio == 0.0 {
                return Verdict::Refuse(Why::plain("never executed"));
            } else if ratio < least {
                return Verdict::Refuse(Why::measured(
                    "low call site frequency",
                    ratio,
                    "MinInlineFrequencyRatio",
                    least,
                ));
            }
        }
        if candidate.depth > options.max_inline_level {
            return refuse("inlining too deep", candidate.depth, "MaxInlineLevel", options.max_inline_level);
        }
        if exhausted {
            return if options.delay_after_cutoff { postpone } else { Verdict::OverBudget(cutoff) };
        }
        let (total, limit) = (growth.bytecodes + size, options.desired_method_limit);
        // What was postponed is inlined incrementally, where only the live nodes are limited.
        if total > limit && size > options.max_trivial_size && !options.delay_after_cutoff {
            return Verdict::OverBudget(Why::measured("size > DesiredMethodLimit", total, "DesiredMethodLimit", limit));
        }
        Verdict::Inline(if hot {
            Why::measured("inline (hot)", size, "FreqInlineSize", options.freq_inline_size)
        } else {
            Why::measured("inline", size, "MaxInlineSize", options.max_inline_size)
        })
    }

    fn receivers(&self, shares: &[f32]) -> usize {
        policy::one_or_two_receivers(shares, &self.0)
    }

    fn spent(&self, growth: &Growth) -> u32 {
        growth.created + growth.inlines * self.0.scaffolding_nodes
    }

    fn node_budget(&self) -> Option<u32> {
        Some(self.0.node_count_cutoff)
    }
}
