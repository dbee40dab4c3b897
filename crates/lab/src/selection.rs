//! Which of a run's compilations are worth looking at.

use std::cmp::Reverse;

use sunda_record::{Compilation, Pattern, Record};

use crate::session::Run;
use crate::{Error, Result, wording};

/// The share of a run's samples from which a compilation counts as hot.
pub const HOT_SHARE: f64 = 0.05;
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
        format!("{} ({})", wording::compiled(self.compilation), self.run.variant.label)
    }

    /// Its share of the samples that fell in optimized code.
    pub fn share(&self) -> f64 {
        let total: f64 = self.run.record.compilations.iter().map(|compilation| compilation.heat as f64).sum();
        self.compilation.heat as f64 / total.max(1.0)
    }
}

fn descriptor(compilation: &Compilation) -> &str {
    compilation.sites.first().map_or("", |root| &root.descriptor)
}

/// The same for compilations of one method at one entry, in any run.
fn identity(compilation: &Compilation) -> (String, &str, Option<u32>) {
    (wording::stable(&compilation.method), descriptor(compilation), compilation.osr_bci)
}

/// Greater for the compilation that says more about a run: the hotter, else the installed, else the later.
fn importance(compilation: &Compilation) -> (u64, bool, u32) {
    (compilation.heat, compilation.failure.is_none(), compilation.id)
}

/// The compilations that match, hottest first. Those never sampled follow, largest first.
pub fn ranked<'a>(run: &'a Run, pattern: Option<&Pattern>) -> Vec<Chosen<'a>> {
    let matches = |it: &&Compilation| pattern.is_none_or(|pattern| pattern.matches_name(&it.method, descriptor(it)));
    let mut found: Vec<&Compilation> = run.record.compilations.iter().filter(matches).collect();
    found.sort_by_key(|it| Reverse((it.heat, it.failure.is_none(), it.nodes_final, it.id)));
    found.into_iter().map(|compilation| Chosen { run, compilation }).collect()
}

/// Up to `most` of the hottest. Without a pattern, any after the first must be hot.
pub fn hottest<'a>(run: &'a Run, pattern: Option<&Pattern>, top: Option<u16>, usual: usize) -> Vec<Chosen<'a>> {
    let is_asked_for = pattern.is_some() || top.is_some();
    let ranked = ranked(run, pattern).into_iter().take(top.map_or(usual, usize::from)).enumerate();
    ranked.take_while(|(rank, it)| *rank == 0 || is_asked_for || it.share() >= HOT_SHARE).map(|(_, it)| it).collect()
}

/// Another run's compilation of the same method, at the same entry if there is one.
pub fn counterpart<'a>(record: &'a Record, of: &Compilation) -> Option<&'a Compilation> {
    let (method, descriptor, entry) = identity(of);
    let same_method =
        record.compilations.iter().filter(|it| (&*identity(it).0, identity(it).1) == (&method, descriptor));
    same_method.max_by_key(|it| (it.osr_bci == entry, importance(it)))
}

/// Whether two compilations are of one method at one entry.
pub fn is_same_target(first: &Compilation, second: &Compilation) -> bool {
    identity(first) == identity(second)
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
            "no method that matches '{pattern}' was compiled on its own, though it may have been inlined. \
             The hottest that were:\n  {}",
            compiled.iter().map(|method| wording::printable(method)).collect::<Vec<_>>().join("\n  ")
        ),
        None => "the optimizer compiled nothing. Give the program more work, or try -Xbatch or -Xcomp.".into(),
    }))
}
