//! Devirtualization, inlining and its policies.

use expect_test::expect;
use sunda_ir::Reason;
use sunda_record::Decision;

use crate::fixture::{Fixture, java};

#[test]
fn an_accessor_leaves_the_graph_of_the_field_access() {
    java(
        "int v; final int v() { return v; } final T v(int value) { v = value; return this; }
         static int testField(T t) { t.v = t.v + 1; return t.v; }
         static int testFluent(T t) { return t.v(t.v() + 1).v(); }",
    )
    .check(expect![[r#"
        testField:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Load T.v v0
          v3 = Add v2, 1
          Store T.v v0, v3
          Return v3

        testFluent:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Load T.v v0
          v3 = Add v2, 1
          Store T.v v0, v3
          Return v3
    "#]]);
}

#[test]
fn the_hierarchy_binds_a_method_that_nothing_overrides() {
    java(
        "static class A { int one() { return 1; } int two() { return 1; } }
         static class B extends A { int two() { return 2; } }
         static int testUnique(A a) { return a.one(); }
         static int testOverridden(A a) { return a.two(); }",
    )
    .check(expect![[r#"
        testUnique:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          Return 1
          (assumes the class hierarchy)

        testOverridden:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = Call virtual A::two v0
          Return v2
    "#]]);
}

#[test]
fn profiled_receivers_are_tested_for() {
    java(
        "interface I { int f(); }
         record A() implements I { public int f() { return 1; } }
         record B() implements I { public int f() { return 2; } }
         static int testOne(I i) { return i.f(); }
         static int testTwo(I i) { return i.f(); }
         static int testFailed(I i) { return i.f(); }",
    )
    .receivers("testOne", &[("A", 1000)])
    .receivers("testTwo", &[("A", 100), ("B", 900)])
    .receivers("testFailed", &[("A", 1000)])
    .failed("testFailed", Reason::TypeProfile)
    .check(expect![[r#"
        testOne:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = ClassOf v0
          v3 = Equal v2, A
          Guard TypeProfile v3
          Return 1

        testTwo:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = ClassOf v0
          v3 = Equal v2, B
          If v3
          -> b1, b2
        b1:
          -> b3
        b2:
          v4 = Equal v2, A
          Guard TypeProfile v4
          -> b3
        b3:
          v5 = Phi 2, 1
          Return v5

        testFailed:
          v0 = Parameter 0
          v1 = Equal v0, null
          Guard NullCheck not v1
          v2 = ClassOf v0
          v3 = Equal v2, A
          If v3
          -> b1, b2
        b1:
          -> b3
        b2:
          v4 = Call virtual I::f v0
          -> b3
        b3:
          v5 = Phi 1, v4
          Return v5
    "#]]);
}

#[test]
fn a_returned_constant_goes_straight_to_its_branch() {
    java(
        "static native void call(int n);
         static boolean within(int x) { return x > 0 && x < 9; }
         static void test(int x) { if (within(x)) call(x); }",
    )
    .check(expect![[r#"
        test:
          v0 = Parameter 0
          v1 = Less 0, v0
          If v1
          -> b1, b4
        b1:
          v2 = Less v0, 9
          If v2
          -> b2, b3
        b2:
          Call call v0
          -> b6
        b3:
          -> b5
        b4:
          -> b5
        b5:
          -> b6
        b6:
          Return
    "#]]);
}

#[test]
fn recursion_is_inlined_to_a_limit() {
    java("static int test(int n) { return n < 2 ? n : n * test(n - 1); }").check_decisions(expect![[r#"
        test:
          test Inlined: trivial
          test Inlined: trivial
          test Refused: recursive
    "#]]);
}

#[test]
fn compile_commands_overrule_the_policy() {
    java(
        "static int small() { return 1; }
         static int test() { return small() + small(); }",
    )
    .option("-XX:CompileCommand=dontinline,T::small,T::test@3")
    .check_decisions(expect![[r#"
        test:
          small Inlined: trivial
          small Refused: disallowed by CompileCommand
    "#]]);
}

/// Whether `test` inlines `callee`.
fn inlines(fixture: &Fixture, callee: &str) -> bool {
    let sites = fixture.compile("test").record.sites;
    sites.iter().filter(|site| site.callee == format!("T::{callee}")).all(|site| site.decision == Decision::Inlined)
}

#[test]
fn a_callee_costs_only_the_paths_that_run() {
    let cold = "x = x * x + 12345 ^ x >> 3;".repeat(200);
    let source = format!(
        "static int large(int x) {{ if (x < 0) {{ {cold} }} return x; }} static int test(int x) {{ return large(x); }}"
    );
    let profiled = |counts| java(&source).branches("test", &[]).branches("large", &[counts]);
    assert!(inlines(&profiled([0, 1000]), "large"));
    assert!(!inlines(&profiled([500, 500]), "large"));
    assert!(!inlines(&profiled([0, 1000]).option("--inliner=c2"), "large"));
}

#[test]
fn a_hurried_compilation_inlines_only_what_pays_most() {
    let mut fixture = java(
        "static int small(int x) { return x + 1; }
         static int medium(int x) { return x < 0 ? x * x * x * x + 1 : x > 9 ? x / 3 + x / 5 + x / 7 : x % 3 + x % 5 + x % 7; }
         static int test(int x) { return medium(small(x)); }",
    );
    assert!(inlines(&fixture, "small") && inlines(&fixture, "medium"));
    fixture.hurried = true;
    assert!(fixture.compile("test").has_cut_corners && !fixture.compile("medium").has_cut_corners);
    assert!(inlines(&fixture, "small") && !inlines(&fixture, "medium"));
}

#[test]
fn a_cold_factory_is_inlined_for_the_sake_of_its_object() {
    let work = "x = x * x + 12345 ^ x >> 3;".repeat(200);
    let fixture = java(&format!(
        "int x;
         static T make(int x) {{ {work} T t = new T(); t.x = x; return t; }}
         static int compute(int x) {{ {work} return x; }}
         static int test(int x) {{ return make(x).x + compute(x); }}"
    ));
    assert!(inlines(&fixture, "make") && !inlines(&fixture, "compute"));
}

#[test]
fn the_caller_is_a_constant_only_where_the_call_is_inlined() {
    let source = "static Class<?> test() { return java.lang.invoke.MethodHandles.lookup().lookupClass(); }";
    java(source).check(expect![[r#"
        test:
          Return T.class
    "#]]);
    let outlined = java(source).option("-XX:CompileCommand=dontinline,*::lookup").compile("test");
    assert!(outlined.record.sites.iter().all(|site| site.decision != Decision::Intrinsic));
}

#[test]
fn forced_callees_starve_later_calls_only_under_c2() {
    let (work, calls) = ("x = x * x + 12345;".repeat(20), "x = forced(x);".repeat(50));
    let source = format!(
        "static int forced(int x) {{ {work} return x; }}
         static int late(int x) {{ return (x * x + 3 ^ x >> 2) * (x - 1) + (x | 9) * (x & 77) - (x << 3); }}
         static int test(int x) {{ {calls} return late(x); }}"
    );
    let small = || {
        let fixture = java(&source).branches("test", &[]).option("-XX:CompileCommand=inline,T::forced");
        fixture.option("-XX:NodeBudget=1000").option("-XX:NodeCountInliningCutoff=1000")
    };
    assert!(inlines(&small(), "late"));
    let c2 = small().option("--inliner=c2");
    assert!(inlines(&c2, "forced") && !inlines(&c2, "late"));
    assert!(inlines(&c2.option("-XX:+DelayAfterInliningCutoff"), "late"));
    let none = small().option("--inliner=none");
    assert!(inlines(&none, "forced") && !inlines(&none, "late"));
}

#[test]
fn a_polluted_profile_in_a_loop_asks_for_contexts() {
    let fixture = java(
        "interface I { int f(); }
         record A() implements I { public int f() { return 1; } }
         record B() implements I { public int f() { return 2; } }
         static int shared(I i) { return i.f(); }
         static int looping(I i) { int s = 0; while (s < 999) s += shared(i); return s; }
         static int known() { int s = 0; while (s < 999) s += shared(new A()); return s; }",
    );
    let fixture =
        fixture.receivers("shared", &[("A", 500), ("B", 500)]).branches("looping", &[]).branches("known", &[]);
    assert_eq!(fixture.compile("looping").profile_requests.len(), 1);
    assert_eq!(fixture.compile("known").profile_requests, []);
}
