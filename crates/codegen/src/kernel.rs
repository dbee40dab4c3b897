//! AVX2 code for vectorized loops, since Cranelift's vectors stop at 128 bits.
//!
//! A kernel is a small function of its own. Its argument points at 8-byte words: the count of trips, the address of
//! each stream, and then the scalars. Arithmetic always uses whole registers, and only loads, stores and conversions
//! mind how many lanes are in use.
#![expect(clippy::useless_conversion, reason = "dynasm converts each register that is chosen at run time")]

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use sunda_ir::{BinaryOp, Comparison, Kernel, Kind, Reduction, Step, Storage, UnaryOp, VECTOR_BYTES};

/// `rsi`, `rdx`, `r8`-`r11` and `rax`. `rcx` counts up to zero, so these point at the streams' ends.
const STREAM_REGISTERS: [u8; Kernel::MAX_STREAMS] = [6, 2, 8, 9, 10, 11, 0];
/// `rdi`, which points at the words that the caller passed.
const ARGUMENTS: u8 = 7;
const SPARE: u8 = Kernel::REGISTERS;
const SECOND_SPARE: u8 = SPARE + 1;
/// The modes of `vroundpd`.
const ROUND_TO_NEAREST: i8 = 0;
const ROUND_DOWN: i8 = 1;
const ROUND_UP: i8 = 2;
/// The shuffle that moves elements 0 and 2 to the low end.
const EVEN_ELEMENTS: i8 = 0b1000;

macro_rules! emit {
    ($this:ident; $($code:tt)*) => { dynasm!($this.assembler ; .arch x64 ; $($code)*) };
}

struct Emitter<'a> {
    assembler: VecAssembler<X64Relocation>,
    kernel: &'a Kernel,
    registers: Vec<u8>,
}

pub fn generate(kernel: &Kernel) -> Vec<u8> {
    let registers = kernel.assign_registers().expect("the optimizer has counted the registers");
    let mut this = Emitter { assembler: VecAssembler::new(0), kernel, registers };
    this.prologue();
    emit!(this; jmp >trip; .align 32; trip:);
    (0..kernel.steps.len()).for_each(|position| this.step(position));
    this.finish_trip();
    emit!(this; add rcx, kernel.lanes as i32; jnz <trip);
    if let Some(reduction) = kernel.reduction {
        this.fold_lanes(reduction);
    }
    emit!(this; vzeroupper; ret);
    this.assembler.finalize().expect("the only label is defined")
}

impl Emitter<'_> {
    /// The bytes in a lane of this kind.
    fn width(&self, kind: Kind) -> u32 {
        (4 * kind.slots() as u32).min(VECTOR_BYTES / self.kernel.lanes)
    }

    fn prologue(&mut self) {
        let first_scalar = 1 + self.kernel.streams.len();
        let word = |scalar: usize| 8 * (first_scalar + scalar) as i32;
        for (position, &(step, kind)) in self.kernel.steps.iter().enumerate() {
            let to = self.registers[position];
            match step {
                Step::Scalar(scalar) => self.broadcast(to, self.width(kind), ARGUMENTS, word(scalar)),
                Step::Counter(scalar, increment) => {
                    // The first values are laid out in the red zone, with the increment after them.
                    emit!(self; mov eax, [rdi + word(scalar)]);
                    (0..8).for_each(|lane| emit!(self; mov [rsp + 4 * lane - 64], eax; add eax, increment));
                    emit!(self
                        ; vmovdqu Ry(to), [rsp - 64]
                        ; mov DWORD [rsp - 32], increment.wrapping_mul(self.kernel.lanes as i32)
                        ; vpbroadcastd Ry(to + 1), DWORD [rsp - 32]
                    );
                }
                _ => {}
            }
        }
        emit!(self; mov ecx, [rdi]);
        for ((stream, base), word) in self.kernel.streams.iter().zip(STREAM_REGISTERS).zip(1..) {
            emit!(self; mov Rq(base), [rdi + 8 * word]);
            if stream.advances {
                emit!(self; shl rcx, stream.storage.shift() as i8; add Rq(base), rcx; mov ecx, [rdi]);
            }
        }
        emit!(self; neg rcx);
    }

    fn broadcast(&mut self, to: u8, width: u32, base: u8, offset: i32) {
        match width {
            1 => emit!(self; vpbroadcastb Ry(to), BYTE [Rq(base) + offset]),
            2 => emit!(self; vpbroadcastw Ry(to), WORD [Rq(base) + offset]),
            4 => emit!(self; vpbroadcastd Ry(to), DWORD [Rq(base) + offset]),
            _ => emit!(self; vpbroadcastq Ry(to), QWORD [Rq(base) + offset]),
        }
    }

    fn step(&mut self, position: usize) {
        let ((step, kind), to) = (self.kernel.steps[position], self.registers[position]);
        let operands: Vec<u8> = step.operands().map(|operand| self.registers[operand]).collect();
        match step {
            Step::Scalar(_) | Step::Counter(..) => {}
            Step::Load(stream) => self.load(to, stream),
            Step::Store { stream, .. } => self.store(stream, operands[0]),
            Step::Unary(op, from) => self.unary(op, self.kernel.steps[from].1, to, operands[0]),
            Step::Binary(op, ..) => self.binary(op, kind, to, operands[0], operands[1]),
            Step::Shift(op, _, count) => self.shift(op, kind, to, operands[0], count as i8),
            Step::Compare(comparison, left, _) => {
                self.compare(comparison, self.kernel.steps[left].1, to, operands[0], operands[1]);
            }
            Step::Select(..) => emit!(self; vpblendvb Ry(to), Ry(operands[2]), Ry(operands[1]), Ry(operands[0])),
        }
    }

    fn finish_trip(&mut self) {
        if let Some(Reduction { op, accumulator, value }) = self.kernel.reduction {
            let (total, kind) = (self.registers[accumulator], self.kernel.steps[value].1);
            self.binary(op, kind, total, total, self.registers[value]);
        }
        for (position, (step, _)) in self.kernel.steps.iter().enumerate() {
            if let Step::Counter(..) = step {
                let counter = self.registers[position];
                self.binary(BinaryOp::Add, Kind::Int, counter, counter, counter + 1);
            }
        }
    }

    /// Moves the bytes of a stream's current elements to or from the low end of a register.
    fn transfer(&mut self, stream: usize, register: u8, is_store: bool) {
        let (base, shift) = (STREAM_REGISTERS[stream], self.kernel.streams[stream].storage.shift());
        macro_rules! moved {
            ($instruction:ident, $class:ident, $size:ident, $scale:tt) => {
                if is_store {
                    emit!(self; $instruction $size [Rq(base) + rcx * $scale], $class(register))
                } else {
                    emit!(self; $instruction $class(register), $size [Rq(base) + rcx * $scale])
                }
            };
        }
        match (self.kernel.lanes << shift, shift) {
            (4, _) => moved!(vmovd, Rx, DWORD, 1),
            (8, 0) => moved!(vmovq, Rx, QWORD, 1),
            (8, _) => moved!(vmovq, Rx, QWORD, 2),
            (16, 1) => moved!(vmovdqu, Rx, OWORD, 2),
            (16, _) => moved!(vmovdqu, Rx, OWORD, 4),
            (_, 0) => moved!(vmovdqu, Ry, YWORD, 1),
            (_, 1) => moved!(vmovdqu, Ry, YWORD, 2),
            (_, 2) => moved!(vmovdqu, Ry, YWORD, 4),
            _ => moved!(vmovdqu, Ry, YWORD, 8),
        }
    }

    /// Whether a stream's elements are narrower than their lanes.
    fn is_widened(&self, stream: usize) -> bool {
        let storage = self.kernel.streams[stream].storage;
        1 << storage.shift() < self.width(storage.kind())
    }

    fn load(&mut self, to: u8, stream: usize) {
        let storage = self.kernel.streams[stream].storage;
        if self.kernel.streams[stream].advances {
            self.transfer(stream, to, false);
        } else {
            self.broadcast(to, 1 << storage.shift(), STREAM_REGISTERS[stream], 0);
        }
        match storage {
            _ if !self.is_widened(stream) => {}
            Storage::Char => emit!(self; vpmovzxwd Ry(to), Rx(to)),
            Storage::Short => emit!(self; vpmovsxwd Ry(to), Rx(to)),
            _ => emit!(self; vpmovsxbd Ry(to), Rx(to)),
        }
    }

    fn store(&mut self, stream: usize, from: u8) {
        if !self.is_widened(stream) {
            return self.transfer(stream, from, true);
        }
        // Packing saturates, so the values are first brought into range.
        let is_byte = self.kernel.streams[stream].storage.shift() == 0;
        self.unary(if is_byte { UnaryOp::ToByte } else { UnaryOp::ToShort }, Kind::Int, SPARE, from);
        emit!(self; vextracti128 Rx(SECOND_SPARE), Ry(SPARE), 1; vpackssdw Rx(SPARE), Rx(SPARE), Rx(SECOND_SPARE));
        if is_byte {
            emit!(self; vpacksswb Rx(SPARE), Rx(SPARE), Rx(SPARE));
        }
        self.transfer(stream, SPARE, true);
    }

    fn unary(&mut self, op: UnaryOp, kind: Kind, to: u8, from: u8) {
        let mut shift_out = |count, back| {
            self.shift(BinaryOp::ShiftLeft, kind, to, from, count);
            self.shift(back, kind, to, to, count);
        };
        match (op, kind) {
            (UnaryOp::ToByte, _) => shift_out(24, BinaryOp::ShiftRight),
            (UnaryOp::ToShort, _) => shift_out(16, BinaryOp::ShiftRight),
            (UnaryOp::Abs, Kind::Int) => emit!(self; vpabsd Ry(to), Ry(from)),
            (UnaryOp::Abs, _) => shift_out(1, BinaryOp::UnsignedShiftRight),
            (UnaryOp::Sqrt, Kind::Float) => emit!(self; vsqrtps Ry(to), Ry(from)),
            (UnaryOp::Sqrt, _) => emit!(self; vsqrtpd Ry(to), Ry(from)),
            (UnaryOp::Negate, _) => {
                emit!(self; vpcmpeqd Ry(SPARE), Ry(SPARE), Ry(SPARE));
                self.shift(BinaryOp::ShiftLeft, kind, SPARE, SPARE, 32 * kind.slots() as i8 - 1);
                self.binary(BinaryOp::Xor, kind, to, from, SPARE);
            }
            (UnaryOp::Rint, Kind::Double) => emit!(self; vroundpd Ry(to), Ry(from), ROUND_TO_NEAREST),
            (UnaryOp::Floor, Kind::Double) => emit!(self; vroundpd Ry(to), Ry(from), ROUND_DOWN),
            (UnaryOp::Ceil, Kind::Double) => emit!(self; vroundpd Ry(to), Ry(from), ROUND_UP),
            (UnaryOp::Convert(Kind::Int), Kind::Long) => {
                emit!(self; vpshufd Ry(to), Ry(from), EVEN_ELEMENTS; vpermq Ry(to), Ry(to), EVEN_ELEMENTS);
            }
            (UnaryOp::Convert(Kind::Int), Kind::Double) => emit!(self; vcvttpd2dq Rx(to), Ry(from)),
            // Whatever does not fit becomes the least `int`, so a positive one is inverted and NaN is cleared.
            (UnaryOp::Convert(Kind::Int), Kind::Float) => emit!(self
                ; vcvttps2dq Ry(SPARE), Ry(from)
                ; vpandn Ry(SECOND_SPARE), Ry(from), Ry(SPARE)
                ; vpsrad Ry(SECOND_SPARE), Ry(SECOND_SPARE), 31
                ; vpxor Ry(SPARE), Ry(SPARE), Ry(SECOND_SPARE)
                ; vcmpeqps Ry(to), Ry(from), Ry(from)
                ; vpand Ry(to), Ry(to), Ry(SPARE)
            ),
            (UnaryOp::Convert(Kind::Long), _) => emit!(self; vpmovsxdq Ry(to), Rx(from)),
            (UnaryOp::Convert(Kind::Float), Kind::Int) => emit!(self; vcvtdq2ps Ry(to), Ry(from)),
            (UnaryOp::Convert(Kind::Float), _) => emit!(self; vcvtpd2ps Rx(to), Ry(from)),
            (UnaryOp::Convert(Kind::Double), Kind::Int) => emit!(self; vcvtdq2pd Ry(to), Rx(from)),
            (UnaryOp::Convert(Kind::Double), _) => emit!(self; vcvtps2pd Ry(to), Rx(from)),
            _ => panic!("no kernel has {op:?} of {kind:?}"),
        }
    }

    fn binary(&mut self, op: BinaryOp, kind: Kind, to: u8, left: u8, right: u8) {
        macro_rules! apply {
            ($instruction:ident) => { emit!(self; $instruction Ry(to), Ry(left), Ry(right)) };
        }
        match (op, kind, self.width(kind)) {
            (BinaryOp::And, ..) => apply!(vpand),
            (BinaryOp::Or, ..) => apply!(vpor),
            (BinaryOp::Xor, ..) => apply!(vpxor),
            (BinaryOp::Add, Kind::Float, _) => apply!(vaddps),
            (BinaryOp::Sub, Kind::Float, _) => apply!(vsubps),
            (BinaryOp::Mul, Kind::Float, _) => apply!(vmulps),
            (BinaryOp::Div, Kind::Float, _) => apply!(vdivps),
            (BinaryOp::Add, Kind::Double, _) => apply!(vaddpd),
            (BinaryOp::Sub, Kind::Double, _) => apply!(vsubpd),
            (BinaryOp::Mul, Kind::Double, _) => apply!(vmulpd),
            (BinaryOp::Div, Kind::Double, _) => apply!(vdivpd),
            (BinaryOp::Add, _, 1) => apply!(vpaddb),
            (BinaryOp::Add, _, 2) => apply!(vpaddw),
            (BinaryOp::Add, _, 4) => apply!(vpaddd),
            (BinaryOp::Add, _, 8) => apply!(vpaddq),
            (BinaryOp::Sub, _, 1) => apply!(vpsubb),
            (BinaryOp::Sub, _, 2) => apply!(vpsubw),
            (BinaryOp::Sub, _, 4) => apply!(vpsubd),
            (BinaryOp::Sub, _, 8) => apply!(vpsubq),
            (BinaryOp::Mul, _, 4) => apply!(vpmulld),
            (BinaryOp::Mul, _, 8) => self.multiply_longs(to, left, right),
            (BinaryOp::Min, Kind::Int, 4) => apply!(vpminsd),
            (BinaryOp::Max, Kind::Int, 4) => apply!(vpmaxsd),
            _ => panic!("no kernel has {op:?} of {kind:?}"),
        }
    }

    /// AVX2 multiplies only 32-bit halves: the product is `low * low + ((high * low + low * high) << 32)`.
    fn multiply_longs(&mut self, to: u8, left: u8, right: u8) {
        for (spare, high, low) in [(SPARE, left, right), (SECOND_SPARE, right, left)] {
            self.shift(BinaryOp::UnsignedShiftRight, Kind::Long, spare, high, 32);
            emit!(self; vpmuludq Ry(spare), Ry(spare), Ry(low));
        }
        emit!(self
            ; vpaddq Ry(SPARE), Ry(SPARE), Ry(SECOND_SPARE)
            ; vpsllq Ry(SPARE), Ry(SPARE), 32
            ; vpmuludq Ry(to), Ry(left), Ry(right)
            ; vpaddq Ry(to), Ry(to), Ry(SPARE)
        );
    }

    fn shift(&mut self, op: BinaryOp, kind: Kind, to: u8, from: u8, count: i8) {
        match (op, kind.slots()) {
            (BinaryOp::ShiftLeft, 1) => emit!(self; vpslld Ry(to), Ry(from), count),
            (BinaryOp::ShiftLeft, _) => emit!(self; vpsllq Ry(to), Ry(from), count),
            (BinaryOp::UnsignedShiftRight, 1) => emit!(self; vpsrld Ry(to), Ry(from), count),
            // `vpsrlq`, which dynasm 5.1 encodes for 128 bits whatever registers it is given.
            (BinaryOp::UnsignedShiftRight, _) => {
                let prefix = [0xc4, 0xe1 ^ (from >> 3) << 5, (!to & 0xf) << 3 | 0b101];
                self.assembler.extend(prefix.into_iter().chain([0x73, 0xd0 | from & 7, count as u8]));
            }
            (BinaryOp::ShiftRight, 1) => emit!(self; vpsrad Ry(to), Ry(from), count),
            _ => panic!("no kernel has {op:?} of {kind:?}"),
        }
    }

    fn compare(&mut self, comparison: Comparison, kind: Kind, to: u8, left: u8, right: u8) {
        match (comparison, kind) {
            (Comparison::Equal, Kind::Int) => emit!(self; vpcmpeqd Ry(to), Ry(left), Ry(right)),
            (Comparison::Equal, Kind::Long) => emit!(self; vpcmpeqq Ry(to), Ry(left), Ry(right)),
            (Comparison::Less, Kind::Int) => emit!(self; vpcmpgtd Ry(to), Ry(right), Ry(left)),
            (Comparison::Less, Kind::Long) => emit!(self; vpcmpgtq Ry(to), Ry(right), Ry(left)),
            (Comparison::Equal, Kind::Float) => emit!(self; vcmpeqps Ry(to), Ry(left), Ry(right)),
            (Comparison::Equal, Kind::Double) => emit!(self; vcmpeqpd Ry(to), Ry(left), Ry(right)),
            (Comparison::Less, Kind::Float) => emit!(self; vcmpltps Ry(to), Ry(left), Ry(right)),
            (Comparison::Less, Kind::Double) => emit!(self; vcmpltpd Ry(to), Ry(left), Ry(right)),
            (Comparison::LessOrEqual, Kind::Float) => emit!(self; vcmpleps Ry(to), Ry(left), Ry(right)),
            (Comparison::LessOrEqual, Kind::Double) => emit!(self; vcmplepd Ry(to), Ry(left), Ry(right)),
            _ => panic!("no kernel has {comparison:?} of {kind:?}"),
        }
    }

    /// Folds the upper half of the accumulator into the lower until one lane is left, and returns that.
    fn fold_lanes(&mut self, Reduction { op, accumulator, value }: Reduction) {
        let (total, kind) = (self.registers[accumulator], self.kernel.steps[value].1);
        let mut half = self.kernel.lanes * self.width(kind) / 2;
        while half >= self.width(kind) {
            match half {
                16 => emit!(self; vextracti128 Rx(SPARE), Ry(total), 1),
                _ => emit!(self; vpsrldq Rx(SPARE), Rx(total), half as i8),
            }
            self.binary(op, kind, total, total, SPARE);
            half /= 2;
        }
        emit!(self; vmovq rax, Rx(total));
    }
}
