//! The recursive step of `Arrays.sort` for numbers. Rust's sort partitions without branches, and the library's does not.

use super::{Array, Element, answer};

/// A leaf holds off the collector, so the library itself splits anything longer.
const LONGEST: i32 = 1 << 19;

/// Sorts by a key that is its own inverse. It works on a copy, which a racing thread cannot disorder.
fn sort<T: Element + Ord>(parallel_sorter: usize, mut array: Array, from: i32, to: i32, key: impl Fn(T) -> T) -> i64 {
    answer(|| {
        let length = to.checked_sub(from).filter(|&length| length <= LONGEST && parallel_sorter == 0)?;
        let part: &mut [T] = array.part_mut(from, length, &[])?;
        let mut keys: Vec<T> = part.iter().copied().map(&key).collect();
        keys.sort_unstable();
        part.iter_mut().zip(keys).for_each(|(element, sorted)| *element = key(sorted));
        Some(0)
    })
}

pub extern "C" fn ints(sorter: usize, array: Array, _depth: i32, from: i32, to: i32) -> i64 {
    sort(sorter, array, from, to, |value: i32| value)
}

pub extern "C" fn longs(sorter: usize, array: Array, _depth: i32, from: i32, to: i32) -> i64 {
    sort(sorter, array, from, to, |value: i64| value)
}

/// With the magnitude of a negative number inverted, its bits order as integers. The caller has taken the NaNs out.
pub extern "C" fn floats(sorter: usize, array: Array, _depth: i32, from: i32, to: i32) -> i64 {
    sort(sorter, array, from, to, |bits: i32| bits ^ (bits >> 31 & i32::MAX))
}

pub extern "C" fn doubles(sorter: usize, array: Array, _depth: i32, from: i32, to: i32) -> i64 {
    sort(sorter, array, from, to, |bits: i64| bits ^ (bits >> 63 & i64::MAX))
}
