//! `java.lang.String`: making, reading and interning.

use std::collections::hash_map::Entry;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Handle, Root, WeakRoot, new_array_from, new_instance};
use crate::exception::Throws;
use crate::{class, field, vm};

const LATIN1: u8 = 0;
const UTF16: u8 = 1;

/// Sweeping the table is not worth while below this many entries.
const MIN_SWEEP_ENTRIES: usize = 1 << 14;

/// A string that a class file names is kept for good; one that only `String.intern` saw may be collected.
enum Interned {
    Constant(Root),
    Dynamic(WeakRoot),
}

impl Interned {
    fn get(&self) -> Option<Handle> {
        match self {
            Interned::Constant(root) => root.get(),
            Interned::Dynamic(root) => root.get(),
        }
    }
}

#[derive(Default)]
pub(crate) struct InternTable(Mutex<Table>);

#[derive(Default)]
struct Table {
    strings: FxHashMap<Box<[u16]>, Interned>,
    sweep_at: usize,
}

impl InternTable {
    /// The canonical string equal to `units`, which `candidate` becomes if there is none.
    fn canonical(&self, units: &[u16], candidate: Handle, constant: bool) -> Handle {
        let mut table = self.0.lock();
        if table.strings.len() >= table.sweep_at.max(MIN_SWEEP_ENTRIES) {
            table.strings.retain(|_, string| Handle::scope(|| string.get().is_some()));
            table.sweep_at = 2 * table.strings.len();
        }
        let entry = table.strings.entry(units.into());
        let string = match &entry {
            Entry::Occupied(entry) => match (entry.get().get(), entry.get()) {
                (Some(string), Interned::Dynamic(_)) if constant => string,
                (Some(string), _) => return string,
                (None, _) => candidate,
            },
            Entry::Vacant(_) => candidate,
        };
        entry.insert_entry(if constant {
            Interned::Constant(Root::new(string))
        } else {
            Interned::Dynamic(WeakRoot::new(string))
        });
        string
    }
}

pub fn new_string(text: &str) -> Throws<Handle> {
    if text.is_ascii() {
        from_bytes(text.as_bytes(), LATIN1)
    } else {
        new_string_from_utf16(&text.encode_utf16().collect::<Vec<_>>())
    }
}

pub fn new_string_from_utf16(units: &[u16]) -> Throws<Handle> {
    if units.iter().all(|&unit| unit <= 0xff) {
        from_bytes(&units.iter().map(|&unit| unit as u8).collect::<Vec<_>>(), LATIN1)
    } else {
        from_bytes(&units.iter().flat_map(|unit| unit.to_le_bytes()).collect::<Vec<_>>(), UTF16)
    }
}

fn from_bytes(bytes: &[u8], coder: u8) -> Throws<Handle> {
    let value = new_array_from(vm().core().byte_array, bytes)?;
    let string = new_instance(class!("java/lang/String"))?;
    string.set_object(field!("java/lang/String", "value"), value);
    string.set(field!("java/lang/String", "coder"), coder);
    Ok(string)
}

/// The canonical string for a name or constant.
pub fn intern(text: &str) -> Throws<Handle> {
    intern_utf16(&text.encode_utf16().collect::<Vec<_>>())
}

/// The canonical string for a constant.
pub fn intern_utf16(units: &[u16]) -> Throws<Handle> {
    if let Some(Interned::Constant(root)) = vm().strings.0.lock().strings.get(units) {
        return Ok(root.get().expect("a constant is never null"));
    }
    Ok(vm().strings.canonical(units, new_string_from_utf16(units)?, true))
}

impl Handle {
    /// `String.intern`
    pub fn intern(self) -> Handle {
        vm().strings.canonical(&self.to_utf16(), self, false)
    }

    /// The characters of a `String`.
    pub fn to_utf16(self) -> Vec<u16> {
        let (bytes, coder) = self.string_bytes();
        if coder == LATIN1 {
            bytes.into_iter().map(u16::from).collect()
        } else {
            bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect()
        }
    }

    /// The text of a `String`, with any lone surrogate replaced.
    pub fn to_text(self) -> String {
        match self.string_bytes() {
            (bytes, LATIN1) => bytes.into_iter().map(char::from).collect(),
            _ => String::from_utf16_lossy(&self.to_utf16()),
        }
    }

    fn string_bytes(self) -> (Vec<u8>, u8) {
        let value = self.get_object(field!("java/lang/String", "value"));
        (value.map(Handle::to_vec).unwrap_or_default(), self.get(field!("java/lang/String", "coder")))
    }
}
