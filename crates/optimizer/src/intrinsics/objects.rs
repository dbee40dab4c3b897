//! What `Object`, `Reference`, `Thread` and `Reflection` ask of the VM.

use sunda_abi::object;
use sunda_classfile::Annotations;
use sunda_ir::{
    Access, BinaryOp, ClassPart, Comparison, Constant, Indexing, Location, MemoryOrder, NodeId, Nullness, Op, Reason,
    Reference, Storage, Type,
};

use super::{DECLINED, Expander, Expansion};
use crate::Initialization;
use crate::builder::Address;

const NULL_PROBABILITY: f32 = 0.05;
const UNHASHED_PROBABILITY: f32 = 0.0005;

impl Expander<'_, '_> {
    /// Returns `if_null` on the path where a value is null, and goes on along the other.
    pub(super) fn unless_null(&mut self, value: NodeId, if_null: NodeId) -> Option<()> {
        let is_null = self.b.is_null(value);
        self.answer_if(is_null, NULL_PROBABILITY, |_| Some(if_null))
    }
}

pub(super) fn get_class(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let class = x.b.class_of(x.argument(0));
    let mirror = x.b.class_part(ClassPart::Mirror, class);
    x.give(mirror)
}

/// Reads the hash from the mark, and leaves the first call for each object to the VM.
pub(super) fn identity_hash(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (object, zero) = (x.argument(0), x.b.graph.int(0));
    x.unless_null(object, zero)?;
    let access =
        Access { location: Location::Any, storage: Storage::Int, indexing: Indexing::None, offset: object::MARK };
    let mark = x.b.load(Address::field(access, object), MemoryOrder::Plain)?;
    let hash = x.b.graph.binary_with(BinaryOp::UnsignedShiftRight, mark, object::HASH_SHIFT.into());
    let unhashed = x.b.compare(Comparison::Equal, hash, zero);
    let [slow, fast] = x.b.branch(unhashed, UNHASHED_PROBABILITY);
    x.outcomes.returns.extend(fast.map(|path| (path, hash)));
    x.b.resume(slow).map(|()| Expansion::Partial)
}

pub(super) fn current_thread(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let ty = Type::Reference(Reference { class: Some(x.method.holder), exact: false, nullness: Nullness::Never });
    let thread = x.b.graph.unique(Op::CurrentThread, &[], ty);
    x.give(thread)
}

/// The collector may clear a referent at any safepoint, so each call reads it afresh.
pub(super) fn refers_to(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(field) = x.b.cx.boot_field("java/lang/ref/Reference", "referent") else { return DECLINED };
    let referent = x.b.load(Address::field(field, x.argument(0)), MemoryOrder::Opaque)?;
    let is_same = x.b.compare(Comparison::Equal, referent, x.argument(1));
    x.give(is_same)
}

pub(super) fn keep_alive(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    x.effect(Op::KeepAlive, &[x.argument(0)])
}

pub(super) fn is_constant(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let answer = match x.b.graph.as_constant(x.argument(0)) {
        Some(_) => x.b.graph.int(1),
        None => x.b.graph.unique(Op::IsConstant, &[x.argument(0)], Type::BOOLEAN),
    };
    x.give(answer)
}

/// A `guardWithTest` counts its test's outcomes in an array of its own, since its code is shared with all the others.
pub(super) fn profile_boolean(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (vm, outcome) = (x.b.cx.vm, x.argument(0));
    let Some(counters) = x.b.graph.as_object(x.argument(1)).filter(|&it| vm.array_length(it) == 2) else {
        return DECLINED;
    };
    let count = |outcome: u32| vm.read(Some(counters), object::ARRAY_DATA as u32 + 4 * outcome, Storage::Int);
    let only = match [0, 1].map(count) {
        [Constant::Int(0), Constant::Int(1..)] => true,
        [Constant::Int(1..), Constant::Int(0)] => false,
        _ => return x.give(outcome),
    };
    if !x.b.cx.request.speculate || x.b.outcome(outcome).is_some() {
        return x.give(outcome);
    }
    // This bet may be made again after it has failed for another handle: the failure changes that handle's counts.
    let (bet, is_false) =
        (x.b.cx.speculation(x.call.origin, Reason::Intrinsic), x.b.compare_with(Comparison::Equal, outcome, 0));
    x.b.guard(is_false, !only, bet)?;
    let outcome = x.b.graph.int(only.into());
    x.give(outcome)
}

pub(super) fn allocate_instance(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(class) = x.b.class_behind(x.argument(1)).and_then(|class| x.b.as_class(class)) else { return DECLINED };
    let info = x.b.cx.vm.class(class);
    let concrete = !info.is_abstract && !info.is_interface && info.element.is_none() && info.name != "java/lang/Class";
    if !concrete || info.initialization != Initialization::Done {
        return DECLINED;
    }
    let instance = x.b.allocate(class);
    x.give(instance)
}

/// The class that called the caller-sensitive method, when that call was inlined too.
pub(super) fn caller_class(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (cx, vm) = (&x.b.cx, x.b.cx.vm);
    let caller = {
        let mut frames = cx.inliner.ancestry(x.call.origin.scope).map(|site| site.method);
        let asker = frames.next().filter(|&asker| cx.has_annotation(&vm.method(asker), Annotations::CALLER_SENSITIVE));
        asker.and_then(|_| frames.find(|&frame| !vm.is_call_machinery(frame)))
    };
    let Some(caller) = caller else { return DECLINED };
    let mirror = x.b.constant(Constant::Object(vm.mirror(vm.method(caller).holder)));
    x.give(mirror)
}
