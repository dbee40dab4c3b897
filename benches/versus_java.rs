//! Times Sunda and the JDK's own `java` side by side, and prints Markdown tables.
//!
//! `cargo bench --bench versus_java -- [WORD...]` runs the rows whose `table/Name` contains a word.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use sunda_jdk::Jdk;
use tempfile::TempDir;

type Result<T> = std::result::Result<T, String>;

const BENCHES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches");
/// Where Debian puts `rhino` and `libh2-java`.
const JARS: &str = "/usr/share/java";

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    /// One round once the program is warm, as the program reports it.
    Steady,
    /// The whole process.
    Whole,
}

struct Table {
    name: &'static str,
    measure: Measure,
    /// The two VMs take turns, and each figure is the median of this many runs.
    runs: usize,
    /// The folder of `benches/workloads` that holds its programs, unless they are the applications.
    workloads: Option<&'static str>,
}

const TABLES: [Table; 9] = [
    Table { name: "cliffs", measure: Measure::Steady, runs: 3, workloads: Some("cliffs") },
    Table { name: "variations", measure: Measure::Steady, runs: 1, workloads: Some("variations") },
    Table { name: "everyday", measure: Measure::Steady, runs: 3, workloads: Some("everyday") },
    Table { name: "assorted", measure: Measure::Steady, runs: 3, workloads: Some("assorted") },
    Table { name: "classics", measure: Measure::Steady, runs: 3, workloads: Some("classics") },
    Table { name: "services", measure: Measure::Steady, runs: 3, workloads: Some("services") },
    Table { name: "start", measure: Measure::Whole, runs: 15, workloads: Some("start") },
    Table { name: "ten-rounds", measure: Measure::Whole, runs: 5, workloads: Some("everyday") },
    Table { name: "applications", measure: Measure::Whole, runs: 3, workloads: None },
];

/// What one run, or the median run, cost.
#[derive(Clone, Copy)]
struct Cost {
    milliseconds: f64,
    megabytes: f64,
}

impl Table {
    fn directory(&self) -> Option<PathBuf> {
        self.workloads.map(|folder| Path::new(BENCHES).join("workloads").join(folder))
    }

    fn programs(&self) -> Vec<String> {
        let Some(directory) = self.directory() else { return ["h2", "javac", "rhino"].map(String::from).into() };
        let files = directory.read_dir().expect("the workloads exist").flatten();
        let mut names: Vec<_> = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned())).collect();
        names.sort();
        names
    }

    /// Makes what a program needs in `scratch`, and returns the arguments that run it there.
    fn prepare(&self, program: &str, jdk: &Jdk, scratch: &Path) -> Result<Vec<String>> {
        let input = |name| format!("{BENCHES}/applications/{name}");
        let words = |text: &str| text.split(' ').map(String::from).collect::<Vec<_>>();
        Ok(match (self.directory(), program) {
            (Some(directory), _) => {
                let sources = [directory.join(format!("{program}.java")), directory.with_file_name("Rounds.java")];
                output_of(Command::new(jdk.home.join("bin/javac")).arg("-d").arg(scratch).args(sources))?;
                let length = if self.measure == Measure::Steady { "-Dseconds=2" } else { "-Drounds=10" };
                words(&format!("--enable-native-access=ALL-UNNAMED {length} {program}"))
            }
            (None, "h2") => {
                let tool = format!("-cp {JARS}/h2.jar org.h2.tools.RunScript -url jdbc:h2:mem: -showResults -script");
                [words(&tool), vec![input("shop.sql")]].concat()
            }
            (None, "rhino") => [words(&format!("-jar {JARS}/js.jar -opt 9")), vec![input("mixture.js")]].concat(),
            (None, _) => {
                let archive = jdk.home.join("lib/src.zip");
                output_of(
                    Command::new(jdk.home.join("bin/jar")).current_dir(scratch).arg("xf").arg(archive).arg("java.base"),
                )?;
                let listing =
                    output_of(Command::new("find").current_dir(scratch).args(["java.base/java", "-name", "*.java"]))?;
                let listing = String::from_utf8_lossy(&listing.stdout);
                let sources: Vec<&str> = listing.lines().filter(|path| !path.contains("snippet-files")).collect();
                fs::write(scratch.join("sources"), sources.join("\n")).map_err(|error| error.to_string())?;
                let options = "-nowarn -proc:none -d classes --patch-module java.base=java.base @sources";
                words(&format!("-m jdk.compiler/com.sun.tools.javac.Main {options}"))
            }
        })
    }

    /// Runs a VM under GNU `time`, and returns the cost and the standard output.
    fn run(&self, vm: &Path, jdk: &Jdk, scratch: &Path, arguments: &[String]) -> Result<(Cost, Vec<u8>)> {
        _ = fs::remove_dir_all(scratch.join("classes"));
        let mut command = Command::new("time");
        command.current_dir(scratch).env("JAVA_HOME", &jdk.home).args(["-f", "peak_kb %M"]).arg(vm).args(arguments);
        let started = Instant::now();
        let output = output_of(&mut command)?;
        let whole = started.elapsed().as_secs_f64() * 1e3;
        let errors = String::from_utf8_lossy(&output.stderr);
        let reported = |label| {
            let figure = errors.lines().find_map(|line| line.strip_prefix(label)?.parse::<f64>().ok());
            figure.ok_or_else(|| format!("{command:?} did not print '{label}'"))
        };
        let milliseconds = if self.measure == Measure::Steady { reported("steady_ns ")? / 1e6 } else { whole };
        Ok((Cost { milliseconds, megabytes: reported("peak_kb ")? / 1024.0 }, output.stdout))
    }

    /// The cost on Sunda, and then on `java`.
    fn compare(&self, program: &str, jdk: &Jdk) -> Result<[Cost; 2]> {
        let scratch = TempDir::new().map_err(|error| error.to_string())?;
        let arguments = self.prepare(program, jdk, scratch.path())?;
        let vms = [PathBuf::from(env!("CARGO_BIN_EXE_sunda")), jdk.home.join("bin/java")];
        let mut pairs = Vec::new();
        for _ in 0..self.runs {
            let [ours, theirs] = vms.each_ref().map(|vm| self.run(vm, jdk, scratch.path(), &arguments));
            let (ours, theirs) = (ours?, theirs?);
            assert!(ours.1 == theirs.1, "{program} prints something else on Sunda");
            pairs.push([ours.0, theirs.0]);
        }
        Ok([0, 1].map(|vm| Cost {
            milliseconds: median(pairs.iter().map(|pair| pair[vm].milliseconds).collect()),
            megabytes: median(pairs.iter().map(|pair| pair[vm].megabytes).collect()),
        }))
    }

    fn print(&self, programs: &[String], jdk: &Jdk) {
        println!("\n| {} | Sunda, ms | java {}, ms | speed-up | Sunda, MB | java, MB |", self.name, jdk.version);
        println!("|---|--:|--:|--:|--:|--:|");
        let mut logarithms = Vec::new();
        for program in programs {
            match self.compare(program, jdk) {
                Ok([ours, theirs]) => {
                    let speed_up = theirs.milliseconds / ours.milliseconds;
                    let digits = if self.measure == Measure::Steady { 2 } else { 0 };
                    print!("| {program} | {:.digits$} | {:.digits$} ", ours.milliseconds, theirs.milliseconds);
                    println!("| {speed_up:.2}x | {:.0} | {:.0} |", ours.megabytes, theirs.megabytes);
                    logarithms.push(speed_up.ln());
                }
                Err(problem) => eprintln!("{program} is left out: {problem}"),
            }
        }
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        println!("| **geometric mean** | | | **{mean:.2}x** | | |");
    }
}

fn output_of(command: &mut Command) -> Result<Output> {
    let output = command.output().map_err(|error| format!("cannot start {command:?}: {error}"))?;
    if output.status.success() { Ok(output) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let jdk = Jdk::find(None)?;
    for table in TABLES {
        let is_chosen = |row: String| words.is_empty() || words.iter().any(|word| row.contains(word));
        let mut programs = table.programs();
        programs.retain(|program| is_chosen(format!("{}/{program}", table.name)));
        if !programs.is_empty() {
            table.print(&programs, &jdk);
        }
    }
    Ok(())
}
