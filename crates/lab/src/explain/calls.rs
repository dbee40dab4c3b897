//! An inline tree of thousands of calls, cut down to the rows that say most.

use std::collections::{HashMap, HashSet};

use sunda_record::{Decision, Pattern, Site};

use crate::document::{Document, Table, grouped};
use crate::selection::{self, Chosen};
use crate::session::Run;
use crate::tree::Tree;
use crate::wording::{self, count, short};

/// How much more a refusal, and a call into the program's own code, deserve a row than other calls that run as often.
const REFUSAL_INTEREST: f32 = 8.0;
const OWN_CODE_INTEREST: f32 = 8.0;

/// Adds at most `rows` rows of the tree, of the part that `pattern` picks. With no limit, every call has its own row.
pub fn add_tree(document: &mut Document, tree: &Tree<'_>, pattern: Option<&Pattern>, rows: usize) {
    let shown = match rows {
        usize::MAX => tree.in_order().into_iter().map(|site| (site, 1)).collect(),
        _ => interesting(tree, &tree.focus(pattern), rows),
    };
    let is_whole = shown.len() == tree.calls().count();
    let heading = format!(
        "Calls: {} inlined, {} refused{}",
        count(tree.count(Decision::Inlined)),
        count(tree.count(Decision::Refused)),
        if is_whole { "" } else { " (×N alike, +N beneath; --all shows each)" },
    );
    document.table(heading, table(tree, &shown));
}

/// A number for each site, shared by those that are the same call, decided alike, from callers that share a number.
fn likenesses(tree: &Tree<'_>) -> Vec<usize> {
    let (mut numbers, mut known) = (vec![0; tree.sites.len()], HashMap::new());
    for (position, site) in tree.calls() {
        let magnitude = site.frequency.log10().round() as i32;
        let key = (numbers[tree.parent(position)], &site.callee, &site.descriptor, &site.reason, magnitude);
        numbers[position] = *known.entry(key).or_insert(position);
    }
    numbers
}

/// The sites that best fill `rows` rows, in the tree's order, each with how many of its caller's calls it stands for.
fn interesting(tree: &Tree<'_>, focus: &[bool], rows: usize) -> Vec<(usize, usize)> {
    let (likeness, in_order) = (likenesses(tree), tree.in_order());
    let interest = |position: usize| {
        let site = &tree.sites[position];
        let outcome = match site.decision {
            Decision::Refused => REFUSAL_INTEREST,
            _ => 1.0 + (tree.inclusive[position] as f32).ln_1p(),
        };
        let own_code = if wording::is_library(&site.callee) { 1.0 } else { OWN_CODE_INTEREST };
        site.frequency * outcome * own_code / tree.depth[position] as f32
    };
    let candidates = in_order.iter().copied().filter(|&it| focus[it] && tree.sites[it].decision != Decision::Removed);
    let mut candidates: Vec<usize> = grouped(candidates, |&site| likeness[site]).iter().map(|alike| alike[0]).collect();
    candidates.sort_by(|&first, &second| interest(second).total_cmp(&interest(first)));
    // Each call decided as a better one was says less, so that one reason does not fill the screen.
    let by_reason = grouped(candidates, |&site| &tree.sites[site].reason);
    let discounted = |group: Vec<usize>| (1..).zip(group).map(|(rank, site)| (interest(site) / rank as f32, site));
    let mut candidates: Vec<(f32, usize)> = by_reason.into_iter().flat_map(discounted).collect();
    candidates.sort_by(|(first, _), (second, _)| second.total_cmp(first));

    let (mut stands_for, mut left) = (vec![0; tree.sites.len()], rows);
    for (_, candidate) in candidates {
        let needed: Vec<usize> =
            tree.ancestry(candidate).take_while(|&it| stands_for[it] == 0).take(left + 1).collect();
        if needed.len() <= left {
            left -= needed.len();
            needed.into_iter().for_each(|site| stands_for[site] = 1);
        }
    }
    for alike in grouped(in_order.iter().copied(), |&site| (tree.parent(site), likeness[site])) {
        let hidden = alike.iter().filter(|&&site| stands_for[site] == 0).count();
        if let Some(&first) = alike.iter().find(|&&site| stands_for[site] > 0) {
            stands_for[first] += hidden;
        }
    }
    in_order.into_iter().map(|site| (site, stands_for[site])).filter(|&(_, calls)| calls > 0).collect()
}

const REASON_COLUMN: &str = "~reason (value; limit) [guard]";

fn reason(site: &Site, with_receivers: bool) -> String {
    let reason = Some(wording::reason(site)).filter(|reason| reason != wording::decision(site));
    let binding =
        Some(wording::binding(site, with_receivers)).filter(|binding| !binding.is_empty()).map(|it| format!("[{it}]"));
    reason.into_iter().chain(binding).collect::<Vec<_>>().join(" ")
}

fn table(tree: &Tree<'_>, shown: &[(usize, usize)]) -> Table {
    let mut introduced = HashSet::new();
    let row = |(row, &(position, calls)): (usize, &(usize, usize))| {
        let site = &tree.sites[position];
        let is_folded = shown.get(row + 1).is_none_or(|&(next, _)| tree.parent(next) != position);
        let beneath = tree.descendants[position];
        let folded = if is_folded && beneath > 0 { format!(" +{}", count(beneath)) } else { String::new() };
        let indent = "  ".repeat(tree.depth[position] - 1);
        [
            site.line.map_or_else(|| format!("@{}", site.bci), |line| line.to_string()),
            format!("{indent}{}{}{folded}", short(&site.callee), wording::copies(calls)),
            wording::frequency(site.frequency),
            if site.decision == Decision::Inlined { count(tree.inclusive[position]) } else { String::new() },
            wording::decision(site).into(),
            // Each target of one instruction has the same receivers.
            reason(site, introduced.insert((tree.parent(position), site.bci))),
        ]
    };
    let columns = [">line", "callee", ">frequency", ">nodes", "decision", REASON_COLUMN];
    Table::new(columns).with_rows(shown.iter().enumerate().map(row))
}

/// What became of the calls to the methods that match, those in the hottest compilations first.
pub fn incoming(run: &Run, pattern: &Pattern) -> Table {
    let mut rows = Vec::new();
    for Chosen { compilation, .. } in selection::ranked(run, None) {
        let tree = Tree::of(compilation);
        let is_wanted = |(_, it): &(usize, &Site)| it.decision != Decision::Removed && selection::names(pattern, it);
        let mut calls: Vec<_> = tree.calls().filter(is_wanted).collect();
        calls.sort_by(|(_, first), (_, second)| second.frequency.total_cmp(&first.frequency));
        for (position, site) in calls {
            let (place, decision) = (tree.place(position), wording::decision(site).into());
            rows.push((
                &site.reason,
                [short(&site.callee), place, compilation.id.to_string(), decision, reason(site, true)],
            ));
        }
    }
    let distinct = grouped(rows, |(reason, row)| (*reason, row[..2].to_vec()));
    let columns = ["callee", "from", ">in #", "decision", REASON_COLUMN];
    Table::new(columns).with_rows(distinct.into_iter().map(|mut alike| alike.swap_remove(0).1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_short_tree_keeps_the_way_to_a_refusal() {
        let compilation = fixtures::compilation();
        assert_eq!(interesting(&Tree::of(&compilation), &[true; 5], 2), [(1, 1), (3, 1)]);
    }

    #[test]
    fn calls_that_are_alike_share_a_row() {
        let mut compilation = fixtures::compilation();
        let refused = compilation.sites[3].clone();
        let rare = Site { frequency: 0.1, ..refused.clone() };
        compilation.sites.extend([refused.clone(), refused, rare]);
        assert_eq!(interesting(&Tree::of(&compilation), &[true; 8], 9), [(1, 1), (2, 1), (3, 3), (7, 1), (4, 1)]);
    }
}
