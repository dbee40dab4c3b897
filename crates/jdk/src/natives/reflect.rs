//! `Field`, `Method`, `Constructor` and `RecordComponent`: making them, and calling through them.
//!
//! A reflected member's `slot` is its position in its class.

use sunda_classfile::descriptor::{parameters, result};
use sunda_classfile::{AccessFlags, BasicType, RecordComponent, Reflective};
use sunda_runtime::exception::{throw, throw_null_pointer, throw_plain, throw_wrapped};
use sunda_runtime::link::resolve_class;
use sunda_runtime::object::{intern, new_array_from, new_instance, new_object_array, new_string};
use sunda_runtime::{Class, Field, Handle, Method, Thrown, Throws, Value, class, field, vm};

use super::Natives;
use super::reflect_array::widen;

const FIELD: &str = "java/lang/reflect/Field";
const METHOD: &str = "java/lang/reflect/Method";
const CONSTRUCTOR: &str = "java/lang/reflect/Constructor";
const COMPONENT: &str = "java/lang/reflect/RecordComponent";
const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";

/// The flags that the specification defines for each kind of member.
const FIELD_MODIFIERS: u16 = 0x50df;
const METHOD_MODIFIERS: u16 = 0x1dff;

type This = &'static Class;

pub(super) fn register(natives: &mut Natives) {
    let reflective = |this: This| this.file().map(|file| &file.reflective);
    natives
        .class("java/lang/Class")
        .add("getDeclaredFields0", declared_fields)
        .add("getDeclaredMethods0", |this: This, public_only: bool| declared_executables(this, public_only, false))
        .add("getDeclaredConstructors0", |this: This, public_only: bool| declared_executables(this, public_only, true))
        .add("getRecordComponents0", record_components)
        .add("getGenericSignature0", move |this: This| reflective(this).map_or(Ok(None), signature))
        .add("getRawAnnotations", move |this: This| bytes(reflective(this).and_then(|it| it.annotations.as_deref())))
        .add("getRawTypeAnnotations", move |this: This| {
            bytes(reflective(this).and_then(|it| it.type_annotations.as_deref()))
        });
    natives
        .class("java/lang/reflect/Executable")
        .add("getParameters0", method_parameters)
        .add("getTypeAnnotationBytes0", |this: Handle| {
            bytes(method_of(this).info.reflective.type_annotations.as_deref())
        });
    natives.class(FIELD).add("getTypeAnnotationBytes0", |this: Handle| {
        bytes(field_of(this).info.and_then(|info| info.reflective.type_annotations.as_deref()))
    });
    for accessor in [
        "jdk/internal/reflect/NativeMethodAccessorImpl",
        "jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor",
    ] {
        natives.class(accessor).add("invoke0", invoke);
    }
    for accessor in [
        "jdk/internal/reflect/NativeConstructorAccessorImpl",
        "jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor",
    ] {
        natives.class(accessor).add("newInstance0", construct);
    }
}

fn declaring_class(member: Handle, offset: u32) -> This {
    Class::of_mirror(member.get_object(offset).expect("a reflected member has a class"))
}

/// The field behind a `Field`.
pub(crate) fn field_of(object: Handle) -> &'static Field {
    &declaring_class(object, field!(FIELD, "clazz")).fields[object.get::<u32>(field!(FIELD, "slot")) as usize]
}

/// The method behind a `Method` or `Constructor`.
pub(crate) fn method_of(object: Handle) -> &'static Method {
    let (class, slot) = if object.class() == class!(METHOD) {
        (field!(METHOD, "clazz"), field!(METHOD, "slot"))
    } else {
        (field!(CONSTRUCTOR, "clazz"), field!(CONSTRUCTOR, "slot"))
    };
    &declaring_class(object, class).methods[object.get::<u32>(slot) as usize]
}

pub(super) fn field_modifiers(field: &Field) -> i32 {
    (field.flags().bits() & FIELD_MODIFIERS).into()
}

pub(super) fn method_modifiers(method: &Method) -> i32 {
    (method.flags().bits() & METHOD_MODIFIERS).into()
}

fn bytes(bytes: Option<&[u8]>) -> Throws<Option<Handle>> {
    bytes.map(|bytes| new_array_from(Class::primitive(BasicType::Byte).array(), bytes)).transpose()
}

fn signature(reflective: &Reflective) -> Throws<Option<Handle>> {
    reflective.signature.as_deref().map(new_string).transpose()
}

/// Calls the one constructor of `class` that takes this many arguments.
fn instantiate(class: This, arguments: &[Value]) -> Throws<Handle> {
    let fits = |method: &&Method| method.info.is_constructor() && method.types().parameters.len() == arguments.len();
    let constructor =
        class.methods.iter().find(fits).unwrap_or_else(|| sunda_runtime::known::missing(class.name(), "<init>"));
    class.construct(constructor.descriptor(), arguments)
}

fn declared_fields(this: This, public_only: bool) -> Throws<Handle> {
    this.link()?;
    let listed = |field: &&Field| field.info.is_some() && (!public_only || field.flags().is_public());
    new_object_array(class!(FIELD), this.fields.iter().filter(listed), new_field)
}

pub(crate) fn new_field(field: &Field) -> Throws<Handle> {
    let reflective = &field.info.expect("an injected field is never reflected").reflective;
    let arguments = [
        field.holder().into(),
        intern(field.name())?.into(),
        field.holder().loader.load_type(field.descriptor())?.into(),
        field_modifiers(field).into(),
        field.is_trusted_final().into(),
        Value::Int(field.index() as i32),
        signature(reflective)?.into(),
        bytes(reflective.annotations.as_deref())?.into(),
    ];
    instantiate(class!(FIELD), &arguments)
}

fn declared_executables(this: This, public_only: bool, constructors: bool) -> Throws<Handle> {
    this.link()?;
    let listed = |method: &&Method| {
        method.info.is_constructor() == constructors
            && method.name() != "<clinit>"
            && (!public_only || method.flags().is_public())
    };
    new_object_array(
        if constructors { class!(CONSTRUCTOR) } else { class!(METHOD) },
        this.methods.iter().filter(listed),
        new_executable,
    )
}

/// A `Method` or a `Constructor`.
pub(crate) fn new_executable(method: &Method) -> Throws<Handle> {
    let (holder, info, is_method) = (method.holder(), method.info, !method.info.is_constructor());
    let class_class = class!("java/lang/Class");
    let mirror = |descriptor| holder.loader.load_type(descriptor).map(Class::mirror);
    let mut arguments = vec![Value::from(holder)];
    if is_method {
        arguments.push(intern(method.name())?.into());
    }
    arguments.push(new_object_array(class_class, parameters(method.descriptor()), mirror)?.into());
    if is_method {
        arguments.push(mirror(result(method.descriptor()))?.into());
    }
    arguments.extend([
        new_object_array(class_class, &info.reflective.exceptions, |&index| {
            resolve_class(holder, index).map(Class::mirror)
        })?
        .into(),
        method_modifiers(method).into(),
        Value::Int(method.header().index as i32),
        signature(&info.reflective)?.into(),
        bytes(info.reflective.annotations.as_deref())?.into(),
        bytes(info.reflective.parameter_annotations.as_deref())?.into(),
    ]);
    if is_method {
        arguments.push(bytes(info.reflective.annotation_default.as_deref())?.into());
    }
    instantiate(if is_method { class!(METHOD) } else { class!(CONSTRUCTOR) }, &arguments)
}

fn method_parameters(executable: Handle) -> Throws<Option<Handle>> {
    let method = method_of(executable);
    let Some(declared) = &method.info.reflective.parameters else { return Ok(None) };
    let class = class!("java/lang/reflect/Parameter");
    let parameter = |(position, parameter): (i32, &sunda_classfile::MethodParameter)| {
        let name = match method.file().pool.get(parameter.name) {
            _ if parameter.name == 0 => None,
            sunda_classfile::Constant::Utf8(name) => Some(new_string(name)?),
            _ => return Err(throw(ILLEGAL_ARGUMENT, "Wrong type at constant pool index")),
        };
        instantiate(class, &[name.into(), parameter.flags.bits().into(), executable.into(), position.into()])
    };
    new_object_array(class, (0..).zip(declared), parameter).map(Some)
}

fn record_components(this: This) -> Throws<Option<Handle>> {
    let Some(components) = this.file().and_then(|file| file.record_components.as_ref()) else { return Ok(None) };
    class!(COMPONENT).initialize()?;
    let reflect = |component: &RecordComponent| {
        let accessor = this.declared_method(&component.name, &format!("(){}", component.descriptor));
        let object = new_instance(class!(COMPONENT))?;
        object.set_object(field!(COMPONENT, "clazz"), this.mirror());
        object.set_object(field!(COMPONENT, "name"), intern(&component.name)?);
        object.set_object(field!(COMPONENT, "type"), this.loader.load_type(&component.descriptor)?.mirror());
        object.set_object(field!(COMPONENT, "accessor"), accessor.map(new_executable).transpose()?);
        object.set_object(field!(COMPONENT, "signature"), signature(&component.reflective)?);
        object.set_object(field!(COMPONENT, "annotations"), bytes(component.reflective.annotations.as_deref())?);
        object
            .set_object(field!(COMPONENT, "typeAnnotations"), bytes(component.reflective.type_annotations.as_deref())?);
        Ok(object)
    };
    new_object_array(class!(COMPONENT), components, reflect).map(Some)
}

/// Checks and unboxes a reflective call's arguments, after any receiver.
fn convert_arguments(method: &Method, receiver: Option<Handle>, given: Option<Handle>) -> Throws<Vec<Value>> {
    let given: Vec<Option<Handle>> = given.map(|array| array.elements().collect()).unwrap_or_default();
    let expected = method.types().parameters.len();
    if given.len() != expected {
        let counts =
            if vm().release() < 21 { String::new() } else { format!(": {} expected: {expected}", given.len()) };
        return Err(throw(ILLEGAL_ARGUMENT, format!("wrong number of arguments{counts}")));
    }
    let mismatch = || throw(ILLEGAL_ARGUMENT, "argument type mismatch");
    let converted = parameters(method.descriptor()).zip(given).map(|(descriptor, argument)| {
        let wanted = method.holder().loader.load_type(descriptor)?;
        match argument {
            None if wanted.is_primitive() => Err(throw_plain(ILLEGAL_ARGUMENT)),
            Some(boxed) if wanted.is_primitive() => Value::unboxed(boxed)
                .and_then(|(value, from)| widen(value, from, wanted.basic_type()))
                .ok_or_else(mismatch),
            Some(object) if !object.is_instance_of(wanted) => Err(mismatch()),
            _ => Ok(argument.into()),
        }
    });
    receiver.map(|receiver| Ok(receiver.into())).into_iter().chain(converted).collect()
}

fn target_failure(thrown: Thrown) -> Thrown {
    throw_wrapped("java/lang/reflect/InvocationTargetException", thrown.catch())
}

fn invoke(reflected: Handle, receiver: Option<Handle>, arguments: Option<Handle>) -> Throws<Option<Handle>> {
    let method = method_of(reflected);
    method.holder().initialize()?;
    let outcome = if method.is_static() {
        method.call(&convert_arguments(method, None, arguments)?)
    } else if receiver.ok_or_else(throw_null_pointer)?.is_instance_of(method.holder()) {
        method.call_virtual(&convert_arguments(method, receiver, arguments)?)
    } else {
        return Err(throw(ILLEGAL_ARGUMENT, "object is not an instance of declaring class"));
    };
    outcome.map_err(target_failure)?.boxed(method.types().result)
}

fn construct(reflected: Handle, arguments: Option<Handle>) -> Throws<Handle> {
    let constructor = method_of(reflected);
    let object = allocate_instance(constructor.holder())?;
    constructor.call(&convert_arguments(constructor, Some(object), arguments)?).map_err(target_failure)?;
    Ok(object)
}

/// A new instance of a class that the caller has not checked, with no constructor run.
pub(crate) fn allocate_instance(class: This) -> Throws<Handle> {
    if class.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE) {
        return Err(throw("java/lang/InstantiationException", class.external_name()));
    }
    if class == class!("java/lang/Class") {
        return Err(throw("java/lang/IllegalAccessException", class.external_name()));
    }
    class.initialize()?;
    new_instance(class)
}
