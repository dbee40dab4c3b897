//! The start-up snapshot never changes a result, and its cache looks after itself.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::support::{Scratch, run, sunda, tool};

const REPORT: &str = r#"
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.ForkJoinPool;

public class Report {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("java.util.concurrent.ForkJoinPool.common.parallelism", "7");
        for (String key : "user.dir user.name user.home java.class.path sun.java.command colour".split(" ")) {
            System.out.println(key + "=" + System.getProperty(key));
        }
        System.out.println(new File("a").getAbsolutePath() + " " + Path.of("b").toAbsolutePath());
        System.out.println(System.getenv("GREETING") + " " + TimeZone.getDefault().getID());
        System.out.println(Locale.getDefault() + " " + Charset.defaultCharset() + " é");
        System.out.printf("%,d %.2f%n", 1234567, 1.5);
        System.out.println(Runtime.getRuntime().availableProcessors() + " " + ForkJoinPool.getCommonPoolParallelism());
        System.out.println(Thread.currentThread().getName() + " " + new Thread().getName());
        System.out.println(Report.class.desiredAssertionStatus());
        try {
            System.out.println(ByteBuffer.allocateDirect(64 << 20).capacity());
        } catch (OutOfMemoryError tooLarge) {
            System.out.println("over the direct memory limit");
        }
    }
}
"#;

const SEEDS: &str = r#"
public class Seeds {
    public static void main(String[] arguments) {
        System.out.println(java.util.Set.of(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
        System.out.println(new java.util.Random().nextLong() + " " + java.util.concurrent.ThreadLocalRandom.current().nextLong());
    }
}
"#;

static CLASSES: LazyLock<[(&str, Vec<u8>); 2]> = LazyLock::new(|| {
    let scratch = Scratch::with_files(&[("Report.java", REPORT), ("Seeds.java", SEEDS)]);
    scratch.tool("javac", "-encoding UTF-8 Report.java Seeds.java");
    ["Report.class", "Seeds.class"].map(|name| (name, fs::read(scratch.path(name)).unwrap()))
});

fn scratch() -> Scratch {
    let scratch = Scratch::with_files(&[("elsewhere/file", "")]).with_own_cache();
    for (name, bytes) in &*CLASSES {
        scratch.write(name, bytes);
    }
    scratch
}

fn snapshots(scratch: &Scratch) -> Vec<PathBuf> {
    let files = scratch.path("cache/sunda/snapshots").read_dir().into_iter().flatten().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "snapshot")).collect()
}

/// Tells one writing of the only snapshot from another.
fn written_at(scratch: &Scratch) -> (i64, i64) {
    let [snapshot] = &snapshots(scratch)[..] else { panic!("there should be one snapshot") };
    snapshot.metadata().map(|metadata| (metadata.ctime(), metadata.ctime_nsec())).unwrap()
}

#[test]
fn one_snapshot_serves_runs_that_differ() {
    let scratch = scratch();
    scratch.compare(&[], &["Report"]);
    let first = written_at(&scratch);
    scratch
        .compare(&[("GREETING", "hello"), ("TZ", "Asia/Tokyo")], &["-Dcolour=teal", "-ea", "-Xmx32m", "Report", "x"]);
    let elsewhere =
        |command| run(scratch.here(command).current_dir(scratch.path("elsewhere")).args(["-cp", "..", "Report"]));
    elsewhere(sunda()).assert_same_as(&elsewhere(tool("java")));
    assert_eq!(written_at(&scratch), first);

    let (mut orders, mut numbers): (Vec<_>, Vec<_>) = (0..6)
        .map(|_| scratch.sunda(&["Seeds"]).success())
        .map(|output| output.split_once('\n').map(|(order, numbers)| (order.to_owned(), numbers.to_owned())).unwrap())
        .unzip();
    orders.dedup();
    numbers.dedup();
    assert!(orders.len() > 1 && numbers.len() == 6, "{orders:?} {numbers:?}");
}

#[test]
fn what_shapes_the_library_gets_a_snapshot_of_its_own() {
    let scratch = scratch();
    scratch.compare(&[], &["Report"]);
    scratch.compare(&[("LC_ALL", "C")], &["Report"]);
    scratch.compare(&[], &["-Duser.language=de", "-Duser.country=DE", "-Dfile.encoding=ISO-8859-1", "Report"]);
    assert_eq!(snapshots(&scratch).len(), 3);
    let on_one_processor = |program: Command| {
        let mut pinned = scratch.here(Command::new("taskset"));
        run(pinned.args(["-c", "0"]).arg(program.get_program()).arg("Report"))
    };
    on_one_processor(sunda()).assert_same_as(&on_one_processor(tool("java")));
}

#[test]
fn a_spoilt_snapshot_is_made_again() {
    let scratch = scratch();
    let expected = scratch.sunda(&["Report"]).success();
    let spoilers: [fn(&File); 3] = [
        |file| file.set_len(100_000).unwrap(),
        |file| file.write_all_at(&[0x55; 100_000], 5000).unwrap(),
        |file| file.set_permissions(PermissionsExt::from_mode(0o666)).unwrap(),
    ];
    for spoil in spoilers {
        spoil(&File::options().write(true).open(&snapshots(&scratch)[0]).unwrap());
        let spoilt = written_at(&scratch);
        assert_eq!(scratch.sunda(&["Report"]).success(), expected);
        assert_ne!(written_at(&scratch), spoilt);
    }
}

#[test]
fn another_build_does_not_use_the_snapshot() {
    let scratch = scratch();
    let expected = scratch.sunda(&["Report"]).success();
    // A child process writes the copy, or another test's fork could hold it open and make it too busy to run.
    run(Command::new("cp").arg(sunda().get_program()).arg(scratch.path("rebuilt"))).success();
    let mut rebuilt = scratch.here(Command::new(scratch.path("rebuilt")));
    assert_eq!(run(rebuilt.env("LC_ALL", "C.UTF-8").stdin(Stdio::null()).arg("Report")).success(), expected);
    assert_eq!(snapshots(&scratch).len(), 2);
}

#[test]
fn first_runs_at_once_share_a_private_snapshot_that_knows_nothing_of_them() {
    let scratch = scratch();
    let outputs: Vec<String> = std::thread::scope(|scope| {
        let runs: Vec<_> =
            (0..8).map(|_| scope.spawn(|| scratch.sunda(&["-Dcolour=heliotrope", "Report"]).success())).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    assert!(outputs.iter().all(|output| *output == outputs[0] && output.contains("colour=heliotrope")));
    let [snapshot] = &snapshots(&scratch)[..] else { panic!("there should be one snapshot") };
    for path in [snapshot, snapshot.parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{}", path.display());
    }
    let mut search = Command::new("grep");
    search.args(["-cF", "-e", "heliotrope", "-e"]).arg(scratch.path("").components().as_path()).arg(snapshot);
    assert_eq!(run(&mut search).output, "0\n");
}

#[test]
fn sunda_boots_without_a_cache() {
    let scratch = scratch();
    let expected = scratch.sunda(&["-Xshare:off", "Report"]).success();
    assert!(!scratch.path("cache").exists());
    scratch.write("cache", "a file, where the directory would be");
    assert_eq!(scratch.sunda(&["Report"]).success(), expected);
}

#[test]
fn a_warning_from_booting_appears_in_every_run() {
    let scratch = scratch();
    for _ in 0..2 {
        let outcome = scratch.sunda(&["--add-opens", "no.such/module=ALL-UNNAMED", "Seeds"]);
        assert_eq!(outcome.errors.matches("Unknown module: no.such").count(), 1, "{outcome:?}");
    }
}

#[test]
fn old_snapshots_are_pruned() {
    let scratch = scratch();
    (0..30).for_each(|number| scratch.write(&format!("cache/sunda/snapshots/{number}.snapshot"), "stale"));
    fs::set_permissions(scratch.path("cache/sunda/snapshots"), PermissionsExt::from_mode(0o700)).unwrap();
    scratch.sunda(&["Seeds"]).success();
    assert_eq!(snapshots(&scratch).len(), 12);
}
