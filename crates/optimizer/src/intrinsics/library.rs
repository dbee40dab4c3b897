//! The library's inner loops that a leaf function runs faster: text, hashing, sorting, big numbers and digests.
//!
//! The leaf takes the method's arguments and checks them itself. If it refuses, the method runs after all.

use sunda_abi::Leaf;
use sunda_abi::object::ARRAY_DATA;
use sunda_ir::{
    Access, BinaryOp, Comparison, Kind, MemoryOrder, NodeId, Op, Reason, Speculation, Storage, Type, UnaryOp, Writes,
};

use super::{DECLINED, Expander, Expansion, short_text};
use crate::MethodInfo;
use crate::builder::Address;
use crate::call::Arguments;

const REFUSAL_PROBABILITY: f32 = 1e-4;
/// How many arguments a leaf takes at most. Any more are of no use to it.
const MOST_ARGUMENTS: usize = 6;

/// The leaf for a method, and what it writes.
pub(super) fn leaf_for(method: &MethodInfo<'_>) -> Option<(Leaf, Writes)> {
    use Storage::{Byte, Char, Double, Float, Int, Long};
    use Writes::{Mutable, Nothing};
    let elements = |storage| Writes::Only(Access::element(storage).location);
    let parameters = method.method.descriptor.split([')', '(']).nth(1)?;
    Some(match (&*method.class_file.name, &*method.method.name, parameters) {
        ("jdk/internal/misc/Unsafe", "copyMemory0", _) => (Leaf::CopyMemory, Mutable),
        ("jdk/internal/util/ArraysSupport", "vectorizedMismatch", _) => (Leaf::Mismatch, Nothing),
        ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", _) => (Leaf::HashCode, Nothing),
        ("java/lang/StringLatin1" | "java/lang/StringUTF16", "equals", "[B[B") => (Leaf::EqualBytes, Nothing),
        ("java/lang/StringLatin1", "compareTo", "[B[B") => (Leaf::CompareLatin1, Nothing),
        ("java/lang/StringUTF16", "compareTo", "[B[B") => (Leaf::CompareUtf16, Nothing),
        ("java/lang/StringLatin1", "indexOfChar", "[BIII") => (Leaf::FindByte, Nothing),
        ("java/lang/StringLatin1", "indexOf", "[B[B") => (Leaf::FindBytes, Nothing),
        ("java/lang/StringLatin1", "indexOf", "[BI[BII") => (Leaf::FindBytesFrom, Nothing),
        ("java/lang/StringCoding", "countPositives", "[BII") => (Leaf::CountPositives, Nothing),
        ("java/lang/StringCoding", "hasNegatives", "[BII") => (Leaf::HasNegatives, Nothing),
        ("java/lang/StringLatin1", "inflate", "[BI[CII") => (Leaf::Inflate, elements(Char)),
        ("java/lang/StringLatin1", "inflate", "[BI[BII") => (Leaf::Inflate, elements(Byte)),
        ("java/lang/StringUTF16", "compress", "[CI[BII" | "[BI[BII")
        | ("java/lang/StringCoding", "implEncodeISOArray", "[BI[BII")
        | ("sun/nio/cs/ISO_8859_1$Encoder", "implEncodeISOArray", "[CI[BII") => {
            (Leaf::CompressToLatin1, elements(Byte))
        }
        ("java/lang/StringCoding", "implEncodeAsciiArray", "[CI[BII") => (Leaf::CompressToAscii, elements(Byte)),
        ("java/util/Base64$Encoder", "encodeBlock", "[BII[BIZ") => (Leaf::EncodeBase64, elements(Byte)),
        ("java/util/Base64$Decoder", "decodeBlock", "[BII[BIZZ") => (Leaf::DecodeBase64, elements(Byte)),
        ("jdk/internal/math/FloatingDecimal", "parseDouble", "Ljava/lang/String;") => (Leaf::ParseDouble, Nothing),
        ("java/util/DualPivotQuicksort", "sort", _) => {
            match parameters.strip_prefix("Ljava/util/DualPivotQuicksort$Sorter;")? {
                "[IIII" => (Leaf::SortInts, elements(Int)),
                "[JIII" => (Leaf::SortLongs, elements(Long)),
                "[FIII" => (Leaf::SortFloats, elements(Float)),
                "[DIII" => (Leaf::SortDoubles, elements(Double)),
                _ => return None,
            }
        }
        ("java/math/BigInteger", "implMultiplyToLen", "[II[II[I") => (Leaf::Multiply, elements(Int)),
        ("java/math/BigInteger", "implSquareToLen", "[II[II") => (Leaf::Square, elements(Int)),
        ("java/math/BigInteger", "implMontgomeryMultiply", "[I[I[IIJ[I") => (Leaf::MontgomeryMultiply, elements(Int)),
        ("java/math/BigInteger", "implMontgomerySquare", "[I[IIJ[I") => (Leaf::MontgomerySquare, elements(Int)),
        ("java/util/zip/CRC32", "updateBytes0", "I[BII") => (Leaf::Crc32, Nothing),
        ("java/util/zip/CRC32C", "updateBytes", "I[BII") => (Leaf::Crc32c, Nothing),
        ("sun/security/provider/SHA", "implCompress0", "[BI") => (Leaf::Sha1, elements(Int)),
        ("sun/security/provider/SHA2", "implCompress0", "[BI") => (Leaf::Sha256, elements(Int)),
        ("sun/security/provider/SHA5", "implCompress0", "[BI") => (Leaf::Sha512, elements(Long)),
        _ => return None,
    })
}

pub(super) fn call_leaf(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (leaf, writes) = leaf_for(x.method)?;
    let mut arguments: Arguments = x.call.arguments.clone();
    if !x.method.method.flags.is_static() {
        // A digest's leaf needs its state, and no other needs its receiver.
        let receiver = arguments.remove(0);
        if let Some(state) = x.b.cx.boot_field(&x.method.class_file.name, "state") {
            arguments.insert(0, x.b.load(Address::field(state, receiver), MemoryOrder::Plain)?);
        }
    }
    if leaf == Leaf::ParseDouble {
        let Some(bet) = x.b.speculate(Reason::NullCheck) else { return DECLINED };
        arguments = fields_of_string(x, arguments[0], bet)?;
    }
    arguments.truncate(MOST_ARGUMENTS);
    let is_undecided = match leaf {
        Leaf::EqualBytes => short_text::equals(x),
        Leaf::CompareLatin1 => short_text::compare(x),
        _ => Some(()),
    };
    if is_undecided.is_none() {
        return Some(Expansion::Complete);
    }
    let answer = x.b.append(Op::LeafCall(leaf, writes), &arguments, Type::of(Kind::Long));
    if leaf == Leaf::CopyMemory {
        return x.give(NodeId::NONE);
    }
    let is_refused = x.b.compare_with(Comparison::Equal, answer, Leaf::REFUSED);
    let result = match x.call.result.kind() {
        // Such a method returns the last array that it was given.
        Some(Kind::Reference) => *arguments.iter().rfind(|&&it| x.b.graph.kind(it) == Kind::Reference)?,
        Some(Kind::Double) => x.b.graph.unary(UnaryOp::Reinterpret(Kind::Double), answer),
        Some(kind) => x.b.graph.unary(UnaryOp::Convert(kind), answer),
        None => NodeId::NONE,
    };
    if let Some(bet) = x.b.speculate(Reason::Intrinsic) {
        x.b.guard(is_refused, false, bet)?;
        return x.give(result);
    }
    let [refused, answered] = x.b.branch(is_refused, REFUSAL_PROBABILITY);
    x.outcomes.returns.extend(answered.map(|path| (path, result)));
    x.b.resume(refused).map(|()| Expansion::Partial)
}

/// A string's bytes, and whether they are UTF-16.
fn fields_of_string(x: &mut Expander<'_, '_>, string: NodeId, bet: Speculation) -> Option<Arguments> {
    x.b.guard_not_null(string, bet)?;
    let load = |name| {
        let field = x.b.cx.boot_field("java/lang/String", name).expect("every JDK's String has the field");
        x.b.load(Address::field(field, string), MemoryOrder::Plain)
    };
    ["value", "coder"].into_iter().map(load).collect()
}

/// A function of `Math` that is a leaf in every tier.
pub(super) fn math(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let leaf = match (Leaf::of_math_method(&x.method.method.name, x.method.class_file.major_version), x.call.result) {
        (Some(leaf), _) => leaf,
        (None, Type::Float) => Leaf::FloatMultiplyAdd,
        (None, _) => Leaf::DoubleMultiplyAdd,
    };
    let two = sunda_ir::Constant::Double(2f64.to_bits());
    if leaf == Leaf::Pow && x.b.graph.as_constant(x.argument(1)) == Some(two) {
        let square = x.b.graph.binary(BinaryOp::Mul, x.argument(0), x.argument(0));
        return x.give(square);
    }
    let value = x.b.graph.unique(Op::PureCall(leaf), &x.call.arguments, x.call.result);
    x.give(value)
}

/// `StringUTF16.getChar` and `putChar`, whose callers have checked the index.
pub(super) fn utf16_unit(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return DECLINED };
    let (array, index) = (x.argument(0), x.argument(1));
    x.b.guard_not_null(array, bet)?;
    let index = x.b.graph.unary(UnaryOp::Convert(Kind::Long), index);
    let index = x.b.graph.binary_with(BinaryOp::ShiftLeft, index, 1);
    let access = Access { offset: ARRAY_DATA, ..Access::bytes(Access::element(Storage::Byte).location, Storage::Char) };
    let address = Address { access, base: array, index };
    let value = match x.call.arguments.get(2) {
        Some(&unit) => {
            x.b.store(address, MemoryOrder::Plain, unit);
            NodeId::NONE
        }
        None => x.b.load(address, MemoryOrder::Plain)?,
    };
    x.give(value)
}
