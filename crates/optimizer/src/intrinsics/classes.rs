//! The questions that a `java.lang.Class` answers from its class's header.

use sunda_abi::{ClassHeader, ClassTrait, offset};
use sunda_ir::{BinaryOp, ClassPart, Comparison, Constant, MemoryOrder, NodeId, Reason};

use super::{DECLINED, Expander, Expansion};
use crate::builder::Address;

const NO_SUPERCLASS_PROBABILITY: f32 = 0.2;

impl Expander<'_, '_> {
    /// The class that a `java.lang.Class`, which is not null, stands for.
    pub(super) fn class_of_mirror(&mut self, mirror: NodeId) -> Option<NodeId> {
        if let Some(class) = self.b.class_behind(mirror) {
            return Some(class);
        }
        let target = self.b.cx.boot_field("java/lang/Class", ".target").expect("a mirror names its class");
        self.b.load(Address::field(target, mirror), MemoryOrder::Plain)
    }

    /// The condition that a class has a trait.
    pub(super) fn has_trait(&mut self, class: NodeId, wanted: ClassTrait) -> NodeId {
        if let Some(info) = self.b.as_class(class).map(|class| self.b.cx.vm.class(class)) {
            return self.b.graph.int(i32::from(match wanted {
                ClassTrait::Array => info.element.is_some(),
                ClassTrait::Interface => info.is_interface,
                ClassTrait::Hidden => info.is_hidden,
                // The graph never names one as a constant.
                ClassTrait::Primitive => false,
            }));
        }
        let traits = self.b.metadata_word(class, offset!(ClassHeader, traits));
        let bit = self.b.graph.binary_with(BinaryOp::And, traits, wanted as i64);
        let lacks = self.b.compare_with(Comparison::Equal, bit, 0);
        self.b.graph.not(lacks)
    }

    fn is_instance_of_receiver(&mut self, object: NodeId) -> Option<NodeId> {
        let (class, actual) = (self.class_of_mirror(self.argument(0))?, self.b.class_of(object));
        Some(self.b.is_subtype(actual, class))
    }
}

pub(super) fn is_instance(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let no = x.b.graph.int(0);
    x.unless_null(x.argument(1), no)?;
    let result = x.is_instance_of_receiver(x.argument(1))?;
    x.give(result)
}

pub(super) fn cast(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return DECLINED };
    let object = x.argument(1);
    let class = x.b.class_behind(x.argument(0)).and_then(|class| x.b.as_class(class));
    if class.is_none_or(|class| x.b.known_instance(object, class) != Some(true)) {
        x.unless_null(object, object)?;
        let fits = x.is_instance_of_receiver(object)?;
        x.b.guard(fits, true, bet)?;
    }
    x.give(object)
}

pub(super) fn is_assignable_from(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let Some(bet) = x.b.speculate(Reason::Intrinsic) else { return DECLINED };
    x.b.guard_not_null(x.argument(1), bet)?;
    let (supertype, subtype) = (x.class_of_mirror(x.argument(0))?, x.class_of_mirror(x.argument(1))?);
    // A primitive type has no supertypes, not even itself.
    let (is_subtype, is_same) =
        (x.b.is_subtype(subtype, supertype), x.b.compare(Comparison::Equal, subtype, supertype));
    let answer = x.b.graph.binary(BinaryOp::Or, is_subtype, is_same);
    x.give(answer)
}

pub(super) fn property(x: &mut Expander<'_, '_>, wanted: ClassTrait) -> Option<Expansion> {
    let class = x.class_of_mirror(x.argument(0))?;
    let answer = x.has_trait(class, wanted);
    x.give(answer)
}

pub(super) fn superclass(x: &mut Expander<'_, '_>) -> Option<Expansion> {
    let (class, null) = (x.class_of_mirror(x.argument(0))?, x.b.graph.constant(Constant::Null));
    let superclass = x.b.metadata_word(class, offset!(ClassHeader, superclass));
    let has_none = x.b.compare_with(Comparison::Equal, superclass, 0);
    x.answer_if(has_none, NO_SUPERCLASS_PROBABILITY, |_| Some(null))?;
    let mirror = x.b.class_part(ClassPart::Mirror, superclass);
    x.give(mirror)
}
