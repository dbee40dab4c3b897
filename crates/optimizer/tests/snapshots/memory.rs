//! Load elimination and the motion of loads.

use expect_test::expect;

use crate::fixture::java;

#[test]
fn a_store_is_forwarded_unless_it_may_be_overwritten() {
    java(
        "int x, y;
         static int testOtherField(T a, T b) { a.x = 1; b.y = 2; return a.x; }
         static int testSameField(T a, T b) { a.x = 1; b.x = 2; return a.x; }",
    )
    .check(expect![[r#"
        testOtherField:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v0, null
          Guard NullCheck not v2
          Store T.x v0, 1
          v3 = Equal v1, null
          Guard NullCheck not v3
          Store T.y v1, 2
          Return 1

        testSameField:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = Equal v0, null
          Guard NullCheck not v2
          Store T.x v0, 1
          v3 = Equal v1, null
          Guard NullCheck not v3
          Store T.x v1, 2
          v4 = Load T.x v0
          Return v4
    "#]]);
}

#[test]
fn a_final_field_of_a_constant_is_guarded() {
    java(
        "final Object fixed = new Object(); Object changing; static final T ONE = new T();
         static Object testFinal() { return ONE.fixed; }
         static Object testMutable() { return ONE.changing; }",
    )
    .check(expect![[r#"
        testFinal:
          v0 = Load T.fixed <T>
          v1 = Equal v0, null
          Guard FinalField v1
          Return null

        testMutable:
          v0 = Load T.changing <T>
          Return v0
    "#]]);
}

#[test]
fn indices_a_constant_apart_do_not_alias() {
    java(
        "static int testApart(int[] a, int i) { a[2 * i] = 1; a[2 * (i + 1)] = 2; return a[2 * i]; }
         static int testUnrelated(int[] a, int i) { a[2 * i] = 1; a[4 * (i + 1)] = 2; return a[2 * i]; }",
    )
    .check(expect![[r#"
        testApart:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = ShiftLeft v1, 1
          v3 = Equal v0, null
          Guard NullCheck not v3
          v4 = ArrayLength v0
          v5 = Below v2, v4
          Guard RangeCheck v5
          Store Int[] v0, v2, 1
          v6 = Add v1, 1
          v7 = ShiftLeft v6, 1
          v8 = Below v7, v4
          Guard RangeCheck v8
          Store Int[] v0, v7, 2
          Return 1

        testUnrelated:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = ShiftLeft v1, 1
          v3 = Equal v0, null
          Guard NullCheck not v3
          v4 = ArrayLength v0
          v5 = Below v2, v4
          Guard RangeCheck v5
          Store Int[] v0, v2, 1
          v6 = Add v1, 1
          v7 = ShiftLeft v6, 2
          v8 = Below v7, v4
          Guard RangeCheck v8
          Store Int[] v0, v7, 2
          v9 = Load Int[] v0, v2
          Return v9
    "#]]);
}

#[test]
fn a_forwarded_value_is_narrowed() {
    java("static int testByte(byte[] a, int v) { a[0] = (byte) v; a[1] = 0; return a[0]; }").check(expect![[r#"
        testByte:
          v0 = Parameter 0
          v1 = Parameter 1
          v2 = ToByte v1
          v3 = Equal v0, null
          Guard NullCheck not v3
          v4 = ArrayLength v0
          v5 = Below 0, v4
          Guard RangeCheck v5
          Store Byte[] v0, 0, v1
          v6 = Below 1, v4
          Guard RangeCheck v6
          Store Byte[] v0, 1, 0
          Return v2
    "#]]);
}

#[test]
fn a_call_clobbers_all_but_trusted_finals() {
    java(
        "record R(int x) {} final int x = hashCode(); static native void call();
         static int testRecord(R r) { int a = r.x; call(); return a - r.x; }
         static int testClass(T t) { int a = t.x; call(); return a - t.x; }",
    )
    .check(expect![[r#"
        testRecord:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Load R.x v0
          Call call
          Return 0

        testClass:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Load T.x v0
          Call call
          v3 = Load T.x v0
          v4 = Sub v2, v3
          Return v4
    "#]]);
}

#[test]
fn volatile_loads_are_not_merged() {
    java(
        "static int plain; static volatile int flag;
         static int testPlain() { return plain - plain; }
         static int testVolatile() { return flag - flag; }",
    )
    .check(expect![[r#"
        testPlain:
          Return 0

        testVolatile:
          v0 = OrderedLoad Volatile static 0x2001
          v1 = OrderedLoad Volatile static 0x2001
          v2 = Sub v0, v1
          Return v2
    "#]]);
}

#[test]
fn a_load_leaves_a_loop_that_cannot_change_it() {
    java(
        "static int x, y;
         static void testInvariant() { while (y != 7) y = y * x; }
         static void testVariant() { while (y != 7) { y = y * x; x = 1; } }",
    )
    .check(expect![[r#"
        testInvariant:
          v0 = Load static 0x2000
          -> b1
        b1: loop
          v1 = Load static 0x2001
          v2 = Equal v1, 7
          If v2
          -> b3, b2
        b2:
          v3 = Mul v0, v1
          Store static 0x2001 v3
          -> b1
        b3:
          Return

        testVariant:
          -> b1
        b1: loop
          v0 = Load static 0x2001
          v1 = Equal v0, 7
          If v1
          -> b3, b2
        b2:
          v2 = Load static 0x2000
          v3 = Mul v0, v2
          Store static 0x2001 v3
          Store static 0x2000 1
          -> b1
        b3:
          Return
    "#]]);
}

#[test]
fn a_static_final_is_a_constant() {
    java(
        "static final Object FIXED = new Object(); static Object changing;
         static Object testFinal() { return FIXED; }
         static Object testMutable() { return changing; }",
    )
    .check(expect![[r#"
        testFinal:
          Return <Object>

        testMutable:
          v0 = Load static 0x2001
          Return v0
    "#]]);
}
