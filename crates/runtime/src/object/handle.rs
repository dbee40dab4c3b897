//! Rooted references, and access to an object's fields through them.

use std::cell::{Cell, UnsafeCell};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use sunda_abi::object::{CLASS, HASH_SHIFT, MARK};

use crate::class::Class;
use crate::thread::Thread;

const CHUNK_SLOTS: usize = 256;

/// A thread's local handles. Slots never move, since handles point at them.
#[derive(Default)]
pub(crate) struct HandleStack {
    chunks: UnsafeCell<Vec<NonNull<[u32; CHUNK_SLOTS]>>>,
    top: Cell<usize>,
}

// SAFETY: the stack owns its chunks.
unsafe impl Send for HandleStack {}

impl HandleStack {
    /// Runs `action` and then frees the handles that it made.
    #[inline]
    pub(crate) fn scope<T>(&self, action: impl FnOnce() -> T) -> T {
        let top = self.top.get();
        let result = action();
        self.top.set(top);
        result
    }

    #[inline]
    fn push(&self, address: u32) -> Handle {
        let index = self.top.replace(self.top.get() + 1);
        // SAFETY: only the owning thread pushes, and no other borrow of the list outlives its statement.
        let chunks = unsafe { &mut *self.chunks.get() };
        if index / CHUNK_SLOTS == chunks.len() {
            chunks.push(NonNull::from(Box::leak(Box::new([0; CHUNK_SLOTS]))));
        }
        // SAFETY: the index is within the chunk, which lives as long as the stack.
        unsafe {
            let slot = chunks[index / CHUNK_SLOTS].cast::<u32>().add(index % CHUNK_SLOTS);
            slot.write(address);
            Handle(slot)
        }
    }

    pub(crate) fn visit(&self, visit: &mut dyn FnMut(*mut u32)) {
        // SAFETY: the owning thread is stopped, or is the caller.
        let chunks = unsafe { &*self.chunks.get() };
        for index in 0..self.top.get() {
            visit(chunks[index / CHUNK_SLOTS].as_ptr().cast::<u32>().wrapping_add(index % CHUNK_SLOTS));
        }
    }
}

impl Drop for HandleStack {
    fn drop(&mut self) {
        for chunk in self.chunks.get_mut().drain(..) {
            // SAFETY: `push` leaked this box, and nothing else frees it.
            drop(unsafe { Box::from_raw(chunk.as_ptr()) });
        }
    }
}

/// A primitive as it lies in a field or array.
pub trait Scalar: Copy {}
impl Scalar for bool {}
impl Scalar for u8 {}
impl Scalar for i8 {}
impl Scalar for u16 {}
impl Scalar for i16 {}
impl Scalar for u32 {}
impl Scalar for i32 {}
impl Scalar for u64 {}
impl Scalar for i64 {}
impl Scalar for f32 {}
impl Scalar for f64 {}

/// A reference to an object, never null, that stays right when the object moves.
///
/// A handle lasts until the end of the innermost [`Handle::scope`] or runtime call; [`super::Root`] lasts longer. It
/// is also what JNI calls a `jobject`. Offsets given to its methods must be those of fields that the object has.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Handle(NonNull<u32>);

impl PartialEq for Handle {
    fn eq(&self, other: &Handle) -> bool {
        self.address() == other.address()
    }
}

impl Handle {
    /// Roots the object at `address`, unless that is null.
    #[inline]
    pub fn from_address(address: u32) -> Option<Handle> {
        (address != 0).then(|| Thread::current().handles.push(address))
    }

    /// A handle through a slot that is already a root, unless the slot or its content is null.
    ///
    /// # Safety
    /// The slot must stay a root, holding the same object, while the handle is used.
    #[inline]
    pub unsafe fn from_slot(slot: *mut u32) -> Option<Handle> {
        // SAFETY: the caller promises a live slot.
        NonNull::new(slot).filter(|slot| unsafe { slot.read() } != 0).map(Handle)
    }

    /// Runs `action` and then frees the handles that it made.
    pub fn scope<T>(action: impl FnOnce() -> T) -> T {
        Thread::current().handles.scope(action)
    }

    /// How many local handles exist, for [`Handle::release_from`].
    pub fn local_count() -> usize {
        Thread::current().handles.top.get()
    }

    /// Frees the local handles made since [`Handle::local_count`] returned `count`.
    pub fn release_from(count: usize) {
        let top = &Thread::current().handles.top;
        top.set(count.min(top.get()));
    }

    /// Lets go of the object early, if this is a local handle. The handle must not be used again.
    pub fn release(self) {
        let stack = &Thread::current().handles;
        // SAFETY: only the owning thread changes the list.
        let chunks = unsafe { &*stack.chunks.get() };
        let within = |chunk: &NonNull<[u32; CHUNK_SLOTS]>| {
            (self.slot() as usize).wrapping_sub(chunk.as_ptr() as usize) / size_of::<u32>()
        };
        let Some(chunk) = chunks.iter().rposition(|chunk| within(chunk) < CHUNK_SLOTS) else { return };
        // SAFETY: the slot lies in one of this thread's chunks.
        unsafe { self.0.write(0) };
        if chunk * CHUNK_SLOTS + within(&chunks[chunk]) + 1 == stack.top.get() {
            stack.top.set(stack.top.get() - 1);
        }
    }

    /// The root behind this handle.
    pub fn slot(self) -> *mut u32 {
        self.0.as_ptr()
    }

    /// Where the object is now. The next safepoint may change it.
    #[inline]
    pub fn address(self) -> u32 {
        // SAFETY: a handle points at a live root.
        unsafe { self.0.read() }
    }

    /// The address of `object`, or zero for null.
    #[inline]
    pub fn address_of(object: Option<Handle>) -> u32 {
        object.map_or(0, Handle::address)
    }

    #[inline]
    pub fn class(self) -> &'static Class {
        Class::at(self.get(CLASS as u32))
    }

    pub fn is_instance_of(self, class: &Class) -> bool {
        self.class().is_subtype_of(class)
    }

    /// A pointer `offset` bytes into the object, good until the next safepoint.
    #[inline]
    pub fn pointer<T>(self, offset: u32) -> *mut T {
        (self.address() as usize + offset as usize) as *mut T
    }

    #[inline]
    pub fn get<T: Scalar>(self, offset: u32) -> T {
        // SAFETY: the offset is that of a field, and other threads may change it but not tear it.
        unsafe { self.pointer::<T>(offset).read_volatile() }
    }

    #[inline]
    pub fn set<T: Scalar>(self, offset: u32, value: T) {
        // SAFETY: as for `get`.
        unsafe { self.pointer::<T>(offset).write_volatile(value) }
    }

    #[inline]
    pub fn get_object(self, offset: u32) -> Option<Handle> {
        Handle::from_address(self.get(offset))
    }

    #[inline]
    pub fn set_object(self, offset: u32, value: impl Into<Option<Handle>>) {
        self.set(offset, Handle::address_of(value.into()));
        self.note_store(offset);
    }

    /// Tells the collector that the reference at `offset` has changed.
    #[inline]
    pub fn note_store(self, offset: u32) {
        // SAFETY: the heap exists, and the slot lies in it.
        unsafe { sunda_heap::mark_card(self.address() + offset) };
    }

    pub(crate) fn mark(&self) -> &AtomicU32 {
        // SAFETY: every object has a mark, which is only ever accessed atomically outside collections.
        unsafe { AtomicU32::from_ptr(self.pointer(MARK as u32)) }
    }

    /// The identity hash, if anything has asked for it yet.
    pub fn assigned_hash(self) -> Option<i32> {
        Some((self.mark().load(Ordering::Relaxed) >> HASH_SHIFT) as i32).filter(|&hash| hash != 0)
    }

    /// `System.identityHashCode`
    pub fn identity_hash(self) -> i32 {
        if let Some(hash) = self.assigned_hash() {
            return hash;
        }
        let hash = Thread::current().next_hash();
        let assign = |mark: u32| (mark >> HASH_SHIFT == 0).then_some(mark | hash << HASH_SHIFT);
        // A failure means that another thread assigned a hash first.
        self.mark()
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, assign)
            .map_or_else(|mark| mark >> HASH_SHIFT, |_| hash) as i32
    }
}
