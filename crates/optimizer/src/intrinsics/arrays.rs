//! Copying, cloning and reflectively making arrays.

use sunda_abi::{ClassHeader, ClassTrait, offset};
use sunda_ir::{BinaryOp, ClassId, Comparison, Constant, MemoryOrder, NodeId, Op, Reason, Speculation, Storage};

use super::{DECLINED, Expander, Expansion};
use crate::builder::Address;

/// The longest copy of a constant length that becomes loads and stores, which escape analysis can see through.
const MOST_UNROLLED: i64 = 8;
const PLAIN_ARRAY_PROBABILITY: f32 = 0.99;

impl Expander<'_, '_> {
    /// The type of an array's elements, and their class, if the value is known to be an array.
    fn elements(&self, array: NodeId) -> Option<(Storage, Option<ClassId>)> {
        self.b.cx.vm.class(self.b.reference(array).class?).element
    }

    /// The arrays of a primitive type, if a value is that type's `java.lang.Class` as a constant.
    fn array_of_primitive(&mut self, mirror: NodeId) -> Option<(Storage, ClassId)> {
        let (vm, mirror) = (self.b.cx.vm, Constant::Object(self.b.graph.as_object(mirror)?));
        let component = self.b.cx.boot_field("java/lang/Class", "componentType")?;
        let mut arrays = "ZBCSIJFD".chars().filter_map(|letter| vm.find_class(None, &format!("[{letter}")));
        let array =
            arrays.find(|&it| vm.read(Some(vm.mirror(it)), component.offset as u32, component.storage) == mirror)?;
        Some((vm.class(array).element?.0, array))
    }

    /// Guards that `length` elements from `start` are in an array. The length is not negative.
    fn require_range(&mut self, array: NodeId, start: NodeId, length: NodeId, bet: Speculation) -> Option<()> {
        let negative = self.b.compare_with(Comparison::Less, start, 0);
        self.b.guard(negative, false, bet)?;
        // The sum of two ints that are not negative cannot wrap as an unsigned one.
        let (end, size) = (self.b.graph.binary(BinaryOp::Add, start, length), self.b.array_length(array));
        let overruns = self.b.compare(Comparison::Below, size, end);
        self.b.guard(overruns, false, bet)
    }

    /// Copies elements whose bounds and types are checked.
    fn move_elements(&mut self, element: Storage, operands: [NodeId; 5]) -> Option<()> {
        let [source, from, target, to, length] = operands;
        let Some(count) = self.b.graph.as_integer(length).filter(|&count| count <= MOST_UNROLLED) else {
            self.b.append(Op::ArrayCopy(element), &operands, sunda_ir::Type::Void);
            return Some(());
        };
        let at = |x: &mut Self, array, start, n| {
            Address::element(element, array, x.b.graph.binary_with(BinaryOp::Add, start, n))
        };
        let mut values = Vec::new();
        for n in 0..count {
            let address = at(self, source, from, n);
            values.push(self.b.load(address, MemoryOrder::Plain)?);
        }
        for (n, value) in (0..).zip(values) {
            let address = at(self, target, to, n);
            self.b.store(address, MemoryOrder::Plain, value);
        }
        Some(())
    }
}

pub(super) fn copy(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let operands @ [source, from, target, to, length] = [0, 1, 2, 3, 4].map(|n| x.argument(n));
    let (of_source, of_target) = (x.elements(source), x.elements(target));
    let (Some((element, _)), Some(bet)) = (of_source.or(of_target), x.b.speculate(Reason::Intrinsic)) else {
        return DECLINED;
    };
    for array in [source, target] {
        x.b.guard_not_null(array, bet)?;
    }
    // If the source's class is a subtype of the target's, and one is an array, then both are and every element fits.
    let [source_class, target_class] = [source, target].map(|array| x.b.class_of(array));
    let fits = if source == target {
        x.b.graph.int(1)
    } else if of_target.is_some() {
        x.b.is_subtype(source_class, target_class)
    } else {
        x.b.compare(Comparison::Equal, source_class, target_class)
    };
    x.b.guard(fits, true, bet)?;
    let negative = x.b.compare_with(Comparison::Less, length, 0);
    x.b.guard(negative, false, bet)?;
    x.require_range(source, from, length, bet)?;
    x.require_range(target, to, length, bet)?;
    x.move_elements(element, operands)?;
    x.give(NodeId::NONE)
}

pub(super) fn clone(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let original = x.argument(0);
    let Some((element, _)) = x.elements(original) else { return clone_instance(x) };
    let (class, length, zero) = (x.b.class_of(original), x.b.array_length(original), x.b.graph.int(0));
    let copy = x.b.allocate_array(element, class, length);
    x.b.learn(copy, sunda_ir::Type::Reference(x.b.reference(original)));
    x.move_elements(element, [original, zero, copy, zero, length])?;
    x.give(copy)
}

fn clone_instance(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (vm, original) = (x.b.cx.vm, x.argument(0));
    let classes = x.b.reference(original).exact_class().zip(vm.find_class(None, "java/lang/Cloneable"));
    let Some((class, _)) =
        classes.filter(|&(class, cloneable)| vm.is_subtype(class, cloneable) && !vm.class(class).is_reference)
    else {
        return DECLINED;
    };
    let copy = x.b.allocate(class);
    for &(_, field) in x.b.cx.fields_of(class).iter() {
        let address = Address::field(x.b.cx.access(field), original);
        let value = x.b.plain_load(address, x.b.loaded_type(&address));
        x.b.store(Address { base: copy, ..address }, MemoryOrder::Plain, value);
    }
    x.give(copy)
}

/// `Array.newInstance` of references. The VM makes the others, and the first array of each class.
pub(super) fn new_array(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return DECLINED };
    let (mirror, length) = (x.argument(0), x.argument(1));
    for mistake in [x.b.is_null(mirror), x.b.compare_with(Comparison::Less, length, 0)] {
        x.b.guard(mistake, false, bet)?;
    }
    if let Some((storage, class)) = x.array_of_primitive(mirror) {
        let class = x.b.constant(Constant::Class(class));
        let array = x.b.allocate_array(storage, class, length);
        return x.give(array);
    }
    let element = x.class_of_mirror(mirror)?;
    let class = match x.b.as_class(element).and_then(|element| x.b.cx.vm.array_class(element)) {
        Some(class) => x.b.constant(Constant::Class(class)),
        None => x.b.metadata_word(element, offset!(ClassHeader, array_class)),
    };
    let (is_missing, is_primitive) =
        (x.b.compare_with(Comparison::Equal, class, 0), x.has_trait(element, ClassTrait::Primitive));
    let needs_vm = x.b.graph.binary(BinaryOp::Or, is_missing, is_primitive);
    let is_plain = x.b.graph.not(needs_vm);
    let allocate = |x: &mut Expander<'_, '_>| Some(x.b.allocate_array(Storage::Reference, class, length));
    Some(x.answer_if(is_plain, PLAIN_ARRAY_PROBABILITY, allocate).map_or(Expansion::Complete, |()| Expansion::Partial))
}

pub(super) fn length(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (Some(bet), array) = (x.b.speculate(Reason::Intrinsic), x.argument(0)) else { return DECLINED };
    x.b.guard_not_null(array, bet)?;
    if x.elements(array).is_none() {
        let class = x.b.class_of(array);
        let is_array = x.has_trait(class, ClassTrait::Array);
        x.b.guard(is_array, true, bet)?;
    }
    let length = x.b.array_length(array);
    x.give(length)
}
