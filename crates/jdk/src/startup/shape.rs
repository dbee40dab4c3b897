//! Which snapshot serves a run: everything that booting depends on and resuming does not put right.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::IsTerminal;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sunda_runtime::Options;
use sunda_runtime::jit::Mode;

/// The class library reads no property outside these namespaces while it boots and warms up.
const LIBRARY_NAMESPACES: [&str; 14] = [
    "java.", "javax.", "jdk.", "sun.", "com.sun.", "file.", "user.", "os.", "line.", "path.", "native.", "stdin.",
    "stdout.", "stderr.",
];
/// These are in those namespaces, and resuming sets them.
const PER_RUN_PROPERTIES: [&str; 2] = ["java.class.path", "sun.java.command"];
/// With any of these, booting reads the user's files or classes.
const PROGRAM_PROPERTIES: [&str; 8] = [
    "jdk.module.path",
    "jdk.module.upgrade.path",
    "jdk.module.main",
    "jdk.module.patch.",
    "jdk.boot.class.path.append",
    "java.system.class.loader",
    "java.security.manager",
    "user.dir",
];
/// A heap smaller than this might not hold a snapshot's objects.
const MIN_HEAP_BYTES: u64 = 16 << 20;

/// Whether a property's value is part of a snapshot.
pub(super) fn is_shaping(key: &str) -> bool {
    LIBRARY_NAMESPACES.iter().any(|namespace| key.starts_with(namespace)) && !PER_RUN_PROPERTIES.contains(&key)
}

/// The options to make a snapshot with, which say nothing about the program.
pub(super) fn shaping_options(options: &Options) -> Options {
    let mut shaping = Options {
        java_home: options.java_home.clone(),
        properties: options.properties.iter().filter(|(key, _)| is_shaping(key)).cloned().collect(),
        enable_preview: options.enable_preview,
        processor_count: options.processor_count,
        ..Options::default()
    };
    shaping.jit.mode = Mode::Never;
    shaping
}

fn allows_snapshot(options: &Options) -> bool {
    let assertions = &options.assertions;
    let reaches_library = |(name, _): &(String, bool)| {
        LIBRARY_NAMESPACES.iter().any(|namespace| format!("{name}.").starts_with(namespace))
    };
    let watches_boot = options.log_class_loading || options.stress_collector || options.jit.mode == Mode::Eager;
    !(options.without_snapshot
        || watches_boot
        || assertions.system
        || assertions.classes.iter().chain(&assertions.packages).any(reaches_library)
        || options.max_heap_bytes.is_some_and(|bytes| bytes < MIN_HEAP_BYTES)
        || options.properties.iter().any(|(key, _)| PROGRAM_PROPERTIES.iter().any(|prefix| key.starts_with(prefix))))
}

/// Changes whenever the file's content may have.
pub(super) fn identity(file: &std::fs::Metadata) -> [u64; 5] {
    [file.dev(), file.ino(), file.size(), file.ctime() as u64, file.ctime_nsec() as u64]
}

/// The name of the snapshot for this run, or `None` if none can serve.
pub(super) fn key(options: &Options) -> Option<u64> {
    if !allows_snapshot(options) {
        return None;
    }
    let mut key = DefaultHasher::new();
    for file in [Path::new("/proc/self/exe"), &options.java_home.join("lib/modules")] {
        identity(&file.metadata().ok()?).hash(&mut key);
    }
    let Options { java_home, properties, enable_preview, .. } = shaping_options(options);
    (java_home, properties, enable_preview).hash(&mut key);
    // A snapshot points into the executable, which the link step fixes at one address.
    (self::key as *const () as usize).hash(&mut key);
    ["LANG", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "LD_LIBRARY_PATH"].map(std::env::var_os).hash(&mut key);
    [std::io::stdin().is_terminal(), std::io::stdout().is_terminal(), std::io::stderr().is_terminal()].hash(&mut key);
    options.processors().hash(&mut key);
    Some(key.finish())
}
