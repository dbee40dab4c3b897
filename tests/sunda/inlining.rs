//! What the inliner promises of whole runs, read from their records.

use sunda_record::{Compilation, Decision, Fate, Record};

use crate::support::{JDK, Scratch, run, tool};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java-samples");

/// Runs a class that is in the scratch directory, and returns its output and its record.
fn record(scratch: &Scratch, arguments: &[&str]) -> (String, Record) {
    let output = scratch.sunda(&[&["-Xbatch", "--record=record.json"], arguments].concat()).success();
    (output, Record::read(std::fs::File::open(scratch.path("record.json")).unwrap()).unwrap())
}

fn compiled(source: &str) -> Scratch {
    let scratch = Scratch::with_files(&[("Main.java", source)]);
    scratch.tool("javac", "-J-XX:TieredStopAtLevel=1 Main.java");
    scratch
}

fn compilations<'a>(record: &'a Record, method: &'a str) -> impl Iterator<Item = &'a Compilation> {
    record.compilations.iter().filter(move |compilation| compilation.method == method)
}

/// The calls and allocations that are left in a compilation's busiest code.
fn leftovers(compilation: &Compilation) -> Vec<&str> {
    let busy = compilation.sites.iter().map(|site| site.frequency).fold(0.0, f32::max) / 20.0;
    let calls = compilation.sites.iter().filter(|site| site.decision == Decision::Refused && site.frequency > busy);
    let kept = compilation.allocations.iter().filter(|it| it.fate == Fate::Kept && it.frequency > busy);
    calls.map(|site| &*site.callee).chain(kept.map(|allocation| &*allocation.class)).collect()
}

#[test]
fn each_sample_becomes_a_loop_without_calls_or_allocations() {
    let mut samples = vec!["ColdFactory", "HotLargeCallee", "HandleField", "SharedStreams", "CallerSensitive"];
    samples.extend((JDK.feature >= 25).then_some("jdk25/StructAccess"));
    let scratch = Scratch::with_files(&[]);
    let sources = samples.iter().map(|sample| format!("{SAMPLES}/{sample}.java"));
    run(scratch.here(tool("javac")).args(["-J-XX:TieredStopAtLevel=1", "-d", "."]).args(sources)).success();
    for sample in samples.iter().map(|sample| sample.trim_start_matches("jdk25/")) {
        let (output, record) = record(&scratch, &[sample]);
        assert_eq!(output, run(scratch.here(tool("java")).arg(sample)).success(), "{sample}");
        // The loop in `main` may be compiled first, and take `round` with it.
        let (round, main) = (format!("{sample}::round"), format!("{sample}::main"));
        let whole = compilations(&record, &round).filter(|it| !it.osr);
        let last = compilations(&record, &main).chain(whole).filter(|it| it.failure.is_none()).last();
        assert_eq!(last.map(leftovers), Some(Vec::new()), "{sample}");
    }
}

#[test]
fn a_temporary_from_an_interface_call_is_not_allocated() {
    let scratch = Scratch::with_files(&[]);
    let source = format!("{SAMPLES}/Shapes.java");
    run(scratch.here(tool("javac")).args(["-J-XX:TieredStopAtLevel=1", "-d", ".", &source])).success();
    // A million more calls would allocate sixteen megabytes.
    let extra_bytes = |option| {
        let [few, many] = ["200", "400"].map(|passes| {
            record(&scratch, &[option, "-XX:CompileCommand=exclude,Shapes::main", "Shapes", passes]).1.allocated_bytes
        });
        many.saturating_sub(few)
    };
    assert!(extra_bytes("-XX:+Inline") < 100_000);
    assert!(extra_bytes("-XX:-Inline") > 15_000_000);
}

#[test]
fn a_method_that_is_always_surprised_stops_being_recompiled() {
    const BRANCHES: usize = 40;
    let branches: String = (1..=BRANCHES).map(|n| format!("if (phase == {n}) return value * {n};\n")).collect();
    let scratch = compiled(&format!(
        "class Main {{
            static int pick(int phase, int value) {{ {branches} return value; }}
            public static void main(String[] args) {{
                long sum = 0;
                for (int phase = 0; phase <= {BRANCHES}; phase++) for (int i = 0; i < 100_000; i++) sum += pick(phase, 1);
                System.out.println(sum);
            }}
        }}"
    ));
    let (output, record) = record(&scratch, &["-XX:CompileCommand=dontinline,Main::pick", "Main"]);
    assert_eq!(output.trim(), (100_000 * (1 + (1..=BRANCHES).sum::<usize>())).to_string());
    let failures = record.deoptimizations.iter().filter(|it| it.method == "Main::pick").count();
    // The last compilation does not speculate, so it is never retired.
    assert_eq!((failures, compilations(&record, "Main::pick").count()), (12, 13));
}

#[test]
fn compile_commands_are_obeyed_and_those_that_match_nothing_are_reported() {
    let scratch = compiled(
        "class Main {
            static int tiny(int v) { return v + 1; }
            static int other(int v) { return v * 3; }
            static int banned(int v) { return v ^ 5; }
            static int all(int v) { return tiny(other(banned(v))); }
            public static void main(String[] args) { for (int i = 0; i < 20_000; i++) all(i); }
        }",
    );
    let decisions = |options: &[&str]| {
        let record = record(&scratch, &[options, &["Main"]].concat()).1;
        let sites = &compilations(&record, "Main::all").next().unwrap().sites[1..];
        let inlined = sites.iter().filter(|site| site.decision == Decision::Inlined).map(|site| site.callee.clone());
        (inlined.collect::<Vec<_>>().join(" "), compilations(&record, "Main::banned").count())
    };
    scratch.write(
        "my commands",
        "\u{feff}# a comment\r\ndontinline Main::tiny # and another\r\n\r\nexclude,Main.banned\r\n",
    );
    assert_eq!(decisions(&[]), ("Main::banned Main::other Main::tiny".into(), 1));
    assert_eq!(decisions(&["-XX:CompileCommandFile=my commands"]), ("Main::other".into(), 0));
    assert_eq!(decisions(&["--inliner=none", "-XX:CompileCommand=compileonly,*::all"]), (String::new(), 0));
    assert_eq!(decisions(&["--inliner=none", "-XX:CompileCommand=inline,Main::tiny"]), ("Main::tiny".into(), 1));

    let commands = ["compileonly,Main::all", "inline,Main::tiny", "dontinline,*::tiny", "dontinline,Main::absent"];
    let options = commands.map(|command| format!("-XX:CompileCommand={command}"));
    let errors = scratch.sunda(&[&options.each_ref().map(String::as_str)[..], &["-Xbatch", "Main"]].concat()).errors;
    assert!(errors.contains("dontinline,Main::absent matched no method") && errors.lines().count() == 1, "{errors}");
}
