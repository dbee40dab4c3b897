//! The plain data of one run, from which every view is made. `--record=FILE` writes it as JSON.
//!
//! Methods are named `pkg.Class::name`. Counts of live nodes leave frame states out. A reader ignores fields that it
//! does not know and defaults those that are missing, so [`VERSION`] changes only when a meaning does.
#![forbid(unsafe_code)]

mod compilation;
mod encoder;
mod graph;
mod pattern;

use std::io::Read;

use serde::{Deserialize, Serialize};

pub use compilation::{Allocation, Binding, Compilation, Decision, Fate, KindCount, Measure, Receiver, Site, Step};
pub use encoder::Encoder;
pub use graph::{Bytecode, BytecodeLine, CodeSpan, GraphBlock, GraphDump, GraphNode};
pub use pattern::Pattern;

/// The newest format that this crate reads, and the one that it writes.
pub const VERSION: u32 = 1;

/// One run of a program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub version: u32,
    /// The arguments that the VM was started with.
    pub command: Vec<String>,
    pub allocated_bytes: u64,
    /// How long the VM ran.
    pub elapsed_ns: u64,
    /// How often a thread was sampled in Java code of either tier, or in the runtime.
    pub samples: u64,
    /// The optimizer's compilations, in the order that they finished. An [`Encoder`] writes them.
    #[serde(skip_serializing)]
    pub compilations: Vec<Compilation>,
    pub deoptimizations: Vec<Deoptimization>,
    pub invalidations: Vec<Invalidation>,
}

impl Default for Record {
    fn default() -> Record {
        let (command, allocated_bytes, elapsed_ns, samples) = Default::default();
        let (compilations, deoptimizations, invalidations) = Default::default();
        let version = VERSION;
        Record { version, command, allocated_bytes, elapsed_ns, samples, compilations, deoptimizations, invalidations }
    }
}

/// One frame's return from optimized to baseline code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Deoptimization {
    /// The method that was compiled.
    pub method: String,
    pub reason: String,
    /// The [`Compilation::id`] of the code that was left.
    pub compilation: u32,
    /// The method, perhaps inlined, whose instruction was the cause.
    pub at_method: String,
    pub bci: u32,
    pub line: Option<u16>,
}

/// Optimized code that new calls no longer enter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Invalidation {
    /// Its [`Compilation::id`].
    pub compilation: u32,
    pub reason: String,
}

/// Why a record could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("not a Sunda record: {0}")]
    Malformed(serde_json::Error),
    #[error("the record is cut short: a record is whole only once its program has exited")]
    Truncated,
    #[error("the record has version {0}, and this Sunda reads up to version {VERSION}: use a newer Sunda")]
    TooNew(u32),
}

impl From<serde_json::Error> for ReadError {
    fn from(error: serde_json::Error) -> ReadError {
        if error.is_eof() { ReadError::Truncated } else { ReadError::Malformed(error) }
    }
}

impl Record {
    /// Reads JSON.
    pub fn read(mut reader: impl Read) -> Result<Record, ReadError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let mut text = Vec::new();
        reader.read_to_end(&mut text)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        match serde_json::from_slice::<Header>(text)?.version {
            version if version > VERSION => Err(ReadError::TooNew(version)),
            _ => Ok(serde_json::from_slice(text)?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_survives_a_round_trip() {
        let compilation = |id| Compilation { id, heat: id.into(), sites: vec![Site::default()], ..Default::default() };
        for count in 0..3 {
            let compilations = (1..=count).map(compilation).collect();
            let record = Record { allocated_bytes: 7, compilations, ..Record::default() };
            let (mut encoder, mut json) = (Encoder::new(), Vec::new());
            record.compilations.iter().for_each(|compilation| encoder.add(compilation));
            encoder.write(&record, u64::from, &mut json).unwrap();
            assert_eq!(Record::read(&json[..]).unwrap(), record);
        }
    }

    #[test]
    fn a_newer_version_is_refused_whatever_its_shape() {
        let error = Record::read(&br#"{"version": 2, "compilations": 5}"#[..]).unwrap_err();
        assert!(matches!(error, ReadError::TooNew(2)));
    }

    #[test]
    fn other_json_is_not_a_record() {
        assert!(matches!(Record::read(&b"{}"[..]), Err(ReadError::Malformed(_))));
        assert!(matches!(Record::read(&b""[..]), Err(ReadError::Truncated)));
    }
}
