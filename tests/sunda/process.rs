//! A program's dealings with its process: standard input, signals and native libraries.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::support::{JDK, Scratch, run, sunda};

const ECHO: &str = r#"public class Echo {
    public static void main(String[] args) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        System.out.println(new java.util.Scanner(System.in).nextLine().toUpperCase());
        while (true) {}
    }
}"#;

#[test]
fn a_signal_runs_the_hooks_of_a_program_that_spins() {
    let scratch = Scratch::with_files(&[("Echo.java", ECHO)]);
    let mut child =
        scratch.here(sunda()).arg("Echo.java").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "ünïcode").unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let echoed = lines.next();
    // Not SIGINT, which a shell tells its background jobs to ignore. The library treats both alike.
    run(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())])).success();
    assert_eq!(echoed.into_iter().chain(lines).collect::<Vec<_>>(), ["ÜNÏCODE", "hook"]);
    assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
}

const STUCK: &str = r#"public class Stuck {
    static synchronized void enter() {}

    public static synchronized void main(String[] args) throws Exception {
        Thread second = new Thread(Stuck::enter, "second");
        second.start();
        while (second.getState() != Thread.State.BLOCKED) {}
        System.out.println("stuck");
        System.in.read();
        System.out.println("carried on");
    }
}"#;

#[test]
fn quit_dumps_the_threads_and_the_program_goes_on() {
    let scratch = Scratch::with_files(&[("Stuck.java", STUCK)]);
    let mut child =
        scratch.here(sunda()).arg("Stuck.java").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "stuck");
    run(Command::new("sh").args(["-c", &format!("kill -QUIT {}", child.id())])).success();
    let second: Vec<_> = lines.by_ref().skip_while(|line| line != "\"second\"").skip(1).take(3).collect();
    let waiting = "\t- waiting for a java.lang.Class, held by \"main\"";
    assert_eq!(second, ["   java.lang.Thread.State: BLOCKED", waiting, "\tat Stuck.enter(Stuck.java:2)"]);
    drop(child.stdin.take());
    assert_eq!(lines.last().unwrap(), "carried on");
    assert!(child.wait().unwrap().success());
}

#[test]
fn logs_survive_a_closed_pipe() {
    let source = "class Exit { public static void main(String[] args) { System.gc(); System.exit(7); } }";
    let scratch = Scratch::with_files(&[("Exit.java", source)]);
    scratch.tool("javac", "Exit.java");
    let (_, unread) = std::io::pipe().unwrap();
    let options = ["-verbose:gc", "-verbose:class", "-XX:+PrintCompilation", "Exit"];
    assert_eq!(scratch.here(sunda()).args(options).stdout(unread).status().unwrap().code(), Some(7));
}

const LIMITS: &str = r#"public class Limits {
    public static void main(String[] args) {
        System.out.println(Runtime.getRuntime().availableProcessors());
        try { ((Object) null).hashCode(); } catch (NullPointerException e) { System.out.println(e.getMessage()); }
        try { System.out.println(new long[100_000_000].length); } finally { System.out.println("carried on"); }
    }
}"#;

#[test]
fn options_that_a_program_can_observe_take_effect() {
    let scratch = Scratch::with_files(&[("Limits.java", LIMITS)]);
    let options =
        "-XX:ActiveProcessorCount=7 -XX:-ShowCodeDetailsInExceptionMessages -XX:+ExitOnOutOfMemoryError -Xmx99m";
    let outcome = scratch.compare(&[], &options.split(' ').chain(["Limits.java"]).collect::<Vec<_>>());
    assert!(outcome.output.starts_with("7\nnull\nTerminating"), "{outcome:?}");
}

#[test]
fn a_security_policy_never_passes_unchecked() {
    let check = "java.security.AccessController.checkPermission(new java.security.AllPermission());";
    let source = format!("class Check {{ public static void main(String[] args) {{ {check} }} }}");
    let scratch = Scratch::with_files(&[("Check.java", &source)]);
    scratch.compare(&[], &["Check.java"]).assert_fails_with(&["Exception in thread"]);
}

#[test]
fn a_jni_library_calls_and_is_called() {
    let files = [("Native.java", include_str!("../jni/Native.java")), ("native.c", include_str!("../jni/native.c"))];
    let scratch = Scratch::with_files(&files);
    scratch.tool("javac", "-encoding UTF-8 Native.java");
    // Rust itself links through `cc`, so there is one.
    let mut compile = scratch.here(Command::new("cc"));
    compile.args(["include", "include/linux"].map(|headers| format!("-I{}", JDK.home.join(headers).display())));
    run(compile.args(["-shared", "-fPIC", "-pthread", "native.c", "-o", "libnative.so"])).success();
    let output = scratch.compare(&[], &["-Djava.library.path=.", "Native"]).success();
    assert!(output.contains("called on from C"), "{output}");
}
