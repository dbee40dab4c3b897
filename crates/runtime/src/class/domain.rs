//! What is unloaded together: the classes of one loader, or one hidden class.
//!
//! A domain owns all that is made for its classes: Rust values, metadata, baseline code and root cells. Whether it
//! lives is a question about the heap. Its cells are a chain of pinned arrays, whose first is its *keeper*:
//!
//! ```text
//! instance, mirror, loader, running frame, stack trace --> keeper --> mirrors, statics, constants, other keepers
//! ```
//!
//! So `&'static` here means "for as long as the domain lives". Rust code that holds a class across a safepoint needs
//! something that reaches its keeper, such as an argument, a frame on the stack, or the handle from `Class::mirror`.

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;
use sunda_abi::object::REFERENCE_SIZE;

use crate::object::{CELLS_PER_ARRAY, Handle, Root, WeakRoot, new_cells, write_cell};
use crate::{snapshot, vm};

/// The cells in a keeper. Each further array has twice as many.
const FIRST_CELLS: u32 = 12;
/// The word before a class or method header points at its Rust value.
const OWNER_BYTES: usize = size_of::<usize>();

/// The domain of the JDK's own loaders and of everything in a snapshot. It keeps no accounts.
pub static PERMANENT: Domain = Domain(None);

pub struct Domain(Option<Unloadable>);

struct Unloadable {
    keeper: WeakRoot,
    holdings: Mutex<Holdings>,
}

#[derive(Default)]
struct Holdings {
    /// What is left of the newest array of cells, whose last will hold the next array.
    free_cells: Range<u32>,
    array_length: u32,
    /// The keepers of the other domains that this one keeps alive.
    dependencies: BTreeSet<u32>,
    values: Vec<Box<dyn Any + Send + Sync>>,
    /// Each block's address and size.
    metadata: Vec<(u32, usize)>,
    code: Vec<(u32, usize)>,
    /// Roughly how much memory all this takes.
    weight: usize,
}

impl Domain {
    /// A domain that the current handle scope keeps alive.
    pub(super) fn new() -> &'static Domain {
        if snapshot::is_filling() {
            return &PERMANENT;
        }
        let (keeper, free_cells) = new_cells(FIRST_CELLS);
        let mut holdings = Holdings::default();
        (holdings.free_cells, holdings.array_length) = (free_cells, FIRST_CELLS);
        let keeper = WeakRoot::new(Handle::from_address(keeper));
        vm().unloading.enrol(Domain(Some(Unloadable { keeper, holdings: Mutex::new(holdings) })))
    }

    /// The address of the pinned object that keeps the domain alive, or zero if it is permanent.
    #[inline]
    pub fn keeper(&self) -> u32 {
        self.0.as_ref().map_or(0, |domain| domain.keeper.address())
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the collection that is ending has found the domain unreachable.
    pub(crate) fn is_dead(&self) -> bool {
        !self.is_permanent() && self.keeper() == 0
    }

    /// Keeps the domain alive until the current handle scope ends.
    pub fn hold(&self) -> Option<Handle> {
        Handle::from_address(self.keeper())
    }

    /// The address of a new root cell, which keeps `object` alive for as long as the domain lives.
    pub(crate) fn keep(&self, object: impl Into<Option<Handle>>) -> u32 {
        let Some(domain) = &self.0 else { return Root::new(object).leak() };
        let Holdings { free_cells, array_length, .. } = &mut *domain.holdings.lock();
        if free_cells.len() == REFERENCE_SIZE as usize {
            *array_length = CELLS_PER_ARRAY.min(*array_length * 2);
            let (array, cells) = new_cells(*array_length);
            write_cell(std::mem::replace(free_cells, cells).start, array);
        }
        let cell = free_cells.start;
        free_cells.start += REFERENCE_SIZE;
        write_cell(cell, Handle::address_of(object.into()));
        cell
    }

    /// Keeps `other` alive for as long as this domain lives.
    pub(crate) fn depend_on(&self, other: &Domain) {
        let is_new = |domain: &Unloadable| domain.holdings.lock().dependencies.insert(other.keeper());
        if !other.is_permanent() && !std::ptr::eq(self, other) && self.0.as_ref().is_none_or(is_new) {
            self.keep(other.hold());
        }
    }

    /// Gives `value` a fixed place until the domain is unloaded.
    pub(crate) fn own<T: Any + Send + Sync>(&self, value: T) -> &'static T {
        let value = Box::new(value);
        if self.is_permanent() {
            return Box::leak(value);
        }
        let place = &raw const *value;
        self.account(size_of::<T>(), |holdings| holdings.values.push(value));
        // SAFETY: the box is only dropped with the domain, when nothing refers to the value any more.
        unsafe { &*place }
    }

    pub(crate) fn allocate_metadata(&self, bytes: usize) -> u32 {
        self.adopt_metadata(vm().metadata.allocate(bytes), bytes)
    }

    pub(crate) fn store_metadata<T: Copy>(&self, items: &[T]) -> u32 {
        self.adopt_metadata(vm().metadata.store(items), size_of_val(items))
    }

    /// Allocates a header of `bytes`, after the word for its owner.
    pub(super) fn allocate_header(&self, bytes: usize) -> u32 {
        self.allocate_metadata(OWNER_BYTES + bytes) + OWNER_BYTES as u32
    }

    pub(crate) fn allocate_code(&self, bytes: usize) -> u32 {
        let address = vm().code.allocate(bytes);
        self.account(bytes, |holdings| holdings.code.push((address, bytes)));
        address
    }

    /// Counts memory that hangs from a value which the domain owns.
    pub(super) fn add_weight(&self, bytes: usize) {
        self.account(bytes, |_| ());
    }

    fn adopt_metadata(&self, address: u32, bytes: usize) -> u32 {
        self.account(bytes, |holdings| holdings.metadata.push((address, bytes)));
        address
    }

    fn account(&self, bytes: usize, record: impl FnOnce(&mut Holdings)) {
        if let Some(domain) = &self.0 {
            let mut holdings = domain.holdings.lock();
            holdings.weight += bytes;
            record(&mut holdings);
            vm().unloading.add_weight(bytes as isize);
        }
    }
}

impl Drop for Holdings {
    fn drop(&mut self) {
        self.code.iter().for_each(|&(address, bytes)| vm().code.release(address, bytes));
        self.metadata.iter().for_each(|&(address, bytes)| vm().metadata.release(address, bytes));
        vm().unloading.add_weight(-(self.weight as isize));
    }
}
