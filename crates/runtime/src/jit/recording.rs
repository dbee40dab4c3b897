//! `--record`: where a run spends its time, and writing the record at exit.
//!
//! A thread of its own takes the samples, so that they go on while the compiler is busy, and steer no decision. It
//! signals each running thread, which notes its instruction pointer: sampling at safepoints would never see a method
//! that has none. The same thread turns compilations into JSON, which leaves the exit little to wait for.

use std::ffi::c_int;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use sunda_record::{Encoder, Record};

use super::{jit, options};
use crate::vm;

const PERIOD: Duration = Duration::from_millis(2);
/// Neither the class library nor the usual profilers use it.
const SIGNAL: c_int = libc::SIGVTALRM;

/// The instruction pointers that the signal's handler has noted in this period, or zeros, and how many it ever has.
static PLACES: [AtomicUsize; 256] = [const { AtomicUsize::new(0) }; 256];
static SAMPLES: AtomicUsize = AtomicUsize::new(0);

/// Its lock comes before any of the JIT's.
static DIGEST: Mutex<Digest> = Mutex::new(Digest { file: None, encoder: Encoder::new(), heat: Vec::new() });

struct Digest {
    /// Until the record is written, which only the first thread to exit does.
    file: Option<File>,
    encoder: Encoder,
    /// The samples in each compilation's code, by its number.
    heat: Vec<u64>,
}

impl Digest {
    fn catch_up(&mut self) {
        for place in PLACES.iter().map(|place| place.swap(0, Relaxed)).filter(|&place| place != 0) {
            let installed = jit().installed.read();
            let found = installed.iter().find(|code| place.wrapping_sub(code.address as usize) < code.size as usize);
            if let Some(id) = found.map(|code| code.id as usize) {
                self.heat.resize(self.heat.len().max(id + 1), 0);
                self.heat[id] += 1;
            }
        }
        let finished = std::mem::take(&mut jit().record.lock().compilations);
        finished.iter().for_each(|compilation| self.encoder.add(compilation));
    }
}

extern "C" fn note_place(_: c_int, _: &libc::siginfo_t, context: &libc::ucontext_t) {
    let place = context.uc_mcontext.gregs[libc::REG_RIP as usize] as usize;
    PLACES[SAMPLES.fetch_add(1, Relaxed) % PLACES.len()].store(place, Relaxed);
}

/// Starts recording, if that was asked for. A run may be long, so a file that cannot be written ends it at once.
pub fn start() {
    let Some(path) = &options().record else { return };
    let file = File::create(path).inspect_err(|error| report_unwritable(path, error));
    DIGEST.lock().file = Some(file.unwrap_or_else(|_| std::process::exit(1)));
    let (sa_sigaction, sa_flags) =
        (note_place as *const () as usize, libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK);
    // SAFETY: a zeroed `sigaction` is valid, and the handler has the signature of `SA_SIGINFO` and touches only atomics.
    unsafe {
        libc::sigaction(SIGNAL, &libc::sigaction { sa_sigaction, sa_flags, ..std::mem::zeroed() }, std::ptr::null_mut())
    };
    // If no thread can be had, the record has no samples.
    _ = std::thread::Builder::new().name("sunda-recorder".into()).spawn(|| {
        loop {
            std::thread::sleep(PERIOD);
            DIGEST.lock().catch_up();
            vm().world.signal_running_threads(SIGNAL);
        }
    });
}

pub fn finish() {
    let Some(path) = &options().record else { return };
    let (command, allocated_bytes) = (vm().options.vm_arguments.clone(), vm().heap.statistics().allocated);
    let elapsed_ns = jit().created.elapsed().as_nanos() as u64;
    let mut digest = DIGEST.lock();
    let Some(file) = digest.file.take() else { return };
    digest.catch_up();
    let samples = SAMPLES.load(Relaxed) as u64;
    let record = Record { command, allocated_bytes, elapsed_ns, samples, ..jit().record.lock().clone() };
    let heat = |id: u32| digest.heat.get(id as usize).copied().unwrap_or(0);
    if let Err(error) = digest.encoder.write(&record, heat, file) {
        report_unwritable(path, &error);
    }
}

fn report_unwritable(path: &Path, error: &std::io::Error) {
    eprintln!("Error: cannot write the record to {}: {error}", path.display());
}
