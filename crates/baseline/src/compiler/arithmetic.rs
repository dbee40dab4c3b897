//! Arithmetic, conversions and comparisons. The left operand goes in `rax` or `xmm0`, the right in `rcx` or `xmm1`.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sunda_abi::{Helper, Leaf};
use sunda_classfile::{BasicType, BinaryOp, Kind};

use super::operands::{Operand, Place};
use super::{ColdCall, Compiler};
use crate::assembler::register::{RAX, RCX};

/// Assembles the first sequence for `long` or `double`, and the second otherwise.
macro_rules! by_width {
    ($compiler:expr, $kind:expr, [$($wide:tt)*], [$($narrow:tt)*]) => {
        if $kind.is_wide() { emit!($compiler.assembler; $($wide)*) } else { emit!($compiler.assembler; $($narrow)*) }
    };
}

impl Compiler<'_> {
    pub(super) fn integer_binary(&mut self, operator: BinaryOp, kind: Kind) {
        let right = self.pop_into(RCX, operator.right_kind(kind));
        self.pop_into(RAX, kind);
        match operator {
            BinaryOp::Add => by_width!(self, kind, [add rax, rcx], [add eax, ecx]),
            BinaryOp::Subtract => by_width!(self, kind, [sub rax, rcx], [sub eax, ecx]),
            BinaryOp::Multiply => by_width!(self, kind, [imul rax, rcx], [imul eax, ecx]),
            BinaryOp::And => by_width!(self, kind, [and rax, rcx], [and eax, ecx]),
            BinaryOp::Or => by_width!(self, kind, [or rax, rcx], [or eax, ecx]),
            BinaryOp::Xor => by_width!(self, kind, [xor rax, rcx], [xor eax, ecx]),
            BinaryOp::ShiftLeft => by_width!(self, kind, [shl rax, cl], [shl eax, cl]),
            BinaryOp::ShiftRight => by_width!(self, kind, [sar rax, cl], [sar eax, cl]),
            BinaryOp::UnsignedShiftRight => by_width!(self, kind, [shr rax, cl], [shr eax, cl]),
            BinaryOp::Divide => self.divide(kind, right),
            BinaryOp::Remainder => {
                self.divide(kind, right);
                emit!(self.assembler; mov rax, rdx);
            }
        }
        self.push_result(kind);
    }

    /// Leaves the quotient in `rax` and the remainder in `rdx`.
    fn divide(&mut self, kind: Kind, divisor: Operand) {
        if !matches!(divisor.place, Place::Constant(value) if value != 0 && value != -1) {
            let by_zero = self.cold_path(ColdCall::Throw(Helper::ThrowDivisionByZero.stub()));
            by_width!(self, kind, [test rcx, rcx; jz =>by_zero; cmp rcx, -1], [test ecx, ecx; jz =>by_zero; cmp ecx, -1]);
            // The processor traps on MIN / -1, where Java wraps: x / -1 = -x / 1.
            emit!(self.assembler; jne BYTE >divide; neg rax; neg rcx; divide:);
        }
        by_width!(self, kind, [cqo; idiv rcx], [cdq; idiv ecx]);
    }

    fn pop_floats(&mut self, kind: Kind) {
        self.pop_into_float(1, kind);
        self.pop_into_float(0, kind);
    }

    pub(super) fn float_binary(&mut self, operator: BinaryOp, kind: Kind) {
        self.pop_floats(kind);
        match operator {
            BinaryOp::Add => by_width!(self, kind, [addsd xmm0, xmm1], [addss xmm0, xmm1]),
            BinaryOp::Subtract => by_width!(self, kind, [subsd xmm0, xmm1], [subss xmm0, xmm1]),
            BinaryOp::Multiply => by_width!(self, kind, [mulsd xmm0, xmm1], [mulss xmm0, xmm1]),
            BinaryOp::Divide => by_width!(self, kind, [divsd xmm0, xmm1], [divss xmm0, xmm1]),
            BinaryOp::Remainder => {
                let leaf = if kind.is_wide() { Leaf::DoubleRemainder } else { Leaf::FloatRemainder };
                self.spill(Place::Rax);
                emit!(self.assembler; call QWORD [leaf.cell() as i32]);
            }
            _ => unreachable!("no instruction shifts or masks a floating-point value"),
        }
        self.push_result(kind);
    }

    pub(super) fn negate(&mut self, kind: Kind) {
        self.pop_into(RAX, kind);
        if kind.is_floating() {
            by_width!(self, kind, [btc rax, 63], [btc eax, 31]);
        } else {
            by_width!(self, kind, [neg rax], [neg eax]);
        }
        self.push(kind, Operand::at(Place::Rax));
    }

    /// Narrows `eax` to a type smaller than `int`, and leaves other types alone.
    pub(super) fn narrow(&mut self, to: BasicType) {
        match to {
            BasicType::Boolean => emit!(self.assembler; and eax, 1),
            BasicType::Byte => emit!(self.assembler; movsx eax, al),
            BasicType::Char => emit!(self.assembler; movzx eax, ax),
            BasicType::Short => emit!(self.assembler; movsx eax, ax),
            _ => {}
        }
    }

    pub(super) fn convert(&mut self, from: Kind, to: BasicType) {
        let result = to.kind().expect("no instruction converts to void");
        if from.is_floating() {
            self.pop_into_float(0, from);
        } else {
            self.pop_into(RAX, from);
        }
        self.spill_for(result);
        match (from, result) {
            (Kind::Int, Kind::Long) => emit!(self.assembler; movsxd rax, eax),
            (Kind::Int | Kind::Long, Kind::Float) => {
                by_width!(self, from, [xorps xmm0, xmm0; cvtsi2ss xmm0, rax], [xorps xmm0, xmm0; cvtsi2ss xmm0, eax]);
            }
            (Kind::Int | Kind::Long, Kind::Double) => {
                by_width!(self, from, [xorps xmm0, xmm0; cvtsi2sd xmm0, rax], [xorps xmm0, xmm0; cvtsi2sd xmm0, eax]);
            }
            (Kind::Double, Kind::Float) => emit!(self.assembler; cvtsd2ss xmm0, xmm0),
            (Kind::Float | Kind::Double, _) => {
                if from == Kind::Float {
                    emit!(self.assembler; cvtss2sd xmm0, xmm0);
                }
                if result != Kind::Double {
                    self.truncate_double(result);
                }
            }
            _ => self.narrow(to),
        }
        self.push_result(result);
    }

    /// The processor answers MIN for NaN and for anything out of range. Only MIN overflows when 1 is subtracted.
    fn truncate_double(&mut self, result: Kind) {
        by_width!(self, result, [cvttsd2si rax, xmm0; cmp rax, 1], [cvttsd2si eax, xmm0; cmp eax, 1]);
        emit!(self.assembler; jno BYTE >exact);
        self.assembler.call(if result.is_wide() { self.stubs.saturate_long } else { self.stubs.saturate_int });
        emit!(self.assembler; exact:);
    }

    pub(super) fn compare(&mut self, kind: Kind, unordered: i8) {
        if kind.is_floating() {
            self.pop_floats(kind);
            self.spill(Place::Rax);
            // Unordered reads as "below", so for the other answer compare the other way round and negate.
            if unordered < 0 {
                by_width!(self, kind, [ucomisd xmm0, xmm1], [ucomiss xmm0, xmm1]);
                emit!(self.assembler; seta al; setb cl);
            } else {
                by_width!(self, kind, [ucomisd xmm1, xmm0], [ucomiss xmm1, xmm0]);
                emit!(self.assembler; setb al; seta cl);
            }
        } else {
            self.pop_into(RCX, kind);
            self.pop_into(RAX, kind);
            emit!(self.assembler; cmp rax, rcx; setg al; setl cl);
        }
        emit!(self.assembler; sub al, cl; movsx eax, al);
        self.push_result(Kind::Int);
    }
}
