//! Allocation, and the questions that can be asked of an object's class.

use std::rc::Rc;

use sunda_abi::DISPLAY_DEPTH;
use sunda_ir::{
    Access, BinaryOp, ClassId, ClassPart, Comparison, Constant, Kind, Layout, Location, MemoryOrder, NodeId, Nullness,
    Op, Range, Reference, Storage, Type, UnaryOp,
};

use super::{Address, Builder, Path};

/// How often a box is taken to come from the cache.
const CACHED_PROBABILITY: f32 = 0.5;
/// How many merges deep a phi of new objects is still recognised as one.
const MERGES_SEEN_THROUGH: u32 = 2;

impl Builder<'_> {
    /// A pure node that needs an anchor. One that is already safe here is reused; otherwise `make` gives both.
    pub(super) fn anchored(
        &mut self,
        op: Op,
        operands: [NodeId; 2],
        make: impl FnOnce(&mut Self) -> (NodeId, NodeId),
    ) -> NodeId {
        let key = (op, operands);
        if let Some((_, node)) = self.available.anchored.get(&key, &self.dominators, self.path.control) {
            return node;
        }
        let (anchor, node) = make(self);
        self.available.anchored.insert(key, anchor, node);
        node
    }

    fn read_header(&mut self, op: Op, operand: NodeId, safe_from: Option<NodeId>, ty: Type) -> NodeId {
        self.anchored(op.clone(), [operand, NodeId::NONE], |b| {
            let anchor = safe_from.unwrap_or(b.path.control);
            (anchor, b.graph.unique(op, &[anchor, operand], ty))
        })
    }

    /// The node from which a value is known to be an object of a class that `accepts` takes.
    pub fn instance_from(&self, value: NodeId, accepts: impl FnOnce(ClassId) -> bool) -> Option<NodeId> {
        let (ty, anchor) = self.type_after(self.path.control, value);
        let reference = ty.reference();
        (reference.nullness == Nullness::Never && reference.class.is_some_and(accepts)).then_some(anchor)
    }

    /// The length of an array that is not null.
    pub fn array_length(&mut self, array: NodeId) -> NodeId {
        let vm = self.cx.vm;
        let safe_from = self.instance_from(array, |class| vm.class(class).element.is_some());
        match *self.graph.op(array) {
            Op::NewArray(_) => self.graph.input(array, 3),
            Op::Constant(Constant::Object(object)) if safe_from.is_some() => self.graph.int(vm.array_length(object)),
            _ => self.read_header(Op::ArrayLength, array, safe_from, Type::Int(Range::NON_NEGATIVE_INT)),
        }
    }

    /// The class of an object that is not null.
    pub fn class_of(&mut self, object: NodeId) -> NodeId {
        let (ty, anchor) = self.type_after(self.path.control, object);
        match (ty.reference().exact_class(), self.graph.op(object)) {
            (Some(class), _) => self.graph.constant(Constant::Class(class)),
            (None, Op::NewArray(_)) => self.graph.input(object, 2),
            _ => {
                let safe_from = (ty.reference().nullness == Nullness::Never).then_some(anchor);
                self.read_header(Op::ClassOf, object, safe_from, Type::of(Kind::Int))
            }
        }
    }

    /// The class that a node holds, if it is a constant.
    pub fn as_class(&self, class: NodeId) -> Option<ClassId> {
        if let Some(Constant::Class(class)) = self.graph.as_constant(class) { Some(class) } else { None }
    }

    pub fn class_part(&mut self, part: ClassPart, class: NodeId) -> NodeId {
        let vm = self.cx.vm;
        let ty = match (part, self.as_class(class)) {
            (ClassPart::Mirror, Some(class)) => return self.constant(Constant::Object(vm.mirror(class))),
            (ClassPart::ElementClass, Some(class)) => {
                let element = vm.class(class).element.and_then(|(_, element)| element);
                return self.graph.constant(element.map_or(Constant::Int(0), Constant::Class));
            }
            (ClassPart::Mirror, None) => {
                Type::Reference(vm.find_class(None, "java/lang/Class").map_or(Reference::ANY, Reference::exactly))
            }
            (ClassPart::ElementClass, None) => Type::of(Kind::Int),
        };
        // The class of an object is a class wherever it can be read.
        let safe_from = (*self.graph.op(class) == Op::ClassOf).then(|| self.graph.input(class, 0));
        self.read_header(Op::ClassPart(part), class, safe_from, ty)
    }

    /// A word of the VM's metadata, at an offset from the address that an `int` holds.
    pub fn metadata_word(&mut self, address: NodeId, offset: i32) -> NodeId {
        let index = self.graph.unary(UnaryOp::Convert(Kind::Long), address);
        let access = Access { offset, ..Access::bytes(Location::Raw, Storage::Int) };
        self.plain_load(Address { access, base: NodeId::NONE, index }, Type::of(Kind::Int))
    }

    /// The class that a `java.lang.Class` stands for, if the graph shows it.
    pub fn class_behind(&mut self, mirror: NodeId) -> Option<NodeId> {
        match *self.graph.op(mirror) {
            Op::ClassPart(ClassPart::Mirror) => Some(self.graph.input(mirror, 1)),
            Op::Constant(Constant::Object(object)) => {
                self.cx.vm.mirrored_class(object).map(|class| self.graph.constant(Constant::Class(class)))
            }
            _ => None,
        }
    }

    /// The condition that an object, which is not null, has exactly this class.
    pub fn has_class(&mut self, object: NodeId, class: ClassId) -> NodeId {
        if self.reference(object).class.is_some_and(|known| !self.cx.vm.is_subtype(class, known)) {
            return self.graph.int(0);
        }
        let (actual, expected) = (self.class_of(object), self.graph.constant(Constant::Class(class)));
        self.compare(Comparison::Equal, actual, expected)
    }

    /// Whether every object that a reference may hold is an instance of `class`, or none is, if either is so.
    pub fn known_instance(&self, object: NodeId, class: ClassId) -> Option<bool> {
        let (vm, reference) = (self.cx.vm, self.reference(object));
        let info = vm.class(class);
        let Some(known) = reference.class else { return info.superclass.is_none().then_some(true) };
        if vm.is_subtype(known, class) {
            return Some(true);
        }
        let both_arrays = info.element.is_some() && vm.class(known).element.is_some();
        (reference.exact || !info.is_interface && !both_arrays && !vm.is_subtype(class, known)).then_some(false)
    }

    /// The condition that an object, which is not null, is an instance of `class`.
    pub fn is_instance(&mut self, object: NodeId, class: ClassId) -> NodeId {
        match self.known_instance(object, class) {
            Some(outcome) => self.graph.int(outcome.into()),
            None => {
                let actual = self.class_of(object);
                self.is_subtype_of(actual, class)
            }
        }
    }

    /// The condition that a class is a subtype of a known one.
    pub fn is_subtype_of(&mut self, subtype: NodeId, class: ClassId) -> NodeId {
        let (vm, info) = (self.cx.vm, self.cx.vm.class(class));
        let known = match *self.graph.op(subtype) {
            Op::Constant(Constant::Class(subtype)) => Some(vm.is_subtype(subtype, class)),
            Op::ClassOf => self.known_instance(self.graph.input(subtype, 1), class),
            _ => None,
        };
        if let Some(outcome) = known {
            return self.graph.int(outcome.into());
        }
        if self.cx.is_leaf(class) {
            let class = self.graph.constant(Constant::Class(class));
            return self.compare(Comparison::Equal, subtype, class);
        }
        let displayed = !info.is_interface && info.element.is_none() && (info.depth as usize) < DISPLAY_DEPTH;
        let op = Op::IsSubtypeOf { class, depth: displayed.then_some(info.depth as u8) };
        let condition = self.graph.unique(op, &[subtype], Type::BOOLEAN);
        self.fold_condition(condition)
    }

    /// The condition that one class is a subtype of another.
    pub fn is_subtype(&mut self, subtype: NodeId, supertype: NodeId) -> NodeId {
        match self.as_class(supertype) {
            Some(class) => self.is_subtype_of(subtype, class),
            None if subtype == supertype => self.graph.int(1),
            None => self.graph.unique(Op::IsSubtype, &[subtype, supertype], Type::BOOLEAN),
        }
    }

    /// Notes the objects that a fixed node lets out of sight. This only guides tail duplication.
    pub(super) fn note_escapes(&mut self, node: NodeId) {
        let escaping = match (self.graph.op(node), self.graph.operands(node)) {
            (Op::Store(..), &[base, _, value]) if self.is_allocation(base) && self.is_new(value, 0) => &[],
            (Op::Store(..) | Op::Atomic(..), operands) => &operands[2..3],
            (Op::Call(_), operands) => operands,
            _ => &[],
        };
        for &value in escaping {
            if self.is_new(value, 0) || *self.graph.op(value) == Op::Phi && self.graph.kind(value) == Kind::Reference {
                self.available.escaped.insert(value, node, ());
            }
        }
    }

    fn is_new(&self, value: NodeId, merges: u32) -> bool {
        match self.graph.op(value) {
            Op::New { .. } | Op::NewArray(_) | Op::Box(_) => true,
            Op::Phi if merges > 0 && *self.graph.op(self.graph.input(value, 0)) == Op::Merge => {
                self.graph.operands(value).iter().all(|&input| self.is_new(input, merges - 1))
            }
            _ => false,
        }
    }

    /// Whether a new object or a phi has certainly escaped by the end of a path.
    pub fn has_escaped(&self, path: &Path, value: NodeId) -> bool {
        self.available.escaped.get(&value, &self.dominators, path.control).is_some()
    }

    /// Whether a value is a new object that escape analysis is likely to remove.
    pub fn is_unescaped(&self, path: &Path, value: NodeId) -> bool {
        value != NodeId::NONE && self.is_new(value, MERGES_SEEN_THROUGH) && !self.has_escaped(path, value)
    }

    /// A new instance of an initialized class.
    pub fn allocate(&mut self, class: ClassId) -> NodeId {
        let size = self.cx.vm.class(class).instance_size;
        self.append_with_state(Op::New { class, size }, &[], Type::Reference(Reference::exactly(class)))
    }

    /// A new array, whose length is not negative.
    pub fn allocate_array(&mut self, element: Storage, class: NodeId, length: NodeId) -> NodeId {
        let ty = self.as_class(class).map_or(Reference::ANY.non_null(), Reference::exactly);
        self.append_with_state(Op::NewArray(element), &[class, length], Type::Reference(ty))
    }

    /// What `valueOf` gives, left whole so that escape analysis can remove it.
    pub fn boxed(&mut self, layout: Rc<Layout>, value: NodeId) -> NodeId {
        let ty = Type::Reference(Reference::exactly(layout.class));
        self.append_with_state(Op::Box(layout), &[value], ty)
    }

    /// The same, spelled out: the cache's box if it has one, and otherwise a new one.
    pub fn expand_box(&mut self, layout: &Layout, value: NodeId) -> Option<NodeId> {
        let mut arrivals = Vec::new();
        let mut uncached = Some(self.path.clone());
        if let Some(cache) = layout.cache {
            let position = self.graph.binary_with(BinaryOp::Sub, value, cache.low.into());
            let in_cache = self.compare_with(Comparison::Below, position, cache.length.into());
            let cached;
            [cached, uncached] = self.branch(in_cache, CACHED_PROBABILITY);
            if self.resume(cached).is_some() {
                let array = self.constant(Constant::Object(cache.array));
                let index = self.graph.unary(UnaryOp::Convert(Kind::Int), position);
                let ty = Type::Reference(Reference::exactly(layout.class));
                let shared = self.plain_load(Address::element(Storage::Reference, array, index), ty);
                arrivals.push((self.path.clone(), shared));
            }
        }
        if self.resume(uncached).is_some() {
            let new = self.allocate(layout.class);
            self.store(Address::field(layout.fields[0], new), MemoryOrder::Plain, value);
            arrivals.push((self.path.clone(), new));
        }
        self.merge_arrivals(arrivals)
    }
}
