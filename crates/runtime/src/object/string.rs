//! `java.lang.String`: making, reading and interning.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;
use sunda_abi::object::ARRAY_DATA;

use super::{Handle, WeakRoot, new_array_from, new_instance};
use crate::exception::Throws;
use crate::{class, field, vm};

const LATIN1: u8 = 0;
const UTF16: u8 = 1;

/// Characters as a `String` holds them.
#[derive(PartialEq, Hash)]
struct Content<'a> {
    bytes: Cow<'a, [u8]>,
    coder: u8,
}

impl Content<'_> {
    fn of_text(text: &str) -> Content<'_> {
        match text.is_ascii() {
            true => Content { bytes: text.as_bytes().into(), coder: LATIN1 },
            false => Content::of_units(&text.encode_utf16().collect::<Vec<_>>()),
        }
    }

    fn of_units(units: &[u16]) -> Content<'static> {
        match units.iter().all(|&unit| unit <= 0xff) {
            true => Content { bytes: units.iter().map(|&unit| unit as u8).collect(), coder: LATIN1 },
            false => Content { bytes: units.iter().flat_map(|unit| unit.to_le_bytes()).collect(), coder: UTF16 },
        }
    }

    fn length(&self) -> usize {
        self.bytes.len() >> self.coder
    }

    fn units(&self, range: Range<usize>) -> Vec<u16> {
        match self.coder {
            LATIN1 => self.bytes[range].iter().copied().map(u16::from).collect(),
            _ => self.bytes.as_chunks().0[range].iter().map(|&pair| u16::from_le_bytes(pair)).collect(),
        }
    }

    fn to_units(&self) -> Vec<u16> {
        self.units(0..self.length())
    }

    fn new_string(&self) -> Throws<Handle> {
        let value = new_array_from(vm().core().byte_array, &self.bytes)?;
        let string = new_instance(class!("java/lang/String"))?;
        string.set_object(field!("java/lang/String", "value"), value);
        string.set(field!("java/lang/String", "coder"), self.coder);
        Ok(string)
    }

    fn intern(&self) -> Throws<Handle> {
        let known = vm().strings.0.lock().find(self.hash(), self);
        known.map_or_else(|| self.new_string().map(Handle::intern), Ok)
    }

    fn hash(&self) -> u32 {
        FxBuildHasher.hash_one(self) as u32
    }
}

/// The interned strings, which the table does not keep alive.
#[derive(Default)]
pub(crate) struct InternTable(Mutex<Table>);

/// Each string with its hash.
#[derive(Default)]
struct Table(HashTable<(u32, WeakRoot)>);

/// The table uses both ends of a 64-bit hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Table {
    fn find(&self, hash: u32, content: &Content<'_>) -> Option<Handle> {
        let equals = |root: &WeakRoot| root.get().is_some_and(|string| string.with_content(|other| other == content));
        self.0.find(widen(hash), |entry| entry.0 == hash && equals(&entry.1))?.1.get()
    }

    fn insert(&mut self, hash: u32, string: Handle) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|entry| entry.1.address() != 0);
            self.0.reserve(self.0.len() / 2, |entry| widen(entry.0));
        }
        self.0.insert_unique(widen(hash), (hash, WeakRoot::new(string)), |entry| widen(entry.0));
    }
}

pub fn new_string(text: &str) -> Throws<Handle> {
    Content::of_text(text).new_string()
}

pub fn new_string_from_utf16(units: &[u16]) -> Throws<Handle> {
    Content::of_units(units).new_string()
}

/// The canonical string for a name.
pub fn intern(text: &str) -> Throws<Handle> {
    Content::of_text(text).intern()
}

/// The canonical string for a constant.
pub fn intern_utf16(units: &[u16]) -> Throws<Handle> {
    Content::of_units(units).intern()
}

impl Handle {
    /// `String.intern`
    pub fn intern(self) -> Handle {
        self.with_content(|content| {
            let (hash, mut table) = (content.hash(), vm().strings.0.lock());
            table.find(hash, content).unwrap_or_else(|| {
                table.insert(hash, self);
                self
            })
        })
    }

    /// The characters of a `String`.
    pub fn to_utf16(self) -> Vec<u16> {
        self.with_content(|content| content.to_units())
    }

    /// `String.length`
    pub fn string_length(self) -> usize {
        self.with_content(|content| content.length())
    }

    /// Some characters of a `String`, unless the range passes its end.
    pub fn utf16_range(self, range: Range<usize>) -> Option<Vec<u16>> {
        self.with_content(|content| (range.end <= content.length()).then(|| content.units(range)))
    }

    /// The text of a `String`, with any lone surrogate replaced.
    pub fn to_text(self) -> String {
        self.with_content(|content| match str::from_utf8(&content.bytes) {
            Ok(text) if content.coder == LATIN1 && text.is_ascii() => text.to_owned(),
            _ => String::from_utf16_lossy(&content.to_units()),
        })
    }

    /// Lends a `String`'s bytes where they lie, so `read` must not reach a safepoint.
    fn with_content<T>(self, read: impl FnOnce(&Content<'_>) -> T) -> T {
        let bytes = self.get_object(field!("java/lang/String", "value")).map_or(&[][..], |value| {
            // SAFETY: the array is a `byte[]` of this length, which neither changes nor moves meanwhile.
            unsafe { std::slice::from_raw_parts(value.pointer(ARRAY_DATA as u32), value.length()) }
        });
        read(&Content { bytes: bytes.into(), coder: self.get(field!("java/lang/String", "coder")) })
    }
}
