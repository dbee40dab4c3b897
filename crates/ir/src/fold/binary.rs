//! Arithmetic on two operands.

use BinaryOp::{Add, And, Max, Min, Mul, Or, RotateLeft, ShiftLeft, ShiftRight, Sub, UnsignedShiftRight, Xor};

use crate::{BinaryOp, Graph, Kind, NodeId, Op, Range, Type};

impl BinaryOp {
    /// Whether the operands of an integer operation can be swapped.
    pub const fn commutes(self) -> bool {
        matches!(self, Add | Mul | And | Or | Xor | Min | Max)
    }

    /// The operation on integers, sign-extended from `kind`.
    pub fn evaluate(self, kind: Kind, a: i64, b: i64) -> i64 {
        let long = kind == Kind::Long;
        let count = b as u32 & if long { 63 } else { 31 };
        let result = match self {
            Add => a.wrapping_add(b),
            Sub => a.wrapping_sub(b),
            Mul => a.wrapping_mul(b),
            BinaryOp::Div => unreachable!("integers are divided by Op::Divide"),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            ShiftLeft => a << count,
            ShiftRight => a >> count,
            UnsignedShiftRight if long => (a as u64 >> count) as i64,
            UnsignedShiftRight => (a as u32 >> count).into(),
            RotateLeft if long => a.rotate_left(count),
            RotateLeft => (a as i32).rotate_left(count).into(),
            Min => a.min(b),
            Max => a.max(b),
            BinaryOp::MulHigh => ((i128::from(a) * i128::from(b)) >> 64) as i64,
            BinaryOp::UnsignedMulHigh => ((u128::from(a as u64) * u128::from(b as u64)) >> 64) as i64,
        };
        if long { result } else { (result as i32).into() }
    }
}

impl Graph {
    /// An integer node, or the constant that its range leaves.
    fn ranged(&mut self, op: Op, inputs: &[NodeId], kind: Kind, range: Range) -> NodeId {
        match range.constant() {
            Some(value) => self.integer(kind, value),
            None => self.unique(op, inputs, Type::integer(kind, range)),
        }
    }

    /// `left op constant`.
    pub fn binary_with(&mut self, op: BinaryOp, left: NodeId, constant: i64) -> NodeId {
        let shifts = matches!(op, ShiftLeft | ShiftRight | UnsignedShiftRight | RotateLeft);
        let right = self.integer(if shifts { Kind::Int } else { self.kind(left) }, constant);
        self.binary(op, left, right)
    }

    /// `left op right`.
    pub fn binary(&mut self, op: BinaryOp, left: NodeId, right: NodeId) -> NodeId {
        let kind = self.kind(left);
        if matches!(kind, Kind::Float | Kind::Double) {
            return self.real_binary(op, kind, left, right);
        }
        let (constant_left, constant_right) = (self.as_integer(left), self.as_integer(right));
        let simpler = match (constant_left, constant_right) {
            (Some(a), Some(b)) => Some(self.integer(kind, op.evaluate(kind, a, b))),
            (_, Some(constant)) => self.simplify_with_constant(op, kind, left, constant),
            // One order for both spellings, with any constant on the right.
            _ if op.commutes() && (constant_left.is_some() || left > right) => Some(self.binary(op, right, left)),
            _ => self.simplify(op, kind, left, right),
        };
        simpler.unwrap_or_else(|| {
            let range = Range::binary(op, kind, self.range(left), self.range(right));
            self.ranged(Op::Binary(op), &[left, right], kind, range)
        })
    }

    fn simplify_with_constant(&mut self, op: BinaryOp, kind: Kind, x: NodeId, c: i64) -> Option<NodeId> {
        let bits = if kind == Kind::Long { 64 } else { 32 };
        let range = self.range(x);
        let inner = self.as_binary_with_constant(x, op);
        Some(match (op, inner) {
            // x + 0 = x
            (Add | Or | Xor | ShiftLeft | ShiftRight | UnsignedShiftRight | RotateLeft, _) if c == 0 => x,
            // x - c = x + -c
            (Sub, _) => self.binary_with(Add, x, c.wrapping_neg()),
            // (y + d) + c = y + (d + c)
            (_, Some((y, d))) if op.commutes() => self.binary_with(op, y, op.evaluate(kind, d, c)),
            // x * 2^n = x << n
            (Mul, _) if c > 0 && c.count_ones() == 1 => self.binary_with(ShiftLeft, x, c.trailing_zeros().into()),
            // x << c = x << (c mod width)
            (ShiftLeft | ShiftRight | UnsignedShiftRight, _) if !(0..bits).contains(&c) => {
                self.binary_with(op, x, c & (bits - 1))
            }
            // (y << d) << c = y << (d + c)
            (ShiftLeft | ShiftRight | UnsignedShiftRight, Some((y, d))) if d + c < bits => {
                self.binary_with(op, y, d + c)
            }
            // x & c = x, when c keeps every bit that x can have
            (And, _) if c as u64 | range.zeros == u64::MAX => x,
            (And, _) => return self.simplify_mask(x, c),
            (Or, _) if c == -1 => self.integer(kind, -1),
            _ => return self.simplify_extremum(op, x, Range::new(c, c)).or_else(|| self.distribute_shift(op, x, c)),
        })
    }

    /// `(y + d) << c = (y << c) + (d << c)` for `long`s, so that addresses share their variable part.
    fn distribute_shift(&mut self, op: BinaryOp, x: NodeId, c: i64) -> Option<NodeId> {
        let (y, d) = self.as_binary_with_constant(x, Add).filter(|_| op == ShiftLeft && self.kind(x) == Kind::Long)?;
        let shifted = self.binary_with(ShiftLeft, y, c);
        Some(self.binary_with(Add, shifted, d << c))
    }

    /// `min(x, y) = x`, when `x` is never above `y`.
    fn simplify_extremum(&self, op: BinaryOp, x: NodeId, other: Range) -> Option<NodeId> {
        let range = self.range(x);
        (op == Min && range.max <= other.min || op == Max && range.min >= other.max).then_some(x)
    }

    /// `(y + z) & m = y & m`, when `z` cannot reach the bits of `m`. This is what merges alignment checks.
    fn simplify_mask(&mut self, x: NodeId, mask: i64) -> Option<NodeId> {
        let (y, z, reach) = match self.op(x) {
            Op::Binary(Add) => (self.input(x, 0), self.input(x, 1), u64::MAX >> mask.leading_zeros().min(63)),
            Op::Binary(Or | Xor) => (self.input(x, 0), self.input(x, 1), mask as u64),
            _ => return None,
        };
        let (kept, _) = [(y, z), (z, y)].into_iter().find(|&(_, other)| reach & !self.range(other).zeros == 0)?;
        Some(self.binary_with(And, kept, mask))
    }

    fn simplify(&mut self, op: BinaryOp, kind: Kind, x: NodeId, y: NodeId) -> Option<NodeId> {
        let ((x_term, x_offset), (y_term, y_offset)) = (self.split_offset(x), self.split_offset(y));
        Some(match op {
            Sub | Xor if x == y => self.integer(kind, 0),
            And | Or | Min | Max if x == y => x,
            // (a + c) + (b + d) = (a + b) + (c + d), for the same reason as `distribute_shift`
            Add | Sub if (x_offset, y_offset) != (0, 0) && (kind == Kind::Long || x_term == y_term) => {
                let terms = self.binary(op, x_term, y_term);
                self.binary_with(Add, terms, op.evaluate(kind, x_offset, y_offset))
            }
            // (a + b) - b = a
            Sub => self.as_binary(x, Add).and_then(|(a, b)| if b == y { Some(a) } else { (a == y).then_some(b) })?,
            // (a - b) + b = a
            Add => [(x, y), (y, x)].iter().find_map(|&(l, r)| self.as_binary(l, Sub).filter(|&(_, b)| b == r))?.0,
            // (a << n) | (a >>> (width - n)) = rotate(a, n)
            Or => {
                let (a, count) = [(x, y), (y, x)].iter().find_map(|&(l, r)| {
                    let (a, n) = self.as_binary_with_constant(l, ShiftLeft)?;
                    let (b, m) = self.as_binary_with_constant(r, UnsignedShiftRight)?;
                    (a == b && n + m == 32 * kind.slots() as i64).then_some((a, n))
                })?;
                self.binary_with(RotateLeft, a, count)
            }
            _ => self.simplify_extremum(op, x, self.range(y)).or(self.simplify_extremum(op, y, self.range(x)))?,
        })
    }

    fn real_binary(&mut self, op: BinaryOp, kind: Kind, left: NodeId, right: NodeId) -> NodeId {
        // A double holds more than twice a float's digits, so rounding twice gives the float's own result.
        let folded = match (op, self.as_real(left), self.as_real(right)) {
            (Add, Some(a), Some(b)) => Some(a + b),
            (Sub, Some(a), Some(b)) => Some(a - b),
            (Mul, Some(a), Some(b)) => Some(a * b),
            (BinaryOp::Div, Some(a), Some(b)) => Some(a / b),
            // x / 2^n = x * 2^-n, exactly
            (BinaryOp::Div, None, Some(b)) if b.to_bits() << 12 == 0 && (1e-30..1e30).contains(&b.abs()) => {
                let reciprocal = self.real(kind, 1.0 / b);
                return self.binary(Mul, left, reciprocal);
            }
            _ => None,
        };
        // The bits of a NaN are the processor's to choose.
        match folded.filter(|value| !value.is_nan()) {
            Some(value) => self.real(kind, value),
            None => self.unique(Op::Binary(op), &[left, right], Type::of(kind)),
        }
    }

    /// The quotient or remainder of integers. The divisor is not zero from `anchor` on.
    pub fn divide(&mut self, remainder: bool, anchor: NodeId, dividend: NodeId, divisor: NodeId) -> NodeId {
        let (kind, a, b) = (self.kind(dividend), self.range(dividend), self.range(divisor));
        match (self.as_integer(dividend), self.as_integer(divisor)) {
            (Some(x), Some(y)) if y != 0 => {
                return self.integer(kind, if remainder { x.wrapping_rem(y) } else { x.wrapping_div(y) });
            }
            (_, Some(y)) if y > 0 && y.count_ones() == 1 && (a.min >= 0 || y == 1) => {
                return self.divide_by_power_of_two(remainder, dividend, y);
            }
            _ => {}
        }
        let anchor = if b.contains(0) { anchor } else { Graph::START };
        let range = if remainder { Range::remainder(a, b) } else { Range::quotient(kind, a, b) };
        self.ranged(Op::Divide { remainder }, &[anchor, dividend, divisor], kind, range)
    }

    /// The quotient or remainder of a dividend that is not negative.
    pub fn divide_by_power_of_two(&mut self, remainder: bool, dividend: NodeId, divisor: i64) -> NodeId {
        let (op, operand) = if remainder { (And, divisor - 1) } else { (ShiftRight, divisor.trailing_zeros().into()) };
        self.binary_with(op, dividend, operand)
    }
}
