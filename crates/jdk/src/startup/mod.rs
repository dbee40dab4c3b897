//! Starting from a snapshot of a booted and warmed-up class library.
//!
//! A snapshot must never change a result, so everything that the library learns from its process is handled in one of
//! three ways:
//! - `shape`: what rarely changes (JDK options, locale, processors) picks the snapshot, each combination having its own;
//! - `resume`: what changes from run to run (directory, class path, seeds, threads) is put right after restoring;
//! - `making`: anything else that C code would tell it makes the attempt fail, and Sunda then boots as usual.

mod cache;
mod making;
mod number_symbols;
mod resume;
mod shape;

pub(crate) use cache::Snapshot;
pub use cache::user_cache_directory;
pub(crate) use making::{Effect, admit_native, defer};
pub(crate) use resume::resume;

use sunda_runtime::{Options, Root};

/// What the class library's side adds to the VM's state in a snapshot.
pub(crate) struct Kept {
    main_thread: Root,
    main_group: Root,
    /// What the operating system said, as the library's `platformProperties` gives it.
    platform: Vec<Option<String>>,
    effects: Vec<Effect>,
}

/// The snapshot for these options, made now if there is none. The process must have only one thread.
pub(crate) fn find_or_make(options: &Options) -> Option<Snapshot> {
    let entry = cache::Entry::named(shape::key(options)?)?;
    entry.open().or_else(|| entry.create(|file| making::make(options, file)))
}
