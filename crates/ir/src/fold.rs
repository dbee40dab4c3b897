//! Arithmetic constructors. Each folds constants, applies algebra and infers a type before it makes a node.
//!
//! Every rule here holds wherever the node is placed, since it reads only the operands and their types.

use BinaryOp::{Add, And, Max, Min, Mul, Or, RotateLeft, ShiftLeft, ShiftRight, Sub, UnsignedShiftRight, Xor};

use crate::{BinaryOp, Comparison, Constant, Graph, Kind, NodeId, Nullness, Op, Range, Storage, Type, UnaryOp};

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
    /// The range of an `int` or `long` node.
    pub fn range(&self, node: NodeId) -> Range {
        self.ty(node).range().unwrap_or(Range::LONG)
    }

    /// The operands of `node`, if it is this binary operation.
    pub fn as_binary(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, NodeId)> {
        matches!(self.op(node), Op::Binary(found) if *found == op).then(|| (self.input(node, 0), self.input(node, 1)))
    }

    /// `x` and `c`, if `node` is `x op c` for a constant `c`.
    pub fn as_binary_with_constant(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        let (left, right) = self.as_binary(node, op)?;
        Some((left, self.as_integer(right)?))
    }

    /// `node` as a term and a constant added to it.
    pub fn split_offset(&self, node: NodeId) -> (NodeId, i64) {
        self.as_binary_with_constant(node, Add).unwrap_or((node, 0))
    }

    /// The `int` that `node` widens, if it does.
    fn as_widened(&self, node: NodeId) -> Option<NodeId> {
        let widens = *self.op(node) == Op::Unary(UnaryOp::Convert(Kind::Long));
        widens.then(|| self.input(node, 0)).filter(|&narrow| self.kind(narrow) == Kind::Int)
    }

    fn as_real(&self, node: NodeId) -> Option<f64> {
        match self.as_constant(node)? {
            Constant::Float(bits) => Some(f32::from_bits(bits).into()),
            Constant::Double(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn real(&mut self, kind: Kind, value: f64) -> NodeId {
        let single = kind == Kind::Float;
        self.constant(if single {
            Constant::Float((value as f32).to_bits())
        } else {
            Constant::Double(value.to_bits())
        })
    }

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

    /// `op value`.
    pub fn unary(&mut self, op: UnaryOp, value: NodeId) -> NodeId {
        let from = self.kind(value);
        let kind = match op {
            UnaryOp::Convert(kind) | UnaryOp::Reinterpret(kind) => kind,
            UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::BitCount => Kind::Int,
            _ => from,
        };
        let simpler = self.fold_unary(op, kind, value).or_else(|| self.simplify_unary(op, kind, value));
        if let Some(simpler) = simpler.or_else(|| self.convert_sum(op, value)) {
            return simpler;
        }
        let range = self.ty(value).range();
        let ty = match (op, range) {
            (UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::BitCount, _) => {
                Type::Int(Range::new(0, 32 * from.slots() as i64))
            }
            (UnaryOp::ToByte, _) => Storage::Byte.value_type(),
            (UnaryOp::ToShort, _) => Storage::Short.value_type(),
            (UnaryOp::Convert(Kind::Int | Kind::Long), Some(range)) if range.is_within(Range::of(kind)) => {
                Type::integer(kind, range)
            }
            (UnaryOp::Abs, Some(range)) if range.min > Range::of(kind).min => {
                Type::integer(kind, Range::new(0, range.max.max(-range.min)))
            }
            _ => Type::of(kind),
        };
        self.unique(Op::Unary(op), &[value], ty)
    }

    fn fold_unary(&mut self, op: UnaryOp, kind: Kind, value: NodeId) -> Option<NodeId> {
        if let Some(x) = self.as_integer(value) {
            let unused = if self.kind(value) == Kind::Long { 0 } else { 32 };
            let result = match op {
                UnaryOp::Abs => x.wrapping_abs(),
                UnaryOp::LeadingZeros => (x << unused).leading_zeros().min(64 - unused).into(),
                UnaryOp::TrailingZeros => x.trailing_zeros().min(64 - unused).into(),
                UnaryOp::BitCount => (x << unused).count_ones().into(),
                UnaryOp::ReverseBytes => x.swap_bytes() >> unused,
                UnaryOp::ToByte => (x as i8).into(),
                UnaryOp::ToShort => (x as i16).into(),
                UnaryOp::Convert(Kind::Float) => return Some(self.constant(Constant::Float((x as f32).to_bits()))),
                UnaryOp::Convert(Kind::Double) => return Some(self.real(kind, x as f64)),
                UnaryOp::Convert(_) => x,
                UnaryOp::Reinterpret(Kind::Float) => return Some(self.constant(Constant::Float(x as u32))),
                UnaryOp::Reinterpret(_) => return Some(self.constant(Constant::Double(x as u64))),
                _ => return None,
            };
            return Some(self.integer(kind, result));
        }
        let x = self.as_real(value).filter(|x| !x.is_nan())?;
        Some(match op {
            UnaryOp::Convert(Kind::Int) => self.int(x as i32),
            UnaryOp::Convert(Kind::Long) => self.integer(kind, x as i64),
            UnaryOp::Convert(_) => self.real(kind, x),
            UnaryOp::Reinterpret(Kind::Int) => self.int((x as f32).to_bits() as i32),
            UnaryOp::Reinterpret(_) => self.integer(kind, x.to_bits() as i64),
            UnaryOp::Negate => self.real(kind, -x),
            UnaryOp::Abs => self.real(kind, x.abs()),
            UnaryOp::Sqrt if x >= 0.0 => self.real(kind, x.sqrt()),
            _ => return None,
        })
    }

    fn simplify_unary(&self, op: UnaryOp, kind: Kind, value: NodeId) -> Option<NodeId> {
        let fits = |storage: Storage| Some(self.ty(value).range()?.is_within(storage.value_type().range()?));
        match op {
            UnaryOp::Convert(_) | UnaryOp::Reinterpret(_) if kind == self.kind(value) => Some(value),
            // (int) (long) x = x
            UnaryOp::Convert(Kind::Int) => self.as_widened(value),
            UnaryOp::Reinterpret(_) if matches!(self.op(value), Op::Unary(UnaryOp::Reinterpret(_))) => {
                Some(self.input(value, 0))
            }
            UnaryOp::ToByte => fits(Storage::Byte)?.then_some(value),
            UnaryOp::ToShort => fits(Storage::Short)?.then_some(value),
            UnaryOp::Abs => (self.ty(value).range()?.min >= 0).then_some(value),
            _ => None,
        }
    }

    /// `(long) (x + c) = (long) x + c` where the sum cannot wrap, and its inverse, so that addresses share `x`.
    fn convert_sum(&mut self, op: UnaryOp, sum: NodeId) -> Option<NodeId> {
        let (x, c) = self.as_binary_with_constant(sum, Add)?;
        let Range { min, max, .. } = self.range(x);
        let commutes = match op {
            UnaryOp::Convert(Kind::Long) => Range::new(min + c, max + c).is_within(Range::INT),
            UnaryOp::Convert(Kind::Int) => self.as_widened(x).is_some(),
            _ => false,
        };
        let converted = commutes.then(|| self.unary(op, x))?;
        Some(self.binary_with(Add, converted, c))
    }

    /// What a load would give after `value` was stored as `storage`.
    pub fn narrow(&mut self, storage: Storage, value: NodeId) -> NodeId {
        match storage {
            Storage::Boolean => self.binary_with(And, value, 1),
            Storage::Byte => self.unary(UnaryOp::ToByte, value),
            Storage::Char => self.binary_with(And, value, 0xffff),
            Storage::Short => self.unary(UnaryOp::ToShort, value),
            _ => value,
        }
    }

    fn is_condition(&self, node: NodeId) -> bool {
        self.kind(node) == Kind::Int && self.range(node).is_within(Range::new(0, 1))
    }

    /// The opposite of a condition.
    pub fn not(&mut self, condition: NodeId) -> NodeId {
        self.binary_with(Xor, condition, 1)
    }

    /// The condition that two others hold.
    pub fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.binary(And, a, b)
    }

    /// A condition without its negation, and whether it had none.
    pub fn strip_not(&self, condition: NodeId) -> (NodeId, bool) {
        match self.as_binary_with_constant(condition, Xor) {
            Some((inner, 1)) => (inner, false),
            _ => (condition, true),
        }
    }

    /// The outcome of a comparison of values of these types, if they decide it.
    pub fn decide(comparison: Comparison, left: Type, right: Type) -> Option<bool> {
        match (left, right) {
            (Type::Reference(a), Type::Reference(b)) => match (a.nullness, b.nullness) {
                (Nullness::Always, Nullness::Always) => Some(true),
                (Nullness::Always, Nullness::Never) | (Nullness::Never, Nullness::Always) => Some(false),
                (Nullness::Maybe, Nullness::Maybe) => None,
                _ => a.exact_class().zip(b.exact_class()).filter(|(a, b)| a != b).map(|_| false),
            },
            _ => Range::compare(comparison, left.range()?, right.range()?),
        }
    }

    /// The condition `left comparison right`.
    pub fn compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> NodeId {
        let kind = self.kind(left);
        let real = matches!(kind, Kind::Float | Kind::Double);
        let (constant_left, constant_right) = (self.as_constant(left).is_some(), self.as_constant(right).is_some());
        let outcome = match (self.as_real(left), self.as_real(right), comparison) {
            (Some(a), Some(b), Comparison::Equal) => Some(a == b),
            (Some(a), Some(b), Comparison::Less) => Some(a < b),
            (Some(a), Some(b), _) => Some(a <= b),
            _ if real => None,
            _ if left == right => Some(matches!(comparison, Comparison::Equal | Comparison::LessOrEqual)),
            _ if kind == Kind::Reference && constant_left && constant_right => Some(false),
            _ => Graph::decide(comparison, self.ty(left), self.ty(right)),
        };
        if let Some(outcome) = outcome {
            return self.int(outcome.into());
        }
        if comparison == Comparison::Equal && !constant_right && (constant_left || left > right) {
            return self.compare(comparison, right, left);
        }
        let simpler =
            if self.ty(left).range().is_some() { self.simplify_compare(comparison, left, right) } else { None };
        simpler.unwrap_or_else(|| self.unique(Op::Compare(comparison), &[left, right], Type::BOOLEAN))
    }

    fn simplify_compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> Option<NodeId> {
        // a <= b is !(b < a)
        if comparison == Comparison::LessOrEqual {
            let greater = self.compare(Comparison::Less, right, left);
            return Some(self.not(greater));
        }
        // (long) a < (long) b is a < b
        if self.kind(left) == Kind::Long {
            let narrows =
                |node| self.as_widened(node).is_some() || self.as_integer(node).is_some_and(|c| c == c as i32 as i64);
            if narrows(left) && narrows(right) {
                let [a, b] = [left, right].map(|node| self.unary(UnaryOp::Convert(Kind::Int), node));
                return Some(self.compare(comparison, a, b));
            }
        }
        // select(c, a, b) < k is select(c, a < k, b < k), where the arms are simple enough for those to fold
        for (select, constant) in [(left, right), (right, left)] {
            let is_simple = |&arm: &NodeId| self.as_integer(arm).is_some() || self.is_condition(arm);
            if *self.op(select) == Op::Select
                && self.inputs(select)[1..].iter().all(is_simple)
                && self.as_integer(constant).is_some()
            {
                let [a, b] = [1, 2].map(|arm| {
                    let [left, right] = [left, right].map(|it| if it == select { self.input(select, arm) } else { it });
                    self.compare(comparison, left, right)
                });
                return Some(self.select(self.input(select, 0), a, b));
            }
        }
        // (0 < c) is c, and (c < 1) its opposite, for a condition
        match (comparison, self.as_integer(left), self.as_integer(right)) {
            (Comparison::Less, Some(0), _) if self.is_condition(right) => return Some(right),
            (Comparison::Less, _, Some(1)) if self.is_condition(left) => return Some(self.not(left)),
            _ => {}
        }
        let constant = self.as_integer(right)?;
        if comparison != Comparison::Equal {
            return None;
        }
        // (c == 1) is c, for a condition
        if self.is_condition(left) {
            return Some(if constant == 1 { left } else { self.not(left) });
        }
        // (x % 2^n == 0) is (x & (2^n - 1)) == 0
        if constant == 0 && *self.op(left) == (Op::Divide { remainder: true }) {
            let divisor = self.as_integer(self.input(left, 2)).filter(|d| *d > 0 && d.count_ones() == 1)?;
            let low_bits = self.divide_by_power_of_two(true, self.input(left, 1), divisor);
            return Some(self.compare(comparison, low_bits, right));
        }
        None
    }

    /// `condition ? if_true : if_false`.
    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        if let (inner, false) = self.strip_not(condition) {
            return self.select(inner, if_false, if_true);
        }
        match (self.as_integer(condition), self.as_constant(if_true), self.as_constant(if_false)) {
            (Some(0), ..) => if_false,
            (Some(_), ..) => if_true,
            _ if if_true == if_false => if_true,
            (_, Some(Constant::Int(1)), Some(Constant::Int(0))) => condition,
            (_, Some(Constant::Int(0)), Some(Constant::Int(1))) => self.not(condition),
            _ => self.simplify_select(condition, if_true, if_false).unwrap_or_else(|| {
                let ty = self.ty(if_true).union(self.ty(if_false), |_, _| None);
                self.unique(Op::Select, &[condition, if_true, if_false], ty)
            }),
        }
    }

    /// What is left of a three-way comparison once its result is tested: `a < b ? false : a != b` is `b < a`.
    fn simplify_ordering(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> Option<NodeId> {
        let ((equality, if_equal), if_less) = (self.strip_not(if_false), self.as_integer(if_true)?);
        let (Op::Compare(Comparison::Less), &[a, b]) = (self.op(condition), self.inputs(condition)) else {
            return None;
        };
        let compares_same = *self.op(equality) == Op::Compare(Comparison::Equal)
            && [[a, b], [b, a]].iter().any(|operands| self.inputs(equality) == operands);
        match (if_less, if_equal) {
            _ if !compares_same || self.ty(a).range().is_none() => None,
            (0, true) | (1, false) => Some(if_false),
            (0, false) => Some(self.compare(Comparison::Less, b, a)),
            (1, true) => Some(self.compare(Comparison::LessOrEqual, a, b)),
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> Option<NodeId> {
        self.ty(if_true).range()?;
        // (a < b ? a : b) = min(a, b)
        if *self.op(condition) == Op::Compare(Comparison::Less) {
            for (op, compared) in [(Min, [if_true, if_false]), (Max, [if_false, if_true])] {
                if self.inputs(condition) == compared {
                    return Some(self.binary(op, if_true, if_false));
                }
            }
        }
        if let Some(simpler) = self.simplify_ordering(condition, if_true, if_false) {
            return Some(simpler);
        }
        // (c ? x + y : x) = x + (c ? y : 0), which a loop can sum in any order
        let added = |sum: NodeId, x: NodeId| {
            let (a, b) = self.as_binary(sum, Add).filter(|_| *self.op(x) == Op::Phi)?;
            if a == x { Some(b) } else { (b == x).then_some(a) }
        };
        let (x, terms) = match (added(if_true, if_false), added(if_false, if_true)) {
            (Some(y), _) => (if_false, [Some(y), None]),
            (_, y) => (if_true, [None, Some(y?)]),
        };
        let zero = self.integer(self.kind(x), 0);
        let term = self.select(condition, terms[0].unwrap_or(zero), terms[1].unwrap_or(zero));
        Some(self.binary(Add, x, term))
    }
}
