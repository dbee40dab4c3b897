//! Floating nodes: arithmetic, conversions, conditions and the words of headers.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use sunda_abi::{ClassHeader, Supertype, ThreadBlock, object, offset};
use sunda_ir::{BinaryOp, ClassPart, Comparison, Kind, NodeId, Op, Storage, UnaryOp};

use super::{Lowering, machine_type};

fn oriented<C: CondCode>(code: C, outcome: bool) -> C {
    if outcome { code } else { code.complement() }
}

impl Lowering<'_> {
    pub(super) fn compute(&mut self, node: NodeId) -> Value {
        let operands = self.graph.operands(node);
        match self.graph.op(node) {
            Op::Unary(op) => self.unary(*op, operands[0]),
            Op::Binary(op) => {
                let (left, right) = (self.value(operands[0]), self.value(operands[1]));
                match (op, self.graph.as_integer(operands[1])) {
                    (BinaryOp::Mul, Some(factor)) => self.multiply(left, factor),
                    _ => self.binary(*op, left, right),
                }
            }
            Op::Divide { remainder } => self.divide(operands[0], operands[1], *remainder),
            Op::Compare(_) | Op::IsSubtypeOf { .. } | Op::IsSubtype => {
                let holds = self.condition(node, true);
                self.ins().uextend(I32, holds)
            }
            Op::Select => self.select(node, operands),
            Op::ArrayLength => self.header_word(operands[0], object::ARRAY_LENGTH),
            Op::ClassOf => self.header_word(operands[0], object::CLASS),
            Op::ClassPart(part) => {
                let class = self.class_address(operands[0]);
                match part {
                    ClassPart::Mirror => self.load_address(class, offset!(ClassHeader, mirror)),
                    ClassPart::ElementClass => self.load(Storage::Int, class, offset!(ClassHeader, element_class)),
                }
            }
            Op::CurrentThread => self.load_thread(Storage::Reference, offset!(ThreadBlock, current_thread)),
            op => panic!("a finished graph has no {op:?}"),
        }
    }

    fn select(&mut self, node: NodeId, operands: &[NodeId]) -> Value {
        let (mut arms, ty) =
            ([operands[1], operands[2]].map(|arm| self.value(arm)), machine_type(self.graph.kind(node)));
        // Cranelift would branch to choose a float, unless it is the lesser or greater of two.
        let compares_arms = *self.graph.op(operands[0]) == Op::Compare(Comparison::Less)
            && self
                .graph
                .operands(operands[0])
                .iter()
                .all(|it| operands[1..].contains(it) && self.graph.as_constant(*it).is_none());
        let as_bits = ty.is_float() && !compares_arms;
        if as_bits {
            arms = arms.map(|arm| self.reinterpret(arm, ty.as_int()));
        }
        let holds = self.condition(operands[0], true);
        let chosen = self.ins().select(holds, arms[0], arms[1]);
        if as_bits { self.reinterpret(chosen, ty) } else { chosen }
    }

    fn header_word(&mut self, object: NodeId, offset: i32) -> Value {
        let object = self.value(object);
        self.load(Storage::Int, object, offset)
    }

    fn class_address(&mut self, class: NodeId) -> Value {
        let class = self.value(class);
        self.ins().uextend(I64, class)
    }

    /// Whether the condition has this outcome.
    pub(super) fn condition(&mut self, node: NodeId, outcome: bool) -> Value {
        let operands = self.graph.operands(node);
        let (found, wanted) = match *self.graph.op(node) {
            Op::Compare(comparison) => return self.compare(comparison, operands, outcome),
            Op::IsSubtypeOf { class: supertype, depth } => {
                let class = self.class_address(operands[0]);
                let (base, offset) = match depth {
                    Some(depth) => (class, offset!(ClassHeader, display) + 4 * i32::from(depth)),
                    None => (self.supertype_entry(class, supertype), offset!(Supertype, class)),
                };
                (self.load(Storage::Int, base, offset), self.int(supertype.0))
            }
            Op::IsSubtype => {
                let (class, supertype) = (self.class_address(operands[0]), self.class_address(operands[1]));
                let key = self.load(Storage::Int, supertype, offset!(ClassHeader, key));
                let entry = self.supertype_entry_by_key(class, key);
                (self.load(Storage::Int, entry, offset!(Supertype, class)), self.value(operands[1]))
            }
            _ => {
                let value = self.value(node);
                return self.ins().icmp_imm_u(oriented(IntCC::NotEqual, outcome), value, 0);
            }
        };
        self.ins().icmp(oriented(IntCC::Equal, outcome), found, wanted)
    }

    fn compare(&mut self, comparison: Comparison, operands: &[NodeId], outcome: bool) -> Value {
        let (left, right) = (self.value(operands[0]), self.value(operands[1]));
        let (of_integers, of_floats) = match comparison {
            Comparison::Equal => (IntCC::Equal, FloatCC::Equal),
            Comparison::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Comparison::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Comparison::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        };
        if self.type_of(left).is_float() {
            self.ins().fcmp(oriented(of_floats, outcome), left, right)
        } else {
            self.ins().icmp(oriented(of_integers, outcome), left, right)
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: NodeId) -> Value {
        let value = self.value(operand);
        let is_float = self.type_of(value).is_float();
        let count = match op {
            UnaryOp::LeadingZeros => self.ins().clz(value),
            UnaryOp::TrailingZeros => self.ins().ctz(value),
            UnaryOp::BitCount => self.ins().popcnt(value),
            UnaryOp::Negate => return self.ins().fneg(value),
            UnaryOp::Abs if is_float => return self.ins().fabs(value),
            UnaryOp::Abs => return self.ins().iabs(value),
            UnaryOp::Sqrt => return self.ins().sqrt(value),
            UnaryOp::Floor => return self.ins().floor(value),
            UnaryOp::Ceil => return self.ins().ceil(value),
            UnaryOp::Rint => return self.ins().nearest(value),
            UnaryOp::ReverseBytes => return self.ins().bswap(value),
            UnaryOp::ToByte | UnaryOp::ToShort => {
                let narrow = self.ins().ireduce(if op == UnaryOp::ToByte { I8 } else { I16 }, value);
                return self.ins().sextend(I32, narrow);
            }
            UnaryOp::Convert(to) => return self.convert(value, self.graph.kind(operand), to),
            UnaryOp::Reinterpret(to) => return self.reinterpret(value, machine_type(to)),
        };
        self.convert(count, self.graph.kind(operand), Kind::Int)
    }

    fn convert(&mut self, value: Value, from: Kind, to: Kind) -> Value {
        let ty = machine_type(to);
        match (from, to) {
            (Kind::Int, Kind::Long) => self.ins().sextend(ty, value),
            (Kind::Long, Kind::Int) => self.ins().ireduce(ty, value),
            (Kind::Float, Kind::Double) => self.ins().fpromote(ty, value),
            (Kind::Double, Kind::Float) => self.ins().fdemote(ty, value),
            (Kind::Int | Kind::Long, Kind::Float | Kind::Double) => self.ins().fcvt_from_sint(ty, value),
            (Kind::Float | Kind::Double, Kind::Int | Kind::Long) => self.ins().fcvt_to_sint_sat(ty, value),
            _ => value,
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let is_float = self.type_of(left).lane_type().is_float();
        let ins = self.ins();
        match op {
            BinaryOp::Add if is_float => ins.fadd(left, right),
            BinaryOp::Sub if is_float => ins.fsub(left, right),
            BinaryOp::Mul if is_float => ins.fmul(left, right),
            BinaryOp::Min if is_float => ins.fmin(left, right),
            BinaryOp::Max if is_float => ins.fmax(left, right),
            BinaryOp::Div => ins.fdiv(left, right),
            BinaryOp::Add => ins.iadd(left, right),
            BinaryOp::Sub => ins.isub(left, right),
            BinaryOp::Mul => ins.imul(left, right),
            BinaryOp::Min => ins.smin(left, right),
            BinaryOp::Max => ins.smax(left, right),
            BinaryOp::And => ins.band(left, right),
            BinaryOp::Or => ins.bor(left, right),
            BinaryOp::Xor => ins.bxor(left, right),
            BinaryOp::ShiftLeft => ins.ishl(left, right),
            BinaryOp::ShiftRight => ins.sshr(left, right),
            BinaryOp::UnsignedShiftRight => ins.ushr(left, right),
            BinaryOp::RotateLeft => ins.rotl(left, right),
            BinaryOp::MulHigh => ins.smulhi(left, right),
            BinaryOp::UnsignedMulHigh => ins.umulhi(left, right),
        }
    }

    /// Next to a power of two, a shift and an addition have a shorter latency than a multiplication.
    pub(super) fn multiply(&mut self, value: Value, factor: i64) -> Value {
        for (near, op) in [(0, None), (1, Some(BinaryOp::Add)), (-1, Some(BinaryOp::Sub))] {
            let power = factor.wrapping_sub(near);
            if power > 1 && power.count_ones() == 1 {
                let shifted = self.ins().ishl_imm_u(value, i64::from(power.trailing_zeros()));
                return op.map_or(shifted, |op| self.binary(op, shifted, value));
            }
        }
        self.ins().imul_imm_s(value, factor)
    }
}
