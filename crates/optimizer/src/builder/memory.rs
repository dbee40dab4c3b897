//! Loads and stores, and the forwarding of values from one to another.
//!
//! A path knows the last node to write each location. A load walks back from that node over the stores that cannot
//! alias it. It then reuses a stored value, an earlier load or a new object's zero, and only otherwise becomes a node.

use rustc_hash::FxHashSet;
use sunda_ir::{
    Access, Comparison, Constant, Graph, Indexing, Kind, Location, MemoryOrder, NodeId, Op, Storage, Type, UnaryOp,
    Writes,
};

use super::Builder;
use super::address::{Address, Alias};
use super::dominance::Scoped;

/// How many stores a load looks past.
const STORES_SKIPPED: usize = 48;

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
        value != NodeId::NONE && self.graph.op(value).is_new()
    }

    /// Whether a value is a new object that holds another, as an iterator over a new collection does.
    pub fn holds_allocation(&self, value: NodeId) -> bool {
        self.available.holders.contains(&value)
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
