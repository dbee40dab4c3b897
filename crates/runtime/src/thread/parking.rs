//! Sleeping, parking and interruption.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use parking_lot_core::{DEFAULT_PARK_TOKEN, DEFAULT_UNPARK_TOKEN};

use super::Thread;
use crate::exception::{Throws, throw, throw_plain};
use crate::object::Handle;
use crate::{class, field, optional_field};

/// The values of `Thread.threadStatus`, which are JVMTI's state bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadStatus {
    New = 0,
    Runnable = 0x005,
    Sleeping = 0x0e1,
    Waiting = 0x191,
    TimedWaiting = 0x1a1,
    Parked = 0x291,
    TimedParked = 0x2a1,
    Blocked = 0x401,
    Terminated = 0x002,
}

/// The bits of [`Parker::signals`] that can end a wait early.
const PERMIT: u8 = 1;
pub(super) const NOTIFIED: u8 = 2;
/// Says to look at the Java thread's `interrupted` field, which a safe thread cannot read.
const INTERRUPT: u8 = 4;
/// The thread may be asleep in the kernel.
const ASLEEP: u8 = 8;

/// Going to sleep and being woken costs about this much, so a thread spins this long first.
const SPIN_TIME: Duration = Duration::from_micros(20);
/// Spinning is in vain when waits are long or the other thread has no processor. Each failure in a row doubles the
/// number of waits that go without, up to this.
const LONGEST_BACKOFF: u32 = 256;

#[derive(Default)]
pub(super) struct Parker {
    signals: AtomicU8,
    /// How many waits the last failure went without spinning, and how many of those are left.
    backoff: Cell<u32>,
    backoff_left: Cell<u32>,
}

impl Parker {
    pub(super) fn signal(&self, signals: u8) {
        if self.signals.fetch_or(signals, Ordering::SeqCst) & ASLEEP != 0 {
            // SAFETY: the key is this parker's own address, and the callback neither panics nor parks.
            unsafe { parking_lot_core::unpark_one(self.key(), |_| DEFAULT_UNPARK_TOKEN) };
        }
    }

    /// Clears signals, and returns all that were set.
    pub(super) fn take(&self, signals: u8) -> u8 {
        self.signals.fetch_and(!signals, Ordering::SeqCst)
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Returns once one of the `wanted` signals is set, or the deadline has passed.
    fn wait(&self, wanted: u8, deadline: Option<Instant>, may_spin: bool) {
        let is_unsignalled = || self.signals.load(Ordering::SeqCst) & wanted == 0;
        if may_spin && is_unsignalled() {
            self.spin_while(is_unsignalled);
        }
        while is_unsignalled() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
            let will_sleep = || self.signals.fetch_or(ASLEEP, Ordering::SeqCst) & wanted == 0;
            // SAFETY: as for `signal`.
            unsafe { parking_lot_core::park(self.key(), will_sleep, || (), |_, _| (), DEFAULT_PARK_TOKEN, deadline) };
            self.take(ASLEEP);
        }
    }

    fn spin_while(&self, is_unsignalled: impl Fn() -> bool) {
        if let Some(left) = self.backoff_left.get().checked_sub(1) {
            return self.backoff_left.set(left);
        }
        let started = Instant::now();
        while is_unsignalled() && started.elapsed() < SPIN_TIME {
            std::hint::spin_loop();
        }
        self.backoff.update(|waits| if is_unsignalled() { (2 * waits).clamp(1, LONGEST_BACKOFF) } else { 0 });
        self.backoff_left.set(self.backoff.get());
    }
}

/// When a wait of `timeout` from now ends. A time too distant to represent is never.
pub(super) fn deadline(timeout: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(timeout?)
}

impl Thread {
    /// Publishes the state that `Thread.getState` reports.
    pub fn set_status(&self, status: ThreadStatus) {
        Handle::scope(|| self.status_field().map_or((), |(holder, offset)| holder.set(offset, status as i32)));
    }

    /// The [`ThreadStatus`] last published.
    pub fn status(&self) -> i32 {
        self.status_field().map_or(ThreadStatus::Runnable as i32, |(holder, offset)| holder.get(offset))
    }

    fn status_field(&self) -> Option<(Handle, u32)> {
        let thread = self.java_thread()?;
        Some(match optional_field!("java/lang/Thread", "holder") {
            None => (thread, field!("java/lang/Thread", "threadStatus")),
            Some(holder) => (thread.get_object(holder)?, field!("java/lang/Thread$FieldHolder", "threadStatus")),
        })
    }

    /// `Unsafe.park`: waits for a permit, an interrupt or the timeout.
    pub fn park(&self, timeout: Option<Duration>) {
        let status = if timeout.is_some() { ThreadStatus::TimedParked } else { ThreadStatus::Parked };
        self.wait_for(status, deadline(timeout), PERMIT, !self.is_queued_for_lock());
        self.parker.take(PERMIT);
    }

    /// Such a thread does best to stay away, so that the lock's owner can take it again and again undisturbed.
    fn is_queued_for_lock(&self) -> bool {
        let blocker =
            self.java_thread().and_then(|thread| thread.get_object(field!("java/lang/Thread", "parkBlocker")));
        blocker.is_some_and(|it| it.is_instance_of(class!("java/util/concurrent/locks/AbstractOwnableSynchronizer")))
    }

    /// `Unsafe.unpark`
    pub fn unpark(&self) {
        self.parker.signal(PERMIT);
    }

    /// Wakes the thread after its `interrupted` field has been set.
    pub fn interrupt(&self) {
        self.parker.signal(INTERRUPT | PERMIT);
    }

    /// `Thread.sleep`
    pub fn sleep(&self, time: Duration) -> Throws<()> {
        self.wait_for(ThreadStatus::Sleeping, deadline(Some(time)), 0, false);
        if self.take_interrupt() { Err(throw("java/lang/InterruptedException", "sleep interrupted")) } else { Ok(()) }
    }

    /// Throws `InterruptedException`, and clears the flag, if the thread has been interrupted.
    pub(super) fn check_interrupt(&self) -> Throws<()> {
        if self.take_interrupt() { Err(throw_plain("java/lang/InterruptedException")) } else { Ok(()) }
    }

    /// Blocks until a `wanted` signal is set, the thread is interrupted or the deadline passes.
    pub(super) fn wait_for(&self, status: ThreadStatus, deadline: Option<Instant>, wanted: u8, may_spin: bool) {
        self.set_status(status);
        while !self.is_interrupted() {
            self.blocking(|| self.parker.wait(wanted | INTERRUPT, deadline, may_spin));
            if self.parker.take(INTERRUPT) & (wanted | INTERRUPT) != INTERRUPT {
                break;
            }
        }
        self.set_status(ThreadStatus::Runnable);
    }

    fn is_interrupted(&self) -> bool {
        std::sync::atomic::fence(Ordering::SeqCst);
        let interrupted = field!("java/lang/Thread", "interrupted");
        self.handles.scope(|| self.java_thread().is_some_and(|thread| thread.get(interrupted)))
    }

    fn take_interrupt(&self) -> bool {
        let interrupted = self.is_interrupted();
        if interrupted && let Some(thread) = self.java_thread() {
            thread.set(field!("java/lang/Thread", "interrupted"), false);
        }
        interrupted
    }
}
