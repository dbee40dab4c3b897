//! The dominator tree of a graph that is still growing, and tables of what holds from some node on.
//!
//! Each node keeps its parent and one skew-binary jump, so finding an ancestor takes logarithmic time.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_ir::{Graph, NodeId};

/// How many of a key's entries a look-up tries. One that dominates is nearly always among the newest.
const ENTRIES_TRIED: usize = 12;

#[derive(Clone, Copy)]
struct Entry {
    parent: NodeId,
    jump: NodeId,
    depth: u32,
}

const ROOT: Entry = Entry { parent: Graph::START, jump: Graph::START, depth: 0 };

#[derive(Default)]
pub(super) struct Dominators(Vec<Entry>);

impl Dominators {
    /// Notes a new fixed node and its immediate dominator.
    pub fn add(&mut self, node: NodeId, parent: NodeId) {
        self.0.resize(node.index(), ROOT);
        let above = self.0[parent.index()];
        let skipped = self.0[above.jump.index()];
        let even = above.depth - skipped.depth == skipped.depth - self.0[skipped.jump.index()].depth;
        self.0.push(Entry { parent, jump: if even { skipped.jump } else { parent }, depth: above.depth + 1 });
    }

    /// The nearest dominator of `node` whose id is at most `limit`.
    fn ancestor(&self, mut node: NodeId, limit: NodeId) -> NodeId {
        while node > limit {
            let entry = self.0[node.index()];
            node = if entry.jump >= limit { entry.jump } else { entry.parent };
        }
        node
    }

    pub fn dominates(&self, dominator: NodeId, node: NodeId) -> bool {
        dominator == Graph::START || self.ancestor(node, dominator) == dominator
    }

    pub fn common(&self, mut a: NodeId, mut b: NodeId) -> NodeId {
        while a != b {
            (a, b) = (a.min(b), self.ancestor(a.max(b), a.min(b)));
        }
        a
    }
}

/// Values that each hold in the code that some fixed node, their anchor, dominates.
pub(super) struct Scoped<K, V>(FxHashMap<K, SmallVec<[(NodeId, V); 1]>>);

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Scoped(FxHashMap::default())
    }
}

impl<K: Hash + Eq, V: Copy> Scoped<K, V> {
    pub fn insert(&mut self, key: K, anchor: NodeId, value: V) {
        self.0.entry(key).or_default().push((anchor, value));
    }

    /// The newest value that holds at `control`, and its anchor.
    pub fn get(&self, key: &K, dominators: &Dominators, control: NodeId) -> Option<(NodeId, V)> {
        let mut newest = self.0.get(key)?.iter().rev().take(ENTRIES_TRIED);
        newest.find(|(anchor, _)| dominators.dominates(*anchor, control)).copied()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
