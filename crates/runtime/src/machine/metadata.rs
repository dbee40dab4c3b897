//! The space for class headers, method headers, resolution slots and profiles.

use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use sunda_abi::map::{FUNCTION_TABLE, METADATA};

/// A bump allocator over [`METADATA`]. Nothing in it moves or is freed.
pub struct MetadataSpace {
    top: AtomicU32,
}

impl MetadataSpace {
    pub(crate) fn new() -> io::Result<MetadataSpace> {
        super::map_anonymous(super::addresses(METADATA))?;
        Ok(MetadataSpace { top: AtomicU32::new(FUNCTION_TABLE.end) })
    }

    /// Returns the address of `bytes` zeroed bytes, aligned to 8.
    pub fn allocate(&self, bytes: usize) -> u32 {
        let bytes = bytes.next_multiple_of(8) as u32;
        let address = self.top.fetch_add(bytes, Ordering::Relaxed);
        if address + bytes > METADATA.end {
            super::exhausted("class metadata space");
        }
        address
    }

    /// Leaves everything below `address` to a snapshot.
    pub(crate) fn skip_to(&self, address: u32) {
        self.top.store(address, Ordering::Relaxed);
    }

    /// The bytes handed out so far.
    pub fn used(&self) -> u32 {
        self.top.load(Ordering::Relaxed) - METADATA.start
    }

    /// Copies `items` into the space.
    pub fn store<T: Copy>(&self, items: &[T]) -> u32 {
        let address = self.allocate(size_of_val(items));
        // SAFETY: the block is fresh, large enough and aligned for any metadata type.
        unsafe { (address as usize as *mut T).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        address
    }

    /// The 32-bit cell at `address`.
    pub fn word(address: u32) -> &'static AtomicU32 {
        assert!(METADATA.contains(&address) && address.is_multiple_of(4));
        // SAFETY: the whole range stays mapped, and the address is aligned.
        unsafe { AtomicU32::from_ptr(address as usize as *mut u32) }
    }

    /// The 64-bit cell at `address`.
    pub fn wide_word(address: u32) -> &'static AtomicU64 {
        assert!(METADATA.contains(&address) && address.is_multiple_of(8));
        // SAFETY: the whole range stays mapped, and the address is aligned.
        unsafe { AtomicU64::from_ptr(address as usize as *mut u64) }
    }

    /// Allocates a header of `bytes`, after a word for [`MetadataSpace::set_owner`].
    pub(crate) fn allocate_owned(&self, bytes: usize) -> u32 {
        self.allocate(8 + bytes) + 8
    }

    /// Records which Rust value describes the header at `address`.
    pub(crate) fn set_owner<T>(address: u32, owner: &'static T) {
        Self::wide_word(address - 8).store(std::ptr::from_ref(owner) as u64, Ordering::Release);
    }

    /// The value that describes the header at `address`.
    ///
    /// # Safety
    /// [`MetadataSpace::set_owner`] must have been called for `address` with a `T`.
    pub(crate) unsafe fn owner<T>(address: u32) -> &'static T {
        // SAFETY: the caller promises that the word holds a `&'static T`.
        unsafe { *((address as usize - 8) as *const &'static T) }
    }
}
