//! Whether a reference is still needed at the start of a block.
//!
//! Few values are ever asked about, so each one's blocks are found on demand, by walking back from its uses.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use sunda_ir::{BlockId, Graph, Kind, NodeId, Op, Schedule};

#[derive(Clone, Copy)]
enum Use {
    In(BlockId),
    /// The value is needed wherever this state is.
    Through(NodeId),
}

pub(super) struct Liveness {
    uses: FxHashMap<NodeId, SmallVec<[Use; 2]>>,
    live_into: FxHashMap<NodeId, FxHashSet<BlockId>>,
}

impl Liveness {
    pub fn of(graph: &Graph, schedule: &Schedule) -> Liveness {
        let mut uses: FxHashMap<NodeId, SmallVec<[Use; 2]>> = FxHashMap::default();
        let matters = |input: NodeId| match graph.op(input) {
            Op::Constant(_) | Op::Parameter(_) | Op::Call(_) => false,
            op => op.is_state() || graph.ty(input).kind() == Some(Kind::Reference),
        };
        for &node in &schedule.live {
            let op = graph.op(node);
            // A guard or an allocation resumes at a checkpoint, whose state was described when that was copied.
            let shares = matches!(op, Op::Guard { .. }) || op.allocates();
            let first_use = op.first_operand() - usize::from(op.has_state() && !shares);
            let ordering = graph.inputs(node).iter().take(first_use).filter_map(|input| input.get()).count();
            for (input, block) in schedule.uses(graph, node).skip(ordering).filter(|&(input, _)| matters(input)) {
                uses.entry(input).or_default().push(if op.is_state() { Use::Through(node) } else { Use::In(block) });
            }
        }
        Liveness { uses, live_into: FxHashMap::default() }
    }

    /// Whether some path from the start of `block` uses `value` before defining it again.
    pub fn is_live_into(&mut self, schedule: &Schedule, value: NodeId, block: BlockId) -> bool {
        let uses = &self.uses;
        self.live_into.entry(value).or_insert_with(|| blocks_entered(uses, schedule, value)).contains(&block)
    }
}

fn blocks_entered(
    uses: &FxHashMap<NodeId, SmallVec<[Use; 2]>>,
    schedule: &Schedule,
    value: NodeId,
) -> FxHashSet<BlockId> {
    let (mut blocks, mut users) = (FxHashSet::default(), FxHashSet::default());
    let mut pending = vec![Use::Through(value)];
    while let Some(next) = pending.pop() {
        match next {
            Use::Through(user) if users.insert(user) => pending.extend(uses.get(&user).into_iter().flatten()),
            Use::In(block) if block != schedule.block_of(value) && blocks.insert(block) => {
                pending.extend(schedule[block].predecessors.iter().map(|&from| Use::In(from)));
            }
            _ => {}
        }
    }
    blocks
}
