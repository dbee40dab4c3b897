//! Calls: finding the target, then inlining it, replacing it with an intrinsic, or calling it.
//!
//! The parser brings every call here, and each later phase brings back those that are still calls, with arguments
//! that may have become constants or exact types since.

mod handles;
mod receivers;

use std::rc::Rc;

use smallvec::SmallVec;
use sunda_classfile::Polymorphic;
use sunda_ir::{Call, CallTarget, ClassId, MethodId, NodeId, Op, Origin, Reference, Type};
use sunda_record::{Binding, Decision};

use crate::builder::{Arrival, Builder};
use crate::inline::{self, Why};
use crate::{intrinsics, parse};

pub(crate) type Arguments = SmallVec<[NodeId; 6]>;

/// What is known of a call's target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Callee {
    Direct(MethodId, Binding),
    /// `tested` says that the classes worth testing for have been, and the receiver is none of them.
    Virtual {
        method: MethodId,
        interface: Option<ClassId>,
        tested: bool,
    },
    /// The adapter behind `invokeExact` and its kin. Its first argument is the handle.
    Adapter(MethodId),
    /// `invokeBasic` or one of the `linkTo` methods.
    Handle(Polymorphic),
}

/// A call whose receiver, if any, is not null.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub origin: Origin,
    /// Its place in the inline tree, if it has been offered before.
    pub site: Option<u32>,
    pub callee: Callee,
    pub arguments: Arguments,
    /// The caller's frames, suspended in the call.
    pub state: NodeId,
    pub result: Type,
    /// Whether this graph wants the call's exceptions.
    pub catches: bool,
}

/// The paths on which a call returns, each with its result, and those on which it throws, each with its exception.
#[derive(Default)]
pub(crate) struct Outcomes {
    pub returns: Vec<Arrival>,
    pub throws: Vec<Arrival>,
}

/// Ends the current path with a call.
pub(crate) fn invoke(b: &mut Builder<'_>, call: Invocation) -> Outcomes {
    let mut outcomes = Outcomes::default();
    let origin = call.origin;
    dispatch(b, call, &mut outcomes);
    b.graph.origin = origin;
    outcomes
}

/// Ends the current path with the copy of an [`Op::Call`], given its new state and operands.
pub(crate) fn copy(b: &mut Builder<'_>, call: &Rc<Call>, state: NodeId, operands: &[NodeId], result: Type) -> Outcomes {
    let Some(site) = call.site.filter(|_| b.cx.inliner.is_deciding() && b.path.checkpoint.is_some()) else {
        let mut outcomes = Outcomes::default();
        emit(b, call.clone(), state, operands, result, &mut outcomes);
        return outcomes;
    };
    let known = &b.cx.inliner.sites[site as usize];
    let (origin, callee, result) = (known.origin(), known.callee, known.result);
    let arguments = operands[..operands.len() - usize::from(call.target == CallTarget::Indirect)].into();
    invoke(b, Invocation { origin, site: Some(site), callee, arguments, state, result, catches: call.catches })
}

fn dispatch(b: &mut Builder<'_>, call: Invocation, outcomes: &mut Outcomes) -> Option<()> {
    b.graph.origin = call.origin;
    match call.callee {
        Callee::Direct(method, _) => direct(b, call, method, outcomes),
        Callee::Virtual { method, interface, tested } => {
            receivers::dispatch(b, call, method, interface, tested, outcomes)
        }
        Callee::Adapter(method) => handles::adapt(b, call, method, outcomes),
        Callee::Handle(form) => handles::link(b, call, form, outcomes),
    }
}

fn direct(b: &mut Builder<'_>, mut call: Invocation, method: MethodId, outcomes: &mut Outcomes) -> Option<()> {
    let site = b.cx.inliner.place(b.cx.vm, &call, method, b.path.frequency);
    let info = b.cx.vm.method(method);
    let (mut may_inline, origin) = (true, call.origin);
    if let Some(intrinsic) = intrinsics::find(&b.cx, &info) {
        let expansion = intrinsic(&mut intrinsics::Expander { b, call: &call, method: &info, outcomes });
        if expansion != Some(intrinsics::Expansion::Declined) {
            b.cx.inliner.conclude(site, Decision::Intrinsic, Why::plain("intrinsic"));
            if expansion? == intrinsics::Expansion::Complete {
                return Some(());
            }
            may_inline = false;
        }
    }
    if may_inline && inline::decide(b, &call, site) {
        let types = info.method.types();
        call.arguments.truncate(types.parameters.len() + usize::from(!info.method.flags.is_static()));
        if !info.method.flags.is_static() {
            b.learn(call.arguments[0], Type::Reference(b.cx.instance_of(info.holder)));
        }
        let outer = b.cx.inliner.begin_inline(site, &b.graph);
        let mut inlined = parse::inline(b, site, &call.arguments, call.state, call.catches);
        b.cx.inliner.end_inline(site, outer, &b.graph);
        // A var handle's guard method may drop its target's result.
        let result = |(path, value)| (path, if call.result == Type::Void { NodeId::NONE } else { value });
        outcomes.returns.extend(inlined.returns.into_iter().map(result));
        outcomes.throws.append(&mut inlined.throws);
        b.graph.origin = origin;
        return Some(());
    }
    let constructs = info.method.is_constructor();
    make_call(b, &call, CallTarget::Direct(method), constructs, may_inline.then_some(site), outcomes)
}

fn make_call(
    b: &mut Builder<'_>,
    call: &Invocation,
    target: CallTarget,
    constructs: bool,
    site: Option<u32>,
    outcomes: &mut Outcomes,
) -> Option<()> {
    let node = Call { target, result: call.result.kind(), catches: call.catches, constructs, site };
    emit(b, Rc::new(node), call.state, &call.arguments, call.result, outcomes);
    Some(())
}

/// Ends the current path with an [`Op::Call`].
pub(crate) fn emit(
    b: &mut Builder<'_>,
    call: Rc<Call>,
    state: NodeId,
    arguments: &[NodeId],
    ty: Type,
    outcomes: &mut Outcomes,
) {
    let inputs: Arguments = [state].iter().chain(arguments).copied().collect();
    let catches = call.catches;
    if let Some(site) = call.site.filter(|_| b.cx.inliner.is_active()) {
        let facts = |&argument: &NodeId| {
            let depth = |class| 1 + b.cx.vm.class(class).depth;
            let known = b.reference(argument);
            u32::from(b.graph.as_constant(argument).is_some()) + u32::from(known.exact) + known.class.map_or(0, depth)
        };
        b.cx.inliner.note_knowledge(site, arguments.iter().map(facts).sum());
    }
    let mut result = b.append(Op::Call(call), &inputs, ty);
    if catches {
        let called = b.path.clone();
        let throwable = b.cx.vm.find_class(None, "java/lang/Throwable");
        let exception =
            b.append(Op::Caught, &[], Type::Reference(Reference { class: throwable, ..Reference::ANY.non_null() }));
        b.path.frequency *= sunda_ir::THROW_PROBABILITY;
        outcomes.throws.push((std::mem::replace(&mut b.path, called), exception));
        result = b.append(Op::Returned, &[], ty);
    }
    outcomes.returns.push((b.path.clone(), if ty == Type::Void { NodeId::NONE } else { result }));
}
