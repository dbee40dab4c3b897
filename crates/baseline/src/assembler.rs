//! `dynasm`, with calls to fixed addresses from code that does not yet know its own.

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, VecAssembler};

/// Assembles x86-64 into an [`Assembler`].
macro_rules! emit {
    ($assembler:expr; $($code:tt)*) => {{
        let buffer = &mut $assembler.buffer;
        dynasmrt::dynasm!(buffer; .arch x64; $($code)*)
    }};
}

/// The machine's numbers for the registers that templates choose between.
pub mod register {
    pub const RAX: u8 = 0;
    pub const RCX: u8 = 1;
    pub const RDX: u8 = 2;
    pub const RSI: u8 = 6;
    pub const RDI: u8 = 7;
    pub const R10: u8 = 10;
    pub const R11: u8 = 11;
}

/// Machine code whose jumps to fixed addresses still hold those addresses.
#[derive(Clone, Debug, Default)]
pub struct Relocatable {
    bytes: Vec<u8>,
    /// The offset after each such jump.
    jump_ends: Vec<u32>,
}

impl Relocatable {
    pub fn size(&self) -> u32 {
        self.bytes.len() as u32
    }

    /// The code as it must be to run at `address`.
    pub fn place(mut self, address: u32) -> Vec<u8> {
        for end in self.jump_ends {
            let field = self.bytes[..end as usize].last_chunk_mut().expect("a jump ends with its target");
            *field = u32::from_le_bytes(*field).wrapping_sub(address + end).to_le_bytes();
        }
        self.bytes
    }
}

pub struct Assembler {
    pub buffer: VecAssembler<X64Relocation>,
    jump_ends: Vec<u32>,
}

impl Assembler {
    pub fn with_capacity(bytes: usize) -> Assembler {
        let mut buffer = VecAssembler::new(0);
        buffer.reserve_ops(bytes);
        Assembler { buffer, jump_ends: Vec::new() }
    }

    pub fn offset(&self) -> u32 {
        self.buffer.offset().0 as u32
    }

    pub fn new_label(&mut self) -> DynamicLabel {
        self.buffer.new_dynamic_label()
    }

    pub fn bind(&mut self, label: DynamicLabel) {
        self.buffer.dynamic_label(label);
    }

    pub fn call(&mut self, address: u32) {
        const CALL: u8 = 0xe8;
        self.transfer(CALL, address);
    }

    pub fn jump(&mut self, address: u32) {
        const JUMP: u8 = 0xe9;
        self.transfer(JUMP, address);
    }

    fn transfer(&mut self, opcode: u8, address: u32) {
        self.buffer.push(opcode);
        self.buffer.push_u32(address);
        self.jump_ends.push(self.offset());
    }

    /// Sets a register without touching the flags.
    pub fn load_constant(&mut self, register: u8, bits: u64) {
        match u32::try_from(bits) {
            Ok(bits) => emit!(self; mov Rd(register), bits as i32),
            Err(_) => emit!(self; mov Rq(register), QWORD bits as i64),
        }
    }

    // Frame accesses are most of the code, and most of their offsets fit one byte, which `dynasm` has to be told.

    /// Loads all of a frame word, or its low half zero-extended.
    pub fn load_frame(&mut self, register: u8, offset: i32, wide: bool) {
        match (i8::try_from(offset), wide) {
            (Ok(offset), true) => emit!(self; mov Rq(register), [BYTE rbp + offset]),
            (Ok(offset), false) => emit!(self; mov Rd(register), [BYTE rbp + offset]),
            (Err(_), true) => emit!(self; mov Rq(register), [rbp + offset]),
            (Err(_), false) => emit!(self; mov Rd(register), [rbp + offset]),
        }
    }

    /// Stores a whole word, whatever the value: a later wide load from a narrow store would stall.
    pub fn store_frame(&mut self, offset: i32, register: u8) {
        match i8::try_from(offset) {
            Ok(offset) => emit!(self; mov [BYTE rbp + offset], Rq(register)),
            Err(_) => emit!(self; mov [rbp + offset], Rq(register)),
        }
    }

    pub fn finish(self) -> Relocatable {
        Relocatable { bytes: self.buffer.finalize().expect("every label is bound"), jump_ends: self.jump_ends }
    }
}
