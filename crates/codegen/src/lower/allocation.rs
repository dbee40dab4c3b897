//! The fast paths of allocation and locking.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use sunda_abi::object::{ALIGNMENT, ARRAY_DATA, ARRAY_LENGTH, CLASS, LOCKED, MARK, REFERENCE_SIZE, array_size};
use sunda_abi::{Helper, ThreadBlock, offset};
use sunda_ir::{ClassId, NodeId, Op, Storage};

use super::Lowering;
use super::memory::PLAIN;

impl Lowering<'_> {
    pub(super) fn new_instance(&mut self, node: NodeId, class: ClassId, size: u32) {
        let size = self.address(size);
        let (object, slow) = self.bump(size);
        let header = self.int(class.0);
        self.store(Storage::Int, header, object, CLASS);
        self.finish_allocation(node, slow, object, |this| [this.int(class.0), this.int(0)]);
    }

    pub(super) fn new_array(&mut self, node: NodeId, element: Storage) {
        let operands = self.graph.operands(node);
        let (class, length) = (self.value(operands[0]), self.value(operands[1]));
        let size = match self.graph.as_integer(operands[1]) {
            Some(length) => self.ins().iconst(I64, array_size(length as u32, element.shift()) as i64),
            None => {
                let length = self.ins().uextend(I64, length);
                let bytes = self.ins().ishl_imm_u(length, i64::from(element.shift()));
                let padded = self.ins().iadd_imm_s(bytes, i64::from(ARRAY_DATA) + i64::from(ALIGNMENT) - 1);
                self.ins().band_imm_s(padded, -i64::from(ALIGNMENT))
            }
        };
        let (array, slow) = self.bump(size);
        self.store(Storage::Int, class, array, CLASS);
        self.store(Storage::Int, length, array, ARRAY_LENGTH);
        self.finish_allocation(node, slow, array, |this| [this.value(operands[0]), this.value(operands[1])]);
    }

    /// Takes `size` bytes of the thread's buffer, or goes to the block returned.
    fn bump(&mut self, size: Value) -> (Value, Block) {
        let thread = self.thread();
        let object = self.load(Storage::Long, thread, offset!(ThreadBlock, allocation_top));
        let top = self.ins().iadd(object, size);
        let end = self.load(Storage::Long, thread, offset!(ThreadBlock, allocation_end));
        let (overflows, slow) = (self.ins().icmp(IntCC::UnsignedGreaterThan, top, end), self.new_block(true));
        self.leave_if(overflows, slow);
        self.store(Storage::Long, top, thread, offset!(ThreadBlock, allocation_top));
        (object, slow)
    }

    fn finish_allocation(
        &mut self,
        node: NodeId,
        slow: Block,
        object: Value,
        shape: impl FnOnce(&mut Self) -> [Value; 2],
    ) {
        let object = self.slow_path(node, slow, Helper::TryAllocate, shape, Some(object));
        self.define(node, object.expect("the fast path has a result"));
        self.place(node).fresh = true;
    }

    /// Releases a lock, unless the next thing that could tell is taking it again.
    pub(super) fn monitor_exit(&mut self, object: NodeId) {
        let could_tell =
            |&node: &NodeId| self.graph.op(node).is_fixed() && !matches!(self.graph.op(node), Op::Store(..));
        let next = self.schedule[self.block].nodes[self.index + 1..].iter().copied().find(could_tell);
        self.still_locked =
            next.filter(|&it| *self.graph.op(it) == Op::MonitorEnter && self.graph.operands(it) == [object]);
        if self.still_locked.is_none() {
            let object = self.value(object);
            self.call_preserving(Helper::MonitorExit, &[object], None);
        }
    }

    /// Takes a free lock. Re-entry and contention are left to the helper.
    pub(super) fn monitor_enter(&mut self, node: NodeId) {
        let object = self.value(self.graph.operands(node)[0]);
        let (thread, slow) = (self.thread(), self.new_block(true));
        let top = self.load(Storage::Long, thread, offset!(ThreadBlock, lock_top));
        let limit = self.load(Storage::Long, thread, offset!(ThreadBlock, lock_limit));
        let stack_is_full = self.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, top, limit);
        self.leave_if(stack_is_full, slow);

        const _: () = assert!(MARK == 0);
        let mark = self.load(Storage::Int, object, MARK);
        let is_held = self.ins().band_imm_u(mark, i64::from(LOCKED));
        self.leave_if(is_held, slow);
        let locked = self.ins().bor_imm_u(mark, i64::from(LOCKED));
        let found = self.ins().atomic_cas(PLAIN, object, mark, locked);
        let lost_race = self.ins().icmp(IntCC::NotEqual, found, mark);
        self.leave_if(lost_race, slow);

        self.store(Storage::Reference, object, top, 0);
        let top = self.ins().iadd_imm_u(top, i64::from(REFERENCE_SIZE));
        self.store(Storage::Long, top, thread, offset!(ThreadBlock, lock_top));
        self.slow_path(node, slow, Helper::MonitorEnter, |_| [object], None);
    }
}
