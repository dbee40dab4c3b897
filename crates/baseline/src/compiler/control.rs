//! Branches, switches, loops and handlers, each with its counts.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use sunda_abi::profile::{BACKEDGE_PERIOD, BranchCell, ProfileHeader};
use sunda_abi::{Helper, ThreadBlock, frame, offset};
use sunda_classfile::{Bci, BlockId, Code, Condition, Kind, Operands, Switch};

use super::{ColdCall, Compiler};
use crate::assembler::register::{RAX, RCX};

const COUNT_BYTES: i32 = size_of::<u32>() as i32;
/// A `lookupswitch` halves its cases until this few are left, and then tries each.
const LINEAR_SEARCH_CASES: usize = 4;

/// A case of a switch, and the offset of its count in the profile.
struct Case {
    key: i32,
    target: Bci,
    count: i32,
}

impl Compiler<'_> {
    /// Notes an edge from the current instruction, whose operands are flushed, and returns its block.
    fn edge_to(&mut self, target: Bci) -> BlockId {
        let id = self.blocks.partition_point(|block| block.start < target);
        self.blocks[id].depth = Some(self.stack.len());
        id
    }

    fn jump_to(&mut self, target: Bci) {
        let id = self.edge_to(target);
        let block = &self.blocks[id];
        let label = block.backedge.filter(|_| target <= self.bci).unwrap_or(block.label);
        emit!(self.assembler; jmp =>label);
    }

    /// Goes on to `target`, given the block that is emitted next.
    pub(super) fn leave_block(&mut self, target: Bci, next: Option<BlockId>) {
        if target <= self.bci {
            self.jump_to(target);
        } else {
            let id = self.edge_to(target);
            self.continue_at(id, next);
        }
    }

    /// Enters a block without counting a backward jump.
    pub(super) fn continue_at(&mut self, id: BlockId, next: Option<BlockId>) {
        if next != Some(id) || self.blocks[id].backedge.is_some() {
            emit!(self.assembler; jmp =>self.blocks[id].label);
        }
    }

    /// Checks the stack, and stops if another thread has asked for a safepoint.
    pub(super) fn poll(&mut self) {
        let resume = self.assembler.new_label();
        let stop = self.cold_path(ColdCall::Plain(Helper::Poll, resume));
        emit!(self.assembler; cmp rsp, [BYTE r15 + offset!(ThreadBlock, stack_limit) as i8]; jb =>stop; =>resume);
    }

    /// Adds one to a count in the profile's header, and calls `helper` at each multiple of `period`.
    pub(super) fn count_heat(&mut self, count: i32, period: u32, helper: Option<Helper>) {
        self.load_profile();
        emit!(self.assembler; mov eax, [BYTE r10 + count as i8]; inc eax; mov [BYTE r10 + count as i8], eax);
        if let Some(helper) = helper {
            let resume = self.assembler.new_label();
            let hot = self.cold_path(ColdCall::Hot(helper, resume));
            emit!(self.assembler; test eax, period as i32 - 1; jz =>hot; =>resume);
        }
    }

    pub(super) fn count_backedge(&mut self) {
        self.poll();
        // On-stack replacement carries no operands.
        let helper = self.stack.is_empty().then_some(Helper::HotLoop);
        self.count_heat(offset!(ProfileHeader, backedges), BACKEDGE_PERIOD, helper);
    }

    /// Adds one to a count in the profile, which is in `r10`.
    fn count(&mut self, offset: i32) {
        match i8::try_from(offset) {
            Ok(offset) => emit!(self.assembler; inc DWORD [BYTE r10 + offset]),
            Err(_) => emit!(self.assembler; inc DWORD [r10 + offset]),
        }
    }

    pub(super) fn branch(&mut self, condition: Condition, operands: Operands, target: Bci) {
        if operands.count() == 2 {
            self.pop_into(RCX, operands.kind());
            self.pop_into(RAX, operands.kind());
        } else {
            self.pop_into(RAX, operands.kind());
        }
        self.flush();
        self.load_profile();
        if operands.count() == 2 {
            emit!(self.assembler; cmp eax, ecx);
        } else {
            emit!(self.assembler; test eax, eax);
        }
        let not_taken = self.assembler.new_label();
        match condition.negated() {
            Condition::Equal => emit!(self.assembler; je BYTE =>not_taken),
            Condition::NotEqual => emit!(self.assembler; jne BYTE =>not_taken),
            Condition::Less => emit!(self.assembler; jl BYTE =>not_taken),
            Condition::GreaterOrEqual => emit!(self.assembler; jge BYTE =>not_taken),
            Condition::Greater => emit!(self.assembler; jg BYTE =>not_taken),
            Condition::LessOrEqual => emit!(self.assembler; jle BYTE =>not_taken),
        }
        let cell = self.cell();
        self.count(cell + offset!(BranchCell, taken));
        self.jump_to(target);
        self.assembler.bind(not_taken);
        self.count(cell + offset!(BranchCell, not_taken));
    }

    pub(super) fn switch(&mut self, switch: Switch, code: &Code) {
        self.pop_into(RAX, Kind::Int);
        self.flush();
        self.load_profile();
        let (cell, default) = (self.cell(), self.assembler.new_label());
        if let Some(first_key) = switch.first_key {
            // The table is a row of jumps, each five bytes long.
            emit!(self.assembler
                ; sub eax, first_key
                ; cmp eax, switch.case_count as i32
                ; jae =>default
                ; inc DWORD [r10 + rax * 4 + cell + COUNT_BYTES]
                ; lea r11, [>table]
                ; lea rax, [rax + rax * 4]
                ; add rax, r11
                ; jmp rax
                ; table:
            );
            switch.cases(code).for_each(|(_, target)| self.jump_to(target));
        } else {
            let case = |(position, (key, target))| Case { key, target, count: cell + position * COUNT_BYTES };
            self.search_cases(&(1..).zip(switch.cases(code)).map(case).collect::<Vec<_>>(), default);
        }
        self.assembler.bind(default);
        self.count(cell);
        self.jump_to(switch.default);
    }

    /// A binary search for `eax` among cases in ascending order.
    fn search_cases(&mut self, cases: &[Case], default: DynamicLabel) {
        if cases.len() > LINEAR_SEARCH_CASES {
            let (lower, upper) = cases.split_at(cases.len() / 2);
            let in_upper = self.assembler.new_label();
            emit!(self.assembler; cmp eax, upper[0].key; jge =>in_upper);
            self.search_cases(lower, default);
            self.assembler.bind(in_upper);
            return self.search_cases(upper, default);
        }
        for case in cases {
            emit!(self.assembler; cmp eax, case.key; jne BYTE >next);
            self.count(case.count);
            self.jump_to(case.target);
            emit!(self.assembler; next:);
        }
        emit!(self.assembler; jmp =>default);
    }

    /// Emits the entry for a position in the exception table, and returns its offset.
    pub(super) fn handler_entry(&mut self, position: usize, block: BlockId) -> u32 {
        if self.blocks[block].depth.is_none() {
            return 0;
        }
        let entry = self.assembler.offset();
        emit!(self.assembler; lea rsp, [rbp - self.frame_size as i32]);
        self.assembler.store_frame(frame::slot(self.home(0)), RAX);
        self.load_profile();
        self.count(self.layout.handler(position) as i32);
        self.continue_at(block, None);
        entry
    }
}
