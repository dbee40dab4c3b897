//! The optimizer survives every method of the class library, and the program survives the optimizer.

use sunda_record::Record;

use crate::support::{Scratch, run, sunda};

const LOAD_ALL: &str = r#"import java.nio.file.*;
public class LoadAll {
    public static void main(String[] args) throws Exception {
        Path module = FileSystems.getFileSystem(java.net.URI.create("jrt:/")).getPath("/modules/java.base");
        for (Path file : Files.walk(module.resolve(args[0].replace('.', '/'))).sorted().toList()) {
            String name = module.relativize(file).toString().replace('/', '.');
            if (name.endsWith(".class") && !name.equals("module-info.class")) {
                Class.forName(name.substring(0, name.length() - ".class".length()), false, null);
            }
        }
        System.exit(0);
    }
}"#;

fn read_record(scratch: &Scratch) -> Record {
    Record::read(std::fs::File::open(scratch.path("record.json")).unwrap()).unwrap()
}

/// `SUNDA_TEST_PACKAGE` names another package of `java.base`, with those beneath it. Empty, it names them all.
#[test]
fn every_method_of_a_package_compiles() {
    let package = std::env::var("SUNDA_TEST_PACKAGE").unwrap_or("java.util.regex".into());
    let scratch = Scratch::with_files(&[("LoadAll.java", LOAD_ALL)]);
    scratch.tool("javac", "LoadAll.java");
    let chosen = format!("--optimize-all={package}*::*");
    let outcome = scratch.sunda(&[&chosen, "-XX:+VerifyGraphs", "--record=record.json", "LoadAll", &package]);
    outcome.assert_no_compiler_fault();
    outcome.success();
    let compilations = read_record(&scratch).compilations;
    let compiled = compilations.iter().filter(|it| it.failure.is_none() && it.method.starts_with(&package)).count();
    eprintln!("{compiled} methods compiled");
    assert!(compiled > 300, "{compiled}");
}

#[test]
fn a_program_runs_with_the_library_optimized_too() {
    let (scratch, sample) =
        (Scratch::with_files(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/java-samples/Shapes.java"));
    let outcome = scratch.sunda(&["-Xcomp", "-XX:+VerifyGraphs", "--record=record.json", sample, "500"]);
    outcome.assert_same_as(&scratch.sunda(&["-Xint", sample, "500"]));
    outcome.assert_no_compiler_fault();
    assert!(read_record(&scratch).compilations.iter().filter(|it| it.method.starts_with("java.")).count() > 500);
}

#[test]
fn a_panic_costs_only_its_compilation() {
    let scratch = Scratch::with_files(&[]);
    let sample = [concat!(env!("CARGO_MANIFEST_DIR"), "/java-samples/Shapes.java"), "2000"];
    let outcome = run(sunda()
        .current_dir(scratch.path(""))
        .args(["-Xbatch", "--stress=panic", "--record=record.json"])
        .args(sample));
    outcome.assert_same_as(&run(sunda().arg("-Xint").args(sample)));
    assert!(outcome.errors.contains("stays in baseline code: internal error: --stress=panic"), "{}", outcome.errors);
    let compilations = read_record(&scratch).compilations;
    assert!(compilations[0].failure.as_ref().is_some_and(|failure| failure.starts_with("internal error")));
    assert!(compilations[1..].iter().any(|compilation| compilation.failure.is_none()));
}
