//! Devirtualization: by the receiver's exact type, by the class hierarchy, or by testing for the classes profiled.

use sunda_ir::{CallTarget, ClassId, MethodId, Reason};
use sunda_record::{Binding, Decision};

use super::{Callee, Invocation, Outcomes};
use crate::Assumption;
use crate::builder::Builder;
use crate::inline::{self, Why};

/// A class that a site has seen, its share of the receivers, and the method that it selects.
type Target = (ClassId, f32, MethodId);

pub(super) fn dispatch(
    b: &mut Builder<'_>,
    mut call: Invocation,
    method: MethodId,
    interface: Option<ClassId>,
    tested: bool,
    outcomes: &mut Outcomes,
) -> Option<()> {
    if let Some(callee) = bind(b, &call, method, interface) {
        return super::dispatch(b, Invocation { callee, ..call }, outcomes);
    }
    let site = b.cx.inliner.place(b.cx.vm, &call, method, b.path.frequency);
    if !tested {
        let (targets, complete) = choose_targets(b, &call, site, method, interface);
        if !targets.is_empty() {
            b.cx.inliner.note_progress();
            b.cx.inliner.conclude(site, Decision::Removed, Why::plain("replaced by tests of the receiver"));
            test_targets(b, &call, site, &targets, complete, outcomes)?;
            call.callee = Callee::Virtual { method, interface, tested: true };
            call.site = Some(site);
            b.cx.inliner.place(b.cx.vm, &call, method, b.path.frequency);
            b.cx.inliner.conclude(site, Decision::Refused, Why::plain("the receivers that are not tested for"));
        }
    }
    super::make_call(b, &call, CallTarget::Dispatch { method, interface }, false, Some(site), outcomes)
}

fn select(b: &Builder<'_>, class: ClassId, method: MethodId, interface: Option<ClassId>) -> Option<MethodId> {
    let vm = b.cx.vm;
    let fits = interface.into_iter().chain([vm.method(method).holder]).all(|supertype| vm.is_subtype(class, supertype));
    fits.then(|| vm.select(class, method))?
}

/// The target, if no test is needed to know it.
fn bind(b: &mut Builder<'_>, call: &Invocation, method: MethodId, interface: Option<ClassId>) -> Option<Callee> {
    let (vm, receiver) = (b.cx.vm, b.reference(call.arguments[0]));
    if let Some(class) = receiver.exact_class() {
        return Some(Callee::Direct(select(b, class, method, interface)?, Binding::ExactType));
    }
    let holder = vm.method(method).holder;
    let class = receiver.class.filter(|&class| vm.is_subtype(class, holder)).unwrap_or(holder);
    let info = vm.class(class);
    let fits =
        !info.is_interface && info.element.is_none() && interface.is_none_or(|named| vm.is_subtype(class, named));
    let target = (fits && b.cx.request.speculate).then(|| vm.unique_target(class, method))??;
    b.cx.assume(Assumption::UniqueTarget { class, method, target });
    Some(Callee::Direct(target, Binding::Hierarchy))
}

/// The classes to test for, commonest first, and whether they are all that the site has seen.
fn choose_targets(
    b: &mut Builder<'_>,
    call: &Invocation,
    site: u32,
    method: MethodId,
    interface: Option<ClassId>,
) -> (Vec<Target>, bool) {
    let (vm, known) = (b.cx.vm, b.reference(call.arguments[0]).class);
    let caller = &b.cx.inliner.sites[call.origin.scope as usize];
    let mut profile = caller.profile.map(|profile| vm.types(profile, call.origin.bci.into())).unwrap_or_default();
    // What the receiver cannot be here came from other callers.
    profile.rows.retain(|(class, _)| known.is_none_or(|known| vm.is_subtype(*class, known)));
    profile.rows.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let total = profile.total();
    let shares: Vec<(ClassId, f32)> =
        profile.rows.iter().map(|&(class, count)| (class, count as f32 / total as f32)).collect();
    let polymorphic = shares.len() > 1 || profile.others > 0;
    b.cx.inliner.sites[site as usize].receivers = shares.clone();
    let refuse = |b: &mut Builder<'_>, why| {
        b.cx.inliner.conclude(site, Decision::Refused, Why::plain(why));
        (Vec::new(), false)
    };
    if total == 0 {
        return refuse(b, "no receiver was profiled");
    }
    if polymorphic && b.cx.inliner.postpones_polluted(call.origin, b.path.frequency) {
        return refuse(b, "the profile mixes several callers");
    }
    let count = b.cx.inliner.policy.receivers(&shares.iter().map(|share| share.1).collect::<Vec<_>>());
    let mut targets: Vec<Target> = Vec::new();
    for &(class, share) in &shares[..count] {
        let target = select(b, class, method, interface);
        // A test that only leads to a direct call is no quicker than dispatch, unless it is the only one.
        targets.extend(
            target.filter(|&it| !polymorphic || inline::is_promising(b, call, it, share)).map(|it| (class, share, it)),
        );
    }
    if targets.is_empty() {
        return refuse(b, if count == 0 { "virtual call" } else { "no receiver's method would be inlined" });
    }
    // A call that has had one receiver in each of its method's few runs has little more to show. A rare one in a
    // busy method might, but in a loop the bet is worth making: a call that is left keeps every load there.
    let caller = &b.cx.inliner.sites[call.origin.scope as usize];
    let (runs, enough) = (caller.profile.map_or(0, |profile| vm.invocations(profile)), b.cx.options.mature_count);
    let is_settled = || total >= runs.into() || runs >= enough && b.trips > 1.0 && !b.cx.inliner.hurries();
    let mature = total >= enough.into() || !polymorphic && is_settled();
    let complete = targets.len() == shares.len() && profile.others == 0 && mature;
    (targets, complete)
}

/// Calls each target behind a test of its class. The path that is left, if any, is for every other class.
fn test_targets(
    b: &mut Builder<'_>,
    call: &Invocation,
    site: u32,
    targets: &[Target],
    complete: bool,
    outcomes: &mut Outcomes,
) -> Option<()> {
    let mut untested = 1.0;
    for (position, &(class, share, target)) in targets.iter().enumerate() {
        b.graph.origin = call.origin;
        let matches = b.has_class(call.arguments[0], class);
        let bet = b.speculate(Reason::TypeProfile).filter(|_| complete && position + 1 == targets.len());
        let [hit, miss] = b.branch_or_guard(matches, share / untested, bet);
        untested = f32::max(untested - share, f32::EPSILON);
        if b.resume(hit).is_some() {
            let mut bound = Invocation { site: None, callee: Callee::Direct(target, Binding::Guarded), ..call.clone() };
            let placed = b.cx.inliner.place(b.cx.vm, &bound, target, b.path.frequency);
            b.cx.inliner.sites[placed as usize].receivers = b.cx.inliner.sites[site as usize].receivers.clone();
            bound.site = Some(placed);
            super::dispatch(b, bound, outcomes);
        }
        b.resume(miss)?;
    }
    b.graph.origin = call.origin;
    Some(())
}
