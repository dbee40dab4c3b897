//! Java in, optimized IR out. Each optimization is pinned beside a case where it must not fire.
//!
//! A snippet is the body of a class `T`. Its methods whose names start with `test` are compiled and printed.
//! `UPDATE_EXPECT=1 cargo test -p sunda-optimizer` rewrites the snapshots.

mod calls;
mod escape;
mod fixture;
mod folding;
mod loops;
mod memory;
mod mock;
mod parsing;
