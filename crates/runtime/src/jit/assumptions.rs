//! The facts that installed code relies on, and invalidating it when one stops being true.
//!
//! A change is made first and checked against this table afterwards, under its lock; installing checks and registers
//! under the same lock. So either the change finds the code, or the code is never installed.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use sunda_optimizer::Assumption;

use super::code::OptimizedCode;
use super::constants::Constants;
use super::{jit, tiering};
use crate::class::{Class, Method};
use crate::object::{Handle, WeakRoot};
use crate::{field, vm};

struct UniqueTarget {
    method: &'static Method,
    target: &'static Method,
    code: &'static OptimizedCode,
}

#[derive(Default)]
pub struct Assumptions {
    /// By the class whose subclasses must all select the target.
    unique_targets: FxHashMap<u32, Vec<UniqueTarget>>,
    /// By the identity hash of the call site.
    call_sites: FxHashMap<i32, Vec<(WeakRoot, &'static OptimizedCode)>>,
}

/// What a call of `method` runs on an instance of `class`, unless it throws.
pub fn selected(class: &Class, method: &'static Method) -> Option<&'static Method> {
    class.select(method).filter(|target| target.fault.is_none() && !target.is_abstract())
}

/// The one method that all loaded concrete subclasses of `class` select for `method`.
pub fn unique_target(class: &'static Class, method: &'static Method) -> Option<&'static Method> {
    let (mut unique, mut pending) = (None, vec![class]);
    while let Some(class) = pending.pop() {
        if !class.flags.is_abstract() {
            let target = selected(class, method)?;
            if *unique.get_or_insert(target) != target {
                return None;
            }
        }
        pending.extend(class.direct_subtypes());
    }
    unique
}

impl Assumptions {
    /// Registers `code`, unless one of its assumptions no longer holds. The thread must be running.
    pub fn add(&mut self, code: &'static OptimizedCode, assumptions: &[Assumption], constants: &Constants) -> bool {
        let holds = |assumption: &Assumption| match *assumption {
            Assumption::UniqueTarget { class, method, target } => {
                unique_target(Class::at(class.0), Method::at(method.0)) == Some(Method::at(target.0))
            }
            Assumption::CallSiteTarget { call_site, target } => {
                constants.get(call_site).get_object(field!("java/lang/invoke/CallSite", "target"))
                    == Some(constants.get(target))
            }
        };
        if !assumptions.iter().all(holds) {
            return false;
        }
        for assumption in assumptions {
            match *assumption {
                Assumption::UniqueTarget { class, method, target } => {
                    let entry = UniqueTarget { method: Method::at(method.0), target: Method::at(target.0), code };
                    self.unique_targets.entry(class.0).or_default().push(entry);
                }
                Assumption::CallSiteTarget { call_site, .. } => {
                    let call_site = constants.get(call_site);
                    let entry = (WeakRoot::new(call_site), code);
                    self.call_sites.entry(call_site.identity_hash()).or_default().push(entry);
                }
            }
        }
        true
    }

    pub fn forget_invalid_code(&mut self) {
        self.unique_targets.values_mut().for_each(|entries| entries.retain(|entry| is_valid(entry.code)));
        self.call_sites.values_mut().for_each(|entries| entries.retain(|entry| is_valid(entry.1)));
        self.unique_targets.retain(|_, entries| !entries.is_empty());
        self.call_sites.retain(|_, entries| !entries.is_empty());
    }
}

fn is_valid(code: &OptimizedCode) -> bool {
    !code.invalid.load(Ordering::Relaxed)
}

/// Invalidates the code that assumed there was no class like this one. No instance of it exists yet.
pub fn class_defined(class: &'static Class) {
    if class.flags.is_abstract() {
        return;
    }
    let mut broken = Vec::new();
    let mut assumptions = jit().assumptions.lock();
    for superclass in class.lineage() {
        if let Some(entries) = assumptions.unique_targets.get_mut(&superclass.address()) {
            entries.retain(|entry| is_valid(entry.code));
            let wrong = entries.iter().filter(|entry| selected(class, entry.method) != Some(entry.target));
            broken.extend(wrong.map(|entry| entry.code));
        }
    }
    drop(assumptions);
    invalidate(&broken, "a class was loaded");
}

/// Invalidates the code that assumed the old target of a `CallSite`, whose new one has been stored.
pub fn call_site_changed(call_site: Handle) {
    let mut broken = Vec::new();
    let mut assumptions = jit().assumptions.lock();
    if let Some(entries) = call_site.assigned_hash().and_then(|hash| assumptions.call_sites.get_mut(&hash)) {
        entries.retain(|entry| is_valid(entry.1));
        broken.extend(entries.iter().filter(|entry| entry.0.get() == Some(call_site)).map(|entry| entry.1));
    }
    drop(assumptions);
    invalidate(&broken, "a call site was retargeted");
}

/// Deoptimizes the frames that may have checked an arena before it was closed, and would not check again. A call
/// forgets such checks, so only the top frame of a stack can be one.
pub fn forget_liveness_checks() {
    vm().world.stop(|threads| {
        for thread in threads {
            thread.visit_frames(|frame, _| {
                if let Some(code) = OptimizedCode::of(frame).filter(|code| code.checks_liveness) {
                    tiering::retire(code, tiering::Cause::Blameless("a shared arena was closed"));
                    code.patch_return_points();
                }
                ControlFlow::Break(())
            });
        }
    });
}

fn invalidate(broken: &[&'static OptimizedCode], why: &str) {
    if !broken.is_empty() {
        broken.iter().for_each(|code| tiering::retire(code, tiering::Cause::Mistaken(why)));
        // Another thread may stop the world first, and free some of this code.
        let ids: Vec<u32> = broken.iter().map(|code| code.id).collect();
        vm().world.stop(|_| {
            let installed = jit().installed.read();
            let positions = ids.iter().filter_map(|id| installed.binary_search_by_key(id, |code| code.id).ok());
            positions.for_each(|position| installed[position].patch_return_points());
        });
    }
}
