//! `JavaVM`: how C code finds its `JNIEnv`, and attaches threads of its own.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use jni_sys::{JNI_EDETACHED, JNI_ERR, JNI_EVERSION, JNI_OK};
use sunda_runtime::thread::RESERVED_STACK_BYTES;
use sunda_runtime::{Handle, Thread, Thrown, vm};

use super::table::environment;
use super::{Object, Text};
use crate::threads;

/// Each version of JNI, with the first release that has it.
const VERSIONS: [(i32, u16); 11] = {
    use jni_sys::*;
    [
        (JNI_VERSION_1_1, 1),
        (JNI_VERSION_1_2, 2),
        (JNI_VERSION_1_4, 4),
        (JNI_VERSION_1_6, 6),
        (JNI_VERSION_1_8, 8),
        (JNI_VERSION_9, 9),
        (JNI_VERSION_10, 10),
        (JNI_VERSION_19, 19),
        (JNI_VERSION_20, 20),
        (JNI_VERSION_21, 21),
        (JNI_VERSION_24, 24),
    ]
};

fn versions() -> impl Iterator<Item = i32> {
    VERSIONS.into_iter().filter(|entry| entry.1 <= vm().release()).map(|entry| entry.0)
}

pub(super) fn newest_version() -> i32 {
    versions().max().unwrap_or_default()
}

pub(crate) fn supports_version(version: i32) -> bool {
    versions().any(|known| known == version)
}

/// The `JavaVM*`, which points at a pointer to the table of functions.
pub(super) fn java_vm() -> usize {
    static TABLE: LazyLock<Box<[usize; 8]>> = LazyLock::new(|| {
        let reserved = std::ptr::null();
        let functions = [
            reserved,
            reserved,
            reserved,
            destroy as *const (),
            attach::<false> as *const (),
            detach as *const (),
            get_environment as *const (),
            attach::<true> as *const (),
        ];
        Box::new(functions.map(|function| function as usize))
    });
    std::ptr::from_ref::<Box<_>>(&TABLE) as usize
}

#[unsafe(no_mangle)]
extern "C" fn JNI_GetCreatedJavaVMs(buffer: Option<&mut usize>, capacity: i32, count: Option<&mut i32>) -> i32 {
    buffer.filter(|_| capacity > 0).into_iter().for_each(|first| *first = java_vm());
    count.into_iter().for_each(|count| *count = 1);
    JNI_OK
}

/// The launcher owns the VM, so C code may not end it this way.
extern "C" fn destroy() -> i32 {
    JNI_ERR
}

extern "C" fn get_environment(_: usize, result: &mut usize, version: i32) -> i32 {
    let status = match Thread::try_current() {
        None => JNI_EDETACHED,
        Some(_) if !supports_version(version) => JNI_EVERSION,
        Some(_) => JNI_OK,
    };
    *result = if status == JNI_OK { environment() } else { 0 };
    status
}

#[repr(C)]
struct AttachArguments {
    version: i32,
    name: Text,
    group: Object,
}

extern "C" fn attach<const DAEMON: bool>(_: usize, result: &mut usize, arguments: Option<&AttachArguments>) -> i32 {
    let name = arguments.and_then(|arguments| arguments.name.bytes().map(|_| arguments.name.get()));
    *result = environment();
    attach_as(name, arguments.map(|arguments| arguments.group).unwrap_or_default(), DAEMON)
}

/// Attaches a thread that C code started, as a daemon, unless it is attached.
pub(crate) fn attach_current_thread() -> bool {
    attach_as(None, Object::default(), true) == JNI_OK
}

fn attach_as(name: Option<String>, group: Object, daemon: bool) -> i32 {
    static UNNAMED: AtomicU32 = AtomicU32::new(0);
    if Thread::try_current().is_some() {
        return JNI_OK;
    }
    let name = name.unwrap_or_else(|| format!("Thread-attached-{}", UNNAMED.fetch_add(1, Ordering::Relaxed)));
    let room = remaining_stack();
    let thread = Thread::attach(room - RESERVED_STACK_BYTES.min(room / 2));
    let adopt = || {
        threads::adopt_current(&name, group.get().unwrap_or_else(threads::main_group), daemon)
            .map_err(Thrown::catch)
            .is_ok()
    };
    if Handle::scope(adopt) {
        thread.become_safe();
        DETACH_AT_EXIT.with(|_| JNI_OK)
    } else {
        Thread::detach();
        JNI_ERR
    }
}

/// Detaches a thread that ends while attached, as one that made an upcall does.
struct DetachAtExit;

thread_local! {
    static DETACH_AT_EXIT: DetachAtExit = const { DetachAtExit };
}

impl Drop for DetachAtExit {
    fn drop(&mut self) {
        detach();
    }
}

fn remaining_stack() -> usize {
    let (mut lowest, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are initialized before they are read, and destroyed afterwards.
    unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_getattr_np(libc::pthread_self(), &mut attributes);
        libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
        libc::pthread_attr_destroy(&mut attributes);
    }
    std::ptr::from_ref(&size) as usize - lowest as usize
}

extern "C" fn detach() -> i32 {
    let Some(thread) = Thread::try_current() else { return JNI_OK };
    if thread.running(|| thread.find_activation(Some).is_some()) {
        return JNI_ERR;
    }
    thread.running(|| threads::finish_current(Thrown::pending().map_or(Ok(()), Err)));
    Thread::detach();
    JNI_OK
}
