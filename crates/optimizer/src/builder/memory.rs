//! Loads and stores: memory SSA, forwarding, and folding of what cannot change.
//!
//! A path knows the last node to write each location. A load walks back from that node over the stores that cannot
//! alias it. It then reuses a stored value, an earlier load or a new object's zero, and only otherwise becomes a node.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use sunda_abi::object;
use sunda_classfile::descriptor;
use sunda_ir::{
    Access, BinaryOp, Comparison, Constant, Graph, Indexing, Kind, Location, MemoryOrder, NodeId, Nullness, ObjectId,
    Op, Reason, Reference, Storage, Type, UnaryOp, Writes,
};

use super::Builder;
use super::dominance::Scoped;
use crate::{Assumption, Initialization};

/// How many stores a load looks past.
const STORES_SKIPPED: usize = 48;
/// How far into two indices a common term is looked for.
const DISTANCE_DEPTH: u32 = 3;

/// The last node to write each location.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    mutable: NodeId,
    finals: NodeId,
    /// The locations written since, in order.
    slices: Rc<Vec<(Location, NodeId)>>,
}

impl Memory {
    pub fn at_start() -> Memory {
        Memory { mutable: Graph::START, finals: Graph::START, slices: Rc::default() }
    }

    fn position(&self, location: Location) -> Result<usize, usize> {
        self.slices.binary_search_by_key(&location, |slice| slice.0)
    }

    fn get(&self, location: Location) -> NodeId {
        let rest = if location.is_final() { self.finals } else { self.mutable };
        self.position(location).map_or(rest, |position| self.slices[position].1)
    }

    pub fn write(&mut self, writes: Writes, node: NodeId) {
        match writes {
            Writes::Nothing => {}
            Writes::Only(location) => match self.position(location) {
                Ok(position) => Rc::make_mut(&mut self.slices)[position].1 = node,
                Err(position) => Rc::make_mut(&mut self.slices).insert(position, (location, node)),
            },
            Writes::Mutable => {
                self.mutable = node;
                Rc::make_mut(&mut self.slices).retain(|(location, _)| location.is_final());
            }
            Writes::Everything => *self = Memory { mutable: node, finals: node, slices: Rc::default() },
        }
    }

    /// Memory after `merge`, which becomes the definition of whatever its predecessors disagree on.
    pub fn merge<'a>(all: impl Iterator<Item = &'a Memory>, merge: NodeId) -> Memory {
        let agreed = |a: NodeId, b: NodeId| if a == b { a } else { merge };
        let join = |a: Memory, b: Memory| {
            let (mutable, finals) = (agreed(a.mutable, b.mutable), agreed(a.finals, b.finals));
            if Rc::ptr_eq(&a.slices, &b.slices) {
                return Memory { mutable, finals, slices: a.slices };
            }
            let written = a.slices.iter().chain(b.slices.iter()).map(|slice| slice.0);
            let mut slices: Vec<_> =
                written.map(|location| (location, agreed(a.get(location), b.get(location)))).collect();
            slices.sort();
            slices.dedup();
            Memory { mutable, finals, slices: Rc::new(slices) }
        };
        all.cloned().reduce(join).expect("a merge has predecessors")
    }
}

/// An access with its operands, either of which may be `NONE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    pub access: Access,
    pub base: NodeId,
    pub index: NodeId,
}

impl Address {
    /// An instance field, or with no base a static one.
    pub fn field(access: Access, base: NodeId) -> Address {
        Address { access, base, index: NodeId::NONE }
    }

    pub fn element(storage: Storage, array: NodeId, index: NodeId) -> Address {
        Address { access: Access::element(storage), base: array, index }
    }

    /// The variable part of the index, if any, and the bytes from the base that are constant.
    pub fn split(&self, graph: &Graph) -> (NodeId, i64) {
        let (term, constant) = match self.index.get() {
            None => (NodeId::NONE, 0),
            Some(index) => graph.as_integer(index).map_or_else(|| graph.split_offset(index), |at| (NodeId::NONE, at)),
        };
        (term, (constant << self.scale()).wrapping_add(self.access.offset.into()))
    }

    /// The log of the bytes that the index counts in.
    fn scale(&self) -> u8 {
        if self.access.indexing == Indexing::Element { self.access.storage.shift() } else { 0 }
    }
}

#[derive(PartialEq, Eq)]
enum Alias {
    Must,
    May,
    Not,
}

/// The values that need not be computed again.
#[derive(Default)]
pub(super) struct Available {
    /// By address and the definition of its location.
    loads: Scoped<(Address, NodeId), NodeId>,
    /// What the constructor stored in a final field.
    finals: Scoped<Address, NodeId>,
    /// The new objects and phis that have been stored or passed on.
    pub escaped: Scoped<NodeId, ()>,
    /// The new objects that have been given a new object to hold.
    holders: FxHashSet<NodeId>,
    pub anchored: Scoped<(Op, [NodeId; 2]), NodeId>,
}

impl Available {
    pub fn clear(&mut self) {
        self.loads.clear();
        self.finals.clear();
        self.escaped.clear();
        self.holders.clear();
        self.anchored.clear();
    }
}

impl Builder<'_> {
    /// The last node on this path to write a location.
    pub fn memory(&self, location: Location) -> NodeId {
        self.path.memory.get(location)
    }

    /// Whether a value is an object that this graph allocates.
    pub fn is_allocation(&self, value: NodeId) -> bool {
        value != NodeId::NONE && matches!(self.graph.op(value), Op::New { .. } | Op::NewArray(_))
    }

    /// Whether a value is a new object that holds another, as an iterator over a new collection does.
    pub fn holds_allocation(&self, value: NodeId) -> bool {
        self.available.holders.contains(&value)
    }

    /// Whether two references are certainly different objects.
    pub(super) fn are_distinct(&self, a: NodeId, b: NodeId) -> bool {
        // A value made before an allocation cannot be it. Parameters and constants are older than any.
        let predates = |value: NodeId, new: NodeId| {
            self.is_allocation(new)
                && (value < new || matches!(self.graph.op(value), Op::Parameter(_) | Op::Constant(_)))
        };
        let constants = self.graph.as_object(a).is_some() && self.graph.as_object(b).is_some();
        a != b && (predates(a, b) || predates(b, a) || constants)
    }

    fn alias(&self, a: &Address, b: &Address) -> Alias {
        let ((a_term, a_start), (b_term, b_start)) = (a.split(&self.graph), b.split(&self.graph));
        let distance = match (a_term.get(), b_term.get()) {
            (None, None) => Some(0),
            (Some(from), Some(to)) if a.access.indexing == b.access.indexing => self.distance(from, to, DISTANCE_DEPTH),
            _ => None,
        };
        if let Some(distance) = distance.filter(|&it| it == 0 || a.scale() == b.scale()) {
            // Addresses whose low halves are far enough apart cannot overlap, whatever wrapped on the way.
            let gap = (b_start.wrapping_sub(a_start) as i32).wrapping_add(distance << a.scale());
            if gap >= 1 << a.access.storage.shift() || gap <= -(1 << b.access.storage.shift()) {
                return Alias::Not;
            }
            if (a_term, a_start, a.base) == (b_term, b_start, b.base) && a.access.storage == b.access.storage {
                return Alias::Must;
            }
        }
        let both = a.base.get().zip(b.base.get());
        if both.is_some_and(|(a, b)| self.are_distinct(a, b)) { Alias::Not } else { Alias::May }
    }

    /// The low 32 bits of `to - from`, if the two integers differ by a constant.
    fn distance(&self, from: NodeId, to: NodeId, depth: u32) -> Option<i32> {
        let ((from, start), (to, end)) = (self.graph.split_offset(from), self.graph.split_offset(to));
        let offset = end.wrapping_sub(start) as i32;
        if from == to {
            return Some(offset);
        }
        let inner = |a, b| self.distance(a, b, depth.checked_sub(1)?);
        let op = Some(self.graph.op(from)).filter(|&op| op == self.graph.op(to))?;
        let terms = match (op, self.graph.inputs(from), self.graph.inputs(to)) {
            (Op::Unary(UnaryOp::Convert(_)), &[a], &[b]) if self.graph.ty(a).range().is_some() => inner(a, b)?,
            (Op::Binary(BinaryOp::Add), &[a, b], &[c, d]) => {
                let pairs = [(a, c, b, d), (a, d, b, c), (b, c, a, d), (b, d, a, c)];
                pairs.into_iter().find(|pair| pair.0 == pair.1).and_then(|pair| inner(pair.2, pair.3))?
            }
            (&Op::Binary(op @ (BinaryOp::Mul | BinaryOp::ShiftLeft)), &[a, by], &[b, same]) if by == same => {
                op.evaluate(self.graph.kind(from), inner(a, b)?.into(), self.graph.as_integer(by)?) as i32
            }
            _ => return None,
        };
        Some(terms.wrapping_add(offset))
    }

    /// Finds out what an `Unsafe` access touches, and moves a constant part of its index to its offset.
    pub fn locate(&mut self, mut address: Address) -> Address {
        if address.access.indexing != Indexing::Bytes {
            return address;
        }
        let (term, offset) = address.split(&self.graph);
        if let (Some(term), Ok(offset)) = (term.get(), i32::try_from(offset)) {
            (address.index, address.access.offset) = (term, offset);
        }
        if address.access.location != Location::Any {
            return address;
        }
        let base = address.base.get().map_or(Reference::NULL, |base| self.reference(base));
        if base.nullness == Nullness::Always {
            let access = Access { location: Location::Raw, ..address.access };
            return Address { access, base: NodeId::NONE, ..address };
        }
        let Some(class) = base.class.filter(|_| base.nullness == Nullness::Never) else { return address };
        if let Some((element, _)) = self.cx.vm.class(class).element {
            address.access.location = Access::element(element).location;
        } else if term == NodeId::NONE {
            let fields = self.cx.fields_of(class);
            let matching = |(access, _): &&(Access, _)| {
                let as_bytes = |storage| Access::element(storage).storage;
                i64::from(access.offset) == offset && as_bytes(access.storage) == as_bytes(address.access.storage)
            };
            if let Some(&(_, info)) = fields.iter().find(matching) {
                return Address::field(self.cx.access(info), address.base);
            }
        }
        address
    }

    /// The value at an address, which the dominating guards have made safe to read.
    pub fn load(&mut self, address: Address, order: MemoryOrder) -> Option<NodeId> {
        let address = self.locate(address);
        if let Some(value) = self.fold_load(&address) {
            return Some(value);
        }
        let ty = self.loaded_type(&address);
        if order != MemoryOrder::Plain || address.access.location == Location::Any {
            return Some(self.append(Op::OrderedLoad(address.access, order), &[address.base, address.index], ty));
        }
        let initial = self.available.finals.get(&address, &self.dominators, self.path.control).map(|entry| entry.1);
        if let Some(value) = initial.filter(|_| address.access.location.is_final()) {
            return Some(self.graph.narrow(address.access.storage, value));
        }
        let value = self.plain_load(address, ty);
        if !matches!(self.graph.op(value), Op::Load(_)) || !self.cx.inliner.is_active() {
            return Some(value);
        }
        let informative = initial.filter(|&it| self.is_allocation(it) || self.graph.as_object(it).is_some());
        match informative.or_else(|| self.final_of_constant(&address)) {
            Some(expected) => self.bet_on_final(value, expected),
            None => Some(value),
        }
    }

    /// What a final reference field of a constant object holds now.
    fn final_of_constant(&mut self, address: &Address) -> Option<NodeId> {
        let (vm, object) = (self.cx.vm, self.graph.as_object(address.base.get()?)?);
        let field = self.cx.field(address.access.location)?.info;
        let holds = field.is_final && field.storage == Storage::Reference && !field.is_call_site_target(vm);
        let wanted = holds && vm.is_subtype(vm.class_of(object), field.holder) && !self.cx.inliner.hurries();
        wanted.then(|| self.constant(vm.read(Some(object), field.offset, field.storage)))
    }

    /// Reflection can change an ordinary final field, but hardly ever does. Betting that it has not keeps what a new
    /// object or a constant points to in view. The guard goes with the new object, or moves out of loops.
    fn bet_on_final(&mut self, loaded: NodeId, initial: NodeId) -> Option<NodeId> {
        let Some(bet) = self.speculate(Reason::FinalField) else { return Some(loaded) };
        let unchanged = self.graph.compare(Comparison::Equal, loaded, initial);
        self.guard(unchanged, true, bet)?;
        Some(initial)
    }

    /// A load that no other thread's writes need be seen by.
    pub fn plain_load(&mut self, address: Address, ty: Type) -> NodeId {
        let Address { access, base, index } = address;
        let latest = self.memory(access.location);
        let (value, memory) = self.forward(&address, latest);
        let value = value.unwrap_or_else(|| {
            let anchor = self.safe_from(&address).unwrap_or(self.path.control);
            let load = self.graph.add(Op::Load(access), &[self.path.control, anchor, memory, base, index], ty);
            self.available.loads.insert((address, memory), self.path.control, load);
            load
        });
        if memory != latest {
            self.available.loads.insert((address, latest), self.path.control, value);
        }
        value
    }

    /// The value at an address if it is known, and the oldest definition that the address is unchanged since.
    fn forward(&mut self, address: &Address, mut memory: NodeId) -> (Option<NodeId>, NodeId) {
        for _ in 0..STORES_SKIPPED {
            if let Some((_, value)) = self.available.loads.get(&(*address, memory), &self.dominators, self.path.control)
            {
                return (Some(value), memory);
            }
            let op = self.graph.op(memory);
            let (&Op::Store(access, _), Writes::Only(_)) = (op, op.writes()) else { break };
            let &[_, before, base, index, value] = self.graph.inputs(memory) else { break };
            match self.alias(address, &Address { access, base, index }) {
                Alias::Must => return (Some(self.graph.narrow(access.storage, value)), memory),
                Alias::May => break,
                Alias::Not => memory = before,
            }
        }
        let untouched =
            self.is_allocation(address.base) && memory < address.base && address.access.indexing != Indexing::Bytes;
        (untouched.then(|| self.graph.constant(Constant::zero(address.access.storage.kind()))), memory)
    }

    /// The earliest node from which the facts prove an address good, if they do.
    pub fn safe_from(&mut self, address: &Address) -> Option<NodeId> {
        let vm = self.cx.vm;
        match (address.access.location, address.access.indexing) {
            (Location::Static(_), _) => Some(Graph::START),
            (Location::Field { holder, .. }, _) => {
                self.instance_from(address.base, |class| vm.is_subtype(class, holder))
            }
            (location, Indexing::Element) => {
                let holds = |(element, _)| Access::element(element).location == location;
                let typed = self.instance_from(address.base, |class| vm.class(class).element.is_some_and(holds))?;
                let length = self.array_length(address.base);
                let in_bounds = self.graph.compare(Comparison::Below, address.index, length);
                self.prove(in_bounds).filter(|fact| fact.0).map(|(_, checked)| typed.max(checked))
            }
            _ => None,
        }
    }

    pub(crate) fn loaded_type(&self, address: &Address) -> Type {
        let access = address.access;
        if let Some(field) = self.cx.field(access.location) {
            return field.ty;
        }
        let array = address.base.get().filter(|_| matches!(access.location, Location::Elements(_)));
        match array.and_then(|array| self.cx.vm.class(self.reference(array).class?).element) {
            Some((_, Some(class))) if access.storage == Storage::Reference => {
                Type::Reference(self.cx.instance_of(class))
            }
            _ => access.storage.value_type(),
        }
    }

    /// The value at an address that cannot change again.
    fn fold_load(&mut self, address: &Address) -> Option<NodeId> {
        let base = address.base.get();
        if let Some(Op::Box(layout)) = base.map(|base| self.graph.op(base)) {
            return (layout.fields[0] == address.access).then(|| self.graph.input(address.base, 2));
        }
        let object = base.map_or(Some(None), |base| self.graph.as_object(base).map(Some))?;
        let (constant, dimensions) = match (address.access.location, object) {
            (Location::Elements(_), Some(array)) => self.fold_element(address, array)?,
            (location, _) => self.fold_field(location, object)?,
        };
        if let (Constant::Object(array), 1..) = (constant, dimensions) {
            self.cx.stable_arrays.insert(array, dimensions);
        }
        Some(self.constant(constant))
    }

    /// A stable element, and how many of its own dimensions are stable.
    fn fold_element(&self, address: &Address, array: ObjectId) -> Option<(Constant, usize)> {
        let (vm, storage) = (self.cx.vm, address.access.storage);
        let dimensions = self.cx.stable_arrays.get(&array)?;
        let index = self.graph.as_integer(address.index).filter(|_| address.access.indexing == Indexing::Element)?;
        let fits = vm.class(vm.class_of(array)).element.is_some_and(|(element, _)| element.shift() == storage.shift());
        let offset = u32::try_from(i64::from(object::ARRAY_DATA) + (index << storage.shift())).ok()?;
        let value = (fits && (0..vm.array_length(array).into()).contains(&index))
            .then(|| vm.read(Some(array), offset, storage))?;
        (value != Constant::zero(storage.kind())).then_some((value, dimensions - 1))
    }

    /// A final or stable field, and how many of its value's dimensions are stable.
    fn fold_field(&mut self, location: Location, object: Option<ObjectId>) -> Option<(Constant, usize)> {
        let (vm, field) = (self.cx.vm, self.cx.field(location)?.info);
        let holder = vm.class(field.holder);
        let stable = field.is_stable && holder.is_trusted;
        let read = || vm.read(object, field.offset, field.storage);
        let fixed = match object {
            // System.setOut and its kin write static final fields.
            None if holder.name == "java/lang/System" && matches!(field.name, "in" | "out" | "err") => false,
            None => field.is_final && holder.initialization == Initialization::Done,
            Some(object) if !vm.is_subtype(vm.class_of(object), field.holder) => return None,
            Some(call_site) if field.is_call_site_target(vm) => {
                let Constant::Object(target) = read() else { return None };
                if vm.class(vm.class_of(call_site)).name != "java/lang/invoke/ConstantCallSite" {
                    self.cx
                        .request
                        .speculate
                        .then(|| self.cx.assume(Assumption::CallSiteTarget { call_site, target }))?;
                }
                return Some((Constant::Object(target), 0));
            }
            Some(_) => location.is_final(),
        };
        let value = (fixed || stable).then(read)?;
        let dimensions = if stable { descriptor::dimensions(field.descriptor) } else { 0 };
        (fixed || value != Constant::zero(field.storage.kind())).then_some((value, dimensions))
    }

    /// Writes a value, which for a `boolean` is already zero or one.
    pub fn store(&mut self, address: Address, order: MemoryOrder, value: NodeId) {
        let address = self.locate(address);
        let Address { access, base, index } = address;
        let fresh = self.is_allocation(base);
        let memory = self.memory(access.location);
        let value = self.without_truncation(access.storage, value);
        let zero = self.graph.as_constant(value) == Some(Constant::zero(access.storage.kind()));
        if fresh
            && zero
            && order == MemoryOrder::Plain
            && access.location != Location::Any
            && self.forward(&address, memory).0 == Some(value)
        {
            return;
        }
        // Nobody can have seen an object made since the checkpoint, so resuming there simply makes another.
        let checkpoint = self.path.checkpoint.filter(|&checkpoint| fresh && base > checkpoint);
        let store = self.append(Op::Store(access, order), &[memory, base, index, value], Type::Void);
        self.path.checkpoint = checkpoint;
        self.available.holders.extend((fresh && self.is_allocation(value)).then_some(base));
        let is_final = self.cx.field(access.location).is_some_and(|field| field.info.is_final);
        if is_final && (access.location.is_final() || fresh && access.storage.kind() == Kind::Reference) {
            self.available.finals.insert(address, store, value);
        }
    }

    /// A store truncates anyway, so a truncation just before it is not needed.
    fn without_truncation(&self, storage: Storage, value: NodeId) -> NodeId {
        use UnaryOp::{ToByte, ToShort};
        match (storage, self.graph.op(value)) {
            (Storage::Byte, Op::Unary(ToByte)) | (Storage::Short, Op::Unary(ToShort)) => self.graph.input(value, 0),
            _ => value,
        }
    }
}
