//! Where a recorded run spends its time.
//!
//! A thread of its own takes the samples, so that they go on while the compiler is busy, and steer no decision. A
//! sample is taken at a safepoint, so the time of a callee that has none goes to its caller.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::code::OptimizedCode;
use super::jit;
use crate::thread::Thread;
use crate::vm;

const SHORTEST_PERIOD: Duration = Duration::from_millis(2);
const LONGEST_PERIOD: Duration = Duration::from_millis(40);
/// The program runs this many times as long as a sample has held it up.
const RUNNING_PER_STOPPED: u32 = 200;

/// Samples until the process ends. If no thread can be had, the record has no samples.
pub fn start() {
    _ = std::thread::Builder::new().name("sunda-recorder".into()).spawn(|| {
        Thread::attach(0).become_safe();
        loop {
            let started = Instant::now();
            sample();
            std::thread::sleep((started.elapsed() * RUNNING_PER_STOPPED).clamp(SHORTEST_PERIOD, LONGEST_PERIOD));
        }
    });
}

fn sample() {
    let busy: Vec<_> = vm().world.threads().into_iter().filter(|thread| thread.is_running()).collect();
    if busy.is_empty() {
        return;
    }
    let mut samples = 0;
    vm().world.stop(|_| {
        for thread in &busy {
            thread.visit_frames(|frame, _| {
                if let Some(code) = OptimizedCode::of(frame) {
                    code.samples.fetch_add(1, Ordering::Relaxed);
                }
                samples += 1;
                ControlFlow::Break(())
            });
        }
    });
    jit().record.lock().samples += samples;
}
