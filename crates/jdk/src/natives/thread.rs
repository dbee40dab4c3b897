//! `Thread`. Continuations are reported absent, so the library backs each virtual thread with a platform thread.

use std::time::Duration;

use sunda_runtime::exception::throw;
use sunda_runtime::object::new_object_array;
use sunda_runtime::{Handle, Thread, Throws, Value, class, vm};

use super::Natives;
use crate::threads;

/// The first two identifiers are the library's: one stands for no thread, and the main thread may take either.
const FIRST_THREAD_ID: u64 = 4;

pub(super) fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Thread")
        .add("currentThread currentCarrierThread", || Thread::current().java_thread())
        .add("start0", threads::start)
        .add("isAlive", |this: Handle| threads::of(this).is_some())
        .add("yield yield0", || Thread::current().blocking(std::thread::yield_now))
        .add("sleep", |millis: i64| sleep(millis, Duration::from_millis))
        .add("sleep0 sleepNanos0", |nanos: i64| sleep(nanos, Duration::from_nanos))
        .add("holdsLock", |object: Handle| Thread::current().holds_lock(object))
        .add("interrupt0", |this: Handle| threads::of(this).map_or((), Thread::interrupt))
        .add("getThreads getAllThreads", || new_object_array(class!("java/lang/Thread"), threads::all(), Ok))
        .add("getNextThreadIdOffset", || i64::from(vm().metadata.store(&[FIRST_THREAD_ID])))
        .add("scopedValueCache", || Handle::from_address(Thread::current().block.scoped_value_cache.get()))
        .add("setScopedValueCache", |cache: Option<Handle>| {
            Thread::current().block.scoped_value_cache.set(Handle::address_of(cache))
        })
        // The library asks only after the VM has discarded a thread's bindings, which this one never does.
        .add("findScopedValueBindings", || Value::NULL)
        // Linux ignores the priorities of ordinary threads, and a thread's name is set when it starts.
        .add("setPriority0 setNativeName clearInterruptEvent ensureMaterializedForStackWalk", || ())
        .add("stop0 suspend0 resume0", || -> Throws<()> {
            Err(throw("java/lang/UnsupportedOperationException", "Sunda cannot stop or suspend a thread"))
        });
    natives.class("jdk/internal/vm/ContinuationSupport").add("isSupported0", || false);
    natives.class("jdk/internal/vm/Continuation").add("pin unpin", || ());
    // Initializing the class starts a thread that asks this, though there will never be any.
    natives.class("java/lang/VirtualThread").add("takeVirtualThreadListToUnblock", || {
        Thread::current().park(None);
        Value::NULL
    });
}

fn sleep(amount: i64, unit: fn(u64) -> Duration) -> Throws<()> {
    let amount =
        u64::try_from(amount).map_err(|_| throw("java/lang/IllegalArgumentException", "timeout value is negative"))?;
    Thread::current().sleep(unit(amount))
}
