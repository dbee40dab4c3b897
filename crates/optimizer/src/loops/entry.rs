//! The place just before a loop, and the values that its first trip would compute there.

use rustc_hash::FxHashMap;
use sunda_ir::{BinaryOp, Kind, NodeId, Nullness, Op, UnaryOp};

use super::analysis::{Bound, Counter, LoopFacts};
use crate::builder::Address;
use crate::rewrite::{Operands, Rewriter};

pub struct Entry<'f, 'a> {
    pub facts: &'f LoopFacts<'a>,
    first_values: FxHashMap<NodeId, NodeId>,
}

impl<'f, 'a> Entry<'f, 'a> {
    /// Takes up the path into the loop, if there is one.
    pub fn new(r: &mut Rewriter<'a, '_>, facts: &'f LoopFacts<'a>) -> Option<Entry<'f, 'a>> {
        r.resume_before(facts.id)?;
        Some(Entry { facts, first_values: FxHashMap::default() })
    }

    /// Makes the current path the one into the loop.
    pub fn finish(self, r: &mut Rewriter<'a, '_>) {
        let before = r.schedule[self.facts.extent.header].predecessors[0];
        r.ends[before.index()] = Some(r.b.path.clone());
    }

    /// An old node's value on the first trip, if what is known before the loop makes it safe to compute there.
    pub fn first_value(&mut self, r: &mut Rewriter<'a, '_>, node: NodeId) -> Option<NodeId> {
        if node == NodeId::NONE || !self.facts.contains(node) && !r.old.op(node).is_state() {
            return Some(r.value(node));
        }
        if let Some(&known) = self.first_values.get(&node) {
            return Some(known);
        }
        let (old, op) = (r.old, r.old.op(node));
        let value = match op {
            Op::Phi if r.schedule.block_of(node) == self.facts.extent.header => r.value(old.input(node, 1)),
            Op::Phi => return None,
            _ if op.is_fixed() => return None,
            _ => {
                let operands = old.operands(node).iter().map(|&operand| self.first_value(r, operand));
                let operands: Operands = operands.collect::<Option<_>>()?;
                if op.is_state() {
                    r.b.graph.add(op.clone(), &operands, old.ty(node))
                } else {
                    let is_reloaded = matches!(op, Op::Load(_)) && !self.facts.is_invariant(node);
                    (!is_reloaded && is_safe(r, node, &operands)).then(|| r.copy_with(node, None, &operands))??;
                    r.map[node]
                }
            }
        };
        self.first_values.insert(node, value);
        Some(value)
    }

    /// Makes sure that a guard can go here, if need be by resuming at the start of the first trip.
    pub fn ensure_checkpoint(&mut self, r: &mut Rewriter<'a, '_>) -> Option<()> {
        if r.b.path.checkpoint.is_none() {
            let mut fixed =
                r.schedule[self.facts.extent.header].nodes[1..].iter().filter(|&&node| r.old.op(node).is_fixed());
            let checkpoint = *fixed.next().filter(|&&node| *r.old.op(node) == Op::Checkpoint)?;
            let state = self.first_value(r, r.old.input(checkpoint, 1))?;
            r.b.checkpoint(state);
        }
        Some(())
    }

    /// As `long`s: the counter's first tested value, and the furthest one that would pass its test.
    pub fn extent(&mut self, r: &mut Rewriter<'a, '_>, counter: Counter) -> Option<(NodeId, NodeId)> {
        let (first, limit) = (self.first_value(r, counter.tested)?, self.first_value(r, counter.limit)?);
        let [first, limit] = [first, limit].map(|value| r.b.graph.unary(UnaryOp::Convert(Kind::Long), value));
        let short_by = if counter.bound == Bound::Inclusive { 0 } else { counter.step.signum() };
        Some((first, r.b.graph.binary_with(BinaryOp::Sub, limit, short_by)))
    }
}

/// Whether an old floating node can be computed on the current path, from these new operands.
pub fn is_safe(r: &mut Rewriter<'_, '_>, node: NodeId, operands: &[NodeId]) -> bool {
    let (vm, b) = (r.b.cx.vm, &mut *r.b);
    let is_class = |operand: &NodeId| matches!(b.graph.op(*operand), Op::ClassOf | Op::Constant(_));
    match *r.old.op(node) {
        Op::Load(access) => b.safe_from(&Address { access, base: operands[0], index: operands[1] }).is_some(),
        Op::ArrayLength => b.instance_from(operands[0], |class| vm.class(class).element.is_some()).is_some(),
        Op::ClassOf => b.reference(operands[0]).nullness == Nullness::Never,
        Op::ClassPart(_) | Op::IsSubtypeOf { .. } | Op::IsSubtype => operands.iter().all(is_class),
        Op::Divide { .. } => !b.range(operands[1]).contains(0),
        _ => true,
    }
}
