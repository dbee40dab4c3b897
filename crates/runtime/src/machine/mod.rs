//! Raw memory and hand-written machine code: the layer that everything else in the runtime stands on.

mod call_out;
mod code_heap;
mod metadata;
pub(crate) mod stubs;

pub use call_out::{MachineCall, Registers};
pub use code_heap::CodeHeap;
pub use metadata::MetadataSpace;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

/// Maps a range of addresses, failing rather than replacing anything that is there.
fn map_fixed(range: Range<usize>, protection: i32, flags: i32, file: i32) -> io::Result<()> {
    let flags = flags | libc::MAP_FIXED_NOREPLACE | libc::MAP_NORESERVE;
    // SAFETY: `MAP_FIXED_NOREPLACE` never disturbs an existing mapping.
    checked(unsafe { libc::mmap(range.start as *mut _, range.len(), protection, flags, file, 0) }).map(drop)
}

/// Reserves a range of addresses as zeroed memory.
pub(crate) fn map_anonymous(range: Range<usize>) -> io::Result<()> {
    map_fixed(range, libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
}

/// Replaces a range of addresses with a private copy of part of a file.
///
/// # Safety
/// The range must be the caller's, and hold nothing that is in use.
pub(crate) unsafe fn map_over(range: Range<usize>, protection: i32, file: &File, offset: u64) -> io::Result<()> {
    let flags = libc::MAP_PRIVATE | libc::MAP_FIXED;
    // SAFETY: promised by the caller.
    checked(unsafe {
        libc::mmap(range.start as *mut _, range.len(), protection, flags, file.as_raw_fd(), offset as i64)
    })
    .map(drop)
}

fn checked(mapping: *mut libc::c_void) -> io::Result<usize> {
    if mapping == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(mapping as usize) }
}

fn addresses(range: Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Ends the process when a fixed-size space of the VM's own runs out.
pub(crate) fn exhausted(space: &str) -> ! {
    eprintln!("Error: Sunda has run out of {space}");
    std::process::exit(1)
}
