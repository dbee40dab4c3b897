//! Running `sunda` and the JDK's tools.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A run that takes this long has hung.
const TIME_LIMIT: Duration = Duration::from_secs(900);
const OPTION_VARIABLES: [&str; 4] = ["CLASSPATH", "JDK_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"];

pub struct Jdk {
    pub home: PathBuf,
    pub feature: u32,
}

/// The JDK that `sunda` itself finds.
pub static JDK: LazyLock<Jdk> = LazyLock::new(|| {
    let version = run(sunda().arg("--version")).output;
    let found = version.split_once("class library: JDK ").and_then(|(_, rest)| rest.trim_end().split_once(" in "));
    let (version, home) = found.unwrap_or_else(|| panic!("the tests need a JDK:\n{version}"));
    Jdk { home: home.into(), feature: version[..2].parse().unwrap() }
});

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    OPTION_VARIABLES.iter().fold(&mut command, Command::env_remove).env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    command
}

pub fn sunda() -> Command {
    let mut command =
        command(std::env::var("SUNDA_TEST_BINARY").as_deref().unwrap_or(env!("CARGO_BIN_EXE_sunda")).as_ref());
    command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command
}

/// Sets of options, separated by semicolons. `SUNDA_TEST_MODES` replaces them.
pub fn modes(default: &str) -> Vec<String> {
    std::env::var("SUNDA_TEST_MODES").as_deref().unwrap_or(default).split(';').map(Into::into).collect()
}

/// The seeds of a random test. `SUNDA_TEST_SEEDS` replaces them.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SUNDA_TEST_SEEDS") else { return default };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("SUNDA_TEST_SEEDS is a range such as 0..100")
}

/// A program in the JDK's `bin`.
pub fn tool(name: &str) -> Command {
    let mut command = command(&JDK.home.join("bin").join(name));
    command.args((name == "javac").then_some("-J-XX:TieredStopAtLevel=1"));
    // HotSpot logs its own warnings on standard output, which the tests compare.
    command.args((name == "java").then_some("-Xlog:disable"));
    command
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub output: String,
    pub errors: String,
}

impl Outcome {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.errors);
        self.output
    }

    /// Checks for a clean failure that says each of these things.
    #[track_caller]
    pub fn assert_fails_with(&self, expected: &[&str]) {
        assert_eq!(self.status, Some(1), "{self:?}");
        assert!(expected.iter().all(|part| self.errors.contains(part)), "{}", self.errors);
        assert!(!self.errors.contains("panicked"), "{}", self.errors);
    }

    /// A fault in the optimizer changes no result, but is reported.
    #[track_caller]
    pub fn assert_no_compiler_fault(&self) {
        assert!(!self.errors.contains("stays in baseline code"), "{}", self.errors);
    }

    #[track_caller]
    pub fn assert_same_as(&self, expected: &Outcome) {
        for (line, (ours, theirs)) in (1..).zip(self.output.lines().zip(expected.output.lines())) {
            assert_eq!(ours, theirs, "at line {line}; standard error:\n{}", self.errors);
        }
        assert_eq!((self.status, &self.output), (expected.status, &expected.output), "{}", self.errors);
    }
}

pub fn run(command: &mut Command) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let [output, errors] = ["output", "errors"].map(|name| directory.path().join(name));
    let mut child =
        command.stdout(File::create(&output).unwrap()).stderr(File::create(&errors).unwrap()).spawn().unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    Outcome { status: child.wait().unwrap().code(), output: read(output), errors: read(errors) }
}

/// A directory to run commands in.
pub struct Scratch {
    directory: TempDir,
    has_own_cache: bool,
}

impl Scratch {
    pub fn with_files(files: &[(&str, &str)]) -> Scratch {
        let scratch = Scratch { directory: tempfile::tempdir().unwrap(), has_own_cache: false };
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    /// Starts with an empty cache, in `cache`, in place of the one that the tests share.
    pub fn with_own_cache(self) -> Scratch {
        Scratch { has_own_cache: true, ..self }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn here(&self, mut command: Command) -> Command {
        command.current_dir(self.path("")).envs(self.has_own_cache.then(|| ("XDG_CACHE_HOME", self.path("cache"))));
        command
    }

    /// Runs a tool of the JDK, which must succeed, with arguments separated by spaces.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: &str) {
        run(self.here(tool(name)).args(arguments.split(' '))).success();
    }

    pub fn sunda(&self, arguments: &[&str]) -> Outcome {
        run(self.here(sunda()).args(arguments))
    }

    /// Checks that `sunda` and `java` agree, and returns what `sunda` did.
    #[track_caller]
    pub fn compare(&self, environment: &[(&str, &str)], arguments: &[&str]) -> Outcome {
        let outcome = |command| run(self.here(command).envs(environment.iter().copied()).args(arguments));
        let ours = outcome(sunda());
        ours.assert_same_as(&outcome(tool("java")));
        ours
    }
}
