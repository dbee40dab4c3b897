//! The `java.lang.management` beans for the runtime, classes, memory and the collector.

use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use sunda_runtime::exception::throw;
use sunda_runtime::object::{new_object_array, new_string};
use sunda_runtime::{Handle, Root, Thread, Throws, Value, class, field, method, vm};

use super::Natives;
use super::lang::since_epoch;
use super::platform::strings;

const MANAGEMENT: &str = "sun/management/VMManagementImpl";
const FACTORY: &str = "sun/management/ManagementFactoryHelper";
const FLAG: &str = "com/sun/management/internal/Flag";
const EXTENDED_COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
const YOUNG_COLLECTOR: &str = "Sunda Young";
const FULL_COLLECTOR: &str = "Sunda Full";
/// What a bean gives for a figure that is not kept.
const UNDEFINED: i64 = -1;

/// When the VM started, by both clocks.
pub(crate) static STARTED: LazyLock<(Instant, Duration)> = LazyLock::new(|| (Instant::now(), since_epoch()));

pub(super) fn register(natives: &mut Natives) {
    natives
        .class(MANAGEMENT)
        .add("getVersion0", || "4.0".to_owned())
        .add("initOptionalSupportFields", declare_support)
        .add("getTotalClassCount", || {
            let loaded = vm().classes().iter().filter(|class| class.file().is_some()).count() as u64;
            (loaded + vm().unloading.unloaded_classes()) as i64
        })
        .add("getUnloadedClassCount", || vm().unloading.unloaded_classes() as i64)
        .add("getVerboseClass", || vm().options.log_class_loading)
        .add("getVerboseGC", || vm().options.log_collections)
        .add("getProcessId", || std::process::id() as i32)
        .add("getVmArguments0", || strings(&vm().options.vm_arguments))
        .add("getStartupTime", || STARTED.1.as_millis() as i64)
        .add("getUptime0", || STARTED.0.elapsed().as_millis() as i64)
        .add("getAvailableProcessors", || crate::exports::JVM_ActiveProcessorCount());
    natives
        .class("sun/management/MemoryImpl")
        .add("getMemoryUsage0", |_: Handle, heap: bool| if heap { heap_usage() } else { other_usage() })
        .add("getMemoryPools0", pools)
        .add("getMemoryManagers0", collectors)
        .add("setVerboseGC", || ());
    natives.class("sun/management/ClassLoadingImpl").add("setVerboseClass", || ());
    natives.class("sun/management/MemoryManagerImpl").add("getMemoryPools0", pools);
    natives
        .class("sun/management/MemoryPoolImpl")
        .add("getUsage0 getPeakUsage0", heap_usage)
        .add("getCollectionUsage0", || Value::NULL)
        .add("resetPeakUsage0", || ())
        .add("getMemoryManagers0", collectors);
    natives
        .class("sun/management/GarbageCollectorImpl")
        .add("getCollectionCount", |this: Handle| {
            let statistics = vm().heap.statistics();
            (if is_young(this) { statistics.young_collections } else { statistics.full_collections }) as i64
        })
        // The heap keeps one total, which the young collector reports so that the sum over collectors is right.
        .add("getCollectionTime", |this: Handle| {
            if is_young(this) { vm().heap.statistics().pause_time.as_millis() as i64 } else { 0 }
        });
    natives.class(EXTENDED_COLLECTOR).add("setNotificationEnabled", || ());
    natives
        .class("com/sun/management/internal/GcInfoBuilder")
        .add("getNumGcExtAttributes", || 0)
        .add("fillGcAttributeInfo", || ())
        .add("getLastGcInfo0", || Value::NULL);
    natives
        .class(FLAG)
        .add("initialize", || ())
        .add("getInternalFlagCount", || flags().len() as i32)
        .add("getAllFlagNames", || strings(&flags().map(|(name, _)| name)))
        .add("getFlags", describe_flags);
    // Remote objects are collected by calling `System.gc` when this grows old. An overestimate is allowed.
    natives.class("sun/rmi/transport/GC").add("maxObjectInspectionAge", || STARTED.0.elapsed().as_millis() as i64);
}

/// The options of HotSpot that libraries read to learn how large objects are.
fn flags() -> [(&'static str, String); 4] {
    [
        ("UseCompressedOops", true.to_string()),
        ("UseCompressedClassPointers", true.to_string()),
        ("ObjectAlignmentInBytes", 8.to_string()),
        ("MaxHeapSize", vm().heap.statistics().max.to_string()),
    ]
}

/// Fills `results` with the flags that have these names, or with all of them, and returns how many there are.
fn describe_flags(names: Option<Handle>, results: Handle) -> Throws<i32> {
    const ORIGIN: &str = "com/sun/management/VMOption$Origin";
    const CONSTRUCTOR: &str = "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V";
    class!(ORIGIN).initialize()?;
    let origin = class!(ORIGIN).mirror().get_object(field!(ORIGIN, "DEFAULT"));
    let is_wanted = |name: &str| {
        names.is_none_or(|names| {
            (0..names.length()).filter_map(|index| names.element(index)).any(|it| it.to_text() == name)
        })
    };
    let wanted: Vec<_> = flags().into_iter().filter(|(name, _)| is_wanted(name)).take(results.length()).collect();
    for (index, (name, value)) in wanted.iter().enumerate() {
        let arguments =
            [new_string(name)?.into(), new_string(value)?.into(), false.into(), false.into(), origin.into()];
        results.set_element(index, Some(class!(FLAG).construct(CONSTRUCTOR, &arguments)?));
    }
    Ok(wanted.len() as i32)
}

fn declare_support() {
    let supported = [
        field!(MANAGEMENT, "currentThreadCpuTimeSupport"),
        field!(MANAGEMENT, "otherThreadCpuTimeSupport"),
        field!(MANAGEMENT, "threadAllocatedMemorySupport"),
        field!(MANAGEMENT, "synchronizerUsageSupport"),
        field!(MANAGEMENT, "objectMonitorUsageSupport"),
    ];
    supported.into_iter().for_each(|offset| class!(MANAGEMENT).mirror().set(offset, true));
}

fn usage(used: u64, committed: u64, max: i64) -> Throws<Handle> {
    let figures = [UNDEFINED, used as i64, committed as i64, max];
    class!("java/lang/management/MemoryUsage").construct("(JJJJ)V", &figures.map(Value::from))
}

fn heap_usage() -> Throws<Handle> {
    let statistics = vm().heap.statistics();
    usage(statistics.used.min(statistics.committed), statistics.committed, statistics.max as i64)
}

fn other_usage() -> Throws<Handle> {
    let used = u64::from(vm().metadata.used() + vm().code.used());
    usage(used, used, UNDEFINED)
}

fn is_young(collector: Handle) -> bool {
    collector
        .get_object(field!("sun/management/MemoryManagerImpl", "name"))
        .is_some_and(|name| name.to_text() == YOUNG_COLLECTOR)
}

/// Beans are made once, since the library compares them by identity.
fn remembered(cell: &OnceLock<Root>, make: impl FnOnce() -> Throws<Handle>) -> Throws<Option<Handle>> {
    let fresh = if cell.get().is_none() { Some(make()?) } else { None };
    Ok(cell.get_or_init(|| Root::new(fresh)).get())
}

fn pools() -> Throws<Option<Handle>> {
    static POOLS: OnceLock<Root> = OnceLock::new();
    let create = method!(FACTORY, "createMemoryPool", "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;");
    let pool = |name| {
        Ok(create.call_static(&[new_string(name)?.into(), true.into(), UNDEFINED.into(), UNDEFINED.into()])?.object())
    };
    remembered(&POOLS, || new_object_array(class!("java/lang/management/MemoryPoolMXBean"), ["Sunda Heap"], pool))
}

fn collectors() -> Throws<Option<Handle>> {
    static COLLECTORS: OnceLock<Root> = OnceLock::new();
    let collector = |name| {
        let extended = vm().boot_loader().find(EXTENDED_COLLECTOR)?;
        extended
            .unwrap_or_else(|| class!("sun/management/GarbageCollectorImpl"))
            .construct("(Ljava/lang/String;)V", &[new_string(name)?.into()])
    };
    let managers = class!("java/lang/management/MemoryManagerMXBean");
    remembered(&COLLECTORS, || new_object_array(managers, [YOUNG_COLLECTOR, FULL_COLLECTOR], collector))
}

/// The table through which `libmanagement` would reach the VM. The beans that Sunda has are bound directly, so all
/// that is left is to give a version and to refuse the rest.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement() -> *const usize {
    const ENTRIES: usize = 64;
    const VERSION_ENTRY: usize = 2;

    extern "C" fn version() -> i32 {
        0x2004_0000
    }

    extern "C" fn refuse() -> usize {
        Thread::current()
            .running(|| throw("java/lang/UnsupportedOperationException", "Sunda does not keep this management data"));
        0
    }

    static TABLE: LazyLock<[usize; ENTRIES]> = LazyLock::new(|| {
        std::array::from_fn(
            |entry| if entry == VERSION_ENTRY { version as *const () } else { refuse as *const () } as usize,
        )
    });
    TABLE.as_ptr()
}
