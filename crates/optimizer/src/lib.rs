//! Sunda's optimizer: graph building, inlining, escape analysis and loops.
#![forbid(unsafe_code)]

mod options;
mod request;
mod vm;

pub use options::{Directive, J9Scaling, OptionError, OptionInfo, Options, PolicyName};
pub use request::{Assumption, Bailout, Compiled, Detail, ProfileRequest, Request};
pub use vm::{ClassInfo, FieldInfo, HandleProfile, Initialization, Link, MethodInfo, TypeProfile, Vm};
