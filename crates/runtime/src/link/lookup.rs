//! Resolving classes, fields and methods by name (JVMS 5.4.3.1 to 5.4.3.4).

use sunda_classfile::descriptor::source_name;
use sunda_classfile::{ClassFile, Polymorphic};

use super::access::{check_class_access, check_member_access};
use super::messages::{method_name, missing_method};
use super::{LinkError, Linked, Reach, Resolved, incompatible};
use crate::class::{Class, Field, Method, maximally_specific, share_types};
use crate::exception::{Failure, Throws};
use crate::vm;

pub(super) fn file_of(class: &Class) -> &'static ClassFile {
    class.file().expect("only a class from a file has symbolic references")
}

/// The class that the `Class` entry at `index` of `from`'s pool names, loading it if need be.
pub fn resolve_class(from: &'static Class, index: u16) -> Throws<&'static Class> {
    Ok(class_at(from, index, Reach::Load)?)
}

/// The class that the `Class` entry at `index` of `from`'s pool names.
pub fn class_at(from: &'static Class, index: u16, reach: Reach) -> Linked<&'static Class> {
    let file = file_of(from);
    let name = file.pool.class_name(index);
    // A hidden class has no name that its loader knows, and still refers to itself.
    if index == file.this_class || *name == file.name {
        return Ok(from);
    }
    let resolved = from.cached_resolution(index, reach, || {
        let class = match reach {
            Reach::Load => from.loader.load(name)?,
            Reach::LoadedOnly => from.loader.loaded(name).ok_or(LinkError::NotLoaded)?,
        };
        check_class_access(from, class)?;
        Ok(Resolved::Class(class))
    });
    let Resolved::Class(class) = resolved? else { unreachable!("the entry is a class") };
    Ok(class)
}

/// The field that the entry at `index` of `from`'s pool names.
pub fn field_at(from: &'static Class, index: u16, reach: Reach) -> Linked<&'static Field> {
    let resolved = from.cached_resolution(index, reach, || {
        let member = file_of(from).pool.member(index);
        let class = class_at(from, member.class_index, reach)?;
        let field = find_field(class, member.name, member.descriptor)?;
        let label = || format!("field {}.{}", field.holder().external_name(), field.name());
        check_member_access(from, class, field.holder(), field.flags(), reach, label)?;
        share_types(from, field.holder(), member.descriptor, || format!("resolving {}", label()))?;
        Ok(Resolved::Field(field))
    });
    let Resolved::Field(field) = resolved? else { unreachable!("the entry is a field") };
    Ok(field)
}

/// The method that the entry at `index` of `from`'s pool names.
pub fn method_at(from: &'static Class, index: u16, reach: Reach) -> Linked<&'static Method> {
    let resolved = from.cached_resolution(index, reach, || {
        let member = file_of(from).pool.member(index);
        let class = class_at(from, member.class_index, reach)?;
        let method = find_method(class, member.name, member.descriptor, member.is_interface)?;
        // An array's `clone` is public, though `Object`'s is not.
        if class.element().is_none() || method.name() != "clone" {
            let label = || format!("method '{}'", method_name(method));
            check_member_access(from, class, method.holder(), method.flags(), reach, label)?;
        }
        share_types(from, method.holder(), method.descriptor(), || {
            format!("resolving method '{}'", method_name(method))
        })?;
        Ok(Resolved::Method(method))
    });
    let Resolved::Method(method) = resolved? else { unreachable!("the entry is a method") };
    Ok(method)
}

/// Looks a field up in a class, then its interfaces, then its superclass.
pub fn find_field(class: &'static Class, name: &str, descriptor: &str) -> Result<&'static Field, Failure> {
    fn search(class: &'static Class, name: &str, descriptor: &str) -> Option<&'static Field> {
        let declared = class.fields.iter().find(|field| field.name() == name && field.descriptor() == descriptor);
        declared.or_else(|| {
            class.interfaces.iter().chain(&class.superclass).find_map(|next| search(next, name, descriptor))
        })
    }
    search(class, name, descriptor).ok_or_else(|| {
        let message = match vm().release() {
            ..21 => name.to_owned(),
            _ => format!(
                "Class {} does not have member field '{} {name}'",
                class.external_name(),
                source_name(descriptor)
            ),
        };
        Failure::new("java/lang/NoSuchFieldError", message)
    })
}

/// Looks a method up in a class or, if `is_interface`, an interface.
pub fn find_method(class: &'static Class, name: &str, descriptor: &str, is_interface: bool) -> Linked<&'static Method> {
    if class.is_interface() != is_interface {
        let (found, expected) = if is_interface { ("class", "interface") } else { ("interface", "class") };
        return incompatible(format!("Found {found} {}, but {expected} was expected", class.external_name()));
    }
    let declared_by = |holder: &'static Class| {
        if Polymorphic::of(holder.name(), name).is_some() {
            return holder.methods.iter().find(|method| method.name() == name);
        }
        // An interface inherits only `Object`'s public methods, and nothing inherits a constructor.
        let inherited = |method: &&Method| name != "<init>" && (!is_interface || method.flags().is_public());
        holder.declared_method(name, descriptor).filter(|method| holder == class || inherited(method))
    };
    let from_interfaces = || {
        let candidates = maximally_specific(class, name, descriptor);
        candidates.iter().find(|method| !method.is_abstract()).or(candidates.first()).copied()
    };
    let found = class.lineage().find_map(declared_by).or_else(from_interfaces);
    Ok(found.ok_or_else(|| missing_method(class, name, descriptor))?)
}

/// The method that `invokespecial` in `from` runs, given that it named `named` and resolved to `resolved`.
pub fn select_special(
    from: &'static Class,
    named: &'static Class,
    resolved: &'static Method,
) -> Linked<&'static Method> {
    let is_super_call =
        !resolved.info.is_constructor() && !named.is_interface() && named != from && from.is_subtype_of(named);
    let start = from.superclass.filter(|_| is_super_call).unwrap_or(named);
    let selected = find_method(start, resolved.name(), resolved.descriptor(), start.is_interface())?;
    if selected.holder().is_interface() && selected.holder() != start {
        let candidates = maximally_specific(start, selected.name(), selected.descriptor());
        if candidates.iter().filter(|method| !method.is_abstract()).count() > 1 {
            return incompatible(format!("Conflicting default methods for '{}'", method_name(selected)));
        }
    }
    if selected.is_abstract() {
        return Err(Failure::new("java/lang/AbstractMethodError", format!("'{}'", method_name(selected))).into());
    }
    Ok(selected)
}
