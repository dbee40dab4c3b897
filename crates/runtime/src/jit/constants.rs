//! The objects that one compilation knows, kept alive and numbered while the collector moves them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use sunda_abi::map::PINNED_HEAP;
use sunda_codegen::Embedded;
use sunda_ir::ObjectId;

use crate::class::Class;
use crate::object::{Handle, Root, WeakRoot};
use crate::vm;

/// The thread must be running to call any method.
#[derive(Default)]
pub struct Constants(RefCell<Table>);

#[derive(Default)]
struct Table {
    /// Each object, and the cell for the code to hold it in, if it needs it.
    roots: Vec<(Root, Option<WeakRoot>)>,
    by_address: FxHashMap<u32, ObjectId>,
    /// The count of collections when `by_address` was filled.
    collections: u64,
}

impl Constants {
    pub fn number(&self, object: Handle) -> ObjectId {
        let Table { roots, by_address, collections } = &mut *self.0.borrow_mut();
        let statistics = vm().heap.statistics();
        let now = statistics.young_collections + statistics.full_collections;
        if std::mem::replace(collections, now) != now {
            let addresses = roots.iter().map(|(root, _)| Handle::address_of(root.get()));
            *by_address = addresses.zip((0..).map(ObjectId)).collect();
        }
        *by_address.entry(object.address()).or_insert_with(|| {
            roots.push((Root::new(object), None));
            ObjectId(roots.len() as u32 - 1)
        })
    }

    pub fn get(&self, object: ObjectId) -> Handle {
        self.0.borrow().roots[object.index()].0.get().expect("a constant is not null")
    }

    pub fn embed(&self, object: ObjectId) -> Embedded {
        let (address, cell) = (self.get(object).address(), self.need(object));
        if PINNED_HEAP.contains(&address) { Embedded::Pinned(address) } else { Embedded::Cell(cell) }
    }

    /// Keeps a class loaded during the compilation, and makes the code last no longer than it.
    pub fn keep(&self, class: &Class) {
        if let Some(keeper) = class.domain.hold() {
            self.need(self.number(keeper));
        }
    }

    fn need(&self, object: ObjectId) -> u32 {
        let (root, needed) = &mut self.0.borrow_mut().roots[object.index()];
        needed.get_or_insert_with(|| WeakRoot::new(root.get())).cell()
    }

    /// What the code cannot run without. The objects themselves are kept until the compilation ends.
    pub fn take_needs(&self) -> Vec<WeakRoot> {
        self.0.borrow_mut().roots.iter_mut().filter_map(|(_, needed)| needed.take()).collect()
    }
}
