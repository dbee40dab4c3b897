//! What a policy is told, and what it answers. A policy only decides: it never sees the graph.

use super::{c2, j9, priority, random};
use crate::{Options, PolicyName};

/// A call that could be inlined.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Candidate {
    /// An annotation or a compile command asks for it.
    pub forced: bool,
    pub depth: u32,
    /// How many of its callers in the tree are the same method.
    pub recursion: u32,
    /// How often it runs for each entry to the root.
    pub frequency: f32,
    /// How much of that it owes to the loops around it.
    pub trips: f32,
    /// How often it ran for each invocation of its caller, if the caller has a profile.
    pub call_ratio: Option<f32>,
    /// The same for each run of its caller's busiest instruction, so from zero to one.
    pub block_frequency: f32,
    pub in_loop: bool,
    pub bytecode_size: u32,
    /// The nodes that the callee would make here, without the paths that its profile rules out.
    pub cost: u32,
    /// How many calls those paths make.
    pub calls: u32,
    /// It only reads or writes a field.
    pub is_accessor: bool,
    pub constant_arguments: u32,
    /// The arguments that this graph allocates, and that only inlining could keep from escaping.
    pub fresh_arguments: u32,
    pub returns_allocation: bool,
    /// Out of line it would walk the stack to find its caller.
    pub is_caller_sensitive: bool,
}

/// How large the compilation has grown. Within a round `live` and `spent` include nodes that have since died.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Growth {
    pub live: u32,
    pub live_at_start: u32,
    /// The live nodes of the callees that were charged to the budget.
    pub spent: u32,
    pub spent_at_start: u32,
    /// The nodes that parsing has ever made.
    pub created: u32,
    pub inlines: u32,
    pub bytecodes: u32,
    /// Zero while the root is being parsed.
    pub round: u32,
    pub is_last_round: bool,
}

/// A reason, with the number behind it, the limit, and the option that sets the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Why {
    pub text: &'static str,
    pub measure: Option<(f64, f64, &'static str)>,
}

impl Why {
    pub const UNDECIDED: Why = Why::plain("not considered");

    pub const fn plain(text: &'static str) -> Why {
        Why { text, measure: None }
    }

    pub fn measured(text: &'static str, value: impl Into<f64>, option: &'static str, limit: impl Into<f64>) -> Why {
        Why { text, measure: Some((value.into(), limit.into(), option)) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// Inline it, and charge its nodes to the budget.
    Inline(Why),
    /// Inline it for nothing: it is forced, or no larger than a call.
    Free(Why),
    /// Ask again next round. Of the calls put off, those of higher priority should go first.
    Postpone {
        priority: f32,
        why: Why,
    },
    Refuse(Why),
    OverBudget(Why),
}

pub(crate) trait Policy {
    fn decide(&self, candidate: &Candidate, growth: &Growth) -> Verdict;

    /// How many of a site's receiver classes to test for, given their shares, greatest first.
    fn receivers(&self, shares: &[f32]) -> usize;

    /// The count of nodes at which it stops, if it counts nodes.
    fn node_budget(&self) -> Option<u32> {
        None
    }

    /// The count that it holds against that budget.
    fn spent(&self, growth: &Growth) -> u32 {
        growth.spent
    }

    /// Prepares for a round, given the priority and cost of each call that was put off.
    fn plan_round(&mut self, _waiting: Vec<(f32, u32)>, _growth: &Growth) {}

    /// Whether a refused call is judged again as the graph changes.
    fn reconsiders(&self) -> bool {
        false
    }

    /// Whether a shared profile with many receivers is used only once nothing else can find them.
    fn waits_for_receivers(&self) -> bool {
        false
    }
}

struct Outline;

impl Policy for Outline {
    fn decide(&self, _: &Candidate, _: &Growth) -> Verdict {
        Verdict::Refuse(Why::plain("inlining is off"))
    }

    fn receivers(&self, _: &[f32]) -> usize {
        0
    }
}

pub(super) fn named(options: &Options, hurried: bool) -> Box<dyn Policy> {
    match options.policy() {
        _ if options.stress_inlining => Box::new(random::Random),
        PolicyName::Priority => Box::new(priority::Priority::new(options.clone(), hurried)),
        PolicyName::C2 => Box::new(c2::C2(options.clone())),
        PolicyName::J9 => Box::new(j9::J9(options.clone())),
        PolicyName::None => Box::new(Outline),
    }
}

/// The rule of both production VMs: one or two classes if they are all there is, or else one that dominates.
pub(super) fn one_or_two_receivers(shares: &[f32], options: &Options) -> usize {
    if shares.len() <= 2 && shares.iter().sum::<f32>() > 0.999 {
        shares.len()
    } else {
        usize::from(shares.first().is_some_and(|&share| share * 100.0 >= options.major_receiver_percent as f32))
    }
}
