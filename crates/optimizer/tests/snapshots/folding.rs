//! Arithmetic, ranges, and the removal of dominated checks.

use expect_test::expect;

use crate::fixture::java;

#[test]
fn equal_expressions_are_one_node() {
    java(
        "static int testCommuted(int a, int b) { return (a + b) * (b + a); }
         static int testSubtraction(int a, int b) { return (a - b) * (b - a); }",
    )
    .check(expect![[r#"
        testCommuted:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Add v0, v1
          v3 = Mul v2, v2
          Return v3

        testSubtraction:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Sub v0, v1
          v3 = Sub v1, v0
          v4 = Mul v2, v3
          Return v4
    "#]]);
}

#[test]
fn integer_algebra_does_not_apply_to_floats() {
    java(
        "static int testInt(int x) { return (x + 1 + 2) * 4 - 0; }
         static float testFloat(float x) { return x + 1 + 2 + 0; }",
    )
    .check(expect![[r#"
        testInt:
          v0 = Parameter 0
          v1 = Add v0, 3
          v2 = ShiftLeft v1, 2
          Return v2

        testFloat:
          v0 = Parameter 0
          v1 = Add v0, 1.0f
          v2 = Add v1, 2.0f
          v3 = Add v2, 0.0f
          Return v3
    "#]]);
}

#[test]
fn division_by_a_power_of_two_shifts_only_what_is_not_negative() {
    java(
        "static int testPositive(int x) { return (x & 0xff) / 4; }
         static int testSigned(int x) { return x / 4; }",
    )
    .check(expect![[r#"
        testPositive:
          v0 = Parameter 0
          v1 = And v0, 255
          v2 = ShiftRight v1, 2
          Return v2

        testSigned:
          v0 = Parameter 0
          v1 = Divide v0, 4
          Return v1
    "#]]);
}

#[test]
fn known_bits_merge_alignment_checks() {
    java(
        "static boolean testAligned(long base, int i) { return ((base + i * 8L + 16) & 7) == (base & 7); }
         static boolean testMisaligned(long base) { return ((base + 4) & 7) == (base & 7); }",
    )
    .check(expect![[r#"
        testAligned:
          v0 = Parameter 0
          v1 = Parameter 1
          Return 1

        testMisaligned:
          v0 = Parameter 0
          v1 = Add v0, 4L
          v2 = And v1, 7L
          v3 = And v0, 7L
          v4 = Equal v2, v3
          Return v4
    "#]]);
}

#[test]
fn a_dominating_test_decides_a_later_one() {
    java(
        "static int testImplied(int x) { return x > 10 ? (x > 5 ? x : -1) : 0; }
         static int testOpen(int x) { return x > 5 ? (x > 10 ? x : -1) : 0; }",
    )
    .branches("testImplied", &[[99, 0]])
    .branches("testOpen", &[[99, 0], [99, 0]])
    .check(expect![[r#"
        testImplied:
          v0 = Parameter 0
          v1 = Less 10, v0
          Guard Unreached v1
          Return v0

        testOpen:
          v0 = Parameter 0
          v1 = Less 5, v0
          Guard Unreached v1
          v2 = Less 10, v0
          Guard Unreached v2
          Return v0
    "#]]);
}

#[test]
fn a_branch_that_only_skips_a_guard_joins_it() {
    java(
        "static native void fail();
         static void check(Object a, Object b) { if (a != null && a != b) fail(); }
         static void testRepeated(Object a, Object b) { check(a, b); check(a, b); }
         static void testProtected(int[] a) { if (a != null && a.length == 0) fail(); }",
    )
    .branches("check", &[[50, 50], [0, 50]])
    .branches("testProtected", &[[50, 50], [0, 50]])
    .check(expect![[r#"
        testRepeated:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v0, null
          v3 = Equal v0, v1
          v4 = Or v2, v3
          Guard Unreached v4
          Return

        testProtected:
          v0 = Parameter 0
          v1 = Equal v0, null
          If v1
          -> b1, b2
        b1:
          -> b3
        b2:
          v2 = ArrayLength v0
          v3 = Equal v2, 0
          Guard Unreached not v3
          -> b3
        b3:
          Return
    "#]]);
}

#[test]
fn a_check_is_made_once() {
    java(
        "static int testSame(int[] a, int i) { a[i]++; return a[i]; }
         static int testOther(int[] a, int i, int j) { return a[i] + a[j]; }",
    )
    .check(expect![[r#"
        testSame:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v0, null
          Guard NullCheck not v2
          v3 = ArrayLength v0
          v4 = Below v1, v3
          Guard RangeCheck v4
          v5 = Load Int[] v0, v1
          v6 = Add v5, 1
          Store Int[] v0, v1, v6
          Return v6

        testOther:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Parameter 2
          v3 = Equal v0, null
          Guard NullCheck not v3
          v4 = ArrayLength v0
          v5 = Below v1, v4
          Guard RangeCheck v5
          v6 = Load Int[] v0, v1
          v7 = Below v2, v4
          Guard RangeCheck v7
          v8 = Load Int[] v0, v2
          v9 = Add v6, v8
          Return v9
    "#]]);
}

#[test]
fn a_known_class_decides_a_type_test() {
    java(
        "static class A {} static class B extends A {}
         static boolean testUp(B b) { b.getClass(); return b instanceof A; }
         static boolean testDown(A a) { a.getClass(); return a instanceof B; }",
    )
    .check(expect![[r#"
        testUp:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          Return 1

        testDown:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = ClassOf v0
          v3 = IsSubtypeOf B v2
          Return v3
    "#]]);
}
