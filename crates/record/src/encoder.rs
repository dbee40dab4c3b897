//! Writing a record whose compilations are turned into JSON while the program still runs.

use std::io::{self, BufWriter, Write};

use crate::{Compilation, Record};

const BUFFER_BYTES: usize = 1 << 16;

/// Compilations as JSON, each with its number, that lack only their heat.
#[derive(Default)]
pub struct Encoder(Vec<(u32, Vec<u8>)>);

/// An object's JSON without its closing brace, for more fields to follow.
fn left_open(object: &impl serde::Serialize) -> Vec<u8> {
    let mut json = serde_json::to_vec(object).expect("plain data has a JSON form");
    json.pop();
    json
}

impl Encoder {
    pub const fn new() -> Encoder {
        Encoder(Vec::new())
    }

    pub fn add(&mut self, compilation: &Compilation) {
        self.0.push((compilation.id, left_open(compilation)));
    }

    /// Writes `record` with the compilations that were added in place of its own. `heat` takes their numbers.
    pub fn write(&self, record: &Record, heat: impl Fn(u32) -> u64, writer: impl Write) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, writer);
        writer.write_all(&left_open(record))?;
        write!(writer, r#","compilations":["#)?;
        for (position, (id, json)) in self.0.iter().enumerate() {
            writer.write_all(if position == 0 { b"\n" } else { b",\n" })?;
            writer.write_all(json)?;
            write!(writer, r#","heat":{}}}"#, heat(*id))?;
        }
        writeln!(writer, "]}}")?;
        writer.flush()
    }
}
