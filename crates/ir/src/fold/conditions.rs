//! Comparisons, and the selects that choose by them.

use crate::BinaryOp::{Add, And, Max, Min, Xor};
use crate::{Comparison, Constant, Graph, Kind, NodeId, Nullness, Op, Range, Type, UnaryOp};

impl Graph {
    fn is_condition(&self, node: NodeId) -> bool {
        self.kind(node) == Kind::Int && self.range(node).is_within(Range::new(0, 1))
    }

    /// The opposite of a condition.
    pub fn not(&mut self, condition: NodeId) -> NodeId {
        self.binary_with(Xor, condition, 1)
    }

    /// The condition that two others hold.
    pub fn both(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.binary(And, a, b)
    }

    /// A condition without its negation, and whether it had none.
    pub fn strip_not(&self, condition: NodeId) -> (NodeId, bool) {
        match self.as_binary_with_constant(condition, Xor) {
            Some((inner, 1)) => (inner, false),
            _ => (condition, true),
        }
    }

    /// The outcome of a comparison of values of these types, if they decide it.
    pub fn decide(comparison: Comparison, left: Type, right: Type) -> Option<bool> {
        match (left, right) {
            (Type::Reference(a), Type::Reference(b)) => match (a.nullness, b.nullness) {
                (Nullness::Always, Nullness::Always) => Some(true),
                (Nullness::Always, Nullness::Never) | (Nullness::Never, Nullness::Always) => Some(false),
                (Nullness::Maybe, Nullness::Maybe) => None,
                _ => a.exact_class().zip(b.exact_class()).filter(|(a, b)| a != b).map(|_| false),
            },
            _ => Range::compare(comparison, left.range()?, right.range()?),
        }
    }

    /// The condition `left comparison right`.
    pub fn compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> NodeId {
        let kind = self.kind(left);
        let real = matches!(kind, Kind::Float | Kind::Double);
        let (constant_left, constant_right) = (self.as_constant(left).is_some(), self.as_constant(right).is_some());
        let outcome = match (self.as_real(left), self.as_real(right), comparison) {
            (Some(a), Some(b), Comparison::Equal) => Some(a == b),
            (Some(a), Some(b), Comparison::Less) => Some(a < b),
            (Some(a), Some(b), _) => Some(a <= b),
            _ if real => None,
            _ if left == right => Some(matches!(comparison, Comparison::Equal | Comparison::LessOrEqual)),
            _ if kind == Kind::Reference && constant_left && constant_right => Some(false),
            _ => Graph::decide(comparison, self.ty(left), self.ty(right)),
        };
        if let Some(outcome) = outcome {
            return self.int(outcome.into());
        }
        if comparison == Comparison::Equal && !constant_right && (constant_left || left > right) {
            return self.compare(comparison, right, left);
        }
        let simpler =
            if self.ty(left).range().is_some() { self.simplify_compare(comparison, left, right) } else { None };
        simpler.unwrap_or_else(|| self.unique(Op::Compare(comparison), &[left, right], Type::BOOLEAN))
    }

    fn simplify_compare(&mut self, comparison: Comparison, left: NodeId, right: NodeId) -> Option<NodeId> {
        // a <= b is !(b < a)
        if comparison == Comparison::LessOrEqual {
            let greater = self.compare(Comparison::Less, right, left);
            return Some(self.not(greater));
        }
        // (long) a < (long) b is a < b
        if self.kind(left) == Kind::Long {
            let narrows =
                |node| self.as_widened(node).is_some() || self.as_integer(node).is_some_and(|c| c == c as i32 as i64);
            if narrows(left) && narrows(right) {
                let [a, b] = [left, right].map(|node| self.unary(UnaryOp::Convert(Kind::Int), node));
                return Some(self.compare(comparison, a, b));
            }
        }
        // select(c, a, b) < k is select(c, a < k, b < k), where the arms are simple enough for those to fold
        for (select, constant) in [(left, right), (right, left)] {
            let is_simple = |&arm: &NodeId| self.as_integer(arm).is_some() || self.is_condition(arm);
            if *self.op(select) == Op::Select
                && self.inputs(select)[1..].iter().all(is_simple)
                && self.as_integer(constant).is_some()
            {
                let [a, b] = [1, 2].map(|arm| {
                    let [left, right] = [left, right].map(|it| if it == select { self.input(select, arm) } else { it });
                    self.compare(comparison, left, right)
                });
                return Some(self.select(self.input(select, 0), a, b));
            }
        }
        // (0 < c) is c, and (c < 1) its opposite, for a condition
        match (comparison, self.as_integer(left), self.as_integer(right)) {
            (Comparison::Less, Some(0), _) if self.is_condition(right) => return Some(right),
            (Comparison::Less, _, Some(1)) if self.is_condition(left) => return Some(self.not(left)),
            _ => {}
        }
        let constant = self.as_integer(right)?;
        if comparison != Comparison::Equal {
            return None;
        }
        // (c == 1) is c, for a condition
        if self.is_condition(left) {
            return Some(if constant == 1 { left } else { self.not(left) });
        }
        // (x % 2^n == 0) is (x & (2^n - 1)) == 0
        if constant == 0 && *self.op(left) == (Op::Divide { remainder: true }) {
            let divisor = self.as_integer(self.input(left, 2)).filter(|d| *d > 0 && d.count_ones() == 1)?;
            let low_bits = self.divide_by_power_of_two(true, self.input(left, 1), divisor);
            return Some(self.compare(comparison, low_bits, right));
        }
        None
    }

    /// `condition ? if_true : if_false`.
    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        if let (inner, false) = self.strip_not(condition) {
            return self.select(inner, if_false, if_true);
        }
        match (self.as_integer(condition), self.as_constant(if_true), self.as_constant(if_false)) {
            (Some(0), ..) => if_false,
            (Some(_), ..) => if_true,
            _ if if_true == if_false => if_true,
            (_, Some(Constant::Int(1)), Some(Constant::Int(0))) => condition,
            (_, Some(Constant::Int(0)), Some(Constant::Int(1))) => self.not(condition),
            _ => self.simplify_select(condition, if_true, if_false).unwrap_or_else(|| {
                let ty = self.ty(if_true).union(self.ty(if_false), |_, _| None);
                self.unique(Op::Select, &[condition, if_true, if_false], ty)
            }),
        }
    }

    /// What is left of a three-way comparison once its result is tested: `a < b ? false : a != b` is `b < a`.
    fn simplify_ordering(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> Option<NodeId> {
        let ((equality, if_equal), if_less) = (self.strip_not(if_false), self.as_integer(if_true)?);
        let (Op::Compare(Comparison::Less), &[a, b]) = (self.op(condition), self.inputs(condition)) else {
            return None;
        };
        let compares_same = *self.op(equality) == Op::Compare(Comparison::Equal)
            && [[a, b], [b, a]].iter().any(|operands| self.inputs(equality) == operands);
        match (if_less, if_equal) {
            _ if !compares_same || self.ty(a).range().is_none() => None,
            (0, true) | (1, false) => Some(if_false),
            (0, false) => Some(self.compare(Comparison::Less, b, a)),
            (1, true) => Some(self.compare(Comparison::LessOrEqual, a, b)),
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> Option<NodeId> {
        self.ty(if_true).range()?;
        // (a < b ? a : b) = min(a, b)
        if *self.op(condition) == Op::Compare(Comparison::Less) {
            for (op, compared) in [(Min, [if_true, if_false]), (Max, [if_false, if_true])] {
                if self.inputs(condition) == compared {
                    return Some(self.binary(op, if_true, if_false));
                }
            }
        }
        if let Some(simpler) = self.simplify_ordering(condition, if_true, if_false) {
            return Some(simpler);
        }
        // (c ? x + y : x) = x + (c ? y : 0), which a loop can sum in any order
        let added = |sum: NodeId, x: NodeId| {
            let (a, b) = self.as_binary(sum, Add).filter(|_| *self.op(x) == Op::Phi)?;
            if a == x { Some(b) } else { (b == x).then_some(a) }
        };
        let (x, terms) = match (added(if_true, if_false), added(if_false, if_true)) {
            (Some(y), _) => (if_false, [Some(y), None]),
            (_, y) => (if_true, [None, Some(y?)]),
        };
        let zero = self.integer(self.kind(x), 0);
        let term = self.select(condition, terms[0].unwrap_or(zero), terms[1].unwrap_or(zero));
        Some(self.binary(Add, x, term))
    }
}
