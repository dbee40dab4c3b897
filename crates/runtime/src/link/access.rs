//! Access control (JVMS 5.4.4). The boot loader's classes are trusted to have been compiled against one another.

use sunda_classfile::{AccessFlags, ClassFile};

use super::lookup::class_at;
use super::messages::locations;
use super::{LinkError, Linked, Reach};
use crate::class::Class;
use crate::exception::{Failure, Thrown, Throws};
use crate::{class, vm};

/// Whether the class is exempt from verification and access checks: the JDK's own, or one that JDK 17's reflection
/// generated to reach another's members.
pub(super) fn is_trusted(class: &'static Class) -> bool {
    let is_accessor =
        |class: &Class| &**class.name() == "jdk/internal/reflect/MagicAccessorImpl" && class.loader.is_boot();
    class.loader.is_boot() || (vm().release() < 25 && class.lineage().any(is_accessor))
}

fn refused(message: String) -> Failure {
    Failure::new("java/lang/IllegalAccessError", message)
}

/// Why `from` may not use `target` although it is public, if their modules forbid it.
fn module_barrier(from: &Class, target: &Class) -> Option<String> {
    let (source, destination) = (from.module, target.module);
    if source == destination {
        return None;
    }
    let reason = if !source.reads(destination) {
        format!("{} does not read {}", source.description(), destination.description())
    } else if !destination.exports(target.package(), source) {
        let package = target.package().replace('/', ".");
        format!("{} does not export {package} to {}", destination.description(), source.description())
    } else {
        return None;
    };
    let placed = |class: &Class| format!("class {} (in {})", class.external_name(), class.module.description());
    Some(format!("{} cannot access {} because {reason}", placed(from), placed(target)))
}

/// Checks that `from` may name `target`. `package_private` words the refusal for a class that is not public.
fn check_visible(
    from: &'static Class,
    target: &Class,
    package_private: impl FnOnce() -> String,
) -> Result<(), Failure> {
    let target = target.innermost_element();
    if target.is_primitive() || is_trusted(from) || from.shares_package_with(target) {
        Ok(())
    } else if target.flags.is_public() {
        module_barrier(from, target).map_or(Ok(()), |message| Err(refused(message)))
    } else {
        Err(refused(package_private()))
    }
}

pub(super) fn check_class_access(from: &'static Class, target: &Class) -> Result<(), Failure> {
    check_visible(from, target, || {
        let target = target.innermost_element();
        format!(
            "failed to access class {} from class {} ({})",
            target.external_name(),
            from.external_name(),
            locations(target, from)
        )
    })
}

/// Checks that `from` may use a member of `holder` that it reached through `named`. `label` names the member.
pub fn check_member_access(
    from: &'static Class,
    named: &Class,
    holder: &'static Class,
    flags: AccessFlags,
    reach: Reach,
    label: impl FnOnce() -> String,
) -> Linked<()> {
    let is_related = || flags.is_static() || named.is_subtype_of(from) || from.is_subtype_of(named);
    let allowed = match () {
        () if flags.is_public() || from == holder || is_trusted(from) => true,
        () if flags.is_private() => nest_host_within(from, reach)? == nest_host_within(holder, reach)?,
        () => from.shares_package_with(holder) || (flags.is_protected() && from.is_subtype_of(holder) && is_related()),
    };
    if allowed {
        return Ok(());
    }
    let words =
        [(flags.is_abstract(), "abstract "), (flags.is_protected(), "protected "), (flags.is_private(), "private ")];
    let modifiers: String = words.iter().filter(|word| word.0).map(|word| word.1).collect();
    let (name, place) = (from.external_name(), locations(from, holder));
    Err(refused(format!("class {name} tried to access {modifiers}{} ({place})", label())).into())
}

/// The host of the class's nest. A class whose claim to another host does not hold is its own.
pub fn nest_host(class: &'static Class) -> Throws<&'static Class> {
    Ok(nest_host_within(class, Reach::Load)?)
}

pub fn are_nestmates(first: &'static Class, second: &'static Class) -> Throws<bool> {
    Ok(nest_host(first)? == nest_host(second)?)
}

fn nest_host_within(class: &'static Class, reach: Reach) -> Linked<&'static Class> {
    if let Some(host) = class.nest_host.get() {
        return Ok(host);
    }
    let Some(index) = class.file().and_then(|file| file.nest_host) else { return Ok(class) };
    let lists_class =
        |file: &ClassFile| file.nest_members.iter().any(|&member| file.pool.class_name(member) == class.name());
    let host = match class_at(class, index, reach) {
        Ok(host) if host.shares_package_with(class) && host.file().is_some_and(lists_class) => host,
        Ok(_) => class,
        Err(LinkError::NotLoaded) => return Err(LinkError::NotLoaded),
        Err(error) => Thrown::from(error).catch_if(class!("java/lang/LinkageError")).map(|_| class)?,
    };
    Ok(class.nest_host.get_or_init(|| host))
}

/// Checks that a class file's superclass is an extensible class, and its interfaces are interfaces.
pub(crate) fn check_supertype_kinds(
    file: &ClassFile,
    superclass: Option<&Class>,
    interfaces: &[&Class],
) -> Result<(), Failure> {
    let problem = match (superclass, interfaces.iter().find(|interface| !interface.is_interface())) {
        (Some(class), _) if class.is_interface() => format!("has interface {} as super class", class.external_name()),
        (Some(class), _) if class.flags.is_final() => {
            format!("cannot inherit from final class {}", class.external_name())
        }
        (_, Some(class)) => format!("can not implement {}, because it is not an interface", class.external_name()),
        _ => return Ok(()),
    };
    Err(Failure::new(
        "java/lang/IncompatibleClassChangeError",
        format!("class {} {problem}", file.name.replace('/', ".")),
    ))
}

/// Checks that a new class may see its direct supertypes, and that the sealed ones permit it.
pub(crate) fn check_supertypes(class: &'static Class) -> Result<(), Failure> {
    if is_trusted(class) {
        return Ok(());
    }
    for supertype in class.superclass.iter().chain(&class.interfaces) {
        let (role, verb) = match (supertype.is_interface(), class.is_interface()) {
            (false, _) => ("class", "inherit from"),
            (true, false) => ("interface", "implement"),
            (true, true) => ("interface", "extend"),
        };
        let names = || (class.external_name(), supertype.external_name());
        if !permits(supertype, class) {
            let (name, sealed) = names();
            let message = format!("class {name} cannot {verb} sealed {role} {sealed}");
            return Err(Failure::new("java/lang/IncompatibleClassChangeError", message));
        }
        check_visible(class, supertype, || {
            let (name, hidden) = names();
            format!("class {name} cannot access its super{role} {hidden} ({})", locations(class, supertype))
        })?;
    }
    Ok(())
}

fn permits(supertype: &Class, class: &Class) -> bool {
    let Some(file) = supertype.file() else { return false };
    file.permitted_subclasses.as_ref().is_none_or(|permitted| {
        supertype.module == class.module
            && (class.flags.is_public() || class.shares_package_with(supertype))
            && permitted.iter().any(|&index| file.pool.class_name(index) == class.name())
    })
}
