//! Virtual objects across a loop.
//!
//! At the header every object is guessed to stay virtual, and each field that the loop may store to becomes a phi.
//! A phi or field that holds a virtual object is guessed to keep that object, then to get a new one of the same shape
//! in each iteration, and only then to need a real one. The back edge checks the guesses.

use rustc_hash::FxHashSet;
use sunda_ir::{BlockId, Location, LoopId, NodeId, Op, Type};

use super::objects::Existence;
use super::{Analysis, Cause, Heap, Object, Source, State, VirtualId};
use crate::builder::{Builder, OpenLoop};
use crate::rewrite::Rewriter;

/// What a loop does with a phi or field whose first value is a virtual object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Carried {
    Same,
    Fresh,
    Real(Cause),
}

/// A phi or field at the header.
enum Slot {
    /// The loop cannot change it.
    Fixed(NodeId),
    /// A phi of real values: its first value and type, and then the phi itself.
    Phi(NodeId, Type),
    /// It is guessed to hold this placeholder throughout.
    Same(Source, NodeId),
    /// It is guessed to hold an object that nothing else refers to, which has this id, locks and fields at the header.
    Fresh(Source, VirtualId, u32, Vec<Slot>),
}

/// A loop's guesses.
pub(super) struct Header {
    pub open: OpenLoop,
    phis: Vec<(NodeId, Slot)>,
    /// The objects from before the loop that are virtual at its header, and their fields.
    surviving: Vec<(VirtualId, Vec<Slot>)>,
}

/// One try at guessing.
struct Planner<'a, 'vm> {
    analysis: &'a mut Analysis,
    b: &'a mut Builder<'vm>,
    header: BlockId,
    stored: &'a FxHashSet<Location>,
    /// The objects that keep their identity, in the order found, and those that a slot has taken as its own.
    surviving: Vec<VirtualId>,
    owned: Vec<VirtualId>,
    obstacles: Vec<(NodeId, Cause)>,
}

impl Planner<'_, '_> {
    fn survive(&mut self, id: VirtualId) {
        self.surviving.extend((!self.surviving.contains(&id)).then_some(id));
    }

    fn slot(&mut self, source: Source, value: NodeId, ty: Type, may_change: bool) -> Slot {
        let value = if may_change { self.analysis.resolved(self.b, value) } else { value };
        let Some(id) = self.analysis.id_of(self.b, value) else {
            return if may_change { Slot::Phi(value, ty) } else { Slot::Fixed(value) };
        };
        let first_guess = if matches!(source, Source::Node(_)) { Carried::Fresh } else { Carried::Same };
        let guess = self.analysis.lessons.carried.get(&source).copied().unwrap_or(first_guess);
        let state = self.analysis.attempt.heap.get(id).filter(|state| state.is_virtual()).cloned();
        match (guess, state) {
            _ if !may_change => {
                self.survive(id);
                Slot::Fixed(value)
            }
            (Carried::Same, _) => {
                self.survive(id);
                Slot::Same(source, value)
            }
            (Carried::Fresh, Some(state)) if !self.owned.contains(&id) => {
                self.owned.push(id);
                let first = &self.analysis.attempt.objects[&id];
                let object = Object::new(first.layout.clone(), first.origin, first.allocations.clone());
                let (fresh, _) = self.analysis.introduce(self.b, source, object);
                Slot::Fresh(source, fresh, state.locks, self.fields(fresh, &state, |_| true))
            }
            (guess, _) => {
                let cause = if let Carried::Real(cause) = guess { cause } else { Cause::Loop(self.b.graph.origin) };
                self.obstacles.push((value, cause));
                Slot::Fixed(value)
            }
        }
    }

    fn fields(&mut self, owner: VirtualId, state: &State, may_change: impl Fn(Location) -> bool) -> Vec<Slot> {
        let layout = self.analysis.attempt.objects[&owner].layout.clone();
        let slot = |(field, &value): (usize, &NodeId)| {
            let (access, source) = (layout.fields[field], Source::Field { owner, field, block: self.header });
            self.slot(source, value, access.storage.value_type(), may_change(access.location))
        };
        state.fields.iter().enumerate().map(slot).collect()
    }

    /// The fields of each object that keeps its identity and is virtual.
    fn surviving_fields(&mut self) -> Vec<(VirtualId, Vec<Slot>)> {
        let (mut planned, mut next, stored) = (Vec::new(), 0, self.stored);
        while let Some(&id) = self.surviving.get(next) {
            next += 1;
            let Some(state) = self.analysis.attempt.heap.get(id).filter(|state| state.as_real().is_none()).cloned()
            else {
                continue;
            };
            let lesson = self.analysis.lessons.exists_before.get(&(self.header, id)).copied();
            let shared = self.owned.contains(&id).then_some(Cause::Loop(self.b.graph.origin));
            if let Some(cause) = lesson.or(shared) {
                self.obstacles.push((self.analysis.placeholder(self.b, id), cause));
            }
            let may_change =
                |location| state.is_virtual() && (stored.contains(&location) || stored.contains(&Location::Any));
            let fields = self.fields(id, &state, may_change);
            planned.extend(state.is_virtual().then_some((id, fields)));
        }
        planned
    }
}

/// What the back edge has found so far.
#[derive(Default)]
struct BackEdge {
    /// Each phi and its next value, which may be a placeholder.
    phis: Vec<(NodeId, NodeId)>,
    owned: Vec<(VirtualId, Source)>,
}

impl Analysis {
    pub(super) fn enter_loop(&mut self, r: &mut Rewriter<'_, '_>, id: LoopId) -> Option<()> {
        let header = r.schedule[id].header;
        let entry = r.schedule[header].predecessors[0].index();
        r.resume_before(id)?;
        self.attempt.heap = std::mem::take(&mut self.attempt.ends[entry]);
        let stores = r.loop_nodes(id).filter(|&node| !r.initializes_in(id, node));
        let stored = stores
            .filter_map(|node| if let Op::Store(access, _) = r.old.op(node) { Some(access.location) } else { None });
        let stored: FxHashSet<Location> = stored.collect();
        let firsts: Vec<(NodeId, NodeId)> = r.phis(header).map(|phi| (phi, r.value(r.old.input(phi, 1)))).collect();
        let (mut phis, mut surviving, outer) = loop {
            let live = self.live_objects(r.schedule, &self.attempt.heap.clone(), header);
            let (owned, obstacles) = Default::default();
            let mut planner =
                Planner { analysis: self, b: r.b, header, stored: &stored, surviving: live, owned, obstacles };
            let slot = |&(phi, first): &(NodeId, NodeId)| {
                (phi, planner.slot(Source::Node(phi), first, r.old.ty(phi), !r.invariant[phi]))
            };
            let phis: Vec<(NodeId, Slot)> = firsts.iter().map(slot).collect();
            let surviving = planner.surviving_fields();
            let Planner { obstacles, surviving: outer, .. } = planner;
            if obstacles.is_empty() {
                break (phis, surviving, outer);
            }
            obstacles.into_iter().for_each(|(value, cause)| _ = self.materialize(r.b, value, cause));
        };
        let open = r.open_loop(id, r.trips(id));
        let before = std::mem::take(&mut self.attempt.heap);
        self.carry(&before, &outer, r.schedule[id].latch);
        for (object, slots) in &mut surviving {
            let fields = slots.iter_mut().map(|slot| self.open_slot(r.b, &open, slot)).collect();
            self.attempt.heap.edit(*object).fields = fields;
        }
        for (phi, slot) in &mut phis {
            let value = self.open_slot(r.b, &open, slot);
            self.bind(r, *phi, value);
        }
        self.attempt.loops.insert(header, Header { open, phis, surviving });
        Some(())
    }

    /// Brings objects into a loop, where they are live until its end.
    fn carry(&mut self, before: &Heap, objects: &[VirtualId], latch: BlockId) {
        for (id, state) in objects.iter().filter_map(|&id| Some((id, before.get(id)?))) {
            let mut state = state.clone();
            // The next trip would not know that this one had allocated it.
            if let Existence::Perhaps { tested_below, .. } = &mut state.existence {
                *tested_below = 0.0;
            }
            self.attempt.heap.insert(id, state);
            let object = self.object_mut(id);
            object.kept_until = object.kept_until.max(latch);
        }
    }

    /// Makes a slot's phis, and returns its value in the loop.
    fn open_slot(&mut self, b: &mut Builder<'_>, open: &OpenLoop, slot: &mut Slot) -> NodeId {
        match slot {
            Slot::Fixed(value) | Slot::Same(_, value) => *value,
            Slot::Phi(value, ty) => {
                *value = b.loop_phi(open, *value, *ty);
                *value
            }
            Slot::Fresh(_, id, locks, fields) => {
                let fields = fields.iter_mut().map(|field| self.open_slot(b, open, field)).collect();
                self.attempt.heap.insert(*id, State::new(fields, *locks));
                self.placeholder(b, *id)
            }
        }
    }

    pub(super) fn close_loop(&mut self, r: &mut Rewriter<'_, '_>, id: LoopId) {
        let block = r.schedule[id].header;
        let Some(header) = self.attempt.loops.remove(&block) else { return };
        let here = Cause::Loop(r.old[r.schedule[block].nodes[0]].origin);
        let mut edge = BackEdge::default();
        for (phi, slot) in &header.phis {
            let next = r.value(r.old.input(*phi, 2));
            self.close_slot(r.b, slot, next, &mut edge, here);
        }
        for (object, slots) in &header.surviving {
            let fields =
                self.attempt.heap.get(*object).filter(|state| state.is_virtual()).map(|state| state.fields.clone());
            for (slot, next) in slots.iter().zip(fields.unwrap_or_default()) {
                self.close_slot(r.b, slot, next, &mut edge, here);
            }
        }
        edge.phis.iter_mut().for_each(|(_, next)| *next = self.materialize(r.b, *next, here));
        for &(object, _) in &header.surviving {
            if let Some(cause) = self.has_escaped(object, here) {
                self.regret_at(block, object, cause);
            }
        }
        for (object, source) in edge.owned {
            let outer = header.surviving.iter().any(|it| it.0 == object);
            if let Some(cause) = self.has_escaped(object, here).or(outer.then_some(here)) {
                self.guess_again(source, Carried::Real(cause));
            }
        }
        r.b.close_loop(header.open, edge.phis);
    }

    /// Why an object is not virtual here, if it is not.
    fn has_escaped(&self, id: VirtualId, otherwise: Cause) -> Option<Cause> {
        let is_virtual = self.attempt.heap.get(id).is_some_and(State::is_virtual);
        (!is_virtual).then(|| self.attempt.objects[&id].cause.unwrap_or(otherwise))
    }

    fn guess_again(&mut self, source: Source, guess: Carried) {
        self.attempt.failed = true;
        self.lessons.carried.insert(source, guess);
    }

    fn close_slot(&mut self, b: &mut Builder<'_>, slot: &Slot, next: NodeId, edge: &mut BackEdge, here: Cause) {
        match slot {
            Slot::Fixed(_) => {}
            Slot::Phi(phi, _) => edge.phis.push((*phi, next)),
            Slot::Same(_, value) if *value == next => {}
            Slot::Same(source, _) => self.guess_again(*source, Carried::Fresh),
            Slot::Fresh(source, id, locks, slots) => {
                let objects = &self.attempt.objects;
                let fits = |next: &VirtualId| {
                    objects[next].layout == objects[id].layout && edge.owned.iter().all(|it| it.0 != *next)
                };
                let object = self.id_of(b, next).filter(fits);
                let state = object.and_then(|object| self.attempt.heap.get(object));
                match object.zip(state.filter(|state| state.is_virtual() && state.locks == *locks).cloned()) {
                    Some((object, state)) => {
                        edge.owned.push((object, *source));
                        slots
                            .iter()
                            .zip(state.fields)
                            .for_each(|(slot, next)| self.close_slot(b, slot, next, edge, here));
                    }
                    None => {
                        let cause = object.and_then(|object| self.has_escaped(object, here)).unwrap_or(here);
                        self.guess_again(*source, Carried::Real(cause));
                    }
                }
            }
        }
    }
}
