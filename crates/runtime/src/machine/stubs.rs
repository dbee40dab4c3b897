//! The stubs through which Java code enters the runtime.
//!
//! A helper stub builds a frame, saves the callee-saved registers where the unwinder finds them, publishes the frame
//! as the thread's anchor and calls Rust. Exceptions never unwind Rust: a helper that throws fills in
//! [`ThreadBlock::resume`] and returns, and the stub makes the jump.
#![expect(clippy::useless_conversion, reason = "dynasm converts each register that is chosen at run time")]

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use strum::VariantArray;
use sunda_abi::object::{CONTENDED, LOCKED, MARK};
use sunda_abi::{Helper, Resume, ThreadBlock, offset};

use super::CodeHeap;

type Assembler = VecAssembler<X64Relocation>;

/// `rax`, `rcx`, `rdx`, `rsi`, `rdi` and `r8`-`r11`: what a C function may change.
const SCRATCH_REGISTERS: [u8; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
const VECTOR_REGISTERS: u8 = 16;

/// The size of the code that [`compile_thunk`] returns.
pub(crate) const THUNK_BYTES: usize = 10;

/// The callee-saved registers as they were when Java code called the stub whose frame is at `anchor`.
///
/// # Safety
/// `anchor` must be the `rbp` of a live helper stub.
pub(crate) unsafe fn saved_registers(anchor: usize) -> [u64; 4] {
    // SAFETY: every stub pushes these four words just below its `rbp`.
    unsafe { *((anchor - 32) as *const [u64; 4]) }
}

/// What `rax` and `xmm0` held when Java code called the stub whose frame is at `anchor`.
///
/// # Safety
/// `anchor` must be the `rbp` of a live register-preserving stub.
pub(crate) unsafe fn preserved_results(anchor: usize) -> (u64, u64) {
    let scratch = anchor - 32;
    let vectors = scratch - 8 * SCRATCH_REGISTERS.len() - 16 * usize::from(VECTOR_REGISTERS);
    // SAFETY: `save_scratch_registers` pushes `rax` first, and puts `xmm0` lowest.
    unsafe { (*((scratch - 8) as *const u64), *(vectors as *const u64)) }
}

/// Writes both stubs of every helper, and returns the address of the stub that compiles a method on its first call.
pub(crate) fn generate(code: &CodeHeap) -> u32 {
    for &helper in Helper::VARIANTS {
        for (address, preserving) in [(helper.stub(), false), (helper.preserving_stub(), true)] {
            let bytes = assemble(address, |assembler| helper_stub(assembler, helper, preserving));
            assert!(bytes.len() <= Helper::STUB_BYTES as usize);
            code.write(address, &bytes);
        }
    }
    install(code, compile_stub)
}

/// Writes code that throws the exception in `rax` from its caller.
pub(crate) fn generate_rethrow(code: &CodeHeap) -> u32 {
    install(code, |assembler| {
        dynasm!(assembler ; .arch x64 ; mov edi, eax ; mov eax, Helper::Throw.stub() as i32 ; jmp rax);
    })
}

fn install(code: &CodeHeap, emit: fn(&mut Assembler)) -> u32 {
    let address = code.allocate(Helper::STUB_BYTES as usize);
    code.write(address, &assemble(address, emit));
    address
}

/// A method's first entry, placed at `address`: `mov eax, method; jmp compile_stub`.
pub(crate) fn compile_thunk(address: u32, method: u32, compile_stub: u32) -> [u8; THUNK_BYTES] {
    let mut bytes = [0xb8, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
    bytes[1..5].copy_from_slice(&method.to_le_bytes());
    bytes[6..].copy_from_slice(&compile_stub.wrapping_sub(address + THUNK_BYTES as u32).to_le_bytes());
    bytes
}

fn assemble(address: u32, emit: impl FnOnce(&mut Assembler)) -> Vec<u8> {
    let mut assembler = Assembler::new(address as usize);
    emit(&mut assembler);
    assembler.finalize().expect("every label of a stub is defined")
}

/// Compiles the method in `eax` and jumps to it, with the caller's arguments untouched.
fn compile_stub(assembler: &mut Assembler) {
    dynasm!(assembler
        ; .arch x64
        ; push rdi
        ; mov edi, eax
        ; mov eax, Helper::Compile.preserving_stub() as i32
        ; call rax
        ; pop rdi
        ; jmp QWORD [r15 + offset!(ThreadBlock, helper_result)]
    );
}

fn helper_stub(assembler: &mut Assembler, helper: Helper, preserving: bool) {
    match helper {
        Helper::MonitorEnter => fast_path(assembler, enter_uncontended),
        Helper::MonitorExit => fast_path(assembler, exit_uncontended),
        _ => {}
    }
    dynasm!(assembler
        ; .arch x64
        ; push rbp
        ; mov rbp, rsp
        ; push r14
        ; push r13
        ; push r12
        ; push rbx
    );
    if preserving {
        save_scratch_registers(assembler);
    }
    dynasm!(assembler
        ; .arch x64
        ; and rsp, -16
        ; mov [r15 + offset!(ThreadBlock, anchor)], rbp
        ; call QWORD [DWORD helper.cell() as i32]
        ; cmp QWORD [r15 + offset!(ThreadBlock, resume) + offset!(Resume, pc)], 0
        ; jne >resume
    );
    if preserving {
        dynasm!(assembler ; .arch x64 ; mov [r15 + offset!(ThreadBlock, helper_result)], rax);
        restore_scratch_registers(assembler);
    }
    dynasm!(assembler ; .arch x64 ; leave ; ret ; resume:);
    resume(assembler);
}

fn save_scratch_registers(assembler: &mut Assembler) {
    for register in SCRATCH_REGISTERS {
        dynasm!(assembler ; .arch x64 ; push Rq(register));
    }
    dynasm!(assembler ; .arch x64 ; sub rsp, 16 * i32::from(VECTOR_REGISTERS) ; lea rax, [rsp + 128]);
    for register in 0..VECTOR_REGISTERS {
        dynasm!(assembler ; .arch x64 ; movups [BYTE rax + (16 * i32::from(register) - 128) as i8], Rx(register));
    }
}

fn restore_scratch_registers(assembler: &mut Assembler) {
    let pushed = 8 * (4 + SCRATCH_REGISTERS.len() as i32);
    dynasm!(assembler ; .arch x64 ; lea rax, [rbp - pushed - 128]);
    for register in 0..VECTOR_REGISTERS {
        dynasm!(assembler ; .arch x64 ; movups Rx(register), [BYTE rax + (16 * i32::from(register) - 128) as i8]);
    }
    dynasm!(assembler ; .arch x64 ; lea rsp, [rbp - pushed]);
    for register in SCRATCH_REGISTERS.into_iter().rev() {
        dynasm!(assembler ; .arch x64 ; pop Rq(register));
    }
}

/// Continues where [`ThreadBlock::resume`] says. `rsp` moves first, so that a signal cannot overwrite the image.
fn resume(assembler: &mut Assembler) {
    dynasm!(assembler
        ; .arch x64
        ; lea rdx, [r15 + offset!(ThreadBlock, resume)]
        ; mov rsp, [BYTE rdx + offset!(Resume, rsp) as i8]
        ; mov rcx, [BYTE rdx + offset!(Resume, image_words) as i8]
        ; test ecx, ecx
        ; jz >copied
        ; mov rsi, [BYTE rdx + offset!(Resume, image) as i8]
        ; mov rdi, rsp
        ; rep movsq
        ; copied:
        ; mov rbp, [BYTE rdx + offset!(Resume, rbp) as i8]
        ; mov rax, [BYTE rdx + offset!(Resume, rax) as i8]
        ; mov rbx, [BYTE rdx + offset!(Resume, saved) as i8]
        ; mov r12, [BYTE rdx + offset!(Resume, saved) as i8 + 8]
        ; mov r13, [BYTE rdx + offset!(Resume, saved) as i8 + 16]
        ; mov r14, [BYTE rdx + offset!(Resume, saved) as i8 + 24]
        ; movq xmm0, rax
        ; mov rsi, [BYTE rdx + offset!(Resume, pc) as i8]
        ; mov [BYTE rdx + offset!(sunda_abi::Resume, pc) as i8], rcx
        ; jmp rsi
    );
}

/// Wraps `attempt`, which may use `rax` and `rdx`, and falls through on success or jumps to `>slow`.
fn fast_path(assembler: &mut Assembler, attempt: fn(&mut Assembler)) {
    dynasm!(assembler ; .arch x64 ; push rax ; push rdx);
    attempt(assembler);
    dynasm!(assembler ; .arch x64 ; pop rdx ; pop rax ; ret ; slow: ; pop rdx ; pop rax);
}

/// Takes a free lock, or re-enters the one that this thread took last.
fn enter_uncontended(assembler: &mut Assembler) {
    dynasm!(assembler
        ; .arch x64
        ; mov rdx, [r15 + offset!(ThreadBlock, lock_top)]
        ; cmp rdx, [r15 + offset!(ThreadBlock, lock_limit)]
        ; jae >slow
        ; mov eax, [rdx - 4]
        ; and eax, -2
        ; cmp eax, edi
        ; lea eax, [rdi + 1]
        ; je >record
        ; lock bts DWORD [rdi + MARK], LOCKED.trailing_zeros() as i8
        ; jc >slow
        ; mov eax, edi
        ; record:
        ; mov [rdx], eax
        ; add rdx, 4
        ; mov [r15 + offset!(ThreadBlock, lock_top)], rdx
    );
}

/// Releases the lock that this thread took last, if nobody is parked on it.
fn exit_uncontended(assembler: &mut Assembler) {
    dynasm!(assembler
        ; .arch x64
        ; mov rdx, [r15 + offset!(ThreadBlock, lock_top)]
        ; mov eax, [rdx - 4]
        ; xor eax, edi
        ; cmp eax, 1
        ; je >forget
        ; ja >slow
        ; mov eax, [rdi + MARK]
        ; test al, CONTENDED as i8
        ; jnz >slow
        ; lea edx, [rax - LOCKED as i32]
        ; lock cmpxchg [rdi + MARK], edx
        ; jne >slow
        ; forget:
        ; sub QWORD [r15 + offset!(ThreadBlock, lock_top)], 4
    );
}
