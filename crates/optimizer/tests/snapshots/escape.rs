//! Partial escape analysis.

use expect_test::expect;

use crate::fixture::java;

#[test]
fn an_object_that_does_not_escape_is_not_allocated() {
    java(
        "int x; static T sink;
         static int testLocal(int v) { T t = new T(); t.x = v; return t.x + 1; }
         static int testStored(int v) { T t = new T(); t.x = v; sink = t; return t.x + 1; }",
    )
    .check(expect![[r#"
        testLocal:
          v0 = Parameter 0
          v1 = Add v0, 1
          Return v1

        testStored:
          v0 = Parameter 0
          v1 = New T
          Store T.x v1, v0
          Store static 0x2001 v1
          v2 = Add v0, 1
          Return v2
    "#]]);
}

#[test]
fn an_object_is_allocated_only_where_it_escapes() {
    java(
        "record P(int x) {} static P sink;
         static int test(int v) { P p = new P(v); if (v == 7) sink = p; return p.x; }",
    )
    .option("-XX:-DuplicateTails")
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Equal v0, 7
          If v1
          -> b1, b2
        b1:
          v2 = New P
          Store P.x v2, v0
          Store static 0x4000 v2
          -> b3
        b2:
          -> b3
        b3:
          Return v0
    "#]]);
}

#[test]
fn a_second_rare_escape_tests_whether_the_object_exists() {
    java(
        "record P(int x) {} static P a, b;
         static void testRare(int v) { P p = new P(v); if (v % 7 == 0) a = p; if (v % 9 == 0) b = p; }
         static void testCommon(int v) { P p = new P(v); if (v % 7 == 0) a = p; if (v % 9 != 0) b = p; }",
    )
    .branches("testRare", &[[10, 990], [10, 990]])
    .branches("testCommon", &[[10, 990], [800, 200]])
    .option("-XX:-DuplicateTails")
    .check(expect![[r#"
        testRare:
          v0 = Parameter 0
          v1 = Remainder v0, 7
          v2 = Equal v1, 0
          If v2
          -> b2, b1
        b1:
          -> b3
        b2:
          v3 = New P
          Store P.x v3, v0
          Store static 0x4000 v3
          -> b3
        b3:
          v4 = Phi null, v3
          v5 = Remainder v0, 9
          v6 = Equal v5, 0
          If v6
          -> b5, b4
        b4:
          -> b9
        b5:
          v7 = Equal v4, null
          If v7
          -> b6, b7
        b6:
          v8 = New P
          Store P.x v8, v0
          -> b8
        b7:
          -> b8
        b8:
          v9 = Phi v8, v4
          Store static 0x4001 v9
          -> b9
        b9:
          Return

        testCommon:
          v0 = Parameter 0
          v1 = Remainder v0, 7
          v2 = Equal v1, 0
          If v2
          -> b2, b1
        b1:
          v3 = New P
          Store P.x v3, v0
          -> b3
        b2:
          v4 = New P
          Store P.x v4, v0
          Store static 0x4000 v4
          -> b3
        b3:
          v5 = Phi v3, v4
          v6 = Remainder v0, 9
          v7 = Equal v6, 0
          If v7
          -> b5, b4
        b4:
          Store static 0x4001 v5
          -> b6
        b5:
          -> b6
        b6:
          Return
    "#]]);
}

#[test]
fn an_object_that_only_some_trips_replace_stays_virtual() {
    java(
        "record P(int x) {}
         static int test(int v) { P p = new P(1); for (; v != 0; v *= 3) if (v > 5) p = new P(p.x * v); return p.x; }",
    )
    .option("-XX:-DuplicateTails")
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          -> b1
        b1: loop
          v1 = Phi v0, v7
          v2 = Phi 1, v6
          v3 = Equal v1, 0
          If v3
          -> b3, b2
        b2:
          v4 = Less 5, v1
          v5 = Mul v1, v2
          v6 = Select v4, v5, v2
          v7 = Mul v1, 3
          -> b1
        b3:
          Return v2
    "#]]);
}

#[test]
fn objects_merge_unless_their_identity_is_needed() {
    java(
        "record P(int x) {} static native void call();
         static int testFields(int v) { P p; if (v > 0) { call(); p = new P(v); } else p = new P(1); return p.x; }
         static boolean testIdentity(int v) { P a = new P(v), p = a; if (v > 0) { call(); p = new P(1); } return p == a; }",
    ).check(expect![[r#"
        testFields:
          v0 = Parameter 0
          v1 = Less 0, v0
          If v1
          -> b1, b2
        b1:
          Call call
          -> b3
        b2:
          -> b3
        b3:
          v2 = Phi v0, 1
          Return v2

        testIdentity:
          v0 = Parameter 0
          v1 = Less 0, v0
          If v1
          -> b1, b2
        b1:
          Call call
          v2 = New P
          Store P.x v2, 1
          v3 = New P
          Store P.x v3, v0
          -> b3
        b2:
          v4 = New P
          Store P.x v4, v0
          -> b3
        b3:
          v5 = Phi v4, v2
          v6 = Phi v4, v3
          v7 = Equal v5, v6
          Return v7
    "#]]);
}

#[test]
fn a_loop_carries_fields_instead_of_objects() {
    java(
        "record P(int x, P before) {}
         static int testReplaced() { P p = new P(1, null); while (p.x != 0) p = new P(p.x * 3, null); return p.x; }
         static P testLinked() { P p = new P(1, null); while (p.x != 0) p = new P(p.x * 3, p); return p; }",
    )
    .check(expect![[r#"
        testReplaced:
          -> b1
        b1: loop
          v0 = Phi 1, v2
          v1 = Equal v0, 0
          If v1
          -> b3, b2
        b2:
          v2 = Mul v0, 3
          -> b1
        b3:
          Return v0

        testLinked:
          -> b1
        b1: loop
          v0 = Phi 1, v4
          v1 = Phi null, v3
          v2 = Equal v0, 0
          If v2
          -> b3, b2
        b2:
          v3 = New P
          Store P.x v3, v0
          Store P.before v3, v1
          v4 = Mul v0, 3
          -> b1
        b3:
          v5 = New P
          Store P.x v5, v0
          Store P.before v5, v1
          Return v5
    "#]]);
}

#[test]
fn a_loop_that_starts_with_an_old_object_is_peeled() {
    java(
        "record P(int x) {}
         static int test(P p) { do p = new P(p.x * 3); while (p.x != 0); return p.x; }",
    )
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Load P.x v0
          v3 = Mul v2, 3
          v4 = Equal v3, 0
          If v4
          -> b1, b2
        b1:
          -> b6
        b2:
          -> b3
        b3: loop
          v5 = Phi v3, v6
          v6 = Mul v5, 3
          v7 = Equal v6, 0
          If v7
          -> b5, b4
        b4:
          -> b3
        b5:
          -> b6
        b6:
          v8 = Phi v3, v6
          Return v8
    "#]]);
}

#[test]
fn locks_are_elided_and_described() {
    java(
        "int x; static int seen;
         static int testLocal(int[] a) { T t = new T(); synchronized (t) { t.x = 5; seen = 1; return a.length + t.x; } }
         static void testShared(T t) { synchronized (t) { t.x = 5; } }",
    )
    .states()
    .check(expect![[r#"
        testLocal:
          v0 = Parameter 0
          Store static 0x2001 1
          v1 = Equal v0, null
          Guard NullCheck not v1 | testLocal@22[_, #0, #0, _, v0] #0=T(5) locked 1
          v2 = ArrayLength v0
          v3 = Add v2, 5
          Return v3

        testShared:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1 | testShared@3[v0, v0, _, v0]
          MonitorEnter v0 | testShared@4[v0, v0, _]
          Store T.x v0, 5
          MonitorExit v0
          Return
    "#]]);
}

#[test]
fn boxes_vanish_but_keep_their_cache() {
    java(
        "static int testUnboxed(int v) { Integer box = v; return box + 1; }
         static Integer testReturned(int v) { return v; }",
    )
    .check(expect![[r#"
        testUnboxed:
          v0 = Parameter 0
          v1 = Add v0, 1
          Return v1

        testReturned:
          v0 = Parameter 0
          v1 = Add v0, 128
          v2 = Below v1, 256
          If v2
          -> b1, b2
        b1:
          v3 = Load Reference[] <Integer[]>, v1
          -> b3
        b2:
          v4 = New Integer
          Store Integer.value v4, v0
          -> b3
        b3:
          v5 = Phi v3, v4
          Return v5
    "#]]);
}

#[test]
fn an_array_needs_constant_indices() {
    java(
        "static int sum(int... values) { int s = 0; for (int v : values) s += v; return s; }
         static int testUnrolled(int a, int b) { return sum(a, b); }
         static int testIndexed(int a, int i) { return new int[] {a, 1}[i & 1]; }",
    )
    .check(expect![[r#"
        testUnrolled:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Add v0, v1
          Return v2

        testIndexed:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = NewArray int[], 2
          Store Int[] v2, 0, v0
          Store Int[] v2, 1, 1
          v3 = And v1, 1
          v4 = Load Int[] v2, v3
          Return v4
    "#]]);
}

#[test]
fn a_new_object_or_null_keeps_its_paths_apart() {
    java(
        "record P(int x) {} static native void call(int x);
         static P find(int v) { return v > 0 ? new P(v) : null; }
         static void test(int v) { P p = find(v); if (p != null) call(p.x); }",
    )
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Less 0, v0
          If v1
          -> b1, b2
        b1:
          Call call v0
          -> b3
        b2:
          -> b3
        b3:
          Return
    "#]]);
}

#[test]
fn the_record_says_why_an_allocation_stayed() {
    java(
        "static native void keep(Object o); static Object sink;
         static void testPassed() { keep(new T()); }
         static void testRarely(int v) { T t = new T(); if (v == 7) sink = t; }
         static void testUnused() { new T(); }",
    )
    .check_decisions(expect![[r#"
        testPassed:
          keep Refused: native method
          new T Kept: passed to keep in testPassed at line 2, not inlined: native method

        testRarely:
          new T Sunk: stored in T.sink in testRarely at line 3

        testUnused:
          new T Removed
    "#]]);
}
