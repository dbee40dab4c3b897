//! When a method is optimized, entered in mid-loop, and optimized again.
//!
//! Baseline code reports in now and then, and each report adds to its method's *heat*. A hot method is queued. If one
//! invocation keeps looping, the loop is compiled too, for on-stack replacement. Code whose speculation fails is
//! retired, and its method warms up again while its profile learns. Each retirement counts against the method, which
//! first loses the right to speculate and then stays in baseline code, so recompilation ends.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::*};

use parking_lot::{Mutex, MutexGuard};
use sunda_abi::frame::{self, UNCHECKED_FRAME_BYTES};
use sunda_abi::profile::{BACKEDGE_PERIOD, INVOCATION_PERIOD};
use sunda_classfile::{Bci, Kind};
use sunda_ir::ClassId;
use sunda_optimizer::ProfileRequest;

use super::code::OptimizedCode;
use super::profile::Profile;
use super::{Mode, jit, log, options, sampler};
use crate::class::{Class, Method};
use crate::object::Handle;
use crate::stack::Frame;
use crate::thread::Thread;

/// A backward jump adds one to a method's heat, and an invocation adds this.
const INVOCATION_HEAT: u64 = 8;
/// A method that hardly loops gets its heat in one piece at this invocation. Most of a small program's never do, and
/// so cost no [`Tier`] and no page of the snapshot.
const FIRST_REPORT: u32 = 16 * INVOCATION_PERIOD;
/// The heat at which a method is compiled.
const HOT: u64 = 20_000;
/// The backward jumps, with no report of an invocation among them, at which a loop is compiled.
const LONG_LOOP: u64 = 40_000;
/// The same for a frame that records into a calling context, whose root would rather have the full profile.
const LONG_LOOP_IN_CONTEXT: u32 = 1 << 21;
/// A method is only compiled as a whole once it has returned, most likely, and been called again.
const FEWEST_INVOCATIONS: u32 = 2;
/// Calling contexts are ready when every split site has made this many calls, or one has made many, or they have
/// gathered this much heat.
const ENOUGH_SPLIT_CALLS: u32 = 64;
const MANY_SPLIT_CALLS: u32 = 2_000;
const MOST_CONTEXT_HEAT: u64 = 30_000_000;
/// A calling context pauses after this many more invocations. It is a multiple of the period of reports.
const ENOUGH_CONTEXT_CALLS: u32 = 4096;
/// How often one method may have its profile split.
const MAX_SPLITS: u32 = 2;
/// After this many retirements a method is compiled without speculating, and after the second not at all.
const MAX_SPECULATIVE_RETIREMENTS: u32 = 12;
const MAX_RETIREMENTS: u32 = 24;
/// Each retirement doubles the heat that a method needs, this many times at most, so that it learns more meanwhile.
const MOST_HEAT_DOUBLINGS: u32 = 5;
/// How often the sampler must find a method in baseline code before it is compiled however rarely it is called.
const PROMOTING_SAMPLES: u32 = 3;
/// The invocations or backward jumps that such a method must still have made.
const PROMOTED_INVOCATIONS: u32 = 4;
const PROMOTED_BACKEDGES: u32 = 256;
/// The weight of samples at which hurried code is compiled in full. One in its callees weighs one, and one in itself more.
const TIME_TO_UPGRADE: u32 = 12;
const OWN_SAMPLE_WEIGHT: u32 = 4;

/// What to compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub profile: Profile,
    /// The loop to enter at, for on-stack replacement.
    pub osr_bci: Option<Bci>,
}

impl Target {
    pub fn method(self) -> &'static Method {
        self.profile.method()
    }
}

/// A method's place in the tiers. Most methods never need one.
#[derive(Default)]
pub struct MethodState(OnceLock<Box<Mutex<Tier>>>);

#[derive(Default)]
struct Tier {
    heat: u64,
    /// The backward jumps since the last report of invocations.
    looping: u64,
    samples: u32,
    /// The compilations that are queued or running: at most one of each kind.
    pending: Vec<Target>,
    /// The code in use.
    installed: Vec<&'static OptimizedCode>,
    /// What the optimizer has refused or failed to compile.
    refused: Vec<Target>,
    /// See [`classes_in_locals`].
    local_classes: Vec<Option<ClassId>>,
    /// The weight of the samples found in hurried code since the method's last mistake.
    hurried_time: u32,
    retirements: u32,
    splits: u32,
    /// While calling contexts are being recorded: each split site, and its count when it was split.
    splitting: Vec<(Bci, u32)>,
}

fn tier(method: &Method) -> MutexGuard<'_, Tier> {
    method.jit.0.get_or_init(Box::default).lock()
}

impl Tier {
    fn code(&self, target: Target) -> Option<&'static OptimizedCode> {
        self.installed.iter().copied().find(|code| code.target == target)
    }

    fn is_promoted(&self) -> bool {
        self.samples >= PROMOTING_SAMPLES
    }

    /// Whether the profile is worth compiling from.
    fn is_ready(&mut self, profile: Profile) -> bool {
        let calls = || self.splitting.iter().map(|&(bci, before)| profile.counts(bci)[0].wrapping_sub(before));
        if calls().all(|calls| calls >= ENOUGH_SPLIT_CALLS)
            || calls().any(|calls| calls >= MANY_SPLIT_CALLS)
            || self.heat >= MOST_CONTEXT_HEAT
        {
            self.splitting.clear();
        }
        self.splitting.is_empty()
    }

    fn wants_whole_method(&mut self, profile: Profile) -> bool {
        let invocations = profile.invocations().load(Relaxed);
        let is_hot = self.heat >= HOT << self.retirements.min(MOST_HEAT_DOUBLINGS) && invocations >= FEWEST_INVOCATIONS
            || self.is_promoted() && invocations >= PROMOTED_INVOCATIONS
            || options().mode == Mode::Eager;
        is_hot && self.is_ready(profile)
    }

    /// Marks a compilation as pending, and says whether it is new.
    fn claim(&mut self, target: Target) -> bool {
        let is_new = self.retirements < MAX_RETIREMENTS
            && self.code(target).is_none()
            && !self.refused.contains(&target)
            && self.pending.iter().all(|other| other.osr_bci.is_some() != target.osr_bci.is_some());
        if is_new {
            self.pending.push(target);
            target.profile.pause_contexts(true);
        }
        is_new
    }
}

/// Makes baseline code report at the next step of a counter.
fn report_next(counter: &AtomicU32, period: u32) {
    counter.fetch_or(period - 1, Relaxed);
}

/// [`Helper::Compile`](sunda_abi::Helper::Compile): where the first call of a method goes.
pub fn first_entry(method: &'static Method) -> u64 {
    let baseline = method.baseline();
    if options().mode == Mode::Eager {
        report_next(Profile(baseline.profile).invocations(), INVOCATION_PERIOD);
    }
    method.header().entry.load(Acquire)
}

/// Adds heat to a profile's root, and compiles that if it is time.
fn warm(profile: Profile, heat: u64) {
    let target = Target { profile: profile.root(), osr_bci: None };
    let mut tier = tier(target.method());
    tier.heat += heat;
    // A root that waits in a loop for its contexts may go round it too slowly to notice that they are ready.
    if profile.is_context() && !tier.splitting.is_empty() && tier.is_ready(target.profile) {
        report_next(target.profile.backedges(), BACKEDGE_PERIOD);
    }
    let is_due = target.method().info.code.is_some() && tier.wants_whole_method(target.profile) && tier.claim(target);
    drop(tier);
    if is_due {
        submit(target);
    }
}

fn submit(target: Target) {
    if options().mode == Mode::Batch && tier(target.method()).heat >= HOT {
        sampler::sample_own_stack();
    }
    jit().queue.submit(target);
}

/// [`Helper::HotMethod`](sunda_abi::Helper::HotMethod)
pub fn hot_method(profile: Profile) {
    let is_lukewarm = options().mode == Mode::Background
        && !profile.is_context()
        && profile.backedges().load(Relaxed) < BACKEDGE_PERIOD;
    let invocations = match profile.invocations().load(Relaxed) {
        ..FIRST_REPORT if is_lukewarm => return,
        FIRST_REPORT if is_lukewarm => FIRST_REPORT,
        _ => INVOCATION_PERIOD,
    };
    if jit().queue.is_open() {
        tier(profile.method()).looping = 0;
        if profile.is_context() && profile.invocations().load(Relaxed).is_multiple_of(ENOUGH_CONTEXT_CALLS) {
            profile.pause_caller();
        }
        warm(profile, u64::from(invocations) * INVOCATION_HEAT);
    }
}

/// [`Helper::HotLoop`](sunda_abi::Helper::HotLoop). There must be no safepoint between its return and the code.
pub fn hot_loop(thread: &Thread, profile: Profile) -> Option<u32> {
    if !jit().queue.is_open() {
        return None;
    }
    let bci = thread.find_activation(Some)?.bci;
    warm(profile, BACKEDGE_PERIOD.into());
    let (target, method) = (Target { profile, osr_bci: Some(bci) }, profile.method());
    let frame = Frame::calling_helper(thread);
    if wants_loop(target) {
        tier(method).local_classes = local_classes(&frame, method, bci);
        submit(target);
    }
    let code = tier(method).code(target)?;
    // The code takes over locks, so its stack check must not fail.
    if frame.rbp - (UNCHECKED_FRAME_BYTES as usize) < thread.true_stack_limit() {
        return None;
    }
    let locals = method.info.code.as_ref().map_or(0, |code| code.max_locals);
    let offsets = std::iter::once(frame::LOCKED_OBJECT).chain((0..locals).map(frame::slot));
    let mut buffer = thread.transfer_buffer.borrow_mut();
    buffer.clear();
    // SAFETY: the frame is a baseline frame of `method`, so it has these words.
    buffer.extend(offsets.map(|offset| unsafe { *frame.at::<u64>(offset) }));
    thread.block.osr_buffer.set(buffer.as_ptr() as usize);
    Some(code.address)
}

/// The class of the object in each live local of a baseline frame.
fn local_classes(frame: &Frame, method: &'static Method, bci: Bci) -> Vec<Option<ClassId>> {
    let kinds = method.flow().live_kinds_at(method.file(), method.info, bci).locals;
    let class = |(local, kind)| {
        // SAFETY: the flow analysis shows that the slot holds a reference, so it is one of the frame's roots.
        let object =
            (kind == Some(Kind::Reference)).then(|| unsafe { Handle::from_slot(frame.at(frame::slot(local))) });
        // Nothing keeps any other class loaded until the compilation starts.
        let outlasts =
            |class: &&Class| class.domain.is_permanent() || std::ptr::eq(class.domain, method.holder().domain);
        object.flatten().map(Handle::class).filter(outlasts).map(|class| ClassId(class.address()))
    };
    (0..).zip(kinds).map(class).collect()
}

/// What the locals held when the method's pending on-stack replacement was asked for.
pub fn classes_in_locals(method: &Method) -> Vec<Option<ClassId>> {
    tier(method).local_classes.clone()
}

fn wants_loop(target: Target) -> bool {
    let profile = target.profile;
    let mut tier = tier(target.method());
    let is_long = if profile.is_context() {
        profile.backedges().load(Relaxed) >= LONG_LOOP_IN_CONTEXT
    } else {
        tier.looping += u64::from(BACKEDGE_PERIOD);
        // While the whole method is on its way, a loop that ends soon will not need code of its own.
        let trips = profile.backedges().load(Relaxed) / profile.invocations().load(Relaxed).max(1);
        let ends_soon = !tier.pending.is_empty() && u64::from(trips) < LONG_LOOP;
        let is_promoted = tier.is_promoted() && profile.invocations().load(Relaxed) < PROMOTED_INVOCATIONS;
        (tier.looping >= LONG_LOOP && !ends_soon || is_promoted) && tier.is_ready(profile)
    };
    is_long && tier.claim(target)
}

/// Takes note that time is passing in or beneath a baseline frame. Returns what to compile, if anything.
pub fn sampled(profile: Profile) -> Option<Target> {
    let target = Target { profile, osr_bci: None };
    let mut tier = tier(target.method());
    tier.samples += 1;
    if !tier.is_promoted() || options().waits() {
        return None;
    }
    let may_loop_long = profile.invocations().load(Relaxed) < PROMOTED_INVOCATIONS && tier.refused.is_empty();
    if may_loop_long && profile.backedges().load(Relaxed) >= PROMOTED_BACKEDGES {
        report_next(profile.backedges(), BACKEDGE_PERIOD);
    }
    (tier.wants_whole_method(profile) && tier.claim(target)).then_some(target)
}

/// A queued compilation's heat, which keeps rising for as long as baseline code is doing its work.
pub fn heat(target: Target) -> u64 {
    tier(target.profile.root().method()).heat
}

/// Whether a compilation may hurry when the compiler is short of time.
pub fn may_hurry(target: Target) -> bool {
    options().mode == Mode::Background && tier(target.method()).hurried_time < TIME_TO_UPGRADE
}

/// Takes note that time is passing in hurried code, `depth` frames from the top of a stack. Once it has used enough it
/// is retired, to be compiled in full, and the frames that are in it leave. The world must be stopped.
pub fn sampled_hurried(code: &OptimizedCode, depth: usize) {
    let method = code.target.method();
    // A thread stops on entry to a method, so the time may be its caller's.
    tier(method).hurried_time += if depth < 2 { OWN_SAMPLE_WEIGHT } else { 1 };
    if !may_hurry(code.target) {
        retire(code, Cause::Blameless("hot enough to compile in full"));
        code.patch_return_points();
        tier(method).samples = PROMOTING_SAMPLES;
    }
}

/// Whether a compilation may speculate, and whether it may ask for calling contexts.
pub fn permissions(target: Target) -> (bool, bool) {
    let tier = tier(target.method());
    let may_split = tier.splits < MAX_SPLITS && !target.profile.is_context() && options().mode != Mode::Eager;
    (tier.retirements < MAX_SPECULATIVE_RETIREMENTS, may_split)
}

/// Starts recording the calling contexts that a compilation asked for, and says whether the method must wait for any.
/// It may have been queued before another of its compilations asked.
pub fn split(target: Target, requests: &[ProfileRequest]) -> bool {
    let is_new = |request: &&ProfileRequest| request.profile.0 == target.profile.0 && target.profile.split(request.bci);
    let sites: Vec<_> = requests.iter().filter(is_new).map(|it| (it.bci, target.profile.counts(it.bci)[0])).collect();
    let mut tier = tier(target.method());
    tier.splits += u32::from(!sites.is_empty());
    tier.splitting.extend(&sites);
    let waits = !tier.splitting.is_empty() && !target.profile.is_context();
    if waits {
        target.profile.pause_contexts(false);
    }
    waits
}

/// Puts code to use.
pub fn activate(code: &'static OptimizedCode) {
    let method = code.target.method();
    let mut tier = tier(method);
    tier.installed.push(code);
    if code.target.osr_bci.is_none() {
        method.header().entry.store(code.address.into(), Release);
    }
}

/// Ends a pending compilation. A refused one is not tried again.
pub fn finish(target: Target, refused: bool) {
    let mut tier = tier(target.method());
    tier.pending.retain(|&other| other != target);
    if refused {
        tier.refused.push(target);
        target.profile.join();
    }
}

/// Why code is retired.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// It took something for granted that was not so, which counts against its method.
    Mistaken(&'a str),
    Blameless(&'a str),
}

/// Stops new calls from entering the code. Frames that are in it already carry on.
pub fn retire(code: &OptimizedCode, cause: Cause<'_>) {
    let (method, profile) = (code.target.method(), code.target.profile);
    let mut tier = tier(method);
    if code.retired.swap(true, Relaxed) {
        return;
    }
    tier.installed.retain(|other| other.id != code.id);
    if code.target.osr_bci.is_none() {
        method.header().entry.store(method.baseline().code.entry().into(), Release);
    }
    if matches!(cause, Cause::Mistaken(_)) {
        (tier.retirements, tier.hurried_time) = (tier.retirements + 1, 0);
    }
    (tier.heat, tier.looping, tier.samples) = (HOT, LONG_LOOP / 2, 0);
    if tier.retirements >= MAX_RETIREMENTS {
        profile.join();
    }
    profile.pause_contexts(false);
    drop(tier);
    let (Cause::Mistaken(why) | Cause::Blameless(why)) = cause;
    log::retired(code, why);
}
