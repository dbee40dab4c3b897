//! The second tier: deciding what to optimize, running the optimizer, and leaving its code when it was wrong.
//!
//! ```text
//! baseline code --heat--> tiering --> queue --> compiler --> code --guard fails, class loads--> deoptimize
//!       |                    ^                     | reads the VM through `view`                    |
//!       +---> profile     sampler                  +--> assumptions                    baseline code <+
//! ```
//!
//! Locks here are never held across a safepoint. Where two are held, the queue's or the assumptions' comes first.

mod assumptions;
mod code;
mod compiler;
mod constants;
mod deoptimize;
mod log;
mod options;
mod profile;
mod queue;
mod reclaim;
mod recording;
mod sampler;
pub(crate) mod stress;
mod tiering;
mod view;

use std::sync::OnceLock;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashSet;
use sunda_ir::Speculation;
use sunda_record::Record;

pub(crate) use assumptions::class_defined;
pub(crate) use code::may_overflow;
pub(crate) use deoptimize::{allocate, return_to_invalid, speculation_failed};
pub use options::{JitOptions, Mode};
pub(crate) use profile::{Profile, new_context, profile_handle};
pub(crate) use reclaim::{forget_dead_classes, free_dead_code, visit_queued_classes};
pub(crate) use tiering::{MethodState, first_entry, hot_loop, hot_method};

use crate::machine::stubs;
use crate::object::Handle;
use crate::{field, vm};

/// The state of tiering in the whole VM.
pub struct Jit {
    created: Instant,
    queue: queue::Queue,
    /// All optimized code, in order of `id`.
    installed: RwLock<Vec<&'static code::OptimizedCode>>,
    assumptions: Mutex<assumptions::Assumptions>,
    /// The speculations that have failed, which are never made again.
    failed: Mutex<FxHashSet<Speculation>>,
    contexts: Mutex<profile::Contexts>,
    record: Mutex<Record>,
    rethrow_stub: OnceLock<u32>,
}

impl Default for Jit {
    fn default() -> Jit {
        let (queue, installed, assumptions, failed, contexts, record, rethrow_stub) = Default::default();
        Jit { created: Instant::now(), queue, installed, assumptions, failed, contexts, record, rethrow_stub }
    }
}

impl Jit {
    /// The class library has booted, and the program is about to start.
    pub fn start(&self) {
        recording::start();
        self.queue.open();
    }

    /// The process is about to end.
    pub fn finish(&self) {
        stress::optimize_all();
        log::finish();
        recording::finish();
    }

    /// Sets the target of a `CallSite`.
    pub fn retarget_call_site(&self, site: Handle, target: Option<Handle>) {
        site.set_object(field!("java/lang/invoke/CallSite", "target"), target);
        assumptions::call_site_changed(site);
    }

    /// A shared arena is closing: no optimized frame may go on trusting that it has checked one.
    pub fn forget_liveness_checks(&self) {
        assumptions::forget_liveness_checks();
    }

    fn rethrow_stub(&self) -> u32 {
        *self.rethrow_stub.get_or_init(|| stubs::generate_rethrow(&vm().code))
    }
}

fn jit() -> &'static Jit {
    &vm().jit
}

fn options() -> &'static JitOptions {
    &vm().options.jit
}
