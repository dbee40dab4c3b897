//! Integer ranges with known bits, and how each operation transforms them.
//!
//! An `int` is held sign-extended, so one domain serves both widths. Every function here is monotone: a narrower
//! input never gives a wider result.

use crate::{BinaryOp, Comparison, Kind};

/// The integers from `min` to `max` that have none of the bits of `zeros` set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    pub zeros: u64,
}

const fn low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

impl Range {
    /// Every `int`.
    pub const INT: Range = Range::new(i32::MIN as i64, i32::MAX as i64);
    /// Every `long`.
    pub const LONG: Range = Range::new(i64::MIN, i64::MAX);
    /// Every `int` from zero up.
    pub const NON_NEGATIVE_INT: Range = Range::new(0, i32::MAX as i64);

    /// The integers from `min` to `max`.
    pub const fn new(min: i64, max: i64) -> Range {
        let zeros = if min == max {
            !(min as u64)
        } else if min >= 0 {
            !low_mask(64 - max.leading_zeros())
        } else {
            0
        };
        Range { min, max, zeros }
    }

    /// Every value of an integer kind.
    pub const fn of(kind: Kind) -> Range {
        if matches!(kind, Kind::Long) { Range::LONG } else { Range::INT }
    }

    /// The only value, if there is just one.
    pub fn constant(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    /// Whether `value` is possible.
    pub const fn contains(self, value: i64) -> bool {
        self.min <= value && value <= self.max && value as u64 & self.zeros == 0
    }

    /// Whether every value lies between `other`'s bounds.
    pub const fn is_within(self, other: Range) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    /// How many low bits are known to be zero.
    pub const fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// A range that holds both.
    pub fn union(self, other: Range) -> Range {
        Range { min: self.min.min(other.min), max: self.max.max(other.max), zeros: self.zeros & other.zeros }
    }

    /// What both ranges allow. If that is nothing the code is unreachable, and `self` serves as well as any.
    pub fn intersection(self, other: Range) -> Range {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        if min > max { self } else { Range::new(min, max).with_zeros(self.zeros | other.zeros) }
    }

    fn with_zeros(self, zeros: u64) -> Range {
        let zeros = self.zeros | zeros;
        let possible = !zeros as i64;
        let (min, max) = if possible >= 0 { (self.min.max(0), self.max.min(possible)) } else { (self.min, self.max) };
        if min > max { self } else { Range { min, max, zeros: zeros | Range::new(min, max).zeros } }
    }

    /// The range spanned by `bounds`, or all of `kind` if the operation may have wrapped.
    fn spanning(kind: Kind, bounds: [i128; 4]) -> Range {
        let all = Range::of(kind);
        let (min, max) = bounds.iter().fold((i128::MAX, i128::MIN), |(min, max), &b| (min.min(b), max.max(b)));
        if min < all.min.into() || max > all.max.into() { all } else { Range::new(min as i64, max as i64) }
    }

    fn corners(kind: Kind, a: Range, b: Range, apply: impl Fn(i128, i128) -> i128) -> Range {
        let pairs = [(a.min, b.min), (a.min, b.max), (a.max, b.min), (a.max, b.max)];
        Range::spanning(kind, pairs.map(|(x, y)| apply(x.into(), y.into())))
    }

    /// The range of `a op b`.
    pub fn binary(op: BinaryOp, kind: Kind, a: Range, b: Range) -> Range {
        let bits = if kind == Kind::Long { 64 } else { 32 };
        let all = Range::of(kind);
        let low_zeros = |count: u32| if count >= bits { u64::MAX } else { low_mask(count) };
        let shift = b.constant().map(|count| count as u32 & (bits - 1));
        match (op, shift) {
            (BinaryOp::Add | BinaryOp::Sub, _) => {
                let sign = if op == BinaryOp::Add { 1 } else { -1 };
                Range::corners(kind, a, b, |x, y| x + sign * y)
                    .with_zeros(low_zeros(a.trailing_zeros().min(b.trailing_zeros())))
            }
            (BinaryOp::Mul, _) => {
                Range::corners(kind, a, b, |x, y| x * y).with_zeros(low_zeros(a.trailing_zeros() + b.trailing_zeros()))
            }
            (BinaryOp::And, _) => {
                let limit = [a, b].iter().filter(|side| side.min >= 0).map(|side| side.max).min();
                limit.map_or(all, |max| Range::new(0, max)).with_zeros(a.zeros | b.zeros)
            }
            (BinaryOp::Or, _) => {
                let min = if a.min >= 0 && b.min >= 0 { a.min.max(b.min) } else { all.min };
                Range::new(min, all.max).with_zeros(a.zeros & b.zeros)
            }
            (BinaryOp::Xor, _) => all.with_zeros(a.zeros & b.zeros),
            (BinaryOp::ShiftLeft, Some(count)) => {
                Range::corners(kind, a, a, |x, _| x << count).with_zeros(low_zeros(a.trailing_zeros() + count))
            }
            (BinaryOp::ShiftLeft, None) => all.with_zeros(low_zeros(a.trailing_zeros())),
            (BinaryOp::UnsignedShiftRight, Some(count)) if a.min < 0 && count > 0 => {
                Range::new(0, (low_mask(bits) >> count) as i64)
            }
            (BinaryOp::UnsignedShiftRight, None) if a.min < 0 => all,
            (BinaryOp::ShiftRight | BinaryOp::UnsignedShiftRight, Some(count)) => {
                Range::new(a.min >> count, a.max >> count).with_zeros((a.zeros as i64 >> count) as u64)
            }
            (BinaryOp::ShiftRight | BinaryOp::UnsignedShiftRight, None) => Range::new(a.min.min(0), a.max.max(0)),
            (BinaryOp::Min, _) => Range::new(a.min.min(b.min), a.max.min(b.max)),
            (BinaryOp::Max, _) => Range::new(a.min.max(b.min), a.max.max(b.max)),
            _ => all,
        }
    }

    /// The range of `a / b`, where `b` is not zero.
    pub fn quotient(kind: Kind, a: Range, b: Range) -> Range {
        if b.min < 0 || b.max == 0 {
            return Range::of(kind);
        }
        Range::corners(kind, a, Range::new(b.min.max(1), b.max), |x, y| x / y)
    }

    /// The range of `a % b`, where `b` is not zero.
    pub fn remainder(a: Range, b: Range) -> Range {
        let largest = b.min.unsigned_abs().max(b.max.unsigned_abs()).saturating_sub(1) as i64;
        Range::new(a.min.min(0).max(-largest), a.max.max(0).min(largest))
    }

    /// The outcome of a comparison, if the ranges decide it.
    pub fn compare(comparison: Comparison, a: Range, b: Range) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        match comparison {
            Comparison::Equal => {
                let excludes = |x: Range, y: Range| y.constant().is_some_and(|value| !x.contains(value));
                let disjoint = a.max < b.min || b.max < a.min || excludes(a, b) || excludes(b, a);
                decide(a.constant().is_some() && a.constant() == b.constant(), disjoint)
            }
            Comparison::Less => decide(a.max < b.min, a.min >= b.max),
            Comparison::LessOrEqual => decide(a.max <= b.min, a.min > b.max),
            Comparison::Below => {
                let unsigned =
                    |r: Range| if (r.min < 0) == (r.max < 0) { (r.min as u64, r.max as u64) } else { (0, !0) };
                let ((a_min, a_max), (b_min, b_max)) = (unsigned(a), unsigned(b));
                decide(a_max < b_min, a_min >= b_max)
            }
        }
    }

    /// The ranges of `a` and `b`, given that the comparison came out as `outcome`.
    pub fn assuming(comparison: Comparison, outcome: bool, a: Range, b: Range) -> (Range, Range) {
        let at_most = |r: Range, max: i64| r.intersection(Range::new(i64::MIN, max));
        let at_least = |r: Range, min: i64| r.intersection(Range::new(min, i64::MAX));
        let without = |r: Range, other: Range| match other.constant() {
            Some(value) if value == r.min => at_least(r, value.saturating_add(1)),
            Some(value) if value == r.max => at_most(r, value.saturating_sub(1)),
            _ => r,
        };
        let ordered = |low: Range, high: Range, gap: i64| {
            (at_most(low, high.max.saturating_sub(gap)), at_least(high, low.min.saturating_add(gap)))
        };
        let swapped = |(x, y)| (y, x);
        match (comparison, outcome) {
            (Comparison::Equal, true) => (a.intersection(b), b.intersection(a)),
            (Comparison::Equal, false) => (without(a, b), without(b, a)),
            (Comparison::Less, true) => ordered(a, b, 1),
            (Comparison::Less, false) => swapped(ordered(b, a, 0)),
            (Comparison::LessOrEqual, true) => ordered(a, b, 0),
            (Comparison::LessOrEqual, false) => swapped(ordered(b, a, 1)),
            (Comparison::Below, true) if b.min >= 0 => ordered(at_least(a, 0), b, 1),
            (Comparison::Below, false) if a.min >= 0 => swapped(ordered(at_least(b, 0), a, 0)),
            (Comparison::Below, _) => (a, b),
        }
    }
}
