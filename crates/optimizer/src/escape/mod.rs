//! Partial escape analysis: an object is allocated only on the paths where something needs it to exist.
//!
//! This follows Stadler, Würthinger and Mössenböck (CGO 2014). The graph is copied with each allocation replaced by a
//! placeholder, and each path carries the contents of its placeholders. Loads, stores, locks and comparisons act on
//! those contents, states describe them, and any other use allocates the object on the spot.
//!
//! The copy is optimistic at merges and loops. When a guess proves wrong it notes what it should have done, carries on
//! to find the other wrong guesses, and is thrown away. Guesses are only ever withdrawn, so attempts converge, and
//! each takes time linear in the graph.

mod fates;
mod liveness;
mod loops;
mod merges;
mod objects;
mod states;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_ir::{BlockId, ClassId, Comparison, Constant, Kind, Layout, NodeId, Op, Schedule, Type};

pub(crate) use fates::Fates;
use fates::{Cause, survey};
use liveness::Liveness;
use objects::{Heap, Object, Source, State, VirtualId};

use crate::Bailout;
use crate::builder::{Address, Builder};
use crate::pipeline::Pipeline;
use crate::rewrite::{Pass, Rewriter, rewrite};

/// After this many attempts the graph is left as it was.
const MOST_ATTEMPTS: usize = 12;

/// Removes the allocations that it can, and says whether the graph changed.
pub(crate) fn run(pipeline: &mut Pipeline<'_>) -> Result<bool, Bailout> {
    let Pipeline { b, graph, schedule, .. } = pipeline;
    let (allocations, kept) = survey(&mut b.cx, graph, schedule);
    if allocations == kept.len() {
        return Ok(false);
    }
    let mut analysis = Analysis {
        liveness: Liveness::of(graph, schedule),
        first_number: b.cx.virtual_objects,
        lessons: Lessons { kept, ..Lessons::default() },
        ids: FxHashMap::default(),
        layouts: FxHashMap::default(),
        attempt: Attempt::default(),
    };
    for _ in 0..MOST_ATTEMPTS {
        analysis.attempt = Attempt { ends: vec![Heap::default(); schedule.blocks.len()], ..Attempt::default() };
        let copies = rewrite(b, graph, schedule, &mut analysis);
        if !analysis.attempt.failed {
            b.cx.virtual_objects += analysis.ids.len() as u32;
            b.cx.fates.update(graph, &analysis.lessons.kept, &analysis.attempt.escapes);
            pipeline.accept("escape", Some(&copies))?;
            return Ok(true);
        }
        b.restart(graph.successor());
    }
    Ok(false)
}

/// What earlier attempts found out.
#[derive(Default)]
struct Lessons {
    /// The allocations to leave where they are.
    kept: FxHashMap<NodeId, Cause>,
    /// The objects that must exist before a merge or a loop.
    exists_before: FxHashMap<(BlockId, VirtualId), Cause>,
    /// What a loop does with each value that it carries, where that is not the first guess.
    carried: FxHashMap<Source, loops::Carried>,
}

#[derive(Default)]
struct Attempt {
    objects: FxHashMap<VirtualId, Object>,
    /// The objects on the current path, and at the end of each block.
    heap: Heap,
    ends: Vec<Heap>,
    loops: FxHashMap<BlockId, loops::Header>,
    /// The new states that mention no placeholder.
    plain_states: FxHashSet<NodeId>,
    /// Each time that an old allocation's object was made to exist: how often that runs, and why.
    escapes: Vec<(NodeId, f32, Cause)>,
    failed: bool,
}

struct Analysis {
    liveness: Liveness,
    /// The number of the first placeholder. Lower numbers are the virtual objects of earlier runs.
    first_number: u32,
    lessons: Lessons,
    /// Ids are the same in every attempt, so that lessons can name objects.
    ids: FxHashMap<Source, VirtualId>,
    layouts: FxHashMap<(ClassId, usize), Rc<Layout>>,
    attempt: Attempt,
}

impl Pass for Analysis {
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        match (r.loop_at(block), &r.schedule[block].predecessors[..]) {
            (Some(id), _) => self.enter_loop(r, id),
            _ if *r.old.op(r.schedule[block].nodes[0]) == Op::Merge => self.enter_merge(r, block),
            (_, predecessors) => {
                self.attempt.heap =
                    predecessors.first().map(|from| self.attempt.ends[from.index()].clone()).unwrap_or_default();
                r.enter(block)
            }
        }
    }

    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        let mut operands = r.operands(node);
        operands.iter_mut().for_each(|operand| *operand = self.resolved(r.b, *operand));
        if let Some(value) = self.virtualize(r, node, &operands) {
            self.bind(r, node, value);
            return Some(());
        }
        let cause = Cause::of_use(r.old, node);
        operands.iter_mut().for_each(|operand| *operand = self.materialize(r.b, *operand, cause));
        let state = r.needs_state(node).then(|| {
            let state = r.value(r.old.input(node, 1));
            self.describe(r.b, state)
        });
        r.copy_with(node, state, &operands)
    }

    fn leave(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) {
        match r.loop_closed_by(block) {
            Some(id) => self.close_loop(r, id),
            None => {
                self.attempt.ends[block.index()] = std::mem::take(&mut self.attempt.heap);
                r.leave(block);
            }
        }
    }

    fn finish(&mut self, r: &mut Rewriter<'_, '_>) {
        self.attempt.loops.drain().for_each(|(_, header)| r.b.abandon_loop(header.open));
    }
}

impl Analysis {
    /// Gives an old node its new value. If that is a placeholder, its object lives for as long as the node does.
    fn bind(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId, value: NodeId) {
        r.map[node] = value;
        if let Some(id) = self.id_of(r.b, value) {
            self.object_mut(id).names.push(node);
        }
    }

    /// The objects of a heap that are still needed at the start of a block.
    fn live_objects(&mut self, schedule: &Schedule, heap: &Heap, block: BlockId) -> Vec<VirtualId> {
        let is_live = |id: &VirtualId| {
            let object = &self.attempt.objects[id];
            object.kept_until >= block
                || object.names.iter().any(|&name| self.liveness.is_live_into(schedule, name, block))
        };
        heap.ids().filter(is_live).collect()
    }

    /// Carries out a node on virtual objects alone, if it can be. The result is `NONE` if the node has no value.
    fn virtualize(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId, operands: &[NodeId]) -> Option<NodeId> {
        let op = r.old.op(node);
        if op.allocates() {
            return self.allocate(r, node, operands);
        }
        let b = &mut *r.b;
        if *op == Op::Compare(Comparison::Equal) {
            return self.are_same(b, operands[0], operands[1]).map(|same| b.graph.int(same.into()));
        }
        let id = self.id_of(b, *operands.first()?)?;
        let (layout, state) = (self.attempt.objects[&id].layout.clone(), self.attempt.heap.get(id)?);
        let field = |b: &mut Builder<'_>, access| {
            let address = b.locate(Address { access, base: operands[0], index: operands[1] });
            let (variable, offset) = address.split(&b.graph);
            let matches = |field: &sunda_ir::Access| {
                (field.location, field.storage, field.offset.into())
                    == (address.access.location, address.access.storage, offset)
            };
            layout.fields.iter().position(matches).filter(|_| variable == NodeId::NONE)
        };
        let can_change = state.is_virtual() && layout.cache.is_none();
        match *op {
            Op::ClassOf => return Some(b.constant(Constant::Class(layout.class))),
            Op::ArrayLength => return Some(b.graph.int(layout.fields.len() as i32)),
            Op::IsConstant => return Some(b.graph.int(0)),
            Op::Load(access) => return state.read(field(b, access)?, b.memory(access.location)),
            Op::OrderedLoad(access, _) if state.is_virtual() => return Some(state.fields[field(b, access)?]),
            Op::Store(access, _) if can_change => {
                let position = field(b, access)?;
                self.attempt.heap.edit(id).fields[position] = b.graph.narrow(access.storage, operands[2]);
            }
            Op::MonitorEnter if can_change => self.attempt.heap.edit(id).locks += 1,
            Op::MonitorExit if can_change && state.locks > 0 => self.attempt.heap.edit(id).locks -= 1,
            Op::KeepAlive => self.keep_alive(b, id),
            _ => return None,
        }
        Some(NodeId::NONE)
    }

    fn allocate(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId, operands: &[NodeId]) -> Option<NodeId> {
        let b = &mut *r.b;
        let layout = match r.old.op(node) {
            _ if self.lessons.kept.contains_key(&node) => return None,
            Op::Box(layout) => layout.clone(),
            Op::New { class, .. } => self.layout(b, *class, 0),
            _ => {
                let limit = i64::from(b.cx.options.virtual_array_limit);
                let length = b.graph.as_integer(operands[1]).filter(|length| (0..=limit).contains(length));
                let Some((class, length)) = b.as_class(operands[0]).zip(length) else {
                    self.attempt.escapes.push((node, b.path.frequency, Cause::UnknownLength));
                    return None;
                };
                self.layout(b, class, length as usize)
            }
        };
        let zeros = layout.fields.iter().map(|field| b.constant(Constant::zero(field.storage.kind())));
        let fields = if layout.cache.is_some() { operands.to_vec() } else { zeros.collect() };
        let object = Object::new(layout, r.old[node].origin, vec![node]);
        let (id, placeholder) = self.introduce(b, Source::Node(node), object);
        self.attempt.heap.insert(id, State::new(fields, 0));
        Some(placeholder)
    }

    /// Whether two references are one object, if a placeholder settles it.
    fn are_same(&self, b: &Builder<'_>, left: NodeId, right: NodeId) -> Option<bool> {
        let (id, other) =
            [(left, right), (right, left)].into_iter().find_map(|(a, other)| Some((self.id_of(b, a)?, other)))?;
        // Two boxes of one small value are one object, and one that may exist already may have been loaded.
        let unique = self.attempt.objects[&id].layout.cache.is_none()
            && (self.attempt.heap.get(id)?.is_virtual() || self.id_of(b, other).is_some());
        let decided = left == right || unique || b.graph.as_constant(other) == Some(Constant::Null);
        decided.then_some(left == right)
    }

    /// An object that does not exist cannot be collected, but what it refers to can.
    fn keep_alive(&mut self, b: &mut Builder<'_>, id: VirtualId) {
        for id in self.reachable(b, &self.attempt.heap, [id]) {
            let Some(state) = self.attempt.heap.get(id) else { continue };
            for value in state.fields.iter().copied().chain(state.existing()) {
                if b.graph.kind(value) == Kind::Reference
                    && self.id_of(b, value).is_none()
                    && b.graph.as_constant(value).is_none()
                {
                    b.append(Op::KeepAlive, &[value], Type::Void);
                }
            }
        }
    }
}
