//! Bytes to [`Instruction`]s.

use crate::{BasicType, Bci, BinaryOp, Code, Condition, Instruction, InvokeKind, Kind, Operands, Switch};

/// Opcodes come in runs that follow these orders.
const KINDS: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Reference];
const ELEMENTS: [BasicType; 8] = {
    use BasicType::*;
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};
const CONDITIONS: [Condition; 6] = {
    use Condition::*;
    [Equal, NotEqual, Less, GreaterOrEqual, Greater, LessOrEqual]
};
const OPERATORS: [BinaryOp; 11] = {
    use BinaryOp::*;
    [Add, Subtract, Multiply, Divide, Remainder, ShiftLeft, ShiftRight, UnsignedShiftRight, And, Or, Xor]
};
/// The operand of `newarray` counts these from 4.
const PRIMITIVES: [BasicType; 8] = {
    use BasicType::*;
    [Boolean, Char, Float, Double, Byte, Short, Int, Long]
};

impl Code {
    /// The instruction at `bci` and the index after it, or `None` if the bytes there are malformed.
    #[inline]
    pub fn try_decode(&self, bci: Bci) -> Option<(Instruction, Bci)> {
        let mut decoder = Decoder { bytes: &self.bytes, bci, position: bci as usize };
        Some((decoder.instruction()?, decoder.position as Bci))
    }

    /// The instruction at `bci` of verified or trusted code, and the index after it.
    #[inline]
    pub fn decode(&self, bci: Bci) -> (Instruction, Bci) {
        self.try_decode(bci).expect("an instruction starts at this bytecode index")
    }

    /// Each instruction with its index, up to the end or the first malformed one.
    pub fn instructions(&self) -> impl Iterator<Item = (Bci, Instruction)> {
        self.instructions_between(0, self.bytes.len() as Bci)
    }

    /// Each instruction from `start` that starts before `end`.
    pub fn instructions_between(&self, start: Bci, end: Bci) -> impl Iterator<Item = (Bci, Instruction)> {
        let mut bci = start;
        std::iter::from_fn(move || {
            let (instruction, next) = (bci < end).then(|| self.try_decode(bci))??;
            Some((std::mem::replace(&mut bci, next), instruction))
        })
    }
}

impl Switch {
    /// Each key and its target, in the code's order, which is ascending in verified code.
    pub fn cases(self, code: &Code) -> impl ExactSizeIterator<Item = (i32, Bci)> + Clone {
        let (words, _) = code.bytes[self.cases as usize..].as_chunks();
        let word = move |index: u32| i32::from_be_bytes(words[index as usize]);
        (0..self.case_count).map(move |case| {
            let (key, offset) = match self.first_key {
                Some(first) => (first.wrapping_add_unsigned(case), word(case)),
                None => (word(2 * case), word(2 * case + 1)),
            };
            (key, self.bci.wrapping_add_signed(offset))
        })
    }
}

struct Decoder<'a> {
    bytes: &'a [u8],
    bci: Bci,
    position: usize,
}

impl Decoder<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let taken = *self.bytes.get(self.position..)?.first_chunk()?;
        self.position += N;
        Some(taken)
    }

    fn u8(&mut self) -> Option<u8> {
        self.take().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.take().map(u16::from_be_bytes)
    }

    fn i8(&mut self) -> Option<i32> {
        self.take().map(i8::from_be_bytes).map(i32::from)
    }

    fn i16(&mut self) -> Option<i32> {
        self.take().map(i16::from_be_bytes).map(i32::from)
    }

    fn i32(&mut self) -> Option<i32> {
        self.take().map(i32::from_be_bytes)
    }

    fn target(&mut self) -> Option<Bci> {
        Some(self.bci.wrapping_add_signed(self.i16()?))
    }

    fn wide_target(&mut self) -> Option<Bci> {
        Some(self.bci.wrapping_add_signed(self.i32()?))
    }

    fn instruction(&mut self) -> Option<Instruction> {
        use Instruction::*;
        let opcode = self.u8()?;
        let from = |first: u8| usize::from(opcode - first);
        Some(match opcode {
            0 => Nop,
            1 => Null,
            2..=8 => Int(i32::from(opcode) - 3),
            9..=10 => Long(from(9) as i64),
            11..=13 => Float(from(11) as f32),
            14..=15 => Double(from(14) as f64),
            16 => Int(self.i8()?),
            17 => Int(self.i16()?),
            18 => LoadConstant { index: self.u8()?.into(), wide: false },
            19..=20 => LoadConstant { index: self.u16()?, wide: opcode == 20 },
            21..=25 => Load { kind: KINDS[from(21)], local: self.u8()?.into() },
            26..=45 => Load { kind: KINDS[from(26) / 4], local: from(26) as u32 % 4 },
            46..=53 => ArrayLoad(ELEMENTS[from(46)]),
            54..=58 => Store { kind: KINDS[from(54)], local: self.u8()?.into() },
            59..=78 => Store { kind: KINDS[from(59) / 4], local: from(59) as u32 % 4 },
            79..=86 => ArrayStore(ELEMENTS[from(79)]),
            87..=88 => Pop { slots: opcode - 86 },
            89..=94 => Duplicate { slots: 1 + (opcode - 89) / 3, under: (opcode - 89) % 3 },
            95 => Swap,
            96..=115 => Binary(OPERATORS[from(96) / 4], KINDS[from(96) % 4]),
            116..=119 => Negate(KINDS[from(116)]),
            120..=131 => Binary(OPERATORS[5 + from(120) / 2], KINDS[from(120) % 2]),
            132 => Increment { local: self.u8()?.into(), amount: self.i8()? },
            133..=144 => {
                // Each of the four kinds converts to the other three.
                let (source, other) = (from(133) / 3, from(133) % 3);
                Convert { from: KINDS[source], to: ELEMENTS[other + usize::from(other >= source)] }
            }
            145..=147 => Convert { from: Kind::Int, to: ELEMENTS[5 + from(145)] },
            148 => Compare { kind: Kind::Long, unordered: 0 },
            149..=152 => Compare { kind: KINDS[2 + from(149) / 2], unordered: [-1, 1][from(149) % 2] },
            153..=158 => self.branch(from(153), Operands::IntWithZero)?,
            159..=164 => self.branch(from(159), Operands::Ints)?,
            165..=166 => self.branch(from(165), Operands::References)?,
            167 => Goto(self.target()?),
            170..=171 => Switch(self.switch(opcode == 170)?),
            172..=177 => Return(KINDS.get(from(172)).copied()),
            178 => GetStatic(self.u16()?),
            179 => PutStatic(self.u16()?),
            180 => GetField(self.u16()?),
            181 => PutField(self.u16()?),
            182 => Invoke(InvokeKind::Virtual, self.u16()?),
            183 => Invoke(InvokeKind::Special, self.u16()?),
            184 => Invoke(InvokeKind::Static, self.u16()?),
            185..=186 => {
                let index = self.u16()?;
                self.take::<2>()?;
                Invoke([InvokeKind::Interface, InvokeKind::Dynamic][from(185)], index)
            }
            187 => New(self.u16()?),
            188 => NewPrimitiveArray(*PRIMITIVES.get(usize::from(self.u8()?.checked_sub(4)?))?),
            189 => NewReferenceArray(self.u16()?),
            190 => ArrayLength,
            191 => Throw,
            192 => CheckCast(self.u16()?),
            193 => InstanceOf(self.u16()?),
            194 => MonitorEnter,
            195 => MonitorExit,
            196 => self.wide()?,
            197 => NewMultiArray { index: self.u16()?, dimensions: self.u8()? },
            198..=199 => self.branch(from(198), Operands::ReferenceWithNull)?,
            200 => Goto(self.wide_target()?),
            _ => return None,
        })
    }

    fn branch(&mut self, condition: usize, operands: Operands) -> Option<Instruction> {
        Some(Instruction::If { condition: CONDITIONS[condition], operands, target: self.target()? })
    }

    fn wide(&mut self) -> Option<Instruction> {
        let (opcode, local) = (usize::from(self.u8()?), self.u16()?.into());
        match opcode {
            21..=25 => Some(Instruction::Load { kind: KINDS[opcode - 21], local }),
            54..=58 => Some(Instruction::Store { kind: KINDS[opcode - 54], local }),
            132 => Some(Instruction::Increment { local, amount: self.i16()? }),
            _ => None,
        }
    }

    fn switch(&mut self, is_table: bool) -> Option<Switch> {
        self.position = self.position.next_multiple_of(4);
        let default = self.wide_target()?;
        let (first_key, case_count, case_bytes) = if is_table {
            let (low, high) = (self.i32()?, self.i32()?);
            (Some(low), (low <= high).then(|| high.abs_diff(low))?.checked_add(1)?, 4)
        } else {
            (None, u32::try_from(self.i32()?).ok()?, 8)
        };
        let cases = self.position as u32;
        self.position += case_count as usize * case_bytes;
        (self.position <= self.bytes.len()).then_some(Switch { default, case_count, first_key, bci: self.bci, cases })
    }
}
