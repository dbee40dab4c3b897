//! Checks that may throw, and the way from an exception to its handler.
//!
//! A check is a guard until that guard has failed, and from then on a branch to a call that throws. Likewise a
//! handler that has never run is left out until an exception has needed it.

use std::rc::Rc;

use sunda_abi::Helper;
use sunda_ir::{Call, CallTarget, Comparison, Kind, NodeId, Op, Reason, Reference, Resume, Speculation, Type};

use super::Parser;
use crate::builder::Arrival;
use crate::call::{self, Outcomes};

/// How often a check that has failed before is taken to pass.
const PASS_PROBABILITY: f32 = 0.9999;
const CATCH_PROBABILITY: f32 = 0.5;

impl Parser<'_, '_> {
    /// Whether an exception at the current instruction needs any code in this graph.
    pub(super) fn catches(&self) -> bool {
        self.caller_catches || self.lock != NodeId::NONE || self.code.handlers_at(self.bci).next().is_some()
    }

    /// Goes on if the condition is `expected`. Otherwise the helper throws, given `arguments`.
    pub(super) fn check(
        &mut self,
        condition: NodeId,
        expected: bool,
        reason: Reason,
        helper: Helper,
        arguments: &[NodeId],
    ) -> Option<()> {
        if self.b.outcome(condition) == Some(expected) {
            return Some(());
        }
        if let Some(bet) = self.b.speculate(reason) {
            return self.b.guard(condition, expected, bet);
        }
        let passes = if expected { condition } else { self.b.graph.not(condition) };
        let [passed, failed] = self.b.branch(passes, PASS_PROBABILITY);
        if self.b.resume(failed).is_some()
            && self.call_runtime(CallTarget::Helper(helper), arguments, Type::Void).is_some()
        {
            self.b.exit::<()>(Op::Unreachable, &[]);
        }
        self.b.resume(passed)
    }

    pub(super) fn null_check(&mut self, object: NodeId) -> Option<()> {
        let is_null = self.b.is_null(object);
        self.check(is_null, false, Reason::NullCheck, Helper::ThrowNullPointer, &[])
    }

    pub(super) fn range_check(&mut self, array: NodeId, index: NodeId) -> Option<()> {
        self.null_check(array)?;
        let length = self.b.array_length(array);
        let in_bounds = self.b.compare(Comparison::Below, index, length);
        self.check(in_bounds, true, Reason::RangeCheck, Helper::ThrowIndexOutOfBounds, &[index, length])
    }

    /// Calls into the runtime. If that can return, the current instruction must not have popped anything.
    pub(super) fn call_runtime(&mut self, target: CallTarget, arguments: &[NodeId], ty: Type) -> Option<NodeId> {
        let state = self.state(Resume::Before);
        let call = Call { target, result: ty.kind(), catches: self.catches(), constructs: false, site: None };
        let mut outcomes = Outcomes::default();
        call::emit(self.b, Rc::new(call), state, arguments, ty, &mut outcomes);
        self.throw(outcomes.throws);
        self.b.merge_arrivals(outcomes.returns)
    }

    /// Ends the path at an instruction that only baseline code can resolve.
    pub(super) fn unresolved<T>(&mut self) -> Option<T> {
        self.b.deoptimize(self.b.cx.speculation(self.b.graph.origin, Reason::Unresolved))
    }

    pub(super) fn execute_throw(&mut self) -> Option<()> {
        let exception = self.pop(Kind::Reference);
        self.null_check(exception)?;
        self.throw(vec![(self.b.path.clone(), exception)]);
        None
    }

    /// Takes exceptions from the current instruction to their handlers, or out of the method.
    pub(super) fn throw(&mut self, mut arrivals: Vec<Arrival>) {
        if arrivals.is_empty() || self.code.handlers_at(self.bci).next().is_none() {
            return self.outcomes.throws.append(&mut arrivals);
        }
        let Some(exception) = self.b.merge_arrivals(arrivals) else { return };
        let stack = self.slots.split_off(self.code.max_locals as usize);
        self.b.learn(exception, Type::Reference(Reference::ANY.non_null()));
        self.slots.push(exception);
        if self.find_handler(exception).is_some() {
            self.outcomes.throws.push((self.b.path.clone(), exception));
        }
        self.slots.pop();
        self.slots.extend(stack);
    }

    /// Sends the exception to each handler that may catch it. The path that is left is the one on which none does.
    fn find_handler(&mut self, exception: NodeId) -> Option<()> {
        let (vm, origin) = (self.b.cx.vm, self.b.graph.origin);
        let never_ran = |position| self.profile.is_some_and(|profile| vm.handler_count(profile, position) == 0);
        if self.code.handlers_at(self.bci).all(|(position, _)| never_ran(position))
            && let Some(bet) = self.b.cx.speculate(origin, Reason::Exception)
        {
            return self.deoptimize_throwing(bet);
        }
        for (_, handler) in self.code.handlers_at(self.bci) {
            let Some(index) = handler.catch_type else { return self.jump(handler.target) };
            let Some(class) = vm.find_class(Some(self.info.holder), self.info.class_file.pool.class_name(index)) else {
                return self.deoptimize_throwing(self.b.cx.speculation(origin, Reason::Unresolved));
            };
            let is_caught = self.b.is_instance(exception, class);
            let [caught, passed] = self.b.branch(is_caught, CATCH_PROBABILITY);
            self.b.resume(caught).and_then(|()| self.jump(handler.target));
            self.b.resume(passed)?;
        }
        Some(())
    }

    fn deoptimize_throwing(&mut self, speculation: Speculation) -> Option<()> {
        let state = self.state(Resume::Throwing);
        self.b.exit(Op::Deoptimize(speculation), &[state])
    }
}
