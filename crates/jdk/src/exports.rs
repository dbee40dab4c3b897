//! The symbols that the JDK's C libraries import from `libjvm.so`.

mod unused;

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use libc::pthread_mutex_t;
use sunda_runtime::exception::throw;
use sunda_runtime::object::new_string;
use sunda_runtime::{Handle, Thread, vm};

use crate::jni::variadic::VaList;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut c_char, size: usize, format: *const c_char, arguments: *mut VaList) -> c_int;
    fn vfprintf(file: *mut c_void, format: *const c_char, arguments: *mut VaList) -> c_int;
}

pub(crate) fn last_linker_error() -> String {
    // SAFETY: `dlerror` returns null or a C string that lasts until this thread's next call.
    unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_string_lossy().into_owned()) }
        .unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_LoadLibrary(path: *const c_char, throws: bool) -> *mut c_void {
    // SAFETY: the caller passes a C string, and has asked for this library's code to run.
    let (library, path) = unsafe { (libc::dlopen(path, libc::RTLD_LAZY), CStr::from_ptr(path).to_string_lossy()) };
    if library.is_null() && throws {
        let message = format!("{path}: {}", last_linker_error());
        Thread::current().running(|| throw("java/lang/UnsatisfiedLinkError", message));
    }
    library
}

#[unsafe(no_mangle)]
extern "C" fn JVM_LoadZipLibrary() -> *mut c_void {
    let path =
        CString::new(vm().options.java_home.join("lib/libzip.so").as_os_str().as_encoded_bytes()).unwrap_or_default();
    // SAFETY: the path is a C string.
    unsafe { JVM_LoadLibrary(path.as_ptr(), true) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_UnloadLibrary(library: *mut c_void) {
    // SAFETY: the caller passes what `JVM_LoadLibrary` returned.
    unsafe { libc::dlclose(library) };
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_FindLibraryEntry(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes an open library and a C string.
    unsafe { libc::dlsym(library, name) }
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsSupportedJNIVersion(version: i32) -> bool {
    crate::jni::supports_version(version)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_IsStaticallyLinked() -> bool {
    false
}

#[unsafe(no_mangle)]
pub(crate) extern "C" fn JVM_ActiveProcessorCount() -> i32 {
    vm().options.processors()
}

#[unsafe(no_mangle)]
extern "C" fn JVM_NanoTime() -> i64 {
    crate::natives::nano_time()
}

/// Paths need no conversion on Linux.
#[unsafe(no_mangle)]
extern "C" fn JVM_NativePath(path: *mut c_char) -> *mut c_char {
    path
}

#[unsafe(no_mangle)]
extern "C" fn JVM_GetTemporaryDirectory() -> *mut u32 {
    Thread::current().running(|| new_string("/tmp").map_or(std::ptr::null_mut(), Handle::slot))
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorCreate() -> Box<pthread_mutex_t> {
    Box::new(libc::PTHREAD_MUTEX_INITIALIZER)
}

#[unsafe(no_mangle)]
extern "C" fn JVM_RawMonitorDestroy(_monitor: Box<pthread_mutex_t>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorEnter(monitor: *mut pthread_mutex_t) -> i32 {
    // SAFETY: the caller passes a monitor that it created.
    unsafe { libc::pthread_mutex_lock(monitor) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JVM_RawMonitorExit(monitor: *mut pthread_mutex_t) {
    // SAFETY: the caller holds the monitor.
    unsafe { libc::pthread_mutex_unlock(monitor) };
}

/// Unlike `vsnprintf`, this reports truncation as failure.
#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vsnprintf(
    buffer: *mut c_char,
    size: usize,
    format: *const c_char,
    arguments: *mut VaList,
) -> c_int {
    // SAFETY: the caller's arguments are those of `vsnprintf`.
    let length = unsafe { vsnprintf(buffer, size, format, arguments) };
    if length as usize >= size { -1 } else { length }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jio_vfprintf(file: *mut c_void, format: *const c_char, arguments: *mut VaList) -> c_int {
    // SAFETY: the caller's arguments are those of `vfprintf`.
    unsafe { vfprintf(file, format, arguments) }
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_snprintf() {
    forward_variadic!(jio_vsnprintf, 3, "rcx")
}

#[unsafe(no_mangle)]
#[unsafe(naked)]
unsafe extern "C" fn jio_fprintf() {
    forward_variadic!(jio_vfprintf, 2, "rdx")
}
