//! Links the executable so that it stands in for `libjvm.so`, and the JDK's own native libraries load unchanged.

use std::path::PathBuf;

/// What those libraries, and users' JNI libraries, import from the VM.
const EXPORTS: [&str; 3] = ["JVM_*", "JNI_*", "jio_*"];
/// The symbol version that they ask for.
const SYMBOL_VERSION: &str = "SUNWprivate_1.1";

/// A start-up snapshot holds pointers into the executable, so it is always loaded here, above Sunda's own spaces.
const LOAD_ADDRESS: u64 = 0x2_0000_0000;

fn main() -> std::io::Result<()> {
    let script = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR")).join("libjvm.map");
    std::fs::write(&script, format!("{SYMBOL_VERSION} {{ global: {}; }};\n", EXPORTS.join("; ")))?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-bins=-Wl,-soname,libjvm.so");
    println!("cargo::rustc-link-arg-bins=-Wl,--version-script={}", script.display());
    println!("cargo::rustc-link-arg-bins=-Wl,--no-pie,--image-base={LOAD_ADDRESS:#x}");
    for pattern in EXPORTS {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol={pattern}");
    }
    Ok(())
}
