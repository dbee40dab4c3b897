//! The loops inside `String`, whose bytes are Latin-1 or UTF-16.

use memchr::arch::all::packedpair::Pair;
use memchr::arch::x86_64::avx2::packedpair::Finder;
use sunda_abi::Leaf;

use super::bytes::mismatch;
use super::{Array, answer};

/// How many bytes are tested at once for one that is not ASCII.
const STRIDE: usize = 32;

pub extern "C" fn equals(a: Array, b: Array) -> i64 {
    answer(|| {
        let (a, b): (&[u8], &[u8]) = (a.all()?, b.all()?);
        Some((a.len() == b.len() && mismatch(a, b).is_none()).into())
    })
}

pub extern "C" fn compare_latin1(a: Array, b: Array) -> i64 {
    answer(|| {
        let (a, b): (&[u8], &[u8]) = (a.all()?, b.all()?);
        Some(mismatch(a, b).map_or(a.len() as i32 - b.len() as i32, |at| i32::from(a[at]) - i32::from(b[at])))
    })
}

pub extern "C" fn compare_utf16(a: Array, b: Array) -> i64 {
    answer(|| {
        let (at, a, b): (_, &[u16], &[u16]) = (mismatch(a.all()?, b.all()?), a.all()?, b.all()?);
        Some(at.map_or(a.len() as i32 - b.len() as i32, |at| i32::from(a[at / 2]) - i32::from(b[at / 2])))
    })
}

fn index(from: i32, found: Option<usize>) -> i32 {
    found.map_or(-1, |position| from + position as i32)
}

pub extern "C" fn find_byte(text: Array, wanted: i32, from: i32, end: i32) -> i64 {
    answer(|| {
        let text = text.part(from, end.checked_sub(from)?)?;
        Some(index(from, u8::try_from(wanted).ok().and_then(|wanted| memchr::memchr(wanted, text))))
    })
}

/// Looks for the first and last bytes together. `memmem` would spend longer studying the needle than most texts take.
fn search(text: &[u8], wanted: &[u8]) -> Option<usize> {
    let last = u8::try_from(wanted.len().saturating_sub(1)).unwrap_or(u8::MAX);
    match (Pair::with_indices(wanted, 0, last).and_then(|pair| Finder::with_pair(wanted, pair)), wanted) {
        (Some(finder), _) if text.len() >= finder.min_haystack_len() => finder.find(text, wanted),
        (_, []) => Some(0),
        (_, &[first, ..]) => memchr::memchr_iter(first, text).find(|&start| text[start..].starts_with(wanted)),
    }
}

pub extern "C" fn find_bytes(text: Array, wanted: Array) -> i64 {
    answer(|| Some(index(0, search(text.all()?, wanted.all()?))))
}

pub extern "C" fn find_bytes_from(text: Array, end: i32, wanted: Array, length: i32, from: i32) -> i64 {
    answer(|| Some(index(from, search(text.part(from, end.checked_sub(from)?)?, wanted.part(0, length)?))))
}

pub extern "C" fn count_positives(bytes: Array, from: i32, length: i32) -> i64 {
    answer(|| {
        let bytes: &[u8] = bytes.part(from, length)?;
        if bytes.is_ascii() {
            return Some(length);
        }
        let clean = bytes.chunks(STRIDE).take_while(|chunk| chunk.is_ascii()).count() * STRIDE;
        Some((clean + bytes.get(clean..)?.iter().take_while(|byte| byte.is_ascii()).count()) as i32)
    })
}

pub extern "C" fn has_negatives(bytes: Array, from: i32, length: i32) -> i64 {
    answer(|| Some((!bytes.part::<u8>(from, length)?.is_ascii()).into()))
}

/// Widens Latin-1 into a `char[]`, or a `byte[]` of UTF-16.
pub extern "C" fn inflate(source: Array, from: i32, mut target: Array, to: i32, length: i32) -> i64 {
    answer(|| {
        let (bytes, units): (&[u8], &mut [u16]) = (source.part(from, length)?, target.part_mut(to, length, &[source])?);
        units.iter_mut().zip(bytes).for_each(|(unit, &byte)| *unit = byte.into());
        Some(0)
    })
}

/// Narrows a `char[]`, or a `byte[]` of UTF-16, if no unit is above `MAX`. What happens otherwise varies by JDK.
pub extern "C" fn compress<const MAX: u16>(source: Array, from: i32, mut target: Array, to: i32, length: i32) -> i64 {
    answer(|| {
        let (units, bytes): (&[u16], &mut [u8]) = (source.part(from, length)?, target.part_mut(to, length, &[source])?);
        // A caller may come back after each unit that does not fit, so the search must end soon after the first.
        let fits = units.chunks(8 * STRIDE).all(|chunk| chunk.iter().fold(0, |any, unit| any | unit) <= MAX);
        fits.then(|| bytes.iter_mut().zip(units).for_each(|(byte, &unit)| *byte = unit as u8)).map(|()| length)
    })
}

/// The bits of a plain decimal number. Both Java and Rust round it correctly, so they agree. The bits of `-0.0` read
/// as a refusal, which does no harm.
pub extern "C" fn parse_double(text: Array, is_utf16: i32) -> i64 {
    let is_plain = |text: &&[u8]| is_utf16 == 0 && text.iter().all(|byte| b"0123456789.-+eE".contains(byte));
    let number = text.all().filter(is_plain).and_then(|text| std::str::from_utf8(text).ok()?.parse::<f64>().ok());
    number.map_or(Leaf::REFUSED, |number| number.to_bits() as i64)
}
