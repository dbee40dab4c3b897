//! The compiler thread and its queue. The thread starts with the first request, so a short program never has one.
//!
//! The method that is gaining heat fastest goes first. One that has stopped gaining any, most likely because its
//! callers have inlined it, leaves the queue, and asks again if it runs again.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::compiler::Compiler;
use super::sampler::Sampler;
use super::tiering::{self, Target};
use super::{Mode, jit, options};
use crate::thread::Thread;

/// Inlining recurses.
const STACK_BYTES: usize = 64 << 20;

/// How long a request may wait with no sign that its method still runs.
const PATIENCE: Duration = Duration::from_millis(15);

struct Request {
    target: Target,
    /// The method's heat when the queue last looked, and when that last rose.
    heat: u64,
    warmed: Instant,
    /// The heat gained between looks. What is older counts for less.
    urgency: u64,
}

impl Request {
    fn new(target: Target) -> Request {
        Request { target, heat: tiering::heat(target), warmed: Instant::now(), urgency: 0 }
    }

    /// Looks at the method again, and says whether it is still worth compiling.
    fn refresh(&mut self, now: Instant) -> bool {
        let heat = tiering::heat(self.target);
        let gain = heat.saturating_sub(std::mem::replace(&mut self.heat, heat));
        self.urgency = self.urgency - self.urgency / 4 + gain;
        if gain > 0 {
            self.warmed = now;
        }
        options().waits() || now - self.warmed < PATIENCE
    }
}

#[derive(Default)]
pub struct Queue {
    /// What is waiting or being compiled.
    requests: Mutex<Vec<Request>>,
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
        self.requests.lock().iter().map(|request| request.target).collect()
    }

    /// Has `target` compiled, and waits for that if the options say so.
    pub fn submit(&self, target: Target) {
        let has_compiler = *self.has_compiler.get_or_init(|| {
            let thread = std::thread::Builder::new().name("sunda-compiler".into()).stack_size(STACK_BYTES);
            thread.spawn(|| jit().queue.serve()).is_ok()
        });
        let request = Request::new(target);
        self.requests.lock().push(request);
        self.submitted.notify_one();
        if options().waits() && has_compiler {
            let is_waiting = |all: &mut Vec<Request>| all.iter().any(|request| request.target == target);
            Thread::current().blocking(|| self.finished.wait_while(&mut self.requests.lock(), is_waiting));
        }
    }

    fn serve(&self) {
        // The thread runs no Java code, and is at a safepoint but for the moments in which it reads the heap.
        Thread::attach(0).become_safe();
        let (mut compiler, mut sampler) = (Compiler::new(), Sampler::new());
        loop {
            let mut requests = self.requests.lock();
            if requests.is_empty() && self.submitted.wait_for(&mut requests, sampler.period()).timed_out() {
                drop(requests);
                // Until it is queued, what a sample finds could be unloaded.
                Thread::current().running(|| {
                    let promoted: Vec<Request> = sampler.sample().into_iter().map(Request::new).collect();
                    self.requests.lock().extend(promoted);
                });
                continue;
            }
            let now = Instant::now();
            requests.extract_if(.., |request| !request.refresh(now)).for_each(|it| tiering::finish(it.target, false));
            // A loop that is running needs its code sooner than the next call does.
            let first = requests.iter().max_by_key(|request| (request.urgency, request.target.osr_bci.is_some()));
            let Some(&Request { target, .. }) = first else { continue };
            drop(requests);
            let refused = !compiler.compile(target);
            // The target leaves the queue first, so that asking for it again queues it again.
            let mut requests = self.requests.lock();
            requests.retain(|request| request.target != target);
            tiering::finish(target, refused);
            self.finished.notify_all();
        }
    }
}
