//! How soon a value is read again, which decides what leaves a register when there are too few.
//!
//! Positions count nodes through all blocks in order. A frame state is no use, since it can name a value's home.

use smallvec::SmallVec;
use sunda_ir::{BlockId, Graph, NodeId, NodeMap, Schedule};

use crate::liveness::Liveness;

/// A use counts only if its block runs at least this often, for each run of the block that asks.
const LIKELY: f32 = 0.2;
/// How many of a value's later uses are looked at.
const USES_TRIED: usize = 16;

pub struct NextUses<'a> {
    schedule: &'a Schedule,
    /// The position of each block's first node, and then that of the end.
    starts: Vec<u32>,
    /// The position and frequency of each use, in order.
    uses: NodeMap<SmallVec<[(u32, f32); 2]>>,
}

impl<'a> NextUses<'a> {
    pub fn of(graph: &Graph, schedule: &'a Schedule, liveness: &Liveness<'_>) -> NextUses<'a> {
        let (mut starts, mut uses) = (vec![0], NodeMap::new(graph, SmallVec::new()));
        for id in schedule.block_ids() {
            let (block, start) = (&schedule[id], starts[id.index()]);
            let end = start + block.nodes.len() as u32;
            for (position, &node) in (start..).zip(&block.nodes).filter(|&(_, &node)| liveness.is_emitted(node)) {
                liveness.operands(node).into_iter().for_each(|value| uses[value].push((position, block.frequency)));
            }
            for value in block.successors.iter().flat_map(|&to| liveness.phi_values(id, to)) {
                liveness.holder(value).into_iter().for_each(|value| uses[value].push((end, block.frequency)));
            }
            starts.push(end + 1);
        }
        NextUses { schedule, starts, uses }
    }

    /// How many nodes come between one of a block's and the value's next likely use, if it has any.
    pub fn distance(&self, value: NodeId, block: BlockId, index: usize) -> Option<u32> {
        let (uses, least) = (&self.uses[value], self.schedule[block].frequency * LIKELY);
        let first_from = |position: u32| {
            let mut later = uses[uses.partition_point(|it| it.0 < position)..].iter().take(USES_TRIED);
            later.find(|it| it.1 >= least).map(|it| it.0 - position)
        };
        let here = self.starts[block.index()] + index as u32;
        let extent = self.schedule[block].in_loop.map(|id| self.schedule[id]);
        let on_next_trip = extent.filter(|it| !it.contains(self.schedule.block_of(value))).and_then(|it| {
            Some(self.starts[it.latch.index() + 1] - here + first_from(self.starts[it.header.index()])?)
        });
        first_from(here).into_iter().chain(on_next_trip).min()
    }
}
