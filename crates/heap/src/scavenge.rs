//! The young collection: copies the nursery's live objects out of it, depth first, so that an object lands next to
//! its first child.
//!
//! A copied object's class word becomes its new address plus [`FORWARDED`]. The work list holds slots, outside the
//! spaces being emptied, that still point into them. Soft references, weak arrays, and references in old space
//! count as strong until a full collection.

use std::ops::Range;
use std::ptr;

use sunda_abi::Shape;
use sunda_abi::object::{AGE_MASK, AGE_SHIFT, ALIGNMENT, CLASS, MARK};

use crate::Roots;
use crate::cards::{Cards, mark_card};
use crate::memory::{load, pointer, store};
use crate::object::{Object, slots, update_root, walk};
use crate::references::PendingList;
use crate::spaces::{Space, Spaces};

/// No class address has this bit.
const FORWARDED: u32 = 1;
/// Objects up to this size are copied by two fixed-size moves that may overlap.
const SMALL_OBJECT_BYTES: u32 = 32;

/// Which survivors stay young.
#[derive(Clone, Copy)]
pub struct Tenuring {
    /// An object that has survived this many collections is promoted.
    pub age: u32,
    /// So is every object beyond this many bytes.
    pub survivor_bytes: u32,
}

/// What a young collection found.
pub struct Survival {
    /// The bytes that stayed young.
    pub kept_bytes: u32,
    pub references_pending: bool,
}

/// Empties eden and swaps the survivor spaces.
///
/// # Safety
///
/// As for [`Heap::collect`](crate::Heap::collect), and old space must have room for the whole nursery.
pub unsafe fn scavenge(spaces: &mut Spaces, tenuring: Tenuring, roots: &mut dyn Roots) -> Survival {
    let to = spaces.spare_survivors;
    let remembered = [spaces.pinned.touched(), spaces.old.occupied()];
    // SAFETY: the world is stopped, so the roots and every object reached from them are the collector's alone.
    unsafe {
        let mut pending = PendingList::take(roots);
        let mut scavenger = Scavenger {
            young_start: spaces.eden.start,
            survivors: Space { end: to.end.min(to.start + tenuring.survivor_bytes), ..to },
            old: spaces.old,
            cards: &mut spaces.cards,
            tenuring_age: tenuring.age << AGE_SHIFT,
            referent_offset: pending.layout.referent,
            work: Vec::new(),
            discovered: Vec::new(),
        };
        for space in remembered {
            scavenger.scan_dirty_cards(space);
        }
        // That cleaned the last card of old space, which the objects promoted meanwhile share.
        mark_card(spaces.old.top);
        pending.head = scavenger.keep_alive(pending.head);
        roots.visit_strong(&mut |slot| update_root(slot, |object| scavenger.keep_alive(object)));
        scavenger.clear_references(&mut pending);

        let (kept, old) = (scavenger.survivors, scavenger.old);
        spaces.old = old;
        spaces.eden.top = spaces.eden.start;
        spaces.spare_survivors = Space { top: spaces.survivors.start, ..spaces.survivors };
        spaces.survivors = Space { top: kept.top, ..to };
        Survival { kept_bytes: kept.used(), references_pending: pending.put_back() }
    }
}

/// Exists only while the world is stopped, and is given only valid references and slots.
struct Scavenger<'a> {
    young_start: u32,
    survivors: Space,
    old: Space,
    cards: &'a mut Cards,
    /// In the position of [`AGE_MASK`].
    tenuring_age: u32,
    referent_offset: u32,
    work: Vec<u32>,
    /// The copies of weak and phantom references whose referents are young.
    discovered: Vec<u32>,
}

impl Scavenger<'_> {
    fn scan_dirty_cards(&mut self, space: Range<u32>) {
        let mut next = space.start;
        while let Some(run) = self.cards.take_dirty_run(next..space.end) {
            next = run.end;
            let objects = self.cards.first_object(run.start)..run.end;
            let referent_offset = self.referent_offset;
            // SAFETY: the range starts at an object, and ends within the part of the space that was in use.
            unsafe { walk(objects, |object| object.visit_slots(run.clone(), referent_offset, |slot| self.note(slot))) };
            self.work.reverse();
            self.drain();
        }
    }

    /// Copies everything young that `object` reaches, and returns its new address.
    fn keep_alive(&mut self, object: u32) -> u32 {
        if object < self.young_start || self.is_copy(object) {
            return object;
        }
        let copy = self.evacuate(object);
        self.drain();
        copy
    }

    #[inline(always)]
    fn is_copy(&self, object: u32) -> bool {
        object.wrapping_sub(self.survivors.start) < self.survivors.capacity()
    }

    /// Queues a slot if it points into the nursery.
    #[inline(always)]
    fn note(&mut self, slot: u32) {
        // SAFETY: `slot` is a reference slot of an object.
        if unsafe { load(slot) } >= self.young_start {
            self.work.push(slot);
        }
    }

    #[inline(never)]
    fn drain(&mut self) {
        while let Some(slot) = self.work.pop() {
            // SAFETY: the work list holds reference slots.
            let object = unsafe { load(slot) };
            // A card can be met again after a promotion has dirtied it.
            let copy = if self.is_copy(object) { object } else { self.evacuate(object) };
            self.update(slot, copy);
        }
    }

    #[inline(always)]
    fn update(&mut self, slot: u32, object: u32) {
        // SAFETY: `slot` is a reference slot of an object, and `self.cards` keeps the table mapped.
        unsafe {
            store(slot, object);
            if slot < self.young_start && object >= self.young_start {
                mark_card(slot);
            }
        }
    }

    /// Copies a young object unless that has been done, and queues the copy's slots.
    #[inline(always)]
    fn evacuate(&mut self, address: u32) -> u32 {
        // SAFETY: `address` is an object in a space being emptied, and its copy goes to newly taken memory.
        unsafe {
            let class = load(address + CLASS as u32);
            if class & FORWARDED != 0 {
                return class - FORWARDED;
            }
            let object = Object::at(address);
            let mut mark = load(address + MARK as u32);
            let copy = if mark & AGE_MASK < self.tenuring_age
                && let Some(copy) = self.survivors.take(object.size)
            {
                mark += 1 << AGE_SHIFT;
                copy
            } else {
                self.promote(object.size)
            };
            copy_object(address, copy, object.size);
            store(copy + MARK as u32, mark);
            store(address + CLASS as u32, copy + FORWARDED);
            self.note_children(object, copy);
            copy
        }
    }

    #[inline(always)]
    fn promote(&mut self, size: u32) -> u32 {
        let address = self.old.top;
        self.old.top += size;
        self.cards.record_object(address, size);
        address
    }

    /// Slots are queued last to first, so that they are followed first to last.
    #[inline(always)]
    fn note_children(&mut self, original: Object, copy: u32) {
        let object = original.moved_to(copy);
        object.fields().rev().for_each(|slot| self.note(slot));
        match object.shape() {
            Shape::Instance | Shape::PrimitiveArray => {}
            Shape::ReferenceArray => slots(object.elements()).rev().for_each(|slot| self.note(slot)),
            Shape::SoftReference => self.note(copy + self.referent_offset),
            Shape::WeakReference | Shape::PhantomReference => self.discovered.push(copy),
        }
    }

    /// Where an object is now, or null if it has died.
    fn survivor(&self, object: u32) -> u32 {
        if object < self.young_start || self.is_copy(object) {
            return object;
        }
        // SAFETY: `object` is in a space being emptied, which nothing has overwritten.
        let class = unsafe { load(object + CLASS as u32) };
        if class & FORWARDED != 0 { class - FORWARDED } else { 0 }
    }

    fn clear_references(&mut self, pending: &mut PendingList) {
        for reference in std::mem::take(&mut self.discovered) {
            let slot = reference + self.referent_offset;
            // SAFETY: `reference` is the copy of a `Reference`, and will not move again.
            unsafe {
                let referent = load(slot);
                let survivor = self.survivor(referent);
                self.update(slot, survivor);
                if referent != 0 && survivor == 0 {
                    pending.push(reference);
                }
            }
        }
    }
}

/// # Safety
///
/// Both ranges of `size` bytes must be mapped, and must not overlap.
#[inline(always)]
unsafe fn copy_object(from: u32, to: u32, size: u32) {
    const HALF: u32 = SMALL_OBJECT_BYTES / 2;
    // SAFETY: every part lies within the two ranges.
    let part = |offset: u32, bytes: u32| unsafe {
        ptr::copy_nonoverlapping(pointer::<u8>(from + offset), pointer(to + offset), bytes as usize);
    };
    if size < HALF {
        part(0, ALIGNMENT);
    } else if size <= SMALL_OBJECT_BYTES {
        part(0, HALF);
        part(size - HALF, HALF);
    } else if size <= 2 * SMALL_OBJECT_BYTES {
        part(0, SMALL_OBJECT_BYTES);
        part(size - SMALL_OBJECT_BYTES, SMALL_OBJECT_BYTES);
    } else {
        part(0, size);
    }
}
