//! Comparing the `byte[]`s of two strings a word at a time, which for most strings saves the call to a leaf.
//!
//! Each function answers on the paths where it can, and goes on along the one where it cannot. No word reaches past
//! an array's last byte. One that starts before the first takes in part of the length and the zeros after it.

use sunda_abi::object::ARRAY_DATA;
use sunda_ir::{Access, BinaryOp, Comparison, Kind, MemoryOrder, NodeId, Reason, Speculation, Storage, UnaryOp};

use super::Expander;
use crate::builder::Address;

/// How often each test for an early answer is taken to go the way that most strings do.
const USUALLY: f32 = 0.8;
const WORD_BYTES: i64 = 8;

impl Expander<'_, '_> {
    fn text_lengths(&mut self, bet: Speculation) -> Option<[NodeId; 2]> {
        let arrays = [self.argument(0), self.argument(1)];
        for array in arrays {
            self.b.guard_not_null(array, bet)?;
        }
        Some(arrays.map(|array| self.b.array_length(array)))
    }

    /// Combines what the two arrays hold at `offset` bytes from an `int` index.
    fn combine_texts(&mut self, op: BinaryOp, storage: Storage, index: NodeId, offset: i64) -> Option<NodeId> {
        let index = self.b.graph.unary(UnaryOp::Convert(Kind::Long), index);
        let bytes = Access::bytes(Access::element(Storage::Byte).location, storage);
        let access = Access { offset: ARRAY_DATA + offset as i32, ..bytes };
        let [a, b] = [0, 1].map(|n| {
            let loaded = self.b.load(Address { access, base: self.argument(n), index }, MemoryOrder::Plain)?;
            Some(if storage == Storage::Byte { self.b.graph.binary_with(BinaryOp::And, loaded, 0xff) } else { loaded })
        });
        Some(self.b.graph.binary(op, a?, b?))
    }

    /// The bits in which the arrays differ, in the word that ends at an index.
    fn difference_before(&mut self, end: NodeId) -> Option<NodeId> {
        self.combine_texts(BinaryOp::Xor, Storage::Long, end, -WORD_BYTES)
    }
}

/// Answers for arrays that differ in length, or that two words cover.
pub(super) fn equals(x: &mut Expander<'_, '_>) -> Option<()> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return Some(()) };
    let [length, other_length] = x.text_lengths(bet)?;
    let is_as_long = x.b.compare(Comparison::Equal, length, other_length);
    let differ = x.b.graph.not(is_as_long);
    x.answer_if(differ, 1.0 - USUALLY, |x| Some(x.b.graph.int(0)))?;
    let is_short = x.b.compare_with(Comparison::Less, length, 2 * WORD_BYTES + 1);
    x.answer_if(is_short, USUALLY, |x| {
        let first_end = x.b.graph.binary_with(BinaryOp::Min, length, WORD_BYTES);
        let (first, last) = (x.difference_before(first_end)?, x.difference_before(length)?);
        let difference = x.b.graph.binary(BinaryOp::Or, first, last);
        Some(x.b.compare_with(Comparison::Equal, difference, 0))
    })
}

/// Answers for Latin-1 arrays that differ in their first word, or of which one ends there.
pub(super) fn compare(x: &mut Expander<'_, '_>) -> Option<()> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return Some(()) };
    let [length, other_length] = x.text_lengths(bet)?;
    let shared = x.b.graph.binary(BinaryOp::Min, length, other_length);
    let end = x.b.graph.binary_with(BinaryOp::Min, shared, WORD_BYTES);
    let (difference, graph) = (x.difference_before(end)?, &mut x.b.graph);
    // Shift counts wrap, so this drops the bytes that come before the first.
    let count = graph.binary_with(BinaryOp::Mul, end, -8);
    let difference = graph.binary(BinaryOp::UnsignedShiftRight, difference, count);
    let equal_bits = graph.unary(UnaryOp::TrailingZeros, difference);
    let position = graph.binary_with(BinaryOp::UnsignedShiftRight, equal_bits, 3);
    let differ = x.b.compare(Comparison::Less, position, end);
    x.answer_if(differ, USUALLY, |x| x.combine_texts(BinaryOp::Sub, Storage::Byte, position, 0))?;
    let is_prefix = x.b.compare(Comparison::Equal, shared, end);
    x.answer_if(is_prefix, 0.5, |x| Some(x.b.graph.binary(BinaryOp::Sub, length, other_length)))
}
