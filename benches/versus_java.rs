//! Times the programs under `benches/workloads` on Sunda and on the JDK's own `java`, side by side, as Markdown tables.
//!
//! `cargo bench --bench versus_java -- [WORD...]` runs those whose `group/Name` contains a word.

#[path = "../src/jdk.rs"]
mod jdk;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use crate::jdk::Jdk;

type Result<T> = std::result::Result<T, String>;

/// The two VMs take turns, and each figure is the median of this many runs.
const STEADY_RUNS: usize = 3;
const WHOLE_RUNS: usize = 9;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    /// One round once the program is warm, as the program reports it.
    Steady,
    /// The whole process, which does three rounds.
    Whole,
}

const TABLES: [(&str, Measure); 5] = [
    ("cliffs", Measure::Steady),
    ("everyday", Measure::Steady),
    ("assorted", Measure::Steady),
    ("start", Measure::Whole),
    ("everyday", Measure::Whole),
];

/// Returns the milliseconds and the standard output.
fn time(vm: &Path, jdk: &Jdk, classes: &Path, name: &str, measure: Measure) -> (f64, Vec<u8>) {
    let length = if measure == Measure::Steady { "-Dseconds=2" } else { "-Drounds=3" };
    let mut command = Command::new(vm);
    command
        .env("JAVA_HOME", &jdk.home)
        .args(["--enable-native-access=ALL-UNNAMED", length, "-cp"])
        .arg(classes)
        .arg(name);
    let started = Instant::now();
    let output = command.output().expect("the VM starts");
    let whole = started.elapsed().as_secs_f64() * 1e3;
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed:\n{errors}");
    let steady = || errors.lines().find_map(|line| line.strip_prefix("steady_ns ")?.parse::<f64>().ok());
    (
        if measure == Measure::Steady { steady().expect("a workload reports its time") / 1e6 } else { whole },
        output.stdout,
    )
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Prints a program's row, and returns how many times faster Sunda was.
fn compare(jdk: &Jdk, source: &Path, measure: Measure) -> Option<f64> {
    let (name, classes) = (source.file_stem()?.to_str()?, tempfile::tempdir().expect("there is a temporary directory"));
    let mut javac = Command::new(jdk.home.join("bin/javac"));
    javac
        .args(["-encoding", "UTF-8", "-d"])
        .arg(classes.path())
        .arg(source)
        .arg(source.parent()?.with_file_name("Rounds.java"));
    if !javac.output().expect("the JDK has javac").status.success() {
        println!("| {name} | does not compile on JDK {} | | |", jdk.feature);
        return None;
    }
    let pair = |_| {
        let vms = [PathBuf::from(env!("CARGO_BIN_EXE_sunda")), jdk.home.join("bin/java")];
        let [ours, theirs] = vms.map(|vm| time(&vm, jdk, classes.path(), name, measure));
        assert!(ours.1 == theirs.1, "{name} prints something else on Sunda");
        (ours.0, theirs.0)
    };
    let (ours, theirs) = (0..if measure == Measure::Steady { STEADY_RUNS } else { WHOLE_RUNS }).map(pair).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!("| {name} | {ours:.2} | {theirs:.2} | {:.2}x |", theirs / ours);
    Some(theirs / ours)
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let jdk = Jdk::find(None)?;
    for (group, measure) in TABLES {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/workloads").join(group);
        let files = directory.read_dir().map_err(|error| error.to_string())?.flatten();
        let is_chosen = |name: String| words.is_empty() || words.iter().any(|word| name.contains(word));
        let mut sources: Vec<_> = files
            .filter(|file| is_chosen(format!("{group}/{}", file.file_name().display())))
            .map(|file| file.path())
            .collect();
        sources.sort();
        if sources.is_empty() {
            continue;
        }
        let what = if measure == Measure::Steady { "a warm round" } else { "the whole process" };
        println!("\n| {group}: {what} | Sunda, ms | java {}, ms | speed-up |\n|---|--:|--:|--:|", jdk.version);
        let logarithms: Vec<f64> =
            sources.iter().filter_map(|source| compare(&jdk, source, measure)).map(f64::ln).collect();
        println!(
            "| **geometric mean** | | | **{:.2}x** |",
            (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
        );
    }
    Ok(())
}
