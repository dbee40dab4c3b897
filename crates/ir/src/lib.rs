//! Sunda's sea of nodes: the graph, its types, its printer, its checker and its schedule.
//!
//! # The model
//!
//! A node is an [`Op`] and its inputs. [`Op`] says what each one means and what its inputs are.
//!
//! - **Fixed** nodes form the control flow: input 0 is the fixed node before. Everything with an effect is fixed.
//! - **Floating** nodes have no place until [`Schedule`] gives them one. They are folded and value-numbered as they
//!   are made, so the graph never holds two of the same.
//! - **Memory** is in SSA form by [`Location`]. A load names the last node that may have written its location: a
//!   store, a call, or a merge, which stands as the phi of every location that its predecessors disagree on.
//! - **States** say how to rebuild baseline frames. They make no code but on the way out: see [`Graph::resumption`].
//!
//! Edges point from user to input only. A node is live if one of [`Graph::roots`] reaches it, so nothing is ever
//! deleted: a phase copies what is live into a new graph, and may abandon whatever it has begun.
#![forbid(unsafe_code)]

mod access;
mod cfg;
mod check;
mod entities;
mod fold;
mod graph;
mod kernel;
mod op;
mod print;
mod range;
mod schedule;
mod state;
mod types;

pub use access::{Access, Indexing, Location, MemoryOrder, Storage};
pub use cfg::{Block, Loop, THROW_PROBABILITY};
pub use check::{CheckError, check};
pub use entities::{BlockId, ClassId, LoopId, MethodId, NodeId, NodeMap, ObjectId, ProfileId};
pub use graph::{Entry, Graph, Node, Origin};
pub use kernel::{Kernel, Reduction, Step, Stream, VECTOR_BYTES};
pub use op::{
    AtomicOp, BinaryOp, Call, CallTarget, ClassPart, Comparison, Constant, Op, Switch, UnaryOp, Weight, Writes,
};
pub use print::{Names, Numbers, describe, print};
pub use range::Range;
pub use schedule::Schedule;
pub use state::{
    BoxCache, Frame, FrameView, Layout, ObjectState, ObjectView, Reason, Resume, Resumption, Speculation, StateValue,
};
pub use types::{Kind, Nullness, Reference, Type};
