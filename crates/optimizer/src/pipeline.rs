//! The phases of a compilation, and the one wrapper that schedules, checks and records each.

use sunda_ir::{Graph, NodeId, NodeMap, Schedule};

use crate::builder::Builder;
use crate::context::Context;
use crate::loops::{Hoist, Selects, Widen};
use crate::lower::Lower;
use crate::recorder::Recorder;
use crate::rewrite::{Pass, Simplify, rewrite};
use crate::{Bailout, Compiled, Options, Request, Vm, escape, parse};

/// The most rounds of inlining in one compilation.
const MOST_ROUNDS: u32 = 16;
/// The most times that escape analysis and inlining take turns.
const MOST_ESCAPE_ANALYSES: u32 = 4;

/// Compiles a method to a scheduled graph. Inlining recurses, so the thread needs several megabytes of stack.
pub fn compile(vm: &dyn Vm, request: &Request, options: &Options) -> Result<Compiled, Bailout> {
    let mut pipeline = Pipeline::parse(vm, request, options)?;
    for _ in 0..MOST_ESCAPE_ANALYSES {
        pipeline.inline()?;
        // The fields of removed objects may show the targets of more calls.
        if !escape::run(&mut pipeline)? || !pipeline.b.cx.inliner.has_news() {
            break;
        }
        pipeline.inline_round()?;
        if !pipeline.b.cx.inliner.has_progressed() {
            break;
        }
    }
    pipeline.b.cx.inliner.finish();
    pipeline.optimize_loops()?;
    pipeline.run("lower", &mut Lower)?;
    Ok(pipeline.finish())
}

pub(crate) struct Pipeline<'vm> {
    pub b: Builder<'vm>,
    pub graph: Graph,
    pub schedule: Schedule,
    pub recorder: Recorder,
}

impl<'vm> Pipeline<'vm> {
    fn parse(vm: &'vm dyn Vm, request: &Request, options: &'vm Options) -> Result<Pipeline<'vm>, Bailout> {
        let info = vm.method(request.method);
        let mut cx = Context::new(vm, *request, options);
        if info.code().is_none() {
            return Err(Bailout::NoCode);
        } else if !options.may_compile(&info) {
            return Err(Bailout::Excluded);
        } else if !cx.shape(request.method).has_balanced_monitors {
            return Err(Bailout::UnbalancedMonitors);
        }
        let graph = parse::empty_graph(&info, request);
        let (schedule, recorder) = (Schedule::of(&graph), Recorder::new(request.detail));
        let mut pipeline = Pipeline { b: Builder::new(cx, graph.successor()), graph, schedule, recorder };
        parse::root(&mut pipeline.b);
        pipeline.accept("parse", None)?;
        Ok(pipeline)
    }

    /// Runs rounds of inlining for as long as each uncovers more.
    fn inline(&mut self) -> Result<(), Bailout> {
        while self.b.cx.inliner.growth.round < MOST_ROUNDS && self.b.cx.inliner.wants_round(&self.schedule) {
            self.inline_round()?;
        }
        Ok(())
    }

    fn inline_round(&mut self) -> Result<(), Bailout> {
        self.b.cx.inliner.begin_round(&self.graph, &self.schedule);
        self.run("inline", &mut Simplify)
    }

    fn optimize_loops(&mut self) -> Result<(), Bailout> {
        if self.b.cx.options.hoist_checks && !self.schedule.loops.is_empty() {
            self.run("hoist", &mut Hoist::default())?;
        }
        if self.b.cx.options.selects
            && let Some(mut selects) = Selects::for_graph(&self.graph, &self.schedule)
        {
            self.run("select", &mut selects)?;
        }
        if Widen::has_work(&self.graph, &self.schedule) {
            self.run("widen", &mut Widen)?;
        }
        Ok(())
    }

    /// Runs a phase that copies the graph.
    pub fn run(&mut self, phase: &'static str, pass: &mut dyn Pass) -> Result<(), Bailout> {
        let copies = rewrite(&mut self.b, &self.graph, &self.schedule, pass);
        self.accept(phase, Some(&copies))
    }

    /// Makes the builder's graph the current one. `copies` says what each node of the last one became.
    pub fn accept(&mut self, phase: &'static str, copies: Option<&NodeMap<NodeId>>) -> Result<(), Bailout> {
        self.b.cx.bailout.take().map_or(Ok(()), Err)?;
        self.b.cx.inliner.end_phase(&self.b.graph);
        let graph = self.b.restart(self.b.graph.successor());
        let schedule = Schedule::of(&graph);
        if self.b.cx.options.verify_graphs {
            let broken = |error: sunda_ir::CheckError| Bailout::BrokenGraph { phase, problem: error.to_string() };
            sunda_ir::check(&graph, &schedule).map_err(broken)?;
        }
        let ancestry = copies.map(|copies| (&self.schedule.live[..], copies));
        self.recorder.phase(phase, &mut self.b.cx, &graph, &schedule, ancestry);
        (self.graph, self.schedule) = (graph, schedule);
        Ok(())
    }

    fn finish(self) -> Compiled {
        let Pipeline { b, graph, schedule, recorder } = self;
        let record = recorder.finish(&b.cx, &graph, &schedule);
        Compiled {
            graph,
            schedule,
            assumptions: b.cx.assumptions,
            profile_requests: b.cx.inliner.profile_requests,
            has_cut_corners: b.cx.inliner.has_cut_corners.get(),
            record,
        }
    }
}
