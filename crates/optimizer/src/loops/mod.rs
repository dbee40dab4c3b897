//! Loop optimizations, in the order that they run: [`Hoist`] moves checks in front of loops, [`Selects`] takes
//! unpredictable branches out of hot code, and [`Widen`] puts a vectorized or unrolled copy in front of each small
//! counted loop.

mod analysis;
mod entry;
mod hoist;
mod selects;
mod unroll;
mod vectorize;

pub(crate) use hoist::Hoist;
pub(crate) use selects::Selects;

use sunda_ir::{Block, BlockId, Graph, NodeId, Op, Schedule};

use crate::rewrite::{Pass, Rewriter};
use analysis::LoopFacts;
use entry::Entry;

/// A loop with fewer trips than this is not worth a second copy.
const FEWEST_WIDENED_TRIPS: f32 = 10.0;
/// Nor is one whose body runs less often than this for each entry to the method.
const LEAST_WIDENED_FREQUENCY: f32 = 2.0;

/// Runs most of a counted loop's iterations in a faster copy, and leaves the last few to the loop itself.
///
/// The copy has no way out but into the original loop, so the code after the loop needs no change.
pub(crate) struct Widen;

impl Widen {
    /// Whether any loop is hot enough.
    pub fn has_work(graph: &Graph, schedule: &Schedule) -> bool {
        schedule.loops.iter().any(|described| is_hot(graph, &schedule[described.header]))
    }
}

fn is_hot(graph: &Graph, header: &Block) -> bool {
    matches!(graph.op(header.nodes[0]), Op::Loop { trips } if trips.get() >= FEWEST_WIDENED_TRIPS)
        && header.frequency >= LEAST_WIDENED_FREQUENCY
}

impl Pass for Widen {
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        let Some(id) = r.loop_at(block).filter(|_| is_hot(r.old, &r.schedule[block])) else { return r.enter(block) };
        let facts = LoopFacts::of(r, id);
        let Some(counter) = facts.counter.filter(|_| facts.is_innermost) else { return r.enter(block) };
        let mut entry = Entry::new(r, &facts)?;
        let first = r.first_values(block);
        let widened = vectorize::vectorize(r, &mut entry, counter, &first)
            .or_else(|| unroll::unroll(r, &mut entry, counter, &first));
        entry.finish(r);
        match widened {
            Some(Remainder { values, trips }) => r.enter_loop(id, &values, trips),
            None => r.enter(block),
        }
    }
}

/// What a faster copy leaves to the original loop.
struct Remainder {
    /// The first value of each of its phis.
    values: Vec<NodeId>,
    trips: f32,
}
