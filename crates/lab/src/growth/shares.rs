//! A graph's nodes, by the callee that brought them and by kind.

use std::cmp::Reverse;

use serde::Serialize;
use sunda_record::{Compilation, Decision};

use crate::document::{Table, grouped};
use crate::tree::Tree;
use crate::wording::{count, short};

/// The nodes that all the inlined copies of one method brought.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct CalleeRow {
    callee: String,
    descriptor: String,
    inlines: usize,
    #[serde(rename = "self")]
    own: u64,
    /// With its callees' nodes. A copy inside another copy is counted once.
    inclusive: u64,
    surviving: u64,
}

pub(super) fn callees(compilation: &Compilation) -> Vec<CalleeRow> {
    let tree = Tree::of(compilation);
    let method = |site: usize| (&tree.sites[site].callee, &tree.sites[site].descriptor);
    let is_outermost =
        |&site: &usize| site == 0 || tree.ancestry(site).skip(1).chain([0]).all(|above| method(above) != method(site));
    let row = |copies: Vec<usize>| CalleeRow {
        callee: method(copies[0]).0.clone(),
        descriptor: method(copies[0]).1.clone(),
        inlines: copies.len(),
        own: copies.iter().map(|&site| u64::from(tree.sites[site].nodes_added)).sum(),
        inclusive: copies.iter().copied().filter(is_outermost).map(|site| tree.inclusive[site]).sum(),
        surviving: copies.iter().map(|&site| u64::from(tree.sites[site].nodes_surviving)).sum(),
    };
    let inlined = (0..tree.sites.len()).filter(|&site| tree.sites[site].decision == Decision::Inlined);
    let mut rows: Vec<CalleeRow> = grouped(inlined, |&site| method(site)).into_iter().map(row).collect();
    rows.sort_by_key(|row| Reverse((row.own, row.inclusive)));
    rows
}

pub fn callee_table(compilation: &Compilation) -> Table {
    let row =
        |it: CalleeRow| [short(&it.callee), count(it.inlines), count(it.own), count(it.inclusive), count(it.surviving)];
    Table::new(["callee", ">copies", ">self", ">inclusive", ">surviving"])
        .with_rows(callees(compilation).into_iter().map(row))
}

pub fn kind_table(compilation: &Compilation) -> Table {
    let mut kinds = compilation.kinds.clone();
    kinds.sort_by_key(|kind| Reverse((kind.peak, kind.surviving)));
    let rows = kinds.into_iter().map(|kind| [kind.kind, count(kind.peak), count(kind.surviving)]);
    Table::new(["kind", ">at the peak", ">surviving"]).with_rows(rows)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_recursive_copy_counts_once_towards_inclusive_nodes() {
        let mut compilation = fixtures::compilation();
        compilation.sites[2].callee = compilation.sites[1].callee.clone();
        let row = callees(&compilation).into_iter().find(|row| row.callee == "app.Shape::area").unwrap();
        assert_eq!((row.inlines, row.own, row.inclusive, row.surviving), (2, 70, 70, 35));
    }
}
