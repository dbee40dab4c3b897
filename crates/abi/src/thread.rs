//! The per-thread state that machine code reaches through `r15`.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

/// The part of a thread that machine code reads and writes.
#[derive(Debug, Default)]
#[repr(C)]
pub struct ThreadBlock {
    /// Code calls [`Helper::Poll`](crate::Helper::Poll) when `rsp` is below this, unsigned. Another thread raises it
    /// to `usize::MAX` to ask for a safepoint, so one comparison serves as stack check and poll.
    pub stack_limit: AtomicUsize,
    /// The next free byte of this thread's zeroed allocation buffer.
    pub allocation_top: Cell<u64>,
    /// An object fits if it ends at or before this.
    pub allocation_end: Cell<u64>,
    /// The `java.lang.Thread`.
    pub current_thread: Cell<u32>,
    /// The array behind `Thread.scopedValueCache`.
    pub scoped_value_cache: Cell<u32>,
    /// Where a register-preserving helper stub leaves its result.
    pub helper_result: Cell<u64>,
    /// The `rbp` of the helper stub through which the thread last left Java code.
    pub anchor: Cell<usize>,
    /// The next free entry of the lock stack. An entry is a `u32` reference, plus one if the lock was re-entered.
    pub lock_top: Cell<usize>,
    /// The end of the lock stack.
    pub lock_limit: Cell<usize>,
    /// The argument of on-stack replacement code: see [`frame`](crate::frame).
    pub osr_buffer: Cell<usize>,
    /// Set by a helper that does not return to its caller.
    pub resume: Cell<Resume>,
}

/// Where a helper stub continues after an exception or a deoptimization.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Resume {
    /// Zero means an ordinary return.
    pub pc: usize,
    pub rsp: usize,
    pub rbp: usize,
    /// The exception, for a handler.
    pub rax: u64,
    /// `rbx`, `r12`, `r13` and `r14`.
    pub saved: [u64; 4],
    /// Words to copy to `rsp` upward before jumping: the frames that a deoptimization rebuilt.
    pub image: usize,
    pub image_words: usize,
}
