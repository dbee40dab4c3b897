//! The options that set something in the VM, those that it accepts and ignores, and those that it refuses.

use sunda_jdk::Jdk;
use sunda_runtime::{Assertions, Options};

use crate::{Result, help, mistakes};

const MIN_HEAP_BYTES: u64 = 2 << 20;

/// Options that tune HotSpot and mean nothing here. A trailing `*` stands for any ending.
const IGNORED: &str = "-server -client -Xrs -Xdiag -Xnoclassgc -Xdebug -Xfuture -Xcheck:jni -Xmn* \
    -Xmaxf* -Xminf* -Xlog -Xlog:* -Xloggc:* -verbose:jni -verbose:module -splash:* --illegal-access=* --finalization=*";

/// The same for the names of `-XX:` options.
const IGNORED_FLAGS: &str = "UnlockDiagnosticVMOptions UnlockExperimentalVMOptions IgnoreUnrecognizedVMOptions \
    UseSerialGC UseParallelGC UseG1GC UseZGC UseShenandoahGC UseEpsilonGC ZGenerational G1* Shenandoah* \
    ParallelGCThreads ConcGCThreads MaxGCPauseMillis GCTimeRatio NewRatio NewSize MaxNewSize SurvivorRatio \
    MaxTenuringThreshold InitiatingHeapOccupancyPercent MinHeapFreeRatio MaxHeapFreeRatio SoftRefLRUPolicyMSPerMB \
    ParallelRefProcEnabled DisableExplicitGC ExplicitGCInvokesConcurrent UseGCOverheadLimit UseAdaptiveSizePolicy \
    UseStringDeduplication AlwaysPreTouch UseNUMA UseLargePages UseTransparentHugePages UseTLAB UseCompressedOops \
    UseCompressedClassPointers UseCompactObjectHeaders MetaspaceSize MaxMetaspaceSize CompressedClassSpaceSize \
    ReservedCodeCacheSize InitialCodeCacheSize TieredCompilation TieredStopAtLevel CICompilerCount UseContainerSupport \
    MaxRAM MaxRAMPercentage MinRAMPercentage InitialRAMPercentage UsePerfData PerfDisableSharedMem \
    SharedArchiveFile AutoCreateSharedArchive AOTCache AOTMode HeapDumpOnOutOfMemoryError HeapDumpPath ErrorFile \
    CrashOnOutOfMemoryError OmitStackTraceInFastThrow \
    PrintGC PrintGCDetails PrintWarnings DisableAttachMechanism EnableDynamicAgentLoading NativeMemoryTracking \
    PreserveFramePointer DebugNonSafepoints UseBiasedLocking";

/// What Sunda leaves out, by the options that ask for it.
const UNSUPPORTED: &[(&str, &str)] = &[
    ("-javaagent:*", "Java agents"),
    ("-agentlib:* -agentpath:* -Xrun*", "JVMTI agents and debuggers"),
    ("-XX:StartFlightRecording* -XX:FlightRecorderOptions* -XX:+FlightRecorder", "flight recording"),
    (
        "--list-modules --describe-module* -d --validate-modules --dry-run -XshowSettings*",
        "java's reports: ask java itself",
    ),
];

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry.strip_suffix('*').map_or(entry == word, |prefix| word.starts_with(prefix)))
}

fn cannot_create(problem: impl std::fmt::Display) -> String {
    format!("{problem}\nError: Could not create the Java Virtual Machine.")
}

/// Applies one option. `jdk` is what `--jdk` has named so far.
pub fn apply(option: &str, options: &mut Options, jdk: Option<&str>) -> Result<()> {
    if apply_to_runtime(option, options)? || options.jit.parse_argument(option).map_err(cannot_create)? {
        return Ok(());
    }
    if let Some((_, feature)) = UNSUPPORTED.iter().find(|(list, _)| is_listed(list, option)) {
        return Err(format!("Error: {option}: Sunda does not support {feature}"));
    }
    let setting = option.strip_prefix("-XX:").map(|setting| setting.trim_start_matches(['+', '-']));
    let name = setting.unwrap_or(option).split('=').next().unwrap_or_default();
    let ignores_unknown = options.vm_arguments.iter().any(|earlier| earlier == "-XX:+IgnoreUnrecognizedVMOptions");
    if is_listed(IGNORED, option) || setting.is_some() && is_listed(IGNORED_FLAGS, name) || ignores_unknown {
        return Ok(());
    }
    if setting.is_some() && Jdk::find(jdk).is_ok_and(|jdk| jdk.has_vm_option(name)) {
        eprintln!("warning: ignoring {option}, which only HotSpot has");
        return Ok(());
    }

    let (flags, usage) = (help::flag_names(), help::usage());
    let (problem, closest) = match setting {
        Some(setting) => {
            let known = flags.iter().copied().chain(IGNORED_FLAGS.split(' ').filter(|flag| !flag.ends_with('*')));
            (format!("Unrecognized VM option '{setting}'"), mistakes::closest(name, known))
        }
        None => (format!("Unrecognized option: {option}"), mistakes::closest(name, help::options_in(&usage))),
    };
    Err(cannot_create(match closest.map(|closest| option.replacen(name, closest, 1)) {
        Some(suggestion) if suggestion != option => format!("{problem}\nDid you mean '{suggestion}'?"),
        _ => format!("{problem}\nRun 'sunda --help' for the options."),
    }))
}

/// Checks the heap's sizes, once the last option has had its say.
pub fn check_heap(options: &Options) -> Result<()> {
    match (options.initial_heap_bytes, options.max_heap_bytes) {
        (_, Some(..MIN_HEAP_BYTES)) => Err(cannot_create("Too small maximum heap")),
        (Some(initial), Some(max)) if initial > max => {
            Err(cannot_create("Initial heap size set to a larger value than the maximum heap size"))
        }
        _ => Ok(()),
    }
}

/// Says whether the option is the runtime's.
fn apply_to_runtime(option: &str, options: &mut Options) -> Result<bool> {
    let after = |prefixes: &[&str]| prefixes.iter().find_map(|prefix| option.strip_prefix(prefix));
    let size = |text, what| parse_size(text).ok_or_else(|| cannot_create(format!("Invalid {what}: {option}")));
    let mut set_property = |key: &str, value: &str| options.properties.push((key.into(), value.into()));
    if let Some(property) = after(&["-D"]) {
        let (key, value) = property.split_once('=').unwrap_or((property, ""));
        set_property(key, value);
    } else if let Some(path) = after(&["-Xbootclasspath/a:"]) {
        set_property("jdk.boot.class.path.append", path);
    } else if let Some(text) = after(&["-XX:MaxDirectMemorySize="]) {
        set_property("sun.nio.MaxDirectMemorySize", &size(text, "direct memory size")?.to_string());
    } else if option == "--show-module-resolution" {
        set_property("jdk.module.showModuleResolution", "true");
    } else if let Some(text) = after(&["-Xmx", "-XX:MaxHeapSize="]) {
        options.max_heap_bytes = Some(size(text, "maximum heap size")?);
    } else if let Some(text) = after(&["-Xms", "-XX:InitialHeapSize="]) {
        options.initial_heap_bytes = Some(size(text, "initial heap size")?);
    } else if let Some(text) = after(&["-Xss"]) {
        options.stack_bytes = Some(size(text, "thread stack size")? as usize).filter(|&bytes| bytes != 0);
    } else if let Some(text) = after(&["-XX:ActiveProcessorCount="]) {
        let count = text.parse().map_err(|_| cannot_create(format!("Invalid number of processors: {option}")))?;
        options.processor_count = Some(count).filter(|&count| count > 0);
    } else if let Some(flag) = after(&["-XX:+", "-XX:-"]) {
        let is_on = option.starts_with("-XX:+");
        match flag {
            "ExitOnOutOfMemoryError" => options.exit_on_out_of_memory = is_on,
            "ShowCodeDetailsInExceptionMessages" => options.plain_null_pointer_messages = !is_on,
            _ => return Ok(false),
        }
    } else {
        match option {
            "--enable-preview" => options.enable_preview = true,
            "-Xshare:off" => options.without_snapshot = true,
            "-Xshare:auto" | "-Xshare:on" => options.without_snapshot = false,
            "-Xverify:none" | "-noverify" => options.skip_verification = true,
            "-Xverify" | "-Xverify:all" | "-Xverify:remote" => options.skip_verification = false,
            "-verbose" | "-verbose:class" => options.log_class_loading = true,
            "-verbose:gc" | "-Xlog:gc" => options.log_collections = true,
            "--stress=gc" => options.stress_collector = true,
            _ => return Ok(apply_assertions(option, &mut options.assertions)),
        }
    }
    Ok(true)
}

/// Says whether the option is about assertions.
fn apply_assertions(option: &str, assertions: &mut Assertions) -> bool {
    let (name, subject) = option.split_once(':').unzip();
    let enables = option.starts_with("-e");
    match (name.unwrap_or(option), subject) {
        ("-esa" | "-dsa" | "-enablesystemassertions" | "-disablesystemassertions", None) => assertions.system = enables,
        ("-ea" | "-da" | "-enableassertions" | "-disableassertions", _) => match subject {
            None | Some("") => assertions.user = enables,
            Some(subject) => match subject.strip_suffix("...") {
                Some(package) => assertions.packages.push((package.into(), enables)),
                None => assertions.classes.push((subject.into(), enables)),
            },
        },
        _ => return false,
    }
    true
}

/// A number of bytes, with an optional `k`, `m`, `g` or `t`.
fn parse_size(text: &str) -> Option<u64> {
    let unit = "kmgt".find(text.chars().last()?.to_ascii_lowercase());
    let digits = &text[..text.len() - usize::from(unit.is_some())];
    digits.parse::<u64>().ok()?.checked_mul(unit.map_or(1, |position| 1024 << (10 * position)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit_and_never_wrap() {
        assert_eq!(["7", "2k", "3M", "1g"].map(parse_size), [7, 2 << 10, 3 << 20, 1 << 30].map(Some));
        assert_eq!(["", "m", "1.5g", "-1", "4mb", "99999999999t", "1é"].map(parse_size), [None; 7]);
    }
}
