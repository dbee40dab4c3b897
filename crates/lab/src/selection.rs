//! Which of a run's compilations are worth looking at.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use sunda_record::{Compilation, Decision, Pattern, Record, Site};

use crate::session::Run;
use crate::{Error, Result, wording};

/// How many compiled methods an error suggests.
const SUGGESTIONS: usize = 5;

/// A compilation, and the run that made it.
#[derive(Clone, Copy)]
pub struct Chosen<'a> {
    pub run: &'a Run,
    pub compilation: &'a Compilation,
}

impl Chosen<'_> {
    pub fn title(&self) -> String {
        let variant =
            if self.run.variant.is_plain() { String::new() } else { format!(" ({})", self.run.variant.label) };
        wording::compiled(self.compilation) + &variant
    }

    /// Its share of the run's samples.
    pub fn share(&self) -> f64 {
        self.share_of(self.compilation.heat)
    }

    /// The share that fell in the callees that it did not inline.
    pub fn callees_share(&self) -> f64 {
        self.share_of(self.callee_heat())
    }

    fn share_of(&self, samples: u64) -> f64 {
        samples as f64 / self.run.record.samples.max(samples).max(1) as f64
    }

    fn callee_heat(&self) -> u64 {
        self.run.callee_heat.get(&self.compilation.id).copied().unwrap_or(0)
    }

    /// How hot it counts as. Its callees' samples count half, so that a method that was refused many hot calls comes
    /// before them, and a loop that only calls one hot method comes after it.
    pub fn weight(&self) -> u64 {
        self.compilation.heat.saturating_add(self.callee_heat() / 2)
    }
}

/// For each compilation's number, the samples in the methods that it calls. A method's are shared among its callers
/// by their own.
pub fn callee_heat(record: &Record) -> HashMap<u32, u64> {
    let sampled = || record.compilations.iter().filter(|it| it.heat > 0);
    let mut callers = HashMap::<(&str, &str), HashSet<(u32, u64)>>::new();
    for caller in sampled() {
        for site in
            caller.sites.iter().filter(|site| site.decision == Decision::Refused && site.callee != caller.method)
        {
            callers.entry((&site.callee, &site.descriptor)).or_default().insert((caller.id, caller.heat));
        }
    }
    let mut owed = HashMap::<u32, u64>::new();
    for callee in sampled() {
        let Some(callers) = callers.get(&(&callee.method, descriptor(callee))) else { continue };
        let total: u128 = callers.iter().map(|&(_, heat)| u128::from(heat)).sum();
        for &(caller, heat) in callers {
            let owed = owed.entry(caller).or_default();
            *owed = owed.saturating_add(((u128::from(callee.heat) * u128::from(heat) + total / 2) / total) as u64);
        }
    }
    owed
}

fn descriptor(compilation: &Compilation) -> &str {
    compilation.sites.first().map_or("", |root| &root.descriptor)
}

/// Whether two compilations, from any runs, are of one method.
pub fn is_same_method(first: &Compilation, second: &Compilation) -> bool {
    descriptor(first) == descriptor(second) && wording::stable(&first.method) == wording::stable(&second.method)
}

pub fn names(pattern: &Pattern, site: &Site) -> bool {
    pattern.matches_name(&site.callee, &site.descriptor)
}

/// The compilations of the methods that match, and those that inlined or call one.
pub fn involving<'a>(run: &'a Run, pattern: Option<&Pattern>) -> Vec<Chosen<'a>> {
    let is_involved = |it: &&Compilation| {
        pattern.is_none_or(|pattern| is_of(pattern, it) || it.sites.iter().any(|site| names(pattern, site)))
    };
    let involved = run.record.compilations.iter().filter(is_involved);
    let mut found: Vec<Chosen<'a>> = involved.map(|compilation| Chosen { run, compilation }).collect();
    found.sort_by_key(|chosen @ Chosen { compilation: it, .. }| {
        Reverse((
            chosen.weight(),
            it.failure.is_none(),
            !wording::is_library(&it.method),
            !it.osr,
            it.nodes_final,
            it.id,
        ))
    });
    found
}

fn is_of(pattern: &Pattern, compilation: &Compilation) -> bool {
    pattern.matches_name(&compilation.method, descriptor(compilation))
}

/// The compilations of the methods that match, hottest first, or if there are none, those that inlined or call one.
/// Of those that are as hot, the program's own come first, and then the largest.
pub fn ranked<'a>(run: &'a Run, pattern: Option<&Pattern>) -> Vec<Chosen<'a>> {
    let is_own = |it: &Chosen<'_>| pattern.is_none_or(|pattern| is_of(pattern, it.compilation));
    let (own, callers): (Vec<_>, _) = involving(run, pattern).into_iter().partition(is_own);
    if own.is_empty() { callers } else { own }
}

/// Another run's compilation of the same method: installed and at the same entry if one is, and then the hottest.
pub fn counterpart<'a>(record: &'a Record, of: &Compilation) -> Option<&'a Compilation> {
    let same_method = record.compilations.iter().filter(|it| is_same_method(it, of));
    same_method
        .max_by_key(|it| (it.failure.is_none() == of.failure.is_none(), it.osr_bci == of.osr_bci, it.heat, it.id))
}

/// Says why there is nothing to show, unless there is.
pub fn require(chosen: &[Chosen<'_>], runs: &[Run], pattern: Option<&Pattern>) -> Result<()> {
    if !chosen.is_empty() {
        return Ok(());
    }
    let mut compiled: Vec<&str> = Vec::new();
    for chosen in runs.iter().flat_map(|run| ranked(run, None)) {
        if compiled.len() < SUGGESTIONS && !compiled.contains(&&*chosen.compilation.method) {
            compiled.push(&chosen.compilation.method);
        }
    }
    Err(Error::Request(match pattern.filter(|_| !compiled.is_empty()) {
        Some(pattern) => format!(
            "the optimizer met no method that matches '{pattern}'. The hottest that it compiled:\n  {}",
            compiled.iter().map(|method| wording::printable(method)).collect::<Vec<_>>().join("\n  ")
        ),
        None => "the optimizer compiled nothing. Give the program more work, or try -Xbatch or -Xcomp.".into(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;
    use crate::launch::Variant;

    /// The order of `main`, with 10 samples, and the two methods that it was refused.
    fn order(scale: u64, log: u64) -> Vec<u32> {
        let callee = |id, method: &str, heat| {
            let sites = vec![Site { descriptor: "()V".into(), decision: Decision::Inlined, ..Site::default() }];
            Compilation { id, method: method.into(), heat, sites, ..Compilation::default() }
        };
        let main = Compilation { id: 1, ..fixtures::compilation() };
        let compilations = vec![main, callee(2, "app.Shape::scale", scale), callee(3, "app.Main::log", log)];
        let run = Run::new(Variant::plain(), Record { compilations, ..Record::default() });
        ranked(&run, None).iter().map(|it| it.compilation.id).collect()
    }

    #[test]
    fn a_caller_of_several_hot_methods_comes_first_but_not_a_caller_of_one() {
        assert_eq!(order(40, 30), [1, 2, 3]);
        assert_eq!(order(0, 70), [3, 1, 2]);
    }
}
