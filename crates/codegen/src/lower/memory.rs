//! Loads, stores, atomics and card marks.
//!
//! Cranelift keeps memory accesses in order and x86-64 reorders only a store with a later load, so nothing but a
//! volatile store or fence needs more than a plain instruction.

use cranelift_codegen::ir::types::{F32, F64, I8, I32, I64};
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Type, Value};
use sunda_abi::map::{CARD_SHIFT, CARD_TABLE, DIRTY_CARD};
use sunda_abi::object::ARRAY_DATA;
use sunda_abi::{ClassHeader, Leaf, offset};
use sunda_ir::{Access, AtomicOp, ClassId, Constant, Indexing, Kind, Location, MemoryOrder, NodeId, Op, Storage};

use super::{Lowering, machine_type};
use crate::{Embedded, Word};

/// Guards come first, so no access traps.
pub const PLAIN: MemFlagsData = MemFlagsData::new().with_notrap();

/// How far ahead a store looks for another to the same place.
const NODES_TO_NEXT_STORE: usize = 48;

/// The integer type of the same size.
fn bits_of(storage: Storage) -> Type {
    Type::int(8 << storage.shift()).expect("storage takes one to eight bytes")
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, storage: Storage, base: Value, offset: i32) -> Value {
        match storage {
            Storage::Boolean => self.ins().uload8(I32, PLAIN, base, offset),
            Storage::Byte => self.ins().sload8(I32, PLAIN, base, offset),
            Storage::Char => self.ins().uload16(I32, PLAIN, base, offset),
            Storage::Short => self.ins().sload16(I32, PLAIN, base, offset),
            Storage::Reference => self.load_address(base, offset),
            _ => self.ins().load(machine_type(storage.kind()), PLAIN, base, offset),
        }
    }

    /// Loads a 32-bit address.
    pub(super) fn load_address(&mut self, base: Value, offset: i32) -> Value {
        self.ins().uload32(PLAIN, base, offset)
    }

    pub(super) fn load_absolute(&mut self, storage: Storage, address: u32) -> Value {
        let address = self.address(address);
        self.load(storage, address, 0)
    }

    pub(super) fn thread(&mut self) -> Value {
        self.ins().get_pinned_reg(I64)
    }

    pub(super) fn load_thread(&mut self, storage: Storage, offset: i32) -> Value {
        let thread = self.thread();
        self.load(storage, thread, offset)
    }

    pub(super) fn store(&mut self, storage: Storage, value: Value, base: Value, offset: i32) {
        match storage {
            Storage::Boolean | Storage::Byte => self.ins().istore8(PLAIN, value, base, offset),
            Storage::Char | Storage::Short => self.ins().istore16(PLAIN, value, base, offset),
            Storage::Reference => self.ins().istore32(PLAIN, value, base, offset),
            _ => self.ins().store(PLAIN, value, base, offset),
        };
    }

    /// The entry that names `supertype` in the table of the class at `class`, if any does.
    pub(super) fn supertype_entry(&mut self, class: Value, supertype: ClassId) -> Value {
        let key = self.int(self.linker.class_key(supertype));
        self.supertype_entry_by_key(class, key)
    }

    pub(super) fn supertype_entry_by_key(&mut self, class: Value, key: Value) -> Value {
        let mask = self.load(Storage::Int, class, offset!(ClassHeader, supertype_mask));
        let index = self.ins().band(mask, key);
        let table = self.load(Storage::Int, class, offset!(ClassHeader, supertypes));
        let entry = self.ins().iadd(index, table);
        self.ins().uextend(I64, entry)
    }

    /// The address of an access, as a value and a displacement. `operands` start with its base and index.
    pub(super) fn locate(&mut self, access: &Access, operands: &[NodeId]) -> (Value, i32) {
        let base = operands[0].get().filter(|&base| self.graph.as_constant(base) != Some(Constant::Null));
        let base = base.map(|base| self.value(base));
        let (index, offset) = match access.indexing {
            Indexing::None => (None, access.offset),
            Indexing::Bytes => (Some(self.value(operands[1])), access.offset),
            Indexing::Element => {
                let (index, constant) = self.liveness.split(operands[1]);
                let shift = access.storage.shift();
                (Some(self.scale(index, constant, shift)), access.offset + (constant << shift) as i32)
            }
        };
        match (base, index) {
            (Some(base), Some(index)) => (self.ins().iadd(base, index), offset),
            (Some(only), None) | (None, Some(only)) => (only, offset),
            (None, None) => (self.address(offset as u32), 0),
        }
    }

    /// `index << shift` in 64 bits, where `index + constant` is known to be a non-negative `int`.
    fn scale(&mut self, index: NodeId, constant: i64, shift: u8) -> Value {
        if let Some(index) = self.graph.as_integer(index) {
            return self.ins().iconst(I64, index << shift);
        }
        let signed = constant > 0 && self.graph.ty(index).range().is_none_or(|range| range.min < 0);
        let narrow = self.value(index);
        let wide = match self.widened.get(&(narrow, signed)) {
            Some(wide) => *wide,
            None if signed => self.ins().sextend(I64, narrow),
            None => self.ins().uextend(I64, narrow),
        };
        self.widened.insert((narrow, signed), wide);
        if shift == 0 { wide } else { self.ins().ishl_imm_u(wide, i64::from(shift)) }
    }

    pub(super) fn load_access(&mut self, access: &Access, operands: &[NodeId]) -> Value {
        let (base, offset) = self.locate(access, operands);
        self.load(access.storage, base, offset)
    }

    pub(super) fn store_access(&mut self, access: &Access, order: MemoryOrder, operands: &[NodeId]) {
        if order == MemoryOrder::Volatile {
            // An exchange orders as a fence does, and costs less.
            self.atomic(access, AtomicOp::Exchange, operands);
            return;
        }
        if order == MemoryOrder::Plain && self.is_overwritten(access, operands) {
            return;
        }
        let value = self.value(operands[2]);
        let (base, offset) = self.locate(access, operands);
        self.store(access.storage, value, base, offset);
        self.write_barrier(access, operands, base, offset);
    }

    /// Whether the block stores to the same address again before anything could see the current store.
    fn is_overwritten(&self, access: &Access, operands: &[NodeId]) -> bool {
        let mut later = self.schedule[self.block].nodes[self.index + 1..].iter().take(NODES_TO_NEXT_STORE);
        let verdict = |&node: &NodeId| match self.graph.op(node) {
            Op::Store(other, MemoryOrder::Plain) => {
                (other == access && self.graph.operands(node)[..2] == operands[..2]).then_some(true)
            }
            Op::Load(other) => (other.location == access.location || access.location == Location::Any).then_some(false),
            op => op.is_fixed().then_some(false),
        };
        later.find_map(verdict) == Some(true)
    }

    fn write_barrier(&mut self, access: &Access, operands: &[NodeId], base: Value, offset: i32) {
        let never_young = match self.graph.as_constant(operands[2]) {
            Some(Constant::Object(object)) => matches!(self.linker.embed(object), Embedded::Pinned(_)),
            constant => constant.is_some(),
        };
        let into_fresh = self.places.get(&operands[0]).is_some_and(|place| place.fresh);
        if access.storage == Storage::Reference && !never_young && !into_fresh {
            let slot = self.ins().iadd_imm_s(base, i64::from(offset));
            let card = self.ins().ushr_imm_u(slot, i64::from(CARD_SHIFT));
            let dirty = self.ins().iconst(I8, i64::from(DIRTY_CARD));
            self.ins().store(PLAIN, dirty, card, CARD_TABLE.start as i32);
        }
    }

    pub(super) fn atomic(&mut self, access: &Access, operation: AtomicOp, operands: &[NodeId]) -> Value {
        let bits = bits_of(access.storage);
        let values: Vec<Value> =
            self.values(&operands[2..]).into_iter().map(|value| self.narrow(value, bits)).collect();
        let (base, offset) = self.locate(access, operands);
        let address = self.ins().iadd_imm_s(base, i64::from(offset));
        let old = match operation {
            AtomicOp::CompareAndExchange => self.ins().atomic_cas(PLAIN, address, values[1], values[0]),
            AtomicOp::Exchange => self.ins().atomic_rmw(bits, PLAIN, AtomicRmwOp::Xchg, address, values[0]),
            AtomicOp::Add => self.ins().atomic_rmw(bits, PLAIN, AtomicRmwOp::Add, address, values[0]),
        };
        self.write_barrier(access, operands, base, offset);
        match access.storage {
            Storage::Boolean | Storage::Char => self.ins().uextend(I32, old),
            Storage::Byte | Storage::Short => self.ins().sextend(I32, old),
            Storage::Reference => self.ins().uextend(I64, old),
            Storage::Int | Storage::Long => old,
            Storage::Float | Storage::Double => self.reinterpret(old, machine_type(access.storage.kind())),
        }
    }

    fn narrow(&mut self, value: Value, bits: Type) -> Value {
        match self.type_of(value) {
            F32 | F64 => self.reinterpret(value, bits),
            ty if ty == bits => value,
            _ => self.ins().ireduce(bits, value),
        }
    }

    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        self.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    /// A locked instruction on the frame is a cheaper full fence than `mfence`.
    pub(super) fn fence(&mut self, order: MemoryOrder) {
        if order == MemoryOrder::Volatile {
            let (word, zero) = (self.word_address(Word::Scratch(0)), self.int(0));
            self.ins().atomic_rmw(I32, PLAIN, AtomicRmwOp::Add, word, zero);
        }
    }

    pub(super) fn element_address(&mut self, element: Storage, array: NodeId, index: NodeId) -> Value {
        let (array, bytes) = (self.value(array), self.scale(index, 0, element.shift()));
        let address = self.ins().iadd(array, bytes);
        self.ins().iadd_imm_s(address, i64::from(ARRAY_DATA))
    }

    pub(super) fn array_copy(&mut self, element: Storage, operands: &[NodeId]) {
        let [source, target] = [0, 2].map(|array| self.element_address(element, operands[array], operands[array + 1]));
        let bytes = self.scale(operands[4], 0, element.shift());
        let into_fresh = self.places.get(&operands[2]).is_some_and(|place| place.fresh);
        let marks_cards = element.kind() == Kind::Reference && !into_fresh;
        self.call_leaf(
            if marks_cards { Leaf::MoveReferences } else { Leaf::MoveMemory },
            &[target, source, bytes],
            None,
        );
    }
}
