//! The graph checker: shape, kinds, and that every value is computed before each of its uses.

use crate::{BinaryOp, Graph, Indexing, Kind, NodeId, NodeMap, Op, Resume, Schedule};

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{node:?}: {problem}")]
pub struct CheckError {
    pub node: NodeId,
    pub problem: String,
}

/// Checks a graph and its schedule.
pub fn check(graph: &Graph, schedule: &Schedule) -> Result<(), CheckError> {
    let fail = |node, problem: &str| Err(CheckError { node, problem: format!("{problem}: {:?}", graph[node]) });
    let mut position = NodeMap::new(graph, None);
    for block in &schedule.blocks {
        block.nodes.iter().enumerate().for_each(|(index, &node)| position[node] = Some(index));
        let last = *block.nodes.iter().rfind(|&&node| graph.op(node).is_fixed()).expect("a block has a head");
        let successors = match graph.op(last) {
            Op::Switch(switch) => switch.probabilities.len(),
            op if op.is_exit() => 0,
            op if op.ends_block() => 2,
            _ => 1,
        };
        if block.successors.len() != successors {
            return fail(last, "has the wrong number of successors");
        }
    }
    for &node in &schedule.live {
        let op = graph.op(node);
        if position[node].is_none() && !op.is_state() && !matches!(op, Op::Constant(_)) {
            return fail(node, "is live but in no block");
        }
        if !is_well_formed(graph, node) {
            return fail(node, "has the wrong inputs");
        }
        if matches!(op, Op::Merge | Op::Loop { .. }) {
            continue;
        }
        let origins = usize::from(matches!(op, Op::Load(_)));
        for (input, block) in schedule.uses(graph, node).skip(origins) {
            let late = schedule.block_of(input) == block
                && *op != Op::Phi
                && position[input].zip(position[node]).is_some_and(|(input, user)| input >= user);
            if late || !schedule.dominates(schedule.block_of(input), block) {
                return fail(node, &format!("is not dominated by {input:?}"));
            }
        }
    }
    Ok(())
}

fn is_well_formed(graph: &Graph, node: NodeId) -> bool {
    const INT: Option<Kind> = Some(Kind::Int);
    const REFERENCE: Option<Kind> = Some(Kind::Reference);
    let op = graph.op(node);
    let kinds: Vec<Option<Kind>> = graph.operands(node).iter().map(|input| graph.ty(input.get()?).kind()).collect();
    let own = graph.ty(node).kind();
    let addresses = |indexing: Indexing| {
        let index = match indexing {
            Indexing::None => None,
            Indexing::Element => INT,
            Indexing::Bytes => Some(Kind::Long),
        };
        kinds[0].is_none_or(|base| base == Kind::Reference) && kinds[1] == index
    };
    if graph.state(node).is_some_and(|state| !is_complete_state(graph, state)) {
        return false;
    }
    match op {
        Op::Loop { .. } => graph.inputs(node).len() == 2,
        Op::Phi => kinds.len() == graph.inputs(graph.input(node, 0)).len() && kinds.iter().all(|&kind| kind == own),
        Op::If { .. } | Op::Switch(_) | Op::Guard { .. } | Op::IsSubtypeOf { .. } | Op::ClassPart(_) => kinds == [INT],
        Op::Return => kinds == [graph.result],
        Op::Unwind | Op::MonitorEnter | Op::MonitorExit | Op::ArrayLength | Op::ClassOf => kinds == [REFERENCE],
        Op::NewArray(_) | Op::IsSubtype => kinds == [INT, INT],
        Op::Call(_) | Op::LeafCall(..) | Op::PureCall(_) | Op::Unary(_) => kinds.iter().all(Option::is_some),
        Op::Load(access) | Op::OrderedLoad(access, _) => {
            addresses(access.indexing) && own == Some(access.storage.kind())
        }
        Op::Store(access, _) | Op::Atomic(access, _) => {
            addresses(access.indexing) && kinds[2] == Some(access.storage.kind())
        }
        Op::ArrayCopy(_) => kinds == [REFERENCE, INT, REFERENCE, INT, INT],
        Op::Binary(
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight | BinaryOp::UnsignedShiftRight | BinaryOp::RotateLeft,
        ) => kinds == [own, INT],
        Op::Binary(_) | Op::Divide { .. } => kinds == [own, own],
        Op::Compare(_) => kinds[0].is_some() && kinds[0] == kinds[1],
        Op::Select => kinds == [INT, own, own],
        Op::FrameState(frame) => {
            let parent = graph.input(node, 0).get();
            kinds.len() >= frame.first_object() && parent.is_none_or(|it| graph.frame(it).resume == Resume::InCall)
        }
        Op::ObjectState(object) => kinds.len() == 1 + object.layout.fields.len(),
        _ => true,
    }
}

/// Whether the state describes each virtual object that it mentions.
fn is_complete_state(graph: &Graph, state: NodeId) -> bool {
    if state == NodeId::NONE || !matches!(graph.op(state), Op::FrameState(_)) {
        return false;
    }
    let objects = || graph.frames(state).flat_map(|(state, frame)| &graph.inputs(state)[frame.first_object()..]);
    let holders = graph.frames(state).map(|(state, _)| state).chain(objects().copied());
    holders.flat_map(|holder| graph.inputs(holder)).filter_map(|value| value.get()).all(|value| match graph.op(value) {
        Op::VirtualObject(number) => {
            objects().any(|&object| matches!(graph.op(object), Op::ObjectState(state) if state.object == *number))
        }
        _ => true,
    })
}
