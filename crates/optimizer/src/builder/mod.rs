//! Builds a graph in program order, optimizing each node as it is asked for.
//!
//! The bytecode parser and every later phase drive this one builder, so each optimization here is written once and
//! applies to code however it arrived. The builder stands at the end of a [`Path`] and knows what dominates it: the
//! conditions that hold ([`facts`]) and the values that memory has ([`memory`]).
//!
//! **Invariants.** Node ids rise along every path, so of two nodes that dominate a point the later has the higher id.
//! A method that returns `None` has ended the current path; the caller must take up another.

mod address;
mod control;
mod dominance;
mod facts;
mod finals;
mod memory;
mod objects;
mod writers;

use sunda_ir::{Constant, Graph, NodeId, Op, Reason, Speculation, Type};

pub(crate) use address::Address;
pub(crate) use control::{Arrival, OpenLoop};

use crate::context::Context;
use dominance::Dominators;

/// One way through the code, as far as it has been built.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    /// The last fixed node.
    pub control: NodeId,
    /// The last checkpoint, unless a side effect has come since.
    pub checkpoint: Option<NodeId>,
    /// How often the path runs for each entry to the method.
    pub frequency: f32,
    memory: writers::Memory,
}

pub(crate) struct Builder<'vm> {
    pub cx: Context<'vm>,
    pub graph: Graph,
    pub path: Path,
    /// Whether checkpoints go in the graph, for the next phase to find.
    pub keeps_checkpoints: bool,
    /// How often the innermost loop's header runs for each time that the outermost is entered.
    pub trips: f32,
    dominators: Dominators,
    facts: facts::Facts,
    available: memory::Available,
}

impl Path {
    fn start() -> Path {
        Path { control: Graph::START, checkpoint: None, frequency: 1.0, memory: writers::Memory::at_start() }
    }
}

impl<'vm> Builder<'vm> {
    pub fn new(cx: Context<'vm>, graph: Graph) -> Builder<'vm> {
        let (dominators, facts, available) = Default::default();
        Builder { cx, graph, path: Path::start(), keeps_checkpoints: true, trips: 1.0, dominators, facts, available }
    }

    /// Starts on an empty graph, and returns the one that was being built.
    pub fn restart(&mut self, graph: Graph) -> Graph {
        self.path = Path::start();
        self.dominators = Dominators::default();
        self.facts.clear();
        self.available.clear();
        std::mem::replace(&mut self.graph, graph)
    }

    /// A constant, with the best type that the VM can give it.
    pub fn constant(&mut self, constant: Constant) -> NodeId {
        match constant {
            Constant::Object(object) => self.graph.object(object, self.cx.vm.class_of(object)),
            _ => self.graph.constant(constant),
        }
    }

    /// Adds a fixed node after the current one. `inputs` are those that follow its control.
    pub fn append(&mut self, op: Op, inputs: &[NodeId], ty: Type) -> NodeId {
        let (writes, side_effect) = (op.writes(), op.has_side_effect());
        let all: smallvec::SmallVec<[NodeId; 8]> = [self.path.control].iter().chain(inputs).copied().collect();
        let node = self.graph.add(op, &all, ty);
        self.dominators.add(node, self.path.control);
        self.note_escapes(node);
        self.path.control = node;
        self.path.memory.write(writes, node);
        self.path.checkpoint.take_if(|_| side_effect);
        node
    }

    /// Adds a node that leaves the graph.
    pub fn exit<T>(&mut self, op: Op, inputs: &[NodeId]) -> Option<T> {
        self.append(op, inputs, Type::Void);
        None
    }

    /// Makes `state` the one that guards and allocations resume at.
    pub fn checkpoint(&mut self, state: NodeId) {
        self.path.checkpoint = Some(if self.keeps_checkpoints {
            self.append(Op::Checkpoint, &[state], Type::Void)
        } else {
            self.graph.add(Op::Checkpoint, &[self.path.control, state], Type::Void)
        });
    }

    /// The state of the last checkpoint, which there must be.
    pub fn state(&self) -> NodeId {
        self.graph.input(self.path.checkpoint.expect("a checkpoint has come since the last side effect"), 1)
    }

    /// How many frames the last checkpoint has.
    pub fn checkpoint_depth(&self) -> Option<usize> {
        self.path.checkpoint.map(|_| self.graph.frames(self.state()).count())
    }

    /// Adds a node that resumes at the last checkpoint.
    pub fn append_with_state(&mut self, op: Op, operands: &[NodeId], ty: Type) -> NodeId {
        let inputs: smallvec::SmallVec<[NodeId; 4]> = [self.state()].iter().chain(operands).copied().collect();
        self.append(op, &inputs, ty)
    }

    /// The bet for the current instruction, if it may be made.
    pub fn speculate(&self, reason: Reason) -> Option<Speculation> {
        self.path.checkpoint.and_then(|_| self.cx.speculate(self.graph.origin, reason))
    }

    /// Ends the path by going back to baseline code.
    pub fn deoptimize<T>(&mut self, speculation: Speculation) -> Option<T> {
        self.exit(Op::Deoptimize(speculation), &[self.state()])
    }

    /// Goes on only if the condition is `expected`.
    pub fn guard(&mut self, condition: NodeId, expected: bool, speculation: Speculation) -> Option<()> {
        let (condition, positive) = self.graph.strip_not(condition);
        let expected = expected == positive;
        match self.outcome(condition) {
            Some(outcome) if outcome == expected => {}
            Some(_) => return self.deoptimize(speculation),
            None => {
                self.append_with_state(Op::Guard { expected, speculation }, &[condition], Type::Void);
                self.assume(condition, expected);
            }
        }
        Some(())
    }

    /// Goes on only if a reference is not null.
    pub fn guard_not_null(&mut self, value: NodeId, speculation: Speculation) -> Option<()> {
        let is_null = self.is_null(value);
        self.guard(is_null, false, speculation)
    }
}
