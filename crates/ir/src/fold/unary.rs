//! Conversions, and arithmetic on one operand.

use crate::BinaryOp::{Add, And};
use crate::{Constant, Graph, Kind, NodeId, Op, Range, Storage, Type, UnaryOp};

impl Graph {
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
}
