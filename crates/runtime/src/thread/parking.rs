//! Sleeping, parking and interruption.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::Thread;
use crate::exception::{Throws, throw, throw_plain};
use crate::object::Handle;
use crate::{field, optional_field};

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

/// What can end a wait early.
#[derive(Default)]
pub(super) struct Signals {
    permit: bool,
    /// Says to look at the Java thread's `interrupted` field, which a safe thread cannot read.
    interrupt: bool,
    pub(super) notified: bool,
}

#[derive(Default)]
pub(super) struct Parker {
    pub(super) signals: Mutex<Signals>,
    changed: Condvar,
}

impl Parker {
    pub(super) fn signal(&self, set: impl FnOnce(&mut Signals)) {
        set(&mut self.signals.lock());
        self.changed.notify_one();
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
        self.wait_for(status, deadline(timeout), |signals| signals.permit);
        self.parker.signals.lock().permit = false;
    }

    /// `Unsafe.unpark`
    pub fn unpark(&self) {
        self.parker.signal(|signals| signals.permit = true);
    }

    /// Wakes the thread after its `interrupted` field has been set.
    pub fn interrupt(&self) {
        self.parker.signal(|signals| (signals.interrupt, signals.permit) = (true, true));
    }

    /// `Thread.sleep`
    pub fn sleep(&self, time: Duration) -> Throws<()> {
        self.wait_for(ThreadStatus::Sleeping, deadline(Some(time)), |_| false);
        if self.take_interrupt() { Err(throw("java/lang/InterruptedException", "sleep interrupted")) } else { Ok(()) }
    }

    /// Throws `InterruptedException`, and clears the flag, if the thread has been interrupted.
    pub(super) fn check_interrupt(&self) -> Throws<()> {
        if self.take_interrupt() { Err(throw_plain("java/lang/InterruptedException")) } else { Ok(()) }
    }

    /// Blocks until `done` holds, the thread is interrupted or the deadline passes.
    pub(super) fn wait_for(&self, status: ThreadStatus, deadline: Option<Instant>, done: impl Fn(&Signals) -> bool) {
        self.set_status(status);
        let mut finished = false;
        while !finished && !self.is_interrupted() {
            finished = self.blocking(|| {
                let mut signals = self.parker.signals.lock();
                let waiting = |signals: &mut Signals| !done(signals) && !signals.interrupt;
                match deadline {
                    Some(deadline) => _ = self.parker.changed.wait_while_until(&mut signals, waiting, deadline),
                    None => self.parker.changed.wait_while(&mut signals, waiting),
                }
                !std::mem::take(&mut signals.interrupt) || done(&signals)
            });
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
