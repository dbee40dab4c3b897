//! Stack traces.
//!
//! A throwable's `backtrace` is an `int[]`: a flag that says the top frame was hidden, then a method and a bytecode
//! index for each frame. `StackTraceElement`s are only made from it when somebody looks. If any of those classes
//! could be unloaded, it is an `Object[]` of that array and their keepers.

use std::fmt::Write;
use std::ops::ControlFlow;

use smallvec::{SmallVec, smallvec};
use sunda_abi::object::ARRAY_DATA;

use crate::class::Method;
use crate::exception::detail_message;
use crate::object::{Handle, allocate_or_collect};
use crate::thread::Thread;
use crate::{field, vm};

/// HotSpot's default `MaxJavaStackTraceDepth`.
const MAX_DEPTH: usize = 1024;

/// A method that is running, and where.
#[derive(Clone, Copy)]
pub struct Activation {
    pub method: &'static Method,
    pub bci: u32,
}

/// `Throwable.fillInStackTrace`. With no memory left, the trace stays empty.
pub fn fill_in_stack_trace(throwable: Handle) {
    let class = throwable.class();
    let mut words: SmallVec<[u32; 64]> = smallvec![0];
    let mut keepers = Vec::new();
    let mut skipped_names = &["fillInStackTrace", "<init>"][..];
    Thread::current().visit_activations(|Activation { method, bci }| {
        // The trace starts below the throwable's own `fillInStackTrace` and constructors.
        while let [name, rest @ ..] = skipped_names {
            if method.name() == *name && class.is_subtype_of(method.holder()) {
                return ControlFlow::Continue(());
            }
            skipped_names = rest;
        }
        if !method.is_hidden() {
            words.extend([method.address(), bci]);
            keepers.extend(Some(method.holder().header().keeper).filter(|&it| it != 0 && keepers.last() != Some(&it)));
        } else if words.len() == 1 {
            words[0] = 1;
        }
        if words.len() / 2 < MAX_DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let Some(array) = new_backtrace(&words, &keepers) else { return };
    throwable.set_object(field!("java/lang/Throwable", "backtrace"), array);
    throwable.set(field!("java/lang/Throwable", "depth"), words.len() as u32 / 2);
}

fn new_backtrace(words: &[u32], keepers: &[u32]) -> Option<Handle> {
    let array = allocate_or_collect(vm().core().int_array, words.len() as u32)?;
    // SAFETY: the array is fresh and has room for exactly these words.
    unsafe { array.pointer::<u32>(ARRAY_DATA as u32).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
    if keepers.is_empty() {
        return Some(array);
    }
    let whole = allocate_or_collect(vm().core().object_array, 1 + keepers.len() as u32)?;
    whole.set_element(0, array);
    (1..).zip(keepers).for_each(|(index, &keeper)| whole.set_element(index, Handle::from_address(keeper)));
    Some(whole)
}

fn words_of(backtrace: Handle) -> Vec<u32> {
    let array = if backtrace.class() == vm().core().int_array { Some(backtrace) } else { backtrace.element(0) };
    array.expect("a backtrace has its frames").to_vec()
}

/// The frames in a throwable's `backtrace` array, newest first.
pub fn backtrace(array: Handle) -> Vec<Activation> {
    let words = words_of(array);
    words[1..].as_chunks().0.iter().map(|&[method, bci]| Activation { method: Method::at(method), bci }).collect()
}

/// Where a throwable was made, unless that was in a hidden frame.
pub fn top_of_backtrace(throwable: Handle) -> Option<Activation> {
    let array = throwable.get_object(field!("java/lang/Throwable", "backtrace"))?;
    let top_is_hidden = words_of(array)[0] != 0;
    backtrace(array).first().copied().filter(|_| !top_is_hidden)
}

impl std::fmt::Display for Activation {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let holder = self.method.holder();
        write!(formatter, "{}.{}(", holder.external_name(), self.method.name())?;
        match (holder.source_file(), self.method.line_at(self.bci)) {
            _ if self.method.is_native() => write!(formatter, "Native Method)"),
            (Some(file), Some(line)) => write!(formatter, "{file}:{line})"),
            (file, _) => write!(formatter, "{})", file.unwrap_or("Unknown Source")),
        }
    }
}

/// An exception with its trace and causes, written without running Java code.
pub fn describe_exception(exception: Handle) -> String {
    let mut text = String::new();
    let mut seen = Vec::new();
    let mut next = Some(exception);
    while let Some(exception) = next.filter(|exception| !seen.contains(exception)) {
        let lead = if seen.is_empty() { "" } else { "Caused by: " };
        let message = detail_message(exception).map(|message| format!(": {message}")).unwrap_or_default();
        _ = writeln!(text, "{lead}{}{message}", exception.class().external_name());
        for frame in exception.get_object(field!("java/lang/Throwable", "backtrace")).map(backtrace).unwrap_or_default()
        {
            _ = writeln!(text, "\tat {frame}");
        }
        seen.push(exception);
        next = exception.get_object(field!("java/lang/Throwable", "cause"));
    }
    text
}

impl Thread {
    /// Prints the Java frames of the calling thread after a fault at `pc`.
    ///
    /// # Safety
    /// `pc` and `rbp` must be the thread's registers at the fault.
    pub unsafe fn print_crashed_stack(&self, pc: usize, rbp: usize) {
        if let Some(code) = vm().code.find(pc + 1) {
            eprintln!("\tin compiled code of {:?}", code.method());
            // The faulting frame is at no recorded site, so it stands in for the stub that a walk starts from.
            self.block.anchor.set(rbp);
        }
        self.visit_activations(|activation| {
            eprintln!("\tat {activation}");
            ControlFlow::Continue(())
        });
    }
}
