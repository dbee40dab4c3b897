//! Address space from the kernel, and access to it by 32-bit address.

use std::io;
use std::ops::Range;

pub const PAGE_BYTES: usize = 4096;

/// Zeroed memory that costs nothing until it is touched.
pub struct Mapping {
    start: usize,
    bytes: usize,
}

impl Mapping {
    /// Maps exactly `range`, or fails if any of it is taken.
    pub fn fixed(range: Range<u32>) -> io::Result<Mapping> {
        let mapping = Mapping::new(range.start as usize, range.len(), libc::MAP_FIXED_NOREPLACE)?;
        // Kernels before 4.17 take the address as a mere hint.
        if mapping.start == range.start as usize { Ok(mapping) } else { Err(io::ErrorKind::AddrInUse.into()) }
    }

    pub fn anywhere(bytes: usize) -> io::Result<Mapping> {
        Mapping::new(0, bytes, 0)
    }

    fn new(address: usize, bytes: usize, placement: i32) -> io::Result<Mapping> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | placement;
        // SAFETY: without `MAP_FIXED`, the call replaces no existing mapping.
        let start = unsafe { libc::mmap(address as *mut _, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Mapping { start: start as usize, bytes })
    }

    pub fn start(&self) -> usize {
        self.start
    }

    /// Asks for huge pages from now on. A kernel without them refuses, which is harmless.
    pub fn use_huge_pages(&self) {
        // SAFETY: the range is this mapping, and the advice does not change its contents.
        unsafe { libc::madvise(self.start as *mut _, self.bytes, libc::MADV_HUGEPAGE) };
    }

    /// Returns the whole pages within `range` to the kernel. They read as zero afterwards.
    pub fn release(&mut self, range: Range<usize>) {
        let start = range.start.max(self.start).next_multiple_of(PAGE_BYTES);
        let end = range.end.min(self.start + self.bytes) & !(PAGE_BYTES - 1);
        if start < end {
            // SAFETY: the range lies within this mapping, whose owner has given up its contents.
            unsafe { libc::madvise(start as *mut _, end - start, libc::MADV_DONTNEED) };
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, which nothing uses once its owner is dropped.
        unsafe { libc::munmap(self.start as *mut _, self.bytes) };
    }
}

#[inline(always)]
pub fn pointer<T>(address: u32) -> *mut T {
    address as usize as *mut T
}

/// # Safety
///
/// `address` must be mapped and aligned.
#[inline(always)]
pub unsafe fn load(address: u32) -> u32 {
    // SAFETY: promised by the caller.
    unsafe { *pointer(address) }
}

/// # Safety
///
/// `address` must be mapped and aligned, and no other thread may be using it.
#[inline(always)]
pub unsafe fn store(address: u32, value: u32) {
    // SAFETY: promised by the caller.
    unsafe { *pointer(address) = value }
}
