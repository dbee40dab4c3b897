//! The JIT laboratory: `sunda explain`, `sunda compare` and `sunda growth`.
//!
//! ```text
//! arguments --> session --runs children, or reads files--> records --> explain, compare, growth --> document --> text
//!                                                                                    +--> report, export, JSON, CSV
//! ```
//!
//! Invariants: this crate holds no VM, and knows a run only by its record. A record may come from anywhere, so no
//! view trusts a position in it, and each output format escapes its text.
#![forbid(unsafe_code)]

mod arguments;
mod compare;
mod document;
mod explain;
mod export;
mod growth;
mod launch;
mod report;
mod selection;
mod session;
mod tree;
mod wording;

#[cfg(test)]
mod fixtures;

use std::path::{Path, PathBuf};

pub use launch::{Launch, Launcher, Main};

use crate::arguments::{Command, Parsed};
use crate::session::Session;

/// The words that start a subcommand.
pub const SUBCOMMANDS: [&str; 3] = ["explain", "compare", "growth"];

/// Why a subcommand gave up. Each prints as a whole message for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// From the launcher or the parser of flags, already in its final words.
    #[error("{0}")]
    Verbatim(String),
    #[error("Error: {0}")]
    Request(String),
    #[error("Error: cannot {action} {}: {problem}", path.display())]
    File { action: &'static str, path: PathBuf, problem: String },
    #[error("Error: the program {outcome} under '{variant}', so there is nothing to measure.{errors}")]
    ProgramFailed { variant: String, outcome: String, errors: String },
}

type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// For `map_err`.
    fn file<E: ToString>(action: &'static str, path: &Path) -> impl FnOnce(E) -> Error {
        move |problem| Error::File { action, path: path.into(), problem: problem.to_string() }
    }
}

/// Runs a subcommand, whose name is the first of `words`, and returns what to print.
pub fn run(words: &[String], launcher: &dyn Launcher) -> Result<String> {
    let (command, subject) = match arguments::parse(words, launcher)? {
        Parsed::Help(text) => return Ok(text),
        Parsed::Command(command, subject) => (command, subject),
    };
    let session = Session::open(subject, &command, launcher)?;
    let document = match &*command {
        Command::Explain(flags) => explain::run(&session, flags)?,
        Command::Compare(flags) => compare::run(session, flags)?,
        Command::Growth(flags) => growth::run(&session, flags)?,
    };
    Ok(document.to_text(document::Screen::standard_output()))
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, contents).map_err(Error::file("write", path))
}

fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    write_file(path, serde_json::to_string_pretty(value).map_err(Error::file("write", path))? + "\n")
}
