//! References that outlive a runtime call.
//!
//! A strong root is an element of a pinned array. Its address is fixed and low, so machine code can embed it, and the
//! card table tells a young collection which roots have changed.

use std::cell::UnsafeCell;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use sunda_abi::object::{ARRAY_DATA, REFERENCE_SIZE};

use super::{Handle, allocate_pinned};
use crate::vm;

const CELLS_PER_CHUNK: u32 = 1020;

#[derive(Default)]
pub(crate) struct RootTable {
    free: Mutex<Vec<u32>>,
    /// The addresses of the cells of all weak roots.
    weak: Mutex<FxHashSet<usize>>,
}

impl RootTable {
    fn take_cell(&self) -> u32 {
        let mut free = self.free.lock();
        if free.is_empty() {
            let cells = allocate_pinned(vm().core().object_array, CELLS_PER_CHUNK) + ARRAY_DATA as u32;
            free.extend((0..CELLS_PER_CHUNK).rev().map(|index| cells + index * REFERENCE_SIZE));
        }
        free.pop().expect("the list was just filled")
    }

    pub(crate) fn visit_weak(&self, visit: &mut dyn FnMut(*mut u32)) {
        self.weak.lock().iter().for_each(|&cell| visit(cell as *mut u32));
    }
}

/// A root cell, which keeps its object (or null) alive until it is dropped. Creating one never collects.
#[derive(Debug)]
pub struct Root(u32);

impl Root {
    pub fn new(object: impl Into<Option<Handle>>) -> Root {
        let root = Root(vm().roots.take_cell());
        root.set(object.into());
        root
    }

    /// The address of the cell.
    pub fn cell(&self) -> u32 {
        self.0
    }

    /// Gives up the cell, which then lives for ever or until [`Root::from_cell`].
    pub fn leak(self) -> u32 {
        std::mem::ManuallyDrop::new(self).0
    }

    /// Takes back a cell.
    ///
    /// # Safety
    /// `cell` must come from [`Root::leak`], and not be used afterwards.
    pub unsafe fn from_cell(cell: u32) -> Root {
        Root(cell)
    }

    pub fn get(&self) -> Option<Handle> {
        Root::read(self.0)
    }

    /// The object in the root cell or static field at `cell`.
    pub fn read(cell: u32) -> Option<Handle> {
        assert!(sunda_abi::map::PINNED_HEAP.contains(&cell));
        // SAFETY: the pinned heap stays mapped.
        Handle::from_address(unsafe { (cell as usize as *const u32).read_volatile() })
    }

    pub fn set(&self, object: Option<Handle>) {
        // SAFETY: the cell is an element of a pinned array, and belongs to this root.
        unsafe {
            (self.0 as usize as *mut u32).write_volatile(Handle::address_of(object));
            sunda_heap::mark_card(self.0);
        }
    }
}

impl Drop for Root {
    /// A thread that is not running could race with the collector for the cell, so it runs for the moment.
    fn drop(&mut self) {
        crate::thread::Thread::current().running(|| {
            self.set(None);
            vm().roots.free.lock().push(self.0);
        });
    }
}

/// A reference that the collector clears once nothing else keeps its object alive. Drop it only while running.
pub struct WeakRoot(Box<UnsafeCell<u32>>);

// SAFETY: only the collector writes the cell, while the world is stopped.
unsafe impl Sync for WeakRoot {}

impl WeakRoot {
    pub fn new(object: Handle) -> WeakRoot {
        let cell = Box::new(UnsafeCell::new(object.address()));
        vm().roots.weak.lock().insert(cell.get() as usize);
        WeakRoot(cell)
    }

    pub fn get(&self) -> Option<Handle> {
        // SAFETY: a running thread excludes the collector.
        Handle::from_address(unsafe { *self.0.get() })
    }

    /// Gives up the cell until [`WeakRoot::from_slot`].
    pub fn leak(self) -> *mut u32 {
        std::mem::ManuallyDrop::new(self).0.get()
    }

    /// Takes back a cell.
    ///
    /// # Safety
    /// `slot` must come from [`WeakRoot::leak`], and not be used afterwards.
    pub unsafe fn from_slot(slot: *mut u32) -> WeakRoot {
        // SAFETY: `leak` left this box alive, and `UnsafeCell` is transparent.
        WeakRoot(unsafe { Box::from_raw(slot.cast()) })
    }
}

impl Drop for WeakRoot {
    fn drop(&mut self) {
        vm().roots.weak.lock().remove(&(self.0.get() as usize));
    }
}
