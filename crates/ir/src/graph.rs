//! The arena of nodes, and value numbering.

use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{ClassId, Constant, Kind, NodeId, NodeMap, ObjectId, Op, Range, Reference, Type};

/// The instruction that a node was made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The position in the compilation's inline tree of the method, with zero for the root.
    pub scope: u32,
    pub bci: u16,
}

/// An operation, its inputs and its type.
#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: SmallVec<[NodeId; 4]>,
    pub ty: Type,
    pub origin: Origin,
}

/// How compiled code is entered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// By a call with arguments of these kinds, the receiver first.
    Call(Vec<Kind>),
    /// By on-stack replacement at this bytecode index. Parameter 0 is the locked object and `1 + n` is local `n`.
    OnStack(u16),
}

/// The nodes of one compilation.
#[derive(Clone, Debug)]
pub struct Graph {
    pub entry: Entry,
    /// The kind that the method returns.
    pub result: Option<Kind>,
    /// Every exit and loop. What they reach is live.
    pub roots: Vec<NodeId>,
    /// What new nodes are marked with.
    pub origin: Origin,
    nodes: Vec<Node>,
    numbered: FxHashMap<(Op, [NodeId; 3]), NodeId>,
    code_nodes: usize,
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}

impl Graph {
    /// The [`Op::Start`] of every graph.
    pub const START: NodeId = NodeId(0);

    /// A graph that holds only its start.
    pub fn new(entry: Entry, result: Option<Kind>) -> Graph {
        let (nodes, numbered) = Default::default();
        let mut graph =
            Graph { entry, result, roots: Vec::new(), origin: Origin::default(), nodes, numbered, code_nodes: 0 };
        graph.add(Op::Start, &[], Type::Void);
        graph
    }

    /// An empty graph with the same signature, and room for a copy of this one.
    pub fn successor(&self) -> Graph {
        let mut graph = Graph::new(self.entry.clone(), self.result);
        graph.nodes.reserve(self.nodes.len());
        graph.numbered.reserve(self.numbered.len());
        graph
    }

    /// How many nodes were ever made, live or not.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// How many of those [count as code](Graph::is_code).
    pub fn code_node_count(&self) -> usize {
        self.code_nodes
    }

    /// Whether a node counts towards the graph's size. States and checkpoints do not.
    pub fn is_code(&self, node: NodeId) -> bool {
        !self.op(node).is_state() && *self.op(node) != Op::Checkpoint
    }

    /// Adds a node as it is, with no folding or numbering.
    pub fn add(&mut self, op: Op, inputs: &[NodeId], ty: Type) -> NodeId {
        let node = NodeId(self.nodes.len() as u32);
        if op.is_exit() || matches!(op, Op::Loop { .. }) {
            self.roots.push(node);
        }
        self.nodes.push(Node { op, inputs: inputs.into(), ty, origin: self.origin });
        self.code_nodes += usize::from(self.is_code(node));
        node
    }

    /// The floating node with this operation and these inputs, which is added if there is none.
    pub fn unique(&mut self, op: Op, inputs: &[NodeId], ty: Type) -> NodeId {
        let Some(key) = Graph::key(op.clone(), inputs) else { return self.add(op, inputs, ty) };
        let next = NodeId(self.nodes.len() as u32);
        let node = *self.numbered.entry(key).or_insert(next);
        if node == next { self.add(op, inputs, ty) } else { node }
    }

    /// The node that [`Graph::unique`] would return, if it exists already.
    pub fn find(&self, op: Op, inputs: &[NodeId]) -> Option<NodeId> {
        self.numbered.get(&Graph::key(op, inputs)?).copied()
    }

    fn key(op: Op, inputs: &[NodeId]) -> Option<(Op, [NodeId; 3])> {
        let mut padded = [NodeId::NONE; 3];
        padded.get_mut(..inputs.len())?.copy_from_slice(inputs);
        Some((op, padded))
    }

    /// A node, for changing in place. It leaves the value numbering, since its meaning may change.
    pub fn edit(&mut self, node: NodeId) -> &mut Node {
        if let Some(key) = Graph::key(self.op(node).clone(), self.inputs(node))
            && self.numbered.get(&key) == Some(&node)
        {
            self.numbered.remove(&key);
        }
        &mut self.nodes[node.index()]
    }

    /// A node's operation.
    pub fn op(&self, node: NodeId) -> &Op {
        &self[node].op
    }

    /// All of a node's inputs.
    pub fn inputs(&self, node: NodeId) -> &[NodeId] {
        &self[node].inputs
    }

    /// One input of a node.
    pub fn input(&self, node: NodeId, index: usize) -> NodeId {
        self[node].inputs[index]
    }

    /// The inputs that are values: those after control, anchor, memory and state. Optional ones may be `NONE`.
    pub fn operands(&self, node: NodeId) -> &[NodeId] {
        self.inputs(node).get(self.op(node).first_operand()..).unwrap_or_default()
    }

    /// The state of a fixed node that has one.
    pub fn state(&self, node: NodeId) -> Option<NodeId> {
        self.op(node).has_state().then(|| self.input(node, 1))
    }

    /// A node's type.
    pub fn ty(&self, node: NodeId) -> Type {
        self[node].ty
    }

    /// The kind of a node that has a value.
    pub fn kind(&self, node: NodeId) -> Kind {
        self.ty(node).kind().unwrap_or_else(|| panic!("{node:?} is {:?}, which has no value", self.op(node)))
    }

    /// A node's value, if it is a constant.
    pub fn as_constant(&self, node: NodeId) -> Option<Constant> {
        if let Op::Constant(constant) = self.op(node) { Some(*constant) } else { None }
    }

    /// A node's value, if it is an `int` or `long` constant.
    pub fn as_integer(&self, node: NodeId) -> Option<i64> {
        match self.as_constant(node)? {
            Constant::Int(value) => Some(value.into()),
            Constant::Long(value) => Some(value),
            _ => None,
        }
    }

    /// A node's value, if it is an object constant.
    pub fn as_object(&self, node: NodeId) -> Option<ObjectId> {
        if let Some(Constant::Object(object)) = self.as_constant(node) { Some(object) } else { None }
    }

    /// A constant. For an object, [`Graph::object`] gives a better type.
    pub fn constant(&mut self, constant: Constant) -> NodeId {
        let single = |value: i64| Range::new(value, value);
        let ty = match constant {
            Constant::Int(value) => Type::Int(single(value.into())),
            Constant::Long(value) => Type::Long(single(value)),
            Constant::Float(_) => Type::Float,
            Constant::Double(_) => Type::Double,
            Constant::Null => Type::Reference(Reference::NULL),
            Constant::Object(_) => Type::Reference(Reference::ANY.non_null()),
            Constant::Class(class) => Type::Int(single(class.0.into())),
        };
        self.unique(Op::Constant(constant), &[], ty)
    }

    /// An object constant of a known class.
    pub fn object(&mut self, object: ObjectId, class: ClassId) -> NodeId {
        self.unique(Op::Constant(Constant::Object(object)), &[], Type::Reference(Reference::exactly(class)))
    }

    /// An `int` constant.
    pub fn int(&mut self, value: i32) -> NodeId {
        self.constant(Constant::Int(value))
    }

    /// An `int` or `long` constant, truncated to fit.
    pub fn integer(&mut self, kind: Kind, value: i64) -> NodeId {
        self.constant(if kind == Kind::Long { Constant::Long(value) } else { Constant::Int(value as i32) })
    }

    /// The live nodes. A floating node other than a phi comes after all of its floating inputs.
    pub fn live_nodes(&self) -> Vec<NodeId> {
        let mut seen = NodeMap::new(self, false);
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut pinned = self.roots.clone();
        let mut path: Vec<(NodeId, usize)> = Vec::new();
        while let Some(start) = pinned.pop() {
            if !std::mem::replace(&mut seen[start], true) {
                path.push((start, 0));
            }
            while let Some((node, next)) = path.last_mut() {
                let Some(&input) = self.inputs(*node).get(*next) else {
                    order.push(*node);
                    path.pop();
                    continue;
                };
                *next += 1;
                if input == NodeId::NONE || seen[input] {
                    continue;
                }
                // Every cycle passes through a fixed node or a phi, so starting afresh at those breaks them all.
                if self.op(input).is_fixed() || matches!(self.op(input), Op::Phi) {
                    pinned.push(input);
                } else {
                    seen[input] = true;
                    path.push((input, 0));
                }
            }
        }
        order
    }
}
