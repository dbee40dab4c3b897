//! What a compilation is asked for, and what it gives back.

use sunda_classfile::Bci;
use sunda_ir::{ClassId, Graph, MethodId, ObjectId, ProfileId, Schedule};
use sunda_record::Compilation;

/// A method to compile.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub method: MethodId,
    /// The profile to read: the method's own, or for on-stack replacement that of the frame.
    pub profile: Option<ProfileId>,
    /// For on-stack replacement, the start of the block to enter at. The operand stack there must be empty.
    pub osr_bci: Option<Bci>,
    /// Whether to guard at all. Without, only an unresolved instruction deoptimizes.
    pub speculate: bool,
    /// Other methods are waiting, so only what pays most is inlined. Code that stays hot is compiled again without this.
    pub hurried: bool,
    /// Whether [`Compiled::profile_requests`] would be honoured.
    pub may_request_profiles: bool,
    pub detail: Detail,
}

/// How much of a compilation to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Its name, time and node counts.
    Totals,
    /// Also its inline tree, allocations and growth.
    Decisions,
    /// Also its graph after every phase.
    Graphs,
}

/// A finished graph.
#[derive(Debug)]
pub struct Compiled {
    pub graph: Graph,
    pub schedule: Schedule,
    /// The code is wrong once one of these is false. Check them again when installing it.
    pub assumptions: Vec<Assumption>,
    /// If there are any, the graph is right but poor: split these, let baseline code run on, and compile again.
    pub profile_requests: Vec<ProfileRequest>,
    /// Compiling it without hurry could give better code.
    pub has_cut_corners: bool,
    pub record: Compilation,
}

/// A fact about the VM that code relies on without testing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// [`Vm::unique_target`](crate::Vm::unique_target) of `class` and `method` is `target`.
    UniqueTarget { class: ClassId, method: MethodId, target: MethodId },
    /// The `CallSite`'s target is this method handle.
    CallSiteTarget { call_site: ObjectId, target: ObjectId },
}

/// Asks for the calls from one site of the root's profile, and all the calls beneath them, to record into contexts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProfileRequest {
    pub profile: ProfileId,
    pub bci: Bci,
}

/// Why a method stays in baseline code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Bailout {
    #[error("excluded by a compile command")]
    Excluded,
    #[error("no bytecode")]
    NoCode,
    #[error("monitors are not entered and exited in pairs")]
    UnbalancedMonitors,
    #[error("the operand stack is not empty at the loop")]
    StackAtOsrEntry,
    #[error("the graph grew too large")]
    TooLarge,
    /// A fault in the optimizer, caught by the graph checker.
    #[error("broken graph after {phase}: {problem}")]
    BrokenGraph { phase: &'static str, problem: String },
}
