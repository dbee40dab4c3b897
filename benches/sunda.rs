//! Times class parsing, both compilers, how compile time grows, and one loop with and without inlining.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use ristretto_jimage::Image;
use sunda_abi::Slot;
use sunda_abi::map::{CODE, METADATA};
use sunda_baseline::{HandleOffsets, Linker, Mode, ProfileLayout, SharedStubs, compile};
use sunda_classfile::{Bci, ClassFile, Instruction, ParseOptions};
use sunda_jdk::Jdk;
use sunda_record::Record;
use tempfile::TempDir;

/// The classes of `java.util` and its subpackages.
fn library_classes(jdk: &Jdk) -> Vec<Vec<u8>> {
    let image = Image::from_file(&jdk.home.join("lib/modules")).unwrap();
    let in_package =
        image.iter().flatten().filter(|resource| resource.full_name().starts_with("/java.base/java/util/"));
    in_package.filter(|resource| resource.extension() == "class").map(|resource| resource.data().to_vec()).collect()
}

fn parsing(criterion: &mut Criterion) {
    let jdk = Jdk::find(None).unwrap();
    println!("on JDK {}", jdk.version);
    let classes = library_classes(&jdk);
    let mut group = criterion.benchmark_group("parse");
    group.throughput(Throughput::Bytes(classes.iter().map(|bytes| bytes.len() as u64).sum()));
    for (name, trusted) in [("checked", false), ("trusted", true)] {
        let options = ParseOptions { trusted, newest_version: jdk.feature as u16 + 44, ..ParseOptions::default() };
        let parse = |bytes: &Vec<u8>| drop(black_box(ClassFile::parse_with(bytes, &options)));
        group.bench_function(name, |bencher| bencher.iter(|| classes.iter().for_each(parse)));
    }
}

/// Answers as the runtime does for a method with nothing resolved. The code is never run.
struct Unresolved;

impl Linker for Unresolved {
    fn resolved(&mut self, _: Bci, _: Instruction) -> Option<Slot> {
        None
    }

    fn slot(&mut self, _: Bci, _: Instruction) -> u32 {
        METADATA.start
    }

    fn method_header(&mut self) -> u32 {
        METADATA.start
    }

    fn profile(&mut self) -> u32 {
        METADATA.start
    }

    fn holder_mirror(&mut self) -> u32 {
        METADATA.start
    }

    fn boolean_array_class(&mut self) -> u32 {
        METADATA.start
    }

    fn handle_offsets(&mut self) -> HandleOffsets {
        HandleOffsets { form: 8, vmentry: 8, member_method: 8 }
    }
}

fn baseline_compilation(criterion: &mut Criterion) {
    let classes = library_classes(&Jdk::find(None).unwrap());
    let classes: Vec<_> = classes.iter().map(|bytes| ClassFile::parse(bytes).unwrap()).collect();
    let methods = || classes.iter().flat_map(|class| class.methods.iter().map(move |method| (class, method)));
    let (stubs, _) = SharedStubs::generate(CODE.start);
    let bytecode = methods().flat_map(|(_, method)| &method.code).map(|code| code.bytes.len() as u64).sum();
    criterion.benchmark_group("compile").throughput(Throughput::Bytes(bytecode)).bench_function(
        "baseline",
        |bencher| {
            bencher.iter(|| {
                for (class, method) in methods() {
                    let layout = ProfileLayout::of(class, method);
                    black_box(compile(class, method, &layout, &stubs, &mut Unresolved, Mode::Normal));
                }
            });
        },
    );
}

/// Compiles sources into a directory.
fn javac(classes: &TempDir, sources: &[&Path]) {
    let mut javac = Command::new(Jdk::find(None).unwrap().home.join("bin/javac"));
    javac.current_dir(env!("CARGO_MANIFEST_DIR")).args(sources).arg("-d").arg(classes.path());
    assert!(javac.status().unwrap().success());
}

/// The Shapes sample and its driver.
fn compile_shapes() -> TempDir {
    let classes = tempfile::tempdir().unwrap();
    javac(&classes, &["java-samples/Shapes.java", "benches/ShapePasses.java"].map(Path::new));
    classes
}

fn sunda(classes: &TempDir) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sunda"));
    command.arg("-cp").arg(classes.path());
    command
}

/// Times the optimizing compilation of one method, as the record of a fresh run gives it.
fn time_compilation(criterion: &mut Criterion, name: &str, classes: &TempDir, program: &[&str], method: &str) {
    let path = classes.path().join("record.json");
    let compile_once = |_| {
        let mut run = sunda(classes);
        run.arg(format!("--record={}", path.display())).arg("-Xbatch").args(program);
        assert!(run.output().unwrap().status.success());
        let record = Record::read(File::open(&path).unwrap()).unwrap();
        Duration::from_nanos(record.compilations.iter().rfind(|it| it.method == method).unwrap().compile_ns)
    };
    // Each iteration starts a VM, which takes far longer than what is measured.
    let mut group = criterion.benchmark_group("compile");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(5)).measurement_time(Duration::from_millis(100));
    group.bench_function(name, |bencher| bencher.iter_custom(|runs| (0..runs).map(compile_once).sum()));
}

fn optimizing_compilation(criterion: &mut Criterion) {
    time_compilation(criterion, "optimizer", &compile_shapes(), &["Shapes", "1000"], "Shapes::coveredArea");
}

/// A method of 40 and then of 400 fluent accessor calls, each on a new wrapper that escape analysis must remove.
fn compilation_growth(criterion: &mut Criterion) {
    let array = ("array", "int[]", "new int[64]", "at[index]", "at[index] = v");
    let segment = (
        "segment",
        "java.lang.foreign.MemorySegment",
        "java.lang.foreign.Arena.global().allocate(256, 4)",
        "at.asSlice(index * 4L, 4).get(java.lang.foreign.ValueLayout.JAVA_INT, 0)",
        "at.asSlice(index * 4L, 4).set(java.lang.foreign.ValueLayout.JAVA_INT, 0, v)",
    );
    let kinds = [array].into_iter().chain((Jdk::find(None).unwrap().feature >= 22).then_some(segment));
    for ((kind, class, memory, get, set), calls) in kinds.flat_map(|kind| [(kind, 40), (kind, 400)]) {
        let statement = |n| format!("sum += new Cell(at, {}).value(sum + {n}).value();\n", n % 64);
        let statements: String = (0..calls / 2).map(statement).collect();
        let classes = tempfile::tempdir().unwrap();
        let source = classes.path().join("Accessors.java");
        let text = format!(
            "class Accessors {{
                record Cell({class} at, int index) {{
                    int value() {{ return {get}; }}
                    Cell value(int v) {{ {set}; return this; }}
                }}
                static int work({class} at, int sum) {{ {statements} return sum; }}
                public static void main(String[] args) {{
                    {class} at = {memory};
                    for (int i = 0; i < 4000; i++) work(at, i);
                }}
            }}"
        );
        std::fs::write(&source, text).unwrap();
        javac(&classes, &[&source]);
        time_compilation(criterion, &format!("accessors/{kind}/{calls}"), &classes, &["Accessors"], "Accessors::work");
    }
}

/// Each variant is one VM that stays up, so that criterion's warm-up is the JIT's too.
fn inline_versus_outline(criterion: &mut Criterion) {
    let classes = compile_shapes();
    let mut group = criterion.benchmark_group("shapes");
    group.throughput(Throughput::Elements(1000));
    for (name, option) in [("inline", "-XX:+Inline"), ("outline", "-XX:-Inline"), ("baseline", "-Xint")] {
        let mut command = sunda(&classes);
        let mut vm =
            command.args([option, "ShapePasses"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut requests, mut answers) = (vm.stdin.take().unwrap(), BufReader::new(vm.stdout.take().unwrap()).lines());
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|passes| {
                writeln!(requests, "{passes}").unwrap();
                Duration::from_nanos(answers.next().unwrap().unwrap().parse().unwrap())
            });
        });
        drop(requests);
        assert!(vm.wait().unwrap().success());
    }
}

criterion_group!(
    benches,
    parsing,
    baseline_compilation,
    optimizing_compilation,
    compilation_growth,
    inline_versus_outline
);
criterion_main!(benches);
