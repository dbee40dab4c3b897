//! A damaged class is refused or runs, as on `java`, and never brings the VM down.

use std::ops::Range;
use std::process::Command;

use crate::support::{JDK, Scratch, run, seeds, sunda, tool};

const BATCH: u64 = 2_000;
/// With JDK 25's `javac`: padding that is not zero, a repeated attribute too new to count, a `Deprecated` with bytes,
/// and an inner class that is flagged as a module.
const FORMAT_CORNERS: [u64; 4] = [6880, 7469, 8596, 14097];

/// A line for each seed.
fn fates(scratch: &Scratch, vm: impl Fn() -> Command, seeds: Range<u64>) -> Vec<String> {
    let mut fates: Vec<String> = Vec::new();
    while let Some(next) = seeds.clone().nth(fates.len()) {
        let mut command = vm();
        command.current_dir(scratch.path("")).args(["-Xmx64m", "Mutants"]);
        let outcome = run(command.args([next, seeds.end].map(|seed| seed.to_string())));
        fates.extend(outcome.output.lines().map(Into::into));
        assert!(outcome.status == Some(0) && outcome.errors.is_empty(), "after {:?}: {}", fates.last(), outcome.errors);
    }
    fates
}

/// Only the clock says that a mutant is endless, and a VM need not notice a monitor that is never left.
fn differ(ours: &str, theirs: &str) -> bool {
    let is_unsure = |fate: &str| fate.ends_with("endless") || fate.ends_with("unbalanced");
    ours.split(':').next() != theirs.split(':').next() && !is_unsure(ours) && !is_unsure(theirs)
}

#[test]
fn mutated_classes_fare_as_on_java() {
    let scratch = Scratch::with_files(&[("Mutants.java", include_str!("Mutants.java"))]);
    scratch.tool("javac", "-g -parameters -nowarn Mutants.java");
    let with = |mut command: Command, options: &str| {
        command.args(options.split(' '));
        command
    };
    let compare = |batch: Range<u64>| {
        let ours = fates(&scratch, || with(sunda(), "-Xbatch -XX:+VerifyGraphs"), batch.clone());
        let theirs = fates(&scratch, || with(tool("java"), "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"), batch);
        assert_eq!(ours.iter().zip(&theirs).filter(|(ours, theirs)| differ(ours, theirs)).collect::<Vec<_>>(), []);
        ours
    };
    for seed in FORMAT_CORNERS.into_iter().filter(|_| JDK.feature == 25) {
        compare(seed..seed + 1);
    }
    let seeds = seeds(0..250);
    for first in seeds.clone().step_by(BATCH as usize) {
        let ours = compare(first..seeds.end.min(first + BATCH));
        for fate in ["refused", "ran"] {
            assert!(ours.iter().filter(|line| line.contains(fate)).count() > ours.len() / 10, "too few {fate}");
        }
    }
}
