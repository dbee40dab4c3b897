//! Profiles, exceptions, locks and on-stack replacement.

use expect_test::expect;
use sunda_ir::Reason;

use crate::fixture::java;

#[test]
fn only_a_mature_profile_prunes_a_branch() {
    java(
        "static native int rare();
         static int testMature(int x) { return x < 0 ? rare() : x; }
         static int testThin(int x) { return x < 0 ? rare() : x; }
         static int testFailed(int x) { return x < 0 ? rare() : x; }",
    )
    .branches("testMature", &[[0, 1000]])
    .branches("testThin", &[[0, 3]])
    .branches("testFailed", &[[0, 1000]])
    .failed("testFailed", Reason::Unreached)
    .check(expect![[r#"
        testMature:
          v0 = Parameter 0
          v1 = Less v0, 0
          Guard Unreached not v1
          Return v0

        testThin:
          v0 = Parameter 0
          v1 = Less v0, 0
          If v1
          -> b2, b1
        b1:
          -> b3
        b2:
          v2 = Call rare
          -> b3
        b3:
          v3 = Phi v2, v0
          Return v3

        testFailed:
          v0 = Parameter 0
          v1 = Less v0, 0
          If v1
          -> b2, b1
        b1:
          -> b3
        b2: cold
          v2 = Call rare
          -> b3
        b3:
          v3 = Phi v2, v0
          Return v3
    "#]]);
}

#[test]
fn a_failed_check_becomes_a_throw() {
    java(
        "static int testGuarded(int a, int b) { return a / b; }
         static int testFailed(int a, int b) { return a / b; }",
    )
    .failed("testFailed", Reason::DivisionByZero)
    .check(expect![[r#"
        testGuarded:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v1, 0
          Guard DivisionByZero not v2
          v3 = Divide v0, v1
          Return v3

        testFailed:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v1, 0
          If v2
          -> b2, b1
        b1:
          v3 = Divide v0, v1
          Return v3
        b2: cold
          Call ThrowDivisionByZero
          Unreachable
    "#]]);
}

#[test]
fn a_handler_that_never_ran_is_left_out() {
    java(
        "static native int call();
         static int testNever() { try { return call(); } catch (Error e) { return -1; } }
         static int testFailed() { try { return call(); } catch (Error e) { return -1; } }",
    )
    .branches("testNever", &[])
    .branches("testFailed", &[])
    .failed("testFailed", Reason::Exception)
    .check(expect![[r#"
        testNever:
          v0 = Call call
          -> b1, b2
        b1:
          v1 = Returned
          Return v1
        b2: cold
          v2 = Caught
          Deoptimize Exception

        testFailed:
          v0 = Call call
          -> b1, b2
        b1:
          v1 = Returned
          Return v1
        b2: cold
          v2 = Caught
          v3 = ClassOf v2
          v4 = IsSubtypeOf Error v3
          If v4
          -> b3, b4
        b3: cold
          Return -1
        b4: cold
          Unwind v2
    "#]]);
}

#[test]
fn a_synchronized_method_unlocks_on_every_way_out() {
    java(
        "static native void call();
         synchronized void test() { call(); }",
    )
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          MonitorEnter v0
          Call call
          -> b1, b2
        b1:
          MonitorExit v0
          Return
        b2: cold
          v1 = Caught
          MonitorExit v0
          Unwind v1
    "#]]);
}

#[test]
fn a_state_holds_each_inlined_frame_and_only_live_locals() {
    java(
        "static int seen;
         static int callee(int[] a, int dead) { seen = dead; return a.length; }
         static int test(int[] a, int dead, int live) { return live + callee(a, dead); }",
    )
    .states()
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Parameter 2
          Store static 0x2000 v1
          v3 = Equal v0, null
          Guard NullCheck not v3 | test@3[_, _, _, v2] callee@5[_, _, v0]
          v4 = ArrayLength v0
          v5 = Add v2, v4
          Return v5
    "#]]);
}

#[test]
fn entering_an_inner_loop_gives_reducible_loops() {
    let mut fixture = java("static int test(int x) { while (x != 0) { x *= 5; while (x < 0) x *= 3; } return x; }");
    fixture.osr_bci = Some(8);
    fixture.check(expect![[r#"
        test:
          v0 = Parameter 1
          -> b1
        b1: loop
          v1 = Phi v0, v3
          v2 = Less v1, 0
          If v2
          -> b2, b3
        b2:
          v3 = Mul v1, 3
          -> b1
        b3:
          -> b4
        b4: loop
          v4 = Phi v1, v7
          v5 = Equal v4, 0
          If v5
          -> b9, b5
        b5:
          v6 = Mul v4, 5
          -> b6
        b6: loop
          v7 = Phi v6, v9
          v8 = Less v7, 0
          If v8
          -> b7, b8
        b7:
          v9 = Mul v7, 3
          -> b6
        b8:
          -> b4
        b9:
          Return v4
    "#]]);
}

#[test]
fn without_speculation_nothing_is_guarded() {
    let mut fixture = java("static int test(int[] a) { return a.length < 0 ? 1 : a[0]; }").branches("test", &[[0, 99]]);
    fixture.speculate = false;
    fixture.check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Equal v0, null
          If v1
          -> b4, b1
        b1:
          v2 = ArrayLength v0
          v3 = Below 0, v2
          If v3
          -> b2, b3
        b2:
          v4 = Load Int[] v0, 0
          Return v4
        b3: cold
          Call ThrowIndexOutOfBounds 0, v2
          Unreachable
        b4: cold
          Call ThrowNullPointer
          Unreachable
    "#]]);
}
