//! Options, class paths, jars, modules, and what a mistake is told.

use std::sync::LazyLock;

use crate::support::{Scratch, run, sunda};

const SHOW: &str = r#"package app;
public class Show {
    public static void main(String[] args) throws Exception {
        System.out.println(java.util.List.of(args) + " " + System.getProperty("given"));
        System.out.println(Show.class.desiredAssertionStatus() + " " + Show.class.getModule().getName());
        System.out.println(System.getProperty("java.class.path") + " " + System.getProperty("sun.java.command"));
        System.out.println(String.class.getDeclaredField("value").trySetAccessible());
        switch (args.length == 0 ? "" : args[0]) {
            case "exit" -> System.exit(42);
            case "throw" -> throw new IllegalStateException("as asked");
            case "library" -> System.out.println(Class.forName("Library").getField("VERSION").get(null));
        }
    }
}"#;

fn build() -> Scratch {
    let scratch = Scratch::with_files(&[
        ("src/app/Show.java", SHOW),
        ("src/module-info.java", "module app {}"),
        ("old/Library.java", "public class Library { public static int VERSION = 8; }"),
        ("new/Library.java", "public class Library { public static int VERSION = 17; }"),
        ("manifest", "Main-Class: app.Show\nClass-Path: lib/library.jar\n"),
        ("lib/README", ""),
    ]);
    scratch.tool("javac", "-d out src/app/Show.java src/module-info.java");
    scratch.tool("javac", "--release 11 old/Library.java");
    scratch.tool("javac", "--release 17 new/Library.java");
    scratch.tool("jar", "-cf lib/library.jar -C old Library.class --release 17 -C new Library.class");
    scratch.tool("jar", "-cfm app.jar manifest -C out app");
    scratch
}

/// A fresh directory with a compiled application in it, which is built once.
fn application() -> Scratch {
    static FILES: LazyLock<[(&str, Vec<u8>); 5]> = LazyLock::new(|| {
        let built = build();
        let names = ["out/app/Show.class", "out/module-info.class", "old/Library.class", "lib/library.jar", "app.jar"];
        names.map(|name| (name, std::fs::read(built.path(name)).unwrap()))
    });
    let scratch = Scratch::with_files(&[]);
    FILES.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
    scratch
}

#[test]
fn options_and_arguments_reach_the_program() {
    let application = application();
    let options =
        ["-Dgiven=a=b é", "-ea:app...", "--add-opens", "java.base/java.lang=ALL-UNNAMED", "-Xmx64m", "-Xss2m"];
    let program = ["-server", "-XX:+UseG1GC", "-cp", "out", "app.Show", "two words", "", "naïve", "-Xint", "@file"];
    let output = application.compare(&[], &[&options[..], &program].concat()).success();
    assert!(output.starts_with("[two words, , naïve, -Xint, @file] a=b é\ntrue null\n"), "{output}");
}

#[test]
fn the_exit_status_is_the_programs() {
    let application = application();
    assert_eq!(application.compare(&[], &["-cp", "out", "app/Show", "exit"]).status, Some(42));
    let trace =
        "Exception in thread \"main\" java.lang.IllegalStateException: as asked\n\tat app.Show.main(Show.java:10)";
    application.compare(&[], &["-cp", "out", "app.Show", "throw"]).assert_fails_with(&[trace]);
}

#[test]
fn options_come_from_files_and_the_environment() {
    let application = application();
    application.write("options", "# the class path\n-cp out\n\"-Dgiven=from a file\" app.Show first");
    assert!(application.compare(&[], &["@options", "second"]).success().starts_with("[first, second] from a file"));
    let environment = [("CLASSPATH", "out"), ("JDK_JAVA_OPTIONS", "'-Dgiven=x y'"), ("JAVA_TOOL_OPTIONS", "-ea")];
    assert!(application.compare(&environment, &["app.Show"]).success().starts_with("[] x y\ntrue"));
}

#[test]
fn jars_have_manifests_versions_and_wildcards() {
    let application = application();
    assert!(application.compare(&[], &["-jar", "app.jar", "library"]).success().ends_with("17\n"));
    assert!(application.compare(&[], &["-cp", "out:lib/*", "app.Show", "library"]).success().ends_with("17\n"));
}

#[test]
fn a_module_runs_from_the_module_path() {
    assert!(application().compare(&[], &["-p", "out", "-m", "app/app.Show", "a"]).success().contains("false app\n"));
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let application = application();
    let fails = |arguments: &[&str], expected: &str| application.compare(&[], arguments).assert_fails_with(&[expected]);
    fails(&["Absent"], "Could not find or load main class Absent");
    fails(&["-cp", "old", "Library"], "Main method not found in class Library");
    fails(&["-jar", "absent.jar"], "Unable to access jarfile absent.jar");
    fails(&["-jar", "lib/library.jar"], "no main manifest attribute");
    fails(&["@absent"], "could not open `absent'");
    fails(&["-cp"], "-cp requires class path specification");
    let class = std::fs::read(application.path("out/app/Show.class")).unwrap();
    application.write("cut/app/Show.class", &class[..class.len() / 2]);
    fails(&["-cp", "cut", "app.Show"], "Truncated class file");
}

#[test]
fn a_file_in_place_of_a_class_gets_the_right_command() {
    let application = application();
    application.sunda(&["out/app/Show.class"]).assert_fails_with(&["sunda -cp out app.Show"]);
    application.sunda(&["old/Library"]).assert_fails_with(&["sunda -cp old Library"]);
    application.sunda(&["app.jar"]).assert_fails_with(&["sunda -jar app.jar"]);
}

#[test]
fn a_bad_option_is_refused_with_advice() {
    let refused = |option: &str, expected: &[&str]| run(sunda().args([option, "Main"])).assert_fails_with(expected);
    refused("--enable-previw", &["Unrecognized option: --enable-previw", "'--enable-preview'"]);
    refused("-XX:-DoEscapeAnalisys", &["Unrecognized VM option", "'-XX:-DoEscapeAnalysis'"]);
    refused("--frobnicate", &["Unrecognized option: --frobnicate", "--help"]);
    refused("-Xmx1.5g", &["Invalid maximum heap size: -Xmx1.5g"]);
    refused("-XX:MaxInlineSize=big", &["MaxInlineSize", "whole number"]);
    refused("-Xmx512", &["Too small maximum heap"]);
    refused("-javaagent:agent.jar", &["does not support Java agents"]);
}

#[test]
fn a_rare_option_of_hotspot_is_ignored_with_a_warning() {
    let outcome = run(sunda().args(["-XX:MaxVectorSize=16", "--version"]));
    assert_eq!(
        (outcome.status, &*outcome.errors),
        (Some(0), "warning: ignoring -XX:MaxVectorSize=16, which only HotSpot has\n")
    );
}

#[test]
fn a_missing_jdk_is_one_line_of_advice() {
    let outcome = run(sunda().env_remove("JAVA_HOME").env("PATH", "").arg("Main"));
    outcome.assert_fails_with(&["no JDK found: install JDK"]);
    assert_eq!(outcome.errors.lines().count(), 1);
    run(sunda().args(["--jdk", env!("CARGO_MANIFEST_DIR"), "Main"])).assert_fails_with(&["is not a JDK"]);
}

#[test]
fn help_goes_where_java_sends_it() {
    assert!(run(sunda().arg("--help")).success().starts_with("Usage: sunda"));
    assert!(run(sunda().arg("--help-extra")).success().contains("-XX:+DoEscapeAnalysis"));
    assert!(run(sunda().arg("-version")).errors.starts_with("sunda "));
    run(&mut sunda()).assert_fails_with(&["Usage: sunda"]);
}
