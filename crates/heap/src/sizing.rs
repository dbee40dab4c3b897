//! How large each space is, and when old space is collected.
//!
//! Eden starts small enough to stay in cache, doubles while pauses take a noticeable share of the time, and halves
//! when they have long been negligible. Old space may grow to a multiple of what last survived a full collection.
//! What is in use outside eden, plus eden's capacity, never exceeds the maximum.

use std::time::{Duration, Instant};

use sunda_abi::map::MOVING_HEAP;
use sunda_abi::object::{AGE_MASK, AGE_SHIFT};

use crate::memory::PAGE_BYTES;
use crate::scavenge::{Survival, Tenuring};
use crate::spaces::{HUGE_PAGE_BYTES, Spaces};

const MEGABYTE: u32 = 1 << 20;
const SMALLEST_HEAP: u32 = 2 * MEGABYTE;
/// What 32-bit references can reach, less the survivor spaces.
pub const LARGEST_HEAP: u32 = MOVING_HEAP.end - MOVING_HEAP.start - 2 * LARGEST_EDEN / EDEN_RATIO;
const SMALLEST_EDEN: u32 = 4 * MEGABYTE;
const LARGEST_EDEN: u32 = 256 * MEGABYTE;
/// Eden is a whole number of pages.
const EDEN_GRANULE: u32 = PAGE_BYTES as u32;
/// Eden is this many times the size of a survivor space, and of the largest object it takes.
const EDEN_RATIO: u32 = 4;
/// Old space may always grow by this much between full collections.
const OLD_HEADROOM: u32 = 48 * MEGABYTE;
/// An eden up to this size is taken to fit in the last cache, so that allocating in it costs no trip to memory.
const CACHED_EDEN: u32 = 16 * MEGABYTE;
/// Eden grows when collecting takes more than this share of the time, or the second if it would outgrow the cache.
const COSTLY_SHARE: f64 = 0.02;
const COSTLY_SHARE_BEYOND_CACHE: f64 = 0.08;
/// Eden shrinks when collecting would stay this far below being costly, [`PATIENCE`] times in a row.
const SHRINKING_MARGIN: f64 = 4.0;
const PATIENCE: u32 = 4;
const OLDEST_AGE: u32 = AGE_MASK >> AGE_SHIFT;

/// Whether an object goes straight to old space.
pub fn is_large(size: u32, spaces: &Spaces) -> bool {
    size > spaces.eden.capacity() / EDEN_RATIO
}

pub struct Sizing {
    max: u32,
    initial: u32,
    largest_eden: u32,
    /// Eden's size when the heap is not nearly full.
    eden: u32,
    /// Old space is collected when it would hold more.
    old_limit: u32,
    tenuring_age: u32,
    negligible_pauses: u32,
    last_pause_end: Instant,
    /// The share of the time that the last pause took.
    last_share: f64,
}

impl Sizing {
    pub fn new(max_bytes: u64, initial_bytes: u64) -> Sizing {
        let max = max_bytes.clamp(SMALLEST_HEAP.into(), LARGEST_HEAP.into()) as u32 / EDEN_GRANULE * EDEN_GRANULE;
        let initial = initial_bytes.min(max.into()) as u32;
        let largest_eden = (max / 3).min(LARGEST_EDEN);
        Sizing {
            max,
            initial,
            largest_eden,
            eden: SMALLEST_EDEN.min(largest_eden),
            old_limit: initial.max(OLD_HEADROOM).min(max),
            tenuring_age: OLDEST_AGE,
            negligible_pauses: 0,
            last_pause_end: Instant::now(),
            last_share: 0.0,
        }
    }

    pub fn max(&self) -> u32 {
        self.max
    }

    pub fn old_limit(&self) -> u32 {
        self.old_limit
    }

    pub fn largest_survivor_space(&self) -> u32 {
        (self.largest_eden / EDEN_RATIO).next_multiple_of(HUGE_PAGE_BYTES)
    }

    /// The addresses that the moving spaces need: the maximum, and room to promote a whole nursery beyond it.
    pub fn address_space(&self) -> u32 {
        let bytes = u64::from(self.max) + u64::from(self.largest_eden + 2 * self.largest_survivor_space());
        bytes.next_multiple_of(HUGE_PAGE_BYTES.into()).min(MOVING_HEAP.len() as u64) as u32
    }

    /// Eden's size when `reserved` bytes are spoken for. It leaves half of the rest to promote into.
    pub fn eden_bytes(&self, reserved: u32) -> u32 {
        self.eden.min(self.max.saturating_sub(reserved) / 2) / EDEN_GRANULE * EDEN_GRANULE
    }

    pub fn tenuring(&self) -> Tenuring {
        Tenuring { age: self.tenuring_age, survivor_bytes: self.eden / EDEN_RATIO }
    }

    /// Whether `wanted` bytes fit once eden, which is empty, has given way.
    pub fn has_room(&self, wanted: u64, spaces: &Spaces) -> bool {
        wanted <= u64::from(self.max.saturating_sub(spaces.tenured()))
    }

    /// Whether old space can take `size` more bytes without a full collection.
    pub fn old_space_admits(&self, size: u64, spaces: &Spaces) -> bool {
        size.saturating_add(spaces.old.used().into()) <= self.old_limit.into()
            && self.has_room(size.saturating_add(spaces.eden.capacity().into()), spaces)
    }

    /// Whether a young collection has left too little room.
    pub fn needs_full_collection(&self, wanted: u64, spaces: &Spaces) -> bool {
        !self.old_space_admits(wanted, spaces)
    }

    /// Promotes early while ageing merely copies the same objects again.
    pub fn adapt_tenuring(&mut self, survival: &Survival) {
        let crowded = survival.kept_bytes > self.tenuring().survivor_bytes / 2;
        self.tenuring_age = if crowded { 1 } else { OLDEST_AGE };
    }

    /// Follows a full collection that started with `before` bytes in use.
    pub fn adapt_old_limit(&mut self, before: u32, wanted: u64, spaces: &Spaces) {
        let live = u64::from(spaces.old.used());
        // A collection that freed little has met a growing program, so the next one can wait longer.
        let growth = if live > u64::from(before) / 8 * 7 { 2 * live } else { live };
        let wanted = if self.has_room(wanted, spaces) { wanted } else { 0 };
        let limit = live + 2 * wanted + growth.max(OLD_HEADROOM.into());
        self.old_limit = limit.clamp(self.initial.into(), self.max.into()) as u32;
    }

    /// Follows a collection that allocation caused, and which kept the processor busy for `work`.
    pub fn adapt_eden(&mut self, work: Duration) {
        let now = Instant::now();
        let share = work.as_secs_f64() / (now - self.last_pause_end).as_secs_f64();
        self.last_pause_end = now;
        // One costly pause is often a change of phase, which a larger eden would not have helped.
        let sustained = share.min(std::mem::replace(&mut self.last_share, share) * 2.0);
        let costly = |eden| if eden > CACHED_EDEN { COSTLY_SHARE_BEYOND_CACHE } else { COSTLY_SHARE };
        let is_negligible = share * SHRINKING_MARGIN < costly(self.eden);
        self.negligible_pauses = if is_negligible { self.negligible_pauses + 1 } else { 0 };
        if sustained > costly(self.eden * 2) {
            self.eden = (self.eden * 2).min(self.largest_eden);
        } else if self.negligible_pauses == PATIENCE {
            self.negligible_pauses = 0;
            self.eden = (self.eden / 2).max(SMALLEST_EDEN.min(self.largest_eden));
        }
    }
}
