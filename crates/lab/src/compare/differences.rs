//! The decisions that are not the same in every variant.
//!
//! Variants compile different roots, so a decision is known by its instruction, whatever it was inlined into. Where a
//! run decided one instruction many times, the copy that ran most speaks for it.

use std::collections::{BTreeMap, BTreeSet};

use sunda_record::{Decision, Fate, Pattern};

use super::measure::HARNESS;
use crate::document::{Table, grouped};
use crate::selection::{self, Chosen};
use crate::session::Run;
use crate::tree::Tree;
use crate::wording::{self, short};

/// A call or an allocation at one instruction.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Instruction {
    method: String,
    descriptor: String,
    bci: u32,
    subject: String,
}

struct Outcome {
    /// The share of the run that is owed to code like this, roughly.
    weight: f64,
    place: String,
    is_optimized_away: bool,
    /// What became of it, without the numbers and with them.
    kind: String,
    text: String,
}

/// Whether a compilation is of the code being measured, and was installed.
pub fn is_measured(chosen: &Chosen<'_>) -> bool {
    chosen.compilation.failure.is_none() && !chosen.compilation.method.starts_with(HARNESS)
}

/// The compilations whose decisions mattered to a run, each with its share of it.
pub fn relevant<'a>(run: &'a Run, pattern: Option<&Pattern>) -> Vec<(Chosen<'a>, f64)> {
    let installed = selection::involving(run, pattern).into_iter().filter(is_measured).map(|it| (it, it.share()));
    let (ran, unseen): (Vec<_>, Vec<_>) = installed.partition(|(_, share)| *share > 0.0);
    // A run may be too short to have been sampled.
    if ran.is_empty() { unseen.iter().map(|&(chosen, _)| (chosen, 1.0 / unseen.len() as f64)).collect() } else { ran }
}

fn outcomes(run: &Run, pattern: Option<&Pattern>) -> BTreeMap<Instruction, Outcome> {
    let mut outcomes = BTreeMap::<Instruction, Outcome>::new();
    for (chosen, share) in relevant(run, pattern) {
        let tree = Tree::of(chosen.compilation);
        let (peak, focus) = (tree.peak_frequency(), tree.focus(pattern));
        let mut note = |scope: usize, bci, line, subject: String, frequency: f32, is_optimized_away, (kind, text)| {
            let Some(method) = tree.sites.get(scope) else { return };
            let weight = share * f64::from(frequency / peak) / (tree.depth[scope] + 1) as f64;
            let place = wording::place(&method.callee, line, bci);
            let outcome = Outcome { weight, place, is_optimized_away, kind, text };
            let key = Instruction {
                method: wording::stable(&method.callee),
                descriptor: method.descriptor.clone(),
                bci,
                subject,
            };
            if outcomes.get(&key).is_none_or(|known| known.weight < weight) {
                outcomes.insert(key, outcome);
            }
        };
        for (position, site) in tree.calls().filter(|&(at, site)| focus[at] && site.decision != Decision::Removed) {
            let is_gone = site.decision != Decision::Refused;
            let text = match site.decision {
                Decision::Refused => (site.reason.clone(), format!("refused: {}", wording::reason(site))),
                _ if site.measure.is_some() => (String::new(), format!("inlined: {}", wording::reason(site))),
                _ => (String::new(), wording::decision(site).into()),
            };
            note(tree.parent(position), site.bci, site.line, short(&site.callee), site.frequency, is_gone, text);
        }
        for it in chosen.compilation.allocations.iter().filter(|it| focus.get(it.site as usize) == Some(&true)) {
            let (subject, fate) = (format!("new {}", short(&it.class)), wording::fate(it.fate));
            let text = (fate.into(), fate.into());
            note(it.site as usize, it.bci, it.line, subject, it.frequency, it.fate != Fate::Kept, text);
        }
    }
    outcomes
}

/// The most telling first. Each has a line for each outcome that it had, which names the variants. Unless all are
/// wanted, it also stands for the later ones that differ in the same way.
pub fn table(runs: &[&Run], pattern: Option<&Pattern>, most: usize) -> Option<Table> {
    let decided: Vec<_> = runs.iter().map(|run| outcomes(run, pattern)).collect();
    let instructions: BTreeSet<&Instruction> = decided.iter().flat_map(BTreeMap::keys).collect();
    let mut differing: Vec<(&Instruction, Vec<(&str, &Outcome)>)> = Vec::new();
    for instruction in instructions {
        let in_runs = runs.iter().zip(&decided);
        let found: Vec<_> =
            in_runs.filter_map(|(run, all)| Some((&*run.variant.label, all.get(instruction)?))).collect();
        if found.iter().any(|(_, outcome)| outcome.is_optimized_away != found[0].1.is_optimized_away) {
            differing.push((instruction, found));
        }
    }
    let weight = |found: &[(&str, &Outcome)]| found.iter().map(|(_, outcome)| outcome.weight).sum::<f64>();
    differing.sort_by(|(_, first), (_, second)| weight(second).total_cmp(&weight(first)));

    let mut alike = grouped(differing.iter().enumerate(), |&(position, (_, found))| {
        let kinds: Vec<_> = found.iter().map(|(label, outcome)| (*label, &outcome.kind)).collect();
        (kinds, (most == usize::MAX).then_some(position))
    });
    let total = |group: &[(usize, &(_, Vec<_>))]| group.iter().map(|(_, (_, found))| weight(found)).sum::<f64>();
    alike.sort_by(|first, second| total(second).total_cmp(&total(first)));
    let mut groups = Vec::new();
    for group in alike {
        let (_, (instruction, found)) = group[0];
        let others =
            if group.len() > 1 { format!(", and {} like it", wording::count(group.len() - 1)) } else { "".into() };
        let mut outcomes = grouped(found, |&(_, outcome)| &outcome.text);
        outcomes.sort_by_key(Vec::len);
        let row = |same: Vec<&(&str, &Outcome)>| {
            let labels: Vec<&str> = same.iter().map(|(label, _)| *label).collect();
            let is_majority = labels.len() > 2 && 2 * labels.len() > runs.len() && found.len() == runs.len();
            vec![if is_majority { "the others".into() } else { labels.join(", ") }, same[0].1.text.clone()]
        };
        let caption = format!("{} at {}{others}", instruction.subject, found[0].1.place);
        groups.push((caption, outcomes.into_iter().map(row).collect()));
    }
    (!groups.is_empty()).then(|| Table::new(["under", "~outcome"]).with_groups(groups, most))
}
