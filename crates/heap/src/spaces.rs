//! Where each space lies, and bump allocation within it.

use std::io;
use std::ops::Range;

use sunda_abi::map::{MOVING_HEAP, PINNED_HEAP};

use crate::ReusableSpace;
use crate::cards::{Cards, mark_cards};
use crate::compact::LiveMap;
use crate::memory::{Mapping, PAGE_BYTES, pointer};

pub const HUGE_PAGE_BYTES: u32 = 2 << 20;

/// A range of memory that fills from its start.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub start: u32,
    pub top: u32,
    pub end: u32,
}

impl Space {
    fn empty(range: Range<u32>) -> Space {
        Space { start: range.start, top: range.start, end: range.end }
    }

    pub fn capacity(&self) -> u32 {
        self.end - self.start
    }

    pub fn used(&self) -> u32 {
        self.top - self.start
    }

    #[inline(always)]
    pub fn free(&self) -> u32 {
        self.end - self.top
    }

    pub fn occupied(&self) -> Range<u32> {
        self.start..self.top
    }

    #[inline(always)]
    pub fn take(&mut self, size: u32) -> Option<u32> {
        (size <= self.free()).then(|| {
            self.top += size;
            self.top - size
        })
    }
}

/// Newly allocated memory, which its owner zeroes after letting go of the heap's lock.
pub struct Block {
    start: u32,
    /// The rest has never been written.
    stale_bytes: u32,
}

impl Block {
    pub fn zeroed(self) -> u32 {
        // SAFETY: the block is mapped, and has just been handed to this thread alone.
        unsafe { pointer::<u8>(self.start).write_bytes(0, self.stale_bytes as usize) };
        self.start
    }
}

/// All of the heap's memory.
pub struct Spaces {
    /// Its gaps are zeroed.
    pub pinned: ReusableSpace,
    /// Ends where eden starts.
    pub old: Space,
    pub eden: Space,
    /// The survivor space in use.
    pub survivors: Space,
    /// The other one, which is empty.
    pub spare_survivors: Space,
    pub cards: Cards,
    pub live_map: LiveMap,
    /// Old space is known to be zero from here, or from its top if that is higher.
    old_high_water: u32,
    uses_huge_pages: bool,
    moving: Mapping,
    _pinned: Mapping,
}

impl Spaces {
    /// Maps `bytes` for the moving spaces, of which each survivor space takes `survivor_bytes`.
    pub fn map(bytes: u32, survivor_bytes: u32) -> io::Result<Spaces> {
        let (start, end) = (MOVING_HEAP.start, MOVING_HEAP.start + bytes);
        let eden_end = end - 2 * survivor_bytes;
        Ok(Spaces {
            pinned: ReusableSpace::new(PINNED_HEAP),
            old: Space::empty(start..eden_end),
            eden: Space::empty(eden_end..eden_end),
            survivors: Space::empty(eden_end..end - survivor_bytes),
            spare_survivors: Space::empty(end - survivor_bytes..end),
            cards: Cards::map(end)?,
            live_map: LiveMap::map(end)?,
            old_high_water: start,
            uses_huge_pages: false,
            moving: Mapping::fixed(start..end)?,
            _pinned: Mapping::fixed(PINNED_HEAP)?,
        })
    }

    /// The bytes in use outside eden.
    pub fn tenured(&self) -> u32 {
        self.old.used() + self.survivors.used()
    }

    pub fn used(&self) -> u32 {
        self.tenured() + self.eden.used()
    }

    /// Whether a young collection is sure to find room for every survivor.
    pub fn can_promote_everything(&self) -> bool {
        self.eden.used() + self.survivors.used() <= self.old.free()
    }

    pub fn take_eden(&mut self, size: u32) -> Option<Block> {
        Some(Block { start: self.eden.take(size)?, stale_bytes: size })
    }

    /// Allocates in old space, on dirty cards, because compiled code takes every new object to be young.
    pub fn take_old(&mut self, size: u32) -> Option<Block> {
        let start = self.old.take(size)?;
        self.cards.record_object(start, size);
        // SAFETY: `self.cards` keeps the table mapped.
        unsafe { mark_cards(start, size) };
        if size >= HUGE_PAGE_BYTES && !self.uses_huge_pages {
            self.moving.use_huge_pages();
        }
        Some(Block { start, stale_bytes: size.min(self.old_high_water.saturating_sub(start)) })
    }

    pub fn take_pinned(&mut self, size: u32) -> Option<u32> {
        let start = self.pinned.take(size)?;
        self.cards.record_object(start, size);
        Some(start)
    }

    /// Frees dead objects.
    pub fn free_pinned(&mut self, range: Range<u32>) {
        // SAFETY: the range is mapped, and nothing refers to what it held.
        unsafe { pointer::<u8>(range.start).write_bytes(0, range.len()) };
        self.cards.record_gap(range.clone());
        self.pinned.give_back(range);
    }

    /// Records that a compaction has left all live objects below `old_top`.
    pub fn finish_compaction(&mut self, old_top: u32) {
        self.old_high_water = self.old_high_water.max(self.old.top).max(old_top.next_multiple_of(PAGE_BYTES as u32));
        self.old.top = old_top;
        self.eden.top = self.eden.start;
        self.survivors.top = self.survivors.start;
    }

    /// Gives eden, which must be empty, a new size.
    pub fn reset_eden(&mut self, bytes: u32) {
        let start = self.eden.end - bytes;
        if start > self.eden.start {
            self.moving.release(self.eden.start.max(self.old.top) as usize..start as usize);
        }
        self.eden = Space::empty(start..self.eden.end);
        self.old.end = start;
    }

    /// Returns to the kernel the memory of old space beyond its first `bytes`, and that of the empty survivor spaces.
    pub fn release_old_beyond(&mut self, bytes: u32) {
        let kept = (self.old.start + bytes.max(self.old.used())).next_multiple_of(HUGE_PAGE_BYTES);
        if kept < self.old_high_water {
            self.moving.release(kept as usize..self.old_high_water.next_multiple_of(HUGE_PAGE_BYTES) as usize);
            self.old_high_water = kept;
        }
        self.moving.release((self.eden.end + HUGE_PAGE_BYTES) as usize..usize::MAX);
    }

    /// Switches to huge pages, which would only have slowed start-up. Eden must be empty.
    pub fn use_huge_pages(&mut self) {
        if !std::mem::replace(&mut self.uses_huge_pages, true) {
            self.moving.use_huge_pages();
            self.moving.release(self.eden.start as usize..self.eden.end as usize);
        }
    }
}
