//! The full collection: marks what is live, then slides it to the bottom of old space, in order.
//!
//! Marking sets a bit for every word of a live object. An object's new address is the count of bits before it, which
//! a running total a block makes one lookup. Objects therefore need no forwarding pointers, and one pass both moves
//! them and updates their slots. The objects before the first gap stay where they are.
//!
//! Pinned objects are marked like any others, and swept. An object also marks its class's keeper, which is all that
//! the heap knows of class unloading.

use std::io;
use std::ops::Range;
use std::ptr;

use sunda_abi::Shape;
use sunda_abi::map::{MOVING_HEAP, PINNED_HEAP};
use sunda_abi::object::ALIGNMENT;

use crate::Roots;
use crate::memory::{Mapping, load, pointer, store};
use crate::object::{EVERYWHERE, Object, slots, update_root, walk};
use crate::references::PendingList;
use crate::spaces::Spaces;

const WORDS_PER_BLOCK: u32 = u64::BITS;
const BLOCK_BYTES: u32 = WORDS_PER_BLOCK * ALIGNMENT;
/// A large array is marked this many bytes at a time, which bounds the work list.
const ARRAY_STEP_BYTES: u32 = 2048;

/// What a full collection found.
pub struct Compaction {
    pub references_pending: bool,
    /// Clearing soft references might free more.
    pub kept_soft_references: bool,
}

/// Empties the nursery and closes every gap in old space.
///
/// # Safety
///
/// As for [`Heap::collect`](crate::Heap::collect).
pub unsafe fn compact(spaces: &mut Spaces, clear_soft: bool, roots: &mut dyn Roots) -> Compaction {
    let regions = [spaces.old.occupied(), spaces.eden.occupied(), spaces.survivors.occupied()];
    let pinned = spaces.pinned.touched();
    // SAFETY: the world is stopped, so the roots and every object reached from them are the collector's alone.
    unsafe {
        let mut pending = PendingList::take(roots);
        let referent_offset = pending.layout.referent;
        let mut marker = Marker::new(&mut spaces.live_map, referent_offset, clear_soft);
        roots.visit_weak_arrays(&mut |array| marker.live.mark(Object::at(array)));
        roots.visit_held(&mut |object| marker.keep_alive(object));
        marker.keep_alive(pending.head);
        roots.visit_strong(&mut |slot| marker.keep_alive(*slot & !(ALIGNMENT - 1)));
        let kept_soft_references = marker.kept_soft_references;
        let cleared = marker.clear_references();

        let top = spaces.live_map.plan(&regions);
        sweep_pinned(spaces, referent_offset);
        let live = &mut spaces.live_map;
        let update = |slot| store(slot, live.new_address(load(slot)));
        roots.visit_strong(&mut |slot| update_root(slot, |object| live.new_address(object)));

        let mut destination = MOVING_HEAP.start;
        for region in &regions {
            let mut next = region.start;
            while let Some(address) = live.next_live(next..region.end) {
                let object = Object::at(address);
                object.visit_slots(EVERYWHERE, referent_offset, update);
                if address != destination {
                    slide(address, destination, object.size);
                    spaces.cards.record_object(destination, object.size);
                } else if address >= spaces.old.top {
                    spaces.cards.record_object(destination, object.size);
                }
                destination += object.size;
                next = address + object.size;
            }
        }
        debug_assert_eq!(destination, top);

        spaces.cards.clean(pinned);
        spaces.cards.clean(MOVING_HEAP.start..top.max(spaces.old.top));
        pending.head = live.new_address(pending.head);
        for reference in cleared {
            pending.push(live.new_address(reference));
        }
        live.clear();
        spaces.finish_compaction(top);
        Compaction { references_pending: pending.put_back(), kept_soft_references }
    }
}

/// Frees the dead pinned objects, and updates the others. Only a weak array's slot can hold a dead object.
///
/// # Safety
///
/// The world must be stopped, with its live objects marked and planned.
unsafe fn sweep_pinned(spaces: &mut Spaces, referent_offset: u32) {
    let (live, mut dead) = (&spaces.live_map, Vec::<Range<u32>>::new());
    let survivor = |object| if live.is_dead(object) { 0 } else { live.new_address(object) };
    // SAFETY: promised by the caller.
    unsafe {
        walk(spaces.pinned.touched(), |object @ Object { address, size, .. }| match dead.last_mut() {
            _ if !live.is_dead(address) => {
                object.visit_slots(EVERYWHERE, referent_offset, |slot| store(slot, survivor(load(slot))));
            }
            Some(run) if run.end == address => run.end += size,
            _ => dead.push(address..address + size),
        });
    }
    dead.into_iter().for_each(|run| spaces.free_pinned(run));
}

/// # Safety
///
/// Both ranges of `size` bytes must be mapped, and `to` must be below `from`.
#[inline(always)]
unsafe fn slide(from: u32, to: u32, size: u32) {
    const INLINE_BYTES: u32 = 64;
    // SAFETY: promised by the caller. Copying upward, word by word, reads each word before it is overwritten.
    unsafe {
        if size > INLINE_BYTES {
            return ptr::copy(pointer::<u8>(from), pointer(to), size as usize);
        }
        for word in 0..(size / ALIGNMENT) as usize {
            pointer::<u64>(to).add(word).write_volatile(*pointer::<u64>(from).add(word));
        }
    }
}

/// The marks of [`BLOCK_BYTES`] of the heap.
#[repr(C, packed(4))]
struct Block {
    live_words: u64,
    /// The new address of the block's first live word.
    destination: u32,
}

/// The marks of all spaces. All are clear between collections.
pub struct LiveMap {
    blocks: Mapping,
    /// Nothing below this moves.
    first_gap: u32,
}

impl LiveMap {
    /// Maps the marks for every address of the heap below `end`.
    pub fn map(end: u32) -> io::Result<LiveMap> {
        let blocks = Mapping::anywhere(((end - PINNED_HEAP.start) / BLOCK_BYTES) as usize * size_of::<Block>())?;
        Ok(LiveMap { blocks, first_gap: MOVING_HEAP.start })
    }

    /// The block of an address in the heap, and the address's word within it.
    #[inline(always)]
    fn locate(&self, address: u32) -> (*mut Block, u32) {
        let index = (address - PINNED_HEAP.start) / BLOCK_BYTES;
        ((self.blocks.start() as *mut Block).wrapping_add(index as usize), address / ALIGNMENT % WORDS_PER_BLOCK)
    }

    /// Whether a reference points at an unmarked object.
    #[inline(always)]
    fn is_dead(&self, object: u32) -> bool {
        object != 0 && {
            let (block, word) = self.locate(object);
            // SAFETY: every address of the heap has a block.
            unsafe { (*block).live_words >> word & 1 == 0 }
        }
    }

    #[inline(always)]
    fn mark(&mut self, object: Object) {
        let (mut block, mut word) = self.locate(object.address);
        let mut words = object.size / ALIGNMENT;
        // SAFETY: every address of the heap has a block.
        unsafe {
            while word + words > WORDS_PER_BLOCK {
                (*block).live_words |= u64::MAX << word;
                words -= WORDS_PER_BLOCK - word;
                (block, word) = (block.add(1), 0);
            }
            (*block).live_words |= u64::MAX >> (WORDS_PER_BLOCK - words) << word;
        }
    }

    /// Gives each block of the ascending `regions` its destination, and returns where the last live object will end.
    fn plan(&mut self, regions: &[Range<u32>]) -> u32 {
        let mut top = MOVING_HEAP.start;
        self.first_gap = top;
        for address in regions.iter().flat_map(|region| region.clone().step_by(BLOCK_BYTES as usize)) {
            // SAFETY: every address of the heap has a block.
            let block = unsafe { &mut *self.locate(address).0 };
            block.destination = top;
            if top == address {
                self.first_gap = address + block.live_words.trailing_ones() * ALIGNMENT;
            }
            top += block.live_words.count_ones() * ALIGNMENT;
        }
        top
    }

    /// Where a reference that is null, pinned or marked will point.
    #[inline(always)]
    fn new_address(&self, object: u32) -> u32 {
        if object < self.first_gap {
            return object;
        }
        let (block, word) = self.locate(object);
        // SAFETY: every address of the heap has a block.
        let block = unsafe { &*block };
        block.destination + (block.live_words & ((1 << word) - 1)).count_ones() * ALIGNMENT
    }

    #[inline(always)]
    fn next_live(&self, range: Range<u32>) -> Option<u32> {
        let mut address = range.start;
        while address < range.end {
            let (block, word) = self.locate(address);
            // SAFETY: every address of the heap has a block.
            let ahead = unsafe { (*block).live_words } >> word;
            if ahead != 0 {
                return Some(address + ahead.trailing_zeros() * ALIGNMENT);
            }
            address += (WORDS_PER_BLOCK - word) * ALIGNMENT;
        }
        None
    }

    fn clear(&mut self) {
        self.blocks.release(0..usize::MAX);
    }
}

/// Exists only while the world is stopped, and is given only valid references.
struct Marker<'a> {
    live: &'a mut LiveMap,
    referent_offset: u32,
    clear_soft: bool,
    kept_soft_references: bool,
    /// Objects that are reachable, and may not be marked yet.
    objects: Vec<u32>,
    /// Array elements that are yet to be followed.
    elements: Vec<Range<u32>>,
    /// The marked references whose referents have not been followed.
    discovered: Vec<u32>,
}

impl Marker<'_> {
    fn new(live: &mut LiveMap, referent_offset: u32, clear_soft: bool) -> Marker<'_> {
        let (objects, elements, discovered) = Default::default();
        Marker { live, referent_offset, clear_soft, kept_soft_references: false, objects, elements, discovered }
    }

    #[inline(always)]
    fn keep_alive(&mut self, object: u32) {
        if self.live.is_dead(object) {
            self.objects.push(object);
            self.drain();
        }
    }

    #[inline(never)]
    fn drain(&mut self) {
        loop {
            while let Some(object) = self.objects.pop() {
                if self.live.is_dead(object) {
                    // SAFETY: the work list holds references.
                    self.scan(unsafe { Object::at(object) });
                }
            }
            let Some(elements) = self.elements.pop() else { return };
            self.scan_elements(elements);
        }
    }

    #[inline(always)]
    fn note(&mut self, slot: u32) {
        // SAFETY: `slot` is a reference slot of an object.
        let object = unsafe { load(slot) };
        if object != 0 {
            self.objects.push(object);
        }
    }

    #[inline(always)]
    fn scan(&mut self, object: Object) {
        self.live.mark(object);
        if self.live.is_dead(object.class_keeper()) {
            self.objects.push(object.class_keeper());
        }
        object.fields().rev().for_each(|slot| self.note(slot));
        match object.shape() {
            Shape::Instance | Shape::PrimitiveArray => {}
            Shape::ReferenceArray => self.scan_elements(object.elements()),
            Shape::SoftReference if !self.clear_soft => {
                let before = self.objects.len();
                self.note(object.address + self.referent_offset);
                self.kept_soft_references |= self.objects.len() > before;
            }
            Shape::SoftReference | Shape::WeakReference | Shape::PhantomReference => {
                self.discovered.push(object.address);
            }
        }
    }

    fn scan_elements(&mut self, elements: Range<u32>) {
        let step_end = elements.end.min(elements.start + ARRAY_STEP_BYTES);
        if step_end < elements.end {
            self.elements.push(step_end..elements.end);
        }
        slots(elements.start..step_end).rev().for_each(|slot| self.note(slot));
    }

    /// Clears the references whose referents are dead, and returns them.
    fn clear_references(mut self) -> Vec<u32> {
        self.discovered.retain(|reference| {
            let slot = reference + self.referent_offset;
            // SAFETY: `slot` is the referent field of a marked `Reference`.
            unsafe {
                let dead = self.live.is_dead(load(slot));
                if dead {
                    store(slot, 0);
                }
                dead
            }
        });
        self.discovered
    }
}
