//! Random programs give `java`'s answers in baseline code, under each inlining policy, and under stress.
//!
//! Many programs share one run of `javac` and of each VM. One that differs is shrunk, and then shown.

mod grammar;

use std::fs;
use std::path::{Path, PathBuf};

use grammar::Tree;

use crate::support::{JDK, Outcome, modes, run, seeds, sunda, tool};

const MODES: &str = "-Xint;-XX:+VerifyGraphs;--inliner=c2;--inliner=j9;--inliner=none --stress=gc;\
    --stress=inline --stress=deopt -XX:+VerifyGraphs";
/// Runs repeat, and a program is compiled apart from the driver.
const COMMON_OPTIONS: [&str; 3] = ["-Xbatch", "-XX:CompileCommand=dontinline,*Main::run", "-XX:+PrintCompilation"];
const BATCH: usize = 1000;
/// How many reductions of a program are tried at once.
const CANDIDATES: usize = 40;

/// Compiled programs, and the line that each prints on `java`.
struct Batch {
    directory: PathBuf,
    expected: Vec<String>,
}

fn main_class(number: usize) -> String {
    format!("P{number}$Main")
}

impl Batch {
    /// Reuses what an earlier run left under this name, if the programs are the same.
    fn new(name: &str, programs: &[Tree]) -> Batch {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated-{}/{name}", JDK.feature));
        let classes = programs.iter().enumerate().map(|(number, tree)| tree.source(&format!("P{number}")) + "\n");
        let source = include_str!("Program.java").to_owned() + &classes.collect::<String>();
        let [source_file, answers] = ["Program.java", "answers"].map(|name| directory.join(name));
        if !answers.exists() || fs::read_to_string(&source_file).unwrap() != source {
            _ = fs::remove_dir_all(&directory);
            fs::create_dir_all(&directory).unwrap();
            fs::write(&source_file, source).unwrap();
            run(tool("javac").args(["-J-XX:+UseSerialGC", "-nowarn"]).arg(&source_file)).success();
            let mut java = tool("java");
            java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Program"]).current_dir(&directory);
            fs::write(&answers, run(java.args((0..programs.len()).map(main_class))).success()).unwrap();
        }
        Batch { expected: fs::read_to_string(answers).unwrap().lines().map(Into::into).collect(), directory }
    }

    fn run(&self, mode: &str, numbers: std::ops::Range<usize>) -> Outcome {
        let mut sunda = sunda();
        sunda.args(COMMON_OPTIONS).args(mode.split_whitespace()).current_dir(&self.directory);
        run(sunda.arg("Program").args(numbers.map(main_class)))
    }

    /// Whether a program gave the wrong answer, never gave one, or met a fault in the optimizer.
    fn fails(&self, number: usize, outcome: &Outcome) -> bool {
        !outcome.output.lines().any(|line| line == self.expected[number])
            || outcome.errors.contains(&main_class(number))
    }
}

/// A program that no one change makes shorter while it is still `interesting`, which picks from a few candidates.
fn shrink(mut program: Tree, mut first_interesting: impl FnMut(&[Tree]) -> Option<usize>) -> Tree {
    loop {
        let reductions = program.reductions();
        match reductions.chunks(CANDIDATES).find_map(|candidates| Some(&candidates[first_interesting(candidates)?])) {
            Some(shorter) => program = shorter.clone(),
            None => return program,
        }
    }
}

/// Shrinks a program that fails, and says how to run what is left.
fn explain(seed: u64, mode: &str) -> String {
    let name = format!("shrunk-{seed}");
    let first_failing = |programs: &[Tree]| {
        let batch = Batch::new(&name, programs);
        (0..programs.len()).find(|&number| batch.fails(number, &batch.run(mode, number..number + 1)))
    };
    if first_failing(&[Tree::random(seed)]).is_none() {
        return "It fails only after the programs before it.".into();
    }
    let program = shrink(Tree::random(seed), first_failing);
    let (source, batch) = (program.source("P0"), Batch::new(&name, &[program]));
    format!("{source}\nRun Program 'P0$Main' in {}. It should print {}", batch.directory.display(), batch.expected[0])
}

#[test]
fn random_programs_give_javas_answers() {
    for seeds in seeds(0..30).collect::<Vec<_>>().chunks(BATCH) {
        let batch = Batch::new(&seeds[0].to_string(), &seeds.iter().copied().map(Tree::random).collect::<Vec<_>>());
        for mode in modes(MODES) {
            let outcome = batch.run(&mode, 0..seeds.len());
            if let Some(number) = (0..seeds.len()).find(|&number| batch.fails(number, &outcome)) {
                eprintln!(
                    "Seed {}, which is {} in {}, fails with {mode}",
                    seeds[number],
                    main_class(number),
                    batch.directory.display()
                );
                panic!("{}\n{}", outcome.errors, explain(seeds[number], &mode));
            }
            outcome.assert_no_compiler_fault();
            let optimized = outcome.output.lines().filter(|line| line.contains("Main::run") && line.contains(" nodes"));
            assert!(mode.contains("-Xint") || optimized.count() >= seeds.len(), "{mode} optimized too few programs");
        }
        eprintln!("seeds up to {} agree", seeds[seeds.len() - 1]);
    }
}

#[test]
fn shrinking_keeps_only_what_matters() {
    let is_locking = |tree: &Tree| tree.source("P").contains("synchronized");
    let program = (0..).map(Tree::random).find(is_locking).unwrap();
    let shrunk = shrink(program, |candidates| candidates.iter().position(is_locking)).source("P");
    assert_eq!(shrunk.matches("synchronized").count(), 1, "{shrunk}");
    assert!(!shrunk.contains("helper(a") && !shrunk.contains("rare &"), "{shrunk}");
}
