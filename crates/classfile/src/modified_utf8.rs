//! The string encoding of class files and JNI: each UTF-16 unit on its own, and NUL in two bytes.

use std::borrow::Cow;

/// The UTF-16 units that `bytes` encode, or `None` if they are malformed.
pub fn decode(bytes: &[u8]) -> Option<Vec<u16>> {
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes.iter().map(|&byte| u16::from(byte));
    while let Some(first) = rest.next() {
        let mut continuation = || rest.next().filter(|byte| byte & 0xc0 == 0x80).map(|byte| byte & 0x3f);
        units.push(match first {
            0x01..=0x7f => first,
            0xc0..=0xdf => (first & 0x1f) << 6 | continuation()?,
            0xe0..=0xef => (first & 0x0f) << 12 | continuation()? << 6 | continuation()?,
            _ => return None,
        });
    }
    Some(units)
}

/// Decodes to a Rust string, in which lone surrogates and malformed bytes become U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    match (!bytes.is_ascii()).then(|| decode(bytes)).flatten() {
        Some(units) => String::from_utf16_lossy(&units).into(),
        None => String::from_utf8_lossy(bytes),
    }
}

/// Encodes UTF-16 units.
pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let units = units.into_iter();
    let mut bytes = Vec::with_capacity(units.size_hint().0);
    let continuation = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    for unit in units {
        match unit {
            0x01..=0x7f => bytes.push(unit as u8),
            0 | 0x80..=0x7ff => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(unit)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(unit >> 6), continuation(unit)]),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_round_trips_without_a_zero_byte() {
        let bytes = encode(0..=u16::MAX);
        assert!(!bytes.contains(&0));
        assert_eq!(decode(&bytes), Some((0..=u16::MAX).collect()));
    }

    #[test]
    fn malformed_bytes_are_refused() {
        for bytes in [&[0][..], &[0x80], &[0xc2], &[0xe0, 0x80, 0x41], "😀".as_bytes()] {
            assert_eq!(decode(bytes), None, "{bytes:?}");
        }
    }
}
