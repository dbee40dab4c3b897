//! The five invoke instructions. A call site places the arguments, and a shared stub profiles, selects and jumps.

use dynasmrt::DynasmApi;
use smallvec::SmallVec;
use sunda_classfile::{Instruction, InvokeKind, Kind, MethodDescriptor, Polymorphic};

use super::operands::{Operand, Place};
use super::{Compiler, Resolution};
use crate::assembler::register::{R11, RAX, RDI};
use crate::profile::polymorphic;
use crate::{ArgumentLocation, INTEGER_ARGUMENT_REGISTERS, locate_arguments};

impl Compiler<'_> {
    pub(super) fn invoke(&mut self, kind: InvokeKind, index: u16) {
        use Polymorphic::*;
        let types = MethodDescriptor::of(self.class.pool.call_descriptor(index));
        let form = polymorphic(self.class, kind, index);
        let mut kinds: SmallVec<[Kind; 16]> = types.argument_kinds(kind.has_receiver()).collect();
        match form {
            Some(InvokeBasic) => self.prepare_invoke_basic(&kinds),
            Some(LinkToStatic | LinkToSpecial | LinkToVirtual | LinkToInterface) => {
                kinds.pop();
                self.prepare_link_to(&kinds);
            }
            Some(LinkToNative | Adapted) | None => {
                let resolution = self.resolve(Instruction::Invoke(kind, index));
                self.prepare_resolved(&kinds, resolution, kind == InvokeKind::Dynamic || form == Some(Adapted));
            }
        }
        self.pass_cell();
        self.call_with_site(match (form, kind) {
            (Some(InvokeBasic | Adapted), _) => self.stubs.call_handle,
            (Some(LinkToVirtual | LinkToInterface), _) | (_, InvokeKind::Virtual) => self.stubs.call_virtual,
            (Some(LinkToSpecial), _) | (_, InvokeKind::Special) => self.stubs.call_special,
            (_, InvokeKind::Interface) => self.stubs.call_interface,
            (_, InvokeKind::Static | InvokeKind::Dynamic) => self.stubs.call_static,
        });
        if let Some(point) = self.resume_points.last_mut() {
            point.after_call = Some(self.assembler.offset());
        }
        if let Some(result) = types.result.kind() {
            self.push_result(result);
        }
    }

    fn prepare_resolved(&mut self, kinds: &[Kind], resolution: Resolution, has_appendix: bool) {
        self.pass_arguments(kinds);
        self.load_resolution(resolution);
        if has_appendix {
            let appendix = locate_arguments(kinds.iter().copied().chain([Kind::Reference])).last();
            emit!(self.assembler; mov r11, rax; shr r11, 32; mov r11d, [r11]);
            match appendix.map(|(_, location)| location) {
                Some(ArgumentLocation::Integer(index)) => {
                    emit!(self.assembler; mov Rd(INTEGER_ARGUMENT_REGISTERS[index]), r11d);
                }
                Some(ArgumentLocation::Stack(word)) => emit!(self.assembler; mov [rsp + 8 * word as i32], r11),
                _ => unreachable!("a reference goes in a general register or on the stack"),
            }
        }
    }

    /// The target is the receiver's `form.vmentry`.
    fn prepare_invoke_basic(&mut self, kinds: &[Kind]) {
        let offsets = self.linker.handle_offsets();
        self.pass_arguments(kinds);
        self.null_check(RDI, Operand::at(Place::Rax));
        emit!(self.assembler
            ; mov eax, [rdi + offsets.form as i32]
            ; mov eax, [rax + offsets.vmentry as i32]
            ; mov eax, [rax + offsets.member_method as i32]
        );
    }

    /// The target is the `MemberName` above the arguments.
    fn prepare_link_to(&mut self, kinds: &[Kind]) {
        let offsets = self.linker.handle_offsets();
        self.pop_into(RAX, Kind::Reference);
        emit!(self.assembler; mov eax, [rax + offsets.member_method as i32]);
        self.pass_arguments(kinds);
    }

    /// Pops the arguments into place and flushes the rest of the stack. Leaves `rax` as it is.
    fn pass_arguments(&mut self, kinds: &[Kind]) {
        let mut operands: SmallVec<[Operand; 16]> = kinds.iter().rev().map(|&kind| self.pop(kind)).collect();
        operands.reverse();
        self.flush();
        let mut arguments: SmallVec<[_; 16]> =
            operands.into_iter().zip(locate_arguments(kinds.iter().copied())).collect();
        // `xmm0` is both a place and an argument register, so it is emptied first.
        if let Some(position) = arguments.iter().position(|(operand, _)| operand.place == Place::Xmm0) {
            arguments.swap(0, position);
        }
        for (operand, (kind, location)) in arguments {
            match location {
                ArgumentLocation::Integer(index) => self.load(INTEGER_ARGUMENT_REGISTERS[index], operand, kind),
                ArgumentLocation::Float(index) => self.load_float(index as u8, operand),
                ArgumentLocation::Stack(word) => {
                    self.load(R11, operand, kind);
                    emit!(self.assembler; mov [rsp + 8 * word as i32], r11);
                }
            }
        }
    }
}
