//! C's variable arguments, which stable Rust can neither receive nor read.

/// System V's `va_list`.
#[repr(C)]
pub(crate) struct VaList {
    integer_offset: u32,
    float_offset: u32,
    overflow: *const u64,
    saved_registers: *const u8,
}

impl VaList {
    const INTEGERS_END: u32 = 6 * 8;
    const FLOATS_END: u32 = Self::INTEGERS_END + 8 * 16;

    /// The bits of the next argument, which is a `double` if `is_floating`.
    ///
    /// # Safety
    /// The caller must have passed such an argument.
    pub(crate) unsafe fn next(&mut self, is_floating: bool) -> u64 {
        let (offset, end, step) = match is_floating {
            true => (&mut self.float_offset, Self::FLOATS_END, 16),
            false => (&mut self.integer_offset, Self::INTEGERS_END, 8),
        };
        let address = if *offset < end {
            self.saved_registers.wrapping_add(std::mem::replace(offset, *offset + step) as usize).cast()
        } else {
            let following = self.overflow.wrapping_add(1);
            std::mem::replace(&mut self.overflow, following)
        };
        // SAFETY: the ABI put the argument there.
        unsafe { address.read() }
    }
}

/// The body of a naked variadic function. It calls `$target` with its own `$fixed` integer arguments and then, in
/// `$register`, a `va_list` of the rest.
macro_rules! forward_variadic {
    ($target:path, $fixed:literal, $register:literal) => {
        std::arch::naked_asm!(
            "push rbp", "mov rbp, rsp", "sub rsp, 208",
            "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
            "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
            "movaps [rsp + 48], xmm0", "movaps [rsp + 64], xmm1", "movaps [rsp + 80], xmm2", "movaps [rsp + 96], xmm3",
            "movaps [rsp + 112], xmm4", "movaps [rsp + 128], xmm5", "movaps [rsp + 144], xmm6", "movaps [rsp + 160], xmm7",
            "mov dword ptr [rsp + 176], {integer_offset}", "mov dword ptr [rsp + 180], 48",
            "lea rax, [rbp + 16]", "mov [rsp + 184], rax", "mov [rsp + 192], rsp",
            concat!("lea ", $register, ", [rsp + 176]"),
            "call {target}",
            "leave", "ret",
            integer_offset = const 8 * $fixed,
            target = sym $target,
        )
    };
}
