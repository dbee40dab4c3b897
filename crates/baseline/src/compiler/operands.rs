//! The operand stack at compile time.
//!
//! Pushing a constant or a local emits nothing, and a result stays in its register, until something needs the operand
//! in its own frame slot, its *home*. At most one operand is in `rax` and one in `xmm0`. An operand that refers to
//! another slot refers to a local or to a lower operand. Moving operands changes `r11` but not the flags.

use dynasmrt::DynasmApi;
use sunda_abi::frame;
use sunda_classfile::{Instruction, Kind};

use super::Compiler;
use crate::assembler::register::{R11, RAX};

/// The registers that hold the operands of a `dup2_x2` while it rearranges them: `rcx`, `rdx`, `rsi` and `rdi`.
const SHUFFLE_REGISTERS: [u8; 4] = [1, 2, 6, 7];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// A slot of the frame: the operand's home, or one that holds the same value.
    Frame(u32),
    /// The value's bits.
    Constant(i64),
    Rax,
    Xmm0,
    /// The second slot of a `long` or `double`.
    Padding,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Operand {
    pub place: Place,
    pub not_null: bool,
}

impl Operand {
    pub fn at(place: Place) -> Operand {
        Operand { place, not_null: false }
    }
}

impl Compiler<'_> {
    /// The frame slot of the operand at a position from the bottom of the stack.
    pub(super) fn home(&self, position: usize) -> u32 {
        self.max_locals + position as u32
    }

    pub(super) fn push(&mut self, kind: Kind, operand: Operand) {
        self.stack.push(operand);
        if kind.is_wide() {
            self.stack.push(Operand::at(Place::Padding));
        }
    }

    pub(super) fn push_constant(&mut self, kind: Kind, bits: i64) {
        self.push(kind, Operand::at(Place::Constant(bits)));
    }

    /// Pushes what a template or call has left in `rax` or `xmm0`.
    pub(super) fn push_result(&mut self, kind: Kind) {
        self.push(kind, Operand::at(if kind.is_floating() { Place::Xmm0 } else { Place::Rax }));
    }

    pub(super) fn pop(&mut self, kind: Kind) -> Operand {
        let position = self.stack.len() - kind.slots() as usize;
        let operand = self.stack[position];
        self.stack.truncate(position);
        operand
    }

    /// Pops into a general register. A value of one slot is zero-extended, unless it is an `int` that stays in `rax`.
    pub(super) fn pop_into(&mut self, register: u8, kind: Kind) -> Operand {
        let operand = self.pop(kind);
        if register == RAX {
            self.spill(Place::Rax);
        }
        self.load(register, operand, kind);
        operand
    }

    /// Pops into an `xmm` register.
    pub(super) fn pop_into_float(&mut self, register: u8, kind: Kind) {
        let operand = self.pop(kind);
        if register == 0 {
            self.spill(Place::Xmm0);
        }
        self.load_float(register, operand);
    }

    /// Puts an operand's bits in a general register.
    pub(super) fn load(&mut self, register: u8, operand: Operand, kind: Kind) {
        match (operand.place, kind.is_wide()) {
            (Place::Frame(slot), wide) => self.assembler.load_frame(register, frame::slot(slot), wide),
            (Place::Constant(bits), true) => self.assembler.load_constant(register, bits as u64),
            (Place::Constant(bits), false) => self.assembler.load_constant(register, (bits as u32).into()),
            (Place::Rax, _) if register == RAX => {}
            (Place::Rax, true) => emit!(self.assembler; mov Rq(register), rax),
            (Place::Rax, false) => emit!(self.assembler; mov Rd(register), eax),
            (Place::Xmm0, true) => emit!(self.assembler; movq Rq(register), xmm0),
            (Place::Xmm0, false) => emit!(self.assembler; movd Rd(register), xmm0),
            (Place::Padding, _) => unreachable!("verified code never splits a long or double"),
        }
    }

    /// Puts an operand in an `xmm` register.
    pub(super) fn load_float(&mut self, register: u8, operand: Operand) {
        match operand.place {
            Place::Frame(slot) => emit!(self.assembler; movq Rx(register), QWORD [rbp + frame::slot(slot)]),
            Place::Xmm0 if register == 0 => {}
            Place::Xmm0 => emit!(self.assembler; movaps Rx(register), xmm0),
            _ => {
                self.load(R11, operand, Kind::Double);
                emit!(self.assembler; movq Rx(register), r11);
            }
        }
    }

    /// Copies a value to a frame slot.
    fn store(&mut self, slot: u32, place: Place) {
        let offset = frame::slot(slot);
        match place {
            Place::Padding => {}
            Place::Frame(source) if source == slot => {}
            Place::Rax => self.assembler.store_frame(offset, RAX),
            Place::Xmm0 => emit!(self.assembler; movq QWORD [rbp + offset], xmm0),
            Place::Frame(_) | Place::Constant(_) => {
                self.load(R11, Operand::at(place), Kind::Long);
                self.assembler.store_frame(offset, R11);
            }
        }
    }

    /// Sends home each operand whose place satisfies `selected`.
    fn send_home(&mut self, selected: impl Fn(Place) -> bool) {
        for position in 0..self.stack.len() {
            let (place, home) = (self.stack[position].place, self.home(position));
            if place != Place::Padding && selected(place) {
                self.store(home, place);
                self.stack[position].place = Place::Frame(home);
            }
        }
    }

    /// Makes a place free to overwrite.
    pub(super) fn spill(&mut self, overwritten: Place) {
        self.send_home(|place| place == overwritten);
    }

    /// Makes the register that a result of this kind goes in free to overwrite.
    pub(super) fn spill_for(&mut self, result: Kind) {
        self.spill(if result.is_floating() { Place::Xmm0 } else { Place::Rax });
    }

    /// Sends every operand home, where the collector and the next block expect it.
    pub(super) fn flush(&mut self) {
        self.send_home(|_| true);
    }

    pub(super) fn load_local(&mut self, kind: Kind, local: u32) {
        self.push(kind, Operand { place: Place::Frame(local), not_null: local == 0 && self.receiver_stays });
    }

    pub(super) fn store_local(&mut self, kind: Kind, local: u32) {
        let operand = self.pop(kind);
        self.spill(Place::Frame(local));
        self.store(local, operand.place);
    }

    pub(super) fn increment(&mut self, local: u32, amount: i32) {
        self.spill(Place::Frame(local));
        emit!(self.assembler; add QWORD [rbp + frame::slot(local)], amount);
    }

    /// `dup` and `dup2`. A register goes to the copy, which is used first.
    pub(super) fn duplicate(&mut self, slots: usize) {
        let copies = self.stack.len();
        self.stack.extend_from_within(copies - slots..);
        for position in copies - slots..copies {
            let (place, home) = (self.stack[position].place, self.home(position));
            if matches!(place, Place::Rax | Place::Xmm0) {
                self.store(home, place);
                self.stack[position].place = Place::Frame(home);
            }
        }
    }

    /// `swap`, and the forms of `dup` that reach under the top, which involve the top `slots` slots.
    pub(super) fn rearrange(&mut self, instruction: Instruction, slots: usize) {
        let taken = self.stack.split_off(self.stack.len() - slots);
        let mut held: Vec<_> = taken.into_iter().zip(SHUFFLE_REGISTERS).collect();
        for &(operand, register) in held.iter().filter(|(operand, _)| operand.place != Place::Padding) {
            self.load(register, operand, Kind::Long);
        }
        instruction.rearrange(&mut held);
        for (mut operand, register) in held {
            if operand.place != Place::Padding {
                let home = self.home(self.stack.len());
                self.assembler.store_frame(frame::slot(home), register);
                operand.place = Place::Frame(home);
            }
            self.stack.push(operand);
        }
    }
}
