//! Where each live value is: in a register, in its home in the frame, or in both.
//!
//! A Java call sends every live value home, and each comes back when it is next used. A value never changes, so it is
//! stored once however many calls it lives through, and the collector keeps a reference's home up to date. Values
//! whose lifetimes do not overlap share a home.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlot, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{Constant, Graph, Kind, NodeId, NodeMap, Storage};

use super::{Lowering, storage_of};
use crate::{Embedded, Word};

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub register: Option<Value>,
    pub at_home: bool,
    /// The value is an object allocated since the last site, so stores into it need no card marks.
    pub fresh: bool,
}

/// It may still hold values that have died since the block began.
pub type Places = FxHashMap<NodeId, Place>;

pub struct FrameWords {
    homes: StackSlot,
    scratch: StackSlot,
    home_of: NodeMap<Option<u32>>,
    /// For each home, the last position at which one of its values is live.
    taken_until: Vec<u32>,
}

impl FrameWords {
    pub fn new(graph: &Graph, homes: StackSlot, scratch: StackSlot) -> FrameWords {
        FrameWords { homes, scratch, home_of: NodeMap::new(graph, None), taken_until: Vec::new() }
    }
}

impl Lowering<'_> {
    pub(super) fn define(&mut self, node: NodeId, value: Value) {
        self.spare_registers = self.spare_registers.saturating_sub(1);
        self.places.insert(node, Place { register: Some(value), ..Place::default() });
    }

    pub(super) fn place(&mut self, node: NodeId) -> &mut Place {
        self.places.get_mut(&node).unwrap_or_else(|| panic!("{node:?} is used where it is not available"))
    }

    /// A node's value in a register. Call it only on the block's main path, since a reloaded value is remembered.
    pub(super) fn value(&mut self, node: NodeId) -> Value {
        if let Some(constant) = self.graph.as_constant(node) {
            return self.constant(constant);
        }
        let (term, constant) = self.liveness.split(node);
        if constant != 0 {
            let term = self.value(term);
            return self.ins().iadd_imm_s(term, constant);
        }
        if let Some(value) = self.place(node).register {
            return value;
        }
        self.spare_registers = self.spare_registers.saturating_sub(1);
        let home = self.home(node);
        let value = self.load_word(home, self.graph.kind(node));
        *self.place(node).register.insert(value)
    }

    /// The values of the nodes that are present.
    pub(super) fn values(&mut self, nodes: &[NodeId]) -> SmallVec<[Value; 6]> {
        nodes.iter().filter_map(|node| node.get()).map(|node| self.value(node)).collect()
    }

    fn constant(&mut self, constant: Constant) -> Value {
        match constant {
            Constant::Int(value) => self.int(value as u32),
            Constant::Class(class) => self.int(class.0),
            Constant::Long(value) => self.ins().iconst(I64, value),
            Constant::Float(bits) => self.ins().f32const(f32::from_bits(bits)),
            Constant::Double(bits) => self.ins().f64const(f64::from_bits(bits)),
            Constant::Null => self.address(0),
            Constant::Object(object) => match self.linker.embed(object) {
                Embedded::Pinned(address) => self.address(address),
                Embedded::Cell(cell) => self.load_absolute(Storage::Reference, cell),
            },
        }
    }

    pub(super) fn int(&mut self, value: u32) -> Value {
        self.ins().iconst(I32, i64::from(value))
    }

    pub(super) fn address(&mut self, address: u32) -> Value {
        self.ins().iconst(I64, i64::from(address))
    }

    pub(super) fn is_reference(&self, node: NodeId) -> bool {
        self.graph.kind(node) == Kind::Reference
    }

    /// The values that are read after the current node, in a fixed order.
    pub(super) fn live_after(&self) -> Vec<NodeId> {
        let is_live = |node: &NodeId| self.last_uses.get(node).is_some_and(|&last| last > self.index);
        let mut live: Vec<NodeId> = self.places.keys().copied().filter(is_live).collect();
        live.sort_unstable();
        live
    }

    pub(super) fn home(&mut self, node: NodeId) -> Word {
        let FrameWords { home_of, taken_until, .. } = &mut self.frame;
        Word::Home(*home_of[node].get_or_insert_with(|| {
            let (born, dies) = self.liveness.lifetime(node);
            let free = taken_until.iter().position(|&until| until < born).unwrap_or(taken_until.len());
            taken_until.resize(taken_until.len().max(free + 1), 0);
            taken_until[free] = dies;
            free as u32
        }))
    }

    pub(super) fn send_home(&mut self, node: NodeId) -> Word {
        let home = self.home(node);
        if !self.place(node).at_home {
            let value = self.value(node);
            self.store_word(home, self.graph.kind(node), value);
            self.place(node).at_home = true;
        }
        home
    }

    pub(super) fn load_word(&mut self, word: Word, kind: Kind) -> Value {
        let address = self.word_address(word);
        self.load(storage_of(kind), address, 0)
    }

    pub(super) fn store_word(&mut self, word: Word, kind: Kind, value: Value) {
        let address = self.word_address(word);
        self.store(storage_of(kind), value, address, 0);
    }

    /// Also grows the frame to hold the word.
    pub(super) fn word_address(&mut self, word: Word) -> Value {
        let (slot, index) = match word {
            Word::Home(index) => (self.frame.homes, index),
            Word::Scratch(index) => (self.frame.scratch, index),
        };
        let size = &mut self.cursor.func.sized_stack_slots[slot].size;
        *size = (*size).max(8 * (index + 1));
        self.ins().stack_addr(I64, slot, 8 * index as i32)
    }
}
