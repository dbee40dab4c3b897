//! The card table, which remembers where old objects may point at young ones.

use std::io;
use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicU8, Ordering};

use sunda_abi::map::{CARD_SHIFT, CARD_TABLE, DIRTY_CARD};

use crate::memory::{Mapping, pointer};

pub const CARD_BYTES: u32 = 1 << CARD_SHIFT;
/// Clean cards are skipped this many at a time.
const CARDS_AT_ONCE: usize = 64;

/// Records that a reference was stored at `slot`.
///
/// # Safety
///
/// A [`Heap`](crate::Heap) must exist.
#[inline(always)]
pub unsafe fn mark_card(slot: u32) {
    // SAFETY: the heap has mapped the table, which has a byte for every 32-bit address.
    unsafe { AtomicU8::from_ptr(card(slot)).store(DIRTY_CARD, Ordering::Relaxed) }
}

/// Records that references were stored anywhere in the `bytes` bytes from `start`.
///
/// # Safety
///
/// A [`Heap`](crate::Heap) must exist.
#[inline]
pub unsafe fn mark_cards(start: u32, bytes: u32) {
    // SAFETY: the heap has mapped the table. Threads that race here all write the same value.
    unsafe { card(start).write_bytes(DIRTY_CARD, card_count(start..start + bytes)) }
}

#[inline(always)]
fn card(address: u32) -> *mut u8 {
    pointer(CARD_TABLE.start + (address >> CARD_SHIFT))
}

fn card_count(range: Range<u32>) -> usize {
    if range.is_empty() { 0 } else { (((range.end - 1) >> CARD_SHIFT) - (range.start >> CARD_SHIFT) + 1) as usize }
}

/// The collector's view of the cards, and for each card the object that covers its first byte.
pub struct Cards {
    _table: Mapping,
    first_objects: Mapping,
}

impl Cards {
    /// Maps the cards for every address below `end`.
    pub fn map(end: u32) -> io::Result<Cards> {
        let first_objects = Mapping::anywhere(card_count(0..end) * size_of::<u32>())?;
        Ok(Cards { _table: Mapping::fixed(CARD_TABLE)?, first_objects })
    }

    /// Notes an object placed in old or pinned space.
    #[inline(always)]
    pub fn record_object(&mut self, address: u32, size: u32) {
        let mut boundary = (address + CARD_BYTES - 1) & !(CARD_BYTES - 1);
        while boundary < address + size {
            self.set_first_object(boundary, address);
            boundary += CARD_BYTES;
        }
    }

    /// Notes zeroed memory, in which a walk may start anywhere.
    pub fn record_gap(&mut self, range: Range<u32>) {
        for card in (range.start.next_multiple_of(CARD_BYTES)..range.end).step_by(CARD_BYTES as usize) {
            self.set_first_object(card, card);
        }
    }

    #[inline(always)]
    pub fn set_first_object(&mut self, card: u32, object: u32) {
        // SAFETY: the table has an entry for every card of the heap.
        unsafe { *self.first_object_entry(card) = object };
    }

    /// The object that covers the first byte of the card of `address`.
    pub fn first_object(&self, address: u32) -> u32 {
        // SAFETY: the table has an entry for every card of the heap.
        unsafe { *self.first_object_entry(address) }
    }

    pub fn is_dirty(&self, address: u32) -> bool {
        // SAFETY: `self` keeps the table mapped.
        unsafe { *card(address) != 0 }
    }

    pub fn clean(&mut self, range: Range<u32>) {
        // SAFETY: `self` keeps the table mapped.
        unsafe { card(range.start).write_bytes(0, card_count(range)) }
    }

    /// Finds the first dirty cards in `range`, which starts on a card, cleans them and returns the bytes they cover.
    pub fn take_dirty_run(&mut self, range: Range<u32>) -> Option<Range<u32>> {
        // SAFETY: `self` keeps the table mapped, and only the collector runs.
        let cards = unsafe { slice::from_raw_parts_mut(card(range.start), card_count(range.clone())) };
        let is_clean = |group: &&[u8; CARDS_AT_ONCE]| group.iter().fold(0, |any, card| any | card) == 0;
        let skipped = cards.as_chunks().0.iter().take_while(is_clean).count() * CARDS_AT_ONCE;
        let first = skipped + cards[skipped..].iter().position(|&card| card != 0)?;
        let count = cards[first..].iter().take(CARDS_AT_ONCE).take_while(|&&card| card != 0).count();
        cards[first..first + count].fill(0);
        let start = range.start + first as u32 * CARD_BYTES;
        Some(start..range.end.min(start + count as u32 * CARD_BYTES))
    }

    #[inline(always)]
    fn first_object_entry(&self, address: u32) -> *mut u32 {
        (self.first_objects.start() as *mut u32).wrapping_add((address >> CARD_SHIFT) as usize)
    }
}
