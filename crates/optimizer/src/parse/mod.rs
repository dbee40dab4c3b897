//! Bytecode to graph, by abstract interpretation: locals and operands hold nodes.
//!
//! A block is parsed once every path to it has arrived. A loop that is entered anywhere but at its header, as after
//! on-stack replacement, is first parsed once without its back edges, so the graph's loops are always reducible.
//! A call may parse its callee on the spot, which is all that inlining is.

mod branches;
mod exceptions;
mod instructions;
mod lanes;
mod loops;
mod objects;
mod shape;

use std::rc::Rc;

use smallvec::SmallVec;
use sunda_classfile::{Bci, BlockId, Code, Flow, Instruction};
use sunda_ir::{Constant, Entry, Frame, Graph, Kind, NodeId, Op, Origin, ProfileId, Reason, Reference, Resume, Type};

pub(crate) use shape::Shape;

use crate::builder::{Arrival, Builder};
use crate::call::{Callee, Invocation, Outcomes};
use crate::context::kind_of;
use crate::intrinsics::{self, Expander, Expansion};
use crate::{Bailout, MethodInfo, Request};
use lanes::Lane;
use shape::{Element, LoopShape};
use sunda_record::Binding;

/// The locals and then the operand stack, one node a slot.
type Slots = Vec<NodeId>;

struct Parser<'a, 'vm> {
    b: &'a mut Builder<'vm>,
    info: MethodInfo<'vm>,
    code: &'vm Code,
    flow: &'vm Flow,
    shape: Rc<Shape>,
    scope: u32,
    profile: Option<ProfileId>,
    /// The caller's state, if the method is inlined.
    parent: NodeId,
    /// What a synchronized method has locked.
    lock: NodeId,
    /// Whether a caller in this graph wants the exceptions that leave the method.
    caller_catches: bool,
    bci: Bci,
    slots: Slots,
    /// The paths that have reached each block.
    pending: Vec<Vec<Lane>>,
    /// The paths that have reached a point inside the current block.
    forked: (Bci, Vec<Lane>),
    /// The graph's size when paths were first kept apart, while they still are.
    split_at: Option<usize>,
    /// The blocks of each loop being parsed that the profile has never seen end.
    unfinished_loops: Vec<Vec<BlockId>>,
    outcomes: Outcomes,
}

/// The signature of the graph that a request is for.
pub(crate) fn empty_graph(info: &MethodInfo<'_>, request: &Request) -> Graph {
    let types = info.method.types();
    let by_call = || Entry::Call(types.argument_kinds(!info.method.flags.is_static()).map(kind_of).collect());
    let entry = request.osr_bci.map_or_else(by_call, |bci| Entry::OnStack(bci as u16));
    Graph::new(entry, types.result.kind().map(kind_of))
}

/// Parses the method that is being compiled into an empty graph.
pub(crate) fn root(b: &mut Builder<'_>) {
    let mut parser = Parser::new(b, 0, NodeId::NONE, false);
    match parser.b.cx.request.osr_bci {
        Some(bci) => parser.enter_on_stack(bci),
        None => parser.enter_by_call(),
    }
    for (path, value) in parser.run().returns {
        b.path = path;
        b.exit::<()>(Op::Return, &[value]);
    }
}

/// Parses the callee of a site at the end of the current path. `caller` is the state of the call.
pub(crate) fn inline(b: &mut Builder<'_>, scope: u32, arguments: &[NodeId], caller: NodeId, catches: bool) -> Outcomes {
    let mut parser = Parser::new(b, scope, caller, catches);
    parser.bind(arguments);
    parser.enter_method();
    parser.run()
}

/// Whether an instruction can reach a handler. Releasing a lock cannot, since locks are balanced.
fn may_throw(instruction: Instruction) -> bool {
    use sunda_classfile::BinaryOp::{Divide, Remainder};
    match instruction {
        Instruction::Binary(operator, kind) => matches!(operator, Divide | Remainder) && !kind.is_floating(),
        Instruction::If { .. } | Instruction::Switch(_) | Instruction::Goto(_) | Instruction::Compare { .. } => false,
        Instruction::Return(_) | Instruction::MonitorExit => false,
        _ => !only_moves_values(instruction),
    }
}

fn only_moves_values(instruction: Instruction) -> bool {
    use Instruction::*;
    matches!(instruction, Nop | Null | Int(_) | Long(_) | Float(_) | Double(_) | Load { .. } | Store { .. })
        || matches!(instruction, Increment { .. } | Pop { .. } | Duplicate { .. } | Swap | Negate(_) | Convert { .. })
}

/// Whether an instruction may guard, or may be where escape analysis has to allocate an object.
fn needs_checkpoint(instruction: Instruction) -> bool {
    match instruction {
        Instruction::Return(kind) => kind == Some(sunda_classfile::Kind::Reference),
        Instruction::Binary(..) => may_throw(instruction),
        _ => !only_moves_values(instruction),
    }
}

impl<'a, 'vm> Parser<'a, 'vm> {
    fn new(b: &'a mut Builder<'vm>, scope: u32, parent: NodeId, caller_catches: bool) -> Parser<'a, 'vm> {
        let site = &b.cx.inliner.sites[scope as usize];
        let (method, profile) = (site.method, site.profile);
        let info = b.cx.vm.method(method);
        let (code, flow) = info.code().expect("only a method with code is parsed");
        b.graph.origin = Origin { scope, bci: 0 };
        Parser {
            shape: b.cx.shape(method),
            b,
            info,
            code,
            flow,
            scope,
            profile,
            parent,
            lock: NodeId::NONE,
            caller_catches,
            bci: 0,
            slots: vec![NodeId::NONE; code.max_locals as usize],
            pending: vec![Vec::new(); flow.blocks.len()],
            forked: Default::default(),
            split_at: None,
            unfinished_loops: Vec::new(),
            outcomes: Outcomes::default(),
        }
    }

    fn enter_by_call(&mut self) {
        let (cx, method) = (&self.b.cx, self.info.method);
        let this = Type::Reference(cx.instance_of(self.info.holder).non_null());
        let declared = sunda_classfile::descriptor::parameters(&method.descriptor);
        let declared = declared.map(|descriptor| cx.declared_type(self.info.holder, descriptor));
        let types: Vec<Type> = (!method.flags.is_static()).then_some(this).into_iter().chain(declared).collect();
        let arguments: Vec<NodeId> =
            (0..).zip(types).map(|(n, ty)| self.b.graph.add(Op::Parameter(n), &[], ty)).collect();
        self.bind(&arguments);
        let state = self.state(Resume::Entry);
        self.b.append(Op::Poll, &[state], Type::Void);
        if self.try_leaf(&arguments) != Some(Expansion::Complete) {
            self.enter_method();
        }
    }

    /// A method that has a leaf starts with it, for the sake of callers that are still in baseline code.
    fn try_leaf(&mut self, arguments: &[NodeId]) -> Option<Expansion> {
        let intrinsic = intrinsics::find_leaf(&self.b.cx, &self.info)?;
        self.checkpoint();
        let call = Invocation {
            origin: self.b.graph.origin,
            site: None,
            callee: Callee::Direct(self.b.cx.request.method, Binding::Direct),
            arguments: arguments.into(),
            state: NodeId::NONE,
            result: self.b.graph.result.map_or(Type::Void, Type::of),
            catches: false,
        };
        let mut expander = Expander { b: self.b, call: &call, method: &self.info, outcomes: &mut self.outcomes };
        intrinsic(&mut expander).or(Some(Expansion::Complete))
    }

    fn enter_on_stack(&mut self, bci: Bci) {
        let kinds = self.flow.live_kinds_at(self.info.class_file, self.info.method, bci);
        if !kinds.stack.is_empty() {
            self.b.cx.bailout = Some(Bailout::StackAtOsrEntry);
            return;
        }
        let stores_this = self.code.instructions().any(|(_, it)| matches!(it, Instruction::Store { local: 0, .. }));
        let this = Type::Reference(self.b.cx.instance_of(self.info.holder).non_null());
        for (local, kind) in kinds.locals.iter().enumerate().filter_map(|(local, kind)| Some((local, (*kind)?))) {
            let is_this = local == 0 && !self.info.method.flags.is_static() && !stores_this;
            let ty = if is_this { this } else { Type::of(kind_of(kind)) };
            self.slots[local] = self.b.graph.add(Op::Parameter(1 + local as u32), &[], ty);
        }
        if self.info.method.flags.is_synchronized() {
            self.lock = self.b.graph.add(Op::Parameter(0), &[], Type::Reference(Reference::ANY.non_null()));
        }
        self.move_to(bci);
        self.checkpoint();
        self.b.append_with_state(Op::Poll, &[], Type::Void);
        if self.bet_on_locals().is_some() {
            self.jump(bci);
        }
    }

    /// Nothing says what types the locals of a running frame have, and no load leaves a loop without one.
    fn bet_on_locals(&mut self) -> Option<()> {
        let Some(bet) = self.b.speculate(Reason::TypeProfile) else { return Some(()) };
        for (local, value) in self.slots.clone().into_iter().enumerate() {
            if let Some((value, class)) = value.get().zip(self.b.cx.vm.class_in_local(local)) {
                let is_null = self.b.is_null(value);
                self.b.guard(is_null, false, bet)?;
                let has_class = self.b.has_class(value, class);
                self.b.guard(has_class, true, bet)?;
            }
        }
        Some(())
    }

    fn bind(&mut self, arguments: &[NodeId]) {
        let mut local = 0;
        for &argument in arguments {
            self.slots[local] = argument;
            local += self.b.graph.kind(argument).slots();
        }
        let flags = self.info.method.flags;
        if flags.is_synchronized() {
            let mirror = |b: &mut Builder<'_>| b.constant(Constant::Object(b.cx.vm.mirror(self.info.holder)));
            self.lock = if flags.is_static() { mirror(self.b) } else { arguments[0] };
        }
    }

    fn enter_method(&mut self) {
        if self.lock != NodeId::NONE {
            self.enter_monitor(self.lock);
        }
        self.jump(0);
    }

    /// Locks an object. The current instruction must be the one to resume at once it is locked.
    fn enter_monitor(&mut self, object: NodeId) {
        let state = self.state(Resume::Before);
        self.b.append(Op::MonitorEnter, &[state, object], Type::Void);
    }

    fn run(mut self) -> Outcomes {
        let shape = self.shape.clone();
        self.run_elements(&shape.order);
        self.leave_method();
        self.outcomes
    }

    /// Releases a synchronized method's lock on the ways out, and throws what no caller here catches.
    fn leave_method(&mut self) {
        let (returns, throws) = (std::mem::take(&mut self.outcomes.returns), std::mem::take(&mut self.outcomes.throws));
        self.outcomes.returns = self.unlocked(returns);
        self.outcomes.throws = self.unlocked(throws);
        if !self.caller_catches
            && let Some(exception) = self.b.merge_arrivals(std::mem::take(&mut self.outcomes.throws))
        {
            self.b.exit::<()>(Op::Unwind, &[exception]);
        }
    }

    fn unlocked(&mut self, arrivals: Vec<Arrival>) -> Vec<Arrival> {
        if self.lock == NodeId::NONE {
            return arrivals;
        }
        let merged = self.b.merge_arrivals(arrivals).map(|value| {
            self.b.append(Op::MonitorExit, &[self.lock], Type::Void);
            (self.b.path.clone(), value)
        });
        merged.into_iter().collect()
    }

    fn run_elements(&mut self, elements: &[Element]) {
        for element in elements {
            match element {
                Element::Block(block) => self.run_pending(*block),
                Element::Loop(shape) => self.run_loop(shape),
            }
        }
    }

    /// Ends the current path at the start of a block.
    fn jump(&mut self, target: Bci) -> Option<()> {
        let block = self.flow.blocks.containing(target);
        let live = self.flow.entry_live_locals(block);
        let locals = self.code.max_locals;
        let slots = (0..)
            .zip(&self.slots)
            .map(|(slot, &value)| if slot >= locals || live.contains(slot) { value } else { NodeId::NONE });
        self.pending[block].push((self.b.path.clone(), slots.collect()));
        None
    }

    fn move_to(&mut self, bci: Bci) {
        self.bci = bci;
        self.b.graph.origin = Origin { scope: self.scope, bci: bci as u16 };
    }

    /// The frame at the current instruction, without its dead locals.
    fn state(&mut self, resume: Resume) -> NodeId {
        let live = self.shape.live_locals(&self.info, self.bci);
        let site = &self.b.cx.inliner.sites[self.scope as usize];
        let (locals, stack) = (live.len() as u16, (self.slots.len() - live.len()) as u16);
        let frame = Frame { method: site.method, profile: site.context(), bci: self.bci as u16, resume, locals, stack };
        let values = self.slots.iter().enumerate();
        let values =
            values.map(|(slot, &value)| if live.get(slot).is_none_or(|&it| it) { value } else { NodeId::NONE });
        let inputs: SmallVec<[NodeId; 24]> = [self.parent, self.lock].into_iter().chain(values).collect();
        self.b.graph.add(Op::FrameState(frame), &inputs, Type::Void)
    }

    /// Makes sure that there is a state to resume at. The current instruction must not have popped anything.
    fn checkpoint(&mut self) {
        let depth = self.b.cx.inliner.sites[self.scope as usize].depth as usize + 1;
        // A state left by an inlined callee would keep that callee's values alive.
        if self.b.checkpoint_depth().is_none_or(|frames| frames > depth) {
            let state = self.state(Resume::Before);
            self.b.checkpoint(state);
        }
    }

    fn push(&mut self, value: NodeId) {
        self.slots.push(value);
        if self.b.graph.kind(value).slots() == 2 {
            self.slots.push(NodeId::NONE);
        }
    }

    fn pop(&mut self, kind: Kind) -> NodeId {
        let start = self.slots.len() - kind.slots();
        let value = self.slots[start];
        self.slots.truncate(start);
        value
    }

    /// The operand with `above` slots over it.
    fn peek(&self, above: usize) -> NodeId {
        self.slots[self.slots.len() - 1 - above]
    }
}
