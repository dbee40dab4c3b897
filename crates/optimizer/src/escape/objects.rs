//! Virtual objects, their contents along a path, and making them exist.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use sunda_abi::object;
use sunda_ir::{
    Access, BlockId, ClassId, Constant, Indexing, Layout, MemoryOrder, NodeId, Op, Origin, Reference, Type,
};

use super::{Analysis, Cause};
use crate::builder::{Address, Builder};

/// How often an object that has escaped on some paths is taken not to have.
const MISSING_PROBABILITY: f32 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct VirtualId(pub u32);

/// Where an object comes from, in terms that are the same in every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// An old allocation or phi.
    Node(NodeId),
    /// What a field holds after a merge, or in each iteration of a loop.
    Field { owner: VirtualId, field: usize, block: BlockId },
}

#[derive(Clone)]
pub(super) struct Object {
    pub layout: Rc<Layout>,
    pub origin: Origin,
    /// The old allocations that may have made it.
    pub allocations: Vec<NodeId>,
    /// The old nodes whose value it is. It is needed for as long as one of them is.
    pub names: Vec<NodeId>,
    /// It is also needed up to this block: the latch of a loop that must check its guesses about it.
    pub kept_until: BlockId,
    /// Why it last had to exist.
    pub cause: Option<Cause>,
}

impl Object {
    pub fn new(layout: Rc<Layout>, origin: Origin, allocations: Vec<NodeId>) -> Object {
        Object { layout, origin, allocations, names: Vec::new(), kept_until: BlockId(0), cause: None }
    }
}

/// Whether an object exists.
#[derive(Clone, Debug)]
pub(super) enum Existence {
    No,
    /// It escaped on only some of the paths into `merges`, so `existing` is it or null. A field can still be read for
    /// as long as its location has the definition in `readable`.
    Perhaps {
        existing: NodeId,
        merges: Vec<BlockId>,
        readable: Vec<NodeId>,
        /// A use that runs less often than this tests whether the object exists, and allocates it if not. Any other
        /// use would rather that it had been allocated before the merges.
        tested_below: f32,
    },
    Yes(NodeId),
}

/// An object at one point.
#[derive(Clone, Debug)]
pub(super) struct State {
    /// Values or placeholders. Empty once the object exists.
    pub fields: Vec<NodeId>,
    pub locks: u32,
    pub existence: Existence,
}

impl State {
    pub fn new(fields: Vec<NodeId>, locks: u32) -> State {
        State { fields, locks, existence: Existence::No }
    }

    pub fn real(object: NodeId) -> State {
        State { fields: Vec::new(), locks: 0, existence: Existence::Yes(object) }
    }

    pub fn is_virtual(&self) -> bool {
        matches!(self.existence, Existence::No)
    }

    /// The object, if it certainly exists.
    pub fn as_real(&self) -> Option<NodeId> {
        if let Existence::Yes(object) = self.existence { Some(object) } else { None }
    }

    /// The value that holds the object if it exists.
    pub fn existing(&self) -> Option<NodeId> {
        if let Existence::Perhaps { existing, .. } = self.existence { Some(existing) } else { self.as_real() }
    }

    /// A field's value, where `memory` is the definition of its location.
    pub fn read(&self, field: usize, memory: NodeId) -> Option<NodeId> {
        match &self.existence {
            Existence::No => Some(self.fields[field]),
            Existence::Perhaps { readable, .. } => (readable[field] == memory).then(|| self.fields[field]),
            Existence::Yes(_) => None,
        }
    }
}

/// The objects that a path knows, in order of id. Branches share it until one changes it.
#[derive(Clone, Default)]
pub(super) struct Heap(Rc<Vec<(VirtualId, Rc<State>)>>);

impl Heap {
    fn position(&self, id: VirtualId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&id, |entry| entry.0)
    }

    pub fn get(&self, id: VirtualId) -> Option<&State> {
        self.position(id).ok().map(|position| &*self.0[position].1)
    }

    pub fn edit(&mut self, id: VirtualId) -> &mut State {
        let position = self.position(id).expect("only a known object is changed");
        Rc::make_mut(&mut Rc::make_mut(&mut self.0)[position].1)
    }

    pub fn insert(&mut self, id: VirtualId, state: State) {
        match self.position(id) {
            Ok(position) => Rc::make_mut(&mut self.0)[position].1 = Rc::new(state),
            Err(position) => Rc::make_mut(&mut self.0).insert(position, (id, Rc::new(state))),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = VirtualId> + '_ {
        self.0.iter().map(|entry| entry.0)
    }
}

/// The address of one of a layout's fields or elements.
pub(super) fn address_of(b: &mut Builder<'_>, layout: &Layout, object: NodeId, field: usize) -> Address {
    match layout.element {
        Some(element) => Address::element(element, object, b.graph.int(field as i32)),
        None => Address::field(layout.fields[field], object),
    }
}

impl Analysis {
    /// The layout of an instance, or of an array of this length.
    pub(super) fn layout(&mut self, b: &mut Builder<'_>, class: ClassId, length: usize) -> Rc<Layout> {
        let describe = || {
            let info = b.cx.vm.class(class);
            let element = info.element.map(|(element, _)| element);
            let at = |access: Access, index: usize| {
                let offset = object::ARRAY_DATA + ((index as i32) << access.storage.shift());
                Access { indexing: Indexing::None, offset, ..access }
            };
            let fields = match element {
                Some(element) => (0..length).map(|index| at(Access::element(element), index)).collect(),
                None => b.cx.fields_of(class).iter().map(|&(_, field)| b.cx.access(field)).collect(),
            };
            Rc::new(Layout { class, size: info.instance_size, element, fields, cache: None })
        };
        self.layouts.entry((class, length)).or_insert_with(describe).clone()
    }

    /// Gives an object its id and its placeholder.
    pub(super) fn introduce(&mut self, b: &mut Builder<'_>, source: Source, object: Object) -> (VirtualId, NodeId) {
        let next = VirtualId(self.ids.len() as u32);
        let id = *self.ids.entry(source).or_insert(next);
        self.attempt.objects.insert(id, object);
        (id, self.placeholder(b, id))
    }

    pub(super) fn placeholder(&self, b: &mut Builder<'_>, id: VirtualId) -> NodeId {
        let ty = Type::Reference(Reference::exactly(self.attempt.objects[&id].layout.class));
        b.graph.unique(Op::VirtualObject(self.first_number + id.0), &[], ty)
    }

    /// The object that a value is the placeholder of.
    pub(super) fn id_of(&self, b: &Builder<'_>, value: NodeId) -> Option<VirtualId> {
        let Op::VirtualObject(number) = b.graph.op(value.get()?) else { return None };
        number.checked_sub(self.first_number).map(VirtualId)
    }

    pub(super) fn object_mut(&mut self, id: VirtualId) -> &mut Object {
        self.attempt.objects.get_mut(&id).expect("a placeholder has an object")
    }

    /// A value, or the object that it stands for if that exists on this heap.
    pub(super) fn resolved_on(&self, b: &Builder<'_>, heap: &Heap, value: NodeId) -> NodeId {
        self.id_of(b, value).and_then(|id| heap.get(id)?.as_real()).unwrap_or(value)
    }

    pub(super) fn resolved(&self, b: &Builder<'_>, value: NodeId) -> NodeId {
        self.resolved_on(b, &self.attempt.heap, value)
    }

    /// Some objects and all that they refer to, each after those that it refers to unless they form a cycle.
    pub(super) fn reachable(
        &self,
        b: &Builder<'_>,
        heap: &Heap,
        roots: impl IntoIterator<Item = VirtualId>,
    ) -> Vec<VirtualId> {
        let mut seen = FxHashSet::default();
        let mut order = Vec::new();
        let mut pending: Vec<(VirtualId, bool)> = roots.into_iter().map(|id| (id, false)).collect();
        while let Some((id, expanded)) = pending.pop() {
            if expanded {
                order.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                let fields = heap.get(id).map(|state| &state.fields[..]).unwrap_or_default();
                pending.extend(fields.iter().filter_map(|&field| self.id_of(b, field)).map(|child| (child, false)));
            }
        }
        order
    }

    /// Notes that an object should never have been virtual.
    pub(super) fn regret(&mut self, id: VirtualId, cause: Cause) {
        self.attempt.failed = true;
        self.lessons.kept.extend(self.attempt.objects[&id].allocations.iter().map(|&node| (node, cause)));
    }

    /// Notes that an object should have existed before a merge or a loop.
    pub(super) fn regret_at(&mut self, block: BlockId, id: VirtualId, cause: Cause) {
        self.attempt.failed = true;
        self.lessons.exists_before.insert((block, id), cause);
    }

    /// A real value for `value`. If it is a placeholder, its object and all that that refers to are allocated here.
    pub(super) fn materialize(&mut self, b: &mut Builder<'_>, value: NodeId, cause: Cause) -> NodeId {
        let Some(root) = self.id_of(b, self.resolved(b, value)) else { return self.resolved(b, value) };
        let (origin, mut cyclic) = (b.graph.origin, Vec::new());
        for id in self.reachable(b, &self.attempt.heap, [root]) {
            let object = match self.attempt.heap.get(id).cloned() {
                Some(State { existence: Existence::Yes(_), .. }) => continue,
                Some(State {
                    existence: Existence::Perhaps { existing, merges, tested_below, .. }, fields, ..
                }) => {
                    let is_complete = fields.iter().all(|&field| self.id_of(b, self.resolved(b, field)).is_none());
                    if b.path.frequency < tested_below && is_complete && b.path.checkpoint.is_some() {
                        self.build_unless_existing(b, id, &fields, existing, cause)
                    } else {
                        merges.into_iter().for_each(|merge| self.regret_at(merge, id, cause));
                        existing
                    }
                }
                Some(state) if state.locks == 0 && b.path.checkpoint.is_some() => {
                    self.build(b, id, &state.fields, &mut cyclic, cause)
                }
                // Taking its locks now would be a side effect, and without a checkpoint nothing can be allocated.
                _ => {
                    self.regret(id, cause);
                    b.graph.add(
                        Op::Parameter(0),
                        &[],
                        Type::Reference(Reference::exactly(self.attempt.objects[&id].layout.class)),
                    )
                }
            };
            self.attempt.heap.insert(id, State::real(object));
            self.object_mut(id).cause = Some(cause);
        }
        for (address, value) in cyclic {
            b.store(address, MemoryOrder::Plain, self.resolved(b, value));
        }
        b.graph.origin = origin;
        self.resolved(b, value)
    }

    /// The object in `existing`, or a new one if that is null. All that its fields refer to exists.
    fn build_unless_existing(
        &mut self,
        b: &mut Builder<'_>,
        id: VirtualId,
        fields: &[NodeId],
        existing: NodeId,
        cause: Cause,
    ) -> NodeId {
        let is_missing = b.is_null(existing);
        let [missing, present] = b.branch(is_missing, MISSING_PROBABILITY);
        let built = b.resume(missing).map(|()| self.build(b, id, fields, &mut Vec::new(), cause));
        let built = built.map(|object| (b.path.clone(), object));
        let arrivals = built.into_iter().chain(present.map(|path| (path, existing))).collect();
        b.merge_arrivals(arrivals).expect("a branch goes some way")
    }

    /// Allocates an object and stores its fields, but for those that refer to objects still to come.
    fn build(
        &mut self,
        b: &mut Builder<'_>,
        id: VirtualId,
        fields: &[NodeId],
        later: &mut Vec<(Address, NodeId)>,
        cause: Cause,
    ) -> NodeId {
        let Object { layout, origin, allocations, .. } = &self.attempt.objects[&id];
        self.attempt.escapes.extend(allocations.iter().map(|&node| (node, b.path.frequency, cause)));
        b.graph.origin = *origin;
        let object = match layout.element {
            _ if layout.cache.is_some() => return b.boxed(layout.clone(), fields[0]),
            Some(element) => {
                let (class, length) = (b.constant(Constant::Class(layout.class)), b.graph.int(fields.len() as i32));
                b.allocate_array(element, class, length)
            }
            None => b.allocate(layout.class),
        };
        for (field, &value) in fields.iter().enumerate() {
            let (address, value) = (address_of(b, layout, object, field), self.resolved(b, value));
            if self.id_of(b, value).is_some() {
                later.push((address, value));
            } else {
                b.store(address, MemoryOrder::Plain, value);
            }
        }
        object
    }
}
