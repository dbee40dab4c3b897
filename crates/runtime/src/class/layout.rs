//! Where a class's instance fields go.

use std::sync::atomic::AtomicU32;

use sunda_abi::Shape;
use sunda_abi::object::FIELDS;
use sunda_classfile::{BasicType, ClassFile};

use super::{Class, Field, injected};

pub(super) struct Layout {
    pub fields: Box<[Field]>,
    pub end: u32,
    pub shape: Shape,
    /// The offsets of the references that the collector treats as strong, inherited ones included.
    pub references: Vec<u32>,
}

impl Layout {
    pub fn of(holder: u32, file: &'static ClassFile, superclass: Option<&Class>, is_boot: bool) -> Layout {
        let field = |info, name, basic_type| Field { holder, info, name, basic_type, offset: AtomicU32::new(0) };
        let declared = file.fields.iter().map(|info| field(Some(info), &info.name, info.basic_type()));
        let injected = if is_boot { injected::fields(&file.name) } else { &[] };
        let mut fields: Box<[Field]> =
            declared.chain(injected.iter().map(|&(name, basic)| field(None, name, basic))).collect();
        let end = place(&mut fields, superclass.map_or(FIELDS as u32, |superclass| superclass.fields_end));

        let mut references = superclass.map(Class::reference_offsets).unwrap_or_default().to_vec();
        let own = fields.iter().filter(|field| !field.is_static() && field.basic_type == BasicType::Reference);
        references.extend(own.map(Field::offset));
        let shape = match (&*file.name, superclass) {
            ("java/lang/ref/SoftReference", _) if is_boot => Shape::SoftReference,
            ("java/lang/ref/WeakReference", _) if is_boot => Shape::WeakReference,
            ("java/lang/ref/PhantomReference", _) if is_boot => Shape::PhantomReference,
            (_, superclass) => superclass.map_or(Shape::Instance, |superclass| superclass.header().shape),
        };
        if shape != Shape::Instance {
            let referent = crate::field!("java/lang/ref/Reference", "referent");
            references.retain(|&offset| offset != referent);
        }
        Layout { fields, end, shape, references }
    }
}

/// Assigns offsets from `start`, always taking the largest field that is aligned there, so that small fields fill the
/// gap a superclass leaves. Returns the end.
fn place(fields: &mut [Field], start: u32) -> u32 {
    let mut by_size: [Vec<&mut Field>; 4] = Default::default();
    for field in fields.iter_mut().rev().filter(|field| !field.is_static()) {
        by_size[usize::from(field.basic_type.size_shift())].push(field);
    }
    let mut offset = start;
    while by_size.iter().any(|fields| !fields.is_empty()) {
        let largest_aligned = offset.trailing_zeros().min(3) as usize;
        match by_size[..=largest_aligned].iter_mut().rev().find_map(Vec::pop) {
            Some(field) => {
                *field.offset.get_mut() = offset;
                offset += 1 << field.basic_type.size_shift();
            }
            None => offset += 1 << largest_aligned,
        }
    }
    offset
}

impl Class {
    /// The offsets of an instance's strong references.
    pub fn reference_offsets(&self) -> &'static [u32] {
        let header = self.header();
        // SAFETY: the header points at this many offsets in the metadata space, which never change.
        unsafe {
            std::slice::from_raw_parts(header.reference_offsets as usize as *const u32, header.reference_count.into())
        }
    }

    /// All fields of an instance, inherited and injected ones too.
    pub fn instance_fields(&'static self) -> impl Iterator<Item = &'static Field> {
        self.lineage().flat_map(|class| &class.fields).filter(|field| !field.is_static())
    }
}
