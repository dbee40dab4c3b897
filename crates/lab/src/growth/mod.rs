//! `sunda growth`: how a compilation's graph grew, by step, by callee or by kind of node.

mod budget;
mod files;
mod shares;
mod steps;

use std::cmp::Reverse;
use std::collections::HashSet;

use sunda_record::Decision;

use self::budget::bar;
pub use self::budget::{charges, first_refusal, verdict};
use self::files::save;
use self::shares::callees;
pub use self::shares::{callee_table, kind_table};
pub use self::steps::step_table;
use self::steps::{phase_table, steps};
use crate::Result;
use crate::arguments::{By, Common, Growth};
use crate::document::{Document, Table};
use crate::report::Opening;
use crate::selection::{self, Chosen};
use crate::session::{Run, Session};
use crate::tree::Tree;
use crate::wording::{self, count};

/// The rows that the variants' tables share, and the fewest that one has.
const SCREEN_ROWS: usize = 16;
const LEAST_ROWS: usize = 6;
/// A compilation with less than this part of the hottest's samples hardly ran.
const HOT_FRACTION: f64 = 0.1;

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

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use sunda_record::Compilation;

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
}
