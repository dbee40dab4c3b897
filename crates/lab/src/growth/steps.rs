//! The size of a graph after each inline and each phase.

use serde::Serialize;
use sunda_record::{Compilation, Step};

use super::budget::{bar, first_refusal};
use crate::document::{Table, grouped};
use crate::selection::Chosen;
use crate::tree::Tree;
use crate::wording::{self, count, short};

/// What follows the optimizer's last phase.
const CODE_GENERATION: &str = "generate code";

/// One inline, refusal or phase.
#[derive(Serialize)]
pub(super) struct StepRow {
    step: usize,
    phase: String,
    event: &'static str,
    callee: Option<String>,
    nodes_created: u64,
    nodes_live: u64,
    budget_spent: u64,
    node_budget: Option<u64>,
    elapsed_ns: u64,
    /// For a phase, how long it took.
    phase_ns: Option<u64>,
}

pub(super) fn steps(compilation: &Compilation) -> Vec<StepRow> {
    let tree = Tree::of(compilation);
    let generated = compilation.steps.last().filter(|_| compilation.failure.is_none()).map(|last| Step {
        phase: CODE_GENERATION.into(),
        elapsed_ns: compilation.compile_ns,
        ..last.clone()
    });
    let mut phase_start = 0;
    let row = |(position, step): (usize, &Step)| StepRow {
        step: position,
        phase: step.phase.clone(),
        event: if step.over_budget { "refusal" } else { step.site.map_or("phase", |_| "inline") },
        callee: step.site.map(|site| tree.method(site).into()),
        nodes_created: step.nodes_created,
        nodes_live: step.nodes_live,
        budget_spent: step.budget_spent,
        node_budget: compilation.node_budget,
        elapsed_ns: step.elapsed_ns,
        phase_ns: step
            .site
            .is_none()
            .then(|| step.elapsed_ns.saturating_sub(std::mem::replace(&mut phase_start, step.elapsed_ns))),
    };
    compilation.steps.iter().chain(&generated).enumerate().map(row).collect()
}

/// Every phase, the first refusal, and at most `inlines` others: the outermost inlines, evenly spaced.
pub fn step_table(compilation: &Compilation, inlines: usize) -> Table {
    let (tree, first_refusal) = (Tree::of(compilation), first_refusal(compilation));
    let depth = |step: &Step| tree.depth.get(step.site? as usize).copied().filter(|_| !step.over_budget);
    let mut depths: Vec<usize> = compilation.steps.iter().filter_map(depth).collect();
    depths.sort_unstable();
    let deepest = depths.get(inlines).copied().unwrap_or(usize::MAX);
    let is_outer = |&position: &usize| depth(&compilation.steps[position]).is_some_and(|depth| depth <= deepest);
    let outer: Vec<usize> = (0..compilation.steps.len()).filter(is_outer).collect();
    let sampled: Vec<usize> =
        outer.iter().copied().step_by(outer.len().div_ceil(inlines.max(1)).max(1)).take(inlines).collect();

    let is_landmark = |row: &StepRow| row.callee.is_none() || Some(row.step) == first_refusal;
    let is_shown =
        |row: &StepRow| inlines == usize::MAX || is_landmark(row) || sampled.binary_search(&row.step).is_ok();
    let row = |row: StepRow| {
        let what = match &row.callee {
            None => format!("phase: {}", row.phase),
            Some(callee) if Some(row.step) == first_refusal => format!("> FIRST REFUSAL {}", short(callee)),
            Some(callee) => format!("  {} {}", row.event, short(callee)),
        };
        [
            count(row.step),
            what,
            count(row.nodes_created),
            count(row.nodes_live),
            row.phase_ns.map(|time| wording::time(time as f64)).unwrap_or_default(),
            row.node_budget.map(|_| count(row.budget_spent)).unwrap_or_default(),
            row.node_budget.map(|budget| bar(row.budget_spent, budget)).unwrap_or_default(),
        ]
    };
    let budget = format!("of a budget of {}", count(compilation.node_budget.unwrap_or_default()));
    let columns = [">step", "", ">created", ">live", ">time", ">charged", &budget];
    Table::new(columns).with_rows(steps(compilation).into_iter().filter(is_shown).map(row))
}

/// A column for each variant. Variants need different numbers of rounds, so the runs of one phase share a row,
/// which has the most nodes that any left.
pub(super) fn phase_table(variants: &[Chosen<'_>]) -> Table {
    let phases = variants.iter().enumerate().flat_map(|(variant, chosen)| {
        steps(chosen.compilation).into_iter().filter(|row| row.phase_ns.is_some()).map(move |row| (variant, row))
    });
    let row = |runs: Vec<(usize, StepRow)>| {
        let cell = |variant: usize| {
            let own: Vec<&StepRow> = runs.iter().filter(|run| run.0 == variant).map(|run| &run.1).collect();
            let time = wording::time(own.iter().filter_map(|row| row.phase_ns).map(|time| time as f64).sum());
            let repeats = if own.len() > 1 { format!("×{}", own.len()) } else { String::new() };
            let most = own.iter().map(|row| row.nodes_live).max();
            most.map(|nodes| format!("{} {time:>8} {repeats:3}", count(nodes))).unwrap_or_default()
        };
        [runs[0].1.phase.clone()].into_iter().chain((0..variants.len()).map(cell)).collect::<Vec<_>>()
    };
    let columns = variants.iter().map(|chosen| format!(">{}    ", chosen.run.variant.label));
    let mut phases = grouped(phases, |(_, row)| row.phase.clone());
    phases.sort_by_key(|runs| runs[0].1.phase == CODE_GENERATION);
    Table::new(["phase".into()].into_iter().chain(columns)).with_rows(phases.into_iter().map(row))
}
