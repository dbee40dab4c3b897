//! What the JIT prints, and what it adds to the record of the run.

use std::fmt::{Arguments, Write as _};

use strum::VariantArray;
use sunda_baseline::SharedStubs;
use sunda_record::{Compilation, Decision, Deoptimization, Invalidation, Pattern, Site};

use super::code::OptimizedCode;
use super::tiering::Target;
use super::{jit, options};
use crate::class::Method;
use crate::output::print;
use crate::vm;

/// `pkg.Class::name`
pub fn name(method: &Method) -> String {
    format!("{}::{}", method.holder().name().replace('/', "."), method.name())
}

pub fn describe(target: Target) -> String {
    let at = target.osr_bci.map(|bci| format!(" @ {bci}")).unwrap_or_default();
    format!("{}{at}", name(target.method()))
}

/// The start of a line of `-XX:+PrintCompilation`: milliseconds, number, and `%` for on-stack replacement.
fn stamp(id: u32, is_osr: bool) -> String {
    format!("{:>7} {id:>5} {}", jit().created.elapsed().as_millis(), if is_osr { '%' } else { ' ' })
}

pub fn compiled(compilation: Compilation) {
    let options = options();
    if options.print_compilation || options.print_inlining {
        let Compilation { id, method, osr, osr_bci, nodes_final, code_bytes, .. } = &compilation;
        let at = osr_bci.map(|bci| format!(" @ {bci}")).unwrap_or_default();
        let outcome = match &compilation.failure {
            Some(failure) => format!("skipped: {failure}"),
            None => format!("{nodes_final} nodes, {code_bytes} bytes"),
        };
        let milliseconds = compilation.compile_ns as f64 / 1e6;
        let mut text = format!("{} {method}{at} ({outcome}, {milliseconds:.1} ms)\n", stamp(*id, *osr));
        if options.print_inlining {
            write_calls(&mut text, &compilation.sites, &compilation.calls_by_caller(), 0, 0);
        }
        print(format_args!("{text}"));
    }
    if options.record.is_some() {
        jit().record.lock().compilations.push(compilation);
    }
}

fn write_calls(text: &mut String, sites: &[Site], calls: &[Vec<usize>], caller: usize, depth: usize) {
    for &position in calls.get(caller).into_iter().flatten() {
        let Site { bci, callee, bytecode_size, decision, reason, measure, .. } = &sites[position];
        let verdict = match decision {
            Decision::Inlined => "inline",
            Decision::Intrinsic => "intrinsic",
            Decision::Refused => "failed to inline",
            Decision::Removed => "removed",
        };
        let measure = measure.as_ref().map(|measure| format!(" ({measure})")).unwrap_or_default();
        let indent = 18 + 2 * depth;
        _ = writeln!(text, "{:indent$}@ {bci:<4} {callee} ({bytecode_size} bytes)   {verdict}: {reason}{measure}", "");
        write_calls(text, sites, calls, position, depth + 1);
    }
}

pub fn retired(code: &OptimizedCode, why: &str) {
    if options().print_compilation {
        let stamp = stamp(code.id, code.target.osr_bci.is_some());
        print(format_args!("{stamp} {} made not entrant: {why}", describe(code.target)));
    }
    if options().record.is_some() {
        jit().record.lock().invalidations.push(Invalidation { compilation: code.id, reason: why.to_owned() });
    }
}

/// Records that a frame of `code` was replaced because of the instruction at `bci` of `method`.
pub fn deoptimized(code: &OptimizedCode, reason: &str, method: &Method, bci: u32) {
    if options().record.is_some() {
        jit().record.lock().deoptimizations.push(Deoptimization {
            method: name(code.target.method()),
            reason: reason.to_owned(),
            compilation: code.id,
            at_method: name(method),
            bci,
            line: method.line_at(bci),
        });
    }
}

fn is_compiled(pattern: &Pattern) -> bool {
    let matches = |method: &Method| pattern.matches(method.holder().name(), method.name(), method.descriptor());
    jit().installed.read().iter().any(|code| matches(code.target.method()))
}

/// Writes what the options asked to have at exit.
pub fn finish() {
    let options = options();
    for command in options.optimizer.unmatched_commands() {
        eprintln!("warning: CompileCommand={command} matched no method that was compiled or considered for inlining");
    }
    let patterns = [
        ("print-ir", &options.print_ir),
        ("print-asm", &options.print_assembly),
        ("record-graphs", &options.record_graphs),
    ];
    for (option, patterns) in patterns {
        for pattern in patterns.iter().filter(|pattern| !is_compiled(pattern)) {
            eprintln!("warning: --{option}={pattern} matched no method that was compiled on its own");
        }
    }
    let path = format!("/tmp/perf-{}.map", std::process::id());
    if options.dump_perf_map
        && let Err(error) = std::fs::write(&path, perf_map())
    {
        eprintln!("warning: cannot write {path}: {error}");
    }
}

/// One line for each piece of code, as `perf` reads them: start and size in hexadecimal, and a name.
fn perf_map() -> String {
    let mut map = String::new();
    let mut add = |start: u32, size: u32, name: Arguments<'_>| _ = writeln!(map, "{start:x} {size:x} {name}");
    for &helper in sunda_abi::Helper::VARIANTS {
        add(helper.stub(), 2 * sunda_abi::Helper::STUB_BYTES, format_args!("{helper:?} [stub]"));
    }
    add(vm().baseline_stubs.start(), SharedStubs::MAX_BYTES, format_args!("calls, casts and allocation [baseline]"));
    for code in jit().installed.read().iter() {
        add(code.address, code.size, format_args!("{} [optimized {}]", describe(code.target), code.id));
    }
    for method in vm().classes.lock().iter().flat_map(|class| &class.methods) {
        for code in method.baseline.get().into_iter().flat_map(|baseline| baseline.all_code()) {
            add(code.address, code.size, format_args!("{} [baseline]", name(method)));
        }
    }
    map
}
