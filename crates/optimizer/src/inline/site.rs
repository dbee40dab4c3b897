//! A node of the call tree.

use sunda_ir::{ClassId, MethodId, ObjectId, Origin, ProfileId, Type};
use sunda_record::{Binding, Decision};

use super::Why;
use crate::call::Callee;

/// A call site and its target. The first is the root, and one that is inlined is the scope of its callee's nodes.
pub(crate) struct Site {
    pub parent: Option<u32>,
    pub bci: u16,
    pub depth: u32,
    /// The target, or for a virtual call the resolved method.
    pub method: MethodId,
    pub callee: Callee,
    pub result: Type,
    /// The profile to parse the target with, and whether it is this site's alone.
    pub profile: Option<ProfileId>,
    pub has_context: bool,
    pub frequency: f32,
    pub receivers: Vec<(ClassId, f32)>,
    /// The first argument, if that is a constant.
    pub receiver: Option<ObjectId>,
    pub forced: bool,
    /// Whether its nodes count against the budget.
    pub charged: bool,
    pub decision: Decision,
    pub why: Why,
    /// The nodes that the target's own bytecode made.
    pub nodes_added: u32,
    /// How many facts about its arguments were known when it was last offered.
    pub(super) knowledge: u32,
    /// The policy has given its answer for this target.
    pub(super) is_settled: bool,
    /// Its priority and cost, if the last round put it off.
    pub(super) postponed: Option<(f32, u32)>,
}

impl Site {
    pub(super) fn new(method: MethodId) -> Site {
        Site {
            parent: None,
            bci: 0,
            depth: 0,
            method,
            callee: Callee::Direct(method, Binding::Direct),
            result: Type::Void,
            profile: None,
            has_context: false,
            frequency: 1.0,
            receivers: Vec::new(),
            receiver: None,
            forced: false,
            charged: false,
            decision: Decision::Inlined,
            why: Why::plain("the compiled method"),
            nodes_added: 0,
            knowledge: 0,
            is_settled: false,
            postponed: None,
        }
    }

    /// The instruction that makes the call.
    pub fn origin(&self) -> Origin {
        Origin { scope: self.parent.unwrap_or(0), bci: self.bci }
    }

    /// The profile that a frame of the target records into, unless that is the target's own.
    pub fn context(&self) -> Option<ProfileId> {
        self.profile.filter(|_| self.has_context)
    }
}
