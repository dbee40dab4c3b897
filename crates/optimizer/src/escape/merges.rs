//! Virtual objects at a merge.
//!
//! The predecessors' heaps are walked together from what is live. Objects that line up stay virtual, with a phi for
//! each field: one object on every path, or different ones of one shape that nothing else refers to. The rest are
//! allocated at the ends of their paths, and the walk starts again. An object that has escaped on only some paths is
//! not allocated on the others until something shows that it must be.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use sunda_ir::{BlockId, Constant, NodeId};

use super::objects::{Existence, address_of};
use super::{Analysis, Cause, Heap, Object, Source, State, VirtualId};
use crate::builder::{Builder, Path};
use crate::rewrite::Rewriter;

/// A use is rare if it runs less often than this share of the merge before it.
const RARE_SHARE: f32 = 0.5;

/// A value after the merge.
#[derive(Clone, Copy)]
enum Merged {
    /// The phi of one of the plan's columns.
    Column(usize),
    Object(VirtualId),
}

/// An object after the merge.
struct Joined {
    id: VirtualId,
    /// The object that it is on each path.
    sources: Vec<VirtualId>,
    fields: Vec<Merged>,
    locks: u32,
    /// The column of the object itself, if it exists on any path.
    existing: Option<usize>,
    /// It exists on every path.
    is_real: bool,
    /// The merges at which it was not allocated, although it might have been.
    merges: Vec<BlockId>,
    /// It may have existed before the loop around this merge began, so the loop cannot be the one to allocate it.
    is_from_outside_loop: bool,
    /// Which fields have the right value on the paths where it exists.
    readable: Vec<bool>,
}

#[derive(Default)]
struct Plan {
    columns: Vec<Vec<NodeId>>,
    objects: Vec<Joined>,
    /// What each path's objects become. One object cannot become two.
    claims: FxHashMap<(usize, VirtualId), VirtualId>,
    /// The objects to allocate, each on one path, before trying again.
    obstacles: Vec<(usize, VirtualId, Cause)>,
}

struct Merge<'a, 'vm> {
    analysis: &'a mut Analysis,
    b: &'a mut Builder<'vm>,
    block: BlockId,
    paths: Vec<Path>,
    heaps: Vec<Heap>,
    plan: Plan,
}

impl Analysis {
    pub(super) fn enter_merge(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        let (positions, paths) = r.arriving(block);
        let ends = &mut self.attempt.ends;
        let heaps: Vec<Heap> =
            positions.iter().map(|&at| std::mem::take(&mut ends[r.schedule[block].predecessors[at].index()])).collect();
        let phis: Vec<(NodeId, Vec<NodeId>)> = r.phis(block).map(|phi| (phi, r.column(phi, &positions))).collect();
        let mut live = self.live_objects(r.schedule, heaps.first()?, block);
        live.retain(|&id| heaps.iter().all(|heap| heap.get(id).is_some()));
        let mut merge = Merge { analysis: self, b: r.b, block, paths, heaps, plan: Plan::default() };
        let merged = loop {
            let merged = merge.walk(&live, &phis);
            if merge.plan.obstacles.is_empty() {
                break merged;
            }
            merge.remove_obstacles();
        };
        let Merge { paths, plan, .. } = merge;
        let values = r.b.merge(paths, &plan.columns)?;
        let value = |analysis: &Analysis, b: &mut Builder<'_>, merged| match merged {
            Merged::Column(column) => values[column],
            Merged::Object(id) => analysis.placeholder(b, id),
        };
        self.attempt.heap = Heap::default();
        for joined in plan.objects {
            let fields: Vec<NodeId> = joined.fields.iter().map(|&field| value(self, r.b, field)).collect();
            let layout = &self.attempt.objects[&joined.id].layout;
            let existence = match joined.existing.map(|column| values[column]) {
                None => Existence::No,
                Some(object) if joined.is_real => Existence::Yes(object),
                Some(existing) => {
                    let memory = |(field, ok): (&sunda_ir::Access, bool)| {
                        if ok { r.b.memory(field.location) } else { NodeId::NONE }
                    };
                    Existence::Perhaps {
                        existing,
                        merges: joined.merges,
                        tested_below: if joined.is_from_outside_loop { 0.0 } else { r.b.path.frequency * RARE_SHARE },
                        readable: layout.fields.iter().zip(joined.readable).map(memory).collect(),
                    }
                }
            };
            self.attempt.heap.insert(joined.id, State { fields, locks: joined.locks, existence });
        }
        for ((phi, _), merged) in phis.into_iter().zip(merged) {
            let merged = value(self, r.b, merged);
            self.bind(r, phi, merged);
        }
        Some(())
    }
}

impl Merge<'_, '_> {
    /// Plans the merge, and returns what each phi becomes.
    fn walk(&mut self, live: &[VirtualId], phis: &[(NodeId, Vec<NodeId>)]) -> Vec<Merged> {
        self.plan = Plan::default();
        for &id in live {
            self.claim(id, vec![id; self.paths.len()]);
        }
        let merged = phis.iter().map(|(phi, column)| self.column(Source::Node(*phi), column)).collect();
        let mut next = 0;
        while next < self.plan.objects.len() {
            self.join(next);
            next += 1;
        }
        merged
    }

    fn remove_obstacles(&mut self) {
        for (path, id, cause) in std::mem::take(&mut self.plan.obstacles) {
            self.on_path(path, |analysis, b| {
                let placeholder = analysis.placeholder(b, id);
                analysis.materialize(b, placeholder, cause);
            });
        }
    }

    /// Builds at the end of one predecessor.
    fn on_path<T>(&mut self, path: usize, build: impl FnOnce(&mut Analysis, &mut Builder<'_>) -> T) -> T {
        std::mem::swap(&mut self.b.path, &mut self.paths[path]);
        std::mem::swap(&mut self.analysis.attempt.heap, &mut self.heaps[path]);
        let result = build(self.analysis, self.b);
        std::mem::swap(&mut self.b.path, &mut self.paths[path]);
        std::mem::swap(&mut self.analysis.attempt.heap, &mut self.heaps[path]);
        result
    }

    fn obstruct(&mut self, sources: impl IntoIterator<Item = (usize, VirtualId)>, cause: Cause) {
        let unreal =
            |&(path, id): &(usize, VirtualId)| self.heaps[path].get(id).is_none_or(|it| it.as_real().is_none());
        self.plan.obstacles.extend(sources.into_iter().filter(unreal).map(|(path, id)| (path, id, cause)));
    }

    /// Plans for `sources`, one on each path, to become the object `id`.
    fn claim(&mut self, id: VirtualId, sources: Vec<VirtualId>) {
        let claims: Vec<_> =
            sources.iter().enumerate().map(|(path, &source)| self.plan.claims.insert((path, source), id)).collect();
        if claims.iter().all(Option::is_none) {
            self.plan.objects.push(Joined {
                id,
                sources,
                fields: Vec::new(),
                locks: 0,
                existing: None,
                is_real: false,
                merges: Vec::new(),
                is_from_outside_loop: false,
                readable: Vec::new(),
            });
        } else if claims.iter().any(|&claim| claim != Some(id)) {
            self.obstruct(sources.into_iter().enumerate(), Cause::Merge(self.b.graph.origin));
        }
    }

    /// Plans the merge of one value from each path.
    fn column(&mut self, source: Source, column: &[NodeId]) -> Merged {
        let ids: Vec<Option<VirtualId>> = column.iter().map(|&value| self.analysis.id_of(self.b, value)).collect();
        if let Some(sources) = ids.iter().copied().collect::<Option<Vec<VirtualId>>>()
            && let Some(id) = self.identity(source, &sources)
        {
            self.claim(id, sources);
            return Merged::Object(id);
        }
        let placeholders = ids.into_iter().enumerate().filter_map(|(path, id)| Some((path, id?)));
        self.obstruct(placeholders, Cause::Merge(self.b.graph.origin));
        let resolved =
            column.iter().zip(&self.heaps).map(|(&value, heap)| self.analysis.resolved_on(self.b, heap, value));
        self.plan.columns.push(resolved.collect());
        Merged::Column(self.plan.columns.len() - 1)
    }

    /// The object that one from each path can become.
    fn identity(&mut self, source: Source, sources: &[VirtualId]) -> Option<VirtualId> {
        let states: Vec<&State> =
            sources.iter().zip(&self.heaps).map(|(&id, heap)| heap.get(id)).collect::<Option<_>>()?;
        if sources.iter().all(|&id| id == sources[0]) {
            return Some(sources[0]);
        }
        let objects: Vec<&Object> = sources.iter().map(|id| &self.analysis.attempt.objects[id]).collect();
        let alike = states.iter().all(|state| state.is_virtual() && state.locks == states[0].locks)
            && objects.iter().all(|object| object.layout == objects[0].layout);
        let claimed = self.plan.claims.get(&(0, sources[0]));
        if let Some(&id) =
            claimed.filter(|&&id| self.plan.objects.iter().any(|it| it.id == id && it.sources == sources))
        {
            return Some(id);
        }
        let mut allocations: Vec<NodeId> = objects.iter().flat_map(|object| &object.allocations).copied().collect();
        allocations.sort_unstable();
        allocations.dedup();
        let object = Object::new(objects[0].layout.clone(), objects[0].origin, allocations);
        alike.then(|| self.analysis.introduce(self.b, source, object).0)
    }

    /// Plans the contents of an object.
    fn join(&mut self, index: usize) {
        let (id, sources) = (self.plan.objects[index].id, self.plan.objects[index].sources.clone());
        let states: Vec<State> =
            sources.iter().zip(&self.heaps).filter_map(|(&id, heap)| heap.get(id).cloned()).collect();
        let layout = self.analysis.attempt.objects[&id].layout.clone();
        if !states.iter().all(State::is_virtual) {
            return self.join_escaped(index, &states);
        }
        for field in 0..layout.fields.len() {
            let column: Vec<NodeId> = states.iter().map(|state| state.fields[field]).collect();
            let merged = self.column(Source::Field { owner: id, field, block: self.block }, &column);
            self.plan.objects[index].fields.push(merged);
        }
        self.plan.objects[index].locks = states[0].locks;
    }

    /// Plans an object that is the same on every path, and may exist on some.
    fn join_escaped(&mut self, index: usize, states: &[State]) {
        let id = self.plan.objects[index].id;
        let null = self.b.constant(Constant::Null);
        self.plan.objects[index].existing = Some(self.plan.columns.len());
        self.plan.columns.push(states.iter().map(|state| state.existing().unwrap_or(null)).collect());
        if states.iter().all(|state| state.as_real().is_some()) {
            self.plan.objects[index].is_real = true;
            return;
        }
        let deferred_at = |state: &State| match &state.existence {
            Existence::No => vec![self.block],
            Existence::Perhaps { merges, .. } => merges.clone(),
            Existence::Yes(_) => Vec::new(),
        };
        let merges: BTreeSet<BlockId> = states.iter().flat_map(deferred_at).collect();
        self.plan.objects[index].merges = merges.into_iter().collect();
        self.plan.objects[index].is_from_outside_loop =
            states.iter().any(|state| matches!(state.existence, Existence::Perhaps { tested_below: 0.0, .. }));
        let object = &self.analysis.attempt.objects[&id];
        let (field_count, cause) =
            (object.layout.fields.len(), object.cause.unwrap_or(Cause::Merge(self.b.graph.origin)));
        let lesson = self.analysis.lessons.exists_before.get(&(self.block, id)).copied();
        let deferrable = lesson.is_none() && states.iter().all(|state| state.locks == 0);
        if !(deferrable && (0..field_count).all(|field| self.join_escaped_field(index, states, field).is_some())) {
            self.obstruct((0..states.len()).map(|path| (path, id)), lesson.unwrap_or(cause));
        }
    }

    /// Plans a field of such an object, by loading it on the paths where the object exists.
    fn join_escaped_field(&mut self, index: usize, states: &[State], field: usize) -> Option<()> {
        let id = self.plan.objects[index].id;
        let layout = self.analysis.attempt.objects[&id].layout.clone();
        let mut readable = true;
        let mut column = Vec::new();
        for (path, state) in states.iter().enumerate() {
            column.push(self.on_path(path, |_, b| match state.as_real() {
                Some(object) => {
                    let address = address_of(b, &layout, object, field);
                    b.plain_load(address, b.loaded_type(&address))
                }
                None => {
                    readable &= state.read(field, b.memory(layout.fields[field].location)).is_some();
                    state.fields[field]
                }
            }));
        }
        let unreal = |(&value, heap): (&NodeId, &Heap)| {
            self.analysis.id_of(self.b, self.analysis.resolved_on(self.b, heap, value))
        };
        if let Some(child) = column.iter().zip(&self.heaps).find_map(unreal) {
            // Where the object exists so does its child, and the field is only known to hold it if the load says so.
            let placeholder = self.analysis.placeholder(self.b, child);
            for ((value, state), heap) in column.iter_mut().zip(states).zip(&self.heaps) {
                let real_child = heap.get(child)?.as_real();
                (*value == placeholder || state.as_real().is_some()).then_some(())?;
                readable &= *value == placeholder || Some(*value) == real_child;
                *value = placeholder;
            }
        }
        let merged = self.column(Source::Field { owner: id, field, block: self.block }, &column);
        self.plan.objects[index].fields.push(merged);
        self.plan.objects[index].readable.push(readable);
        Some(())
    }
}
