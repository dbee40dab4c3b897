//! `--record`: where a run spends its time, and writing the record at exit.
//!
//! A thread of its own asks each running thread for samples, so that they go on while the compiler is busy, and steer
//! no decision. Nothing stops: a thread notes its own place at its next safepoint. So the time of a callee that has
//! none goes to its caller. The same thread turns compilations into JSON, which leaves the exit little to wait for.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use sunda_record::{Encoder, Record};

use super::code::OptimizedCode;
use super::{jit, options};
use crate::stack::Frame;
use crate::thread::Thread;
use crate::vm;

const PERIOD: Duration = Duration::from_millis(2);

/// Its lock comes before the record's.
static ENCODER: Mutex<Encoder> = Mutex::new(Encoder::new());
/// The samples in each compilation's code, by its number.
static HEAT: Mutex<Vec<u64>> = Mutex::new(Vec::new());

/// Starts recording, if that was asked for. A run may be long, so a file that cannot be written ends it at once.
pub fn start() {
    let Some(path) = &options().record else { return };
    if let Err(error) = File::create(path) {
        report_unwritable(path, &error);
        std::process::exit(1);
    }
    // If no thread can be had, the record has no samples.
    _ = std::thread::Builder::new().name("sunda-recorder".into()).spawn(|| {
        Thread::attach(0).become_safe();
        loop {
            std::thread::sleep(PERIOD);
            vm().world.threads().iter().filter(|thread| thread.is_running()).for_each(|thread| thread.request_sample());
            encode_finished(&mut ENCODER.lock());
        }
    });
}

fn encode_finished(encoder: &mut Encoder) {
    let finished = std::mem::take(&mut jit().record.lock().compilations);
    finished.iter().for_each(|compilation| encoder.add(compilation));
}

/// Notes that a thread was found in this frame.
pub fn sample(frame: &Frame) {
    jit().record.lock().samples += 1;
    if let Some(code) = OptimizedCode::of(frame) {
        let (mut heat, id) = (HEAT.lock(), code.id as usize);
        let length = heat.len().max(id + 1);
        heat.resize(length, 0);
        heat[id] += 1;
    }
}

pub fn finish() {
    let Some(path) = &options().record else { return };
    let (command, allocated_bytes) = (vm().options.vm_arguments.clone(), vm().heap.statistics().allocated);
    let elapsed_ns = jit().created.elapsed().as_nanos() as u64;
    let (mut encoder, heat) = (ENCODER.lock(), HEAT.lock().clone());
    encode_finished(&mut encoder);
    let record = Record { command, allocated_bytes, elapsed_ns, ..jit().record.lock().clone() };
    let heat = |id: u32| heat.get(id as usize).copied().unwrap_or(0);
    if let Err(error) = File::create(path).and_then(|file| encoder.write(&record, heat, file)) {
        report_unwritable(path, &error);
    }
}

fn report_unwritable(path: &Path, error: &std::io::Error) {
    eprintln!("Error: cannot write the record to {}: {error}", path.display());
}
