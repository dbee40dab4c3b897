//! Freeing optimized code, and clearing unloaded classes out of profiles, after a full collection.
//!
//! Neither code nor a profile keeps anything alive, or one hot library method would pin every class that it ever met.
//! Code holds its constants, and the keepers of its classes, in weak roots. It goes when one of them dies, or once it
//! is retired. Only a frame that is in the code, and a compilation that is queued or under way, hold on.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashSet;

use super::code::OptimizedCode;
use super::profile::{self, Profile};
use super::tiering::{self, Cause};
use super::{jit, options};
use crate::class::{Class, Method};
use crate::thread::Thread;

/// Visits the keepers of the classes that are waiting to be compiled.
pub fn visit_queued_classes(visit: &mut dyn FnMut(u32)) {
    let profiles = jit().queue.targets().into_iter().flat_map(|target| target.profile.path());
    profiles.for_each(|profile| visit(profile.method().holder().domain.keeper()));
}

pub fn free_dead_code(threads: &[Arc<Thread>]) {
    let mut running = FxHashSet::default();
    for thread in threads {
        thread.visit_frames(|frame, _| {
            running.extend(OptimizedCode::of(frame).map(|code| code.id));
            ControlFlow::Continue(())
        });
    }
    // What is written at exit describes retired code too.
    let keeps_retired = options().record.is_some() || options().dump_perf_map;
    let is_dead = |code: &mut &OptimizedCode| {
        let is_unused = code.retired.load(Relaxed) && !keeps_retired && !running.contains(&code.id);
        is_unused || code.needs.iter().any(|root| root.address() == 0)
    };
    let dead: Vec<_> = jit().installed.write().extract_if(.., is_dead).collect();
    if dead.is_empty() {
        return;
    }
    for code in &dead {
        tiering::retire(code, Cause::Blameless("a class or constant was collected"));
        code.invalid.store(true, Relaxed);
    }
    jit().assumptions.lock().forget_invalid_code();
    // SAFETY: no frame is in the code, and the tiers, the assumptions and the list have all let go of it.
    dead.into_iter().for_each(|code| unsafe { code.free() });
}

/// `classes` are all that there are, the dead ones too.
pub fn forget_dead_classes(classes: &[&'static Class]) {
    let own_profiles = classes.iter().flat_map(|class| &class.methods).filter_map(Profile::of);
    let freed_contexts = profile::forget_dead_classes(own_profiles);
    let is_dead = |method: &Method| method.holder().domain.is_dead();
    jit().failed.lock().retain(|speculation| {
        !is_dead(Method::at(speculation.method.0))
            && speculation.profile.is_none_or(|profile| !freed_contexts.contains(&Profile(profile.0)))
    });
}
