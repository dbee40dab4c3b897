//! Translates a scheduled graph to Cranelift IR, block by block.
//!
//! Lowering keeps track of where each live value is (`places`), so that it can describe the frame at every site
//! (`sites`) while the hot path keeps its values in registers.

mod allocation;
mod arithmetic;
mod calls;
mod control;
mod division;
mod memory;
mod places;
mod pressure;
mod sites;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::types::{F32, F64, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, Function, InstBuilder, InstBuilderBase, Signature, SourceLoc, StackSlot, StackSlotData,
    StackSlotKind, TrapCode, Type, Value,
};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use sunda_abi::Helper;
use sunda_ir::{BlockId, Entry, Graph, Kind, LoopId, NodeId, Op, Schedule, Storage};

use crate::liveness::Liveness;
use crate::next_use::NextUses;
use crate::{Linker, Metadata};

/// The source location of the instructions in the loop that is worth aligning. Lower numbers are sites.
pub const HOTTEST_LOOP: u32 = 1 << 30;
/// Calls name kernels in this namespace, and stubs in that of `cranelift-module`'s functions, which is zero.
pub const KERNEL_NAMESPACE: u32 = 2;
const UNREACHABLE: TrapCode = TrapCode::unwrap_user(1);

/// What lowering leaves for [`assemble`](crate::assemble).
pub struct Lowered {
    /// Its sites are in order of their numbers, and have no offsets yet.
    pub metadata: Metadata,
    pub homes: StackSlot,
    pub scratch: StackSlot,
    /// The code of each vectorized loop.
    pub kernels: Vec<Vec<u8>>,
    /// For a listing: each node, after the number of instructions made before it.
    pub origins: Option<Vec<(usize, NodeId)>>,
}

struct Lowering<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    linker: &'a dyn Linker,
    liveness: &'a Liveness<'a>,
    next_uses: NextUses<'a>,
    cursor: FuncCursor<'a>,
    /// The Cranelift block in which each block of the schedule starts.
    blocks: Vec<Block>,
    /// The block being lowered.
    block: BlockId,
    /// The index in it of the node being lowered.
    index: usize,
    last_uses: FxHashMap<NodeId, usize>,
    hottest_loop: Option<LoopId>,
    /// The [`Op::MonitorEnter`] whose lock was never released.
    still_locked: Option<NodeId>,
    places: places::Places,
    /// How many more values can enter registers before it is worth counting them again.
    spare_registers: usize,
    frame: places::FrameWords,
    edges: control::Edges,
    sites: sites::Sites,
    imports: calls::Imports,
    /// The 64-bit forms of the indices used in this block, by value and signedness.
    widened: FxHashMap<(Value, bool), Value>,
    origins: Option<Vec<(usize, NodeId)>>,
}

pub fn lower(
    graph: &Graph,
    schedule: &Schedule,
    linker: &dyn Linker,
    function: &mut Function,
    listing: bool,
) -> Lowered {
    let parameters = match &graph.entry {
        Entry::Call(kinds) => kinds.clone(),
        Entry::OnStack(_) => vec![Kind::Long],
    };
    function.signature = signature(CallConv::SystemV, parameters.into_iter().map(machine_type), graph.result);
    // Source locations are stored relative to the first one set, which must not be the default.
    function.params.ensure_base_srcloc(SourceLoc::new(0));
    let mut words = || function.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 0, 3));
    let (homes, scratch) = (words(), words());
    let liveness = Liveness::of(graph, schedule);
    let mut lowering = Lowering {
        graph,
        schedule,
        linker,
        liveness: &liveness,
        next_uses: NextUses::of(graph, schedule, &liveness),
        cursor: FuncCursor::new(function),
        blocks: Vec::new(),
        block: BlockId(0),
        index: 0,
        last_uses: FxHashMap::default(),
        hottest_loop: hottest_loop(schedule),
        still_locked: None,
        places: places::Places::default(),
        spare_registers: 0,
        frame: places::FrameWords::new(graph, homes, scratch),
        edges: control::Edges::new(schedule),
        sites: sites::Sites::default(),
        imports: calls::Imports::default(),
        widened: FxHashMap::default(),
        origins: listing.then(Vec::new),
    };
    lowering.blocks = schedule.blocks.iter().map(|block| lowering.new_block(block.cold)).collect();
    schedule.block_ids().for_each(|block| lowering.lower_block(block));
    Lowered {
        metadata: lowering.sites.finish(),
        homes,
        scratch,
        kernels: lowering.imports.kernels,
        origins: lowering.origins,
    }
}

fn hottest_loop(schedule: &Schedule) -> Option<LoopId> {
    let frequency = |id: &LoopId| schedule[schedule[*id].header].frequency;
    (0..schedule.loops.len() as u32).map(LoopId).max_by(|a, b| frequency(a).total_cmp(&frequency(b)))
}

/// References are kept zero-extended, so that they serve as addresses.
fn machine_type(kind: Kind) -> Type {
    match kind {
        Kind::Int => I32,
        Kind::Long | Kind::Reference => I64,
        Kind::Float => F32,
        Kind::Double => F64,
    }
}

fn storage_of(kind: Kind) -> Storage {
    match kind {
        Kind::Int => Storage::Int,
        Kind::Long => Storage::Long,
        Kind::Float => Storage::Float,
        Kind::Double => Storage::Double,
        Kind::Reference => Storage::Reference,
    }
}

fn signature(convention: CallConv, parameters: impl Iterator<Item = Type>, result: Option<Kind>) -> Signature {
    let returns = result.map(|kind| AbiParam::new(machine_type(kind))).into_iter().collect();
    Signature { params: parameters.map(AbiParam::new).collect(), returns, call_conv: convention }
}

impl<'a> Lowering<'a> {
    fn ins(&mut self) -> impl InstBuilderBase<'_> + use<'_, 'a> {
        self.cursor.ins()
    }

    fn type_of(&self, value: Value) -> Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn new_block(&mut self, cold: bool) -> Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    /// A block that goes on from the current one.
    fn new_continuation(&mut self) -> Block {
        self.new_block(self.schedule[self.block].cold)
    }

    fn new_parameter(&mut self, block: Block, ty: Type) -> Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    fn switch_to(&mut self, block: Block) {
        self.cursor.goto_bottom(block);
        let in_hottest = self.hottest_loop.is_some_and(|id| self.schedule[id].contains(self.block));
        let worth_aligning = in_hottest && !self.cursor.func.layout.is_cold(block);
        self.cursor.set_srcloc(if worth_aligning { SourceLoc::new(HOTTEST_LOOP) } else { SourceLoc::default() });
    }

    fn current(&self) -> Block {
        self.cursor.current_block().expect("the cursor is always in a block")
    }

    fn note_origin(&mut self, node: NodeId) {
        if let Some(origins) = &mut self.origins {
            origins.push((self.cursor.func.dfg.num_insts(), node));
        }
    }

    fn lower_block(&mut self, block: BlockId) {
        self.block = block;
        self.last_uses = self.liveness.last_uses(block);
        self.widened.clear();
        let nodes = &self.schedule[block].nodes;
        self.note_origin(nodes[0]);
        self.enter_block();
        self.spare_registers = 0;
        if self.schedule[block].cold && self.schedule[block].predecessors.iter().all(|&from| !self.schedule[from].cold)
        {
            // What a rare path does with registers must not decide where the hot path keeps its values.
            self.make_room(pressure::NONE, 1);
        }
        for (index, &node) in nodes.iter().enumerate().skip(1) {
            self.index = index;
            if self.spare_registers == 0 && !matches!(self.graph.op(node), Op::Phi | Op::Parameter(_)) {
                self.make_room(pressure::ALL, index);
            }
            self.note_origin(node);
            if self.liveness.is_emitted(node)
                && let Some(value) = self.lower_node(node)
            {
                self.define(node, value);
            }
        }
        if !self.graph.op(nodes[nodes.len() - 1]).ends_block() {
            self.leave_for(self.schedule[block].successors[0]);
        }
    }

    /// Returns the node's value, if it has one.
    fn lower_node(&mut self, node: NodeId) -> Option<Value> {
        let operands = self.graph.operands(node);
        match self.graph.op(node) {
            Op::Phi => {}
            Op::Parameter(index) => return Some(self.parameter(*index, self.graph.kind(node))),
            Op::If { probability } => self.branch(operands[0], probability.get()),
            Op::Switch(switch) => self.switch(operands[0], switch),
            Op::Return => {
                let result = self.values(operands);
                self.ins().return_(&result);
            }
            Op::Unwind => {
                let exception = self.value(operands[0]);
                let site = self.sites.add(Default::default());
                self.call_helper(Helper::Throw, &[exception], Some(site));
                self.ins().trap(UNREACHABLE);
            }
            Op::Unreachable => {
                self.ins().trap(UNREACHABLE);
            }
            Op::Deoptimize(speculation) => {
                let exit = self.exit(node, *speculation);
                self.ins().jump(exit, &[]);
            }
            Op::Guard { expected, speculation } => {
                let exit = self.exit(node, *speculation);
                let failed = self.condition(operands[0], !expected);
                self.leave_if(failed, exit);
            }
            Op::Poll => self.poll(node),
            Op::Call(call) => return self.call(node, call),
            Op::LeafCall(leaf, _) | Op::PureCall(leaf) => {
                let arguments = self.values(operands);
                return self.call_leaf(*leaf, &arguments, self.graph.ty(node).kind());
            }
            Op::New { class, size } => self.new_instance(node, *class, *size),
            Op::NewArray(element) => self.new_array(node, *element),
            Op::MonitorEnter if self.still_locked == Some(node) => {}
            Op::MonitorEnter => self.monitor_enter(node),
            Op::MonitorExit => self.monitor_exit(operands[0]),
            Op::Load(access) | Op::OrderedLoad(access, _) => return Some(self.load_access(access, operands)),
            Op::Store(access, order) => self.store_access(access, *order, operands),
            Op::Atomic(access, operation) => return Some(self.atomic(access, *operation, operands)),
            Op::Fence(order) => self.fence(*order),
            Op::ArrayCopy(element) => self.array_copy(*element, operands),
            Op::Kernel(kernel) => return self.call_kernel(kernel, operands, self.graph.ty(node).kind()),
            Op::KeepAlive => {}
            _ => return Some(self.compute(node)),
        }
        None
    }

    fn parameter(&mut self, index: u32, kind: Kind) -> Value {
        let arguments = self.cursor.func.dfg.block_params(self.blocks[0]);
        match self.graph.entry {
            Entry::Call(_) => arguments[index as usize],
            Entry::OnStack(_) => self.load(storage_of(kind), arguments[0], 8 * index as i32),
        }
    }
}
