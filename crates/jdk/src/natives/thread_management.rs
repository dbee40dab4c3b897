//! `ThreadMXBean`: counts, processor time, allocation, snapshots and deadlocks.

use std::sync::Arc;

use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use sunda_runtime::object::new_object_array;
use sunda_runtime::thread::ThreadStatus;
use sunda_runtime::{Handle, Thread, Throws, Value, class, field, vm};

use super::Natives;
use super::stack::{activations, new_trace};
use crate::threads::{self, COUNTS};

const THREAD: &str = "java/lang/Thread";
const INFO: &str = "java/lang/management/ThreadInfo";
const SYNCHRONIZER: &str = "java/util/concurrent/locks/AbstractOwnableSynchronizer";
const NO_SUCH_THREAD: i64 = -1;

type World<'a> = &'a [Arc<Thread>];

pub(super) fn register(natives: &mut Natives) {
    natives
        .class("sun/management/VMManagementImpl")
        .add("isThreadCpuTimeEnabled isThreadAllocatedMemoryEnabled", || true)
        .add("isThreadContentionMonitoringEnabled", || false)
        .add("getTotalThreadCount", || COUNTS.lock().started)
        .add("getLiveThreadCount", || COUNTS.lock().live)
        .add("getPeakThreadCount", || COUNTS.lock().peak)
        .add("getDaemonThreadCount", || {
            threads::all().into_iter().filter(|&thread| threads::is_daemon(thread)).count() as i32
        });
    let allocated = |thread: &Thread| thread.allocated_bytes() as i64;
    natives
        .class("sun/management/ThreadImpl")
        .add("getThreads", || new_object_array(class!(THREAD), threads::all(), Ok))
        .add("resetPeakThreadCount0", || {
            let mut counts = COUNTS.lock();
            counts.peak = counts.live;
        })
        .add("setThreadCpuTimeEnabled0 setThreadAllocatedMemoryEnabled0", || ())
        .add("getThreadTotalCpuTime0 getThreadUserCpuTime0", |id: i64| measure(id, processor_nanos))
        .add("getThreadTotalCpuTime1 getThreadUserCpuTime1", |ids: Handle, results: Handle| {
            measure_each(ids, results, processor_nanos)
        })
        .add("getThreadAllocatedMemory0", move |id: i64| measure(id, allocated))
        .add("getThreadAllocatedMemory1", move |ids: Handle, results: Handle| measure_each(ids, results, allocated))
        .add("getTotalThreadAllocatedMemory", || vm().heap.statistics().allocated as i64)
        .add("getThreadInfo1", |ids: Handle, depth: i32, results: Handle| {
            let store = |(index, id)| snapshot(id, depth).map(|info| results.set_element(index, info));
            ids.to_vec().into_iter().enumerate().try_for_each(store)
        })
        .add("dumpThreads0", |ids: Option<Handle>, _monitors: bool, _synchronizers: bool, depth: i32| {
            let ids = ids.map_or_else(|| threads::all().into_iter().map(id_of).collect(), Handle::to_vec);
            new_object_array(class!(INFO), ids, |id| snapshot(id, depth))
        })
        .add("findMonitorDeadlockedThreads0", || deadlocked(false))
        .add("findDeadlockedThreads0", || deadlocked(true));
}

fn id_of(thread: Handle) -> i64 {
    thread.get(field!(THREAD, "tid"))
}

fn with_id(world: World<'_>, id: i64) -> Option<&Thread> {
    world.iter().map(Arc::as_ref).find(|thread| thread.java_thread().is_some_and(|object| id_of(object) == id))
}

/// Zero means the current thread.
fn measure(id: i64, figure: fn(&Thread) -> i64) -> i64 {
    if id == 0 {
        figure(Thread::current())
    } else {
        vm().world.stop(|world| with_id(world, id).map_or(NO_SUCH_THREAD, figure))
    }
}

fn measure_each(ids: Handle, results: Handle, figure: fn(&Thread) -> i64) {
    for (index, id) in ids.to_vec().into_iter().enumerate() {
        results.set(results.element_offset(index), measure(id, figure));
    }
}

fn processor_nanos(thread: &Thread) -> i64 {
    let (Some(&pthread), mut clock) = (thread.pthread.get(), 0) else { return 0 };
    // SAFETY: an attached thread has not ended.
    if unsafe { libc::pthread_getcpuclockid(pthread, &mut clock) } == 0 {
        ClockId::from_raw(clock).now().map_or(NO_SUCH_THREAD, |time| time.num_nanoseconds())
    } else {
        NO_SUCH_THREAD
    }
}

/// What a stopped thread is waiting for, and the thread that has it.
pub(super) fn obstacle(world: World, thread: &Thread) -> (Option<Handle>, Option<Handle>) {
    if let Some(monitor) = thread.awaited() {
        // A thread inside `wait` keeps the object on its lock stack, though it has let go of the lock.
        let owner = world.iter().find(|other| other.holds_lock(monitor) && other.awaited() != Some(monitor));
        return (Some(monitor), owner.and_then(|owner| owner.java_thread()));
    }
    let blocker = thread.java_thread().and_then(|object| object.get_object(field!(THREAD, "parkBlocker")));
    let ownable =
        blocker.zip(vm().boot_loader().loaded(SYNCHRONIZER)).filter(|(blocker, class)| blocker.is_instance_of(class));
    (blocker, ownable.and_then(|(lock, _)| lock.get_object(field!(SYNCHRONIZER, "exclusiveOwnerThread"))))
}

/// A `ThreadInfo`, with no counts of blocking and no list of locks held. A negative depth is no limit.
fn snapshot(id: i64, depth: i32) -> Throws<Option<Handle>> {
    let found = vm().world.stop(|world| {
        with_id(world, id)
            .map(|thread| (thread.java_thread(), thread.status(), obstacle(world, thread), activations(thread)))
    });
    let Some((thread, status, (lock, owner), frames)) = found else { return Ok(None) };
    let trace = new_trace(frames, usize::try_from(depth).unwrap_or(usize::MAX))?;
    let [count, time] = [0, -1].map(Value::Long);
    let arguments = [thread.into(), status.into(), lock.into(), owner.into(), count, time, count, time, trace.into()];
    let descriptor = "(Ljava/lang/Thread;ILjava/lang/Object;Ljava/lang/Thread;JJJJ[Ljava/lang/StackTraceElement;)V";
    class!(INFO).construct(descriptor, &arguments).map(Some)
}

/// The threads that wait, through a chain of owners, for themselves.
fn deadlocked(through_synchronizers: bool) -> Throws<Option<Handle>> {
    let stuck: Vec<Handle> = vm().world.stop(|world| {
        let waits_for = |&object: &Handle| {
            let thread = threads::of(object)?;
            let on_monitor = thread.status() == ThreadStatus::Blocked as i32;
            obstacle(world, thread).1.filter(|_| on_monitor || (through_synchronizers && thread.awaited().is_none()))
        };
        let in_cycle = |start: &Handle| {
            std::iter::successors(waits_for(start), waits_for).take(world.len()).any(|next| next == *start)
        };
        world.iter().filter_map(|thread| thread.java_thread()).filter(in_cycle).collect()
    });
    (!stuck.is_empty()).then(|| new_object_array(class!(THREAD), stuck, Ok)).transpose()
}
