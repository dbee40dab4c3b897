//! At the edge of each resource a program ends as it does on `java`, in bounded memory.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{JDK, Outcome, Scratch, run, sunda, tool};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("limits-{}", JDK.feature));
    let sources = ["limits/Limits.java", "limits/Unloading.java", "limits/Crash.java", "programs/Assembler.java"];
    let mut javac = tool("javac");
    javac.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests"));
    run(javac.arg("-d").arg(&classes).args(sources)).success();
    classes
});

fn launch(mut vm: Command, arguments: &str) -> Outcome {
    run(vm.arg("-cp").arg(&*CLASSES).args(arguments.split(' ')))
}

fn peak_megabytes(outcome: &Outcome) -> u64 {
    let kilobytes = outcome.errors.split_once("VmHWM:").and_then(|(_, rest)| rest.split_whitespace().next());
    kilobytes.unwrap_or_else(|| panic!("{outcome:?}")).parse::<u64>().unwrap() / 1024
}

#[track_caller]
fn check(arguments: &str, most_megabytes: u64) {
    let outcome = launch(sunda(), arguments);
    outcome.assert_same_as(&launch(tool("java"), arguments));
    assert!(peak_megabytes(&outcome) <= most_megabytes, "{outcome:?}");
}

#[test]
fn a_full_heap_throws_and_recovers() {
    check("-Xmx32m Limits exhaustHeap 3", 180);
}

#[test]
fn a_heap_beyond_the_limit_is_cut_to_it() {
    let source = r#"class Large { public static void main(String[] arguments) {
        System.out.println(Runtime.getRuntime().maxMemory() >> 20);
        System.out.println(new long[1 << 29].length);
    } }"#;
    let outcome = Scratch::with_files(&[("Large.java", source)]).sunda(&["-Xmx64g", "Large.java"]);
    assert_eq!(outcome.output, "3310\n");
    outcome.assert_fails_with(&["holds at most 3310 MB", "OutOfMemoryError: Java heap space"]);
}

#[test]
fn endless_recursion_overflows() {
    check("Limits recurse 2", 250);
}

#[test]
fn two_thousand_threads_run_at_once() {
    check("Limits threads 2000", 250);
}

#[test]
fn the_largest_method_runs_hot() {
    check("Limits largeMethod 6000", 250);
}

#[test]
fn dead_code_makes_way_for_more_than_the_code_heap_holds() {
    check("Limits fillCode 280", 250);
}

/// The same job with every method kept, which also shows that it would not fit.
#[test]
fn live_code_that_fills_the_code_heap_throws_and_recovers() {
    let output = launch(sunda(), "Limits hoardCode 280").success();
    assert_eq!(output, "java.lang.OutOfMemoryError: Metaspace\n3\n");
}

#[test]
fn ten_times_the_short_lived_classes_take_hardly_more_memory() {
    let [small, large] = [10_000, 100_000].map(|count| {
        let outcome = launch(sunda(), &format!("Limits shortLivedClasses {count}"));
        let expected: u64 = (0..count).map(|number| number % 7).sum();
        assert_eq!(outcome.output, format!("{expected}\n"), "{}", outcome.errors);
        peak_megabytes(&outcome)
    });
    assert!(large <= 2 * small && large <= 200, "{small} MB, then {large} MB");
}

#[test]
fn a_class_is_unloaded_exactly_when_it_is_unreachable() {
    let expected = launch(tool("java"), "Unloading");
    assert!(expected.status == Some(0) && !expected.output.contains("false"), "{expected:?}");
    for mode in ["-Xmixed", "-Xbatch --stress=deopt"] {
        launch(sunda(), &format!("{mode} Unloading")).assert_same_as(&expected);
    }
}

#[test]
fn no_mapping_is_both_writable_and_executable() {
    const MAPS: &str = r#"public class Maps {
        public static void main(String[] arguments) throws Exception {
            for (int hot = 0; hot < 1_000_000; hot++) Integer.toString(hot);
            System.out.println(java.nio.file.Files.readString(java.nio.file.Path.of("/proc/self/maps")));
        }
    }"#;
    let scratch = Scratch::with_files(&[("Maps.java", MAPS)]);
    for sharing in ["-Xshare:auto", "-Xshare:off"] {
        let maps = scratch.sunda(&[sharing, "-Xbatch", "Maps.java"]).success();
        let permissions: Vec<&str> = maps.lines().filter_map(|line| line.split(' ').nth(1)).collect();
        assert!(permissions.contains(&"r-xs") && !permissions.iter().any(|it| it.contains("wx")), "{maps}");
    }
}

#[test]
fn a_crash_in_native_code_prints_the_java_stack() {
    let scratch = Scratch::with_files(&[("crash.c", "int Java_Crash_readNull(void) { return *(volatile int *) 0; }")]);
    run(scratch.here(Command::new("cc")).args(["-shared", "-fPIC", "crash.c", "-o", "crash.so"])).success();
    let mut crashing = sunda();
    crashing.current_dir(scratch.path("")).arg("-cp").arg(&*CLASSES).arg("Crash").arg(scratch.path("crash.so"));
    let outcome = run(&mut crashing);
    let stack = "\tat Crash.readNull(Native Method)\n\tat Crash.outer(Crash.java:6)\n\tat Crash.main(Crash.java:11)\n";
    assert!(outcome.status.is_none() && outcome.errors.contains("SIGSEGV"), "{outcome:?}");
    assert!(outcome.errors.ends_with(stack), "{outcome:?}");
}
