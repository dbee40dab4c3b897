//! Calls from Rust to a System V function whose signature is known only at run time: a Java method or a C function.

use std::mem::offset_of;

use smallvec::SmallVec;
use sunda_abi::ThreadBlock;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// The arguments of one call, sorted into registers and stack as they are pushed.
#[derive(Default)]
pub struct MachineCall {
    pub registers: Registers,
    integer_count: usize,
    float_count: usize,
    pub stack: SmallVec<[u64; 8]>,
}

/// The argument registers in order. After a call, the first two of each kind are the results: `rax` and `rdx`, and
/// `xmm0` and `xmm1`.
#[derive(Default)]
#[repr(C)]
pub struct Registers {
    pub integers: [u64; INTEGER_REGISTERS],
    pub floats: [u64; FLOAT_REGISTERS],
}

impl MachineCall {
    pub fn push_integer(&mut self, bits: u64) {
        match self.registers.integers.get_mut(self.integer_count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        self.integer_count += 1;
    }

    pub fn push_float(&mut self, bits: u64) {
        match self.registers.floats.get_mut(self.float_count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        self.float_count += 1;
    }

    /// Makes the call with `thread` in `r15`, and returns `rax` and `xmm0`.
    ///
    /// # Safety
    /// `function` must be code that takes the pushed arguments.
    pub unsafe fn invoke(&mut self, function: usize, thread: &ThreadBlock) -> (u64, u64) {
        // SAFETY: the caller vouches for the function, and the stack words are those of `self.stack`.
        unsafe { trampoline(&mut self.registers, function, self.stack.as_ptr(), self.stack.len(), thread) };
        (self.registers.integers[0], self.registers.floats[0])
    }
}

/// Restores every callee-saved register from its own frame, so the unwinder can resume at its return address knowing
/// only `rbp`.
#[unsafe(naked)]
unsafe extern "C" fn trampoline(
    registers: &mut Registers,
    function: usize,
    stack: *const u64,
    stack_words: usize,
    thread: &ThreadBlock,
) {
    std::arch::naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        "push rbx", "push r12", "push r13", "push r14", "push r15", "push rdi",
        "mov r15, r8",
        "mov r11, rsi",
        "test cl, 1",
        "jz 2f",
        "push rax",
        "2:",
        "jrcxz 3f",
        "push qword ptr [rdx + rcx * 8 - 8]",
        "dec rcx",
        "jmp 2b",
        "3:",
        "movq xmm0, [rdi + {floats}]", "movq xmm1, [rdi + {floats} + 8]",
        "movq xmm2, [rdi + {floats} + 16]", "movq xmm3, [rdi + {floats} + 24]",
        "movq xmm4, [rdi + {floats} + 32]", "movq xmm5, [rdi + {floats} + 40]",
        "movq xmm6, [rdi + {floats} + 48]", "movq xmm7, [rdi + {floats} + 56]",
        "mov rsi, [rdi + 8]", "mov rdx, [rdi + 16]", "mov rcx, [rdi + 24]",
        "mov r8, [rdi + 32]", "mov r9, [rdi + 40]", "mov rdi, [rdi]",
        // A variadic callee reads the number of vector arguments from `al`.
        "mov eax, 8",
        "call r11",
        "lea rsp, [rbp - 48]",
        "pop rdi",
        "mov [rdi], rax", "mov [rdi + 8], rdx",
        "movq [rdi + {floats}], xmm0", "movq [rdi + {floats} + 8], xmm1",
        "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp",
        "ret",
        floats = const offset_of!(Registers, floats),
    )
}
