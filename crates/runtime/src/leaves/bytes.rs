//! Comparing, hashing and encoding arrays.

use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};

use base64_simd::{AsOut, Base64, STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::{Array, Element, answer};

const VECTOR_BYTES: usize = 16;

/// The `newarray` codes by which the library says how to read an array. It uses `boolean` for unsigned bytes.
const UNSIGNED_BYTE: i32 = 4;
const CHAR: i32 = 5;
const BYTE: i32 = 8;
const SHORT: i32 = 9;
const INT: i32 = 10;

/// The first position at which two slices differ, within the shorter.
#[inline(always)]
pub fn mismatch(a: &[u8], b: &[u8]) -> Option<usize> {
    let length = a.len().min(b.len());
    if length >= VECTOR_BYTES {
        let differing = |a: &[u8; VECTOR_BYTES], b: &[u8; VECTOR_BYTES]| {
            // SAFETY: both are whole vectors, and every x86-64 processor has SSE2.
            let equal = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(
                    _mm_loadu_si128(a.as_ptr().cast()),
                    _mm_loadu_si128(b.as_ptr().cast()),
                ))
            };
            (equal as u16).trailing_ones() as usize
        };
        mismatch_by_blocks(&a[..length], &b[..length], differing)
    } else if length >= size_of::<u32>() {
        let differing = |a: &_, b: &_| (u32::from_le_bytes(*a) ^ u32::from_le_bytes(*b)).trailing_zeros() as usize / 8;
        mismatch_by_blocks(&a[..length], &b[..length], differing)
    } else {
        a.iter().zip(b).position(|(a, b)| a != b)
    }
}

/// `equal_bytes` counts the bytes that two blocks start with in common. The last block may overlap the one before.
#[inline(always)]
fn mismatch_by_blocks<const N: usize>(
    a: &[u8],
    b: &[u8],
    equal_bytes: impl Fn(&[u8; N], &[u8; N]) -> usize,
) -> Option<usize> {
    let found = |start: usize, a, b| Some(equal_bytes(a, b)).filter(|&equal| equal < N).map(|equal| start + equal);
    let mut blocks = a.as_chunks().0.iter().zip(b.as_chunks().0).enumerate();
    blocks
        .find_map(|(index, (a, b))| found(index * N, a, b))
        .or_else(|| found(a.len() - N, a.last_chunk()?, b.last_chunk()?))
}

/// `Unsafe.copyMemory0`
pub unsafe extern "C" fn copy_memory(source: usize, from: usize, target: usize, to: usize, bytes: usize) -> i64 {
    // SAFETY: `Unsafe`'s caller vouches for both ranges.
    unsafe { ((target + to) as *mut u8).copy_from((source + from) as *const u8, bytes) };
    0
}

/// `ArraysSupport.vectorizedMismatch`. Minus one says that every element was compared, and none differs.
pub unsafe extern "C" fn mismatch_in_memory(
    a: usize,
    from: usize,
    b: usize,
    to: usize,
    length: i32,
    shift: i32,
) -> i64 {
    // SAFETY: the library passes only ranges that it has checked, as it must for `Unsafe`.
    let bytes = |start: usize| unsafe { std::slice::from_raw_parts(start as *const u8, (length as usize) << shift) };
    let found = (length > 0).then(|| mismatch(bytes(a + from), bytes(b + to))).flatten();
    found.map_or(-1, |position| (position >> shift) as i64)
}

/// `ArraysSupport.vectorizedHashCode`
pub extern "C" fn hash_code(array: Array, from: i32, length: i32, initial: i32, element: i32) -> i64 {
    answer(|| {
        Some(match element {
            UNSIGNED_BYTE => hash::<u8>(initial, array.part(from, length)?, i32::from),
            BYTE => hash::<i8>(initial, array.part(from, length)?, i32::from),
            CHAR => hash::<u16>(initial, array.part(from, length)?, i32::from),
            SHORT => hash::<i16>(initial, array.part(from, length)?, i32::from),
            INT => hash(initial, array.part(from, length)?, u32::cast_signed),
            _ => return None,
        })
    })
}

/// How many elements are hashed side by side.
const HASH_LANES: usize = 32;
/// The powers of 31, descending to one.
const LANE_WEIGHTS: [i32; HASH_LANES] = {
    let (mut weights, mut lane) = ([1i32; HASH_LANES], HASH_LANES - 1);
    while lane > 0 {
        weights[lane - 1] = weights[lane].wrapping_mul(31);
        lane -= 1;
    }
    weights
};

fn hash<T: Element>(initial: i32, elements: &[T], widen: impl Fn(T) -> i32 + Copy) -> i32 {
    let (mut hash, mut rest) = (initial, elements);
    if elements.len() >= HASH_LANES && is_x86_feature_detected!("avx2") {
        let blocks;
        (blocks, rest) = elements.as_chunks();
        // SAFETY: the processor has AVX2.
        hash = unsafe { hash_blocks(hash, blocks, widen) };
    }
    let step = |hash: i32, &element: &T| hash.wrapping_mul(31).wrapping_add(widen(element));
    // Four elements at a time shorten the chain of multiplications.
    let (fours, rest) = rest.as_chunks::<4>();
    let by_four = |hash: i32, four: &[T; 4]| hash.wrapping_mul(31i32.pow(4)).wrapping_add(four.iter().fold(0, step));
    rest.iter().fold(fours.iter().fold(hash, by_four), step)
}

/// Each lane hashes every 32nd element, with 31 to that power as its multiplier.
#[target_feature(enable = "avx2")]
fn hash_blocks<T: Element>(initial: i32, blocks: &[[T; HASH_LANES]], widen: impl Fn(T) -> i32) -> i32 {
    let mut lanes = [0i32; HASH_LANES];
    lanes[HASH_LANES - 1] = initial;
    for block in blocks {
        let step = |lane: usize| lanes[lane].wrapping_mul(31i32.wrapping_pow(HASH_LANES as u32));
        lanes = std::array::from_fn(|lane| step(lane).wrapping_add(widen(block[lane])));
    }
    lanes.iter().zip(LANE_WEIGHTS).map(|(lane, weight)| lane.wrapping_mul(weight)).fold(0, i32::wrapping_add)
}

fn alphabet(is_url: i32) -> &'static Base64 {
    if is_url == 0 { &STANDARD_NO_PAD } else { &URL_SAFE_NO_PAD }
}

/// `Base64.Encoder.encodeBlock`, of whole groups of three bytes.
pub extern "C" fn encode_base64(source: Array, from: i32, end: i32, mut target: Array, to: i32, is_url: i32) -> i64 {
    answer(|| {
        let bytes: &[u8] = source.part(from, end.checked_sub(from).filter(|length| length % 3 == 0)?)?;
        let text: &mut [u8] = target.part_mut(to, i32::try_from(bytes.len() / 3 * 4).ok()?, &[source])?;
        Some(alphabet(is_url).encode(bytes, text.as_out()).len() as i32)
    })
}

/// `Base64.Decoder.decodeBlock`, which may stop after any whole group of four. It leaves out any that has padding.
pub extern "C" fn decode_base64(source: Array, from: i32, end: i32, mut target: Array, to: i32, is_url: i32) -> i64 {
    /// The method is called again after every line break, so a long text that has one must be refused quickly.
    const PROBED_BYTES: usize = 128;
    answer(|| {
        let text: &[u8] = source.part(from, end.checked_sub(from)? / 4 * 4)?;
        let text = &text[..text.len() - if text.last() == Some(&b'=') { 4 } else { 0 }];
        let mut written = 0;
        let (first, rest) = text.split_at(text.len().min(PROBED_BYTES));
        for piece in std::iter::once(first).chain(rest.chunks(PROBED_BYTES * 32)) {
            let length = piece.len() as i32 / 4 * 3;
            // Checking first keeps bytes of the target that the method would not write from being overwritten.
            let room = target.part_mut::<u8>(to.checked_add(written)?, length, &[source]);
            let Some(bytes) = room.filter(|_| alphabet(is_url).check(piece).is_ok()) else { break };
            written += alphabet(is_url).decode(piece, bytes.as_out()).ok()?.len() as i32;
        }
        (written > 0).then_some(written)
    })
}
