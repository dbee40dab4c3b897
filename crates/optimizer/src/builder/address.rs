//! Where an access points, and whether two can overlap.

use sunda_ir::{Access, BinaryOp, Graph, Indexing, Location, NodeId, Nullness, Op, Reference, Storage, UnaryOp};

use super::Builder;

/// How far into two indices a common term is looked for.
const DISTANCE_DEPTH: u32 = 3;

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
pub(super) enum Alias {
    Must,
    May,
    Not,
}

impl Builder<'_> {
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

    pub(super) fn alias(&self, a: &Address, b: &Address) -> Alias {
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
}
