//! Unloading the domains that a full collection has found dead, and asking for one when they may have piled up.

use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::{Class, Domain, Module};
use crate::exception::{Throws, throw_out_of_memory};
use crate::object::{collect_clearing_soft_references, collect_everything};
use crate::thread::Thread;
use crate::{jit, output, vm};

const MEGABYTE: u32 = 1 << 20;
/// Unloadable classes may always take this much more memory before a collection looks for dead ones.
const LEAST_GROWTH: isize = 16 << 20;
/// A collection costs in proportion to the heap, so they may also take this share of its size.
const HEAP_SHARE: u64 = 8;
/// Below this much room in any fixed space, a collection is due each time that another [`SCARCE_STEP`] has gone.
const SCARCE_ROOM: u32 = 32 * MEGABYTE;
const SCARCE_STEP: u32 = 4 * MEGABYTE;
/// This much is kept for the classes that there are, whose methods cannot fail to get baseline code.
const RESERVED_ROOM: u32 = 16 * MEGABYTE;

#[derive(Default)]
pub struct Unloading {
    #[expect(clippy::vec_box, reason = "classes point at their domains")]
    domains: Mutex<Vec<Box<Domain>>>,
    /// The memory that they take.
    weight: AtomicIsize,
    /// The weight, and the [`room`], that the last full collection left.
    settled_weight: AtomicIsize,
    settled_room: AtomicU32,
    unloaded_classes: AtomicU64,
}

/// The bytes left in the fullest of the spaces that classes and code are made from.
fn room() -> u32 {
    vm().code.room().min(vm().metadata.room()).min(vm().heap.pinned_room())
}

impl Unloading {
    pub fn unloaded_classes(&self) -> u64 {
        self.unloaded_classes.load(Relaxed)
    }

    pub(super) fn enrol(&self, domain: Domain) -> &'static Domain {
        let domain = Box::new(domain);
        let place = &raw const *domain;
        self.domains.lock().push(domain);
        // SAFETY: the box is only dropped once nothing refers to the domain.
        unsafe { &*place }
    }

    pub(super) fn add_weight(&self, bytes: isize) {
        self.weight.fetch_add(bytes, Relaxed);
    }

    /// Collects if that may free many classes or much-needed code, and says whether there is room for more of either.
    pub(crate) fn make_room(&self) -> bool {
        let settled = self.settled_weight.load(Relaxed);
        let growth = self.weight.load(Relaxed) - settled;
        let has_grown = growth > settled.max(LEAST_GROWTH) && growth as u64 > vm().heap.statistics().used / HEAP_SHARE;
        let is_scarce = room() < SCARCE_ROOM && room().abs_diff(self.settled_room.load(Relaxed)) > SCARCE_STEP;
        if has_grown || is_scarce {
            collect_everything();
        }
        room() >= RESERVED_ROOM
    }

    /// As [`Unloading::make_room`], for a class that the program cannot do without.
    pub(super) fn require_room(&self) -> Throws<()> {
        if !self.make_room() {
            collect_clearing_soft_references();
        }
        if room() >= RESERVED_ROOM { Ok(()) } else { Err(throw_out_of_memory(Some("Metaspace"))) }
    }
}

/// Follows a full collection, while the world is still stopped. First everything that lives on forgets the dead, whose
/// memory is still readable, and then that is freed.
pub(crate) fn unload(threads: &[Arc<Thread>]) {
    let unloading = &vm().unloading;
    let dead: Vec<_> = unloading.domains.lock().extract_if(.., |domain| domain.is_dead()).collect();
    jit::free_dead_code(threads);
    if !dead.is_empty() {
        let mut classes = vm().classes.lock();
        jit::forget_dead_classes(&classes);
        let dead_classes: Vec<_> = classes.extract_if(.., |class| class.domain.is_dead()).collect();
        drop(classes);
        forget(&dead_classes);
        vm().constraints.forget_dead_loaders();
        Module::forget_dead();
    }
    drop(dead);
    unloading.settled_weight.store(unloading.weight.load(Relaxed), Relaxed);
    unloading.settled_room.store(room(), Relaxed);
}

fn forget(dead: &[&'static Class]) {
    let mut pruned = FxHashSet::default();
    for class in dead.iter().filter(|class| class.file().is_some()) {
        for supertype in class.superclass.iter().chain(&class.interfaces).filter(|it| pruned.insert(it.address)) {
            supertype.subtypes.lock().retain(|subtype| !subtype.domain.is_dead());
        }
        vm().unloading.unloaded_classes.fetch_add(1, Relaxed);
        if vm().options.log_class_loading {
            output::print(format_args!("[class,unload] unloading class {}", class.external_name()));
        }
    }
}
