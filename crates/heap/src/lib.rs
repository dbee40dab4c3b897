//! Sunda's heap: a stop-the-world generational collector that runs on the allocating thread.
//!
//! ```text
//! | pinned | old, growing upward ->          <- eden, growing downward | survivors | survivors |
//! ```
//!
//! Threads bump-allocate in zeroed buffers cut from eden. A young collection (`scavenge`) copies the nursery's live
//! objects to a survivor space, or to old space once they have aged. A full collection (`compact`) slides every live
//! object to the bottom of old space, and sweeps pinned space. `sizing` decides how large each space is.
//!
//! Invariants:
//! - A reference is young exactly when it is at or above the start of eden.
//! - A slot outside the nursery that holds a young reference lies on a dirty card.
//! - Old and pinned space can be walked object by object. The nursery cannot, and never needs to be.
//!
//! The spaces lie at the fixed addresses of [`sunda_abi::map`], so a process has one heap at a time.

mod cards;
mod compact;
mod memory;
mod object;
mod references;
mod reusable;
mod scavenge;
mod sizing;
mod spaces;
mod verify;

use std::io;
use std::time::{Duration, Instant};

use nix::time::ClockId;
use parking_lot::Mutex;
use sunda_abi::ThreadBlock;
use sunda_abi::object::ALIGNMENT;

pub use cards::{mark_card, mark_cards};
pub use object::object_size;
pub use reusable::ReusableSpace;
pub use sizing::LARGEST_HEAP;
use sizing::Sizing;
use spaces::{Block, Spaces};

/// An allocation buffer is small enough to still be in cache when the program fills it.
const BUFFER_BYTES: u32 = 32 * 1024;
/// A larger object is placed by itself, so that the thread keeps what is left of its buffer.
const LARGEST_BUFFERED_OBJECT: u32 = BUFFER_BYTES / 8;

/// The references into the heap that the runtime holds.
///
/// A slot may hold null, and may carry a tag in its low three bits, which is kept. The collector may ask for the
/// slots more than once in a collection, and each request must visit each slot exactly once.
pub trait Roots {
    /// Visits the slots that keep their objects alive.
    fn visit_strong(&mut self, visit: &mut dyn FnMut(*mut u32));
    /// Visits the further objects that a full collection keeps. Each is pinned, or is held by a pinned slot, so a young
    /// collection keeps it anyway and nothing needs updating when it moves.
    fn visit_held(&mut self, visit: &mut dyn FnMut(u32));
    /// Visits the pinned arrays whose elements a full collection sets to null rather than keeps alive.
    fn visit_weak_arrays(&mut self, visit: &mut dyn FnMut(u32));
    /// Where `java.lang.ref.Reference` keeps its fields.
    fn reference_layout(&self) -> ReferenceLayout;
    /// The head of the list of cleared `Reference`s, chained through `discovered`. The collector treats it as strong,
    /// whether or not [`Roots::visit_strong`] visits it too.
    fn pending_references(&mut self) -> *mut u32;
}

/// The offsets of two fields of `java.lang.ref.Reference`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceLayout {
    pub referent: u32,
    pub discovered: u32,
}

/// What a collection is asked to do. It does more when that is needed to make room.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Collect old space too.
    pub full: bool,
    /// Treat soft references as weak. Implies `full`.
    pub clear_soft_references: bool,
    /// The size of the allocation that failed, or zero.
    pub bytes_wanted: u64,
}

/// What a collection did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// Old space was collected.
    pub full: bool,
    /// The bytes wanted can now be allocated. If not, nothing more can be freed, soft references included.
    pub has_room: bool,
    /// The list of pending references has something on it, though it seemed empty while the collection ran.
    pub references_pending: bool,
}

/// The heap's figures. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub used: u64,
    /// What can be in use before the next collection.
    pub committed: u64,
    pub max: u64,
    /// Everything ever allocated. A buffer counts in full until it is retired.
    pub allocated: u64,
    pub young_collections: u64,
    pub full_collections: u64,
    /// The sum of all pauses.
    pub pause_time: Duration,
}

/// What a heap must know to take over a copy of another's objects without reading them.
pub struct Settled {
    pub pinned_bytes: u32,
    pub old_bytes: u32,
    /// The start of each card, and the object that covers it.
    first_objects: Vec<(u32, u32)>,
}

/// The Java heap.
pub struct Heap {
    state: Mutex<State>,
}

struct State {
    spaces: Spaces,
    sizing: Sizing,
    statistics: Statistics,
}

impl Heap {
    /// Maps a heap that holds at most `max_bytes`, and makes no full collection below `initial_bytes`.
    pub fn new(max_bytes: u64, initial_bytes: u64) -> io::Result<Heap> {
        let sizing = Sizing::new(max_bytes, initial_bytes);
        let mut spaces = Spaces::map(sizing.address_space(), sizing.largest_survivor_space())?;
        spaces.reset_eden(sizing.eden_bytes(0));
        Ok(Heap { state: Mutex::new(State { spaces, sizing, statistics: Statistics::default() }) })
    }

    /// Returns `size` zeroed bytes, or `None` when a collection is due. The caller writes the class, and an array's
    /// length, before the next collection. Until then, stores into the object need no card marks.
    pub fn allocate(&self, thread: &ThreadBlock, size: u64) -> Option<u32> {
        let size = aligned_size(size)?;
        let top = thread.allocation_top.get();
        if top + u64::from(size) <= thread.allocation_end.get() {
            thread.allocation_top.set(top + u64::from(size));
            return Some(top as u32);
        }
        if size <= LARGEST_BUFFERED_OBJECT
            && let Some(buffer) = self.refill(thread, size)
        {
            return Some(buffer);
        }
        let block = self.state.lock().place(size)?;
        Some(block.zeroed())
    }

    /// Returns `size` zeroed bytes that never move, or `None` when pinned space is full. The caller writes the class as
    /// for [`Heap::allocate`], and marks the card of every reference it stores. The bytes may hold several objects, if
    /// those die together.
    pub fn allocate_pinned(&self, size: u64) -> Option<u32> {
        self.state.lock().spaces.take_pinned(aligned_size(size)?)
    }

    /// The bytes left in pinned space.
    pub fn pinned_room(&self) -> u32 {
        self.state.lock().spaces.pinned.free()
    }

    /// Takes back a thread's allocation buffer.
    pub fn retire(&self, thread: &ThreadBlock) {
        self.state.lock().retire(thread);
    }

    /// Collects garbage.
    ///
    /// # Safety
    ///
    /// No other thread may touch the heap, and every thread's buffer must be retired. Every object must have a valid
    /// class, and `roots` must report every reference held outside the heap.
    pub unsafe fn collect(&self, request: Request, roots: &mut impl Roots) -> Outcome {
        // SAFETY: the caller's promises are the ones that `State::collect` needs.
        unsafe { self.state.lock().collect(request, roots) }
    }

    /// Checks every reachable reference and the card table, and describes the first fault.
    ///
    /// # Safety
    ///
    /// No other thread may touch the heap, and `roots` must visit readable slots.
    pub unsafe fn verify(&self, roots: &mut impl Roots) -> Result<(), String> {
        // SAFETY: the caller has stopped the world.
        unsafe { verify::verify(&self.state.lock().spaces, roots) }
    }

    /// Describes pinned and old space, which after a full collection hold all the objects there are.
    pub fn settled(&self) -> Settled {
        let Spaces { pinned, old, cards, .. } = &self.state.lock().spaces;
        let starts =
            [pinned.touched(), old.occupied()].into_iter().flat_map(|space| space.step_by(cards::CARD_BYTES as usize));
        let first_objects = starts.map(|card| (card, cards.first_object(card))).collect();
        Settled { pinned_bytes: pinned.touched().len() as u32, old_bytes: old.used(), first_objects }
    }

    /// Takes over the objects of another heap.
    ///
    /// # Safety
    ///
    /// This heap must be new, and the caller must have copied the settled bytes to the start of each space.
    pub unsafe fn adopt(&self, settled: &Settled) {
        let Spaces { pinned, old, cards, .. } = &mut self.state.lock().spaces;
        pinned
            .take(settled.pinned_bytes)
            .and(old.take(settled.old_bytes))
            .expect("the heap has room for what it adopts");
        settled.first_objects.iter().for_each(|&(card, object)| cards.set_first_object(card, object));
    }

    /// The heap's present figures.
    pub fn statistics(&self) -> Statistics {
        let State { spaces, sizing, statistics } = &*self.state.lock();
        let (used, max) = (u64::from(spaces.used()), u64::from(sizing.max()));
        let committed = u64::from(sizing.old_limit()) + u64::from(spaces.eden.capacity() + spaces.survivors.used());
        Statistics { used, committed: committed.max(used).min(max), max, ..*statistics }
    }

    /// Gives the thread a new buffer that starts with an object of `size` bytes.
    fn refill(&self, thread: &ThreadBlock, size: u32) -> Option<u32> {
        let mut state = self.state.lock();
        let bytes = BUFFER_BYTES.min(state.spaces.eden.free());
        if bytes < size {
            return None;
        }
        state.retire(thread);
        let block = state.spaces.take_eden(bytes)?;
        state.statistics.allocated += u64::from(bytes);
        drop(state);
        let start = block.zeroed();
        thread.allocation_top.set(u64::from(start + size));
        thread.allocation_end.set(u64::from(start + bytes));
        Some(start)
    }
}

impl State {
    fn retire(&mut self, thread: &ThreadBlock) {
        self.statistics.allocated -= thread.allocation_end.take() - thread.allocation_top.take();
    }

    /// Finds room for one object outside any buffer.
    fn place(&mut self, size: u32) -> Option<Block> {
        let block = if !sizing::is_large(size, &self.spaces) {
            self.spaces.take_eden(size)?
        } else if self.sizing.old_space_admits(size.into(), &self.spaces) {
            self.spaces.take_old(size)?
        } else {
            return None;
        };
        self.statistics.allocated += u64::from(size);
        Some(block)
    }

    /// Tries a young collection, a full one, and a full one that clears soft references, until there is room.
    ///
    /// # Safety
    ///
    /// As for [`Heap::collect`].
    unsafe fn collect(&mut self, request: Request, roots: &mut dyn Roots) -> Outcome {
        let (started, work_before) = (Instant::now(), processor_time());
        let State { spaces, sizing, statistics } = self;
        let wanted = request.bytes_wanted.saturating_add(u64::from(ALIGNMENT) - 1) & !(u64::from(ALIGNMENT) - 1);
        let mut full = request.full || request.clear_soft_references || !spaces.can_promote_everything();
        let mut references_pending = false;
        if !full {
            // SAFETY: the world is stopped, and old space has room for the whole nursery.
            let survival = unsafe { scavenge::scavenge(spaces, sizing.tenuring(), roots) };
            statistics.young_collections += 1;
            references_pending = survival.references_pending;
            sizing.adapt_tenuring(&survival);
            full = sizing.needs_full_collection(wanted, spaces);
        }
        if full {
            let before = spaces.used();
            let mut clear_soft = request.clear_soft_references;
            loop {
                // SAFETY: the world is stopped.
                let compaction = unsafe { compact::compact(spaces, clear_soft, roots) };
                statistics.full_collections += 1;
                references_pending |= compaction.references_pending;
                if !compaction.kept_soft_references || sizing.has_room(wanted, spaces) {
                    break;
                }
                clear_soft = true;
            }
            sizing.adapt_old_limit(before, wanted, spaces);
            spaces.release_old_beyond(sizing.old_limit());
        }
        let has_room = sizing.has_room(wanted, spaces);
        if !request.full {
            sizing.adapt_eden(processor_time() - work_before);
        }
        spaces.reset_eden(sizing.eden_bytes(spaces.tenured() + if has_room { wanted as u32 } else { 0 }));
        spaces.use_huge_pages();
        statistics.pause_time += started.elapsed();
        Outcome { full, has_room, references_pending }
    }
}

/// How long this thread has run. Unlike the clock, it does not make a pause look costly on a busy machine.
fn processor_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock").into()
}

fn aligned_size(size: u64) -> Option<u32> {
    u32::try_from(size).ok()?.checked_next_multiple_of(ALIGNMENT)
}
