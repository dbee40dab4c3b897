//! Arithmetic constructors. Each folds constants, applies algebra and infers a type before it makes a node.
//!
//! Every rule here holds wherever the node is placed, since it reads only the operands and their types.

mod binary;
mod conditions;
mod unary;

use crate::{BinaryOp, Constant, Graph, Kind, NodeId, Op, Range, UnaryOp};

impl Graph {
    /// The range of an `int` or `long` node.
    pub fn range(&self, node: NodeId) -> Range {
        self.ty(node).range().unwrap_or(Range::LONG)
    }

    /// The operands of `node`, if it is this binary operation.
    pub fn as_binary(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, NodeId)> {
        matches!(self.op(node), Op::Binary(found) if *found == op).then(|| (self.input(node, 0), self.input(node, 1)))
    }

    /// `x` and `c`, if `node` is `x op c` for a constant `c`.
    pub fn as_binary_with_constant(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        let (left, right) = self.as_binary(node, op)?;
        Some((left, self.as_integer(right)?))
    }

    /// `node` as a term and a constant added to it.
    pub fn split_offset(&self, node: NodeId) -> (NodeId, i64) {
        self.as_binary_with_constant(node, BinaryOp::Add).unwrap_or((node, 0))
    }

    /// The `int` that `node` widens, if it does.
    fn as_widened(&self, node: NodeId) -> Option<NodeId> {
        let widens = *self.op(node) == Op::Unary(UnaryOp::Convert(Kind::Long));
        widens.then(|| self.input(node, 0)).filter(|&narrow| self.kind(narrow) == Kind::Int)
    }

    fn as_real(&self, node: NodeId) -> Option<f64> {
        match self.as_constant(node)? {
            Constant::Float(bits) => Some(f32::from_bits(bits).into()),
            Constant::Double(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn real(&mut self, kind: Kind, value: f64) -> NodeId {
        let single = kind == Kind::Float;
        self.constant(if single {
            Constant::Float((value as f32).to_bits())
        } else {
            Constant::Double(value.to_bits())
        })
    }
}
