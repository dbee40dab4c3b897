//! Raw memory and hand-written machine code: the layer that everything else in the runtime stands on.

mod call_out;
mod code_heap;
mod metadata;
pub(crate) mod stubs;

pub use call_out::{MachineCall, Registers};
pub use code_heap::CodeHeap;
pub use metadata::MetadataSpace;

use std::io;
use std::ops::Range;

/// Maps one range of the address map, failing rather than replacing anything that is there.
fn map_fixed(range: Range<u32>, protection: i32, flags: i32, file: i32) -> io::Result<()> {
    let flags = flags | libc::MAP_FIXED_NOREPLACE | libc::MAP_NORESERVE;
    // SAFETY: `MAP_FIXED_NOREPLACE` never disturbs an existing mapping.
    let address = unsafe { libc::mmap(range.start as usize as *mut _, range.len(), protection, flags, file, 0) };
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Ends the process when a fixed-size space of the VM's own runs out.
pub(crate) fn exhausted(space: &str) -> ! {
    eprintln!("Error: Sunda has run out of {space}");
    std::process::exit(1)
}
