//! `MethodHandleNatives`: resolving a `MemberName`, whose injected field then holds a method's header or a field's
//! offset.

use sunda_classfile::{Annotations, BasicType, Polymorphic, ReferenceKind};
use sunda_runtime::class::injected;
use sunda_runtime::exception::{Failure, throw};
use sunda_runtime::link::{self, Linked, Reach};
use sunda_runtime::object::{intern, new_object_array, new_string};
use sunda_runtime::{Class, Field, Handle, Method, Thrown, Throws, Value, class, field, vm};

use super::reflect::{field_modifiers, method_modifiers};
use super::{Natives, field_of, method_of};

const MEMBER: &str = "java/lang/invoke/MemberName";

/// The bits of `MemberName.flags` above the member's modifiers.
const IS_METHOD: i32 = 0x1_0000;
const IS_CONSTRUCTOR: i32 = 0x2_0000;
const IS_FIELD: i32 = 0x4_0000;
const CALLER_SENSITIVE: i32 = 0x10_0000;
const TRUSTED_FINAL: i32 = 0x20_0000;
const HIDDEN_MEMBER: i32 = 0x40_0000;
const KIND_SHIFT: i32 = 24;

pub(super) fn register(natives: &mut Natives) {
    natives
        .class("java/lang/invoke/MethodHandleNatives")
        .add("init", initialize)
        .add("expand", expand)
        .add("resolve", resolve)
        .add("objectFieldOffset staticFieldOffset", |member: Handle| i64::from(target(member)))
        .add("staticFieldBase", |member: Handle| member.get_object(field!(MEMBER, "clazz")))
        .add("setCallSiteTargetNormal setCallSiteTargetVolatile", |site: Handle, target: Option<Handle>| {
            vm().jit.retarget_call_site(site, target);
        })
        .add("getMemberVMInfo", vm_info)
        .add("getNamedCon", || 0)
        .add("clearCallSiteContext", || ());
    // Compilers expand calls of these in place, so only reflection reaches the methods themselves.
    let refuse = |name: &str| {
        let message = format!("MethodHandle.{name} cannot be invoked reflectively");
        Err::<(), _>(throw("java/lang/UnsupportedOperationException", message))
    };
    natives
        .class("java/lang/invoke/MethodHandle")
        .add("invoke", move || refuse("invoke"))
        .add("invokeExact", move || refuse("invokeExact"));
}

fn target(member: Handle) -> u32 {
    member.get(field!(MEMBER, injected::TARGET))
}

fn flags(member: Handle) -> i32 {
    member.get(field!(MEMBER, "flags"))
}

fn kind(member: Handle) -> Option<ReferenceKind> {
    ReferenceKind::from_repr((flags(member) >> KIND_SHIFT & 0xf) as u8)
}

fn fill(member: Handle, holder: &Class, flags: i32, kind: ReferenceKind, target: u32) {
    member.set_object(field!(MEMBER, "clazz"), holder.mirror());
    member.set(field!(MEMBER, "flags"), flags | (kind as i32) << KIND_SHIFT);
    member.set(field!(MEMBER, injected::TARGET), target);
}

/// What `MemberName.flags` says about a method, its reference kind aside.
pub(super) fn method_flags(method: &Method) -> i32 {
    let flag = |applies: bool, bit: i32| if applies { bit } else { 0 };
    method_modifiers(method)
        | if method.info.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD }
        | flag(method.annotations().contains(Annotations::CALLER_SENSITIVE), CALLER_SENSITIVE)
        | flag(method.is_hidden() && vm().release() > 21, HIDDEN_MEMBER)
}

/// Points `member` at `method`, reached through `named`. Unless `exactly`, calls select an override.
pub(super) fn set_method(member: Handle, method: &Method, named: &Class, exactly: bool) {
    let holder = method.holder();
    let (holder, kind) = match () {
        () if method.is_static() => (holder, ReferenceKind::InvokeStatic),
        () if exactly || method.header().dispatch == sunda_abi::Dispatch::Direct => {
            (holder, ReferenceKind::InvokeSpecial)
        }
        () if !holder.is_interface() => (holder, ReferenceKind::InvokeVirtual),
        () if named.is_interface() => (holder, ReferenceKind::InvokeInterface),
        () => (named, ReferenceKind::InvokeVirtual),
    };
    fill(member, holder, method_flags(method), kind, method.address());
}

fn set_field(member: Handle, field: &Field, writes: bool) {
    let kind = match (field.is_static(), writes) {
        (false, false) => ReferenceKind::GetField,
        (false, true) => ReferenceKind::PutField,
        (true, false) => ReferenceKind::GetStatic,
        (true, true) => ReferenceKind::PutStatic,
    };
    let flags = field_modifiers(field) | IS_FIELD | if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    fill(member, field.holder(), flags, kind, field.offset());
}

/// Fills `member` from a reflected field, method or constructor.
fn initialize(member: Handle, reflected: Handle) {
    if reflected.class() == class!("java/lang/reflect/Field") {
        return set_field(member, field_of(reflected), false);
    }
    // The library handles a signature-polymorphic method itself, when it finds the member still empty.
    let method = method_of(reflected);
    if Polymorphic::of(method.holder().name(), method.name()).is_none() {
        set_method(member, method, method.holder(), false);
    }
}

/// The method behind a resolved `MemberName`.
pub(super) fn method_behind(member: Handle) -> Option<&'static Method> {
    (flags(member) & IS_FIELD == 0 && target(member) != 0).then(|| Method::at(target(member)))
}

/// Supplies the name and type that [`set_method`] leaves out.
fn expand(member: Handle) -> Throws<()> {
    let Some(method) = method_behind(member) else { return Ok(()) };
    if member.get_object(field!(MEMBER, "name")).is_none() {
        member.set_object(field!(MEMBER, "name"), intern(method.name())?);
    }
    if member.get_object(field!(MEMBER, "type")).is_none() {
        member.set_object(field!(MEMBER, "type"), new_string(method.descriptor())?);
    }
    Ok(())
}

/// The descriptor of a `Class`, a `MethodType` or a descriptor string. `erase` makes every reference an `Object`.
pub(crate) fn descriptor_of(type_object: Handle, erase: bool) -> String {
    const METHOD_TYPE: &str = "java/lang/invoke/MethodType";
    let of_class = |mirror: Option<Handle>| match mirror.map(Class::of_mirror) {
        Some(class) if !erase || class.is_primitive() => class.descriptor(),
        _ => "Ljava/lang/Object;".to_owned(),
    };
    if type_object.class() == class!(METHOD_TYPE) {
        let parameters = type_object.get_object(field!(METHOD_TYPE, "ptypes")).into_iter().flat_map(Handle::elements);
        format!(
            "({}){}",
            parameters.map(of_class).collect::<String>(),
            of_class(type_object.get_object(field!(METHOD_TYPE, "rtype")))
        )
    } else if type_object.class() == class!("java/lang/Class") {
        of_class(Some(type_object))
    } else {
        type_object.to_text()
    }
}

fn resolve(member: Handle, caller: Option<&'static Class>, _mode: i32, speculative: bool) -> Throws<Option<Handle>> {
    if target(member) != 0 {
        return Ok(Some(member));
    }
    let parts = [field!(MEMBER, "clazz"), field!(MEMBER, "name"), field!(MEMBER, "type")]
        .map(|offset| member.get_object(offset));
    let ([Some(named), Some(name), Some(member_type)], Some(kind)) = (parts, kind(member)) else {
        return Err(throw("java/lang/IllegalArgumentException", "nothing to resolve"));
    };
    let named = Class::of_mirror(named);
    named.link()?;
    let request = Request { member, named, name: &name.to_text(), member_type, kind, caller };
    match if kind.is_field() { request.resolve_field() } else { request.resolve_method() } {
        Ok(()) => Ok(Some(member)),
        Err(link::LinkError::Failure(_)) if speculative => Ok(None),
        Err(error) => Err(Thrown::from(error)),
    }
}

struct Request<'a> {
    member: Handle,
    named: &'static Class,
    name: &'a str,
    member_type: Handle,
    kind: ReferenceKind,
    caller: Option<&'static Class>,
}

impl Request<'_> {
    /// The library checks access to fields itself.
    fn resolve_field(&self) -> Linked<()> {
        let field = link::find_field(self.named, self.name, &descriptor_of(self.member_type, false))?;
        set_field(self.member, field, matches!(self.kind, ReferenceKind::PutField | ReferenceKind::PutStatic));
        Ok(())
    }

    fn resolve_method(&self) -> Linked<()> {
        let Request { member, named, name, kind, .. } = *self;
        let is_interface = match kind {
            ReferenceKind::InvokeVirtual | ReferenceKind::NewInvokeSpecial => false,
            ReferenceKind::InvokeInterface => true,
            _ => named.is_interface(),
        };
        let method = link::find_method(named, name, &descriptor_of(self.member_type, false), is_interface)?;
        if method.is_static() != (kind == ReferenceKind::InvokeStatic) {
            let expected = if method.is_static() { "Expected instance not static" } else { "Expected static" };
            let message = format!("{expected} method '{}'", link::method_name(method));
            return Err(Failure::new("java/lang/IncompatibleClassChangeError", message).into());
        }
        if let Some(caller) = self.caller.filter(|_| named.element().is_none()) {
            let label = || format!("method '{}'", link::method_name(method));
            link::check_member_access(caller, named, method.holder(), method.flags(), Reach::Load, label)?;
        }
        set_method(
            member,
            method,
            named,
            matches!(kind, ReferenceKind::InvokeSpecial | ReferenceKind::NewInvokeSpecial),
        );
        if Polymorphic::of(method.holder().name(), name).is_some() {
            let forwarder = link::polymorphic_forwarder(method, &descriptor_of(self.member_type, true))?;
            member.set(field!(MEMBER, injected::TARGET), forwarder.address());
        }
        Ok(())
    }
}

/// What the library's assertions check: an index that is negative for a direct call, and the target.
fn vm_info(member: Handle) -> Throws<Handle> {
    let (index, target) = match (method_behind(member), kind(member)) {
        (None, _) => (target(member).into(), member.get_object(field!(MEMBER, "clazz"))),
        (Some(method), Some(ReferenceKind::InvokeVirtual | ReferenceKind::InvokeInterface)) => {
            (method.header().table_offset.into(), Some(member))
        }
        _ => (-1, Some(member)),
    };
    new_object_array(class!("java/lang/Object"), [Value::Long(index).boxed(BasicType::Long)?, target], Ok)
}
