//! Saving a booted VM to a file, and carrying on from it in another process.
//!
//! Nothing is serialized or relocated. Every space lies at a fixed address, the executable included, so a snapshot is
//! a copy of memory that the next process maps back, and pays for only where it touches. That is sound for exactly
//! one build of Sunda and one JDK, which is for the caller to ensure, as is all that the class library has learned
//! about its process.

mod arena;

pub(crate) use arena::is_filling;
pub use arena::start_filling;

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;

use nix::sys::statvfs::{FsFlags, fstatvfs};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashSet};
use sunda_abi::map::{CODE, METADATA, MOVING_HEAP, PINNED_HEAP};
use sunda_abi::profile::ProfileHeader;
use sunda_classfile::Name;
use sunda_heap::Settled;

use crate::class::Method;
use crate::machine::{MetadataSpace, map_over};
use crate::object::collect_everything;
use crate::thread::Thread;
use crate::vm::Vm;
use crate::{Options, known, vm};

const PAGE_BYTES: usize = 4096;

/// Where each space starts. The file has a page of header, and then the used part of each, in this order.
const SPACES: [usize; 5] = [
    arena::ARENA.start,
    METADATA.start as usize,
    CODE.start as usize,
    PINNED_HEAP.start as usize,
    MOVING_HEAP.start as usize,
];

/// The used bytes of each space, and then the address of the [`Saved`].
type Header = [[u8; 8]; SPACES.len() + 1];

struct Saved<T> {
    vm: ManuallyDrop<Vm>,
    known: Vec<u32>,
    heap: Settled,
    extra: T,
}

/// Each space's addresses, with its offset in the file.
fn extents(sizes: [usize; SPACES.len()]) -> [(Range<usize>, u64); SPACES.len()] {
    let mut offset = PAGE_BYTES;
    std::array::from_fn(|space| {
        let following = offset + sizes[space].next_multiple_of(PAGE_BYTES);
        (SPACES[space]..SPACES[space] + sizes[space], std::mem::replace(&mut offset, following) as u64)
    })
}

/// Writes the VM and `extra` to an empty file. The process must not run Java code afterwards.
///
/// [`start_filling`] must have come before the VM was created, no code may have been optimized, and the calling
/// thread must be the only one, with no Java frames. No native method may be bound to a library's function.
pub fn save<T>(file: &File, extra: T) -> io::Result<()> {
    let vm = vm();
    vm.classes().iter().flat_map(|class| &class.methods).for_each(empty_profile);
    collect_everything();
    let (heap, known) = (vm.heap.settled(), known::cells().iter().map(|cell| cell.load(Ordering::Relaxed)).collect());
    let (pinned, old) = (heap.pinned_bytes, heap.old_bytes);
    // SAFETY: the copy is never dropped, and the original is not used again.
    let copy = ManuallyDrop::new(unsafe { std::ptr::read(vm) });
    let saved = Box::into_raw(Box::new(Saved { vm: copy, known, heap, extra }));
    let [metadata, code, pinned, old] =
        [vm.metadata.top() - METADATA.start, vm.code.top() - CODE.start, pinned, old].map(|bytes| bytes as usize);
    let sizes = [arena::filled().len(), metadata, code, pinned, old];
    let header: Header = std::array::from_fn(|word| sizes.get(word).map_or(saved as usize, |&size| size).to_le_bytes());
    file.write_all_at(header.as_flattened(), 0)?;
    for (addresses, offset) in extents(sizes) {
        // SAFETY: the range is mapped up to the end of its last page, and nothing changes it meanwhile.
        let bytes = unsafe {
            std::slice::from_raw_parts(addresses.start as *const u8, addresses.len().next_multiple_of(PAGE_BYTES))
        };
        // Leaving holes keeps the sparse tables off the disk.
        for (page, at) in bytes.chunks(PAGE_BYTES).zip((offset..).step_by(PAGE_BYTES)) {
            if page != [0; PAGE_BYTES] {
                file.write_all_at(page, at)?;
            }
        }
        file.set_len(offset + bytes.len() as u64)?;
    }
    Ok(())
}

/// A name for a constant pool. Classes share theirs only in a snapshot, whose size is worth the search.
pub(crate) fn new_name(text: &str) -> Name {
    static NAMES: Mutex<FxHashSet<Name>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
    if !is_filling() {
        return text.into();
    }
    let mut names = NAMES.lock();
    names.get(text).cloned().unwrap_or_else(|| {
        let name = Name::from(text);
        names.insert(name.clone());
        name
    })
}

/// The warm-up's counts and types would mislead the optimizer.
fn empty_profile(method: &Method) {
    let Some(baseline) = method.baseline.get() else { return };
    let counts = baseline.profile + std::mem::offset_of!(ProfileHeader, invocations) as u32;
    for cell in (counts..baseline.profile + baseline.layout.size()).step_by(size_of::<u32>()) {
        MetadataSpace::word(cell).store(0, Ordering::Relaxed);
    }
}

/// Makes the saved VM this process's, attaches the calling thread as [`Vm::create`] does, and returns the `extra`.
///
/// # Safety
/// `file` must be, unchanged, what this executable saved with the same `T` and JDK, and there must be no VM yet.
pub unsafe fn restore<T>(file: &File, options: Options, stack_bytes: usize) -> io::Result<T> {
    let mut header = Header::default();
    file.read_exact_at(header.as_flattened_mut(), 0)?;
    let [sizes @ .., saved] = header.map(usize::from_le_bytes);
    let [arena, metadata, code, pinned, old] = extents(sizes);
    let is_profiled = options.jit.dump_perf_map;
    let process = crate::vm::Process::new(options)?;
    crate::machine::map_anonymous(arena.0.start..arena.0.end.next_multiple_of(PAGE_BYTES))?;
    let writable = libc::PROT_READ | libc::PROT_WRITE;
    let code_protection = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: each range is reserved and still unused. The old space is read, not mapped, because the collector
    // expects pages that it gives back to return as zeros.
    let Saved { vm, known, heap, extra } = unsafe {
        for (addresses, offset) in [&arena, &metadata, &pinned] {
            map_over(addresses.clone(), writable, file, *offset)?;
        }
        if is_profiled {
            // `perf` names no code that is mapped from a file.
            let target = process.code.writable(CODE.start);
            file.read_exact_at(std::slice::from_raw_parts_mut(target, code.0.len()), code.1)?;
        } else {
            map_over(code.0.clone(), code_protection, file, code.1)?;
        }
        file.read_exact_at(std::slice::from_raw_parts_mut(old.0.start as *mut u8, old.0.len()), old.1)?;
        (saved as *const Saved<T>).read()
    };
    // SAFETY: the heap is new, and has just been given those objects.
    unsafe { process.heap.adopt(&heap) };
    known::cells().iter().zip(known).for_each(|(cell, value)| cell.store(value, Ordering::Relaxed));
    process.metadata.allocate(metadata.0.end - process.metadata.top() as usize);
    // The saved code is not behind the writable view, so new code starts on the next page.
    process.code.allocate(code.0.end.next_multiple_of(PAGE_BYTES) - process.code.top() as usize);
    ManuallyDrop::into_inner(vm).move_into(process);
    Thread::attach(stack_bytes);
    Ok(extra)
}

/// Whether code in `file` may be run, which it may not on a `noexec` mount.
pub fn is_executable(file: &File) -> bool {
    fstatvfs(file).is_ok_and(|filesystem| !filesystem.flags().contains(FsFlags::ST_NOEXEC))
}

impl Method {
    /// Whether the method has baseline code, as it does once it has been called.
    pub fn is_compiled(&self) -> bool {
        self.baseline.get().is_some()
    }

    /// Compiles baseline code ahead of the first call.
    pub fn precompile(&'static self) {
        self.baseline();
    }
}
