//! `sunda explain`: what the hottest compilations inlined, allocated and deoptimized, and why.

use std::cmp::Reverse;

use serde_json::{Value, json};
use sunda_record::{Allocation, Decision, Deoptimization, Fate, Site};

use crate::arguments::{Common, Explain};
use crate::document::{Document, Table, grouped};
use crate::selection::{self, Chosen};
use crate::session::Session;
use crate::tree::Tree;
use crate::wording::{self, count, counted, short};
use crate::{Result, write_json};

/// How many compilations are shown, and how many rows their trees share, unless more are asked for.
const COMPILATIONS: usize = 3;
const TREE_ROWS: usize = 18;
/// The rows of each other table.
const TABLE_ROWS: usize = 5;
/// How much more a refusal, and a call into the program's own code, deserve a row than other calls that run as often.
const REFUSAL_INTEREST: f32 = 4.0;
const OWN_CODE_INTEREST: f32 = 8.0;

pub fn run(session: &Session, Explain { common }: &Explain) -> Result<Document> {
    let (runs, pattern) = (session.runs(Vec::new())?, common.method.as_ref());
    let hottest = |run| selection::hottest(run, pattern, common.top, COMPILATIONS);
    let chosen: Vec<Chosen<'_>> = runs.iter().flat_map(hottest).collect();
    selection::require(&chosen, &runs, pattern)?;
    if let Some(path) = &common.json {
        write_json(path, &chosen.iter().map(|&chosen| to_json(chosen)).collect::<Vec<Value>>())?;
    }
    session.write_views(&chosen, None)?;
    Ok(describe(&chosen, common))
}

fn describe(chosen: &[Chosen<'_>], common: &Common) -> Document {
    let mut document = Document::default();
    for &one in chosen {
        let tree = Tree::of(one.compilation);
        document.title(wording::compiled(one.compilation));
        document.line(summary(one));
        let shown = interesting(&tree, common.rows(TREE_ROWS.div_ceil(chosen.len().min(2))));
        let (inlined, refused) = (tree.count(Decision::Inlined), tree.count(Decision::Refused));
        let calls = tree.calls().count();
        let part =
            if shown.len() < calls { format!("; {} shown, --all shows the rest", shown.len()) } else { "".into() };
        let heading = format!("Calls: {} inlined, {} refused{part}", count(inlined), count(refused));
        document.table(heading, tree_table(&tree, &shown));
        add_findings(&mut document, one, common.rows(TABLE_ROWS));
    }
    document
}

/// One line of a compilation's totals.
pub fn summary(chosen: Chosen<'_>) -> String {
    let compilation = chosen.compilation;
    let outcome = match &compilation.failure {
        Some(failure) => format!("not installed: {failure}"),
        None => format!("{} of code", wording::bytes(compilation.code_bytes as f64)),
    };
    format!(
        "{} of samples; policy {}; compiled in {}; nodes: {} created, {} at the peak, {} left; {outcome}",
        wording::percent(chosen.share()),
        compilation.policy,
        wording::time(compilation.compile_ns as f64),
        count(compilation.nodes_created),
        count(compilation.nodes_peak),
        count(compilation.nodes_final),
    )
}

/// Adds the refusals, allocations and deoptimizations.
pub fn add_findings(document: &mut Document, chosen: Chosen<'_>, rows: usize) {
    let (tree, allocations) = (Tree::of(chosen.compilation), &chosen.compilation.allocations);
    document.table("Refusals", refusal_table(&tree).limited(rows));
    let with = |fate| count(allocations.iter().filter(|allocation| allocation.fate == fate).count());
    let heading =
        format!("Allocations: {} kept, {} sunk, {} removed", with(Fate::Kept), with(Fate::Sunk), with(Fate::Removed));
    document.table(heading, allocation_table(&tree, allocations).limited(rows));
    document.table("Deoptimizations of this method", deoptimization_table(chosen).limited(rows));
}

/// The sites that best fill `rows` rows, in the tree's order. A site brings the sites above it along.
fn interesting(tree: &Tree<'_>, rows: usize) -> Vec<usize> {
    let interest = |position: usize| {
        let site = &tree.sites[position];
        let refusal = if site.decision == Decision::Refused { REFUSAL_INTEREST } else { 1.0 };
        let own_code = if wording::is_library(&site.callee) { 1.0 } else { OWN_CODE_INTEREST };
        site.frequency * refusal * own_code / tree.depth[position] as f32
    };
    let is_candidate = |(_, site): &(usize, &Site)| site.decision != Decision::Removed || rows == usize::MAX;
    let mut candidates: Vec<usize> = tree.calls().filter(is_candidate).map(|(position, _)| position).collect();
    candidates.sort_by(|&first, &second| interest(second).total_cmp(&interest(first)));
    // Each call decided as a better one was says less, so that one reason does not fill the screen.
    let alike = grouped(candidates, |&site| (wording::decision(&tree.sites[site]), &tree.sites[site].reason));
    let discounted = |group: Vec<usize>| (1..).zip(group).map(|(rank, site)| (interest(site) / rank as f32, site));
    let mut candidates: Vec<(f32, usize)> = alike.into_iter().flat_map(discounted).collect();
    candidates.sort_by(|(first, _), (second, _)| second.total_cmp(first));
    let (mut is_shown, mut left) = (vec![false; tree.sites.len()], rows);
    for (_, candidate) in candidates {
        let needed: Vec<usize> = tree.ancestry(candidate).take_while(|&site| !is_shown[site]).collect();
        if needed.len() <= left {
            left -= needed.len();
            needed.into_iter().for_each(|site| is_shown[site] = true);
        }
    }
    tree.in_order().into_iter().filter(|&site| is_shown[site]).collect()
}

fn tree_table(tree: &Tree<'_>, shown: &[usize]) -> Table {
    let row = |(row, &position): (usize, &usize)| {
        let site = &tree.sites[position];
        let is_folded = shown.get(row + 1).is_none_or(|&next| tree.parent(next) != position);
        let beneath = tree.descendants[position];
        let folded = if is_folded && beneath > 0 { format!(" +{}", count(beneath)) } else { String::new() };
        let binding = wording::binding(site);
        [
            site.line.map_or_else(|| format!("@{}", site.bci), |line| line.to_string()),
            format!("{}{}{folded}", "  ".repeat(tree.depth[position] - 1), short(&site.callee)),
            wording::frequency(site.frequency),
            if site.decision == Decision::Inlined { count(tree.inclusive[position]) } else { String::new() },
            wording::decision(site).into(),
            wording::reason(site) + &if binding.is_empty() { binding } else { format!(" [{binding}]") },
        ]
    };
    let columns = [">line", "callee", ">frequency", ">nodes", "decision", "reason (value; limit) [receivers]"];
    Table::new(columns).with_rows(shown.iter().enumerate().map(row))
}

/// The refused calls, grouped by reason. The busiest group is first, as is the busiest call of each.
fn refusals<'a>(tree: &Tree<'a>) -> Vec<Vec<(usize, &'a Site)>> {
    let mut refused: Vec<_> = tree.calls().filter(|(_, site)| site.decision == Decision::Refused).collect();
    refused.sort_by(|(_, first), (_, second)| second.frequency.total_cmp(&first.frequency));
    let mut groups = grouped(refused, |&(_, site)| (site.forced, &site.reason));
    let busyness = |group: &[(usize, &Site)]| group.iter().map(|(_, site)| site.frequency).sum::<f32>();
    groups.sort_by(|first, second| busyness(second).total_cmp(&busyness(first)));
    groups
}

fn refusal_table(tree: &Tree<'_>) -> Table {
    let row = |group: Vec<(usize, &Site)>| {
        let (position, busiest) = group[0];
        let example = format!("{} at {}", short(&busiest.callee), tree.place(position));
        [count(group.len()), wording::reason(busiest), wording::frequency(busiest.frequency), example]
    };
    Table::new([">calls", "reason", ">frequency", "the busiest"]).with_rows(refusals(tree).into_iter().map(row))
}

fn allocation_table(tree: &Tree<'_>, allocations: &[Allocation]) -> Table {
    let mut groups = grouped(allocations, |&it| (&it.class, tree.method(it.site), it.bci, wording::fate(it.fate)));
    let frequency = |group: &[&Allocation]| group.iter().map(|allocation| allocation.frequency).sum::<f32>();
    let is_removed = |group: &[&Allocation]| group[0].fate == Fate::Removed;
    groups.sort_by(|a, b| is_removed(a).cmp(&is_removed(b)).then(frequency(b).total_cmp(&frequency(a))));
    let row = |group: &Vec<&Allocation>| {
        let first = group[0];
        let copies = if group.len() > 1 { format!(" ×{}", group.len()) } else { String::new() };
        [
            wording::fate(first.fate).into(),
            short(&first.class) + &copies,
            wording::place(tree.method(first.site), first.line, first.bci),
            wording::frequency(frequency(group)),
            first.why.clone().unwrap_or_default(),
        ]
    };
    Table::new(["fate", "class", "made at", ">frequency", "why"]).with_rows(groups.iter().map(row))
}

/// Those of every compilation of the method, since the earlier ones explain why there is a later.
fn deoptimizations(chosen: Chosen<'_>) -> impl Iterator<Item = &Deoptimization> {
    chosen.run.record.deoptimizations.iter().filter(move |it| it.method == chosen.compilation.method)
}

fn deoptimization_table(chosen: Chosen<'_>) -> Table {
    let mut groups = grouped(deoptimizations(chosen), |&it| (it.compilation, &it.reason, &it.at_method, it.bci));
    groups.sort_by_key(|group| Reverse(group.len()));
    let row = |group: &Vec<&Deoptimization>| {
        let Deoptimization { reason, compilation, at_method, line, bci, .. } = group[0];
        let code = if *compilation == chosen.compilation.id { "this one".into() } else { format!("#{compilation}") };
        [counted(group.len(), "frame"), reason.clone(), wording::place(at_method, *line, *bci), code]
    };
    Table::new([">left", "cause", "at", "compilation"]).with_rows(groups.iter().map(row))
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
        "sites": it.sites, "refusals": refusals(&tree).into_iter().map(refusal).collect::<Vec<_>>(),
        "allocations": it.allocations, "deoptimizations": deoptimizations(chosen).collect::<Vec<_>>(),
    })
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::fixtures;

    #[test]
    fn a_compilation_fits_one_screen() {
        let run = fixtures::run("default", fixtures::compilation());
        expect![[""]].assert_eq(&describe(&selection::ranked(&run, None), &Common::default()).to_text());
    }

    #[test]
    fn a_short_tree_keeps_the_way_to_a_refusal() {
        let compilation = fixtures::compilation();
        assert_eq!(interesting(&Tree::of(&compilation), 2), [1, 3]);
    }
}
