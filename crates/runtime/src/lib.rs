//! Sunda's runtime: loading, linking, threads, exceptions and tiering.
//!
//! Machine code enters through `helpers`, and the class library through [`native`] methods. One process has one
//! [`Vm`], since its spaces lie at fixed addresses.

mod baseline;
mod call;
pub mod class;
pub mod exception;
mod helpers;
pub mod jit;
pub mod known;
mod leaves;
pub mod link;
pub mod machine;
pub mod native;
pub mod object;
mod options;
pub mod output;
pub mod snapshot;
pub mod stack;
pub mod thread;
mod vm;

pub use call::Value;
pub use class::{Class, Field, Loader, Method, Module};
pub use exception::{Thrown, Throws};
pub use object::{Handle, Root};
pub use options::{Assertions, Options};
pub use thread::Thread;
pub use vm::{SUPPORTED_RELEASES, Vm, vm};
