//! The list of cleared `java.lang.ref.Reference`s that wait for the class library's reference handler.

use crate::cards::mark_card;
use crate::memory::store;
use crate::{ReferenceLayout, Roots};

/// The pending list, taken out of its root while a collection runs so that its head is updated exactly once.
pub struct PendingList {
    pub head: u32,
    pub layout: ReferenceLayout,
    root: *mut u32,
}

impl PendingList {
    /// # Safety
    ///
    /// The root must stay valid, and unused by other threads, until [`PendingList::put_back`].
    pub unsafe fn take(roots: &mut dyn Roots) -> PendingList {
        let root = roots.pending_references();
        // SAFETY: promised by the caller.
        let head = unsafe { root.replace(0) };
        PendingList { head, layout: roots.reference_layout(), root }
    }

    /// Adds a reference whose referent has been cleared.
    ///
    /// # Safety
    ///
    /// `reference` and the head must be at the addresses that they keep after this collection.
    pub unsafe fn push(&mut self, reference: u32) {
        let link = reference + self.layout.discovered;
        // SAFETY: `link` is a field of a live object.
        unsafe {
            store(link, self.head);
            mark_card(link);
        }
        self.head = reference;
    }

    /// Returns whether the list has anything on it.
    pub fn put_back(self) -> bool {
        // SAFETY: the root is valid, as promised to `take`.
        unsafe { *self.root = self.head };
        self.head != 0
    }
}
