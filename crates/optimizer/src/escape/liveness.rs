//! How long each value is needed, as the last block of an interval.
//!
//! Blocks are in order and loops are contiguous, so a value is dead after its last use, or after the last loop that
//! uses it without defining it. That is coarser than true liveness, but takes one pass.

use sunda_ir::{BlockId, Graph, NodeId, NodeMap, Op, Schedule};

pub(super) fn last_uses(graph: &Graph, schedule: &Schedule) -> NodeMap<BlockId> {
    let mut last = NodeMap::new(graph, BlockId(0));
    for &node in schedule.live.iter().filter(|&&node| !graph.op(node).is_state()) {
        // A guard or an allocation resumes at a checkpoint, whose state was described when the checkpoint was copied.
        let shares = matches!(graph.op(node), Op::Guard { .. } | Op::New { .. } | Op::NewArray(_) | Op::Box(_));
        let first_use = graph.op(node).first_operand() - usize::from(graph.op(node).has_state() && !shares);
        let ordering = graph.inputs(node).iter().take(first_use).filter_map(|input| input.get()).count();
        for (input, block) in schedule.uses(graph, node).skip(ordering) {
            last[input] = last[input].max(block);
        }
    }
    for &state in schedule.live.iter().rev().filter(|&&node| graph.op(node).is_state()) {
        for input in graph.inputs(state).iter().copied().filter_map(NodeId::get) {
            last[input] = last[input].max(last[state]);
        }
    }
    for &node in &schedule.live {
        let around = schedule.loops_around(last[node]).map(|id| schedule[id]);
        let outermost = around.take_while(|around| !around.contains(schedule.block_of(node))).last();
        last[node] = outermost.map_or(last[node], |around| around.latch);
    }
    last
}
