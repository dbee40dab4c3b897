//! Ways to make the JIT do often what it otherwise does rarely, for testing it.

use std::cell::RefCell;

use sunda_classfile::Instruction;

use super::compiler::is_chosen;
use super::profile::Profile;
use super::tiering::Target;
use super::{jit, options};
use crate::class::Method;
use crate::link::{Site, constant_value};
use crate::object::Handle;
use crate::vm;

/// Under `--stress=deopt`, one in this many guards fails.
const GUARDS_PER_FAILURE: u32 = 500;

/// [`Leaf::ShouldStress`](sunda_abi::Leaf::ShouldStress)
pub extern "C" fn should_fail_guard() -> i32 {
    thread_local!(static RANDOM: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) });
    RANDOM.with_borrow_mut(|random| random.u32(..GUARDS_PER_FAILURE) == 0).into()
}

/// `--optimize-all`: compiles the chosen methods of every class that has been loaded and can be linked.
pub fn optimize_all() {
    let patterns = &options().optimize_all;
    if patterns.is_empty() || !jit().queue.is_open() {
        return;
    }
    let classes = vm().classes.lock().clone();
    for method in classes.into_iter().flat_map(|class| &class.methods) {
        let is_linked = || Handle::scope(|| method.holder().link().map_err(|thrown| thrown.catch()).is_ok());
        if method.info.code.is_some() && is_chosen(patterns, method) && is_linked() {
            resolve_references(method);
            jit().queue.submit(Target { profile: Profile(method.baseline().profile), osr_bci: None });
        }
    }
}

/// The optimizer would stop at the first instruction that has never been resolved.
fn resolve_references(method: &'static Method) {
    use Instruction::*;
    for (bci, instruction) in method.info.code.iter().flat_map(|code| code.instructions()) {
        let resolve = || match instruction {
            LoadConstant { index, .. } => constant_value(method.holder(), index).map(drop),
            GetField(_)
            | PutField(_)
            | GetStatic(_)
            | PutStatic(_)
            | Invoke(..)
            | CheckCast(_)
            | InstanceOf(_)
            | New(_)
            | NewReferenceArray(_)
            | NewMultiArray { .. } => Site { method, bci, instruction }.resolve().map(drop),
            _ => Ok(()),
        };
        Handle::scope(|| _ = resolve().map_err(|thrown| thrown.catch()));
    }
}
