//! `Object`, `System`, `Runtime`, `String`, the number classes and `java.lang.ref`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use nix::sys::time::TimeValLike;
use nix::time::ClockId;
use sunda_runtime::exception::throw;
use sunda_runtime::object::{array_copy, clone_object, collect_everything};
use sunda_runtime::{Handle, Thread, Throws, class, field, vm};

use super::Natives;

pub(super) fn register(natives: &mut Natives) {
    natives
        .class("java/lang/Object")
        .add("getClass", Handle::class)
        .add("hashCode", Handle::identity_hash)
        .add("clone", clone)
        .add("notify", |this: Handle| Thread::current().notify(this, 1))
        .add("notifyAll", |this: Handle| Thread::current().notify(this, usize::MAX))
        .add("wait wait0", wait);
    let set_stream =
        |offset: u32, stream: Option<Handle>| class!("java/lang/System").mirror().set_object(offset, stream);
    natives
        .class("java/lang/System")
        .add("arraycopy", array_copy)
        .add("identityHashCode", |object: Option<Handle>| object.map_or(0, Handle::identity_hash))
        .add("currentTimeMillis", || since_epoch().as_millis() as i64)
        .add("nanoTime", nano_time)
        .add("setIn0", move |stream: Option<Handle>| set_stream(field!("java/lang/System", "in"), stream))
        .add("setOut0", move |stream: Option<Handle>| set_stream(field!("java/lang/System", "out"), stream))
        .add("setErr0", move |stream: Option<Handle>| set_stream(field!("java/lang/System", "err"), stream));
    natives
        .class("java/lang/Runtime")
        .add("availableProcessors", || crate::exports::JVM_ActiveProcessorCount())
        .add("totalMemory", || vm().heap.statistics().committed as i64)
        .add("maxMemory", || vm().heap.statistics().max as i64)
        .add("freeMemory", free_memory)
        .add("gc", collect_everything);
    natives
        .class("java/lang/Shutdown")
        .add("beforeHalt", || ())
        .add("halt0", |status: i32| -> () { crate::launch::halt(status) });
    natives.class("java/lang/String").add("intern", Handle::intern);
    natives.class("java/lang/StringUTF16").add("isBigEndian", || false);
    natives.class("java/lang/StrictMath").add("sqrt", f64::sqrt);
    natives
        .class("java/lang/Float")
        .add("floatToRawIntBits", |value: f32| value.to_bits() as i32)
        .add("intBitsToFloat", |bits: i32| f32::from_bits(bits as u32));
    natives
        .class("java/lang/Double")
        .add("doubleToRawLongBits", |value: f64| value.to_bits() as i64)
        .add("longBitsToDouble", |bits: i64| f64::from_bits(bits as u64));
    register_references(natives);
}

fn register_references(natives: &mut Natives) {
    let referent = || field!("java/lang/ref/Reference", "referent");
    for class in ["java/lang/ref/Reference", "java/lang/ref/PhantomReference"] {
        natives
            .class(class)
            .add("refersTo0", move |this: Handle, object: Option<Handle>| this.get_object(referent()) == object)
            .add("clear0", move |this: Handle| this.set_object(referent(), None));
    }
    natives
        .class("java/lang/ref/Reference")
        .add("getAndClearReferencePendingList", || vm().pending_references.take())
        .add("hasReferencePendingList", || !vm().pending_references.is_empty())
        .add("waitForReferencePendingList", || vm().pending_references.wait());
    natives.class("java/lang/ref/Finalizer").add("isFinalizationEnabled", || false);
}

fn clone(this: Handle) -> Throws<Handle> {
    let class = this.class();
    if class.header().shape.is_reference() || !class.is_subtype_of(class!("java/lang/Cloneable")) {
        return Err(throw("java/lang/CloneNotSupportedException", class.external_name()));
    }
    clone_object(this)
}

fn wait(this: Handle, millis: i64) -> Throws<()> {
    let millis =
        u64::try_from(millis).map_err(|_| throw("java/lang/IllegalArgumentException", "timeout value is negative"))?;
    Thread::current().wait(this, (millis > 0).then(|| Duration::from_millis(millis)))
}

fn free_memory() -> i64 {
    let statistics = vm().heap.statistics();
    statistics.committed.saturating_sub(statistics.used) as i64
}

pub(super) fn since_epoch() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn nano_time() -> i64 {
    ClockId::CLOCK_MONOTONIC.now().expect("Linux has this clock").num_nanoseconds()
}
