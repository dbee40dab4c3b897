//! The space for machine code, and the map from an address in it to what that code is.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use sunda_abi::map::{CODE, HELPER_STUBS};
use sunda_heap::ReusableSpace;

use super::MetadataSpace;
use crate::stack::FrameCode;

/// Methods start on a cache line, which is also the grain of the address map.
const GRANULE: u32 = 64;
/// The writable view is unmapped after this much code, or the process would seem to hold all of it twice.
const FORGETTING_PERIOD: u32 = 1 << 20;

/// The whole granules that the `bytes` at `address` lie in.
fn granules(address: u32, bytes: usize) -> Range<u32> {
    address & !(GRANULE - 1)..(address + bytes as u32).next_multiple_of(GRANULE)
}

/// One contiguous heap, mapped twice so that no page is both writable and executable and none needs `mprotect`.
pub struct CodeHeap {
    space: Mutex<ReusableSpace>,
    /// The address of the writable view of [`CODE`].
    writable: usize,
    /// The metadata address of a table with a `u32` for each granule: the cell that holds its `&dyn FrameCode`.
    owners: u32,
}

impl CodeHeap {
    pub(crate) fn new(metadata: &MetadataSpace) -> io::Result<CodeHeap> {
        // `perf` only looks in a perf map for anonymous memory, so the two views share no file.
        let (range, flags) = (super::addresses(CODE), libc::MAP_SHARED | libc::MAP_ANONYMOUS);
        super::map_fixed(range.clone(), libc::PROT_READ | libc::PROT_EXEC, flags, -1)?;
        // SAFETY: with an old size of zero, `mremap` makes a second view of shared pages at a free address.
        let writable = super::checked(unsafe { libc::mremap(range.start as _, 0, range.len(), libc::MREMAP_MAYMOVE) })?;
        // SAFETY: the range is that new view, which nothing uses yet.
        if unsafe { libc::mprotect(writable as _, range.len(), libc::PROT_READ | libc::PROT_WRITE) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let owners = metadata.allocate(CODE.len() / GRANULE as usize * size_of::<u32>());
        Ok(CodeHeap { space: Mutex::new(ReusableSpace::new(HELPER_STUBS.end..CODE.end)), writable, owners })
    }

    /// Reserves `bytes` of code, starting on a cache line. Returns `None` when the heap is full.
    pub fn try_allocate(&self, bytes: usize) -> Option<u32> {
        let bytes = u32::try_from(bytes).ok()?.next_multiple_of(GRANULE);
        let address = self.space.lock().take(bytes)?;
        if address % FORGETTING_PERIOD + bytes >= FORGETTING_PERIOD {
            // SAFETY: the pages are shared, so they keep their content, and a later write maps them again.
            unsafe { libc::madvise(self.writable as _, CODE.len(), libc::MADV_DONTNEED) };
        }
        Some(address)
    }

    /// Reserves code that the program cannot go on without.
    pub fn allocate(&self, bytes: usize) -> u32 {
        self.try_allocate(bytes).unwrap_or_else(|| super::exhausted("code space"))
    }

    /// Takes back the block around the `bytes` at `address`, which no frame is in and no call will enter.
    pub fn release(&self, address: u32, bytes: usize) {
        let block = granules(address, bytes);
        let cell = if block.is_empty() { 0 } else { self.owner_cell(address).load(Ordering::Relaxed) };
        if cell != 0 {
            crate::vm().metadata.release(cell, size_of::<&dyn FrameCode>());
            self.set_owner(block.clone(), 0);
        }
        self.space.lock().give_back(block);
    }

    /// The end of all that has been handed out.
    pub(crate) fn top(&self) -> u32 {
        self.space.lock().touched().end
    }

    pub fn used(&self) -> u32 {
        self.space.lock().used()
    }

    pub(crate) fn room(&self) -> u32 {
        self.space.lock().free()
    }

    /// Where to write the byte that executes at `address`.
    pub fn writable(&self, address: u32) -> *mut u8 {
        assert!(CODE.contains(&address));
        (self.writable + (address - CODE.start) as usize) as *mut u8
    }

    /// Fills reserved code that nothing runs yet.
    pub fn write(&self, address: u32, bytes: &[u8]) {
        assert!(address as usize + bytes.len() <= CODE.end as usize);
        // SAFETY: the range lies inside the writable view, which no Rust value occupies.
        unsafe { self.writable(address).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Says what the `bytes` at `address` are, so that their frames can be walked. Call it before they can run.
    pub fn describe(&self, address: u32, bytes: usize, code: &'static dyn FrameCode) {
        self.set_owner(granules(address, bytes), crate::vm().metadata.store(&[code]));
    }

    fn set_owner(&self, block: Range<u32>, cell: u32) {
        block.step_by(GRANULE as usize).for_each(|granule| self.owner_cell(granule).store(cell, Ordering::Release));
    }

    /// The compiled method that a return address points into.
    pub fn find(&self, return_address: usize) -> Option<&'static dyn FrameCode> {
        // A call can be a method's last instruction, so look up the call and not what follows it.
        let call = u32::try_from(return_address - 1).ok().filter(|call| CODE.contains(call))?;
        let cell = self.owner_cell(call).load(Ordering::Acquire);
        // SAFETY: a non-zero entry is a cell that `describe` filled with this type.
        (cell != 0).then(|| unsafe { *(cell as usize as *const &'static dyn FrameCode) })
    }

    fn owner_cell(&self, address: u32) -> &'static AtomicU32 {
        MetadataSpace::word(self.owners + (address - CODE.start) / GRANULE * size_of::<u32>() as u32)
    }
}
