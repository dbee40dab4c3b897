//! `explain`, `compare` and `growth` on the real VM. What they make of a record is tested in their own crate.

use std::fs;

use serde_json::Value;

use crate::support::{JDK, Scratch};

/// The first JDK in which the foreign memory of the samples under `jdk25/` is final.
const FOREIGN_MEMORY: u32 = 22;

const SMALL: &str = "
    public class Small {
        record Pair(int left, int right) {}
        static int add(Pair pair) { return pair.left() + pair.right(); }
        int limit = 20_000;
        private int sum() {
            int sum = 0;
            for (int i = 0; i < limit; i++) sum += add(new Pair(i, sum));
            return sum;
        }
        static void nothing() {}
        static Object fresh() { return new long[] {1, 2}; }
        public static void main(String[] arguments) {
            if (arguments.length > 0) throw new IllegalStateException(arguments[0]);
            int sum = 0;
            for (int round = 0; round < 100; round++) sum += new Small().sum();
            System.out.println(sum + Integer.getInteger(\"offset\", 0));
        }
    }";

fn scratch() -> Scratch {
    let scratch = Scratch::with_files(&[("Small.java", SMALL)]);
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/java-samples");
    std::os::unix::fs::symlink(samples, scratch.path("java-samples")).unwrap();
    scratch
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn json(scratch: &Scratch, name: &str) -> Value {
    serde_json::from_slice(&fs::read(scratch.path(name)).unwrap()).unwrap()
}

/// Checks that some line holds all of these, in this order.
#[track_caller]
fn assert_line(output: &str, parts: &[&str]) {
    let holds = |line: &str| parts.iter().try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some();
    assert!(output.lines().any(holds), "no line has {parts:?}:\n{output}");
}

#[test]
fn the_walk_through_shows_what_it_says() {
    let findings: [&[&[&str]]; 6] = [
        &[
            &["StructAccess$Vec::", "REFUSED"],
            &["NodeCountInliningCutoff (", "limit"],
            &["not inlined: NodeCountInliningCutoff"],
        ],
        &[&["=false", "calls refused"], &["=true", "No call was refused"], &["inline", "s ", "s"]],
        &[&["inliner=c2", "calls refused"], &["inliner=priority", "No call was refused"]],
        &[&["inliner=priority", "same"], &["HotSpot", "same"], &["refused: NodeCountInliningCutoff"]],
        &[&["HotLargeCallee::decode at"], &["refused: too heavy"], &["inlined: ", "J9WeightLimit 35"]],
        &[&["HotLargeCallee::decode at HotLargeCallee::round", "+", "GB", "same"]],
    ];
    let page = include_str!("../../docs/walk-through.md").replace("\\\n", "");
    let sessions: Vec<&str> = page.split("```console\n$ sunda ").skip(1).collect();
    assert_eq!(sessions.len(), findings.len());
    let scratch = scratch();
    for (session, findings) in sessions.into_iter().zip(findings) {
        let (command, pasted) = session.split("```").next().unwrap().split_once('\n').unwrap();
        findings.iter().for_each(|parts| assert_line(pasted, parts));
        if command.contains("jdk25/") && JDK.feature < FOREIGN_MEMORY {
            continue;
        }
        // No timing is looked at, so one run will do, and the program waits for the compiler.
        let mut arguments = words(command);
        if arguments[0] == "compare" {
            arguments.splice(1..1, words("-Xbatch --runs 1"));
        }
        let output = scratch.sunda(&arguments).success();
        findings.iter().for_each(|parts| assert_line(&output, parts));
    }
}

#[test]
fn with_xbatch_every_run_decides_alike() {
    // How far `find` walks depends on the order of `Set.of`, which is otherwise drawn afresh for each run.
    let salted = "
        public class Salted {
            static final java.util.Set<Integer> SET = java.util.Set.of(1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233);
            static int find(int wanted) {
                int steps = 0;
                for (int element : SET) if (element == wanted) break; else steps++;
                return steps;
            }
            public static void main(String[] arguments) {
                for (int i = 0; i < 50_000; i++) find(i % 4 == 0 ? 8 : 89);
            }
        }";
    let scratch = Scratch::with_files(&[("Salted.java", salted)]);
    let decisions = || {
        scratch.sunda(&words("-Xbatch --record=run.json Salted.java")).success();
        let record = json(&scratch, "run.json");
        let decided = |it: &Value| ["method", "osr_bci", "sites", "allocations"].map(|field| it[field].clone());
        record["compilations"].as_array().unwrap().iter().map(decided).collect::<Vec<_>>()
    };
    // The first run also boots the class library, which later runs need not.
    assert!(!decisions().is_empty());
    assert_eq!(decisions(), decisions());
}

#[test]
fn saved_records_serve_every_subcommand() {
    let scratch = scratch();
    scratch.sunda(&words("-Xbatch --record=a.json --record-graphs=Small::sum Small.java")).success();
    scratch.sunda(&words("explain -Xbatch -XX:-Inline --record=b.json Small.java")).success();
    let compared = scratch.sunda(&words("compare a.json b.json --method sum")).success();
    [["a.json", "inlined"], ["b.json", "refused: inlining is off"]].iter().for_each(|it| assert_line(&compared, it));

    let outputs = "--json out.json --dot out.dot --igv out.xml --html out.html";
    scratch.sunda(&words(&format!("explain a.json --method Small::sum {outputs}"))).success();
    assert_eq!(json(&scratch, "out.json")[0]["allocations"][0]["fate"], "removed");
    scratch.sunda(&words("growth a.json --method Small::sum --by callee --csv out.csv")).success();
    let starts = [
        ("out.dot", "digraph"),
        ("out.xml", "<graphDocument>"),
        ("out.html", "<!DOCTYPE html>"),
        ("out.csv", "variant,method,osr_bci,callee,descriptor,inlines,self,inclusive,surviving\na.json,Small::sum,"),
    ];
    for (name, start) in starts {
        assert!(fs::read_to_string(scratch.path(name)).unwrap().starts_with(start), "{name}");
    }
    scratch.sunda(&words("explain b.json --dot out.dot")).assert_fails_with(&["--record-graphs"]);
    scratch.sunda(&words("explain a.json --method Nothing")).assert_fails_with(&["'Nothing'", "Small::sum"]);
    scratch.sunda(&words("explain a.json --json ./a.json")).assert_fails_with(&["also an input"]);
    scratch.sunda(&words("compare a.json")).assert_fails_with(&["two records"]);
    scratch.sunda(&words("growth a.json --vary inliner=c2")).assert_fails_with(&["needs a program"]);
}

#[test]
fn a_method_is_timed_on_both_vms() {
    let scratch = scratch();
    let bench = |method: &str| {
        let flags = "--runs 1 --warmup 2 --iterations 2 --iteration-ms 20 --json out.json --java -Xbatch";
        scratch.sunda(&words(&format!("compare --bench Small::{method} {flags} Small.java")))
    };
    for method in ["sum", "nothing", "fresh"] {
        assert_line(&bench(method).success(), &["HotSpot", "same"]);
    }
    for result in json(&scratch, "out.json").as_array().unwrap() {
        assert_eq!((&result["benchmark"], &result["mode"]), (&"Small.fresh".into(), &"avgt".into()));
        assert_eq!(result["primaryMetric"]["rawData"][0].as_array().unwrap().len(), 2);
        // The array is consumed, so it is made.
        assert!(result["secondaryMetrics"]["gc.alloc.rate.norm"]["score"].as_f64().unwrap() > 16.0, "{result}");
    }
    bench("add").assert_fails_with(&["no method add without parameters"]);
}

#[test]
fn a_forced_inline_that_is_overruled_says_so() {
    let line = "explain -Xbatch -XX:CompileCommand=inline,Small::add -XX:MaxForceInlineLevel=0 --method add Small.java";
    assert_line(&scratch().sunda(&words(line)).success(), &["Small::add", "Small::sum", "OVERRULED", "forced, but"]);
}

#[test]
fn a_method_without_a_safepoint_is_sampled() {
    let leaf = format!(
        "public class Leaf {{
            static long mix(long x) {{ {} return x; }}
            public static void main(String[] arguments) {{
                long x = 1;
                for (int i = 0; i < 500_000; i++) x = mix(x);
            }}
        }}",
        "x = x * x ^ x >>> 7;".repeat(100)
    );
    let line = "explain -Xbatch -XX:-Inline --method mix --json out.json Leaf.java";
    let scratch = Scratch::with_files(&[("Leaf.java", &leaf)]);
    scratch.sunda(&words(line)).success();
    assert!(json(&scratch, "out.json")[0]["share"].as_f64().unwrap() > 0.0);
}

#[test]
fn growth_counts_every_node_that_was_ever_live() {
    let scratch = scratch();
    scratch.sunda(&words("growth -Xbatch --method sum --json out.json Small.java")).success();
    let steps = json(&scratch, "out.json")[0]["rows"].as_array().unwrap().clone();
    assert!(steps.iter().any(|step| step["event"] == "inline" && step["callee"] == "Small::add"));
    for phase in steps.iter().filter(|step| step["event"] == "phase") {
        assert!(phase["nodes_created"].as_u64() >= phase["nodes_live"].as_u64(), "{phase}");
    }
}

#[test]
fn a_variant_that_changes_the_output_is_flagged() {
    let output = scratch().sunda(&words("compare --runs 1 --variant -Doffset=1 Small.java")).success();
    assert_line(&output, &["-Doffset=1", "DIFFERS"]);
}

#[test]
fn failures_are_explained() {
    let scratch = scratch();
    scratch.write("new.json", r#"{"version": 99}"#);
    scratch.write("cut.json", r#"{"version": 1, "compilations": ["#);
    let cases: [(&str, &[&str]); 10] = [
        ("explain Small.java oops", &["exited with status 1", "IllegalStateException: oops"]),
        ("compare --vary NodeBudgit=1,2 Small.java", &["'NodeBudgit=1'", "Did you mean '-XX:NodeBudget=1'"]),
        ("explain new.json", &["new.json", "version 99", "newer Sunda"]),
        ("explain cut.json", &["cut.json", "cut short"]),
        ("explain absent.json", &["cannot read absent.json"]),
        ("explain -Xint Small.java", &["compiled nothing"]),
        ("growth --html absent/report.html Small.java", &["cannot write absent/report.html"]),
        ("growth --csv . Small.java", &["cannot write .", "directory"]),
        ("--record=absent/run.json Small.java", &["cannot write the record to absent/run.json"]),
        ("growth --htlm x Small.java", &["--htlm", "--html"]),
    ];
    cases.iter().for_each(|(command, says)| scratch.sunda(&words(command)).assert_fails_with(says));
}

#[test]
fn graphs_and_assembly_are_printed_for_the_methods_that_match() {
    let output = scratch().sunda(&words("-Xbatch --print-ir=Small::sum --print-asm=Small::sum Small.java")).success();
    assert!(output.lines().filter(|line| line.starts_with("; compilation")).all(|line| line.contains("Small::sum")));
    [["Phi"], ["%rbp"]].iter().for_each(|parts| assert_line(&output, parts));
}
