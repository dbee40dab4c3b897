//! The compiler thread and its queue. The thread starts with the first request, so a short program never has one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex};

use super::compiler::Compiler;
use super::sampler::Sampler;
use super::tiering::{self, Target};
use super::{Mode, jit, options};
use crate::thread::Thread;

/// Inlining recurses.
const STACK_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Queue {
    /// What is waiting or being compiled.
    targets: Mutex<Vec<Target>>,
    submitted: Condvar,
    finished: Condvar,
    is_open: AtomicBool,
    /// Whether the thread could be started.
    has_compiler: OnceLock<bool>,
}

impl Queue {
    /// Starts taking requests, unless the options forbid it.
    pub fn open(&self) {
        self.is_open.store(options().mode != Mode::Never, Ordering::Relaxed);
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    /// What is waiting or being compiled.
    pub fn targets(&self) -> Vec<Target> {
        self.targets.lock().clone()
    }

    /// Has `target` compiled, and waits for that if the options say so.
    pub fn submit(&self, target: Target) {
        let has_compiler = *self.has_compiler.get_or_init(|| {
            let thread = std::thread::Builder::new().name("sunda-compiler".into()).stack_size(STACK_BYTES);
            thread.spawn(|| jit().queue.serve()).is_ok()
        });
        self.targets.lock().push(target);
        self.submitted.notify_one();
        if options().waits() && has_compiler {
            Thread::current()
                .blocking(|| self.finished.wait_while(&mut self.targets.lock(), |all| all.contains(&target)));
        }
    }

    fn serve(&self) {
        // The thread runs no Java code, and is at a safepoint but for the moments in which it reads the heap.
        Thread::attach(0).become_safe();
        let (mut compiler, mut sampler) = (Compiler::new(), Sampler::new());
        loop {
            let mut targets = self.targets.lock();
            if targets.is_empty() && self.submitted.wait_for(&mut targets, sampler.period()).timed_out() {
                drop(targets);
                // Until it is queued, what a sample finds could be unloaded.
                Thread::current().running(|| {
                    let promoted = sampler.sample();
                    self.targets.lock().extend(promoted);
                });
                continue;
            }
            let Some(target) = targets.iter().copied().max_by_key(|&target| tiering::urgency(target)) else { continue };
            drop(targets);
            let refused = !compiler.compile(target);
            // The target leaves the queue first, so that asking for it again queues it again.
            let mut targets = self.targets.lock();
            targets.retain(|&other| other != target);
            tiering::finish(target, refused);
            self.finished.notify_all();
        }
    }
}
