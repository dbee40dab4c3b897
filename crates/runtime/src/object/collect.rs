//! Running the collector: stopping the world, and telling the heap where the roots are.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};
use sunda_heap::{ReferenceLayout, Request, Roots};

use super::Handle;
use crate::thread::Thread;
use crate::{class, field, jit, output, vm};

/// Under `--stress=gc`, one in this many of the runtime's allocations collects first, and one in this many of those
/// collections is full.
const STRESS_PERIOD: u64 = 61;
/// A new buffer stands for this many allocations, since compiled code fills it unseen.
const STRESS_PER_BUFFER: u64 = 20;
/// The period grows by one after this many collections, so that a long run ends.
const STRESS_BACKOFF: u64 = 4;

static COLLECTIONS: AtomicU64 = AtomicU64::new(0);

/// The `Reference`s that the collector has cleared, until the class library's handler thread takes them.
#[derive(Default)]
pub struct PendingReferences {
    head: AtomicU32,
    lock: Mutex<()>,
    grown: Condvar,
}

impl PendingReferences {
    pub fn is_empty(&self) -> bool {
        self.head.load(Ordering::Relaxed) == 0
    }

    /// The first of the list, which becomes empty.
    pub fn take(&self) -> Option<Handle> {
        Handle::from_address(self.head.swap(0, Ordering::Relaxed))
    }

    /// Blocks while the list is empty.
    pub fn wait(&self) {
        Thread::current().blocking(|| self.grown.wait_while(&mut self.lock.lock(), |()| self.is_empty()));
    }
}

struct StoppedWorld<'a>(&'a [Arc<Thread>]);

impl Roots for StoppedWorld<'_> {
    fn visit_strong(&mut self, visit: &mut dyn FnMut(*mut u32)) {
        for thread in self.0 {
            thread.visit_roots(visit);
            thread.visit_frames(|frame, code| {
                code.visit_roots(frame, visit);
                ControlFlow::Continue(())
            });
        }
    }

    fn visit_held(&mut self, visit: &mut dyn FnMut(u32)) {
        vm().roots.visit_arrays(visit);
        jit::visit_queued_classes(visit);
        for thread in self.0 {
            thread.visit_frames(|_, code| {
                code.visit_held(visit);
                ControlFlow::Continue(())
            });
        }
    }

    fn visit_weak_arrays(&mut self, visit: &mut dyn FnMut(u32)) {
        vm().weak_roots.visit_arrays(visit);
    }

    fn reference_layout(&self) -> ReferenceLayout {
        let referent = field!("java/lang/ref/Reference", "referent");
        ReferenceLayout { referent, discovered: field!("java/lang/ref/Reference", "discovered") }
    }

    fn pending_references(&mut self) -> *mut u32 {
        vm().pending_references.head.as_ptr()
    }
}

/// How many collections there have been.
pub(super) fn count() -> u64 {
    COLLECTIONS.load(Ordering::Relaxed)
}

/// Collects so that `bytes` can be allocated, unless another thread has since [`count`] gave `seen`. Returns whether
/// trying again is worth while.
pub(super) fn make_room(bytes: u64, seen: u64) -> bool {
    vm().world
        .stop(|threads| count() != seen || collect(threads, Request { bytes_wanted: bytes, ..Request::default() }))
}

/// `System.gc`
pub fn collect_everything() {
    vm().world.stop(|threads| collect(threads, Request { full: true, ..Request::default() }));
}

/// Frees all that can be, for when something other than the heap has run out.
pub(crate) fn collect_clearing_soft_references() {
    vm().world.stop(|threads| collect(threads, Request { full: true, clear_soft_references: true, bytes_wanted: 0 }));
}

pub(super) fn stress(bytes: u64) {
    static ALLOCATIONS: AtomicU64 = AtomicU64::new(1);
    let weight = if bytes > Thread::current().buffered_bytes() { STRESS_PER_BUFFER } else { 1 };
    if ALLOCATIONS.fetch_add(weight, Ordering::Relaxed) >= STRESS_PERIOD + count() / STRESS_BACKOFF {
        ALLOCATIONS.store(0, Ordering::Relaxed);
        vm().world.stop(|threads| {
            collect(threads, Request { full: count().is_multiple_of(STRESS_PERIOD), ..Request::default() })
        });
    }
}

fn collect(threads: &[Arc<Thread>], request: Request) -> bool {
    let vm = vm();
    threads.iter().for_each(|thread| thread.retire_buffer());
    let before = vm.heap.statistics();
    // SAFETY: the world is stopped, its buffers are retired, and `StoppedWorld` reports every root.
    let outcome = unsafe { vm.heap.collect(request, &mut StoppedWorld(threads)) };
    if outcome.full {
        class::unload(threads);
    }
    let number = COLLECTIONS.fetch_add(1, Ordering::Relaxed);
    if vm.options.stress_collector {
        // SAFETY: the world is still stopped.
        unsafe { vm.heap.verify(&mut StoppedWorld(threads)) }.expect("the heap is sound after a collection");
    }
    if outcome.references_pending {
        let _waiter_is_asleep_or_will_look = vm.pending_references.lock.lock();
        vm.pending_references.grown.notify_all();
    }
    if vm.options.log_collections {
        let after = vm.heap.statistics();
        let (kind, pause) = (if outcome.full { "Full" } else { "Young" }, after.pause_time - before.pause_time);
        let [from, to, committed] = [before.used, after.used, after.committed].map(|bytes| bytes >> 20);
        output::print(format_args!(
            "[gc] GC({number}) Pause {kind} {from}M->{to}M({committed}M) {:.3}ms",
            pause.as_secs_f64() * 1e3
        ));
    }
    outcome.has_room
}
