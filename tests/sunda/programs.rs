//! Each program under `tests/programs` must give `java`'s standard output and exit status, in every mode.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{JDK, modes, run, sunda, tool};

/// `{}` stands for the program's name: optimizing all that it calls in the library would take ten seconds.
const MODES: &str = "-Xint;;-Xcomp -XX:CompileCommand=compileonly,{}*::* -XX:+VerifyGraphs;\
    -Xbatch --stress=gc --stress=deopt --stress=inline -XX:+VerifyGraphs";

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs")
}

/// Programs in `jdk25` use that JDK's language and library.
fn suits_jdk(program: &str) -> bool {
    JDK.feature >= 25 || !program.starts_with("jdk25/")
}

/// Holds a directory of classes for each program, compiled when they are older than its source.
static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("programs-{}", JDK.feature));
    let modified = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let mut compile = tool("java");
    compile.arg("-XX:TieredStopAtLevel=1").args([sources().join("CompileEach.java"), sources()]);
    for program in PROGRAMS.iter().filter(|program| suits_jdk(program)) {
        let (source, directory) = (sources().join(format!("{program}.java")), classes.join(program));
        if modified(&directory.join(format!("{}.class", main_class(program)))) < modified(&source) {
            compile.args([source, directory]);
        }
    }
    run(&mut compile).success();
    classes
});

fn main_class(program: &str) -> &str {
    program.split_once('/').unwrap().1
}

fn check(program: &str) {
    if !suits_jdk(program) {
        return eprintln!("{program} needs a newer JDK than {}", JDK.feature);
    }
    let outcome = |command: &mut Command| {
        run(command
            .args(["--enable-native-access=ALL-UNNAMED", "-cp"])
            .arg(CLASSES.join(program))
            .arg(main_class(program)))
    };
    let expected = outcome(tool("java").arg("-XX:TieredStopAtLevel=1"));
    assert!(!expected.output.is_empty(), "{expected:?}");
    for mode in modes(MODES) {
        let mode = mode.replace("{}", main_class(program));
        eprintln!("sunda {mode} {program}");
        let ours = outcome(sunda().args(mode.split_whitespace()));
        ours.assert_same_as(&expected);
        ours.assert_no_compiler_fault();
    }
}

#[test]
fn every_program_has_a_test() {
    let groups = sources().read_dir().unwrap().flat_map(|group| group.unwrap().path().read_dir());
    for file in groups.flatten().map(|file| file.unwrap().path().with_extension("")) {
        assert!(PROGRAMS.iter().any(|program| file.ends_with(program)), "{} is not listed", file.display());
    }
}

macro_rules! programs {
    ($($test:ident = $program:literal,)*) => {
        const PROGRAMS: &[&str] = &[$($program,)*];
        $(#[test] fn $test() { check($program) })*
    };
}

programs! {
    arithmetic_corners = "core/ArithmeticCorners",
    array_checks = "core/ArrayChecks",
    class_init_order = "core/ClassInitOrder",
    exception_flow = "core/ExceptionFlow",
    hand_written_bytecode = "core/HandWrittenBytecode",
    loader_rules = "core/LoaderRules",
    method_selection = "core/MethodSelection",
    null_messages = "core/NullMessages",
    odd_strings = "core/OddStrings",
    records_and_lambdas = "core/RecordsAndLambdas",
    stack_and_heap_pressure = "core/StackAndHeapPressure",
    switch_forms = "core/SwitchForms",
    aliasing_and_reductions = "jit/AliasingAndReductions",
    cold_initialiser = "jit/ColdInitialiser",
    escape_rebuild = "jit/EscapeRebuild",
    handles_and_finals = "jit/HandlesAndFinals",
    inlined_traces = "jit/InlinedTraces",
    late_subclass = "jit/LateSubclass",
    library_loops = "jit/LibraryLoops",
    loop_shapes = "jit/LoopShapes",
    memory_model = "jit/MemoryModel",
    moving_objects = "jit/MovingObjects",
    osr_live_locals = "jit/OsrLiveLocals",
    poll_at_stack_limit = "jit/PollAtStackLimit",
    races = "jit/Races",
    random_bytecode = "jit/RandomBytecode",
    range_checks = "jit/RangeChecks",
    rare_escapes = "jit/RareEscapes",
    receiver_change = "jit/ReceiverChange",
    spin_and_retarget = "jit/SpinAndRetarget",
    collections_and_streams = "library/CollectionsAndStreams",
    concurrent_work = "library/ConcurrentWork",
    files_and_archives = "library/FilesAndArchives",
    handles_tour = "library/HandlesTour",
    loaders_and_hidden_classes = "library/LoadersAndHiddenClasses",
    management_beans = "library/ManagementBeans",
    platform_services = "library/PlatformServices",
    reflection_and_proxies = "library/ReflectionAndProxies",
    runtime_corners = "library/RuntimeCorners",
    serialize_over_loopback = "library/SerializeOverLoopback",
    text_numbers_time = "library/TextNumbersTime",
    foreign_call_shapes = "jdk25/ForeignCallShapes",
    foreign_memory_and_calls = "jdk25/ForeignMemoryAndCalls",
    gatherers_and_proxies = "jdk25/GatherersAndProxies",
    pattern_switches = "jdk25/PatternSwitches",
    virtual_thread_scopes = "jdk25/VirtualThreadScopes",
}
