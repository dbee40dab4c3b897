//! Which of a run's compilations are worth looking at.

use std::cmp::Reverse;

use sunda_record::{Compilation, Pattern, Record, Site};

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
        self.compilation.heat as f64 / self.run.record.samples.max(self.compilation.heat).max(1) as f64
    }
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
    let mut found: Vec<&Compilation> = run.record.compilations.iter().filter(is_involved).collect();
    found.sort_by_key(|it| {
        Reverse((it.heat, it.failure.is_none(), !wording::is_library(&it.method), !it.osr, it.nodes_final, it.id))
    });
    found.into_iter().map(|compilation| Chosen { run, compilation }).collect()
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
