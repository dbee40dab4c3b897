//! Runs the code for multiplication and division, whose instructions depend on the operands, against Rust's answers.

use sunda_codegen::{Backend, Embedded, Linker, Selector};
use sunda_ir::{BinaryOp, ClassId, Entry, Graph, Kind, MethodId, NodeId, ObjectId, Op, Schedule, Type};

struct NothingToLink;

impl Linker for NothingToLink {
    fn embed(&self, _: ObjectId) -> Embedded {
        unreachable!("arithmetic names no object")
    }

    fn class_key(&self, _: ClassId) -> u32 {
        unreachable!("arithmetic names no class")
    }

    fn selector(&self, _: MethodId) -> Selector {
        unreachable!("arithmetic names no method")
    }
}

/// Compiles `body(x, y)` and hands `check` the function.
fn compile(kind: Kind, body: impl Fn(&mut Graph, NodeId, NodeId) -> NodeId, check: impl Fn(&dyn Fn(i64, i64) -> i64)) {
    let mut graph = Graph::new(Entry::Call(vec![kind, kind]), Some(kind));
    let [x, y] = [0, 1].map(|index| graph.add(Op::Parameter(index), &[], Type::of(kind)));
    let result = body(&mut graph, x, y);
    graph.add(Op::Return, &[Graph::START, result], Type::Void);
    let code = Backend::new(true).unwrap().compile(&graph, &Schedule::of(&graph), &NothingToLink, false).unwrap().bytes;
    let (protection, flags) = (libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the code is a System V function of two integers that calls nothing, and is unmapped after its last use.
    unsafe {
        let memory = libc::mmap(std::ptr::null_mut(), code.len(), protection, flags, -1, 0);
        memory.cast::<u8>().copy_from(code.as_ptr(), code.len());
        let function: extern "C" fn(i64, i64) -> i64 = std::mem::transmute(memory);
        check(&|x, y| narrow(kind, function(x, y)));
        libc::munmap(memory, code.len());
    }
}

fn narrow(kind: Kind, value: i64) -> i64 {
    if kind == Kind::Int { i64::from(value as i32) } else { value }
}

fn samples(kind: Kind) -> Vec<i64> {
    let mut random = fastrand::Rng::with_seed(1);
    let corners = [i64::MIN, i64::MIN + 1, i64::MAX, i32::MIN.into(), i32::MAX.into(), 1 << 30, 1 << 62, 31, 33, 641];
    let spread = (0..60).map(|_| random.i64(..) >> random.u32(..64));
    (-10..=10).chain(corners).chain(spread).map(|value| narrow(kind, value)).collect()
}

#[test]
fn division_matches_for_constant_and_variable_divisors() {
    for (kind, remainder) in [(Kind::Int, false), (Kind::Int, true), (Kind::Long, false), (Kind::Long, true)] {
        let expected = |x: i64, d: i64| narrow(kind, if remainder { x.wrapping_rem(d) } else { x.wrapping_div(d) });
        for d in samples(kind).into_iter().filter(|&d| d != 0) {
            let check = |run: &dyn Fn(i64, i64) -> i64| {
                samples(kind).into_iter().for_each(|x| assert_eq!(run(x, d), expected(x, d), "{x} by {d}"));
            };
            compile(kind, |graph, x, y| graph.divide(remainder, Graph::START, x, y), check);
            let by_constant = |graph: &mut Graph, x, _| {
                let divisor = graph.integer(kind, d);
                graph.divide(remainder, Graph::START, x, divisor)
            };
            compile(kind, by_constant, check);
        }
    }
}

#[test]
fn multiplication_by_a_constant_matches() {
    for kind in [Kind::Int, Kind::Long] {
        for factor in samples(kind) {
            compile(
                kind,
                |graph, x, _| graph.binary_with(BinaryOp::Mul, x, factor),
                |run| {
                    samples(kind).into_iter().for_each(|x| assert_eq!(run(x, 0), narrow(kind, x.wrapping_mul(factor))))
                },
            );
        }
    }
}
