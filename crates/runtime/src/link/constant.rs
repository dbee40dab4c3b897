//! Loadable constants: what `ldc` pushes and bootstrap methods take.

use sunda_classfile::descriptor::{parameters, result};
use sunda_classfile::{BasicType, Constant};

use super::access::check_class_access;
use super::lookup::{class_at, field_at, file_of, method_at, resolve_class};
use super::{LinkError, Linked, Reach, Resolved, dynamic, object_result};
use crate::call::Value;
use crate::class::Class;
use crate::exception::{Throws, throw_stack_overflow};
use crate::machine::MetadataSpace;
use crate::object::{Handle, Root, intern, intern_utf16, new_object_array};
use crate::thread::Thread;
use crate::{class, method};

/// The value of the loadable constant at `index` of `from`'s pool.
pub fn constant_value(from: &'static Class, index: u16) -> Throws<Value> {
    Ok(value_within(from, index, Reach::Load)?)
}

/// As [`constant_value`], if that takes no loading, allocation or Java code.
pub fn known_constant(from: &'static Class, index: u16) -> Option<Value> {
    value_within(from, index, Reach::LoadedOnly).ok()
}

fn value_within(from: &'static Class, index: u16, reach: Reach) -> Linked<Value> {
    let pool = &file_of(from).pool;
    Ok(match *pool.get(index) {
        Constant::Integer(value) => value.into(),
        Constant::Float(value) => value.into(),
        Constant::Long(value) => value.into(),
        Constant::Double(value) => value.into(),
        Constant::Class { .. } => class_at(from, index, reach)?.into(),
        _ => match (constant_cell(from, index, reach)?, pool.loadable_type(index)) {
            (cell, Some(BasicType::Reference) | None) => Root::read(cell).into(),
            (cell, Some(basic)) => {
                Value::from_bits(MetadataSpace::wide_word(cell).load(std::sync::atomic::Ordering::Relaxed), basic)
            }
        },
    })
}

/// The address of a cell that holds the constant, which is not a plain number.
pub(super) fn constant_cell(from: &'static Class, index: u16, reach: Reach) -> Linked<u32> {
    let pool = &file_of(from).pool;
    if let Constant::Class { .. } = pool.get(index) {
        return Ok(class_at(from, index, reach)?.header().mirror.as_ptr() as u32);
    }
    let resolved = from.cached_resolution(index, reach, || {
        if reach == Reach::LoadedOnly {
            return Err(LinkError::NotLoaded);
        }
        let value = match pool.get(index) {
            Constant::String { .. } => intern_utf16(&pool.string(index))?.into(),
            Constant::MethodType { .. } => method_type(from, pool.method_type(index))?.into(),
            Constant::MethodHandle { .. } => method_handle(from, index)?,
            // A dynamic constant can name itself among its own arguments.
            _ if Thread::current().stack_is_exhausted() => return Err(throw_stack_overflow().into()),
            _ => dynamic::link_constant(from, index)?,
        };
        Ok(Resolved::Constant(match value {
            Value::Object(object) => from.domain.keep(object),
            primitive => from.domain.store_metadata(&[primitive.to_bits()]),
        }))
    });
    let Resolved::Constant(cell) = resolved? else { unreachable!("the entry is a loadable constant") };
    Ok(cell)
}

/// The type with this field descriptor, as `from` sees it and may use it.
pub(super) fn accessible_type(from: &'static Class, descriptor: &str) -> Throws<&'static Class> {
    let class = from.loader.load_type(descriptor)?;
    check_class_access(from, class)?;
    Ok(class)
}

/// The `MethodType` for a descriptor in `from`.
pub fn method_type(from: &'static Class, descriptor: &str) -> Throws<Handle> {
    let mirror = |descriptor| accessible_type(from, descriptor).map(Class::mirror);
    let parameters = new_object_array(class!("java/lang/Class"), parameters(descriptor), mirror)?;
    let find = method!(
        "java/lang/invoke/MethodHandleNatives",
        "findMethodHandleType",
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;"
    );
    object_result(find.call_static(&[mirror(result(descriptor))?.into(), parameters.into()])?)
}

fn method_handle(from: &'static Class, index: u16) -> Throws<Value> {
    let pool = &file_of(from).pool;
    let (kind, member_index) = pool.method_handle(index);
    let member = pool.member(member_index);
    let holder = resolve_class(from, member.class_index)?;
    let member_type = if kind.is_field() {
        field_at(from, member_index, Reach::Load)?;
        from.loader.load_type(member.descriptor)?.mirror()
    } else {
        method_at(from, member_index, Reach::Load)?;
        method_type(from, member.descriptor)?
    };
    let link = method!(
        "java/lang/invoke/MethodHandleNatives",
        "linkMethodHandleConstant",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;"
    );
    link.call_static(&[
        from.into(),
        (kind as i32).into(),
        holder.into(),
        intern(member.name)?.into(),
        member_type.into(),
    ])
}
