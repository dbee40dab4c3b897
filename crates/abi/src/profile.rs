//! The cells of a profile, which baseline code writes and the optimizer reads. Counts are racy, and may wrap.
//!
//! A profile is a [`ProfileHeader`] and then one cell for each profiled instruction. A method has a profile of its
//! own, and may have more that each record the calls from one site of one other profile: its calling contexts.

/// Baseline code calls [`Helper::HotMethod`](crate::Helper::HotMethod) once in this many invocations.
pub const INVOCATION_PERIOD: u32 = 64;
/// Baseline code calls [`Helper::HotLoop`](crate::Helper::HotLoop) once in this many backward jumps.
pub const BACKEDGE_PERIOD: u32 = 1024;
/// How many classes a [`TypeCell`] tells apart.
pub const TYPE_ROWS: usize = 8;

/// The start of every profile.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct ProfileHeader {
    pub method: u32,
    /// The next context of the same call site, for another target, or [`CONTEXT_END`].
    pub next: u32,
    pub invocations: u32,
    pub backedges: u32,
}

/// A conditional branch. A switch has one `u32` for its default and then one a case; a handler has one `u32`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct BranchCell {
    pub taken: u32,
    pub not_taken: u32,
}

/// Ends a list of contexts.
pub const CONTEXT_END: u32 = 1;
/// Set in [`CallCell::contexts`] while its contexts keep what they have, and calls go to their targets' best code.
pub const CONTEXTS_PAUSED: u32 = 1 << 31;

/// Any call. A virtual or interface call (`linkToVirtual` and `linkToInterface` too) adds a [`TypeCell`] after it, and
/// a call on a method handle or var handle adds a [`HandleCell`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct CallCell {
    pub count: u32,
    /// Zero when callees record into their own profiles. Otherwise a list of profiles, one a target: the call enters
    /// the target's `profiled_entry` with the one that matches, or with what
    /// [`Helper::NewContext`](crate::Helper::NewContext) returns.
    pub contexts: u32,
}

/// The classes seen by a receiver, `checkcast`, `instanceof` or the value of an `aastore`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TypeCell {
    pub nulls: u32,
    /// Objects whose class found no row. Each takes one from some row's count, and takes over a row that reaches zero.
    pub others: u32,
    pub rows: [TypeRow; TYPE_ROWS],
}

/// One class of a [`TypeCell`]. Rows fill in order, and a free one has class zero.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TypeRow {
    pub class: u32,
    pub count: u32,
}

/// The value of [`HandleCell::root`] once too many handles have been seen.
pub const MANY_HANDLES: u32 = 1;

/// Which handle a call sees, since a handle's target depends on the instance and not on its class.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct HandleCell {
    /// Zero before any call, then the address of a root cell that holds the first handle seen, or [`MANY_HANDLES`].
    pub root: u32,
}
