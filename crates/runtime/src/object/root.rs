//! References that outlive a runtime call.
//!
//! A root is an element of a pinned array. Its address is fixed and low, so machine code can embed it, and the card
//! table tells a young collection which roots have changed.

use std::ops::Range;

use parking_lot::Mutex;
use sunda_abi::object::{ARRAY_DATA, REFERENCE_SIZE};

use super::{Handle, allocate_pinned};
use crate::vm;

/// An array of this many cells fills a page.
pub(crate) const CELLS_PER_ARRAY: u32 = 1020;

/// A new pinned array, and the addresses of its `count` cells.
pub(crate) fn new_cells(count: u32) -> (u32, Range<u32>) {
    let array = allocate_pinned(vm().core().object_array, count);
    let first = array + ARRAY_DATA as u32;
    (array, first..first + count * REFERENCE_SIZE)
}

/// Stores an object's address in a cell.
pub(crate) fn write_cell(cell: u32, object: u32) {
    assert!(sunda_abi::map::PINNED_HEAP.contains(&cell));
    // SAFETY: the pinned heap stays mapped.
    unsafe {
        (cell as usize as *mut u32).write_volatile(object);
        sunda_heap::mark_card(cell);
    }
}

fn read_cell(cell: u32) -> u32 {
    assert!(sunda_abi::map::PINNED_HEAP.contains(&cell));
    // SAFETY: the pinned heap stays mapped.
    unsafe { (cell as usize as *const u32).read_volatile() }
}

/// The cells of one strength.
#[derive(Default)]
pub(crate) struct RootTable(Mutex<Cells>);

#[derive(Default)]
struct Cells {
    arrays: Vec<u32>,
    free: Vec<u32>,
}

impl RootTable {
    fn take_cell(&self) -> u32 {
        let Cells { arrays, free } = &mut *self.0.lock();
        if free.is_empty() {
            let (array, cells) = new_cells(CELLS_PER_ARRAY);
            arrays.push(array);
            free.extend(cells.step_by(REFERENCE_SIZE as usize).rev());
        }
        free.pop().expect("the list was just filled")
    }

    pub(crate) fn visit_arrays(&self, visit: &mut dyn FnMut(u32)) {
        self.0.lock().arrays.iter().copied().for_each(visit);
    }
}

/// A cell that keeps its object (or null) alive until it is dropped.
pub type Root = RootCell<false>;
/// A cell that a full collection clears once nothing else keeps its object alive.
pub type WeakRoot = RootCell<true>;

/// A [`Root`] or a [`WeakRoot`]. Creating one never collects.
#[derive(Debug)]
pub struct RootCell<const IS_WEAK: bool>(u32);

impl<const IS_WEAK: bool> RootCell<IS_WEAK> {
    fn table() -> &'static RootTable {
        if IS_WEAK { &vm().weak_roots } else { &vm().roots }
    }

    pub fn new(object: impl Into<Option<Handle>>) -> Self {
        let root = RootCell(Self::table().take_cell());
        write_cell(root.0, Handle::address_of(object.into()));
        root
    }

    /// The address of the cell.
    pub fn cell(&self) -> u32 {
        self.0
    }

    /// Gives up the cell, which then lives for ever or until [`RootCell::from_cell`].
    pub fn leak(self) -> u32 {
        std::mem::ManuallyDrop::new(self).0
    }

    /// Takes back a cell.
    ///
    /// # Safety
    /// `cell` must come from [`RootCell::leak`] of the same strength, and not be used afterwards.
    pub unsafe fn from_cell(cell: u32) -> Self {
        RootCell(cell)
    }

    pub fn get(&self) -> Option<Handle> {
        Root::read(self.0)
    }

    /// Where the object is until the next safepoint, or zero.
    pub(crate) fn address(&self) -> u32 {
        read_cell(self.0)
    }
}

impl Root {
    /// The object in the root cell or static field at `cell`.
    pub fn read(cell: u32) -> Option<Handle> {
        Handle::from_address(read_cell(cell))
    }
}

impl<const IS_WEAK: bool> Drop for RootCell<IS_WEAK> {
    /// A thread that is not running could race with the collector for the cell, so it runs for the moment.
    fn drop(&mut self) {
        crate::thread::Thread::current().running(|| {
            write_cell(self.0, 0);
            Self::table().0.lock().free.push(self.0);
        });
    }
}
