//! `Class` and `Reflection`: questions about a class as a whole.

use sunda_classfile::descriptor::is_class_name;
use sunda_classfile::{AccessFlags, ClassFile, InnerClass};
use sunda_runtime::class::injected;
use sunda_runtime::exception::throw;
use sunda_runtime::link::{are_nestmates, nest_host, resolve_class};
use sunda_runtime::object::{clone_object, intern, new_object_array, new_string};
use sunda_runtime::{Class, Handle, Loader, Thrown, Throws, class, field, vm};

use super::Natives;

type This = &'static Class;

pub(super) fn register(natives: &mut Natives) {
    let access_flags = |class: This| i32::from((class.flags - AccessFlags::MODULE).bits());
    let signers = || field!("java/lang/Class", injected::SIGNERS);
    natives
        .class("java/lang/Class")
        .add("forName0", for_name)
        .add("getPrimitiveClass", |name: String| Class::primitives().find(|class| **class.name() == *name))
        .add("initClassName", init_name)
        .add("isInstance", |this: This, object: Option<Handle>| {
            object.is_some_and(|object| object.is_instance_of(this))
        })
        .add("isAssignableFrom", |this: This, other: This| other.is_subtype_of(this))
        .add("isInterface", |this: This| this.is_interface())
        .add("isArray", |this: This| this.element().is_some())
        .add("isPrimitive", |this: This| this.is_primitive())
        .add("isHidden", |this: This| this.is_hidden)
        .add("isRecord0", |this: This| this.is_record())
        .add("getSuperclass", |this: This| this.superclass.filter(|_| !this.is_interface()))
        .add("getInterfaces0", |this: This| class_array(this.interfaces.iter().copied()))
        .add("getModifiers", |this: This| i32::from(this.modifiers()))
        .add("getClassAccessFlagsRaw0", access_flags)
        .add("getClassFileVersion0", file_version)
        .add("getProtectionDomain0", |this: Handle| this.get_object(Class::protection_domain_offset()))
        .add("getSigners", move |this: Handle| this.get_object(signers()).map(clone_object).transpose())
        .add("setSigners", move |this: Handle, value: Option<Handle>| this.set_object(signers(), value))
        .add("desiredAssertionStatus0", |class: This| {
            vm().options.assertions.enabled_in(&class.external_name(), class.loader.is_boot())
        })
        .add("getDeclaringClass0", |this: This| {
            own_entry(this).and_then(|entry| entry.outer).map(|outer| resolve_class(this, outer)).transpose()
        })
        .add("getSimpleBinaryName0", |this: This| {
            own_entry(this).and_then(|entry| entry.simple_name.as_deref()).map(intern).transpose()
        })
        .add("getDeclaredClasses0", member_classes)
        .add("getEnclosingMethod0", enclosing_method)
        .add("getNestHost0", nest_host)
        .add("getNestMembers0", nest_members)
        .add("getPermittedSubclasses0", permitted_subclasses);
    natives
        .class("jdk/internal/reflect/Reflection")
        .add("getClassAccessFlags", access_flags)
        .add("areNestMates", are_nestmates);
}

pub(super) fn class_array(classes: impl IntoIterator<Item = &'static Class>) -> Throws<Handle> {
    new_object_array(class!("java/lang/Class"), classes, |class| Ok(class.mirror()))
}

fn for_name(name: String, initialize: bool, loader: Option<Handle>) -> Throws<This> {
    let internal = name.replace('.', "/");
    let is_well_formed = !name.contains('/') && (internal.starts_with('[') || is_class_name(&internal));
    let found = if is_well_formed { Loader::of(loader).find(&internal)? } else { None };
    let class = found.ok_or_else(|| throw("java/lang/ClassNotFoundException", &internal))?;
    if initialize {
        class.initialize()?;
    }
    Ok(class)
}

/// The class's name, which its mirror caches.
pub(super) fn init_name(this: This) -> Throws<Handle> {
    let offset = field!("java/lang/Class", "name");
    let name = this.mirror().get_object(offset).map_or_else(|| intern(&this.external_name()), Ok)?;
    this.mirror().set_object(offset, name);
    Ok(name)
}

fn file_version(this: This) -> i32 {
    let version = |file: &ClassFile| i32::from(file.minor_version) << 16 | i32::from(file.major_version);
    this.file().map_or(vm().newest_class_version().into(), version)
}

/// What a nested class's file says about the class itself.
fn own_entry(this: This) -> Option<&'static InnerClass> {
    let file = this.file().filter(|_| !this.is_hidden)?;
    file.inner_classes.iter().find(|entry| *file.pool.class_name(entry.inner) == file.name)
}

fn member_classes(this: This) -> Throws<Handle> {
    let members = this.file().into_iter().flat_map(|file| {
        let is_member =
            |entry: &&InnerClass| entry.outer.is_some_and(|outer| *file.pool.class_name(outer) == file.name);
        file.inner_classes.iter().filter(is_member)
    });
    class_array(members.map(|entry| resolve_class(this, entry.inner)).collect::<Throws<Vec<_>>>()?)
}

/// The enclosing class, and the method's name and descriptor or two nulls.
fn enclosing_method(this: This) -> Throws<Option<Handle>> {
    let Some((file, enclosing)) = this.file().and_then(|file| Some((file, file.enclosing_method?))) else {
        return Ok(None);
    };
    let mut parts = [Some(resolve_class(this, enclosing.class)?.mirror()), None, None];
    if let Some((name, descriptor)) = enclosing.name_and_type.map(|index| file.pool.name_and_type(index)) {
        (parts[1], parts[2]) = (Some(new_string(name)?), Some(new_string(descriptor)?));
    }
    new_object_array(class!("java/lang/Object"), parts, Ok).map(Some)
}

/// Those of the listed classes that load.
fn loadable(from: This, indices: &[u16]) -> Throws<Vec<This>> {
    let skip_if_unlinkable = |thrown: Thrown| thrown.catch_if(class!("java/lang/LinkageError")).map(|_| None);
    indices
        .iter()
        .filter_map(|&index| resolve_class(from, index).map(Some).or_else(skip_if_unlinkable).transpose())
        .collect()
}

fn nest_members(this: This) -> Throws<Handle> {
    let host = nest_host(this)?;
    let mut members = vec![host];
    for member in loadable(host, host.file().map_or(&[], |file| &file.nest_members))? {
        members.extend((nest_host(member)? == host).then_some(member));
    }
    class_array(members)
}

fn permitted_subclasses(this: This) -> Throws<Option<Handle>> {
    let permitted = this.file().and_then(|file| file.permitted_subclasses.as_ref());
    permitted.map(|indices| class_array(loadable(this, indices)?)).transpose()
}
