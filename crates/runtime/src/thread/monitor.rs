//! Monitors, without a monitor object.
//!
//! A lock *is* the [`LOCKED`] bit of the mark, and its owner is whichever thread has the object on its lock stack.
//! Threads that must wait park under the object's identity hash, which unlike its address survives collection. The
//! uncontended paths are in [`crate::machine::stubs`]; these functions handle every case.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use parking_lot_core::{DEFAULT_UNPARK_TOKEN, FilterOp, ParkToken};
use rustc_hash::FxHashMap;
use sunda_abi::object::{CONTENDED, LOCKED};

use super::parking::{NOTIFIED, deadline};
use super::{Thread, ThreadStatus};
use crate::exception::{Thrown, Throws, throw};
use crate::object::Handle;
use crate::vm;

/// Added to a lock-stack entry when the thread already held the lock.
const REENTERED: u32 = 1;
/// How many times to look again at a held lock before parking.
const SPINS: u32 = 60;

/// The threads inside `Object.wait`, oldest first, by the identity hash of their object.
#[derive(Default)]
pub(crate) struct WaitSets(Mutex<FxHashMap<i32, VecDeque<&'static Thread>>>);

impl WaitSets {
    /// Hands to `each` and removes up to `limit` of the waiters under `hash` that `chosen` accepts, and counts them.
    fn remove(
        &self,
        hash: i32,
        limit: usize,
        chosen: impl Fn(&Thread) -> bool,
        mut each: impl FnMut(&Thread),
    ) -> usize {
        let mut sets = self.0.lock();
        let Some(waiters) = sets.get_mut(&hash) else { return 0 };
        let (mut index, mut removed) = (0, 0);
        while removed < limit && index < waiters.len() {
            if chosen(waiters[index]) {
                each(waiters[index]);
                waiters.remove(index);
                removed += 1;
            } else {
                index += 1;
            }
        }
        if waiters.is_empty() {
            sets.remove(&hash);
        }
        removed
    }
}

fn not_owner() -> Thrown {
    throw("java/lang/IllegalMonitorStateException", "current thread is not owner")
}

impl Thread {
    /// `monitorenter`
    pub fn lock(&self, object: Handle) {
        if self.holds_lock(object) {
            self.push_lock(object.address() | REENTERED);
        } else {
            self.acquire(object);
            self.push_lock(object.address());
        }
    }

    /// `monitorexit`
    pub fn unlock(&self, object: Handle) -> Throws<()> {
        let held = self.locks_held();
        let mut stack = self.lock_stack.borrow_mut();
        let Some(index) = stack[..held].iter().rposition(|entry| entry & !REENTERED == object.address()) else {
            drop(stack);
            return Err(not_owner());
        };
        if stack[index] & REENTERED == 0 {
            release(object);
        }
        stack.copy_within(index + 1..held, index);
        self.block.lock_top.set(self.block.lock_top.get() - size_of::<u32>());
        Ok(())
    }

    /// Runs `action` while holding the lock of `object`.
    pub fn synchronized<T>(&self, object: Handle, action: impl FnOnce() -> Throws<T>) -> Throws<T> {
        self.lock(object);
        let result = action();
        self.unlock(object).and(result)
    }

    pub fn holds_lock(&self, object: Handle) -> bool {
        let held = self.locks_held();
        object.mark().load(Ordering::Relaxed) & LOCKED != 0
            && self.lock_stack.borrow()[..held].iter().rev().any(|entry| entry & !REENTERED == object.address())
    }

    /// `Object.wait`. The lock stack keeps its entries meanwhile, so the depth of re-entry comes back by itself.
    pub fn wait(&'static self, object: Handle, timeout: Option<Duration>) -> Throws<()> {
        if !self.holds_lock(object) {
            return Err(not_owner());
        }
        self.check_interrupt()?;
        let (hash, sets) = (object.identity_hash(), &vm().wait_sets);
        self.awaited.set(object.address());
        self.parker.take(NOTIFIED);
        sets.0.lock().entry(hash).or_default().push_back(self);
        release(object);
        let status = if timeout.is_some() { ThreadStatus::TimedWaiting } else { ThreadStatus::Waiting };
        self.wait_for(status, deadline(timeout), NOTIFIED, true);
        let notified = sets.remove(hash, 1, |waiter| std::ptr::eq(waiter, self), |_| ()) == 0;
        self.awaited.set(0);
        self.acquire(object);
        // A thread that used up a notification must return normally, or the notification would be lost.
        if notified { Ok(()) } else { self.check_interrupt() }
    }

    /// `Object.notify` with a `limit` of one, and `notifyAll` with none.
    pub fn notify(&self, object: Handle, limit: usize) -> Throws<()> {
        if !self.holds_lock(object) {
            return Err(not_owner());
        }
        if let Some(hash) = object.assigned_hash() {
            let wake = |waiter: &Thread| waiter.parker.signal(NOTIFIED);
            vm().wait_sets.remove(hash, limit, |waiter| waiter.awaited.get() == object.address(), wake);
        }
        Ok(())
    }

    fn acquire(&self, object: Handle) {
        let mut claim = LOCKED;
        loop {
            for _ in 0..SPINS {
                let mark = object.mark();
                if mark.load(Ordering::Relaxed) & LOCKED == 0 && mark.fetch_or(claim, Ordering::Acquire) & LOCKED == 0 {
                    return;
                }
                std::hint::spin_loop();
            }
            self.park_while_locked(object);
            // The release woke only this thread, which now answers for waking any others.
            claim = LOCKED | CONTENDED;
        }
    }

    fn park_while_locked(&self, object: Handle) {
        let key = object.identity_hash() as usize;
        self.set_status(ThreadStatus::Blocked);
        self.awaited.set(object.address());
        let still_locked = || object.mark().fetch_or(CONTENDED, Ordering::Relaxed) & LOCKED != 0;
        let token = ParkToken(std::ptr::from_ref(self) as usize);
        // SAFETY: hashes lie below every address that other users of the parking lot take as keys, and the callbacks
        // neither panic nor park.
        unsafe { parking_lot_core::park(key, still_locked, || self.become_safe(), |_, _| (), token, None) };
        self.become_running();
        self.awaited.set(0);
        self.set_status(ThreadStatus::Runnable);
    }

    /// How many entries of the lock stack are in use, the sentinel included.
    fn locks_held(&self) -> usize {
        (self.block.lock_top.get() - self.lock_stack.borrow().as_ptr() as usize) / size_of::<u32>()
    }

    fn push_lock(&self, entry: u32) {
        if self.block.lock_top.get() == self.block.lock_limit.get() {
            self.grow_lock_stack();
        }
        let held = self.locks_held();
        self.lock_stack.borrow_mut()[held] = entry;
        self.block.lock_top.set(self.block.lock_top.get() + size_of::<u32>());
    }

    /// Doubles a lock stack that is full, or creates it.
    pub(super) fn grow_lock_stack(&self) {
        let mut stack = self.lock_stack.borrow_mut();
        let held = stack.len().max(1);
        stack.resize((2 * held).max(16), 0);
        let entries = stack.as_mut_ptr_range();
        self.block.lock_top.set(entries.start.wrapping_add(held) as usize);
        self.block.lock_limit.set(entries.end as usize);
    }

    pub(super) fn visit_locks(&self, visit: &mut dyn FnMut(*mut u32)) {
        let held = self.locks_held();
        self.lock_stack.borrow_mut()[..held].iter_mut().for_each(|entry| visit(entry));
    }
}

fn release(object: Handle) {
    if object.mark().fetch_and(!(LOCKED | CONTENDED), Ordering::Release) & CONTENDED == 0 {
        return;
    }
    let mut woken = false;
    let first_on_this_object = |ParkToken(thread): ParkToken| {
        // SAFETY: only `park_while_locked` parks under a hash, with its own thread as the token, and is parked still.
        let awaited = unsafe { &*(thread as *const Thread) }.awaited.get();
        if woken {
            FilterOp::Stop
        } else if awaited == object.address() {
            woken = true;
            FilterOp::Unpark
        } else {
            FilterOp::Skip
        }
    };
    // SAFETY: as for parking.
    unsafe {
        parking_lot_core::unpark_filter(object.identity_hash() as usize, first_on_this_object, |_| DEFAULT_UNPARK_TOKEN)
    };
}
