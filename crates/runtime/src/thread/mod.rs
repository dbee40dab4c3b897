//! Threads: their state, safepoints, monitors and parking.

mod monitor;
mod parking;
mod safepoint;

pub(crate) use monitor::WaitSets;
pub use parking::ThreadStatus;
pub use safepoint::World;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use sunda_abi::ThreadBlock;

use crate::object::{Handle, HandleStack};
use crate::vm;

/// The stack kept below the limit for the runtime, the baseline compiler and C code.
pub const RESERVED_STACK_BYTES: usize = 256 * 1024;

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

/// An operating-system thread that may touch the heap.
pub struct Thread {
    pub block: ThreadBlock,
    running: AtomicBool,
    /// What `block.stack_limit` holds when no safepoint is wanted.
    stack_limit: AtomicUsize,
    pub(crate) handles: HandleStack,
    /// The exception on its way up through Rust or C frames.
    pub(crate) pending_exception: Cell<u32>,
    /// The anchor that each call from Rust into Java interrupted, oldest first.
    pub(crate) outer_anchors: RefCell<Vec<usize>>,
    /// The storage that `block.lock_top` points into. Entry zero is a sentinel.
    lock_stack: RefCell<Vec<u32>>,
    /// The object whose lock or notification this thread is waiting for.
    awaited: Cell<u32>,
    parker: parking::Parker,
    /// The operating system's name for the thread.
    pub pthread: OnceLock<libc::pthread_t>,
    /// The bytes that the thread has taken from the heap, the unused part of its buffer included.
    taken_bytes: Cell<u64>,
    /// The source of identity hashes.
    hashes: RefCell<fastrand::Rng>,
    /// The words behind `block.osr_buffer` and `block.resume.image`.
    pub(crate) transfer_buffer: RefCell<Vec<u64>>,
}

// SAFETY: the cells are touched by their own thread while it runs, and by another only while the world is stopped or
// (`awaited`) while their thread is parked behind a lock that the reader holds.
unsafe impl Sync for Thread {}

impl Thread {
    /// Attaches the calling thread, which starts out running and may use `stack_bytes` more of its stack for Java.
    pub fn attach(stack_bytes: usize) -> &'static Thread {
        let thread = Thread::unstarted();
        thread.enter(stack_bytes);
        thread
    }

    /// Adds a thread to the world ahead of the operating-system thread that will [`Thread::enter`] it. The caller, if
    /// it is attached, must be safe.
    pub fn unstarted() -> &'static Thread {
        let thread = Arc::new(Thread {
            block: ThreadBlock::default(),
            running: AtomicBool::new(false),
            stack_limit: AtomicUsize::new(0),
            handles: HandleStack::default(),
            pending_exception: Cell::new(0),
            outer_anchors: RefCell::default(),
            lock_stack: RefCell::default(),
            awaited: Cell::new(0),
            parker: parking::Parker::default(),
            pthread: OnceLock::new(),
            taken_bytes: Cell::new(0),
            hashes: RefCell::new(fastrand::Rng::with_seed(vm().world.attached.fetch_add(1, Ordering::Relaxed))),
            transfer_buffer: RefCell::default(),
        });
        thread.grow_lock_stack();
        // SAFETY: the world's list keeps the thread alive until it leaves, after which its own code no longer asks.
        let this = unsafe { &*Arc::as_ptr(&thread) };
        vm().world.add(thread);
        this
    }

    /// Makes the calling thread this one, running.
    pub fn enter(&'static self, stack_bytes: usize) {
        // SAFETY: the call has no precondition.
        self.pthread.get_or_init(|| unsafe { libc::pthread_self() });
        self.stack_limit.store(stack_pointer().saturating_sub(stack_bytes), Ordering::Relaxed);
        CURRENT.set(Some(self));
        self.become_running();
        // This may overwrite a request for a safepoint, so look for one.
        self.restore_stack_limit();
        self.poll();
    }

    /// Removes a thread that nothing will enter. The caller must be safe.
    pub fn abandon(&self) {
        vm().world.remove(self);
    }

    /// Detaches the calling thread, which must have no Java frames left.
    pub fn detach() {
        let this = Thread::current();
        this.running(|| this.retire_buffer());
        this.become_safe();
        CURRENT.set(None);
        vm().world.remove(this);
    }

    /// The calling thread, which must be attached.
    #[inline]
    pub fn current() -> &'static Thread {
        CURRENT.get().expect("the thread is attached")
    }

    /// The calling thread, if it is attached.
    pub fn try_current() -> Option<&'static Thread> {
        CURRENT.get()
    }

    /// The `java.lang.Thread`, which the VM's own threads lack. The caller must be running.
    pub fn java_thread(&self) -> Option<Handle> {
        Handle::from_address(self.block.current_thread.get())
    }

    /// Whether the calling thread has used up the stack that Java code may have.
    pub fn stack_is_exhausted(&self) -> bool {
        stack_pointer() < self.stack_limit.load(Ordering::Relaxed)
    }

    /// The lowest address that Java frames may reach.
    pub(crate) fn true_stack_limit(&self) -> usize {
        self.stack_limit.load(Ordering::Relaxed)
    }

    /// Takes `bytes` of zeroed heap, or `None` when a collection is due.
    #[inline]
    pub(crate) fn allocate(&self, bytes: u64) -> Option<u32> {
        let allocated = self.allocated_bytes();
        let address = vm().heap.allocate(&self.block, bytes)?;
        self.taken_bytes.set(allocated + bytes + self.buffered_bytes());
        Some(address)
    }

    /// Gives the rest of the allocation buffer back. The thread must be this one, or stopped.
    pub(crate) fn retire_buffer(&self) {
        self.taken_bytes.set(self.allocated_bytes());
        vm().heap.retire(&self.block);
    }

    /// The size of all objects that the thread has made. It must be this one, or stopped.
    pub fn allocated_bytes(&self) -> u64 {
        self.taken_bytes.get() - self.buffered_bytes()
    }

    pub(crate) fn buffered_bytes(&self) -> u64 {
        self.block.allocation_end.get() - self.block.allocation_top.get()
    }

    /// The object whose lock or notification the thread is waiting for. It must be stopped.
    pub fn awaited(&self) -> Option<Handle> {
        Handle::from_address(self.awaited.get())
    }

    /// A new identity hash. The sequence depends only on the order in which threads started, so runs repeat.
    pub(crate) fn next_hash(&self) -> u32 {
        self.hashes.borrow_mut().u32(1..=u32::MAX >> sunda_abi::object::HASH_SHIFT)
    }

    fn restore_stack_limit(&self) {
        self.block.stack_limit.store(self.true_stack_limit(), Ordering::SeqCst);
    }

    /// Visits every reference that the thread holds outside its frames. The world must be stopped.
    pub(crate) fn visit_roots(&self, visit: &mut dyn FnMut(*mut u32)) {
        let cells =
            [&self.block.current_thread, &self.block.scoped_value_cache, &self.pending_exception, &self.awaited];
        cells.into_iter().for_each(|cell| visit(cell.as_ptr()));
        self.handles.visit(visit);
        self.visit_locks(visit);
    }
}

#[inline(always)]
fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reading `rsp` has no effect.
    unsafe { std::arch::asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}
