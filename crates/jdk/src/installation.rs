//! Finding the JDK whose class library the program runs on.

use std::path::{Path, PathBuf};

use sunda_runtime::SUPPORTED_RELEASES;

const ADVICE: &str =
    "install JDK 17, 21 or 25 (on Debian: apt install default-jdk-headless), or name one with --jdk DIR";

/// An installed JDK.
pub struct Jdk {
    pub home: PathBuf,
    /// Such as `25.0.1`.
    pub version: String,
    /// Such as 25.
    pub feature: u32,
}

impl Jdk {
    /// The JDK given with `--jdk`, else in `JAVA_HOME`, else that of `java` on `PATH`.
    pub fn find(given: Option<&str>) -> Result<Jdk, String> {
        if let Some(home) = given {
            return Jdk::at(home.as_ref(), "--jdk");
        }
        if let Some(home) = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Jdk::at(home.as_ref(), "JAVA_HOME");
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let java = std::env::split_paths(&path).find_map(|directory| directory.join("java").canonicalize().ok());
        match java.as_deref().and_then(|java| java.ancestors().nth(2)) {
            Some(home) => Jdk::at(home, "java on PATH"),
            None => Err(format!("Error: no JDK found: {ADVICE}")),
        }
    }

    /// Whether the JDK's own VM has an `-XX:` option, going by the strings in its library.
    pub fn has_vm_option(&self, name: &str) -> bool {
        let library = std::fs::read(self.home.join("lib/server/libjvm.so")).unwrap_or_default();
        name.starts_with(char::is_uppercase) && library.split(|&byte| byte == 0).any(|text| text == name.as_bytes())
    }

    fn at(given: &Path, origin: &str) -> Result<Jdk, String> {
        let refuse = |problem: &str| format!("Error: {} (from {origin}) {problem}: {ADVICE}", given.display());
        let home = given.canonicalize().ok().filter(|home| home.join("release").is_file());
        let home = home.ok_or_else(|| refuse("is not a JDK"))?;
        let release = std::fs::read_to_string(home.join("release")).unwrap_or_default();
        let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=")).unwrap_or_default();
        let version = version.trim_matches('"').to_owned();
        match version.split(|character: char| !character.is_ascii_digit()).next().and_then(|first| first.parse().ok()) {
            Some(feature) if SUPPORTED_RELEASES.contains(&feature) => {
                Ok(Jdk { home, version, feature: feature.into() })
            }
            Some(_) => Err(refuse(&format!("is JDK {version}, which Sunda does not support"))),
            None => Err(refuse("is not a JDK")),
        }
    }
}
