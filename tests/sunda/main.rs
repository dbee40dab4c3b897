//! The `sunda` command, run as a user runs it, with `java` as the judge of what is right.

mod generated;
mod inlining;
mod laboratory;
mod launcher;
mod limits;
mod mutants;
mod process;
mod programs;
mod snapshot;
mod source_programs;
mod stress;
mod support;
