//! Finds the time that counters cannot see.
//!
//! A method that is rarely called, and whose callees are already optimized, never gets hot, though inlining those
//! callees may be worth a lot. So while the compiler has nothing to do, it looks at the stacks now and then, and less
//! often as long as it finds nothing.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

use sunda_abi::frame::PROFILE;

use super::code::OptimizedCode;
use super::profile::Profile;
use super::tiering::{self, Target};
use super::{Mode, options};
use crate::thread::Thread;
use crate::vm;

const SHORTEST_PERIOD: Duration = Duration::from_millis(8);
const LONGEST_PERIOD: Duration = Duration::from_millis(250);
const STRESS_PERIOD: Duration = Duration::from_millis(1);
/// How many frames from the top of a stack a sample looks at.
const SAMPLE_DEPTH: usize = 16;

pub struct Sampler {
    period: Duration,
}

impl Sampler {
    pub fn new() -> Sampler {
        Sampler { period: SHORTEST_PERIOD }
    }

    /// How long to wait before the next sample.
    pub fn period(&self) -> Duration {
        if options().stress_deoptimization { STRESS_PERIOD } else { self.period }
    }

    /// Samples every thread that is running Java code, and returns what is worth compiling.
    pub fn sample(&mut self) -> Vec<Target> {
        let mut profiles = Vec::new();
        let mut busy = vm().world.threads();
        busy.retain(|thread| thread.is_running() && !std::ptr::eq(&**thread, Thread::current()));
        let mut found_hurried = false;
        if !busy.is_empty() {
            vm().world.stop(|_| busy.iter().for_each(|it| found_hurried |= sample_stack(it, true, &mut profiles)));
        }
        let promotes = options().mode == Mode::Background;
        let targets: Vec<Target> = profiles.into_iter().filter(|_| promotes).filter_map(tiering::sampled).collect();
        let is_settled = targets.is_empty() && !found_hurried;
        self.period = if is_settled { (self.period * 9 / 8).min(LONGEST_PERIOD) } else { SHORTEST_PERIOD };
        targets
    }
}

/// Stands in for timed samples when runs must repeat: the callers of a hot method are where the time goes.
pub fn sample_own_stack() {
    let mut profiles = Vec::new();
    sample_stack(Thread::current(), false, &mut profiles);
    for profile in profiles {
        tiering::sampled(profile);
    }
}

/// Adds the profiles of the baseline frames near the top of a stack. A timed sample stops the world, and says
/// whether it found hurried code.
fn sample_stack(thread: &Thread, is_timed: bool, profiles: &mut Vec<Profile>) -> bool {
    let (mut depth, mut blames_callers, mut found_hurried) = (0, true, false);
    thread.visit_frames(|frame, _| {
        match OptimizedCode::of(frame) {
            Some(code) if is_timed && options().stress_deoptimization => {
                tiering::retire(code, tiering::Cause::Blameless("stress"));
                code.patch_return_points();
            }
            Some(code) if is_timed && code.is_hurried && !code.invalid.load(Ordering::Relaxed) => {
                tiering::sampled_hurried(code, depth);
                found_hurried = true;
            }
            Some(_) => {}
            None => {
                // SAFETY: a frame that is not optimized is a baseline frame, which holds its profile there.
                let profile = Profile(unsafe { *frame.at::<u32>(PROFILE) });
                let is_own_code = !profile.is_context() && profile.method().info.code.is_some();
                if blames_callers && is_own_code && !profiles.contains(&profile) {
                    profiles.push(profile);
                }
                // Time in baseline code or in the VM is no reason to compile the callers.
                blames_callers &= depth > 0 || !is_timed;
            }
        }
        depth += 1;
        if depth < SAMPLE_DEPTH { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    found_hurried
}
