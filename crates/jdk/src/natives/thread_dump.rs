//! What every thread is doing, printed when the process gets `SIGQUIT`.

use std::fmt::Write;
use std::sync::Arc;

use sunda_runtime::{Thread, output, vm};

use super::stack::activations;
use super::thread_management::obstacle;
use crate::threads;

/// `Thread.State`, by the JVMTI bit that implies it.
const STATES: [(i32, &str); 4] =
    [(0x004, "RUNNABLE"), (0x400, "BLOCKED"), (0x010, "WAITING"), (0x020, "TIMED_WAITING")];

/// Runs no Java code and allocates no object, so it works in a program that is stuck or out of memory.
pub(crate) fn print_thread_dump() {
    let text: String = vm().world.stop(|world| world.iter().filter_map(|thread| describe(world, thread)).collect());
    output::print(format_args!("Full thread dump Sunda:\n{text}"));
}

fn describe(world: &[Arc<Thread>], thread: &Thread) -> Option<String> {
    let object = thread.java_thread()?;
    let state = STATES.iter().find(|(bit, _)| thread.status() & bit != 0)?.1;
    let daemon = if threads::is_daemon(object) { " daemon" } else { "" };
    let mut text = format!("\n\"{}\"{daemon}\n   java.lang.Thread.State: {state}\n", threads::name(object));
    if let (Some(lock), owner) = obstacle(world, thread) {
        let owner = owner.map(|owner| format!(", held by \"{}\"", threads::name(owner))).unwrap_or_default();
        _ = writeln!(text, "\t- waiting for a {}{owner}", lock.class().external_name());
    }
    for frame in activations(thread).into_iter().filter(|frame| !frame.method.is_hidden()) {
        _ = writeln!(text, "\tat {frame}");
    }
    Some(text)
}
