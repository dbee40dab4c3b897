//! Checksums and message digests, from crates that use the processor's instructions for them where it has any.

use super::{Array, Element, answer};

pub extern "C" fn crc32(so_far: u32, bytes: Array, from: i32, length: i32) -> i64 {
    answer(|| {
        let mut hasher = crc32fast::Hasher::new_with_initial(so_far);
        hasher.update(bytes.part(from, length)?);
        Some(hasher.finalize() as i32)
    })
}

/// `CRC32C` keeps the complement of its value.
pub extern "C" fn crc32c(state: u32, bytes: Array, from: i32, end: i32) -> i64 {
    answer(|| Some(!crc32c::crc32c_append(!state, bytes.part(from, end.checked_sub(from)?)?) as i32))
}

/// Folds one block of `bytes` into a digest's state.
fn compress<Word: Element, const WORDS: usize, const BYTES: usize>(
    mut state: Array,
    bytes: Array,
    from: i32,
    function: fn(&mut [Word; WORDS], &[[u8; BYTES]]),
) -> i64 {
    answer(|| {
        let state = state.part_mut(0, WORDS as i32, &[bytes])?.try_into().ok()?;
        function(state, bytes.part(from, BYTES as i32)?.as_chunks().0);
        Some(0)
    })
}

pub extern "C" fn sha1(state: Array, bytes: Array, from: i32) -> i64 {
    compress(state, bytes, from, sha1::block_api::compress)
}

pub extern "C" fn sha256(state: Array, bytes: Array, from: i32) -> i64 {
    compress(state, bytes, from, sha2::block_api::compress256)
}

pub extern "C" fn sha512(state: Array, bytes: Array, from: i32) -> i64 {
    compress(state, bytes, from, sha2::block_api::compress512)
}
