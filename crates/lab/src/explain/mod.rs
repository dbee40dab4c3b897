//! `sunda explain`: what the hottest compilations inlined, allocated and deoptimized, and why.

mod calls;
pub mod findings;

use serde_json::{Value, json};
use sunda_record::{Decision, Fate, Site};

use crate::arguments::{Common, Explain};
use crate::document::{Document, Table};
use crate::report::Opening;
use crate::selection::{self, Chosen};
use crate::session::{Run, Session};
use crate::tree::Tree;
use crate::wording::{self, count};
use crate::{Result, write_json};

/// Unless more are asked for: the compilations that are listed, and those of them that are shown in full.
const LISTED: usize = 5;
const DETAILED: usize = 2;
/// The rows that the trees of those share, and that their tables of each other kind do.
const TREE_ROWS: usize = 14;
const TABLE_ROWS: usize = 5;

pub fn run(session: &Session, Explain { common }: &Explain) -> Result<Document> {
    let runs = session.runs(Vec::new())?;
    let listed: Vec<Chosen<'_>> = runs.iter().flat_map(|run| list(run, common)).collect();
    selection::require(&listed, &runs, common.method.as_ref())?;
    if let Some(path) = &common.json {
        write_json(path, &listed.iter().map(|&chosen| to_json(chosen)).collect::<Vec<Value>>())?;
    }
    let (mut document, mut opening) = (Document::default(), Opening::named("Hottest"));
    for run in &runs {
        add_overview(&mut opening.document, run, common);
        describe(&mut document, run, common);
    }
    session.write_views(&listed, &opening)?;
    Ok(document)
}

/// The hottest compilations. A run that was too short to sample still has one.
fn list<'a>(run: &'a Run, common: &Common) -> Vec<Chosen<'a>> {
    let ranked = selection::ranked(run, common.method.as_ref()).into_iter();
    let is_asked_for = common.method.is_some() || common.top.is_some();
    let candidates = ranked.take(common.top.map_or(LISTED, usize::from)).enumerate();
    candidates.take_while(|(rank, it)| *rank == 0 || is_asked_for || it.compilation.heat > 0).map(|it| it.1).collect()
}

/// The first, and another method's if it is at least half as hot. A method's compilations mostly decide alike.
fn detailed<'a>(listed: &[Chosen<'a>]) -> Vec<Chosen<'a>> {
    let Some((first, others)) = listed.split_first() else { return Vec::new() };
    let is_rival = |it: &&Chosen<'_>| {
        it.compilation.method != first.compilation.method && it.weight() >= first.weight().div_ceil(2)
    };
    [first].into_iter().chain(others.iter().filter(is_rival)).take(DETAILED).copied().collect()
}

fn add_overview(document: &mut Document, run: &Run, common: &Common) {
    let (listed, record) = (list(run, common), &run.record);
    if let [first, _, ..] = listed[..] {
        let names = facts(first).map(|(name, _)| format!(">{name}"));
        let row = |&it: &Chosen<'_>| {
            let name = [it.compilation.id.to_string(), wording::without_packages(&wording::compiled(it.compilation))];
            name.into_iter().chain(facts(it).map(|(_, value)| value)).collect::<Vec<_>>()
        };
        let optimized = selection::ranked(run, None).iter().map(Chosen::share).sum();
        let heading = format!(
            "{} of {}; {} of {} fell in optimized code",
            listed.len(),
            wording::counted(record.compilations.len(), "compilation"),
            wording::percent(optimized),
            wording::counted(record.samples as usize, "sample"),
        );
        let columns = [">#".into(), "method".into()].into_iter().chain(names);
        document.table(heading, Table::new(columns).with_rows(listed.iter().map(row)));
    }
    if let Some(pattern) = &common.method {
        document.table(format!("Calls to {pattern}"), calls::incoming(run, pattern).limited(common.rows(TABLE_ROWS)));
    }
}

fn describe(document: &mut Document, run: &Run, common: &Common) {
    add_overview(document, run, common);
    let listed = list(run, common);
    let shown = if common.top.is_some() { listed } else { detailed(&listed) };
    let rows = |shared: usize| common.rows(shared.div_ceil(shown.len().min(DETAILED)));
    for &one in &shown {
        document.title(wording::compiled(one.compilation));
        document.line(summary(one));
        calls::add_tree(document, &Tree::of(one.compilation), common.method.as_ref(), rows(TREE_ROWS));
        findings::add(document, one, rows(TABLE_ROWS));
    }
}

/// A compilation's main figures, each with its name.
pub fn facts(chosen: Chosen<'_>) -> [(&'static str, String); 8] {
    let (it, tree) = (chosen.compilation, Tree::of(chosen.compilation));
    [
        ("samples", wording::percent(chosen.share())),
        ("in callees", wording::percent(chosen.callees_share())),
        ("inlined", count(tree.count(Decision::Inlined))),
        ("refused", count(tree.count(Decision::Refused))),
        ("objects kept", count(it.allocations.iter().filter(|allocation| allocation.fate == Fate::Kept).count())),
        ("nodes", count(it.nodes_final)),
        ("code", it.failure.as_ref().map_or(wording::bytes(it.code_bytes as f64), |_| "none".into())),
        ("compiling", wording::time(it.compile_ns as f64)),
    ]
}

/// One line of a compilation's totals.
pub fn summary(chosen: Chosen<'_>) -> String {
    let it = chosen.compilation;
    let share =
        if it.heat > 0 { format!("{} of samples", wording::percent(chosen.share())) } else { "not sampled".into() };
    let outcome = match &it.failure {
        Some(failure) => format!(", not installed: {failure}"),
        None => format!(" to {}", wording::bytes(it.code_bytes as f64)),
    };
    let [created, peak, left] = [it.nodes_created, it.nodes_peak, it.nodes_final].map(count);
    format!(
        "#{}, {share}; policy {}; nodes: {created} created, {peak} at the peak, {left} left; compiled in {}{outcome}",
        it.id,
        it.policy,
        wording::time(it.compile_ns as f64),
    )
}

fn to_json(chosen: Chosen<'_>) -> Value {
    let (it, tree) = (chosen.compilation, Tree::of(chosen.compilation));
    let refusal = |group: Vec<(usize, &Site)>| {
        let sites: Vec<usize> = group.iter().map(|(position, _)| *position).collect();
        json!({ "reason": group[0].1.reason, "forced": group[0].1.forced, "sites": sites })
    };
    json!({
        "id": it.id, "method": it.method, "osr_bci": it.osr_bci, "share": chosen.share(), "policy": it.policy,
        "failure": it.failure, "compile_ns": it.compile_ns, "code_bytes": it.code_bytes,
        "nodes_created": it.nodes_created, "nodes_peak": it.nodes_peak, "nodes_final": it.nodes_final,
        "sites": it.sites, "refusals": findings::refusals(&tree).into_iter().map(refusal).collect::<Vec<_>>(),
        "allocations": it.allocations, "deoptimizations": findings::deoptimizations(chosen),
        "invalidations": findings::invalidations(chosen),
    })
}

#[cfg(test)]
mod tests {
    use expect_test::expect;
    use sunda_record::{Compilation, Pattern};

    use super::*;
    use crate::fixtures;

    fn text(run: &Run, common: &Common) -> String {
        let mut document = Document::default();
        describe(&mut document, run, common);
        document.to_text(Default::default())
    }

    #[test]
    fn the_hottest_is_shown_in_full_and_its_loop_only_listed() {
        let mut run = fixtures::run("default", fixtures::compilation());
        run.record.compilations.push(Compilation { id: 1, osr_bci: Some(7), heat: 6, ..fixtures::compilation() });
        expect![[r#"
            2 of 2 compilations; 80% of 20 samples fell in optimized code
              #  method                 samples  in callees  inlined  refused  objects kept  nodes   code  compiling
              2  Main::main                 50%          0%        2        2             1     55  640 B    9.00 µs
              1  Main::main, loop at 7      30%          0%        2        2             1     55  640 B    9.00 µs

            == app.Main::main
            #2, 50% of samples; policy priority; nodes: 110 created, 55 at the peak, 55 left; compiled in 9.00 µs to 640 B

            Calls: 2 inlined, 2 refused
              line  callee          frequency  nodes  decision   reason (value; limit) [guard]
                13  Shape::area           100     70  inlined    worth it [guarded: Square 75%]
                11    Math::abs           100     10  inlined    worth it
                19    Shape::scale        100         REFUSED    over the node budget (120; NodeBudget 100)
                17  Main::log            0.50         OVERRULED  forced, but over the node budget (120; NodeBudget 100)

            Refusals
              calls  reason                                                  frequency  the busiest
                  1  over the node budget (120; NodeBudget 100)                    100  Shape::scale at Shape::area line 19
                  1  forced, but over the node budget (120; NodeBudget 100)       0.50  Main::log at Main::main line 17

            Allocations: 1 kept, 0 sunk, 1 removed
              fate     class   made at              frequency  why
              kept     Extent  Shape::area line 20        100  passed to Shape::scale at line 19, not inlined: over the node budget
              removed  Extent  Shape::area line 20        100

            Deoptimizations of this method
              compilation  frames  at                   cause
              #1                1  Shape::area line 21  an object had a class that the profile had not seen
              this one          0                       a class was loaded"#]].assert_eq(&text(&run, &Common::default()));
    }

    #[test]
    fn a_method_that_was_only_called_leads_to_its_callers() {
        let common = Common { method: Some(Pattern::new("scale")), ..Common::default() };
        let text = text(&fixtures::run("default", fixtures::compilation()), &common);
        expect![[r#"
            Calls to scale
              callee        from                 in #  decision  reason (value; limit) [guard]
              Shape::scale  Shape::area line 19     2  REFUSED   over the node budget (120; NodeBudget 100)

            == app.Main::main
            #2, 50% of samples; policy priority; nodes: 110 created, 55 at the peak, 55 left; compiled in 9.00 µs to 640 B

            Calls: 2 inlined, 2 refused (×N alike, +N beneath; --all shows each)
              line  callee          frequency  nodes  decision  reason (value; limit) [guard]
                13  Shape::area           100     70  inlined   worth it [guarded: Square 75%]
                19    Shape::scale        100         REFUSED   over the node budget (120; NodeBudget 100)"#]].assert_eq(text.split("\n\nRefusals").next().unwrap());
    }
}
