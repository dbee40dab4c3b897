//! What the JDK's class library asks of a VM: booting it, its native methods, and JNI.
//!
//! Native methods that concern the VM are Rust functions, in `natives`. The rest (files, sockets, zip) are the JDK's
//! own C libraries, loaded unchanged: this executable stands in for `libjvm.so`, with `jni` and `exports`.

mod boot;
#[macro_use]
mod jni;
mod exports;
mod installation;
mod launch;
mod natives;
mod signals;
mod startup;
mod threads;

pub use installation::Jdk;
pub use launch::{Main, run};
pub use startup::user_cache_directory;
