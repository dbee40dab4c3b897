//! The text form of a scheduled graph.

use std::fmt::Write;

use crate::{
    Access, CallTarget, ClassId, Constant, Graph, Location, MemoryOrder, MethodId, NodeId, NodeMap, ObjectId, Op,
    Resume, Schedule, StateValue,
};

/// Gives the printer names for what the graph only numbers.
pub trait Names {
    /// A class's name.
    fn class(&self, class: ClassId) -> String {
        format!("{class:?}")
    }

    /// A method's name.
    fn method(&self, method: MethodId) -> String {
        format!("{method:?}")
    }

    /// An object's name.
    fn object(&self, object: ObjectId) -> String {
        format!("{object:?}")
    }

    /// An instance field's name.
    fn field(&self, holder: ClassId, offset: u32) -> String {
        format!("{}+{offset}", self.class(holder))
    }

    /// A static field's name.
    fn static_field(&self, address: u32) -> String {
        format!("static {address:#x}")
    }
}

/// Names everything by its number.
#[derive(Clone, Copy, Debug)]
pub struct Numbers;

impl Names for Numbers {}

/// An operation and its constant parts, without its inputs.
pub fn describe(op: &Op, names: &dyn Names) -> String {
    let place = |access: &Access| match access.location {
        Location::Field { holder, offset, .. } => names.field(holder, offset),
        Location::Static(address) => names.static_field(address),
        Location::Elements(_) => format!("{:?}[]", access.storage),
        location if access.offset == 0 => format!("{location:?} {:?}", access.storage),
        location => format!("{location:?} {:?} {:+}", access.storage, access.offset),
    };
    let name = op.name();
    match op {
        Op::Constant(Constant::Int(value)) => value.to_string(),
        Op::Constant(Constant::Long(value)) => format!("{value}L"),
        Op::Constant(Constant::Float(bits)) => format!("{:?}f", f32::from_bits(*bits)),
        Op::Constant(Constant::Double(bits)) => format!("{:?}", f64::from_bits(*bits)),
        Op::Constant(Constant::Null) => "null".into(),
        Op::Constant(Constant::Object(object)) => names.object(*object),
        Op::Constant(Constant::Class(class)) => names.class(*class),
        Op::Parameter(number) | Op::Successor(number) | Op::VirtualObject(number) => format!("{name} {number}"),
        Op::Unary(op) => format!("{op:?}"),
        Op::Binary(op) => format!("{op:?}"),
        Op::Compare(comparison) => format!("{comparison:?}"),
        Op::ClassPart(part) => format!("{part:?}"),
        Op::Divide { remainder: true } => "Remainder".into(),
        Op::Switch(switch) => format!("{name} {:?}", switch.cases),
        Op::Guard { expected: true, speculation } | Op::Deoptimize(speculation) => {
            format!("{name} {:?}", speculation.reason)
        }
        Op::Guard { speculation, .. } => format!("{name} {:?} not", speculation.reason),
        Op::New { class, .. } | Op::IsSubtypeOf { class, .. } => format!("{name} {}", names.class(*class)),
        Op::Box(layout) => format!("{name} {}", names.class(layout.class)),
        Op::Load(access) | Op::Store(access, MemoryOrder::Plain) => format!("{name} {}", place(access)),
        Op::Store(access, order) | Op::OrderedLoad(access, order) => format!("{name} {order:?} {}", place(access)),
        Op::Atomic(access, op) => format!("{name} {op:?} {}", place(access)),
        Op::Fence(order) => format!("{name} {order:?}"),
        Op::Kernel(kernel) => format!("Kernel {} lanes, {} steps", kernel.lanes, kernel.steps.len()),
        Op::ArrayCopy(storage) => format!("{name} {storage:?}"),
        Op::LeafCall(leaf, _) | Op::PureCall(leaf) => format!("{name} {leaf:?}"),
        Op::Call(call) => match call.target {
            CallTarget::Direct(method) => format!("{name} {}", names.method(method)),
            CallTarget::Dispatch { method, .. } => format!("{name} virtual {}", names.method(method)),
            CallTarget::Indirect => format!("{name} indirect"),
            CallTarget::InitializeClass(class) => format!("InitializeClass {}", names.class(class)),
            CallTarget::NewMultiArray(class) => format!("NewMultiArray {}", names.class(class)),
            CallTarget::Helper(helper) => format!("{name} {helper:?}"),
        },
        Op::FrameState(frame) => format!("{name} {}@{}", names.method(frame.method), frame.bci),
        Op::ObjectState(state) => format!("{name} {}", names.class(state.layout.class)),
        _ => name.into(),
    }
}

/// A graph as text, block by block. Values are numbered in order of appearance, so equal graphs print alike.
pub fn print(graph: &Graph, schedule: &Schedule, names: &dyn Names, with_states: bool) -> String {
    let mut numbers = NodeMap::new(graph, 0);
    let values = schedule.blocks.iter().flat_map(|block| &block.nodes).filter(|&&node| graph.ty(node).kind().is_some());
    values.enumerate().for_each(|(number, &node)| numbers[node] = number);
    let printer = Printer { graph, names, numbers };
    let mut text = String::new();
    for (id, block) in schedule.block_ids().zip(&schedule.blocks) {
        let header = block.in_loop.is_some_and(|open| schedule[open].header == id);
        let _ = writeln!(text, "{id:?}:{}{}", if header { " loop" } else { "" }, if block.cold { " cold" } else { "" });
        for &node in &block.nodes {
            if !graph.op(node).starts_block() || graph.ty(node).kind().is_some() {
                let _ = writeln!(text, "  {}", printer.node(node, with_states));
            }
        }
        if !block.successors.is_empty() {
            let _ = writeln!(text, "  -> {}", join(block.successors.iter().map(|block| format!("{block:?}"))));
        }
    }
    text
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

struct Printer<'a> {
    graph: &'a Graph,
    names: &'a dyn Names,
    numbers: NodeMap<usize>,
}

impl Printer<'_> {
    fn value(&self, node: NodeId) -> String {
        match self.graph.op(node) {
            op @ Op::Constant(_) => describe(op, self.names),
            _ => format!("v{}", self.numbers[node]),
        }
    }

    fn node(&self, node: NodeId, with_states: bool) -> String {
        let graph = self.graph;
        let result = graph.ty(node).kind().map(|_| format!("{} = ", self.value(node))).unwrap_or_default();
        let operands = join(graph.operands(node).iter().filter_map(|input| input.get()).map(|input| self.value(input)));
        let state = graph.state(node).filter(|_| with_states).map(|state| self.state(state)).unwrap_or_default();
        let operation = describe(graph.op(node), self.names);
        format!("{result}{}{state}", format!("{operation} {operands}").trim_end())
    }

    fn state(&self, state: NodeId) -> String {
        let values = |values: &[StateValue]| {
            join(values.iter().map(|value| match value {
                StateValue::Dead => "_".into(),
                StateValue::Node(node) => self.value(*node),
                StateValue::Object(index) => format!("#{index}"),
            }))
        };
        let resumption = self.graph.resumption(state);
        let mut text = String::from(" |");
        for view in &resumption.frames {
            let throwing = if view.frame.resume == Resume::Throwing { " throwing" } else { "" };
            let method = self.names.method(view.frame.method);
            let _ = write!(text, " {method}@{}{throwing}[{}]", view.frame.bci, values(&view.slots));
        }
        for (index, object) in resumption.objects.iter().enumerate() {
            let _ = write!(text, " #{index}={}({})", self.names.class(object.layout.class), values(&object.values));
            text.extend(object.existing.map(|existing| format!(" or {}", self.value(existing))));
            text.extend((object.locks > 0).then(|| format!(" locked {}", object.locks)));
        }
        text
    }
}
