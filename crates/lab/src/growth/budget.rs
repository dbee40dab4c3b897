//! What a policy's budget is spent on, and whether it ran out.

use sunda_record::{Compilation, Decision};

use crate::document::grouped;
use crate::selection::Chosen;
use crate::tree::Tree;
use crate::wording::{self, short};

/// The cells of a bar that shows a full budget, and the most that it may have.
const BUDGET_CELLS: u64 = 16;
const MOST_CELLS: u64 = 24;

/// What each of the policies holds against its budget, which is seldom the number of live nodes.
pub fn charges(variants: &[Chosen<'_>]) -> Vec<String> {
    let describe = |same: Vec<&Chosen<'_>>| {
        let policy = &*same[0].compilation.policy;
        let charged = match policy {
            "c2" => "every node ever created, and for each inline the scaffolding that C2 would have made",
            "priority" => "the live nodes of callees that are neither trivial nor forced",
            _ => return None,
        };
        Some(format!("{policy} charges {charged}."))
    };
    grouped(variants, |&it| &it.compilation.policy).into_iter().filter_map(describe).collect()
}

/// The position among the steps of the first refusal for want of budget.
pub fn first_refusal(compilation: &Compilation) -> Option<usize> {
    compilation.steps.iter().position(|step| step.over_budget)
}

/// Whether the budget ran out, and where.
pub fn verdict(compilation: &Compilation) -> String {
    let tree = Tree::of(compilation);
    let is_still_refused = |&site: &usize| tree.sites.get(site).is_some_and(|site| site.decision == Decision::Refused);
    let refusals = compilation.steps.iter().filter(|step| step.over_budget);
    let refused: Vec<usize> = refusals.filter_map(|step| Some(step.site? as usize)).filter(is_still_refused).collect();
    match refused.first().map(|&first| (first, &tree.sites[first])) {
        None => "No call was refused for want of budget.".into(),
        Some((first, site)) => format!(
            "{} refused for want of budget, first {} at {}.",
            wording::counted(refused.len(), "call"),
            short(&site.callee),
            tree.place(first),
        ),
    }
}

/// `█████···|`, or `████████|██` past the budget.
pub(super) fn bar(spent: u64, budget: u64) -> String {
    let cells = (spent.saturating_mul(BUDGET_CELLS).div_ceil(budget.max(1))).min(MOST_CELLS) as usize;
    let within = cells.min(BUDGET_CELLS as usize);
    format!("{:·<width$}|{}", "█".repeat(within), "█".repeat(cells - within), width = BUDGET_CELLS as usize)
}
