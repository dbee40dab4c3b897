//! Java's integer division, which must wrap where the hardware traps, and is a multiplication if the divisor is known.
//!
//! For `n` bits and a divisor `d` with `2^(l-1) < d <= 2^l`, let `m = 2^(n-1+l) / d + 1`. Then `x * m >> (n-1+l)` is
//! the quotient rounded down for `x >= 0`, and one less than the quotient rounded up for `x < 0` (Granlund and
//! Montgomery).

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use sunda_ir::{NodeId, Range};

use super::Lowering;

/// The multiplier, which is below `2^bits`, and the shift for a divisor of at least two.
fn reciprocal(divisor: u64, bits: u32) -> (u64, u32) {
    let shift = bits - 1 + divisor.next_power_of_two().trailing_zeros();
    (((1u128 << shift) / u128::from(divisor) + 1) as u64, shift)
}

impl Lowering<'_> {
    pub(super) fn divide(&mut self, dividend: NodeId, divisor: NodeId, remainder: bool) -> Value {
        let range = |node| self.graph.ty(node).range().unwrap_or(Range::LONG);
        let (may_be_negative, divisors) = (range(dividend).min < 0, range(divisor));
        let x = self.value(dividend);
        if let Some(d) = self.graph.as_integer(divisor).filter(|d| d.unsigned_abs() > 1) {
            let quotient = self.divide_by_constant(x, d.unsigned_abs(), may_be_negative);
            return if remainder {
                let multiple = self.multiply(quotient, d.wrapping_abs());
                self.ins().isub(x, multiple)
            } else if d < 0 {
                self.ins().ineg(quotient)
            } else {
                quotient
            };
        }
        let d = self.value(divisor);
        match (remainder, may_be_negative || divisors.min < 0) {
            (true, false) => self.ins().urem(x, d),
            (false, false) => self.ins().udiv(x, d),
            (true, true) => self.ins().srem(x, d),
            (false, true) if !divisors.contains(-1) => self.ins().sdiv(x, d),
            (false, true) => self.divide_or_negate(x, d),
        }
    }

    fn divide_or_negate(&mut self, x: Value, d: Value) -> Value {
        let (negate, join) = (self.new_block(true), self.new_continuation());
        let is_minus_one = self.ins().icmp_imm_s(IntCC::Equal, d, -1);
        self.leave_if(is_minus_one, negate);
        let quotient = self.ins().sdiv(x, d);
        self.ins().jump(join, &[quotient.into()]);
        self.switch_to(negate);
        let negated = self.ins().ineg(x);
        self.ins().jump(join, &[negated.into()]);
        self.switch_to(join);
        self.new_parameter(join, self.type_of(x))
    }

    fn divide_by_constant(&mut self, x: Value, divisor: u64, may_be_negative: bool) -> Value {
        let bits = self.type_of(x).bits();
        if divisor.is_power_of_two() {
            let shift = i64::from(divisor.trailing_zeros());
            let mut biased = x;
            if may_be_negative {
                // A shift rounds down, so a negative number first gets `divisor - 1` added.
                let sign = if shift == 1 { x } else { self.ins().sshr_imm_u(x, i64::from(bits) - 1) };
                let bias = self.ins().ushr_imm_u(sign, i64::from(bits) - shift);
                biased = self.ins().iadd(x, bias);
            }
            return self.ins().sshr_imm_u(biased, shift);
        }
        let (multiplier, shift) = reciprocal(divisor, bits);
        let multiplier = self.ins().iconst(I64, multiplier as i64);
        let rounded_down = if bits == I32.bits() {
            let wide = self.ins().sextend(I64, x);
            let product = self.ins().imul(wide, multiplier);
            let shifted = self.ins().sshr_imm_u(product, i64::from(shift));
            self.ins().ireduce(I32, shifted)
        } else {
            // The multiplier reads as `2^64` too small, which takes `x` off the high half.
            let high = self.ins().smulhi(x, multiplier);
            let high = self.ins().iadd(high, x);
            self.ins().sshr_imm_u(high, i64::from(shift - bits))
        };
        if !may_be_negative {
            return rounded_down;
        }
        let sign = self.ins().sshr_imm_u(x, i64::from(bits) - 1);
        self.ins().isub(rounded_down, sign)
    }
}
