//! A compilation's refusals, allocations and deoptimizations, each grouped so that a few rows hold them.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use sunda_record::{Allocation, Decision, Deoptimization, Fate, Invalidation, Site};

use crate::document::{Document, Table, grouped};
use crate::selection::{self, Chosen};
use crate::tree::Tree;
use crate::wording::{self, count, short};

/// The reason of a frame whose code was invalidated beneath it.
const INVALIDATED: &str = "Invalidated";

pub fn add(document: &mut Document, chosen: Chosen<'_>, rows: usize) {
    let (tree, allocations) = (Tree::of(chosen.compilation), &chosen.compilation.allocations);
    document.table("Refusals", refusal_table(&tree).limited(rows));
    let with = |fate| count(allocations.iter().filter(|allocation| allocation.fate == fate).count());
    let heading =
        format!("Allocations: {} kept, {} sunk, {} removed", with(Fate::Kept), with(Fate::Sunk), with(Fate::Removed));
    document.table(heading, allocation_table(&tree, allocations).limited(rows));
    document.table("Deoptimizations of this method", deoptimization_table(chosen).limited(rows));
}

/// The refused calls, grouped by reason. The busiest group is first, as is the busiest call of each.
pub fn refusals<'a>(tree: &Tree<'a>) -> Vec<Vec<(usize, &'a Site)>> {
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
    Table::new([">calls", "reason", ">frequency", "~the busiest"]).with_rows(refusals(tree).into_iter().map(row))
}

/// Those that are still made most often come first, and then those removed that would have been.
fn allocation_table(tree: &Tree<'_>, allocations: &[Allocation]) -> Table {
    let mut busiest_first: Vec<&Allocation> = allocations.iter().collect();
    busiest_first.sort_by(|first, second| second.remaining.total_cmp(&first.remaining));
    let mut groups = grouped(busiest_first, |&it| (&it.class, tree.method(it.site), it.bci, wording::fate(it.fate)));
    let reached = |group: &[&Allocation]| group.iter().map(|allocation| allocation.frequency).sum::<f32>();
    let made = |group: &[&Allocation]| group.iter().map(|allocation| allocation.remaining).sum::<f32>();
    groups.sort_by(|a, b| made(b).total_cmp(&made(a)).then(reached(b).total_cmp(&reached(a))));
    let row = |group: &Vec<&Allocation>| {
        let first = group[0];
        let sunk_to = (first.fate == Fate::Sunk).then(|| format!(" → {}", wording::frequency(made(group))));
        [
            wording::fate(first.fate).into(),
            short(&first.class) + &wording::copies(group.len()),
            wording::place(tree.method(first.site), first.line, first.bci),
            wording::frequency(reached(group)) + &sunk_to.unwrap_or_default(),
            first.why.as_deref().map(wording::without_packages).unwrap_or_default(),
        ]
    };
    Table::new(["fate", "class", "made at", ">frequency", "~why"]).with_rows(groups.iter().map(row))
}

/// Every compilation of the method, since what ended the earlier ones explains why there is a later.
fn lineage(chosen: Chosen<'_>) -> HashSet<u32> {
    let all = chosen.run.record.compilations.iter();
    all.filter(|other| selection::is_same_method(other, chosen.compilation)).map(|other| other.id).collect()
}

pub fn deoptimizations(chosen: Chosen<'_>) -> Vec<&Deoptimization> {
    let lineage = lineage(chosen);
    chosen.run.record.deoptimizations.iter().filter(|it| lineage.contains(&it.compilation)).collect()
}

pub fn invalidations(chosen: Chosen<'_>) -> Vec<&Invalidation> {
    let lineage = lineage(chosen);
    chosen.run.record.invalidations.iter().filter(|it| lineage.contains(&it.compilation)).collect()
}

fn deoptimization_table(chosen: Chosen<'_>) -> Table {
    let (frames, invalidations) = (deoptimizations(chosen), invalidations(chosen));
    let why_invalid: HashMap<u32, &str> = invalidations.iter().map(|it| (it.compilation, &*it.reason)).collect();
    let had_frames: HashSet<u32> = frames.iter().map(|it| it.compilation).collect();
    let code = |id: u32| if id == chosen.compilation.id { "this one".into() } else { format!("#{id}") };
    let mut groups = grouped(frames, |&it| (it.compilation, &it.reason, &it.at_method, it.bci));
    groups.sort_by_key(|group| Reverse(group.len()));
    let left = |group: &Vec<&Deoptimization>| {
        let Deoptimization { reason, compilation, at_method, line, bci, .. } = group[0];
        let cause = why_invalid.get(compilation).copied().filter(|_| reason == INVALIDATED).unwrap_or(in_words(reason));
        [code(*compilation), count(group.len()), wording::place(at_method, *line, *bci), cause.into()]
    };
    let idle = invalidations.iter().filter(|it| !had_frames.contains(&it.compilation));
    let dropped = idle.map(|it| [code(it.compilation), count(0), String::new(), it.reason.clone()]);
    Table::new(["compilation", ">frames", "at", "~cause"]).with_rows(groups.iter().map(left).chain(dropped))
}

/// What the name of a failed speculation means.
fn in_words(reason: &str) -> &str {
    match reason {
        "NullCheck" => "a null was dereferenced",
        "RangeCheck" => "an index was out of bounds",
        "DivisionByZero" => "a divisor was zero",
        "NegativeArraySize" => "an array's length was negative",
        "ClassCast" => "a cast failed",
        "ArrayStore" => "an array could not hold a value",
        "Unreached" => "a branch was taken for the first time",
        "Unresolved" => "a class or member was used for the first time",
        "Exception" => "an exception was thrown where none had been",
        "TypeProfile" => "an object had a class that the profile had not seen",
        "NullProfile" => "a null came where none had",
        "HandleProfile" => "a handle was not the one that the profile had seen",
        "FinalField" => "a final field changed",
        "Intrinsic" => "an intrinsic met arguments that it does not handle",
        "LoopPredicate" => "a check that was moved out of a loop failed",
        "EarlyCheck" => "a check that was moved above a branch failed",
        "Stress" => "--stress=deopt failed a guard",
        "OutOfMemory" => "the heap was full",
        other => other,
    }
}
