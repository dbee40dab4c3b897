//! Fields, arrays, constants, allocation, type tests and monitors.
//!
//! The object goes in `rdi`, an index in `rsi`, and a value to store in `rcx`.

use dynasmrt::{DynasmApi, DynasmLabelApi};
use sunda_abi::map::{CARD_SHIFT, CARD_TABLE, DIRTY_CARD};
use sunda_abi::{Helper, frame, object};
use sunda_classfile::{BasicType, Constant, Instruction, Kind};

use super::operands::{Operand, Place};
use super::{ColdCall, Compiler, Resolution};
use crate::assembler::register::{RCX, RDI, RSI};

fn kind_of(value: BasicType) -> Kind {
    value.kind().expect("no field or element is void")
}

impl Compiler<'_> {
    pub(super) fn null_check(&mut self, register: u8, operand: Operand) {
        if !operand.not_null {
            let if_null = self.cold_path(ColdCall::Throw(Helper::ThrowNullPointer.stub()));
            emit!(self.assembler; test Rd(register), Rd(register); jz =>if_null);
        }
    }

    fn pop_object(&mut self) {
        let operand = self.pop_into(RDI, Kind::Reference);
        self.null_check(RDI, operand);
    }

    /// Pushes the value at `rdi + offset`.
    fn read(&mut self, value: BasicType, offset: i32) {
        self.spill_for(kind_of(value));
        match value {
            BasicType::Boolean => emit!(self.assembler; movzx eax, BYTE [rdi + offset]),
            BasicType::Byte => emit!(self.assembler; movsx eax, BYTE [rdi + offset]),
            BasicType::Char => emit!(self.assembler; movzx eax, WORD [rdi + offset]),
            BasicType::Short => emit!(self.assembler; movsx eax, WORD [rdi + offset]),
            BasicType::Long => emit!(self.assembler; mov rax, [rdi + offset]),
            BasicType::Float => emit!(self.assembler; movss xmm0, DWORD [rdi + offset]),
            BasicType::Double => emit!(self.assembler; movsd xmm0, QWORD [rdi + offset]),
            _ => emit!(self.assembler; mov eax, [rdi + offset]),
        }
        self.push_result(kind_of(value));
    }

    /// Stores `rcx` at `rdi + offset`.
    fn write(&mut self, value: BasicType, offset: i32) {
        if value == BasicType::Boolean {
            emit!(self.assembler; and ecx, 1);
        }
        match value.size_shift() {
            0 => emit!(self.assembler; mov [rdi + offset], cl),
            1 => emit!(self.assembler; mov [rdi + offset], cx),
            2 => emit!(self.assembler; mov [rdi + offset], ecx),
            _ => emit!(self.assembler; mov [rdi + offset], rcx),
        }
        if value == BasicType::Reference {
            emit!(self.assembler
                ; add edi, offset
                ; shr edi, CARD_SHIFT as i8
                ; mov BYTE [rdi + CARD_TABLE.start as i32], DIRTY_CARD as i8
            );
        }
    }

    /// Pops the object if there is one, and returns the offset from `rdi` of what the resolution names.
    fn locate(&mut self, resolution: Resolution, in_object: bool) -> i32 {
        if in_object {
            self.pop_object();
        }
        match (resolution, in_object) {
            (Resolution::Known(slot), true) => return slot.value as i32,
            (Resolution::Known(slot), false) => emit!(self.assembler; mov edi, slot.value as i32),
            (Resolution::InRax, true) => emit!(self.assembler; add edi, eax),
            (Resolution::InRax, false) => emit!(self.assembler; mov edi, eax),
        }
        0
    }

    pub(super) fn get_field(&mut self, instruction: Instruction, value: BasicType) {
        let resolution = self.resolve(instruction);
        let offset = self.locate(resolution, matches!(instruction, Instruction::GetField(_)));
        self.read(value, offset);
    }

    pub(super) fn put_field(&mut self, instruction: Instruction, value: BasicType) {
        let resolution = self.resolve(instruction);
        self.pop_into(RCX, kind_of(value));
        let offset = self.locate(resolution, matches!(instruction, Instruction::PutField(_)));
        self.write(value, offset);
        // A locked instruction fences a volatile store as `mfence` does, in less time.
        match resolution {
            Resolution::Known(slot) if slot.extra == 0 => {}
            Resolution::Known(_) => emit!(self.assembler; lock or DWORD [rsp - 8], 0),
            Resolution::InRax => emit!(self.assembler; shr rax, 32; jz BYTE >plain; lock or DWORD [rsp - 8], 0; plain:),
        }
    }

    pub(super) fn load_constant(&mut self, instruction: Instruction, index: u16) {
        match *self.class.pool.get(index) {
            Constant::Integer(value) => self.push_constant(Kind::Int, value.into()),
            Constant::Long(value) => self.push_constant(Kind::Long, value),
            Constant::Float(value) => self.push_constant(Kind::Float, value.to_bits().into()),
            Constant::Double(value) => self.push_constant(Kind::Double, value.to_bits() as i64),
            _ => self.get_field(instruction, self.class.pool.loadable_type(index).expect("the constant is loadable")),
        }
    }

    pub(super) fn array_length(&mut self) {
        self.pop_object();
        self.read(BasicType::Int, object::ARRAY_LENGTH);
    }

    /// Pops an index and an array, and checks both.
    fn pop_element(&mut self) {
        self.pop_into(RSI, Kind::Int);
        let array = self.pop_into(RDI, Kind::Reference);
        let fail = self.cold_path(ColdCall::Throw(self.stubs.throw_array_access));
        if !array.not_null {
            emit!(self.assembler; test edi, edi; jz =>fail);
        }
        emit!(self.assembler; cmp esi, [BYTE rdi + object::ARRAY_LENGTH as i8]; jae =>fail);
    }

    /// Advances `rdi` by `rsi` elements.
    fn index(&mut self, element: BasicType) {
        match element.size_shift() {
            0 => emit!(self.assembler; add edi, esi),
            1 => emit!(self.assembler; lea edi, [rdi + rsi * 2]),
            2 => emit!(self.assembler; lea edi, [rdi + rsi * 4]),
            _ => emit!(self.assembler; lea edi, [rdi + rsi * 8]),
        }
    }

    pub(super) fn array_load(&mut self, element: BasicType) {
        self.pop_element();
        self.index(element);
        self.read(element, object::ARRAY_DATA);
    }

    pub(super) fn array_store(&mut self, element: BasicType) {
        let value = self.pop_into(RCX, kind_of(element));
        self.pop_element();
        match element {
            BasicType::Reference => {
                self.spill(Place::Rax);
                self.pass_cell();
                self.call_check(self.stubs.check_array_store);
            }
            BasicType::Byte if !matches!(value.place, Place::Constant(0 | 1)) => {
                let booleans = self.linker.boolean_array_class() as i32;
                emit!(self.assembler; cmp DWORD [rdi + object::CLASS], booleans; jne BYTE >bytes; and ecx, 1; bytes:);
            }
            _ => {}
        }
        self.index(element);
        self.write(element, object::ARRAY_DATA);
    }

    /// Calls what allocates, with the resolution in `rax`, and pushes the object.
    fn allocate(&mut self, resolution: Resolution, address: u32) {
        self.flush();
        self.load_resolution(resolution);
        self.call_with_site(address);
        self.push(Kind::Reference, Operand { place: Place::Rax, not_null: true });
    }

    pub(super) fn new_instance(&mut self, instruction: Instruction) {
        let resolution = self.resolve(instruction);
        self.allocate(resolution, self.stubs.new_instance);
    }

    pub(super) fn new_array(&mut self, instruction: Instruction) {
        let resolution = self.resolve(instruction);
        self.pop_into(RSI, Kind::Int);
        self.allocate(resolution, self.stubs.new_array);
    }

    pub(super) fn new_multi_array(&mut self, instruction: Instruction, dimensions: u8) {
        let resolution = self.resolve(instruction);
        self.flush();
        self.stack.truncate(self.stack.len() - usize::from(dimensions));
        let first_length = frame::slot(self.home(self.stack.len()));
        self.locate(resolution, false);
        emit!(self.assembler; mov esi, dimensions.into(); lea rdx, [rbp + first_length]);
        self.allocate(Resolution::InRax, Helper::NewMultiArray.stub());
    }

    /// `checkcast` and `instanceof`.
    pub(super) fn test_type(&mut self, instruction: Instruction) {
        let resolution = self.resolve_unless_null(instruction);
        let operand = self.pop_into(RDI, Kind::Reference);
        self.spill(Place::Rax);
        self.load_resolution(resolution);
        self.pass_cell();
        if let Instruction::CheckCast(_) = instruction {
            self.call_check(self.stubs.check_cast);
            emit!(self.assembler; mov eax, edi);
            self.push(Kind::Reference, Operand { place: Place::Rax, ..operand });
        } else {
            self.assembler.call(self.stubs.instance_of);
            self.push_result(Kind::Int);
        }
    }

    /// Testing null must not load the class, which may be missing. The stubs do not look at it then.
    fn resolve_unless_null(&mut self, instruction: Instruction) -> Resolution {
        if let Some(slot) = self.linker.resolved(self.bci, instruction) {
            return Resolution::Known(slot);
        }
        self.flush();
        let object = frame::slot(self.home(self.stack.len() - 1));
        emit!(self.assembler; cmp DWORD [rbp + object], 0; je BYTE >null);
        self.read_slot(instruction);
        emit!(self.assembler; null:);
        Resolution::InRax
    }

    /// `athrow`, `monitorenter` and `monitorexit`.
    pub(super) fn call_on_object(&mut self, helper: Helper) {
        self.pop_object();
        if helper == Helper::Throw {
            self.stack.clear();
        }
        self.flush();
        self.call_with_site(helper.stub());
        if helper == Helper::Throw {
            emit!(self.assembler; int3);
        }
    }
}
