//! The space for class headers, method headers, resolution slots and profiles.

use std::io;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;
use sunda_abi::map::{FUNCTION_TABLE, METADATA};
use sunda_heap::ReusableSpace;

const ALIGNMENT: usize = 8;

/// The allocator of [`METADATA`], in which nothing moves.
pub struct MetadataSpace(Mutex<ReusableSpace>);

impl MetadataSpace {
    pub(crate) fn new() -> io::Result<MetadataSpace> {
        super::map_anonymous(super::addresses(METADATA))?;
        Ok(MetadataSpace(Mutex::new(ReusableSpace::new(FUNCTION_TABLE.end..METADATA.end))))
    }

    /// Returns the address of `bytes` zeroed bytes, aligned to 8.
    pub fn allocate(&self, bytes: usize) -> u32 {
        let address = self.0.lock().take(bytes.next_multiple_of(ALIGNMENT) as u32);
        address.unwrap_or_else(|| super::exhausted("class metadata space"))
    }

    /// Takes back a block that nothing uses any more.
    pub(crate) fn release(&self, address: u32, bytes: usize) {
        let end = address + bytes.next_multiple_of(ALIGNMENT) as u32;
        (address..end).step_by(ALIGNMENT).for_each(|cell| Self::wide_word(cell).store(0, Ordering::Relaxed));
        self.0.lock().give_back(address..end);
    }

    /// The end of all that has been handed out.
    pub(crate) fn top(&self) -> u32 {
        self.0.lock().touched().end
    }

    pub fn used(&self) -> u32 {
        self.0.lock().used()
    }

    pub(crate) fn room(&self) -> u32 {
        self.0.lock().free()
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

    /// Records which Rust value describes the header at `address`, in the word before it.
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
