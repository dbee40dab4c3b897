//! Describes a call to the policy, and applies the limits that hold under every policy.

use sunda_classfile::{Annotations, Instruction};
use sunda_ir::{MethodId, Op};
use sunda_record::Decision;

use super::estimate::estimate;
use super::policy::{Candidate, Verdict, Why};
use super::priority::priority;
use crate::builder::Builder;
use crate::call::Invocation;
use crate::{Directive, MethodInfo};

/// How many times a method may be inlined into itself for different receivers before that counts as recursion.
const DISTINCT_RECEIVERS: u32 = 16;

/// Decides whether to inline a call now, and notes why.
pub(crate) fn decide(b: &mut Builder<'_>, call: &Invocation, site: u32) -> bool {
    let known = &b.cx.inliner.sites[site as usize];
    let (method, before) = (known.method, known.why);
    if known.is_settled && !(b.cx.inliner.policy.reconsiders() && b.cx.inliner.growth.round <= super::WEIGHING_ROUNDS) {
        return false;
    }
    b.cx.inliner.settle(&b.graph);
    let (candidate, verdict) = judge(b, call, method, 1.0);
    let receiver = call.arguments.first().and_then(|&first| b.graph.as_object(first));
    let inliner = &mut b.cx.inliner;
    let known = &mut inliner.sites[site as usize];
    (known.forced, known.receiver) = (candidate.forced, receiver);
    known.charged = matches!(verdict, Verdict::Inline(_));
    // Once the weighing is over, only the limit on live nodes is worth another round.
    let waits =
        matches!(verdict, Verdict::Postpone { priority, .. } if priority == f32::MAX || !inliner.growth.is_last_round);
    known.is_settled = !waits;
    let (decision, why) = match verdict {
        Verdict::Inline(why) | Verdict::Free(why) => {
            inliner.growth.bytecodes += if candidate.forced { 0 } else { candidate.bytecode_size };
            (Decision::Inlined, why)
        }
        Verdict::Postpone { priority, why } => {
            known.postponed = waits.then_some((priority, candidate.cost));
            (Decision::Refused, why)
        }
        Verdict::Refuse(why) => (Decision::Refused, why),
        Verdict::OverBudget(why) => {
            if before.text != why.text || call.site.is_none() {
                inliner.note_event(site, true, &b.graph);
            }
            (Decision::Refused, why)
        }
    };
    inliner.conclude(site, decision, why);
    decision == Decision::Inlined
}

/// Whether a target that takes a share of a call would be inlined, now or later.
pub(crate) fn is_promising(b: &mut Builder<'_>, call: &Invocation, target: MethodId, share: f32) -> bool {
    !matches!(judge(b, call, target, share).1, Verdict::Refuse(_) | Verdict::OverBudget(_))
        || crate::intrinsics::find(&b.cx, &b.cx.vm.method(target)).is_some()
}

fn judge(b: &mut Builder<'_>, call: &Invocation, method: MethodId, share: f32) -> (Candidate, Verdict) {
    let (vm, options) = (b.cx.vm, b.cx.options);
    let (info, scope) = (vm.method(method), &b.cx.inliner.sites[call.origin.scope as usize]);
    let (caller, depth) = (vm.method(scope.method), scope.depth + 1);
    let directives = options.directives(&info, Some((&caller, call.origin.bci.into())));
    let directive = directives.into_iter().find(|&directive| directive != Directive::CompileOnly);
    let forced = directive.map_or(b.cx.has_annotation(&info, Annotations::FORCE_INLINE), |it| it == Directive::Inline);
    let obstacle = match directive {
        _ if info.code().is_none() => Some(Why::plain("native method")),
        Some(Directive::DontInline | Directive::Exclude) => Some(Why::plain("disallowed by CompileCommand")),
        None if b.cx.has_annotation(&info, Annotations::DONT_INLINE) => Some(Why::plain("don't inline by annotation")),
        _ if b.cx.has_annotation(&info, Annotations::CHANGES_CURRENT_THREAD) => Some(Why::plain("changes the thread")),
        _ if depth > options.max_force_inline_level => {
            Some(Why::measured("too deep", depth, "MaxForceInlineLevel", options.max_force_inline_level))
        }
        _ => None,
    };
    if let Some(why) = obstacle {
        return (Candidate { forced, ..Candidate::default() }, Verdict::Refuse(why));
    }
    let candidate = Candidate { forced, depth, ..describe(b, call, method, &info, share) };
    let growth = b.cx.inliner.growth;
    let cutoff =
        Why::measured("the graph is too large", growth.live, "LiveNodeCountInliningCutoff", options.live_node_cutoff);
    // A compile command overrules any policy, but not the limits on recursion and on live nodes.
    let is_ordered = directive == Some(Directive::Inline) && candidate.recursion == 0;
    let verdict = match b.cx.inliner.policy.decide(&candidate, &growth) {
        Verdict::Refuse(_) if is_ordered => Verdict::Free(Why::plain("force inline by CompileCommand")),
        verdict => verdict,
    };
    let verdict = match verdict {
        refusal @ (Verdict::Refuse(_) | Verdict::OverBudget(_)) => refusal,
        _ if !b.cx.shape(method).has_balanced_monitors => Verdict::Refuse(Why::plain("unbalanced monitors")),
        _ if growth.live_at_start > options.live_node_cutoff => Verdict::OverBudget(cutoff),
        _ if growth.live > options.live_node_cutoff => Verdict::Postpone { priority: f32::MAX, why: cutoff },
        verdict => verdict,
    };
    // A callee that only a higher threshold keeps out is a reason to compile the method again.
    if matches!(verdict, Verdict::Refuse(_)) && priority(&candidate) >= options.min_inline_priority {
        b.cx.inliner.hurries();
    }
    (candidate, verdict)
}

fn describe(b: &mut Builder<'_>, call: &Invocation, method: MethodId, info: &MethodInfo<'_>, share: f32) -> Candidate {
    let (vm, bci) = (b.cx.vm, call.origin.bci.into());
    let scope = &b.cx.inliner.sites[call.origin.scope as usize];
    let (caller, caller_profile) = (scope.method, scope.profile);
    let profile = b.cx.inliner.callee_profile(vm, call.origin, method).0;
    let (callee, peak) = (estimate(&mut b.cx, method, profile), estimate(&mut b.cx, caller, caller_profile).peak_count);
    let count = caller_profile.and_then(|profile| vm.counts(profile, bci).first().copied()).unwrap_or(0) as f32 * share;
    let block = vm.method(caller).flow.map(|flow| flow.blocks.containing(bci));
    let code = info.method.code.as_ref().expect("a candidate has code");
    let arguments =
        |test: &dyn Fn(&Op) -> bool| call.arguments.iter().filter(|&&it| test(b.graph.op(it))).count() as u32;
    let touches_field = |(_, it): (_, Instruction)| matches!(it, Instruction::GetField(_) | Instruction::PutField(_));
    Candidate {
        recursion: recursion(b, call, method, info),
        frequency: b.path.frequency * share,
        trips: b.trips,
        call_ratio: caller_profile.map(|profile| count / vm.invocations(profile).max(1) as f32),
        block_frequency: (count / peak.max(1) as f32).min(1.0),
        bytecode_size: code.bytes.len() as u32,
        cost: callee.cost,
        calls: callee.calls,
        is_accessor: callee.cost == 1 && code.bytes.len() <= 6 && code.instructions().any(touches_field),
        constant_arguments: arguments(&|op| matches!(op, Op::Constant(_))),
        fresh_arguments: arguments(&Op::allocates),
        returns_allocation: callee.returns_allocation,
        is_caller_sensitive: b.cx.has_annotation(info, Annotations::CALLER_SENSITIVE),
        in_loop: block.is_some_and(|block| b.cx.shape(caller).in_loop[block]),
        ..Candidate::default()
    }
}

/// How deep a call recurses. The same code run on another handle, or on the next stage of a pipeline that this graph
/// has built, is a walk down a finite structure and not recursion.
fn recursion(b: &Builder<'_>, call: &Invocation, method: MethodId, info: &MethodInfo<'_>) -> u32 {
    let same = || b.cx.inliner.ancestry(call.origin.scope).filter(move |site| site.method == method);
    let first = call.arguments.first().copied();
    let constant = first.and_then(|first| b.graph.as_object(first));
    let count = same().count() as u32;
    if constant.is_some() && b.cx.has_annotation(info, Annotations::FORCE_INLINE) {
        same().filter(|site| site.receiver == constant).count() as u32
    } else if !info.method.flags.is_static()
        && (first.is_some_and(|it| b.is_allocation(it)) && !is_own_receiver(b, call, method)
            || constant.is_some() && same().all(|site| site.receiver != constant))
    {
        count.saturating_sub(DISTINCT_RECEIVERS)
    } else {
        count
    }
}

/// Whether a frame of `method` that is waiting for this call was given the same receiver, or may have been.
fn is_own_receiver(b: &Builder<'_>, call: &Invocation, method: MethodId) -> bool {
    let mut frames = b.graph.frames(call.state).filter(|(_, frame)| frame.method == method);
    frames.any(|(state, _)| b.graph.input(state, sunda_ir::Frame::FIRST_LOCAL) == call.arguments[0])
}
