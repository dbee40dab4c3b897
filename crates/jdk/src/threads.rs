//! The life of a `java.lang.Thread`.
//!
//! A live thread's `eetop` field holds the address of its [`Thread`], which is also how the library knows it is alive.

use std::sync::OnceLock;

use parking_lot::{Condvar, Mutex};
use sunda_runtime::exception::throw;
use sunda_runtime::object::{new_instance, new_string};
use sunda_runtime::thread::{RESERVED_STACK_BYTES, ThreadStatus};
use sunda_runtime::{Handle, Root, Thread, Thrown, Throws, class, field, method, optional_field, vm};

use crate::startup::{self, Effect};

const THREAD: &str = "java/lang/Thread";
const NORMAL_PRIORITY: i32 = 5;
/// HotSpot's default for `-Xss`, and the least that it accepts.
const DEFAULT_STACK_BYTES: usize = 1 << 20;
const MIN_STACK_BYTES: usize = 128 << 10;
/// Frames here can be larger than HotSpot's, and a recursion that fits there must fit here.
const STACK_GENEROSITY: usize = 3;
const MAX_STACK_BYTES: usize = 4 << 30;

static MAIN_GROUP: OnceLock<Root> = OnceLock::new();
pub(crate) static COUNTS: Mutex<Counts> = Mutex::new(Counts { user: 0, live: 0, peak: 0, started: 0 });
static USER_THREAD_ENDED: Condvar = Condvar::new();

/// How many Java threads there are.
pub(crate) struct Counts {
    /// Those alive that are not daemons.
    pub user: i32,
    pub live: i32,
    pub peak: i32,
    pub started: i64,
}

/// How much stack Java code gets when `requested` was asked for.
pub(crate) fn java_stack_bytes(requested: Option<usize>) -> usize {
    let requested = requested.filter(|&bytes| bytes > 0).unwrap_or(DEFAULT_STACK_BYTES);
    requested.max(MIN_STACK_BYTES).saturating_mul(STACK_GENEROSITY).min(MAX_STACK_BYTES)
}

/// For an operating-system thread with room for `stack_bytes` of Java frames.
pub(crate) fn builder(name: &str, stack_bytes: usize) -> std::thread::Builder {
    std::thread::Builder::new().name(name.replace('\0', " ")).stack_size(stack_bytes + RESERVED_STACK_BYTES)
}

pub(crate) fn remember_main_group(group: Handle) {
    MAIN_GROUP.get_or_init(|| Root::new(group));
}

pub(crate) fn main_group() -> Handle {
    MAIN_GROUP.get().and_then(Root::get).expect("the library has booted")
}

/// The thread behind a live `java.lang.Thread`. It is good until the caller's next safepoint.
pub(crate) fn of(thread: Handle) -> Option<&'static Thread> {
    // SAFETY: the field is zero or the address of a thread, which is freed no sooner than the first stop of the world
    // after the field is cleared.
    unsafe { (thread.get::<u64>(field!(THREAD, "eetop")) as *const Thread).as_ref() }
}

/// The object that holds a thread's settings, and their offsets. From JDK 21 it is not the thread itself.
struct Settings {
    holder: Option<Handle>,
    daemon: u32,
    stack_size: u32,
}

impl Settings {
    fn of(thread: Handle) -> Settings {
        const HOLDER: &str = "java/lang/Thread$FieldHolder";
        match optional_field!(THREAD, "holder") {
            Some(holder) => Settings {
                holder: thread.get_object(holder),
                daemon: field!(HOLDER, "daemon"),
                stack_size: field!(HOLDER, "stackSize"),
            },
            None => Settings {
                holder: Some(thread),
                daemon: field!(THREAD, "daemon"),
                stack_size: field!(THREAD, "stackSize"),
            },
        }
    }
}

pub(crate) fn name(thread: Handle) -> String {
    thread.get_object(field!(THREAD, "name")).map(Handle::to_text).unwrap_or_default()
}

/// A thread without settings is a virtual one, and so a daemon.
pub(crate) fn is_daemon(thread: Handle) -> bool {
    let settings = Settings::of(thread);
    settings.holder.is_none_or(|holder| holder.get(settings.daemon))
}

/// Ties the two sides of a thread together. `thread` must be the caller, or not yet entered.
fn join_sides(thread: &Thread, object: Option<Handle>) {
    let tied = object.or(thread.java_thread());
    tied.inspect(|tied| tied.set(field!(THREAD, "eetop"), object.map_or(0, |_| std::ptr::from_ref(thread) as u64)));
    thread.block.current_thread.set(Handle::address_of(object));
}

/// Counts a thread in, with a `change` of one, or out.
fn count(object: Handle, change: i32) {
    let mut counts = COUNTS.lock();
    counts.user += if is_daemon(object) { 0 } else { change };
    counts.live += change;
    counts.peak = counts.peak.max(counts.live);
    counts.started += i64::from(change.max(0));
}

/// Makes the calling thread the main thread of a restored library.
pub(crate) fn resume_main(object: Handle, group: Handle) {
    remember_main_group(group);
    join_sides(Thread::current(), Some(object));
    count(object, 1);
}

/// Gives the calling thread, which is attached, a `java.lang.Thread`.
pub(crate) fn adopt_current(name: &str, group: Handle, daemon: bool) -> Throws<()> {
    class!(THREAD).initialize()?;
    let object = new_instance(class!(THREAD))?;
    // The constructor takes its settings from the current thread, which is the one being constructed.
    if let Some(priority) = optional_field!(THREAD, "priority") {
        object.set(priority, NORMAL_PRIORITY);
    }
    join_sides(Thread::current(), Some(object));
    let constructor = method!(THREAD, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
    constructor.call(&[object.into(), group.into(), new_string(name)?.into()])?;
    let settings = Settings::of(object);
    settings.holder.inspect(|holder| holder.set(settings.daemon, daemon));
    Thread::current().set_status(ThreadStatus::Runnable);
    count(object, 1);
    // JDK 17 lists a group's threads, and adds only the main thread by itself.
    match class!("java/lang/ThreadGroup").declared_method("add", "(Ljava/lang/Thread;)V") {
        Some(add) if name != "main" => add.call(&[group.into(), object.into()]).map(drop),
        _ => Ok(()),
    }
}

/// `Thread.start0`
pub(crate) fn start(object: Handle) -> Throws<()> {
    if startup::defer(|| Effect::StartThread(Root::new(object))) {
        return Ok(());
    }
    let settings = Settings::of(object);
    let requested = settings.holder.and_then(|holder| usize::try_from(holder.get::<i64>(settings.stack_size)).ok());
    let stack_bytes = java_stack_bytes(requested.filter(|&bytes| bytes > 0).or(vm().options.stack_bytes));
    let name = name(object);
    let thread = Thread::current().blocking(Thread::unstarted);
    join_sides(thread, Some(object));
    thread.set_status(ThreadStatus::Runnable);
    count(object, 1);
    let body = move || {
        thread.enter(stack_bytes);
        finish_current(method!(THREAD, "run", "()V").call_virtual(&[thread.java_thread().into()]).map(drop));
        Thread::detach();
    };
    if Thread::current().blocking(|| builder(&name, stack_bytes).spawn(body)).is_ok() {
        return Ok(());
    }
    count(object, -1);
    thread.set_status(ThreadStatus::New);
    join_sides(thread, None);
    Thread::current().blocking(|| thread.abandon());
    let message = "unable to create native thread: possibly out of memory or process/resource limits reached";
    Err(throw("java/lang/OutOfMemoryError", message))
}

/// Ends the calling thread's `java.lang.Thread`, reporting the exception that it ended with.
pub(crate) fn finish_current(outcome: Throws<()>) {
    let thread = Thread::current();
    let exception = outcome.err().map(Thrown::catch);
    let Some(object) = thread.java_thread() else { return };
    let report = |exception: Handle| {
        method!(THREAD, "dispatchUncaughtException", "(Ljava/lang/Throwable;)V")
            .call(&[object.into(), exception.into()])
    };
    if let Some(Err(thrown)) = exception.map(report) {
        let (class, name) = (thrown.catch().class().external_name(), name(object));
        eprintln!("\nException: {class} thrown from the UncaughtExceptionHandler in thread \"{name}\"");
    }
    _ = method!(THREAD, "exit", "()V").call(&[object.into()]).map_err(Thrown::catch);
    count(object, -1);
    let wake_joiners = || {
        thread.set_status(ThreadStatus::Terminated);
        join_sides(thread, None);
        thread.notify(object, usize::MAX)
    };
    _ = thread.synchronized(object, wake_joiners).map_err(Thrown::catch);
    USER_THREAD_ENDED.notify_all();
}

pub(crate) fn wait_for_user_threads() {
    Thread::current().blocking(|| USER_THREAD_ENDED.wait_while(&mut COUNTS.lock(), |counts| counts.user > 0));
}

/// Every live `java.lang.Thread`.
pub(crate) fn all() -> Vec<Handle> {
    vm().world.stop(|threads| threads.iter().filter_map(|thread| thread.java_thread()).collect())
}
