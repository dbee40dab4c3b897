//! The calls that machine code makes into the runtime.

use strum::VariantArray;

use crate::map::{FUNCTION_TABLE, HELPER_STUBS};

/// A runtime call that may collect, throw or walk the stack, so its return address must be a recorded site.
///
/// Arguments are integers and zero-extended references in System V order. A helper that throws does not return:
/// the unwinder continues at a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub enum Helper {
    /// `()`: `rsp` is below the stack limit. Stops at a safepoint, or throws `StackOverflowError`.
    Poll,
    /// `() -> Slot`: resolves the baseline instruction at the calling site.
    Resolve,
    /// `(class) -> object`
    NewInstance,
    /// `(array class, length) -> array`
    NewArray,
    /// `(array class, dimensions, address of the first length) -> array`. Lengths descend in 8-byte slots.
    NewMultiArray,
    /// `(class, length) -> object`, for optimized code: deoptimizes where the other forms would throw. An instance
    /// ignores `length`.
    TryAllocate,
    /// `(class)`: runs the class's static initializer, or waits for it.
    InitializeClass,
    /// `(object)`, not null. The stub holds the fast path.
    MonitorEnter,
    /// `(object)`, not null. The stub holds the fast path.
    MonitorExit,
    /// `(exception)`, not null.
    Throw,
    /// `()`
    ThrowNullPointer,
    /// `()`
    ThrowDivisionByZero,
    /// `(index, length)`
    ThrowIndexOutOfBounds,
    /// `(object, class)`
    ThrowClassCast,
    /// `(value)`
    ThrowArrayStore,
    /// `(receiver, interface)`: the receiver does not implement the interface.
    ThrowIncompatibleReceiver,
    /// `(method, address of slot 0) -> the result's bits`: the body of a native or abstract method.
    CallNative,
    /// `(profile)`: the method was invoked another [`INVOCATION_PERIOD`](crate::profile::INVOCATION_PERIOD) times.
    HotMethod,
    /// `(profile) -> code`: the site's bytecode index is a loop header. A non-zero result is on-stack replacement
    /// code, whose argument is ready in [`ThreadBlock::osr_buffer`](crate::ThreadBlock::osr_buffer).
    HotLoop,
    /// `(number of the failed speculation)`: replaces the calling optimized frame with baseline frames.
    Deoptimize,
    /// `()`: does the same for a call that has returned into invalidated code, which was patched to come here.
    ReturnToInvalid,
    /// `(method) -> entry`: compiles baseline code. Never collects or throws, so needs no site.
    Compile,
    /// `(profile, call cell, target) -> profile`: adds a context to the cell, or returns zero to have the target
    /// called as usual. Never collects or throws, so needs no site.
    NewContext,
    /// `(handle cell, handle)`: the handle is not the one in the cell. Never collects or throws, so needs no site.
    ProfileHandle,
}

impl Helper {
    /// The room for each stub.
    pub const STUB_BYTES: u32 = 512;

    /// The System V stub, which returns its result in `rax`.
    pub const fn stub(self) -> u32 {
        HELPER_STUBS.start + self as u32 * 2 * Self::STUB_BYTES
    }

    /// The stub that preserves every general and `xmm` register, and leaves its result in
    /// [`ThreadBlock::helper_result`](crate::ThreadBlock::helper_result). The collector does not see registers.
    pub const fn preserving_stub(self) -> u32 {
        self.stub() + Self::STUB_BYTES
    }

    /// The cell that holds the address of the Rust function behind the stubs.
    pub const fn cell(self) -> u32 {
        FUNCTION_TABLE.end - 8 * (self as u32 + 1)
    }
}

/// A plain C function that never collects, throws or walks the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, VariantArray)]
pub enum Leaf {
    /// `(f32, f32) -> f32`
    FloatRemainder,
    /// `(f64, f64) -> f64`
    DoubleRemainder,
    /// `(target, source, bytes)`: `memmove`.
    MoveMemory,
    /// `(target, source, bytes)`: `memmove`, and then dirties the target's cards.
    MoveReferences,
    /// `Math.fma`
    FloatMultiplyAdd,
    /// `Math.fma`
    DoubleMultiplyAdd,
    /// `Math.sin`
    Sin,
    /// `Math.cos`
    Cos,
    /// `Math.tan`
    Tan,
    /// `Math.exp`
    Exp,
    /// `Math.log`
    Log,
    /// `Math.log10`
    Log10,
    /// `Math.tanh`
    Tanh,
    /// `Math.cbrt`
    Cbrt,
    /// `Math.pow`
    Pow,
    /// `() -> i32`: one now and then, and otherwise zero.
    ShouldStress,
    // The rest stand in for a method of the class library, and may return `REFUSED`.
    Mismatch,
    CopyMemory,
    HashCode,
    EncodeBase64,
    DecodeBase64,
    EqualBytes,
    CompareLatin1,
    CompareUtf16,
    FindByte,
    FindBytes,
    FindBytesFrom,
    CountPositives,
    HasNegatives,
    Inflate,
    CompressToLatin1,
    CompressToAscii,
    ParseDouble,
    SortInts,
    SortLongs,
    SortFloats,
    SortDoubles,
    Multiply,
    Square,
    MontgomeryMultiply,
    MontgomerySquare,
    Crc32,
    Crc32c,
    Sha1,
    Sha256,
    Sha512,
}

impl Leaf {
    /// What a stand-in for a method returns, having changed nothing, when the method itself must run.
    pub const REFUSED: i64 = i64::MIN;

    /// The leaf that replaces a method of `Math`, in a class file of this version. These are the methods that HotSpot
    /// replaces with more accurate ones. The last bit often differs from the library's, so every tier uses the leaf.
    pub fn of_math_method(name: &str, major_version: u16) -> Option<Leaf> {
        const JDK_24: u16 = 68;
        Some(match name {
            "sin" => Leaf::Sin,
            "cos" => Leaf::Cos,
            "tan" => Leaf::Tan,
            "exp" => Leaf::Exp,
            "log" => Leaf::Log,
            "log10" => Leaf::Log10,
            "pow" => Leaf::Pow,
            "tanh" if major_version >= JDK_24 => Leaf::Tanh,
            "cbrt" if major_version > JDK_24 => Leaf::Cbrt,
            _ => return None,
        })
    }

    /// The cell that holds the function's address.
    pub const fn cell(self) -> u32 {
        FUNCTION_TABLE.start + 8 * self as u32
    }
}
