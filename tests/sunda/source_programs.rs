//! Running `.java` files, and the cache of their classes.

use crate::support::{JDK, Scratch, run, sunda};

const MAIN: &str =
    "package app; class Main { public static void main(String[] a) { System.out.print(lib.Text.WORD); } }";

fn text(word: &str) -> String {
    format!("package lib; public class Text {{ public static final String WORD = \"{word}\"; }}")
}

fn two_files() -> Scratch {
    Scratch::with_files(&[("my sources é/app/Main.java", MAIN), ("my sources é/lib/Text.java", &text("one"))])
        .with_own_cache()
}

fn cached_classes(scratch: &Scratch) -> Vec<std::path::PathBuf> {
    let entries = scratch.path("cache/sunda/sources").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[test]
fn the_sample_runs() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/java-samples/Shapes.java");
    assert_eq!(Scratch::with_files(&[]).compare(&[], &[sample, "500"]).success().lines().count(), 5);
}

#[test]
fn the_cache_is_used_until_a_source_changes_or_it_is_damaged() {
    let scratch = two_files();
    let output = || scratch.sunda(&["my sources é/app/Main.java"]).success();
    assert_eq!([output(), output()], ["one", "one"]);
    let [classes] = &cached_classes(&scratch)[..] else { panic!("the second run compiled again") };
    std::fs::write(classes.join("app/Main.class"), "damaged").unwrap();
    assert_eq!(output(), "one");
    scratch.write("my sources é/lib/Text.java", text("two"));
    assert_eq!(output(), "two");
}

#[test]
fn no_cache_is_needed() {
    let scratch = two_files();
    scratch.write("cache", "a file, where the cache's directory would be");
    assert_eq!(run(scratch.here(sunda()).arg("my sources é/app/Main.java")).success(), "one");
}

#[test]
fn a_script_may_have_any_name() {
    let script =
        "#!/usr/bin/env sunda\npublic class Greet { public static void main(String[] a) { System.out.print(a[0]); } }";
    let scratch = Scratch::with_files(&[("say-hello", script)]);
    assert_eq!(scratch.compare(&[], &["--source", "17", "say-hello", "hello"]).success(), "hello");
}

#[test]
fn files_may_start_with_a_byte_order_mark() {
    let source = "\u{feff}class Main {\r\n public static void main(String[] a) { System.out.print(\"é\" + a[0]); } }";
    let scratch = Scratch::with_files(&[("Main.java", source)]);
    scratch.write("options", "\u{feff}Main.java\r\nü".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(scratch.sunda(&["@options"]).success(), "éü");
}

#[test]
fn preview_features_run_and_resources_are_found_as_on_java() {
    let preview = match JDK.feature {
        ..21 => "switch ((Object) 1) { case Integer i -> true; default -> false; }",
        21..25 => "ScopedValue.newInstance() != null",
        _ => "a.length instanceof byte",
    };
    let body = format!("System.out.print({preview}); System.out.print(Main.class.getResource(\"/data\") != null);");
    let source = format!("package app; class Main {{ public static void main(String[] a) {{ {body} }} }}");
    let scratch = Scratch::with_files(&[("src/app/Main.java", &source), ("src/data", "")]);
    let arguments = ["--enable-preview", "--source", &JDK.feature.to_string(), "src/app/Main.java"];
    assert!(scratch.compare(&[], &arguments).success().starts_with("true"));
}

#[test]
fn errors_in_the_source_are_shown() {
    let scratch = Scratch::with_files(&[("Broken.java", "class Broken { int x = \"\"; }")]);
    scratch.compare(&[], &["Broken.java"]).assert_fails_with(&["Broken.java:1: error", "compilation failed"]);
    scratch.compare(&[], &["Absent.java"]).assert_fails_with(&["cannot read Absent.java"]);
}
