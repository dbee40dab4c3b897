//! The pass over a method's blocks, and the choice of template for each instruction.
//!
//! Blocks are emitted in reverse postorder, so the depth of the operand stack is known on reaching each, and
//! unreachable code is left out. Between blocks every operand is in its frame slot. What is rarely run comes after
//! the last block.

mod arithmetic;
mod calls;
mod control;
mod entry;
mod objects;
mod operands;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use sunda_abi::{Helper, Slot, ThreadBlock, frame, offset};
use sunda_classfile::{Bci, BlockId, Blocks, ClassFile, Code, Instruction, Kind, Method};

use self::operands::{Operand, Place};
use crate::assembler::Assembler;
use crate::assembler::register::{R10, RAX, RDI};
use crate::{BaselineCode, INTEGER_ARGUMENT_REGISTERS, Linker, ProfileLayout, ResumePoint, SharedStubs, Site};

/// A guess at the machine code for each byte of bytecode and for the rest of a method, to size the buffer.
const EXPANSION: usize = 16;
const OVERHEAD_BYTES: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The code that calls go to.
    Normal,
    /// Code for deoptimization to continue in: it has the same frame, and a [`ResumePoint`] at every instruction.
    Resumable,
}

/// The distance from `rsp` up to `rbp` in a method's baseline frame.
pub fn frame_size(method: &Method) -> u32 {
    // A method without code keeps its result in one operand slot while it unlocks.
    let max_stack = method.code.as_ref().map_or(1, |code| code.max_stack);
    // A call has at most an argument for each operand and one more from an adapter, and the first few use registers.
    let outgoing = (max_stack + 1).saturating_sub(INTEGER_ARGUMENT_REGISTERS.len() as u32);
    (frame::slot(method.max_locals() + max_stack + outgoing) + 8).unsigned_abs().next_multiple_of(16)
}

/// Compiles a method whose code, if it has any, is verified or trusted.
pub fn compile(
    class: &ClassFile,
    method: &Method,
    layout: &ProfileLayout,
    stubs: &SharedStubs,
    linker: &mut dyn Linker,
    mode: Mode,
) -> BaselineCode {
    let bytecode_size = method.code.as_ref().map_or(0, |code| code.bytes.len());
    let mut compiler = Compiler {
        class,
        method,
        layout,
        stubs,
        linker,
        mode,
        assembler: Assembler::with_capacity(OVERHEAD_BYTES + EXPANSION * bytecode_size),
        max_locals: method.max_locals(),
        frame_size: frame_size(method),
        receiver_stays: false,
        stack: Vec::new(),
        bci: 0,
        in_prologue: true,
        blocks: Vec::new(),
        cold_paths: Vec::new(),
        sites: Vec::new(),
        resume_points: Vec::new(),
    };
    let profiled_entry = compiler.prologue();
    let handlers = match &method.code {
        Some(code) => compiler.body(code),
        None => {
            compiler.native_body();
            Vec::new()
        }
    };
    compiler.emit_cold_paths();
    compiler.resume_points.sort_unstable_by_key(|point| point.bci);
    let Compiler { assembler, frame_size, sites, resume_points, .. } = compiler;
    BaselineCode {
        machine_code: assembler.finish(),
        entry: 0,
        profiled_entry,
        frame_size,
        handlers,
        sites,
        resume_points,
    }
}

struct Compiler<'a> {
    class: &'a ClassFile,
    method: &'a Method,
    layout: &'a ProfileLayout,
    stubs: &'a SharedStubs,
    linker: &'a mut dyn Linker,
    mode: Mode,
    assembler: Assembler,
    max_locals: u32,
    frame_size: u32,
    /// Local 0 holds `this` throughout, so it needs no null checks.
    receiver_stays: bool,
    /// One element a slot.
    stack: Vec<Operand>,
    bci: Bci,
    in_prologue: bool,
    blocks: Vec<BlockLabels>,
    cold_paths: Vec<ColdPath>,
    sites: Vec<Site>,
    resume_points: Vec<ResumePoint>,
}

struct BlockLabels {
    start: Bci,
    label: DynamicLabel,
    /// Where backward jumps land, to be counted and to poll.
    backedge: Option<DynamicLabel>,
    /// The depth of the operand stack on entry, once an edge has been seen.
    depth: Option<usize>,
}

/// A call that is made out of line.
struct ColdPath {
    label: DynamicLabel,
    site: Site,
    call: ColdCall,
}

#[derive(Clone, Copy)]
enum ColdCall {
    /// Calls this address, which does not return.
    Throw(u32),
    /// Calls a helper without arguments and jumps to the label.
    Plain(Helper, DynamicLabel),
    /// Passes the profile to `HotMethod` or `HotLoop` and jumps to the label, unless the frame is replaced.
    Hot(Helper, DynamicLabel),
}

/// Where a template finds its instruction's resolution.
#[derive(Clone, Copy)]
enum Resolution {
    Known(Slot),
    /// The slot's bits are in `rax`, and every operand is in the frame.
    InRax,
}

impl Compiler<'_> {
    /// Emits the blocks, and returns the handlers' entries.
    fn body(&mut self, code: &Code) -> Vec<u32> {
        let blocks = Blocks::of(code);
        self.in_prologue = false;
        self.receiver_stays = !self.method.flags.is_static()
            && !code.instructions().any(|(_, instruction)| matches!(instruction, Instruction::Store { local: 0, .. }));
        for block in blocks.iter() {
            let label = self.assembler.new_label();
            self.blocks.push(BlockLabels { start: block.start, label, backedge: None, depth: None });
        }
        let order = blocks.reverse_postorder();
        for &id in order {
            for &target in blocks[id].successors.iter().filter(|&&target| target <= id) {
                self.blocks[target].backedge.get_or_insert_with(|| self.assembler.new_label());
            }
            for &handler in &blocks[id].handlers {
                self.blocks[handler].depth = Some(1);
            }
        }

        self.blocks[0].depth = Some(0);
        self.continue_at(0, Some(0));
        for (position, &id) in order.iter().enumerate() {
            self.start_block(id);
            let mut exit = Some(blocks[id].end);
            for (bci, instruction) in blocks[id].instructions(code) {
                self.start_instruction(bci);
                self.instruction(instruction, code);
                match instruction {
                    Instruction::Goto(target) => exit = Some(target),
                    _ if !instruction.falls_through() => exit = None,
                    _ => {}
                }
            }
            if let Some(target) = exit {
                self.flush();
                self.leave_block(target, order.get(position + 1).copied());
            }
        }
        let handlers = code.handlers.iter().enumerate();
        handlers.map(|(position, handler)| self.handler_entry(position, blocks.containing(handler.target))).collect()
    }

    fn start_block(&mut self, id: BlockId) {
        let BlockLabels { start, label, backedge, depth } = self.blocks[id];
        let depth = depth.expect("a predecessor comes first in reverse postorder");
        self.bci = start;
        self.stack.clear();
        for position in 0..depth {
            self.stack.push(Operand::at(Place::Frame(self.home(position))));
        }
        if let Some(backedge) = backedge {
            self.assembler.bind(backedge);
            self.count_backedge();
        }
        self.assembler.bind(label);
    }

    fn start_instruction(&mut self, bci: Bci) {
        self.bci = bci;
        if self.mode == Mode::Resumable {
            self.flush();
            self.resume_points.push(ResumePoint { bci, before: self.assembler.offset(), after_call: None });
        }
    }

    fn instruction(&mut self, instruction: Instruction, code: &Code) {
        use Instruction::*;
        match instruction {
            Nop | Goto(_) => {}
            Null => self.push_constant(Kind::Reference, 0),
            Int(value) => self.push_constant(Kind::Int, value.into()),
            Long(value) => self.push_constant(Kind::Long, value),
            Float(value) => self.push_constant(Kind::Float, value.to_bits().into()),
            Double(value) => self.push_constant(Kind::Double, value.to_bits() as i64),
            LoadConstant { index, .. } => self.load_constant(instruction, index),
            Load { kind, local } => self.load_local(kind, local),
            Store { kind, local } => self.store_local(kind, local),
            Increment { local, amount } => self.increment(local, amount),
            Pop { slots } => self.stack.truncate(self.stack.len() - usize::from(slots)),
            Duplicate { slots, under: 0 } => self.duplicate(slots.into()),
            Duplicate { slots, under } => self.rearrange(instruction, (slots + under).into()),
            Swap => self.rearrange(instruction, 2),
            Binary(operator, kind) if kind.is_floating() => self.float_binary(operator, kind),
            Binary(operator, kind) => self.integer_binary(operator, kind),
            Negate(kind) => self.negate(kind),
            Convert { from, to } => self.convert(from, to),
            Compare { kind, unordered } => self.compare(kind, unordered),
            If { condition, operands, target } => self.branch(condition, operands, target),
            Switch(switch) => self.switch(switch, code),
            Return(kind) => self.return_from_method(kind),
            ArrayLoad(element) => self.array_load(element),
            ArrayStore(element) => self.array_store(element),
            ArrayLength => self.array_length(),
            GetStatic(index) | GetField(index) => self.get_field(instruction, self.class.pool.field_type(index)),
            PutStatic(index) | PutField(index) => self.put_field(instruction, self.class.pool.field_type(index)),
            Invoke(kind, index) => self.invoke(kind, index),
            New(_) => self.new_instance(instruction),
            NewPrimitiveArray(_) | NewReferenceArray(_) => self.new_array(instruction),
            NewMultiArray { dimensions, .. } => self.new_multi_array(instruction, dimensions),
            CheckCast(_) | InstanceOf(_) => self.test_type(instruction),
            Throw => self.call_on_object(Helper::Throw),
            MonitorEnter => self.call_on_object(Helper::MonitorEnter),
            MonitorExit => self.call_on_object(Helper::MonitorExit),
        }
    }

    fn site(&self, stack_slots: usize) -> Site {
        let return_offset = self.assembler.offset();
        Site { return_offset, bci: self.bci, stack_slots: stack_slots as u16, is_prologue: self.in_prologue }
    }

    /// Makes a call that may collect. The operand stack must be flushed.
    fn call_with_site(&mut self, address: u32) {
        self.assembler.call(address);
        self.sites.push(self.site(self.stack.len()));
    }

    /// Makes a call that either throws or returns without collecting, so operands may be anywhere.
    fn call_check(&mut self, address: u32) {
        self.assembler.call(address);
        self.sites.push(self.site(0));
    }

    fn cold_path(&mut self, call: ColdCall) -> DynamicLabel {
        let label = self.assembler.new_label();
        let stack_slots = if matches!(call, ColdCall::Throw(_)) { 0 } else { self.stack.len() };
        self.cold_paths.push(ColdPath { label, site: self.site(stack_slots), call });
        label
    }

    fn emit_cold_paths(&mut self) {
        for ColdPath { label, site, call } in std::mem::take(&mut self.cold_paths) {
            self.assembler.bind(label);
            if let ColdCall::Hot(..) = call {
                self.assembler.load_frame(RDI, frame::PROFILE, false);
            }
            self.assembler.call(match call {
                ColdCall::Throw(address) => address,
                ColdCall::Plain(helper, _) | ColdCall::Hot(helper, _) => helper.stub(),
            });
            self.sites.push(Site { return_offset: self.assembler.offset(), ..site });
            match call {
                // A return address at the very end would lie outside the code.
                ColdCall::Throw(_) => emit!(self.assembler; int3),
                ColdCall::Hot(Helper::HotLoop, resume) => emit!(self.assembler
                    ; test rax, rax
                    ; jz =>resume
                    ; leave
                    ; mov rdi, [r15 + offset!(ThreadBlock, osr_buffer)]
                    ; jmp rax
                ),
                ColdCall::Plain(_, resume) | ColdCall::Hot(_, resume) => emit!(self.assembler; jmp =>resume),
            }
        }
    }

    /// Finds the current instruction's resolution. Call it before popping operands.
    fn resolve(&mut self, instruction: Instruction) -> Resolution {
        if let Some(slot) = self.linker.resolved(self.bci, instruction) {
            return Resolution::Known(slot);
        }
        self.flush();
        self.read_slot(instruction);
        Resolution::InRax
    }

    /// Puts the bits of the current instruction's slot in `rax`, resolving it first if it is empty.
    fn read_slot(&mut self, instruction: Instruction) {
        let slot = self.linker.slot(self.bci, instruction) as i32;
        let resolved = self.assembler.new_label();
        let resolve = self.cold_path(ColdCall::Plain(Helper::Resolve, resolved));
        emit!(self.assembler; mov rax, [slot]; test eax, eax; jz =>resolve; =>resolved);
    }

    /// Puts the slot's bits in `rax`, which must hold no operand.
    fn load_resolution(&mut self, resolution: Resolution) {
        if let Resolution::Known(slot) = resolution {
            self.assembler.load_constant(RAX, slot.to_bits());
        }
    }

    /// The offset in the profile of the current instruction's cell.
    fn cell(&self) -> i32 {
        self.layout.cell(self.bci).expect("the instruction is profiled").offset as i32
    }

    fn load_profile(&mut self) {
        self.assembler.load_frame(R10, frame::PROFILE, false);
    }

    /// Hands the current instruction's cell to a shared stub.
    fn pass_cell(&mut self) {
        self.assembler.load_constant(R10, self.cell() as u64);
    }
}
