//! The address map. Everything that machine code names lives at a fixed place in the low 4 GiB.
//!
//! A reference is therefore its object's address, with nothing to decode. Everything below [`MOVING_HEAP`] is also
//! under 2 GiB, so it fits an instruction's signed 32-bit displacement.

use std::ops::Range;

/// One byte for each card of the address space. A reference store writes [`DIRTY_CARD`] to the card of its *slot*.
pub const CARD_TABLE: Range<u32> = 0x0080_0000..0x0100_0000;
/// A card covers 512 bytes.
pub const CARD_SHIFT: u32 = 9;
/// Clean cards are zero, so that untouched pages of the table cost nothing.
pub const DIRTY_CARD: u8 = 1;

/// Class and method headers, resolution slots and profiles.
pub const METADATA: Range<u32> = 0x0100_0000..0x1100_0000;
/// Machine code, as mapped for execution. It is written through a second mapping.
pub const CODE: Range<u32> = 0x1100_0000..0x2100_0000;
/// Objects that never move: class mirrors, static fields and the root cells behind embedded constants.
pub const PINNED_HEAP: Range<u32> = 0x2100_0000..0x2900_0000;
/// All other objects.
pub const MOVING_HEAP: Range<u32> = 0x2900_0000..0xffe0_0000;

/// The start of [`METADATA`] holds the host address of each [`Leaf`](crate::Leaf) and helper.
pub const FUNCTION_TABLE: Range<u32> = METADATA.start..METADATA.start + 0x1000;
/// The start of [`CODE`] holds the stubs of each [`Helper`](crate::Helper).
pub const HELPER_STUBS: Range<u32> = CODE.start..CODE.start + 0x8000;
