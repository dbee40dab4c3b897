//! The fixed layout of a baseline frame, which deoptimization writes and on-stack replacement reads.
//!
//! ```text
//! rbp + 8    return address
//! rbp        caller's rbp
//! rbp - 8    the profile being recorded into
//! rbp - 16   the object that a synchronized method has locked, zero before it has; unused in other methods
//! rbp - 24   slot 0, and downward: the locals, then the operand stack
//! rsp        outgoing stack arguments
//! ```
//!
//! A slot is 8 bytes. A `long` or `double` takes two, as in bytecode, and its value lies in the first. Of an `int`,
//! `float` or reference only the low 4 bytes count. `rsp` never moves, and baseline code leaves `rbx` and `r12`-`r14`
//! alone. A native method has the same frame, with its arguments as locals.
//!
//! On-stack replacement pops the baseline frame and jumps to code that takes one argument: the address of 8-byte
//! words holding the locked object and then each local. That code must read them before its first safepoint.

/// The offset from `rbp` of the profile.
pub const PROFILE: i32 = -8;
/// The offset from `rbp` of a synchronized method's lock.
pub const LOCKED_OBJECT: i32 = -16;

/// The offset from `rbp` of a slot. Operand `n` of the stack is slot `max_locals + n`.
pub const fn slot(index: u32) -> i32 {
    -24 - 8 * index as i32
}

/// The offset of the locked object in an on-stack replacement buffer.
pub const OSR_LOCKED_OBJECT: i32 = 0;

/// The offset of a local in an on-stack replacement buffer.
pub const fn osr_local(index: u32) -> i32 {
    8 + 8 * index as i32
}

/// The bytes of stack below [`ThreadBlock::stack_limit`](crate::ThreadBlock::stack_limit) that a frame may use before
/// it checks. A larger frame must check before it moves `rsp`.
pub const UNCHECKED_FRAME_BYTES: u32 = 32 * 1024;
