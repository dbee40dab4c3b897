//! Calls through method handles and var handles.
//!
//! A handle is a tree of lambda forms over final fields. Once the handle is a constant each field folds, and each
//! `invokeBasic` and `linkTo` call has a constant target. A handle in an ordinary field is made a constant by testing
//! for those that the site has seen.

use sunda_abi::{ClassHeader, Dispatch, MethodHeader, Supertype, offset};
use sunda_classfile::Polymorphic;
use sunda_ir::{BinaryOp, CallTarget, Comparison, Constant, MemoryOrder, MethodId, NodeId, ObjectId, Reason, Storage};
use sunda_record::{Binding, Decision};

use super::{Callee, Invocation, Outcomes};
use crate::builder::{Address, Builder};
use crate::context::kind_of;
use crate::inline::Why;

/// How often a site must run for each of its handles to be inlined.
const LEAST_TESTED_FREQUENCY: f32 = 0.5;

/// Calls the adapter of an `invokeExact`, an `invoke` or an access mode.
pub(super) fn adapt(
    b: &mut Builder<'_>,
    mut call: Invocation,
    adapter: MethodId,
    outcomes: &mut Outcomes,
) -> Option<()> {
    let bound = Callee::Direct(adapter, Binding::Handle);
    if !bet_on_handle(b, &mut call)? {
        if b.cx.inliner.postpones_polluted(call.origin, b.path.frequency) {
            let site = b.cx.inliner.place(b.cx.vm, &call, adapter, b.path.frequency);
            b.cx.inliner.conclude(site, Decision::Refused, Why::plain("the handle is not a constant"));
            return super::make_call(b, &call, CallTarget::Direct(adapter), false, Some(site), outcomes);
        }
        test_handles(b, &Invocation { callee: bound, site: None, ..call.clone() }, outcomes)?;
    }
    super::dispatch(b, Invocation { callee: bound, ..call }, outcomes)
}

/// The handles that a site has seen, unless the graph knows better.
fn seen_handles(b: &Builder<'_>, call: &Invocation) -> Vec<ObjectId> {
    let is_unknown = b.graph.as_object(call.arguments[0]).is_none() && !b.is_allocation(call.arguments[0]);
    let profile = b.cx.inliner.sites[call.origin.scope as usize].profile.filter(|_| is_unknown);
    profile.map(|profile| b.cx.vm.handles(profile, call.origin.bci.into())).unwrap_or_default()
}

/// Makes the handle a constant if the site has only seen one, and says whether it is one now.
fn bet_on_handle(b: &mut Builder<'_>, call: &mut Invocation) -> Option<bool> {
    if let [seen] = seen_handles(b, call)[..]
        && let Some(bet) = b.speculate(Reason::HandleProfile)
    {
        let seen = b.constant(Constant::Object(seen));
        let same = b.compare(Comparison::Equal, call.arguments[0], seen);
        b.guard(same, true, bet)?;
        call.arguments[0] = seen;
    }
    Some(b.graph.as_object(call.arguments[0]).is_some())
}

/// Calls each of a busy site's few handles behind a test. The path that is left, if any, is for every other handle.
fn test_handles(b: &mut Builder<'_>, call: &Invocation, outcomes: &mut Outcomes) -> Option<()> {
    let seen = seen_handles(b, call);
    let is_worthwhile = !seen.is_empty() && b.path.frequency >= LEAST_TESTED_FREQUENCY && !b.cx.inliner.hurries();
    if !is_worthwhile || b.cx.inliner.policy.receivers(&vec![1.0 / seen.len() as f32; seen.len()]) < seen.len() {
        return Some(());
    }
    for (untested, handle) in (1..=seen.len()).rev().zip(seen) {
        let mut bound = call.clone();
        bound.arguments[0] = b.constant(Constant::Object(handle));
        let same = b.compare(Comparison::Equal, call.arguments[0], bound.arguments[0]);
        let bet = b.speculate(Reason::HandleProfile).filter(|_| untested == 1);
        let [hit, miss] = b.branch_or_guard(same, 1.0 / untested as f32, bet);
        b.resume(hit).and_then(|()| super::dispatch(b, bound, outcomes));
        b.graph.origin = call.origin;
        b.resume(miss)?;
    }
    Some(())
}

/// Carries out `invokeBasic` or a `linkTo` method.
pub(super) fn link(
    b: &mut Builder<'_>,
    mut call: Invocation,
    form: Polymorphic,
    outcomes: &mut Outcomes,
) -> Option<()> {
    let member = if form == Polymorphic::InvokeBasic {
        bet_on_handle(b, &mut call)?;
        let lambda_form = read(b, call.arguments[0], "java/lang/invoke/MethodHandle", "form")?;
        read(b, lambda_form, "java/lang/invoke/LambdaForm", "vmentry")?
    } else {
        *call.arguments.last()?
    };
    let dispatches = matches!(form, Polymorphic::LinkToVirtual | Polymorphic::LinkToInterface);
    if let Some(method) = b.graph.as_object(member).and_then(|member| b.cx.vm.member_target(member))
        && accepts(b, method, &call)
    {
        call.arguments.truncate(call.arguments.len() - usize::from(form != Polymorphic::InvokeBasic));
        let info = b.cx.vm.method(method);
        call.callee = if dispatches && info.is_overridable {
            Callee::Virtual {
                method,
                interface: b.cx.vm.class(info.holder).is_interface.then_some(info.holder),
                tested: false,
            }
        } else {
            Callee::Direct(method, Binding::Handle)
        };
        return super::dispatch(b, call, outcomes);
    }
    let caller = b.cx.inliner.sites[call.origin.scope as usize].method;
    let site = b.cx.inliner.place(b.cx.vm, &call, caller, b.path.frequency);
    b.cx.inliner.conclude(site, Decision::Refused, Why::plain("the handle is not a constant"));
    let method = read(b, member, "java/lang/invoke/MemberName", ".target")?;
    let target = if dispatches { select(b, call.arguments[0], method) } else { method };
    call.arguments.push(target);
    super::make_call(b, &call, CallTarget::Indirect, true, Some(site), outcomes)
}

/// Whether a call's kinds are a method's. They may not be in code that a type check is about to prove dead.
fn accepts(b: &Builder<'_>, method: MethodId, call: &Invocation) -> bool {
    let method = b.cx.vm.method(method).method;
    let types = method.types();
    let mut given = call.arguments.iter().map(|&argument| b.graph.kind(argument));
    types.argument_kinds(!method.flags.is_static()).all(|kind| given.next() == Some(kind_of(kind)))
        && call.result.kind().is_none_or(|kind| types.result.kind().map(kind_of) == Some(kind))
}

/// A field on the way from a handle to its code. An older value is as good as a newer, so any may be folded.
fn read(b: &mut Builder<'_>, object: NodeId, class: &str, name: &str) -> Option<NodeId> {
    let access = b.cx.boot_field(class, name).expect("java.lang.invoke has the fields that the VM links through");
    let is_instance = b.cx.vm.find_class(None, class).and_then(|class| b.known_instance(object, class)) == Some(true);
    let constant = b.graph.as_object(object).filter(|_| is_instance && access.storage == Storage::Reference);
    match constant.map(|object| b.cx.vm.read(Some(object), access.offset as u32, access.storage)) {
        Some(value @ Constant::Object(_)) => Some(b.constant(value)),
        _ => b.load(Address::field(access, object), MemoryOrder::Plain),
    }
}

/// The method that a receiver selects for a method only known at run time. Each load is safe for any dispatch.
fn select(b: &mut Builder<'_>, receiver: NodeId, method: NodeId) -> NodeId {
    let class = b.class_of(receiver);
    let [dispatch, holder, table_offset] =
        [offset!(MethodHeader, dispatch), offset!(MethodHeader, holder), offset!(MethodHeader, table_offset)]
            .map(|offset| b.metadata_word(method, offset));
    let [supertypes, mask] = [offset!(ClassHeader, supertypes), offset!(ClassHeader, supertype_mask)]
        .map(|offset| b.metadata_word(class, offset));
    let key = b.metadata_word(holder, offset!(ClassHeader, key));
    let position = b.graph.binary(BinaryOp::And, key, mask);
    let supertype = b.graph.binary(BinaryOp::Add, supertypes, position);
    let itable = b.metadata_word(supertype, offset!(Supertype, itable));
    let [is_direct, is_interface] =
        [Dispatch::Direct, Dispatch::Interface].map(|kind| b.compare_with(Comparison::Equal, dispatch, kind as i64));
    let table = b.graph.select(is_interface, itable, class);
    let entry = b.graph.binary(BinaryOp::Add, table, table_offset);
    let selected = b.metadata_word(entry, 0);
    b.graph.select(is_direct, method, selected)
}
