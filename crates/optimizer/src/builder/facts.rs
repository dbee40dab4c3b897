//! What the dominating guards and branches prove.
//!
//! A fact narrows a value's type from some fixed node on. A condition that is known is just a value whose range has
//! narrowed to one number. Whatever relies on a fact takes its anchor as an input, and so can never float above it.

use sunda_ir::{Comparison, Constant, Graph, Kind, NodeId, Nullness, Op, Range, Reference, Type, UnaryOp};

use super::Builder;
use super::dominance::Scoped;

/// How far into an expression the ranges of its operands are looked up.
const REFINEMENT_DEPTH: u32 = 2;

pub(super) type Facts = Scoped<NodeId, Type>;

impl Builder<'_> {
    /// A value's type after the fixed node `control`, and the node from which it has had that type.
    pub fn type_after(&self, control: NodeId, value: NodeId) -> (Type, NodeId) {
        match self.facts.get(&value, &self.dominators, control) {
            Some((anchor, ty)) => (ty, anchor),
            None => (self.graph.ty(value), Graph::START),
        }
    }

    /// What is known here of a reference.
    pub fn reference(&self, value: NodeId) -> Reference {
        self.type_after(self.path.control, value).0.reference()
    }

    /// What is known here of an integer.
    pub fn range(&self, value: NodeId) -> Range {
        self.refined(value, REFINEMENT_DEPTH).0.range().unwrap_or(Range::LONG)
    }

    /// A value's type here, recomputed from what is known of its operands.
    fn refined(&self, value: NodeId, depth: u32) -> (Type, NodeId) {
        let (ty, anchor) = self.type_after(self.path.control, value);
        let Some(range) = ty.range().filter(|_| depth > 0) else { return (ty, anchor) };
        let operand = |index| {
            let (ty, anchor) = self.refined(self.graph.input(value, index), depth - 1);
            ty.range().zip(Some(anchor))
        };
        let kind = self.graph.kind(value);
        let computed = match *self.graph.op(value) {
            Op::Binary(op) => {
                operand(0).zip(operand(1)).map(|(a, b)| (Range::binary(op, kind, a.0, b.0), a.1.max(b.1)))
            }
            Op::Unary(UnaryOp::Convert(_)) => operand(0).filter(|(from, _)| from.is_within(Range::of(kind))),
            _ => None,
        };
        match computed.map(|(computed, from)| (range.intersection(computed), from)) {
            Some((narrower, from)) if narrower != range => (Type::integer(kind, narrower), anchor.max(from)),
            _ => (ty, anchor),
        }
    }

    /// Notes that a value has a type from here on.
    pub fn learn(&mut self, value: NodeId, ty: Type) {
        let known = self.type_after(self.path.control, value).0;
        let narrower = self.cx.intersection(known, ty);
        if narrower != known {
            self.facts.insert(value, self.path.control, narrower);
        }
    }

    /// Notes how a condition comes out here, where the caller has proved it without a test.
    pub fn take_for_granted(&mut self, condition: NodeId, outcome: bool) {
        let (condition, positive) = self.graph.strip_not(condition);
        if self.outcome(condition).is_none() {
            self.assume(condition, outcome == positive);
        }
    }

    /// Notes how a condition came out, and what follows from that.
    pub(super) fn assume(&mut self, condition: NodeId, outcome: bool) {
        self.learn(condition, Type::Int(Range::new(outcome.into(), outcome.into())));
        match *self.graph.op(condition) {
            Op::Compare(comparison) => {
                let (left, right) = (self.graph.input(condition, 0), self.graph.input(condition, 1));
                self.assume_comparison(comparison, outcome, left, right);
            }
            Op::IsSubtypeOf { class, .. } if outcome && !self.cx.vm.class(class).is_interface => {
                self.learn_of_instance(
                    self.graph.input(condition, 0),
                    Reference { exact: false, ..Reference::exactly(class) },
                );
            }
            _ => {}
        }
    }

    fn learn_of_instance(&mut self, class: NodeId, reference: Reference) {
        if *self.graph.op(class) == Op::ClassOf {
            self.learn(self.graph.input(class, 1), Type::Reference(reference));
        }
    }

    fn assume_comparison(&mut self, comparison: Comparison, outcome: bool, left: NodeId, right: NodeId) {
        match (self.graph.kind(left), self.graph.as_constant(right)) {
            (Kind::Reference, Some(Constant::Null)) => {
                let nullness = if outcome { Nullness::Always } else { Nullness::Never };
                self.learn(left, Type::Reference(Reference { nullness, ..Reference::ANY }));
            }
            (Kind::Reference, _) if outcome => {
                self.learn(left, Type::Reference(self.reference(right)));
                self.learn(right, Type::Reference(self.reference(left)));
            }
            (_, Some(Constant::Class(class))) if outcome => self.learn_of_instance(left, Reference::exactly(class)),
            (kind @ (Kind::Int | Kind::Long), _) => {
                let (a, b) = Range::assuming(comparison, outcome, self.range(left), self.range(right));
                self.learn(left, Type::integer(kind, a));
                self.learn(right, Type::integer(kind, b));
            }
            _ => {}
        }
    }

    /// How a condition comes out here, if that is certain.
    pub fn outcome(&self, condition: NodeId) -> Option<bool> {
        self.prove(condition).map(|(outcome, _)| outcome)
    }

    /// The same, with the node from which it has been certain.
    pub(super) fn prove(&self, condition: NodeId) -> Option<(bool, NodeId)> {
        let (condition, positive) = self.graph.strip_not(condition);
        let (outcome, anchor) = self.known_condition(condition).or_else(|| match *self.graph.op(condition) {
            Op::Compare(comparison) => {
                self.prove_comparison(comparison, self.graph.input(condition, 0), self.graph.input(condition, 1))
            }
            _ => None,
        })?;
        Some((outcome == positive, anchor))
    }

    fn known_condition(&self, condition: NodeId) -> Option<(bool, NodeId)> {
        let (ty, anchor) = self.type_after(self.path.control, condition);
        Some((ty.range()?.constant()? != 0, anchor))
    }

    fn prove_comparison(&self, comparison: Comparison, left: NodeId, right: NodeId) -> Option<(bool, NodeId)> {
        let ((a, left_anchor), (b, right_anchor)) =
            (self.refined(left, REFINEMENT_DEPTH), self.refined(right, REFINEMENT_DEPTH));
        let anchor = left_anchor.max(right_anchor);
        if let Some(outcome) = Graph::decide(comparison, a, b) {
            return Some((outcome, anchor));
        }
        let (a, b) = (a.range()?, b.range()?);
        let known =
            |comparison, left, right| self.known_condition(self.graph.find(Op::Compare(comparison), &[left, right])?);
        let refuted_by =
            |left, right| known(Comparison::Less, left, right).filter(|fact| fact.0).map(|fact| (false, fact.1));
        // Signed and unsigned order agree on numbers that are not negative.
        let agreeing = |other| known(other, left, right).filter(|_| a.min >= 0 && b.min >= 0);
        let (outcome, from) = match comparison {
            Comparison::Below => agreeing(Comparison::Less),
            Comparison::Equal => refuted_by(left, right).or_else(|| refuted_by(right, left)),
            _ => agreeing(Comparison::Below).or_else(|| refuted_by(right, left)),
        }?;
        Some((outcome, anchor.max(from)))
    }

    /// The condition `left comparison right`, folded with what is known here.
    pub fn compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> NodeId {
        // a.getClass() == b.getClass() compares the classes themselves.
        let (left, right) = match (self.class_behind(left), self.class_behind(right)) {
            (Some(left), Some(right)) => (left, right),
            _ => (left, right),
        };
        let condition = self.graph.compare(comparison, left, right);
        self.fold_condition(condition)
    }

    /// The condition, or its outcome if that is certain here.
    pub fn fold_condition(&mut self, condition: NodeId) -> NodeId {
        self.outcome(condition).map_or(condition, |outcome| self.graph.int(outcome.into()))
    }

    /// The condition that a reference is null.
    pub fn is_null(&mut self, value: NodeId) -> NodeId {
        let null = self.graph.constant(Constant::Null);
        self.compare(Comparison::Equal, value, null)
    }

    /// The condition `left comparison constant`, of integers.
    pub fn compare_with(&mut self, comparison: Comparison, left: NodeId, constant: i64) -> NodeId {
        let right = self.graph.integer(self.graph.kind(left), constant);
        self.compare(comparison, left, right)
    }

    /// The quotient or remainder of integers, where the divisor is known not to be zero.
    pub fn divide(&mut self, remainder: bool, dividend: NodeId, divisor: NodeId) -> NodeId {
        match self.graph.as_integer(divisor) {
            Some(power) if power > 0 && power.count_ones() == 1 && self.range(dividend).min >= 0 => {
                self.graph.divide_by_power_of_two(remainder, dividend, power)
            }
            _ => self.anchored(Op::Divide { remainder }, [dividend, divisor], |b| {
                let zero = b.graph.integer(b.graph.kind(divisor), 0);
                let is_zero = b.graph.compare(Comparison::Equal, divisor, zero);
                let anchor = b.prove(is_zero).filter(|fact| !fact.0).map_or(b.path.control, |fact| fact.1);
                (anchor, b.graph.divide(remainder, anchor, dividend, divisor))
            }),
        }
    }
}
