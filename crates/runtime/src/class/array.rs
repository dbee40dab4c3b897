//! Classes that have no class file: arrays and primitives.

use std::sync::atomic::Ordering;

use sunda_abi::Shape;
use sunda_classfile::descriptor::{MAX_DIMENSIONS, dimensions};
use sunda_classfile::{AccessFlags, BasicType};

use super::domain::PERMANENT;
use super::tables::VirtualTable;
use super::{Class, Definition, Origin};
use crate::exception::{Throws, throw};
use crate::{class, vm};

const PRIMITIVES: [BasicType; 9] = {
    use BasicType::*;
    [Boolean, Byte, Char, Short, Int, Long, Float, Double, Void]
};

/// The classes that making a mirror takes, and that therefore exist before any mirror does.
pub(crate) struct Core {
    primitives: [&'static Class; PRIMITIVES.len()],
    pub object_array: &'static Class,
    pub byte_array: &'static Class,
    pub int_array: &'static Class,
    pub long_array: &'static Class,
}

impl Core {
    pub(crate) fn load() -> Core {
        let primitives = PRIMITIVES.map(new_primitive);
        let array_of = |basic| primitives.iter().find(|class| class.basic_type() == basic).map(|class| class.array());
        let [byte_array, int_array, long_array] = [BasicType::Byte, BasicType::Int, BasicType::Long]
            .map(|basic| array_of(basic).expect("the type is primitive"));
        class!("java/lang/Class");
        Core { primitives, object_array: class!("java/lang/Object").array(), byte_array, int_array, long_array }
    }
}

fn new_primitive(basic: BasicType) -> &'static Class {
    let table = VirtualTable::default();
    let flags = AccessFlags::PUBLIC | AccessFlags::ABSTRACT | AccessFlags::FINAL;
    let (name, origin) = (basic.keyword().into(), Origin::Primitive(basic));
    let class =
        Class::bare(table.allocate_header(&PERMANENT), name, origin, flags, vm().base_module(), None, Vec::new());
    let class = class.complete(&table, Shape::Instance, &[]);
    class.publish(&Definition::default());
    class
}

impl Class {
    /// The class of a primitive type or `void`.
    pub fn primitive(basic: BasicType) -> &'static Class {
        Class::primitives().find(|class| class.basic_type() == basic).expect("the type is primitive")
    }

    /// The classes of the primitive types and `void`.
    pub fn primitives() -> impl Iterator<Item = &'static Class> {
        vm().core().primitives.iter().copied()
    }

    /// Whether there can be arrays of this type.
    pub fn has_array_class(&self) -> bool {
        self.basic_type() != BasicType::Void && dimensions(&self.name) < MAX_DIMENSIONS
    }

    /// The class of arrays of this type.
    pub fn array_class(&'static self) -> Throws<&'static Class> {
        if !self.has_array_class() {
            return Err(throw("java/lang/IllegalArgumentException", format!("no array of {}", self.external_name())));
        }
        Ok(self.array())
    }

    /// As [`Class::array_class`], for a type known to have one. It neither collects nor runs Java code.
    pub fn array(&'static self) -> &'static Class {
        self.array.get_or_init(|| {
            let object = class!("java/lang/Object");
            let table = VirtualTable::inherited_from(Some(object));
            let interfaces = vec![class!("java/lang/Cloneable"), class!("java/io/Serializable")];
            let flags = self.flags & AccessFlags::PUBLIC | AccessFlags::ABSTRACT | AccessFlags::FINAL;
            let (name, origin) = (format!("[{}", self.descriptor()).into(), Origin::ArrayOf(self));
            let address = table.allocate_header(self.domain);
            let mut array = Class::bare(address, name, origin, flags, self.module, Some(object), interfaces);
            array.domain = self.domain;
            // Arrays are covariant. Listing the consequences keeps every subtype test a single lookup.
            array.supertypes.extend(self.supertypes.iter().map(|supertype| supertype.array()));
            let shape = if self.is_primitive() { Shape::PrimitiveArray } else { Shape::ReferenceArray };
            let array = array.complete(&table, shape, &[]);
            array.publish(&Definition::default());
            self.header().array_class.store(array.address(), Ordering::Release);
            array
        })
    }
}
