//! What a callee would cost, read from its bytecode and profile without building it.
//!
//! Only blocks that the parser would reach are counted, so a large method with a short hot path is a small callee.

use sunda_classfile::{self as classfile, Instruction};
use sunda_ir::{MethodId, ProfileId};

use crate::Link;
use crate::context::Context;

/// How many calls deep a returned allocation is looked for.
const FACTORY_DEPTH: u32 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub cost: u32,
    pub calls: u32,
    pub returns_allocation: bool,
    /// The count of its busiest instruction.
    pub peak_count: u32,
}

/// About how many nodes an instruction leaves.
fn cost_of(instruction: Instruction) -> u32 {
    use Instruction::*;
    match instruction {
        Invoke(..) | NewMultiArray { .. } | MonitorEnter => 5,
        ArrayLoad(_) | ArrayStore(_) | If { .. } | CheckCast(_) | InstanceOf(_) => 3,
        New(_) | NewPrimitiveArray(_) | NewReferenceArray(_) | Throw => 3,
        Switch(switch) => 2 + switch.case_count / 2,
        GetField(_) | PutField(_) | GetStatic(_) | PutStatic(_) | ArrayLength | MonitorExit => 1,
        Binary(..) | Negate(_) | Convert { .. } | Increment { .. } => 1,
        _ => 0,
    }
}

pub(super) fn estimate(cx: &mut Context<'_>, method: MethodId, profile: Option<ProfileId>) -> Estimate {
    if let Some(&known) = cx.inliner.estimates.get(&(method, profile)) {
        return known;
    }
    let (vm, mut estimate) = (cx.vm, Estimate::default());
    let Some((code, flow)) = vm.method(method).code() else { return estimate };
    estimate.returns_allocation = returns_allocation(cx, method, FACTORY_DEPTH);
    estimate.peak_count = profile.map_or(0, |profile| vm.invocations(profile));
    let entered =
        code.handlers.iter().enumerate().filter(|(at, _)| profile.is_none_or(|it| vm.handler_count(it, *at) > 0));
    let mut pending: Vec<_> = entered.map(|(_, handler)| flow.blocks.containing(handler.target)).chain([0]).collect();
    let mut reached = vec![false; flow.blocks.len()];
    while let Some(id) = pending.pop() {
        if std::mem::replace(&mut reached[id], true) {
            continue;
        }
        let block = &flow.blocks[id];
        let mut successors = block.successors.clone();
        for (bci, instruction) in block.instructions(code) {
            estimate.cost += cost_of(instruction);
            estimate.calls += u32::from(matches!(instruction, Instruction::Invoke(..)));
            let Some(profile) =
                profile.filter(|_| matches!(instruction, Instruction::If { .. } | Instruction::Switch(_)))
            else {
                continue;
            };
            let counts = vm.counts(profile, bci);
            let total = counts.iter().fold(0, |total: u32, &count| total.saturating_add(count));
            estimate.peak_count = estimate.peak_count.max(total);
            if cx.request.speculate && total >= cx.options.mature_count.max(1) {
                let targets =
                    instruction.falls_through().then_some(block.end).into_iter().chain(instruction.jump_targets(code));
                let taken = targets.zip(counts).filter(|&(_, count)| count > 0);
                successors = taken.map(|(target, _)| flow.blocks.containing(target)).collect();
            }
        }
        pending.extend(successors);
    }
    cx.inliner.estimates.insert((method, profile), estimate);
    estimate
}

/// Whether a method may return an object that it, or a method that it ends by calling, has just made.
fn returns_allocation(cx: &Context<'_>, method: MethodId, depth: u32) -> bool {
    let Some((code, _)) = cx.vm.method(method).code().filter(|_| depth > 0) else { return false };
    let mut allocates = false;
    let mut previous = (0, Instruction::Nop);
    code.instructions().any(|(bci, instruction)| {
        let (before, last) = std::mem::replace(&mut previous, (bci, instruction));
        match (last, instruction) {
            (_, Instruction::New(_) | Instruction::NewPrimitiveArray(_) | Instruction::NewReferenceArray(_)) => {
                allocates = true
            }
            (_, Instruction::Throw) => allocates = false,
            (_, Instruction::Return(Some(classfile::Kind::Reference))) if allocates => return true,
            (Instruction::Invoke(..), Instruction::Return(Some(classfile::Kind::Reference))) => {
                let Some(Link::Method { method: callee, .. }) = cx.vm.link(method, before) else { return false };
                return returns_allocation(cx, callee, depth - 1);
            }
            _ => {}
        }
        false
    })
}
