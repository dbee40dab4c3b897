//! Timing variants in fresh processes.
//!
//! Each variant first runs once with recording on. That run warms the machine's caches and supplies the decisions,
//! and its time is thrown away. The timed runs record nothing, and take turns so that drift falls on all alike.

use std::process::Command;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sunda_record::Record;

use super::statistics::Estimate;
use crate::arguments::Compare;
use crate::launch::{self, Finished, Main, Variant};
use crate::session::{Run, Session};
use crate::{Error, Result, write_file};

/// The main class of the harness for `--bench`.
pub const HARNESS: &str = "SundaBench";
const HARNESS_SOURCE: &str = include_str!("../../java/SundaBench.java");
const RESULTS_FILE: &str = "iterations";

/// A variant and what was measured of it.
pub struct Measured {
    /// HotSpot's record is empty.
    pub run: Run,
    /// For each timed process, the nanoseconds of each of its iterations.
    pub times: Vec<Vec<f64>>,
    /// The same for the bytes that a call allocates, with `--bench`.
    pub allocations: Vec<Vec<f64>>,
    /// What the first run printed, if it is known, and whether a later one printed something else.
    pub output: Option<Vec<u8>>,
    pub output_varies: bool,
}

fn estimate(processes: &[Vec<f64>]) -> Estimate {
    Estimate::of(&processes.iter().map(|iterations| Estimate::of(iterations).median).collect::<Vec<_>>())
}

impl Measured {
    pub fn saved(run: Run) -> Measured {
        let times = vec![vec![run.record.elapsed_ns as f64]];
        Measured { run, times, allocations: Vec::new(), output: None, output_varies: false }
    }

    pub fn time(&self) -> Estimate {
        estimate(&self.times)
    }

    pub fn record(&self) -> Option<&Record> {
        Some(&self.run.record).filter(|_| !self.run.variant.is_hotspot)
    }

    /// The bytes that a call or the whole program allocates.
    pub fn allocated(&self) -> Option<f64> {
        match self.allocations.is_empty() {
            true => self.record().map(|record| record.allocated_bytes as f64),
            false => Some(estimate(&self.allocations).median),
        }
    }
}

/// Makes the session's program the harness, calling `method` of what was its program.
pub fn install_harness(session: &mut Session, method: &str, flags: &Compare) -> Result<()> {
    let parts = method.split_once("::").filter(|(class, name)| !class.is_empty() && !name.is_empty());
    let (class, name) = parts.ok_or_else(|| Error::Request(format!("--bench takes Class::method, not '{method}'")))?;
    let (source, classes) = (session.scratch(&format!("{HARNESS}.java")), session.scratch("harness"));
    let (results, launch) = (session.scratch(RESULTS_FILE), session.program("--bench")?);
    let class_path = match &launch.main {
        Main::Class(_) => launch.class_path.as_deref().unwrap_or("."),
        Main::Jar(path) => path,
        Main::Module(_) => return Err(Error::Request("--bench needs its class on the class path".into())),
    };
    let class_path = format!("{class_path}:{}", classes.display());
    write_file(&source, HARNESS_SOURCE)?;
    let javac = launch.java_home.join("bin/javac");
    let compiled = Command::new(&javac).args(["-J-XX:TieredStopAtLevel=1", "-d"]).args([&classes, &source]).output();
    launch::check(&compiled.map_err(Error::file("run", &javac))?, "javac")?;

    let iterations = u32::from(flags.warmup) + u32::from(flags.iterations);
    if let Some(launch) = &mut session.launch {
        launch.options.push(format!("-XX:CompileCommand=dontinline,{class}::{name}()"));
        (launch.class_path, launch.main) = (Some(class_path), Main::Class(HARNESS.into()));
        launch.arguments = vec![results.display().to_string(), class.into(), name.into()];
        launch.arguments.extend([iterations, flags.iteration_ms].map(|number| number.to_string()));
    }
    session.name = method.into();
    Ok(())
}

pub struct Bench<'a> {
    session: &'a Session,
    flags: &'a Compare,
    progress: ProgressBar,
}

impl<'a> Bench<'a> {
    pub fn new(session: &'a Session, flags: &'a Compare) -> Bench<'a> {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {eta} left: {wide_msg}");
        let progress = ProgressBar::new(0).with_style(style.expect("the template is well formed"));
        Bench { session, flags, progress: progress.with_finish(ProgressFinish::AndClear) }
    }

    /// Gives each variant its first run.
    pub fn warm_up(&self, variants: Vec<Variant>) -> Result<Vec<Measured>> {
        self.progress.inc_length(variants.len() as u64 * (1 + u64::from(self.flags.runs)));
        let first_run = |variant: Variant| {
            self.progress.set_message(format!("warming up {}", variant.label));
            let (record, finished) = match variant.is_hotspot {
                true => (Record::default(), self.session.execute(&variant, &[])?),
                false => self.session.record(&variant, Vec::new())?,
            };
            self.progress.inc(1);
            let output = Some(self.results(&finished));
            Ok(Measured { times: Vec::new(), output, ..Measured::saved(Run::new(variant, record)) })
        };
        variants.into_iter().map(first_run).collect()
    }

    /// Times every variant, each round starting one variant further on.
    pub fn time(self, variants: &mut [Measured]) -> Result<()> {
        for round in 0..usize::from(self.flags.runs) {
            for turn in 0..variants.len() {
                self.time_once(&mut variants[(round + turn) % variants.len()])?;
                self.progress.inc(1);
            }
        }
        Ok(())
    }

    fn time_once(&self, measured: &mut Measured) -> Result<()> {
        self.progress.set_message(measured.run.variant.label.clone());
        let path = self.session.scratch(RESULTS_FILE);
        _ = std::fs::remove_file(&path);
        let finished = self.session.execute(&measured.run.variant, &[])?;
        measured.output_varies |= measured.output != Some(self.results(&finished));
        if let Some(word) = &self.flags.time_from {
            let found = [&finished.errors, &finished.output].into_iter().find_map(|text| number_after(word, text));
            let missing = || Error::Request(format!("the program printed no number after '{word}'"));
            measured.times.push(vec![found.ok_or_else(missing)?]);
        } else if self.flags.bench.is_some() {
            let text = std::fs::read_to_string(&path).unwrap_or_default();
            let timed: Vec<(f64, f64)> = text.lines().skip(self.flags.warmup.into()).filter_map(per_call).collect();
            if timed.is_empty() {
                return Err(Error::Request("the method ended the program before it had been timed".into()));
            }
            let (times, allocations) = timed.into_iter().unzip();
            measured.times.push(times);
            measured.allocations.push(allocations);
        } else {
            measured.times.push(vec![finished.elapsed.as_nanos() as f64]);
        }
        Ok(())
    }

    /// What a run printed, but for the line with its own timing.
    fn results(&self, finished: &Finished) -> Vec<u8> {
        let is_timing =
            |line: &[u8]| self.flags.time_from.as_ref().is_some_and(|word| number_after(word, line).is_some());
        finished
            .output
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| !is_timing(line))
            .flatten()
            .copied()
            .collect()
    }
}

/// The nanoseconds and bytes of one call, from a line of the harness's results.
fn per_call(line: &str) -> Option<(f64, f64)> {
    let numbers: Vec<f64> = line.split(' ').map_while(|number| number.parse().ok()).collect();
    let [calls, nanoseconds, bytes] = numbers[..] else { return None };
    Some((nanoseconds / calls, bytes / calls))
}

/// The last number that follows the word.
fn number_after(word: &str, text: &[u8]) -> Option<f64> {
    let text = String::from_utf8_lossy(text);
    let number = |(at, _): (usize, &str)| {
        let rest = text[at + word.len()..].trim_start_matches([' ', '\t', ':', '=']);
        rest.split(|it: char| !it.is_ascii_digit() && it != '.').next()?.parse().ok()
    };
    text.rmatch_indices(word).find_map(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_time_is_the_last_one() {
        assert_eq!(number_after("took", b"took 5\ntook: 7.5ns\ntook long\n"), Some(7.5));
        assert_eq!(number_after("took", b"it took a while"), None);
    }
}
