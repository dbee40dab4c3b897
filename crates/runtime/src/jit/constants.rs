//! The objects that one compilation knows, kept alive and numbered while the collector moves them.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use sunda_abi::map::PINNED_HEAP;
use sunda_codegen::Embedded;
use sunda_ir::ObjectId;

use crate::object::{Handle, Root};
use crate::vm;

/// The thread must be running to call any method.
#[derive(Default)]
pub struct Constants(RefCell<Table>);

#[derive(Default)]
struct Table {
    /// Each object, and whether the code embeds its root cell.
    roots: Vec<(Root, bool)>,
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
            roots.push((Root::new(object), false));
            ObjectId(roots.len() as u32 - 1)
        })
    }

    pub fn get(&self, object: ObjectId) -> Handle {
        self.0.borrow().roots[object.index()].0.get().expect("a constant is not null")
    }

    pub fn embed(&self, object: ObjectId) -> Embedded {
        let address = self.get(object).address();
        if PINNED_HEAP.contains(&address) {
            return Embedded::Pinned(address);
        }
        let (root, embedded) = &mut self.0.borrow_mut().roots[object.index()];
        *embedded = true;
        Embedded::Cell(root.cell())
    }

    /// Keeps the embedded objects for as long as code lasts, which is for ever.
    pub fn keep_embedded(&self) {
        for (root, _) in self.0.take().roots.into_iter().filter(|(_, embedded)| *embedded) {
            root.leak();
        }
    }
}
