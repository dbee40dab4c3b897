//! Runs the `cliffs` workloads under every inlining policy and on HotSpot, and prints Markdown tables of their speed,
//! compile time and nodes.
//!
//! `cargo bench --bench policies -- [WORD...]` runs the workloads whose names contain a word.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use sunda_jdk::Jdk;
use sunda_record::Record;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, String>;

const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/workloads");
const POLICIES: [(&str, &[&str]); 7] = [
    ("priority", &[]),
    ("c2", &["--inliner=c2"]),
    ("j9 original", &["--inliner=j9", "--j9-scaling=original"]),
    ("j9 per-call", &["--inliner=j9", "--j9-scaling=per-call"]),
    ("j9 reciprocal", &["--inliner=j9", "--j9-scaling=reciprocal"]),
    ("j9 log", &["--inliner=j9", "--j9-scaling=log"]),
    ("none", &["--inliner=none"]),
];

/// What one run measured.
struct Figures {
    round_ns: f64,
    /// Of all the optimizing compiler's work, and of its longest compilation.
    compile_ms: f64,
    longest_ms: f64,
    /// The most nodes that parsing and inlining made in one compilation.
    nodes: f64,
}

struct Workload<'a> {
    name: String,
    jdk: &'a Jdk,
    scratch: TempDir,
}

/// The number that follows each `label` in a text.
fn numbers_after<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = f64> + 'a {
    let number = |rest: &str| rest.split(|it: char| !it.is_ascii_digit() && it != '.').next()?.parse().ok();
    text.split(label).skip(1).filter_map(number)
}

fn round_ns(output: &Output) -> f64 {
    numbers_after(&String::from_utf8_lossy(&output.stderr), "steady_ns ").next().expect("a workload prints its time")
}

impl<'a> Workload<'a> {
    /// `None` if it needs a newer JDK.
    fn compile(source: &Path, jdk: &'a Jdk) -> Option<Workload<'a>> {
        let (name, scratch) = (source.file_stem()?.to_str()?.to_owned(), TempDir::new().unwrap());
        let mut javac = Command::new(jdk.home.join("bin/javac"));
        javac.arg("-d").arg(scratch.path()).arg(source).arg(format!("{WORKLOADS}/Rounds.java"));
        let compiles = javac.output().expect("the JDK has javac").status.success();
        if !compiles {
            eprintln!("{name} does not compile on JDK {}", jdk.feature);
        }
        compiles.then_some(Workload { name, jdk, scratch })
    }

    fn run(&self, vm: &Path, options: &[&str]) -> Output {
        let mut command = Command::new(vm);
        command.current_dir(&self.scratch).env("JAVA_HOME", &self.jdk.home).args(options);
        let output = command.args(["--enable-native-access=ALL-UNNAMED", &self.name]).output().unwrap();
        assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
        output
    }

    fn on_sunda(&self, policy: &[&str]) -> Figures {
        let output =
            self.run(env!("CARGO_BIN_EXE_sunda").as_ref(), &[policy, &["-Dseconds=1", "--record=run"]].concat());
        let record = Record::read(File::open(self.scratch.path().join("run")).unwrap()).unwrap();
        let times = || record.compilations.iter().map(|compilation| compilation.compile_ns as f64 / 1e6);
        let nodes = record.compilations.iter().map(|compilation| compilation.nodes_created).max().unwrap_or(0) as f64;
        Figures {
            round_ns: round_ns(&output),
            compile_ms: times().sum(),
            longest_ms: times().fold(0.0, f64::max),
            nodes,
        }
    }

    fn on_hotspot(&self) -> Figures {
        let options = ["-Dseconds=3", "-XX:+UnlockDiagnosticVMOptions", "-XX:+LogCompilation", "-XX:LogFile=log"];
        let output = self.run(&self.jdk.home.join("bin/java"), &options);
        let log = String::from_utf8_lossy(&fs::read(self.scratch.path().join("log")).unwrap()).into_owned();
        // Only C2's tasks count nodes. A task's first stamp is its start, and its last its end, in seconds.
        let tasks = log.split("<task ").filter_map(|task| task.split_once("</task>")).map(|(task, _)| task);
        let times: Vec<f64> = tasks
            .filter(|task| task.contains("<parse_done nodes="))
            .filter_map(|task| Some(numbers_after(task, " stamp='").last()? - numbers_after(task, " stamp='").next()?))
            .collect();
        Figures {
            round_ns: round_ns(&output),
            compile_ms: times.iter().sum::<f64>() * 1e3,
            longest_ms: times.into_iter().fold(0.0, f64::max) * 1e3,
            nodes: numbers_after(&log, "<parse_done nodes='").fold(0.0, f64::max),
        }
    }
}

/// A workload's name, and its figures on HotSpot and then under each policy.
type Row = (String, Vec<Figures>);

/// Prints a table. `cell` is given a run and HotSpot's run of the same workload.
fn print_table(title: &str, rows: &[Row], digits: usize, cell: impl Fn(&Figures, &Figures) -> f64) {
    let line = |label: &str, cells: &mut dyn Iterator<Item = f64>| {
        println!("| {label} |{}", cells.map(|value| format!(" {value:.digits$} |")).collect::<String>());
    };
    println!("\n| {title} | HotSpot C2 |{}", POLICIES.map(|(name, _)| format!(" {name} |")).concat());
    println!("|---|{}", "--:|".repeat(1 + POLICIES.len()));
    for (name, runs) in rows {
        line(name, &mut runs.iter().map(|run| cell(run, &runs[0])));
    }
    let logarithms = |column: usize| rows.iter().map(|(_, runs)| cell(&runs[column], &runs[0]).ln()).sum::<f64>();
    line("**geometric mean**", &mut (0..=POLICIES.len()).map(|column| (logarithms(column) / rows.len() as f64).exp()));
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let jdk = Jdk::find(None)?;
    let files = fs::read_dir(format!("{WORKLOADS}/cliffs")).map_err(|error| error.to_string())?;
    let is_chosen = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let mut sources: Vec<PathBuf> =
        files.flatten().filter(|file| is_chosen(&file.file_name().to_string_lossy())).map(|file| file.path()).collect();
    sources.sort();
    let measure = |workload: Workload<'_>| {
        let runs = [workload.on_hotspot()].into_iter().chain(POLICIES.map(|(_, policy)| workload.on_sunda(policy)));
        (workload.name, runs.collect())
    };
    let rows: Vec<Row> = sources.iter().filter_map(|source| Workload::compile(source, &jdk)).map(measure).collect();
    if rows.is_empty() {
        return Err("no workload was run".into());
    }
    println!("On JDK {}.", jdk.version);
    print_table("speed-up", &rows, 2, |run, hotspot| hotspot.round_ns / run.round_ns);
    print_table("compile time, ms", &rows, 0, |run, _| run.compile_ms);
    print_table("nodes made", &rows, 0, |run, _| run.nodes);
    let longest = |column: usize| rows.iter().map(|(_, runs)| runs[column].longest_ms).fold(0.0, f64::max);
    println!("\nThe longest compilation took {:.0} ms under priority, and {:.0} ms in C2.", longest(1), longest(0));
    Ok(())
}
