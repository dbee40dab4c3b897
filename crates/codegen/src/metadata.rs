//! What the runtime knows of a compiled frame while it is suspended in a call.

use std::sync::Arc;

use sunda_ir::{Frame, Kind, Layout, Speculation};

use crate::Embedded;

/// Eight bytes of a compiled frame. Of an `int`, a `float` or a reference, only the low four count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    /// Where one value is kept for as long as it lives.
    Home(u32),
    /// Filled on the way to a site that is rarely reached.
    Scratch(u32),
}

/// Where deoptimization finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Dead,
    /// The word's bits plus a constant.
    Primitive(Word, i32),
    Reference(Word),
    /// A constant number, or null.
    Bits(u64),
    Object(Embedded),
    /// An index into [`State::objects`].
    Virtual(u32),
}

/// An index into [`Metadata::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId(pub(crate) u32);

/// A baseline frame that a compiled frame stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FrameRecord {
    pub frame: Frame,
    pub caller: Option<FrameId>,
    /// What a synchronized method has locked.
    pub lock: Source,
    /// The locals and then the operand stack.
    pub slots: Box<[Source]>,
}

/// An object that escape analysis removed: see [`ObjectView`](sunda_ir::ObjectView).
#[derive(Clone, Debug)]
pub struct ObjectRecord {
    pub layout: Arc<Layout>,
    pub locks: u32,
    pub existing: Source,
    pub box_cache: Option<SharedBoxes>,
    pub values: Box<[Source]>,
}

/// The layout's [`BoxCache`](sunda_ir::BoxCache), as it is found at run time.
#[derive(Clone, Copy, Debug)]
pub struct SharedBoxes {
    pub array: Embedded,
    pub low: i32,
}

/// Everything that deoptimizing at a site rebuilds.
#[derive(Clone, Debug)]
pub struct State {
    pub innermost: FrameId,
    pub objects: Box<[ObjectRecord]>,
}

/// A call that can collect, throw or be invalidated.
#[derive(Clone, Debug, Default)]
pub struct Site {
    /// The offset in the code of the return address.
    pub return_offset: u32,
    /// The offset of the code that catches whatever the call throws, with the exception in `rax`.
    pub handler: Option<u32>,
    /// The kind that the call returns.
    pub result: Option<Kind>,
    /// The words that hold references.
    pub roots: Box<[Word]>,
    /// Absent where the frame is already being left.
    pub state: Option<State>,
}

/// The description of one compilation's code.
#[derive(Clone, Debug, Default)]
pub struct Metadata {
    /// In order of their offsets.
    pub sites: Vec<Site>,
    /// What failed, by the number that the code passes to [`Helper::Deoptimize`](sunda_abi::Helper::Deoptimize).
    pub speculations: Vec<Speculation>,
    /// The offsets from `rbp` at which `rbx` and `r12`-`r14` are saved, for those that the code uses.
    pub saved_registers: [Option<i32>; 4],
    /// The distance from `rbp` down to `rsp`.
    pub frame_bytes: u32,
    pub(crate) frames: Vec<FrameRecord>,
    pub(crate) homes_offset: i32,
    pub(crate) scratch_offset: i32,
}

impl Metadata {
    /// The site that returns to an offset.
    pub fn site(&self, return_offset: u32) -> Option<&Site> {
        let index = self.sites.binary_search_by_key(&return_offset, |site| site.return_offset).ok()?;
        Some(&self.sites[index])
    }

    /// The offset of a word from `rbp`.
    pub fn offset(&self, word: Word) -> i32 {
        match word {
            Word::Home(index) => self.homes_offset + 8 * index as i32,
            Word::Scratch(index) => self.scratch_offset + 8 * index as i32,
        }
    }

    /// The frames of a state, innermost first.
    pub fn frames(&self, state: &State) -> impl Iterator<Item = &FrameRecord> + use<'_> {
        let record = |id: FrameId| &self.frames[id.0 as usize];
        std::iter::successors(Some(record(state.innermost)), move |frame| frame.caller.map(record))
    }
}
