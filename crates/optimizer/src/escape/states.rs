//! Describes virtual objects in frame states, so that deoptimization can make them exist.

use smallvec::SmallVec;
use sunda_ir::{NodeId, ObjectState, Op, Type};

use super::{Analysis, Cause, VirtualId};
use crate::builder::Builder;

impl Analysis {
    /// A copied state, with each placeholder replaced by its object or accompanied by its contents.
    pub(super) fn describe(&mut self, b: &mut Builder<'_>, state: NodeId) -> NodeId {
        let mut mentioned = Vec::new();
        let state = self.substitute(b, state, &mut mentioned);
        if mentioned.is_empty() {
            return state;
        }
        let mut inputs = b.graph.inputs(state).to_vec();
        for id in self.reachable(b, &self.attempt.heap, mentioned) {
            match self.attempt.heap.get(id) {
                Some(known) if known.as_real().is_some() => {}
                Some(known) => {
                    let layout = self.attempt.objects[&id].layout.clone();
                    let op =
                        Op::ObjectState(ObjectState { object: self.first_number + id.0, layout, locks: known.locks });
                    let fields = known.fields.iter().map(|&field| self.resolved(b, field));
                    let contents: Vec<NodeId> =
                        [known.existing().unwrap_or(NodeId::NONE)].into_iter().chain(fields).collect();
                    inputs.push(b.graph.add(op, &contents, Type::Void));
                }
                None => self.regret(id, Cause::Merge(b.graph.origin)),
            }
        }
        b.graph.add(b.graph.op(state).clone(), &inputs, Type::Void)
    }

    /// Puts the objects that exist in place of their placeholders, and collects the others.
    fn substitute(&mut self, b: &mut Builder<'_>, state: NodeId, mentioned: &mut Vec<VirtualId>) -> NodeId {
        if self.attempt.plain_states.contains(&state) {
            return state;
        }
        let known = mentioned.len();
        let is_object = matches!(b.graph.op(state), Op::ObjectState(_));
        let mut inputs: SmallVec<[NodeId; 16]> = b.graph.inputs(state).into();
        for (position, input) in inputs.iter_mut().enumerate().filter(|(_, input)| **input != NodeId::NONE) {
            *input = match b.graph.op(*input) {
                Op::FrameState(_) | Op::ObjectState(_) => self.substitute(b, *input, mentioned),
                _ if is_object && position == 0 => self.materialize(b, *input, Cause::Merge(b.graph.origin)),
                _ => self.resolved(b, *input),
            };
            mentioned.extend(self.id_of(b, *input));
        }
        if inputs[..] != *b.graph.inputs(state) {
            return b.graph.add(b.graph.op(state).clone(), &inputs, Type::Void);
        }
        self.attempt.plain_states.extend((mentioned.len() == known).then_some(state));
        state
    }
}
