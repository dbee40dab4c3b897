//! What the library asks about the VM itself: its properties, features and signals.

use sunda_runtime::exception::throw;
use sunda_runtime::object::{new_object_array, new_string};
use sunda_runtime::{Handle, Thread, Throws, Value, class, vm};

use super::Natives;
use super::lang::{nano_time, since_epoch};
use crate::{jni, signals};

/// Where the dynamic linker looks on the distributions that `java` supports.
const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";
/// `VM.getNanoTimeAdjustment` gives up beyond this many seconds.
const MAX_ADJUSTMENT_SECONDS: u64 = 1 << 32;

pub(super) fn register(natives: &mut Natives) {
    natives.class("jdk/internal/util/SystemProps$Raw").add("vmProperties", properties);
    natives
        .class("jdk/internal/misc/VM")
        .add("initialize initializeFromArchive", || ())
        .add("getNanoTimeAdjustment", nanos_since)
        .add("getRuntimeArguments", || strings(&vm().options.vm_arguments));
    // There is no class-data archive to read or write.
    natives
        .class("jdk/internal/misc/CDS")
        .add("getCDSConfigStatus", || 0)
        // Zero leaves the order of `Set.of` to the clock.
        .add("getRandomSeedForDumping", || i64::from(vm().options.jit.waits()))
        .add("isDumpingClassList0 isDumpingArchive0 isSharingEnabled0 needsClassInitBarrier0", || false)
        .add("initializeFromArchive defineArchivedModules logLambdaFormInvoker", || ());
    natives.class("jdk/internal/misc/PreviewFeatures").add("isPreviewEnabled", || vm().options.enable_preview);
    natives.class("java/util/concurrent/atomic/AtomicLong").add("VMSupportsCS8", || true);
    natives.class("jdk/internal/platform/CgroupMetrics").add("isUseContainerSupport isContainerized0", || false);
    natives
        .class("jdk/internal/misc/Signal")
        .add("findSignal0", signals::number)
        .add("handle0", signals::set_disposition)
        // SAFETY: `raise` only reads its argument.
        .add("raise0", |signal: i32| _ = unsafe { libc::raise(signal) });
    natives
        .class("jdk/internal/perf/Perf")
        .add("createLong", new_counter)
        .add("highResCounter", nano_time)
        .add("highResFrequency", || 1_000_000_000i64);
    // With no lanes reported, the Vector API runs on its own Java code.
    natives
        .class("jdk/internal/vm/vector/VectorSupport")
        .add("getMaxLaneCount", || -1)
        .add("getCPUFeatures", String::new);
    natives
        .class("java/security/AccessController")
        .add("getStackAccessControlContext", access_control_context)
        .add("getInheritedAccessControlContext", || Value::NULL)
        .add("getProtectionDomain", |class: Handle| class.get_object(sunda_runtime::Class::protection_domain_offset()))
        .add("ensureMaterializedForStackWalk", || ());
}

pub(super) fn strings(texts: &[impl AsRef<str>]) -> Throws<Handle> {
    new_object_array(class!("java/lang/String"), texts, |text| new_string(text.as_ref()))
}

/// Null says that all the code on the stack is as privileged as the library. That serves every caller but a check
/// against a security policy, which would then allow anything, so that fails instead.
fn access_control_context() -> Throws<Value> {
    let caller = Thread::current().find_activation(|frame| (!frame.method.flags().is_native()).then_some(frame.method));
    if caller.is_some_and(|caller| caller.name() == "checkPermission") {
        return Err(throw("java/lang/SecurityException", "Sunda does not support security policies"));
    }
    Ok(Value::NULL)
}

/// Keys and values by turns. The library adds those that come from the operating system.
fn properties() -> Throws<Handle> {
    let options = &vm().options;
    let home = options.java_home.to_string_lossy();
    let own_path = std::env::var("LD_LIBRARY_PATH").map(|path| format!("{path}:")).unwrap_or_default();
    let defaults = [
        ("java.home", &*home),
        ("sun.boot.library.path", &format!("{home}/lib")),
        ("java.library.path", &format!("{own_path}{SYSTEM_LIBRARY_PATH}")),
        ("java.class.path", ""),
        ("java.vm.specification.name", "Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", "Oracle Corporation"),
        ("java.vm.specification.version", &vm().release().to_string()),
        ("java.vm.name", "Sunda 64-Bit VM"),
        ("java.vm.vendor", "Sunda"),
        ("java.vm.version", env!("CARGO_PKG_VERSION")),
        ("java.vm.info", "compiled mode"),
        ("jdk.debug", "release"),
        ("sun.management.compiler", "Sunda"),
    ];
    let given = options.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    strings(&defaults.into_iter().chain(given).flat_map(<[&str; 2]>::from).collect::<Vec<_>>())
}

fn nanos_since(epoch_seconds: i64) -> i64 {
    let now = since_epoch();
    let seconds = (now.as_secs() as i64).saturating_sub(epoch_seconds);
    if seconds.unsigned_abs() >= MAX_ADJUSTMENT_SECONDS {
        -1
    } else {
        seconds * 1_000_000_000 + i64::from(now.subsec_nanos())
    }
}

/// A performance counter, which the library keeps for itself and no outside tool reads.
fn new_counter(_this: Handle, _name: Handle, _variability: i32, _units: i32, value: i64) -> Throws<Handle> {
    jni::new_direct_buffer(vm().metadata.store(&[value]).into(), size_of::<i64>() as i64)
}
