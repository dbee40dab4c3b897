//! `java.lang.Class` objects, and the static fields that lie behind them.
//!
//! A mirror and its statics are pinned, so code embeds their addresses. The statics are the elements of two arrays,
//! one of references and one of `long`s, so the collector needs to know nothing about them.

use std::sync::atomic::Ordering;

use sunda_abi::object::ARRAY_DATA;
use sunda_classfile::BasicType;

use super::{Class, Definition, Field, injected};
use crate::object::{Handle, allocate_pinned};
use crate::{class, field, optional_field, vm};

impl Class {
    /// The `java.lang.Class` object.
    #[inline]
    pub fn mirror(&self) -> Handle {
        // SAFETY: the header's cell lasts for ever and its object never moves.
        unsafe { Handle::from_slot(self.header().mirror.as_ptr()) }.expect("a published class has a mirror")
    }

    /// The class that a `java.lang.Class` object stands for.
    #[inline]
    pub fn of_mirror(mirror: Handle) -> &'static Class {
        Class::at(mirror.get(field!("java/lang/Class", injected::TARGET)))
    }

    /// Where a mirror keeps its protection domain.
    pub fn protection_domain_offset() -> u32 {
        optional_field!("java/lang/Class", "protectionDomain")
            .unwrap_or_else(|| field!("java/lang/Class", injected::PROTECTION_DOMAIN))
    }

    pub(crate) fn create_mirror(&'static self, definition: &Definition) {
        let address = allocate_pinned(class!("java/lang/Class"), 0);
        self.header().mirror.store(address, Ordering::Release);
        let mirror = self.mirror();
        mirror.set(field!("java/lang/Class", injected::TARGET), self.address);
        mirror.set_object(field!("java/lang/Class", "classLoader"), self.loader.object());
        mirror.set_object(field!("java/lang/Class", "module"), self.module.object());
        mirror.set_object(field!("java/lang/Class", "componentType"), self.element().map(Class::mirror));
        mirror
            .set_object(field!("java/lang/Class", "classData"), definition.hidden.and_then(|hidden| hidden.class_data));
        mirror.set_object(Class::protection_domain_offset(), definition.protection_domain);
        if let Some(modifiers) = optional_field!("java/lang/Class", "modifiers") {
            mirror.set(modifiers, self.modifiers());
            mirror.set(field!("java/lang/Class", "primitive"), self.is_primitive());
        }

        let statics = self.fields.iter().filter(|field| field.is_static());
        let (references, primitives) = statics.partition(|field| field.basic_type == BasicType::Reference);
        place_statics(address, references, vm().core().object_array);
        place_statics(address, primitives, vm().core().long_array);
    }
}

fn place_statics(mirror: u32, fields: Vec<&Field>, array_class: &Class) {
    if fields.is_empty() {
        return;
    }
    let first = allocate_pinned(array_class, fields.len() as u32) + ARRAY_DATA as u32 - mirror;
    for (index, field) in (0..).zip(fields) {
        field.offset.store(first + (index << array_class.header().element_shift), Ordering::Relaxed);
    }
}
