//! Entering and leaving a method.

use dynasmrt::DynasmApi;
use sunda_abi::profile::{INVOCATION_PERIOD, ProfileHeader};
use sunda_abi::{Helper, frame, offset};
use sunda_classfile::{BasicType, Kind};

use super::Compiler;
use super::operands::{Operand, Place};
use crate::assembler::register::{R10, RAX, RDI};
use crate::{ArgumentLocation, INTEGER_ARGUMENT_REGISTERS, locate_arguments};

/// The offset from `rbp` of the first stack argument: above the caller's `rbp` and the return address.
const INCOMING_ARGUMENTS: i32 = 16;

impl Compiler<'_> {
    /// Builds the frame, counts the invocation and locks. Returns the offset of the profiled entry.
    pub(super) fn prologue(&mut self) -> u32 {
        let is_synchronized = self.method.flags.is_synchronized();
        let profile = self.linker.profile();
        self.assembler.load_constant(R10, profile.into());
        let profiled_entry = self.assembler.offset();

        // A large frame grows in steps, each checked. The arguments always fit in the first.
        let mut size = self.frame_size.min(frame::UNCHECKED_FRAME_BYTES);
        emit!(self.assembler; push rbp; mov rbp, rsp; sub rsp, size as i32; mov [rbp + frame::PROFILE], r10);
        if is_synchronized {
            emit!(self.assembler; mov QWORD [rbp + frame::LOCKED_OBJECT], 0);
        }
        self.store_arguments();
        self.poll();
        while size < self.frame_size {
            let step = (self.frame_size - size).min(frame::UNCHECKED_FRAME_BYTES);
            emit!(self.assembler; sub rsp, step as i32);
            self.poll();
            size += step;
        }

        self.count_heat(offset!(ProfileHeader, invocations), INVOCATION_PERIOD, Some(Helper::HotMethod));
        if is_synchronized {
            self.load_lock();
            self.call_with_site(Helper::MonitorEnter.stub());
            self.load_lock();
            self.assembler.store_frame(frame::LOCKED_OBJECT, RDI);
        }
        profiled_entry
    }

    fn store_arguments(&mut self) {
        let types = self.method.types();
        let mut local = 0;
        for (kind, location) in locate_arguments(types.argument_kinds(!self.method.flags.is_static())) {
            let slot = frame::slot(local);
            match location {
                ArgumentLocation::Integer(index) => self.assembler.store_frame(slot, INTEGER_ARGUMENT_REGISTERS[index]),
                ArgumentLocation::Float(index) => emit!(self.assembler; movq QWORD [rbp + slot], Rx(index as u8)),
                ArgumentLocation::Stack(word) => {
                    self.assembler.load_frame(RAX, INCOMING_ARGUMENTS + 8 * word as i32, kind.is_wide());
                    self.assembler.store_frame(slot, RAX);
                }
            }
            local += kind.slots();
        }
    }

    /// Puts the object that a synchronized method locks in `rdi`.
    fn load_lock(&mut self) {
        if self.method.flags.is_static() {
            let mirror = self.linker.holder_mirror();
            self.assembler.load_constant(RDI, mirror.into());
        } else {
            self.assembler.load_frame(RDI, frame::slot(0), false);
        }
    }

    /// The body of a native or abstract method.
    pub(super) fn native_body(&mut self) {
        let header = self.linker.method_header();
        emit!(self.assembler; mov edi, header as i32; lea rsi, [rbp + frame::slot(0)]);
        self.call_with_site(Helper::CallNative.stub());
        let result = self.method.types().result;
        match result {
            // To C, any byte but zero is true.
            BasicType::Boolean => emit!(self.assembler; test al, al; setnz al),
            BasicType::Reference => emit!(self.assembler; mov eax, eax),
            _ => {}
        }
        if let Some(kind) = result.kind() {
            self.push(kind, Operand::at(Place::Rax));
        }
        self.return_from_method(result.kind());
    }

    pub(super) fn return_from_method(&mut self, kind: Option<Kind>) {
        if self.method.flags.is_synchronized() {
            self.flush();
            // Should the unlock throw, the unwinder must not try it again.
            self.assembler.load_frame(RDI, frame::LOCKED_OBJECT, false);
            emit!(self.assembler; mov QWORD [rbp + frame::LOCKED_OBJECT], 0);
            self.call_with_site(Helper::MonitorExit.stub());
        }
        if let Some(kind) = kind {
            let result = self.pop(kind);
            if kind.is_floating() {
                self.load_float(0, result);
            } else {
                self.load(RAX, result, kind);
            }
            if kind == Kind::Int {
                self.narrow(self.method.types().result);
            }
        }
        emit!(self.assembler; leave; ret);
    }
}
