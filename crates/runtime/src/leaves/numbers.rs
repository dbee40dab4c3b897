//! `BigInteger`'s multiplications. Its magnitudes are `int`s, most significant first; these work on 64-bit limbs,
//! least significant first, and so make a quarter as many multiplications.

use smallvec::{SmallVec, smallvec};

use super::{Array, answer};

/// Numbers of up to 4096 bits need no allocation.
type Limbs = SmallVec<[u64; 64]>;

fn to_limbs(magnitude: &[u32]) -> Limbs {
    let (odd, pairs) = magnitude.as_rchunks::<2>();
    let whole = pairs.iter().rev().map(|&[high, low]| u64::from(high) << 32 | u64::from(low));
    whole.chain(odd.iter().map(|&top| top.into())).collect()
}

fn write_limbs(limbs: &[u64], magnitude: &mut [u32]) {
    let (odd, pairs) = magnitude.as_rchunks_mut::<2>();
    odd.iter_mut().for_each(|top| *top = limbs[pairs.len()] as u32);
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as u32, limb as u32]);
}

/// `sum += x * factor`, over the length of `x`. Returns the carry.
fn add_product(sum: &mut [u64], x: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(x).fold(0, |carry, (sum, &limb)| {
        let (low, high) = limb.carrying_mul_add(factor, *sum, 0);
        let overflowed;
        (*sum, overflowed) = low.overflowing_add(carry);
        high + u64::from(overflowed)
    })
}

fn product(x: &[u32], y: &[u32]) -> Limbs {
    let (long, short) = if x.len() < y.len() { (to_limbs(y), to_limbs(x)) } else { (to_limbs(x), to_limbs(y)) };
    let mut product: Limbs = smallvec![0; long.len() + short.len()];
    for (position, &factor) in short.iter().enumerate() {
        product[position + long.len()] = add_product(&mut product[position..], &long, factor);
    }
    product
}

/// `implMultiplyToLen`
pub extern "C" fn multiply(x: Array, x_length: i32, y: Array, y_length: i32, mut result: Array) -> i64 {
    answer(|| {
        let result = result.part_mut(0, x_length.checked_add(y_length)?, &[x, y])?;
        write_limbs(&product(x.part(0, x_length)?, y.part(0, y_length)?), result);
        Some(0)
    })
}

/// `implSquareToLen`
pub extern "C" fn square(x: Array, length: i32, result: Array, result_length: i32) -> i64 {
    if length.checked_mul(2) == Some(result_length) { multiply(x, length, x, length, result) } else { answer(|| None) }
}

/// `implMontgomeryMultiply`: `a * b / 2^(32 * length)` modulo `n`, where `inverse * n` is minus one modulo `2^64`.
pub extern "C" fn montgomery_multiply(
    a: Array,
    b: Array,
    n: Array,
    length: i32,
    inverse: u64,
    mut result: Array,
) -> i64 {
    answer(|| {
        let modulus = to_limbs(n.part(0, Some(length).filter(|length| length % 2 == 0)?)?);
        let (size, mut sum) = (modulus.len(), product(a.part(0, length)?, b.part(0, length)?));
        // Each round adds the multiple of the modulus that clears one more limb.
        let mut excess = false;
        for position in 0..size {
            let factor = sum[position].wrapping_mul(inverse);
            let carry = add_product(&mut sum[position..], &modulus, factor);
            (sum[position + size], excess) = sum[position + size].carrying_add(carry, excess);
        }
        let quotient = &mut sum[size..];
        while excess || quotient.iter().rev().ge(modulus.iter().rev()) {
            let subtract = |borrow, (limb, &part): (&mut u64, &u64)| {
                let difference = limb.borrowing_sub(part, borrow);
                *limb = difference.0;
                difference.1
            };
            excess &= !quotient.iter_mut().zip(&modulus).fold(false, subtract);
        }
        // The operands have been copied, so the result may be one of them.
        write_limbs(quotient, result.part_mut(0, length, &[])?);
        Some(0)
    })
}

/// `implMontgomerySquare`
pub extern "C" fn montgomery_square(a: Array, n: Array, length: i32, inverse: u64, result: Array) -> i64 {
    montgomery_multiply(a, a, n, length, inverse, result)
}
