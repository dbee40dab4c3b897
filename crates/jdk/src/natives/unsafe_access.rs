//! `jdk.internal.misc.Unsafe`. The optimizer replaces most of these; baseline code calls them.
//!
//! Every function here trusts its caller to name memory that it may touch, which is `Unsafe`'s contract.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
use std::time::Duration;

use sunda_abi::object::ARRAY_DATA;
use sunda_classfile::Annotations;
use sunda_runtime::exception::throw;
use sunda_runtime::native::{Outcome, Parameter};
use sunda_runtime::{Class, Handle, Thread, Thrown, Throws, vm};

use super::lang::since_epoch;
use super::{ClassNatives, Natives, allocate_instance, field_of};
use crate::threads;

type Base = Option<Handle>;

pub(super) fn register(natives: &mut Natives) {
    let class = natives.class("jdk/internal/misc/Unsafe");
    register_primitives(class);
    register_references(class);
    register_bulk(class);
    register_layout(class);
    class
        .add("fullFence loadFence storeFence", || fence(Ordering::SeqCst))
        .add("allocateInstance", |_: Handle, class: &'static Class| allocate_instance(class))
        .add("ensureClassInitialized0", |_: Handle, class: &'static Class| class.initialize())
        .add("shouldBeInitialized0", |_: Handle, class: &'static Class| !class.is_initialized())
        .add("throwException", |_: Handle, exception: Handle| Err::<(), _>(Thrown::new(exception)))
        .add("park", park)
        .add("unpark", |_: Handle, thread: Base| thread.and_then(threads::of).map_or((), Thread::unpark))
        .add("getLoadAverage0", |_: Handle, averages: Handle, count: i32| {
            // SAFETY: the library has checked the count against the array, and the call does not block.
            unsafe { libc::getloadavg(averages.pointer(ARRAY_DATA as u32), count) }
        });
    natives.class("jdk/internal/misc/ScopedMemoryAccess").add("closeScope0", close_scope);
}

/// With no base, the offset is an address.
fn pointer<T>(base: Base, offset: i64) -> *mut T {
    (i64::from(Handle::address_of(base)).wrapping_add(offset)) as *mut T
}

/// `names` are the two loads, the plain store and the volatile store. On x86 only the last needs a fence.
fn accessors<T: Parameter + Outcome + 'static>(class: &mut ClassNatives, names: [&'static str; 3]) {
    // SAFETY: see the module's comment.
    let store =
        |_: Handle, base: Base, offset: i64, value: T| unsafe { pointer::<T>(base, offset).write_unaligned(value) };
    class
        // SAFETY: see the module's comment.
        .add(names[0], |_: Handle, base: Base, offset: i64| unsafe { pointer::<T>(base, offset).read_unaligned() })
        .add(names[1], store)
        .add(names[2], move |this: Handle, base: Base, offset: i64, value: T| {
            store(this, base, offset, value);
            fence(Ordering::SeqCst);
        });
}

fn exchange_word(base: Base, offset: i64, expected: u32, value: u32) -> u32 {
    // SAFETY: see the module's comment.
    let word = unsafe { AtomicU32::from_ptr(pointer(base, offset)) };
    word.compare_exchange(expected, value, Ordering::SeqCst, Ordering::SeqCst).unwrap_or_else(|found| found)
}

fn register_primitives(class: &mut ClassNatives) {
    // A `boolean` is read as a byte, since memory may hold any value; returning from the native normalizes it.
    accessors::<i8>(class, ["getBoolean getBooleanVolatile", "putBoolean", "putBooleanVolatile"]);
    accessors::<i8>(class, ["getByte getByteVolatile", "putByte", "putByteVolatile"]);
    accessors::<u16>(class, ["getChar getCharVolatile", "putChar", "putCharVolatile"]);
    accessors::<i16>(class, ["getShort getShortVolatile", "putShort", "putShortVolatile"]);
    accessors::<i32>(class, ["getInt getIntVolatile", "putInt", "putIntVolatile"]);
    accessors::<i64>(class, ["getLong getLongVolatile", "putLong", "putLongVolatile"]);
    accessors::<f32>(class, ["getFloat getFloatVolatile", "putFloat", "putFloatVolatile"]);
    accessors::<f64>(class, ["getDouble getDoubleVolatile", "putDouble", "putDoubleVolatile"]);
    let exchange_int = |_: Handle, base: Base, offset: i64, expected: i32, value: i32| {
        exchange_word(base, offset, expected as u32, value as u32) as i32
    };
    let exchange_long = |_: Handle, base: Base, offset: i64, expected: i64, value: i64| {
        // SAFETY: see the module's comment.
        let word = unsafe { AtomicU64::from_ptr(pointer(base, offset)) };
        word.compare_exchange(expected as u64, value as u64, Ordering::SeqCst, Ordering::SeqCst)
            .unwrap_or_else(|found| found) as i64
    };
    compare_and_set(class, ["compareAndExchangeInt", "compareAndSetInt"], exchange_int);
    compare_and_set(class, ["compareAndExchangeLong", "compareAndSetLong"], exchange_long);
}

fn compare_and_set<T: Parameter + Outcome + PartialEq + Copy + 'static>(
    class: &mut ClassNatives,
    [exchange_name, set_name]: [&'static str; 2],
    exchange: impl Fn(Handle, Base, i64, T, T) -> T + Copy + Send + Sync + 'static,
) {
    class.add(exchange_name, exchange).add(
        set_name,
        move |this: Handle, base: Base, offset: i64, expected: T, value: T| {
            exchange(this, base, offset, expected, value) == expected
        },
    );
}

fn register_references(class: &mut ClassNatives) {
    class
        .add("getReference getReferenceVolatile", |_: Handle, base: Handle, offset: i64| base.get_object(offset as u32))
        .add("putReference", |_: Handle, base: Handle, offset: i64, value: Base| base.set_object(offset as u32, value))
        .add("putReferenceVolatile", |_: Handle, base: Handle, offset: i64, value: Base| {
            base.set_object(offset as u32, value);
            fence(Ordering::SeqCst);
        });
    let exchange = |_: Handle, base: Base, offset: i64, expected: Base, value: Base| {
        let found = exchange_word(base, offset, Handle::address_of(expected), Handle::address_of(value));
        base.inspect(|base| base.note_store(offset as u32));
        Handle::from_address(found)
    };
    compare_and_set(class, ["compareAndExchangeReference", "compareAndSetReference"], exchange);
}

fn register_bulk(class: &mut ClassNatives) {
    class
        // SAFETY: allocating has no precondition, and the library turns null into `OutOfMemoryError`.
        .add("allocateMemory0", |_: Handle, bytes: i64| unsafe { libc::malloc(bytes as usize) } as i64)
        // SAFETY: see the module's comment.
        .add("reallocateMemory0", |_: Handle, old: i64, bytes: i64| unsafe {
            libc::realloc(old as *mut _, bytes as usize)
        } as i64)
        // SAFETY: see the module's comment.
        .add("freeMemory0", |_: Handle, address: i64| unsafe { libc::free(address as *mut _) })
        // SAFETY: see the module's comment.
        .add("setMemory0", |_: Handle, base: Base, offset: i64, bytes: i64, value: i8| unsafe {
            pointer::<u8>(base, offset).write_bytes(value as u8, bytes as usize)
        })
        .add("copyMemory0", |_: Handle, source: Base, from: i64, target: Base, to: i64, bytes: i64| {
            // SAFETY: see the module's comment.
            unsafe { pointer::<u8>(target, to).copy_from(pointer(source, from), bytes as usize) }
        })
        .add("copySwapMemory0", |_: Handle, source: Base, from: i64, target: Base, to: i64, bytes: i64, size: i64| {
            // SAFETY: see the module's comment.
            let copied = unsafe {
                pointer::<u8>(target, to).copy_from(pointer(source, from), bytes as usize);
                std::slice::from_raw_parts_mut(pointer::<u8>(target, to), bytes as usize)
            };
            copied.chunks_exact_mut(size as usize).for_each(<[u8]>::reverse);
        });
}

fn register_layout(class: &mut ClassNatives) {
    let named_offset = |_: Handle, class: &'static Class, name: String| -> Throws<i64> {
        let field = class.fields.iter().find(|field| field.name() == name);
        field.map(|field| field.offset().into()).ok_or_else(|| throw("java/lang/InternalError", &name))
    };
    class
        .add("objectFieldOffset0", |_: Handle, field: Handle| i64::from(field_of(field).offset()))
        .add("objectFieldOffset1 knownObjectFieldOffset0", named_offset)
        .add("staticFieldOffset0", |_: Handle, field: Handle| i64::from(field_of(field).offset()))
        .add("staticFieldBase0", |_: Handle, field: Handle| field_of(field).holder())
        .add("arrayBaseOffset0", || ARRAY_DATA)
        .add("arrayIndexScale0", |_: Handle, class: &'static Class| 1i32 << class.header().element_shift);
}

/// An absolute time is in milliseconds since the epoch. A relative one is in nanoseconds, and zero is for ever.
fn park(_: Handle, is_absolute: bool, time: i64) {
    let amount = time.max(0) as u64;
    Thread::current().park(match (is_absolute, time) {
        (true, _) => Some(Duration::from_millis(amount).saturating_sub(since_epoch())),
        (false, 0) => None,
        (false, _) => Some(Duration::from_nanos(amount)),
    });
}

/// Waits until no thread is between checking that an arena is alive and touching its memory. The library has already
/// marked the arena closed, so later checks fail.
fn close_scope() -> bool {
    let is_mid_access = |thread: &Thread| {
        let scoped =
            thread.find_activation(|frame| frame.method.annotations().contains(Annotations::SCOPED).then_some(()));
        scoped.is_some()
    };
    vm().jit.forget_liveness_checks();
    while vm().world.stop(|threads| threads.iter().any(|thread| is_mid_access(thread))) {
        Thread::current().blocking(std::thread::yield_now);
    }
    true
}
