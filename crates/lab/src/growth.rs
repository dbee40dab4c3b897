//! `sunda growth`: how a compilation's graph grew, by step, by callee or by kind of node.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde::Serialize;
use sunda_record::{Compilation, Decision, Step};

use crate::arguments::{By, Common, Growth};
use crate::document::{Document, Table, grouped};
use crate::report::Opening;
use crate::selection::{self, Chosen};
use crate::session::{Run, Session};
use crate::tree::Tree;
use crate::wording::{self, count, short};
use crate::{Error, Result, write_file, write_json};

/// The rows that the variants' tables share, and the fewest that one has.
const SCREEN_ROWS: usize = 16;
const LEAST_ROWS: usize = 6;
/// The cells of a bar that shows a full budget, and the most that it may have.
const BUDGET_CELLS: u64 = 16;
const MOST_CELLS: u64 = 24;
/// A compilation with less than this part of the hottest's samples hardly ran.
const HOT_FRACTION: f64 = 0.1;
/// What follows the optimizer's last phase.
const CODE_GENERATION: &str = "generate code";

pub fn run(session: &Session, flags: &Growth) -> Result<Document> {
    let (runs, common) = (session.runs(flags.variants.expand())?, &flags.common);
    let targets = targets(&runs, common);
    let chosen = targets.concat();
    selection::require(&chosen, &runs, common.method.as_ref())?;
    match flags.by {
        By::Step => save(flags, &chosen, steps)?,
        By::Callee => save(flags, &chosen, callees)?,
        By::Kind => save(flags, &chosen, |compilation| compilation.kinds.clone())?,
    }
    session.write_views(&chosen, &Opening::default())?;
    let mut document = Document::default();
    targets.iter().for_each(|variants| describe(&mut document, variants, flags.by, common));
    for run in runs.iter().filter(|&run| !chosen.iter().any(|chosen| std::ptr::eq(chosen.run, run))) {
        document.remark(format!("Under {}, this was not compiled on its own.", run.variant.label));
    }
    Ok(document)
}

/// The compilations to show, each with its counterparts in the other runs. The hottest code is often a small callee
/// that was refused, so these are the largest of the methods that ran. A whole method speaks for its loops, whose
/// compilations depend on when they were entered.
fn targets<'a>(runs: &'a [Run], common: &Common) -> Vec<Vec<Chosen<'a>>> {
    let mut candidates: Vec<_> = runs.iter().flat_map(|run| selection::ranked(run, common.method.as_ref())).collect();
    let hottest = candidates.iter().map(Chosen::share).fold(0.0, f64::max);
    let is_hot = |it: &&Chosen<'_>| it.share() >= hottest * HOT_FRACTION;
    let hot: HashSet<&str> = candidates.iter().filter(is_hot).map(|it| &*it.compilation.method).collect();
    candidates.sort_by_key(|Chosen { compilation: it, .. }| {
        Reverse((it.failure.is_none(), hot.contains(&*it.method), !it.osr, it.nodes_created))
    });
    let in_each_run = |candidate: &Chosen<'a>| -> Vec<Chosen<'a>> {
        let found = |run: &'a Run| {
            Some(Chosen { run, compilation: selection::counterpart(&run.record, candidate.compilation)? })
        };
        runs.iter().filter_map(found).collect()
    };
    let (wanted, mut targets) = (common.top.map_or(1, usize::from), Vec::<Vec<Chosen<'a>>>::new());
    // A method that every run compiled goes before any that some did not.
    for least in [runs.len(), 1] {
        for candidate in &candidates {
            let is_known =
                targets.iter().flatten().any(|it| selection::is_same_method(it.compilation, candidate.compilation));
            if targets.len() < wanted && !is_known {
                targets.extend(Some(in_each_run(candidate)).filter(|found| found.len() >= least));
            }
        }
    }
    targets
}

fn describe(document: &mut Document, variants: &[Chosen<'_>], by: By, common: &Common) {
    let rows = common.rows((SCREEN_ROWS / variants.len()).max(LEAST_ROWS));
    document.title(wording::compiled(variants[0].compilation));
    match variants {
        [only] => document.line(crate::explain::summary(*only)),
        _ => document.table("Totals", totals_table(variants)),
    }
    if by == By::Step && variants.len() > 1 && !common.all {
        document.table("Live nodes after each phase, and its time (--all shows each inline)", phase_table(variants));
        document.remark("The budget");
        for Chosen { run, compilation } in variants {
            document.line(format!("  {}: {}", run.variant.label, verdict(compilation)));
        }
        return charges(variants).into_iter().for_each(|text| document.line(format!("  {text}")));
    }
    for chosen in variants {
        let (compilation, label) = (chosen.compilation, &chosen.run.variant.label);
        let (heading, table) = match by {
            By::Step => ("Nodes after each step", step_table(compilation, rows)),
            By::Callee => ("Nodes by callee", callee_table(compilation).limited(rows)),
            By::Kind => ("Nodes by kind", kind_table(compilation).limited(rows)),
        };
        document.table(if variants.len() > 1 { format!("{heading}: {label}") } else { heading.into() }, table);
        if by == By::Step {
            let notes = [verdict(compilation)].into_iter().chain(charges(&[*chosen]));
            notes.for_each(|text| document.line(format!("  {text}")));
        }
    }
}

/// What each of the policies holds against its budget, which is seldom the number of live nodes.
pub fn charges(variants: &[Chosen<'_>]) -> Vec<String> {
    let describe = |same: Vec<&Chosen<'_>>| {
        let policy = &*same[0].compilation.policy;
        let charged = match policy {
            "c2" => "every node ever created, and for each inline the scaffolding that C2 would have made",
            "priority" => "the live nodes of callees that are neither trivial nor forced",
            _ => return None,
        };
        Some(format!("{policy} charges {charged}."))
    };
    grouped(variants, |&it| &it.compilation.policy).into_iter().filter_map(describe).collect()
}

/// The position among the steps of the first refusal for want of budget.
pub fn first_refusal(compilation: &Compilation) -> Option<usize> {
    compilation.steps.iter().position(|step| step.over_budget)
}

/// Whether the budget ran out, and where.
pub fn verdict(compilation: &Compilation) -> String {
    let tree = Tree::of(compilation);
    let is_still_refused = |&site: &usize| tree.sites.get(site).is_some_and(|site| site.decision == Decision::Refused);
    let refusals = compilation.steps.iter().filter(|step| step.over_budget);
    let refused: Vec<usize> = refusals.filter_map(|step| Some(step.site? as usize)).filter(is_still_refused).collect();
    match refused.first().map(|&first| (first, &tree.sites[first])) {
        None => "No call was refused for want of budget.".into(),
        Some((first, site)) => format!(
            "{} refused for want of budget, first {} at {}.",
            wording::counted(refused.len(), "call"),
            short(&site.callee),
            tree.place(first),
        ),
    }
}

fn totals_table(variants: &[Chosen<'_>]) -> Table {
    let entries_differ = variants.iter().any(|it| it.compilation.osr_bci != variants[0].compilation.osr_bci);
    let row = |&Chosen { run, compilation: it }: &Chosen<'_>| {
        let spent = it.steps.iter().map(|step| step.budget_spent).max().unwrap_or(0);
        [
            run.variant.label.clone(),
            it.osr_bci.filter(|_| entries_differ).map(|bci| format!("loop at {bci}")).unwrap_or_default(),
            count(Tree::of(it).count(Decision::Inlined)),
            count(it.nodes_created),
            count(it.nodes_peak),
            count(it.nodes_final),
            wording::time(it.compile_ns as f64),
            wording::bytes(it.code_bytes as f64),
            it.node_budget.map(|budget| format!("{} of {}", count(spent), count(budget))).unwrap_or_default(),
            it.node_budget.map(|budget| bar(spent, budget)).unwrap_or_default(),
        ]
    };
    let columns =
        ["variant", "entry", ">inlined", ">created", ">peak", ">final", ">compiling", ">code", ">charged", ""];
    Table::new(columns).with_rows(variants.iter().map(row))
}

/// A column for each variant. Variants need different numbers of rounds, so the runs of one phase share a row,
/// which has the most nodes that any left.
fn phase_table(variants: &[Chosen<'_>]) -> Table {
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

/// One inline, refusal or phase.
#[derive(Serialize)]
struct StepRow {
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

fn steps(compilation: &Compilation) -> Vec<StepRow> {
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

/// `█████···|`, or `████████|██` past the budget.
fn bar(spent: u64, budget: u64) -> String {
    let cells = (spent.saturating_mul(BUDGET_CELLS).div_ceil(budget.max(1))).min(MOST_CELLS) as usize;
    let within = cells.min(BUDGET_CELLS as usize);
    format!("{:·<width$}|{}", "█".repeat(within), "█".repeat(cells - within), width = BUDGET_CELLS as usize)
}

/// The nodes that all the inlined copies of one method brought.
#[derive(Debug, PartialEq, Serialize)]
struct CalleeRow {
    callee: String,
    descriptor: String,
    inlines: usize,
    #[serde(rename = "self")]
    own: u64,
    /// With its callees' nodes. A copy inside another copy is counted once.
    inclusive: u64,
    surviving: u64,
}

fn callees(compilation: &Compilation) -> Vec<CalleeRow> {
    let tree = Tree::of(compilation);
    let method = |site: usize| (&tree.sites[site].callee, &tree.sites[site].descriptor);
    let is_outermost =
        |&site: &usize| site == 0 || tree.ancestry(site).skip(1).chain([0]).all(|above| method(above) != method(site));
    let row = |copies: Vec<usize>| CalleeRow {
        callee: method(copies[0]).0.clone(),
        descriptor: method(copies[0]).1.clone(),
        inlines: copies.len(),
        own: copies.iter().map(|&site| u64::from(tree.sites[site].nodes_added)).sum(),
        inclusive: copies.iter().copied().filter(is_outermost).map(|site| tree.inclusive[site]).sum(),
        surviving: copies.iter().map(|&site| u64::from(tree.sites[site].nodes_surviving)).sum(),
    };
    let inlined = (0..tree.sites.len()).filter(|&site| tree.sites[site].decision == Decision::Inlined);
    let mut rows: Vec<CalleeRow> = grouped(inlined, |&site| method(site)).into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse((row.own, row.inclusive)));
    rows
}

pub fn callee_table(compilation: &Compilation) -> Table {
    let row =
        |it: CalleeRow| [short(&it.callee), count(it.inlines), count(it.own), count(it.inclusive), count(it.surviving)];
    Table::new(["callee", ">copies", ">self", ">inclusive", ">surviving"])
        .with_rows(callees(compilation).into_iter().map(row))
}

pub fn kind_table(compilation: &Compilation) -> Table {
    let mut kinds = compilation.kinds.clone();
    kinds.sort_by_key(|kind| Reverse((kind.peak, kind.surviving)));
    let rows = kinds.into_iter().map(|kind| [kind.kind, count(kind.peak), count(kind.surviving)]);
    Table::new(["kind", ">at the peak", ">surviving"]).with_rows(rows)
}

/// The columns that say which compilation a row is of.
#[derive(Serialize)]
struct Owner<'a> {
    variant: &'a str,
    method: &'a str,
    osr_bci: Option<u32>,
}

/// Writes the JSON and the CSV, if they were asked for. They hold the same rows.
fn save<R: Serialize>(flags: &Growth, chosen: &[Chosen<'_>], rows_of: impl Fn(&Compilation) -> Vec<R>) -> Result<()> {
    #[derive(Serialize)]
    struct Series<'a, R> {
        #[serde(flatten)]
        owner: Owner<'a>,
        rows: Vec<R>,
    }
    let mut all = Vec::new();
    for Chosen { run, compilation } in chosen {
        let owner = Owner { variant: &run.variant.label, method: &compilation.method, osr_bci: compilation.osr_bci };
        all.push(Series { owner, rows: rows_of(compilation) });
    }
    if let Some(path) = &flags.common.json {
        write_json(path, &all)?;
    }
    if let Some(path) = &flags.csv {
        let rows = all.iter().flat_map(|series| series.rows.iter().map(|row| (&series.owner, row)));
        write_file(path, to_csv(rows).map_err(Error::file("write", path))?)?;
    }
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula, so such a cell gets the `'` that marks it as text.
fn to_csv(rows: impl Iterator<Item = impl Serialize>) -> csv::Result<Vec<u8>> {
    let (mut plain, mut marked) = (Vec::new(), Vec::new());
    let mut writer = csv::Writer::from_writer(&mut plain);
    rows.into_iter().try_for_each(|row| writer.serialize(row))?;
    drop(writer);
    let mark =
        |cell: &str| format!("{}{cell}", if cell.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" });
    let mut writer = csv::Writer::from_writer(&mut marked);
    for record in csv::ReaderBuilder::new().has_headers(false).from_reader(&plain[..]).records() {
        writer.write_record(record?.iter().map(mark))?;
    }
    drop(writer);
    Ok(marked)
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::fixtures;

    #[test]
    fn the_steps_show_the_budget_running_out() {
        let (run, mut document) = (fixtures::run("default", fixtures::compilation()), Document::default());
        describe(&mut document, &selection::ranked(&run, None), By::Step, &Common::default());
        expect![[r#"
            == app.Main::main
            #2, 50% of samples; policy priority; nodes: 110 created, 55 at the peak, 55 left; compiled in 9.00 µs to 640 B

            Nodes after each step
              step                                created  live     time  charged  of a budget of 100
                 0    inline Math::abs                 50    25                50  ████████········|
                 1  > FIRST REFUSAL Shape::scale       90    45                90  ███████████████·|
                 2    inline Shape::area              100    50               100  ████████████████|
                 4  phase: parse                      110    55  4.00 µs      110  ████████████████|██
                 5  phase: lower                      110    55  1.00 µs      110  ████████████████|██
                 6  phase: generate code              110    55  4.00 µs      110  ████████████████|██
              2 calls refused for want of budget, first Shape::scale at Shape::area line 19.
              priority charges the live nodes of callees that are neither trivial nor forced."#]].assert_eq(&document.to_text(Default::default()));
    }

    #[test]
    fn variants_are_set_side_by_side() {
        let mut roomy = Compilation { node_budget: Some(400), ..fixtures::compilation() };
        roomy.steps.retain(|step| !step.over_budget);
        let (runs, mut document) =
            ([fixtures::run("tight", fixtures::compilation()), fixtures::run("roomy", roomy)], Document::default());
        describe(&mut document, &targets(&runs, &Common::default())[0], By::Step, &Common::default());
        expect![[r#"
            == app.Main::main

            Totals
              variant  inlined  created  peak  final  compiling   code     charged
              tight          2      110    55     55    9.00 µs  640 B  110 of 100  ████████████████|██
              roomy          2      110    55     55    9.00 µs  640 B  110 of 400  █████···········|

            Live nodes after each phase, and its time (--all shows each inline)
              phase                tight            roomy
              parse          55  4.00 µs      55  4.00 µs
              lower          55  1.00 µs      55  1.00 µs
              generate code  55  4.00 µs      55  4.00 µs

            The budget
              tight: 2 calls refused for want of budget, first Shape::scale at Shape::area line 19.
              roomy: No call was refused for want of budget.
              priority charges the live nodes of callees that are neither trivial nor forced."#]]
        .assert_eq(&document.to_text(Default::default()));
    }

    #[test]
    fn a_recursive_copy_counts_once_towards_inclusive_nodes() {
        let mut compilation = fixtures::compilation();
        compilation.sites[2].callee = compilation.sites[1].callee.clone();
        let row = callees(&compilation).into_iter().find(|row| row.callee == "app.Shape::area").unwrap();
        assert_eq!((row.inlines, row.own, row.inclusive, row.surviving), (2, 70, 70, 35));
    }

    #[test]
    fn the_largest_compilation_that_every_run_has_is_chosen() {
        let sized = |method: &str, nodes_created| Compilation {
            method: method.into(),
            nodes_created,
            ..fixtures::compilation()
        };
        let mut runs = [fixtures::run("a", sized("A::small", 5)), fixtures::run("b", sized("A::small", 6))];
        runs[0].record.compilations.push(sized("A::large", 900));
        let names = |runs| targets(runs, &Common::default())[0].iter().map(Chosen::title).collect::<Vec<_>>();
        assert_eq!(names(&runs), ["A::small (a)", "A::small (b)"]);
        assert_eq!(names(&runs[..1]), ["A::large (a)"]);
    }

    #[test]
    fn no_cell_is_a_formula() {
        let owner = Owner { variant: "-Xint", method: "=1+1,\"x\"::y", osr_bci: Some(3) };
        let text = String::from_utf8(to_csv([owner].into_iter()).unwrap()).unwrap();
        assert_eq!(text, "variant,method,osr_bci\n'-Xint,\"'=1+1,\"\"x\"\"::y\",3\n");
    }
}
