//! Linking that the class library does: `invokedynamic`, dynamic constants, and calls such as `invokeExact`.
//!
//! For a call, it answers with a static *adapter* method and an *appendix*, an object to pass as an added argument.

use sunda_abi::Slot;
use sunda_classfile::{BasicType, ReferenceKind};

use super::constant::{accessible_type, constant_value, method_type};
use super::lookup::file_of;
use super::object_result;
use crate::call::Value;
use crate::class::{Class, Method, injected};
use crate::exception::{Thrown, Throws, throw_caused};
use crate::object::{Handle, intern, new_array, new_object_array};
use crate::{class, field, vm};

/// Calls the `MethodHandleNatives` method called `name`, whose descriptor differs between JDKs.
fn upcall(name: &str, arguments: &[Value]) -> Throws<Value> {
    let natives = class!("java/lang/invoke/MethodHandleNatives");
    let method = natives.methods.iter().find(|method| method.name() == name);
    method.unwrap_or_else(|| crate::known::missing(natives.name(), name)).call_static(arguments)
}

/// Has the library run the bootstrap method of the entry at `index`, whose type object `resolve_type` makes.
fn bootstrap(
    name: &str,
    from: &'static Class,
    index: u16,
    resolve_type: impl FnOnce(&str) -> Throws<Handle>,
    appendix_box: Option<Handle>,
) -> Throws<Value> {
    let file = file_of(from);
    let entry = file.pool.dynamic(index);
    let specifier = &file.bootstrap_methods[usize::from(entry.bootstrap)];
    let mut arguments = vec![from.into()];
    if vm().release() < 21 {
        arguments.push(i32::from(index).into());
    }
    arguments.extend([
        constant_value(from, specifier.handle)?,
        intern(entry.name)?.into(),
        resolve_type(entry.descriptor)?.into(),
    ]);
    let boxed = |&index: &u16| {
        constant_value(from, index)?.boxed(file.pool.loadable_type(index).unwrap_or(BasicType::Reference))
    };
    let static_arguments = match &specifier.arguments[..] {
        [] => None,
        indices => Some(new_object_array(class!("java/lang/Object"), indices, boxed)?),
    };
    arguments.push(static_arguments.into());
    arguments.extend(appendix_box.map(Value::from));
    upcall(name, &arguments).map_err(|thrown| {
        let exception = thrown.catch();
        if exception.is_instance_of(class!("java/lang/Error")) {
            Thrown::new(exception)
        } else {
            throw_caused("java/lang/BootstrapMethodError", "bootstrap method initialization exception", Some(exception))
        }
    })
}

pub(super) fn link_constant(from: &'static Class, index: u16) -> Throws<Value> {
    let resolve_type = |descriptor: &str| accessible_type(from, descriptor).map(Class::mirror);
    let value = bootstrap("linkDynamicConstant", from, index, resolve_type, None)?;
    let is_primitive = file_of(from).pool.loadable_type(index) != Some(BasicType::Reference);
    Ok(value.object().filter(|_| is_primitive).and_then(Value::unboxed).map_or(value, |unboxed| unboxed.0))
}

pub(super) fn link_call_site(from: &'static Class, index: u16) -> Throws<Slot> {
    adapter_slot(from, |appendix_box| {
        bootstrap("linkCallSite", from, index, |descriptor| method_type(from, descriptor), Some(appendix_box))
    })
}

/// Links a call of `invoke`, `invokeExact` or a `VarHandle` access mode.
pub(super) fn link_polymorphic_call(from: &'static Class, declared: &Method, descriptor: &str) -> Throws<Slot> {
    adapter_slot(from, |appendix_box| {
        let (kind, name) = (ReferenceKind::InvokeVirtual as i32, intern(declared.name())?);
        let call_type = method_type(from, descriptor)?;
        upcall(
            "linkMethod",
            &[from.into(), kind.into(), declared.holder().into(), name.into(), call_type.into(), appendix_box.into()],
        )
    })
}

/// `link` returns the adapter's `MemberName`, and puts the appendix in the array that it is given.
fn adapter_slot(from: &Class, link: impl FnOnce(Handle) -> Throws<Value>) -> Throws<Slot> {
    let appendix_box = new_array(vm().core().object_array, 1)?;
    let adapter =
        Method::at(object_result(link(appendix_box)?)?.get(field!("java/lang/invoke/MemberName", injected::TARGET)));
    adapter.holder().initialize()?;
    from.domain.depend_on(adapter.holder().domain);
    Ok(Slot { value: adapter.address(), extra: from.domain.keep(appendix_box.element(0)) })
}

/// The static method that `invokeBasic` on a method handle calls, with the handle as its first argument.
pub fn entry_of_handle(handle: Handle) -> Throws<&'static Method> {
    let offsets = crate::baseline::handle_offsets();
    let member = handle.get_object(offsets.form).and_then(|form| form.get_object(offsets.vmentry));
    Ok(Method::at(object_result(member.into())?.get(offsets.member_method)))
}
