//! Hoisting, selects, unrolling and vectorization.

use expect_test::expect;
use sunda_ir::{Op, Reason};

use crate::fixture::{Fixture, java};

/// A loop's test: it stays a thousand times for each time that it leaves.
const LONG_LOOP: [u32; 2] = [100_000, 100];
const EVEN: [u32; 2] = [50_000, 50_000];

/// How many nodes of the compiled method `test` are of a kind, outside loops and inside them.
fn count(fixture: &Fixture, is_counted: impl Fn(&Op) -> bool) -> [usize; 2] {
    let compiled = fixture.compile("test");
    [false, true].map(|inside| {
        let blocks = compiled.schedule.blocks.iter().filter(|block| block.in_loop.is_some() == inside);
        blocks.flat_map(|block| &block.nodes).filter(|&&node| is_counted(compiled.graph.op(node))).count()
    })
}

fn scalar(body: &str) -> Fixture {
    java(body).option("-XX:-UnrollLoops").option("-XX:-UseSuperWord")
}

#[test]
fn a_range_check_leaves_its_loop_unless_the_index_jumps_about() {
    let sum = |index| {
        let body =
            "static int test(int[] a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[INDEX]; return s; }";
        scalar(&body.replace("INDEX", index)).branches("test", &[LONG_LOOP])
    };
    let guards_in_loop = |fixture| count(&fixture, |op| matches!(op, Op::Guard { .. }))[1];
    assert_eq!(guards_in_loop(sum("2 * i + 1")), 0);
    assert_eq!(guards_in_loop(sum("i * i")), 1);
    assert_eq!(guards_in_loop(sum("i").failed("test", Reason::LoopPredicate)), 2);
}

#[test]
fn only_a_loop_that_must_end_soon_loses_its_poll() {
    let polls = |test| {
        let body = "static int test(int n) { int s = 0; for (int i = 0; TEST; i++) s = s * 3 + i; return s; }";
        count(&scalar(&body.replace("TEST", test)).branches("test", &[LONG_LOOP]), |op| *op == Op::Poll)[1]
    };
    assert_eq!((polls("i < n"), polls("i <= n"), polls("s != n")), (0, 1, 1));
}

#[test]
fn a_short_loop_of_constant_length_disappears() {
    java(
        "static int testThree(int x) { for (int i = 0; i < 3; i++) x = x * 5 + i; return x; }
         static int testHundred(int x) { for (int i = 0; i < 100; i++) x = x * 5 + i; return x; }",
    )
    .branches("testThree", &[[3000, 1000]])
    .branches("testHundred", &[[300, 100]])
    .check(expect![[r#"
        testThree:
          v0 = Parameter 0
          v1 = Mul v0, 25
          v2 = Add v1, 1
          v3 = Mul v2, 5
          v4 = Add v3, 2
          Return v4

        testHundred:
          v0 = Parameter 0
          -> b1
        b1: loop
          v1 = Phi v0, v5
          v2 = Phi 0, v6
          v3 = Less v2, 100
          If v3
          -> b2, b3
        b2:
          v4 = Mul v1, 5
          v5 = Add v2, v4
          v6 = Add v2, 1
          -> b1
        b3:
          Return v1
    "#]]);
}

const DESCENT: &str =
    "T left, right; int key; static T test(T at, int key) { return key < at.key ? at.left : at.right; }";

#[test]
fn an_unpredictable_branch_becomes_a_select() {
    java(DESCENT).branches("test", &[EVEN]).check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v0, null
          Guard NullCheck not v2
          v3 = Load T.key v0
          v4 = Load T.left v0
          v5 = Load T.right v0
          v6 = Less v1, v3
          v7 = Select v6, v4, v5
          Return v7
    "#]]);
    assert_eq!(count(&java(DESCENT).branches("test", &[[99_000, 1000]]), |op| *op == Op::Select), [0, 0]);
}

#[test]
fn no_select_loads_or_stores_what_its_branch_protects() {
    let selects = |body| count(&java(body).branches("test", &[EVEN]), |op| *op == Op::Select)[0];
    assert_eq!(selects("int x; static int test(T a) { return a == null ? 7 : a.x; }"), 0);
    assert_eq!(selects("static int x; static void test(int a) { if (a < 0) x = a; }"), 0);
    assert_eq!(selects("static int x; static void test(int a, int b) { if (a < 0) x = a; else x = b; }"), 1);
}

#[test]
fn a_loop_is_vectorized_unless_its_trips_depend_on_one_another() {
    let kernels = |statement| {
        let body = "static double test(int[] a, int[] b, int n) {
            int s = 0; double d = 0; for (int i = 1; i < n; i++) STATEMENT; return s + d; }";
        let fixture = java(&body.replace("STATEMENT", statement)).branches("test", &[LONG_LOOP, [1000, 99_000]]);
        count(&fixture, |op| matches!(op, Op::Kernel(_)))[0]
    };
    let vectorized = usize::from(std::arch::is_x86_feature_detected!("avx2"));
    assert_eq!(["a[i] = b[i] * 3", "s += a[i] ^ i", "if (a[i] > n) s++"].map(kernels), [vectorized; 3]);
    assert_eq!(["a[i] = a[i - 1] * 3", "s = s * 31 + a[i]", "d += a[i]"].map(kernels), [0; 3]);
}

#[test]
fn an_unrolled_copy_has_no_unchanging_branch() {
    let branches_in_loops = |flag| {
        let body = "static void test(int[] a, boolean flag) { for (int i = 1; i < a.length; i++) if (flag) a[i] += a[i - 1]; }";
        count(&java(body).branches("test", &[LONG_LOOP, flag]), |op| matches!(op, Op::If { .. }))[1]
    };
    // The original loop has two, and the copy has its own test and, unless it is unswitched, the flag's.
    assert_eq!(branches_in_loops([90_000, 10_000]), 3);
    assert!(branches_in_loops(EVEN) > 3);
}
