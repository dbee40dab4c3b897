//! The functions behind [`Leaf`]: code that needs nothing of the VM, and never collects or throws.
//!
//! Those that stand in for a method of the class library take its arguments, and return its result as a `long`.
//! Where the method would throw, or the case is a rare one, they return [`Leaf::REFUSED`] and leave it to the method.

mod bytes;
mod digests;
mod math;
mod numbers;
mod sorting;
mod text;

use sunda_abi::Leaf;
use sunda_abi::object::{ARRAY_DATA, ARRAY_LENGTH, CLASS};

use crate::class::Class;

/// A primitive array that compiled code has passed, or null. It stays in place for the length of the call.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
struct Array(usize);

/// An integer, for which any bits are a value.
trait Element: Copy {}
impl Element for u8 {}
impl Element for i8 {}
impl Element for u16 {}
impl Element for i16 {}
impl Element for i32 {}
impl Element for i64 {}
impl Element for u32 {}
impl Element for u64 {}

impl Array {
    /// The array's bytes, as `T`s.
    #[inline(always)]
    fn raw<T: Element>(self) -> Option<*mut [T]> {
        // SAFETY: an array that is not null has a class and a length.
        let word = |offset: i32| unsafe { *((self.0 + offset as usize) as *const u32) };
        let bytes =
            (self.0 != 0).then(|| (word(ARRAY_LENGTH) as usize) << Class::header_at(word(CLASS)).element_shift)?;
        Some(std::ptr::slice_from_raw_parts_mut((self.0 + ARRAY_DATA as usize) as *mut T, bytes / size_of::<T>()))
    }

    #[inline(always)]
    fn all<T: Element>(&self) -> Option<&[T]> {
        // SAFETY: the elements are in the heap and aligned. No leaf writes an array that it is also reading.
        self.raw().map(|elements| unsafe { &*elements })
    }

    #[inline(always)]
    fn part<T: Element>(&self, start: i32, length: i32) -> Option<&[T]> {
        self.all()?.get(usize::try_from(start).ok()?..)?.get(..usize::try_from(length).ok()?)
    }

    /// A part to write, unless the array is one of those being read.
    #[inline(always)]
    fn part_mut<T: Element>(&mut self, start: i32, length: i32, sources: &[Array]) -> Option<&mut [T]> {
        // SAFETY: as for `all`, and no other slice of this array is in use.
        let all = self.raw().filter(|_| !sources.contains(self)).map(|elements| unsafe { &mut *elements })?;
        all.get_mut(usize::try_from(start).ok()?..)?.get_mut(..usize::try_from(length).ok()?)
    }
}

/// What a leaf returns for an `int` result, or for none.
#[inline(always)]
fn answer(body: impl FnOnce() -> Option<i32>) -> i64 {
    body().map_or(Leaf::REFUSED, i64::from)
}

unsafe extern "C" fn move_references(target: *mut u8, source: *const u8, bytes: usize) {
    // SAFETY: compiled code has checked both ranges, which lie in the heap.
    unsafe {
        target.copy_from(source, bytes);
        sunda_heap::mark_cards(target as u32, bytes as u32);
    }
}

/// The address of a leaf's function.
pub(crate) fn function(leaf: Leaf) -> *const () {
    match leaf {
        Leaf::MoveMemory => libc::memmove as _,
        Leaf::MoveReferences => move_references as _,
        Leaf::FloatRemainder => math::float_remainder as _,
        Leaf::DoubleRemainder => math::double_remainder as _,
        Leaf::FloatMultiplyAdd => math::float_multiply_add as _,
        Leaf::DoubleMultiplyAdd => math::double_multiply_add as _,
        Leaf::Sin => math::sin as _,
        Leaf::Cos => math::cos as _,
        Leaf::Tan => math::tan as _,
        Leaf::Exp => math::exp as _,
        Leaf::Log => math::log as _,
        Leaf::Log10 => math::log10 as _,
        Leaf::Tanh => math::tanh as _,
        Leaf::Cbrt => math::cbrt as _,
        Leaf::Pow => math::pow as _,
        Leaf::ShouldStress => crate::jit::stress::should_fail_guard as _,
        Leaf::Mismatch => bytes::mismatch_in_memory as _,
        Leaf::CopyMemory => bytes::copy_memory as _,
        Leaf::HashCode => bytes::hash_code as _,
        Leaf::EncodeBase64 => bytes::encode_base64 as _,
        Leaf::DecodeBase64 => bytes::decode_base64 as _,
        Leaf::EqualBytes => text::equals as _,
        Leaf::CompareLatin1 => text::compare_latin1 as _,
        Leaf::CompareUtf16 => text::compare_utf16 as _,
        Leaf::FindByte => text::find_byte as _,
        Leaf::FindBytes => text::find_bytes as _,
        Leaf::FindBytesFrom => text::find_bytes_from as _,
        Leaf::CountPositives => text::count_positives as _,
        Leaf::HasNegatives => text::has_negatives as _,
        Leaf::Inflate => text::inflate as _,
        Leaf::CompressToLatin1 => text::compress::<0xff> as _,
        Leaf::CompressToAscii => text::compress::<0x7f> as _,
        Leaf::ParseDouble => text::parse_double as _,
        Leaf::SortInts => sorting::ints as _,
        Leaf::SortLongs => sorting::longs as _,
        Leaf::SortFloats => sorting::floats as _,
        Leaf::SortDoubles => sorting::doubles as _,
        Leaf::Multiply => numbers::multiply as _,
        Leaf::Square => numbers::square as _,
        Leaf::MontgomeryMultiply => numbers::montgomery_multiply as _,
        Leaf::MontgomerySquare => numbers::montgomery_square as _,
        Leaf::Crc32 => digests::crc32 as _,
        Leaf::Crc32c => digests::crc32c as _,
        Leaf::Sha1 => digests::sha1 as _,
        Leaf::Sha256 => digests::sha256 as _,
        Leaf::Sha512 => digests::sha512 as _,
    }
}
