//! Running the program in a child process.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How much of a failed program's standard error is repeated.
const ERROR_LINES: usize = 12;
/// The label of the command line as it was given.
const PLAIN: &str = "default";

/// What the laboratory asks of the `sunda` command, which alone knows its command line.
pub trait Launcher {
    /// Whether a word that starts with a dash is one of the VM's options, whatever its value.
    fn knows_option(&self, word: &str) -> bool;

    /// Whether these words go as far as the name of a program.
    fn names_program(&self, words: &[String]) -> bool;

    /// Reads a whole command line, and compiles the program if it is source.
    fn prepare(&self, words: &[String]) -> std::result::Result<Launch, String>;
}

/// A program that both `sunda` and `java` can start without compiling anything.
pub struct Launch {
    pub sunda: PathBuf,
    pub java_home: PathBuf,
    pub java_version: String,
    /// The VM's options, one a word.
    pub options: Vec<String>,
    pub class_path: Option<String>,
    pub main: Main,
    pub arguments: Vec<String>,
    /// The file that the program was compiled from, if it was given as source.
    pub source: Option<PathBuf>,
}

/// Where a program starts.
pub enum Main {
    Class(String),
    Jar(String),
    Module(String),
}

/// One way to run the program.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variant {
    pub label: String,
    /// These follow the command line's own options, and so override them.
    pub options: Vec<String>,
    pub is_hotspot: bool,
    /// For a variant that outlines a call: the number, in the first variant's run, of the compilation that ran it most.
    pub outlined_from: Option<u32>,
}

impl Variant {
    pub fn new(label: &str, options: Vec<String>) -> Variant {
        Variant { label: label.into(), options, ..Variant::default() }
    }

    pub fn plain() -> Variant {
        Variant::new(PLAIN, Vec::new())
    }

    pub fn is_plain(&self) -> bool {
        self.label == PLAIN
    }

    pub fn hotspot() -> Variant {
        // It skips the options that only Sunda has.
        Variant { is_hotspot: true, ..Variant::new("HotSpot", vec!["-XX:+IgnoreUnrecognizedVMOptions".into()]) }
    }

    pub fn and(&self, other: &Variant) -> Variant {
        Variant::new(&format!("{} {}", self.label, other.label), [&self.options[..], &other.options].concat())
    }
}

/// A run that succeeded.
pub(crate) struct Finished {
    pub elapsed: Duration,
    pub output: Vec<u8>,
    pub errors: Vec<u8>,
}

impl Launch {
    pub(crate) fn executable(&self, variant: &Variant) -> PathBuf {
        if variant.is_hotspot { self.java_home.join("bin/java") } else { self.sunda.clone() }
    }

    /// Runs the program to its end, with `extra` options after the variant's.
    pub(crate) fn run(&self, variant: &Variant, extra: &[String], input: Option<&Path>) -> Result<Finished> {
        let executable = self.executable(variant);
        let mut command = Command::new(&executable);
        match variant.is_hotspot {
            // Else it adds its compile commands to the program's output.
            true => command.arg("-XX:CompileCommand=quiet"),
            false => command.arg("--jdk").arg(&self.java_home),
        };
        command.args(&self.options).args(&variant.options).args(extra);
        command.args(self.class_path.iter().flat_map(|path| ["-cp", path]));
        match &self.main {
            Main::Class(name) => command.arg(name),
            Main::Jar(path) => command.args(["-jar", path]),
            Main::Module(name) => command.args(["-m", name]),
        };
        command.args(&self.arguments).stdin(match input {
            Some(path) => File::open(path).map_err(Error::file("read", path))?.into(),
            None => Stdio::null(),
        });
        let started = Instant::now();
        let output = command.output().map_err(Error::file("run", &executable))?;
        let elapsed = started.elapsed();
        check(&output, &variant.label)?;
        Ok(Finished { elapsed, output: output.stdout, errors: output.stderr })
    }
}

/// Turns a process that failed into an error that says how, with the end of its standard error.
pub(crate) fn check(output: &Output, variant: &str) -> Result<()> {
    let outcome = match (output.status.code(), output.status.signal()) {
        (Some(0), _) => return Ok(()),
        (Some(status), _) => format!("exited with status {status}"),
        (None, signal) => format!("was killed by signal {}", signal.unwrap_or_default()),
    };
    let text = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = text.lines().collect();
    // An exception's message comes before its stack, however long that is.
    let exception = lines.iter().rposition(|line| line.starts_with("Exception in thread"));
    let first = exception.unwrap_or(lines.len().saturating_sub(ERROR_LINES));
    let errors = lines[first..].iter().take(ERROR_LINES).map(|line| format!("\n  {line}")).collect();
    Err(Error::ProgramFailed { variant: variant.into(), outcome, errors })
}
