//! Stopping every thread, so that one can collect, read stacks or invalidate code.
//!
//! A thread is either *running* (in Java code or in the runtime, free to touch the heap) or *safe* (blocked or in C
//! code, with its frames anchored and every reference in a root). The world is stopped once all other threads are
//! safe. Hence the runtime's one locking rule: never allocate, call Java or block while holding a Rust lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::Thread;
use crate::vm;

/// How often to yield the processor to a slow thread before sleeping instead.
const YIELDS_BEFORE_SLEEP: u32 = 1000;

/// All attached threads.
#[derive(Default)]
pub struct World {
    /// Held for as long as the world is stopped, so waiting for it is waiting for the restart.
    threads: Mutex<Vec<Arc<Thread>>>,
    stopping: AtomicBool,
    /// Threads that have detached. A running thread may still be using one, so they last until the next stop.
    departed: Mutex<Vec<Arc<Thread>>>,
    /// How many threads have ever attached.
    pub(super) attached: AtomicU64,
}

impl World {
    /// Runs `action` with every other thread safe. It sees all threads, this one included.
    pub fn stop<T>(&self, action: impl FnOnce(&[Arc<Thread>]) -> T) -> T {
        let this = Thread::current();
        let threads = this.blocking(|| self.threads.lock());
        self.stopping.store(true, Ordering::SeqCst);
        let others = || threads.iter().filter(|thread| !std::ptr::eq(&***thread, this));
        others().for_each(|thread| thread.block.stack_limit.store(usize::MAX, Ordering::SeqCst));
        others().for_each(|thread| wait_until_safe(thread));
        self.departed.lock().clear();
        let result = action(&threads);
        others().for_each(|thread| thread.restore_stack_limit());
        self.stopping.store(false, Ordering::SeqCst);
        result
    }

    /// The threads attached now.
    pub fn threads(&self) -> Vec<Arc<Thread>> {
        Thread::current().blocking(|| self.threads.lock().clone())
    }

    /// Interrupts the threads that are in Java code or the runtime. The caller must be safe, or not attached.
    pub(crate) fn signal_running_threads(&self, signal: std::ffi::c_int) {
        for &pthread in self.threads.lock().iter().filter(|it| it.is_running()).filter_map(|it| it.pthread.get()) {
            // SAFETY: a thread leaves the list before it ends, and the list is locked.
            unsafe { libc::pthread_kill(pthread, signal) };
        }
    }

    /// Empties a world that came from a snapshot, whose threads were another process's.
    pub(crate) fn forget_threads(&mut self) {
        std::mem::forget(std::mem::take(self.threads.get_mut()));
    }

    /// Adds a thread that is safe.
    pub(super) fn add(&self, thread: Arc<Thread>) {
        self.threads.lock().push(thread);
    }

    /// Removes a thread that is safe.
    pub(super) fn remove(&self, thread: &Thread) {
        let mut threads = self.threads.lock();
        self.departed.lock().extend(threads.extract_if(.., |other| std::ptr::eq(&**other, thread)));
    }
}

fn wait_until_safe(thread: &Thread) {
    let mut yields = 0;
    while thread.running.load(Ordering::SeqCst) {
        if yields < YIELDS_BEFORE_SLEEP {
            yields += 1;
            std::thread::yield_now();
        } else {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    }
}

impl Thread {
    /// Runs `action`, which must not touch the heap, while other threads are free to collect.
    pub fn blocking<T>(&self, action: impl FnOnce() -> T) -> T {
        let was_running = self.running.load(Ordering::Relaxed);
        self.become_safe();
        let result = action();
        if was_running {
            self.become_running();
        }
        result
    }

    /// Runs `action`, which may touch the heap, from code that is otherwise safe: the inverse of [`Thread::blocking`].
    pub fn running<T>(&self, action: impl FnOnce() -> T) -> T {
        if self.running.load(Ordering::Relaxed) {
            return action();
        }
        self.become_running();
        let result = action();
        self.become_safe();
        result
    }

    /// Whether the thread is in Java code or the runtime at this instant, as opposed to blocked or in C code.
    pub(crate) fn is_running(&self) -> bool {
        self.running.load(Ordering::Relaxed)
    }

    /// Pauses here if another thread is stopping the world.
    pub fn poll(&self) {
        if vm().world.stopping.load(Ordering::SeqCst) {
            self.blocking(|| ());
        }
    }

    /// Half of [`Thread::blocking`], for when C code decides how long it lasts.
    pub fn become_safe(&self) {
        self.running.store(false, Ordering::Release);
    }

    /// Half of [`Thread::running`], for when C code decides how long it lasts.
    pub fn become_running(&self) {
        let world = &vm().world;
        // This store and load pair with those of `World::stop`: one side always sees the other.
        self.running.store(true, Ordering::SeqCst);
        if world.stopping.load(Ordering::SeqCst) {
            self.become_safe();
            let _restarted = world.threads.lock();
            self.running.store(true, Ordering::SeqCst);
        }
    }
}
