//! The decisions that are not the same in every variant.
//!
//! Variants compile different roots, so a decision is known by its instruction, whatever it was inlined into. Where a
//! run decided one instruction many times, the copy that ran most speaks for it.

use std::collections::BTreeMap;

use sunda_record::{Decision, Fate, Pattern};

use super::measure::HARNESS;
use crate::document::{Table, grouped};
use crate::selection::{self, Chosen, HOT_SHARE};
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
    text: String,
}

/// The compilations whose decisions mattered to a run, each with its share of it.
pub fn relevant<'a>(run: &'a Run, pattern: Option<&Pattern>) -> Vec<(Chosen<'a>, f64)> {
    let is_program = |it: &Chosen<'_>| it.compilation.failure.is_none() && !it.compilation.method.starts_with(HARNESS);
    let installed: Vec<Chosen<'a>> = selection::ranked(run, pattern).into_iter().filter(is_program).collect();
    // A run may be too short to have been sampled.
    let was_sampled = installed.first().is_some_and(|hottest| hottest.compilation.heat > 0);
    let share = |chosen: Chosen<'a>| (chosen, if was_sampled { chosen.share() } else { HOT_SHARE });
    installed.into_iter().map(share).filter(|(_, share)| *share > 0.0).collect()
}

fn outcomes(run: &Run, pattern: Option<&Pattern>) -> BTreeMap<Instruction, Outcome> {
    let mut outcomes = BTreeMap::<Instruction, Outcome>::new();
    for (chosen, share) in relevant(run, pattern) {
        let tree = Tree::of(chosen.compilation);
        let peak = tree.peak_frequency();
        let mut note = |scope: usize, bci, line, subject: String, frequency: f32, is_optimized_away, text| {
            let Some(method) = tree.sites.get(scope) else { return };
            let weight = share * f64::from(frequency / peak) / (tree.depth[scope] + 1) as f64;
            let outcome = Outcome { weight, place: wording::place(&method.callee, line, bci), is_optimized_away, text };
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
        for (position, site) in tree.calls().filter(|(_, site)| site.decision != Decision::Removed) {
            let is_gone = site.decision != Decision::Refused;
            let text =
                if is_gone { wording::decision(site).into() } else { format!("refused: {}", wording::reason(site)) };
            note(tree.parent(position), site.bci, site.line, short(&site.callee), site.frequency, is_gone, text);
        }
        for it in &chosen.compilation.allocations {
            let (subject, text) = (format!("new {}", short(&it.class)), wording::fate(it.fate).into());
            note(it.site as usize, it.bci, it.line, subject, it.frequency, it.fate != Fate::Kept, text);
        }
    }
    outcomes
}

/// The most telling first. Each has a line for each outcome that it had, which names the variants.
pub fn table(runs: &[&Run], pattern: Option<&Pattern>, rows: usize) -> Option<Table> {
    let decided: Vec<_> = runs.iter().map(|run| outcomes(run, pattern)).collect();
    let instructions: std::collections::BTreeSet<&Instruction> = decided.iter().flat_map(BTreeMap::keys).collect();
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

    let mut lines = Vec::new();
    for (instruction, found) in &differing {
        let mut subject = format!("{} at {}", instruction.subject, found[0].1.place);
        let mut outcomes = grouped(found, |&(_, outcome)| &outcome.text);
        outcomes.sort_by_key(Vec::len);
        for same in outcomes {
            let labels: Vec<&str> = same.iter().map(|(label, _)| *label).collect();
            let is_majority = labels.len() > 2 && 2 * labels.len() > runs.len() && found.len() == runs.len();
            let under = if is_majority { "the others".into() } else { labels.join(", ") };
            lines.push([std::mem::take(&mut subject), under, same[0].1.text.clone()]);
        }
    }
    // The table is cut between decisions.
    let end = (rows..lines.len()).find(|&line| !lines[line][0].is_empty()).unwrap_or(usize::MAX);
    (!lines.is_empty()).then(|| Table::new(["call or allocation", "under", "outcome"]).with_rows(lines).limited(end))
}
