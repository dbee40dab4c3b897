//! Sunda's optimizer: bytecode and profiles in, a scheduled graph out.
//!
//! | module | its job |
//! |---|---|
//! | `pipeline` | the list of phases, and the wrapper around each |
//! | `builder` | makes nodes in program order, folding them and removing redundant checks and loads |
//! | `parse` | drives the builder from bytecode |
//! | `rewrite` | drives the builder from the graph of the phase before |
//! | `call`, `intrinsics` | find each call's target, and replace the methods that the optimizer knows |
//! | `inline` | the call tree, its budget and the four policies |
//! | `escape` | partial escape analysis |
//! | `loops` | moves checks out of loops, and unrolls and vectorizes them |
//! | `lower` | readies the graph for code generation |
//! | `recorder` | the record of all that |
//!
//! It reads the VM only through [`Vm`] and changes nothing: what it relies on comes back as [`Assumption`]s.
#![forbid(unsafe_code)]

mod builder;
mod call;
mod context;
mod escape;
mod inline;
mod intrinsics;
mod loops;
mod lower;
mod options;
mod parse;
mod pipeline;
mod recorder;
mod request;
mod rewrite;
mod vm;

pub use context::{VmNames, storage_of};
pub use options::{Directive, J9Scaling, OptionError, OptionInfo, Options, PolicyName};
pub use pipeline::compile;
pub use request::{Assumption, Bailout, Compiled, Detail, ProfileRequest, Request};
pub use vm::{ClassInfo, FieldInfo, Initialization, Link, MethodInfo, TypeProfile, Vm};
