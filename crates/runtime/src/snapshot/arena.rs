//! Rust's allocator. It is mimalloc, except in the process that makes a snapshot, where everything comes from
//! one arena at a fixed address. Classes and all that hangs from them can then be saved as they lie, pointers and all.

use std::alloc::{GlobalAlloc, Layout};
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

/// Just above the address map, and below the executable.
pub(super) const ARENA: Range<usize> = 0x1_0000_0000..0x1_4000_0000;

const GRAIN: usize = 16;
/// Blocks up to this size come in every multiple of the grain, and larger ones in eight steps to a doubling.
const FINE_LIMIT: usize = 1024;
const SIZE_CLASSES: usize = FINE_LIMIT / GRAIN + 8 * usize::BITS as usize;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;
static IS_FILLING: AtomicBool = AtomicBool::new(false);
static BLOCKS: Mutex<Blocks> = Mutex::new(Blocks { top: ARENA.start, free: [0; SIZE_CLASSES] });

struct Allocator;

struct Blocks {
    top: usize,
    /// For each size class, a list of freed blocks linked through their first words.
    free: [usize; SIZE_CLASSES],
}

/// Sends every later allocation of this process to the arena.
pub fn start_filling() -> io::Result<()> {
    crate::machine::map_anonymous(ARENA)?;
    IS_FILLING.store(true, Ordering::Relaxed);
    Ok(())
}

/// The part of the arena that has been used.
pub(super) fn filled() -> Range<usize> {
    ARENA.start..blocks().top
}

fn blocks() -> std::sync::MutexGuard<'static, Blocks> {
    BLOCKS.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A layout's size class, and the size of that class's blocks.
fn size_class(layout: Layout) -> (usize, usize) {
    match layout.size().next_multiple_of(GRAIN) {
        bytes @ ..=FINE_LIMIT => (bytes / GRAIN, bytes),
        bytes => {
            let step_shift = bytes.ilog2() - 3;
            let steps = bytes.div_ceil(1 << step_shift);
            (FINE_LIMIT / GRAIN + 8 * step_shift as usize + steps, steps << step_shift)
        }
    }
}

#[cold]
fn allocate_in_arena(layout: Layout) -> *mut u8 {
    let ((class, bytes), mut blocks) = (size_class(layout), blocks());
    let reused = blocks.free[class];
    if reused != 0 && reused.is_multiple_of(layout.align()) {
        // SAFETY: a block on a free list starts with its link.
        blocks.free[class] = unsafe { *(reused as *const usize) };
        return reused as *mut u8;
    }
    let start = blocks.top.next_multiple_of(layout.align());
    if start + bytes > ARENA.end {
        return std::ptr::null_mut();
    }
    blocks.top = start + bytes;
    start as *mut u8
}

/// Whether this process is making a snapshot.
pub(crate) fn is_filling() -> bool {
    IS_FILLING.load(Ordering::Relaxed)
}

// SAFETY: each block goes back to where it came from, as told by its address, and the arena never hands out a block
// that is in use. In a restored process, freeing an arena block only leaks it.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise is the same.
        if is_filling() { allocate_in_arena(layout) } else { unsafe { MiMalloc.alloc(layout) } }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !ARENA.contains(&(block as usize)) {
            // SAFETY: mimalloc allocated the block.
            unsafe { MiMalloc.dealloc(block, layout) };
        } else if is_filling() {
            // SAFETY: the block is free now, and holds at least a word.
            unsafe {
                block.cast::<usize>().write(std::mem::replace(&mut blocks().free[size_class(layout).0], block as usize))
            };
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller promises a live block of this layout, and a valid new size.
        unsafe {
            if !is_filling() && !ARENA.contains(&(block as usize)) {
                return MiMalloc.realloc(block, layout, bytes);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(bytes, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(bytes));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
