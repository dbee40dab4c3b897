//! One compilation, from request to installed code.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use sunda_codegen::{Backend, CodeSpace, CodegenError, Installer};
use sunda_ir::{MethodId, ProfileId};
use sunda_optimizer::{Bailout, Detail, Request, VmNames};
use sunda_record::{CodeSpan, Compilation, Pattern};

use super::code::OptimizedCode;
use super::tiering::{self, Target};
use super::view::View;
use super::{jit, log, options};
use crate::class::Method;
use crate::thread::Thread;
use crate::{output, vm};

/// Beyond either of these, a method's first compilation is hurried.
const LEISURELY_TIME: Duration = Duration::from_millis(200);
const LEISURELY_BACKLOG: usize = 6;

/// Why a compilation installed nothing.
#[derive(Debug, thiserror::Error)]
enum Setback {
    #[error("{0}")]
    Bailout(#[from] Bailout),
    #[error("{0}")]
    Codegen(#[from] CodegenError),
    #[error("internal error: {0}")]
    Panic(String),
    #[error("waiting for calling-context profiles")]
    NeedsContexts,
    #[error("an assumption failed while it was compiled")]
    Outdated,
    #[error("the code heap is full")]
    NoRoom,
}

impl Setback {
    /// Whether it shows a bug in Sunda.
    fn is_fault(&self) -> bool {
        use Setback::{Codegen, Panic};
        matches!(self, Panic(_) | Setback::Bailout(Bailout::BrokenGraph { .. }) | Codegen(CodegenError::Cranelift(_)))
    }
}

struct RuntimeCodeSpace;

impl CodeSpace for RuntimeCodeSpace {
    fn reserve(&self, bytes: usize) -> Option<u32> {
        vm().code.try_allocate(bytes)
    }

    fn writable(&self, address: u32) -> *mut u8 {
        vm().code.writable(address)
    }
}

pub struct Compiler {
    /// Made on first use.
    tools: Option<(Backend, Installer)>,
    compilations: u32,
    time_spent: Duration,
}

pub fn is_chosen(patterns: &[Pattern], method: &Method) -> bool {
    patterns.iter().any(|pattern| pattern.matches(method.holder().name(), method.name(), method.descriptor()))
}

impl Compiler {
    pub fn new() -> Compiler {
        Compiler { tools: None, compilations: 0, time_spent: Duration::ZERO }
    }

    /// Whether methods are waiting, or the program is large enough that they will be.
    fn is_pressed(&self) -> bool {
        self.time_spent > LEISURELY_TIME || jit().queue.targets().len() > LEISURELY_BACKLOG
    }

    /// Returns false if the target is not worth trying again. A fault in the compiler costs only this compilation.
    pub fn compile(&mut self, target: Target) -> bool {
        let started = Instant::now();
        self.compilations += 1;
        let mut record = Compilation::default();
        let result = catch_unwind(AssertUnwindSafe(|| self.attempt(target, &mut record))).unwrap_or_else(|panic| {
            Thread::current().become_safe();
            self.tools = None;
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Setback::Panic(text.unwrap_or("a panic").to_owned()))
        });
        if let Some(fault) = result.as_ref().err().filter(|setback| setback.is_fault()) {
            eprintln!("warning: {} stays in baseline code: {fault}", log::describe(target));
        }
        self.time_spent += started.elapsed();
        let record = Compilation {
            id: self.compilations,
            method: log::name(target.method()),
            osr: target.osr_bci.is_some(),
            osr_bci: target.osr_bci,
            compile_ns: started.elapsed().as_nanos() as u64,
            failure: result.as_ref().err().map(Setback::to_string),
            ..record
        };
        if !matches!(result, Err(Setback::Bailout(Bailout::Excluded | Bailout::NoCode))) {
            log::compiled(record);
        }
        matches!(result, Ok(()) | Err(Setback::NeedsContexts | Setback::Outdated))
    }

    fn attempt(&mut self, target: Target, record: &mut Compilation) -> Result<(), Setback> {
        let (options, method, mut view) = (options(), target.method(), View::default());
        if !Thread::current().running(|| vm().unloading.make_room()) {
            return Err(Setback::NoRoom);
        }
        view.with_heap(|constants| target.profile.path().iter().for_each(|it| constants.keep(it.method().holder())));
        view.classes_in_locals = tiering::classes_in_locals(method);
        let detail = match options.record {
            Some(_) if is_chosen(&options.record_graphs, method) => Detail::Graphs,
            None if !options.print_inlining => Detail::Totals,
            _ => Detail::Decisions,
        };
        let (speculate, may_request_profiles) = tiering::permissions(target);
        let request = Request {
            method: MethodId(method.address()),
            profile: Some(ProfileId(target.profile.0)),
            osr_bci: target.osr_bci,
            speculate,
            hurried: self.is_pressed() && tiering::may_hurry(target),
            may_request_profiles,
            detail,
        };
        let mut compiled = sunda_optimizer::compile(&view, &request, &options.optimizer)?;
        assert!(!options.stress_panics || self.compilations.is_multiple_of(2), "--stress=panic asks for this");
        *record = compiled.record;
        if tiering::split(target, &compiled.profile_requests) {
            return Err(Setback::NeedsContexts);
        }
        // The graph was left unfinished for contexts that will not come.
        if !compiled.profile_requests.is_empty() {
            let request = Request { may_request_profiles: false, ..request };
            compiled = sunda_optimizer::compile(&view, &request, &options.optimizer)?;
            *record = compiled.record;
        }
        let title = || format!("; compilation {}: {}", self.compilations, log::describe(target));
        if is_chosen(&options.print_ir, method) {
            let text = sunda_ir::print(&compiled.graph, &compiled.schedule, &VmNames(&view), false);
            output::print(format_args!("{}\n{text}", title()));
        }

        let (backend, installer) = match &mut self.tools {
            Some(tools) => tools,
            None => {
                let backend = Backend::new(options.optimizer.verify_graphs)?;
                let installer = backend.installer(Arc::new(RuntimeCodeSpace))?;
                self.tools.insert((backend, installer))
            }
        };
        let prints_assembly = is_chosen(&options.print_assembly, method);
        let listing = prints_assembly || detail == Detail::Graphs;
        let code = backend.compile(&compiled.graph, &compiled.schedule, &view, listing)?;
        let address = installer.install(&code)?;
        if let Some(assembly) = code.assembly.filter(|_| prints_assembly) {
            output::print(format_args!("{} at {address:#x}\n{assembly}", title()));
        }
        let size = code.bytes.len() as u32;
        record.code_bytes = size.into();
        if let Some(listing) = code.listing.filter(|_| detail == Detail::Graphs) {
            let spans = listing.spans.into_iter();
            record.code_spans =
                spans.map(|(at, node)| CodeSpan { start: at.start, end: at.end, node: node.0 }).collect();
            (record.cranelift_ir, record.machine_code) = (Some(listing.cranelift_ir), Some(code.bytes));
        }

        let (retired, invalid) = Default::default();
        let id = self.compilations;
        let (metadata, checks_liveness) = (code.metadata, view.checks_liveness.get());
        view.with_heap(|constants| {
            let needs = constants.take_needs();
            let code = OptimizedCode {
                id,
                target,
                address,
                size,
                metadata,
                needs,
                checks_liveness,
                is_hurried: compiled.has_cut_corners,
                retired,
                invalid,
            };
            let code = code.publish();
            let mut assumptions = jit().assumptions.lock();
            if !assumptions.add(code, &compiled.assumptions, constants) {
                code.retired.store(true, Ordering::Relaxed);
                return Err(Setback::Outdated);
            }
            tiering::activate(code);
            Ok(())
        })
    }
}
