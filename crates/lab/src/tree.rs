//! A compilation's sites as a tree.

use sunda_record::{Compilation, Decision, Pattern, Site};

use crate::{selection, wording};

pub struct Tree<'a> {
    compilation: &'a Compilation,
    pub sites: &'a [Site],
    /// The calls that each site's callee makes, in bytecode order.
    pub children: Vec<Vec<usize>>,
    pub depth: Vec<usize>,
    /// The nodes that each site made together with the sites beneath it.
    pub inclusive: Vec<u64>,
    /// How many sites are beneath each.
    pub descendants: Vec<usize>,
}

impl<'a> Tree<'a> {
    pub fn of(compilation: &'a Compilation) -> Tree<'a> {
        let sites = &compilation.sites[..];
        let mut tree = Tree {
            compilation,
            sites,
            children: compilation.calls_by_caller(),
            depth: vec![0; sites.len()],
            inclusive: sites.iter().map(|site| site.nodes_added.into()).collect(),
            descendants: vec![0; sites.len()],
        };
        for site in 1..sites.len() {
            tree.depth[site] = tree.depth[tree.parent(site)] + 1;
        }
        for site in (1..sites.len()).rev() {
            let parent = tree.parent(site);
            tree.inclusive[parent] += tree.inclusive[site];
            tree.descendants[parent] += tree.descendants[site] + 1;
        }
        tree
    }

    /// The root is its own parent.
    pub fn parent(&self, site: usize) -> usize {
        self.compilation.caller_of(site)
    }

    pub fn caller(&self, site: usize) -> &'a Site {
        &self.sites[self.parent(site)]
    }

    /// Every site but the root, with its position.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &'a Site)> + use<'a> {
        self.sites.iter().enumerate().skip(1)
    }

    pub fn count(&self, decision: Decision) -> usize {
        self.calls().filter(|(_, site)| site.decision == decision).count()
    }

    /// A site and the sites that it is beneath, without the root.
    pub fn ancestry(&self, site: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(site), |&site| Some(self.parent(site))).take_while(|&site| site != 0)
    }

    /// Every site but the root, each before those beneath it.
    pub fn in_order(&self) -> Vec<usize> {
        let mut pending: Vec<usize> = self.children.first().into_iter().flatten().rev().copied().collect();
        let visit = || pending.pop().inspect(|&site| pending.extend(self.children[site].iter().rev()));
        std::iter::from_fn(visit).collect()
    }

    /// For each site, whether it is of a method that matches, or beneath one.
    pub fn focus(&self, pattern: Option<&Pattern>) -> Vec<bool> {
        let mut focus = vec![false; self.sites.len()];
        for (position, site) in self.sites.iter().enumerate() {
            focus[position] = focus[self.parent(position)] || pattern.is_none_or(|it| selection::names(it, site));
        }
        focus
    }

    /// Where a call is made.
    pub fn place(&self, site: usize) -> String {
        wording::place(&self.caller(site).callee, self.sites[site].line, self.sites[site].bci)
    }

    /// The method of the site at a position that the record gives.
    pub fn method(&self, position: u32) -> &'a str {
        self.sites.get(position as usize).map_or("?", |site| &site.callee)
    }

    /// How often the busiest call runs, and at least once.
    pub fn peak_frequency(&self) -> f32 {
        self.sites.iter().map(|site| site.frequency).fold(1.0, f32::max)
    }
}
