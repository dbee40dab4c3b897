//! `java.lang.Class` objects, and the static fields that lie behind them.
//!
//! A mirror and its statics are pinned, so code embeds their addresses. The statics are the elements of two arrays,
//! one of references and one of `long`s, so the collector needs to know nothing about them.

use std::sync::atomic::Ordering;

use sunda_abi::object::ARRAY_DATA;
use sunda_classfile::BasicType;

use super::{Class, Definition, Field, injected};
use crate::object::{Handle, allocate_pinned_together};
use crate::{class, field, optional_field, vm};

impl Class {
    /// The `java.lang.Class` object, whose handle keeps the class loaded.
    #[inline]
    pub fn mirror(&self) -> Handle {
        let mirror = match self.domain.is_permanent() {
            // SAFETY: the header's cell lasts for ever, and its object never moves or dies.
            true => unsafe { Handle::from_slot(self.header().mirror.as_ptr()) },
            false => Handle::from_address(self.mirror_address()),
        };
        mirror.expect("a published class has a mirror")
    }

    /// Where the mirror is pinned.
    pub(crate) fn mirror_address(&self) -> u32 {
        self.header().mirror.load(Ordering::Acquire)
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
        self.header().mirror.store(self.allocate_mirror_and_statics(), Ordering::Release);
        let mirror = self.mirror();
        mirror.set_object(field!("java/lang/Class", injected::KEEPER), self.domain.hold());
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
    }

    /// Returns the mirror's address, and gives each static its offset from there.
    fn allocate_mirror_and_statics(&self) -> u32 {
        let statics = self.fields.iter().filter(|field| field.is_static());
        let (references, primitives): (Vec<&Field>, _) = statics.partition(|it| it.basic_type == BasicType::Reference);
        let mut groups = vec![(vm().core().object_array, references), (vm().core().long_array, primitives)];
        groups.retain(|(_, fields)| !fields.is_empty());
        let arrays = groups.iter().map(|(class, fields)| (*class, fields.len() as u32));
        let objects: Vec<_> = [(class!("java/lang/Class"), 0)].into_iter().chain(arrays).collect();
        let addresses = allocate_pinned_together(&objects);
        Handle::scope(|| addresses.iter().for_each(|&object| _ = self.domain.keep(Handle::from_address(object))));
        for ((class, fields), array) in groups.iter().zip(&addresses[1..]) {
            let first = array - addresses[0] + ARRAY_DATA as u32;
            for (index, field) in (0..).zip(fields) {
                field.offset.store(first + (index << class.header().element_shift), Ordering::Relaxed);
            }
        }
        addresses[0]
    }
}
