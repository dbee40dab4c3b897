//! The wording of linkage and cast errors, which follows HotSpot's since programs print it.

use sunda_classfile::descriptor::{parameters, result, source_name};

use crate::class::{Class, Method};
use crate::exception::Failure;

/// A method as Java source would declare it. `qualifier` is a class name and a dot, or nothing.
fn signature(qualifier: &str, name: &str, descriptor: &str) -> String {
    let parameters: Vec<String> = parameters(descriptor).map(source_name).collect();
    format!("{} {qualifier}{name}({})", source_name(result(descriptor)), parameters.join(", "))
}

/// Such as `int java.lang.String.indexOf(int, int)`.
pub fn method_name(method: &Method) -> String {
    signature(&format!("{}.", method.holder().external_name()), method.name(), method.descriptor())
}

pub(super) fn missing_method(class: &Class, name: &str, descriptor: &str) -> Failure {
    let signature = signature(&format!("{}.", class.external_name()), name, descriptor);
    Failure::new("java/lang/NoSuchMethodError", format!("'{signature}'"))
}

fn location(class: &Class) -> String {
    let version = class.module.version().filter(|_| !class.loader.is_privileged());
    let module = match (&class.module.name, version) {
        (None, _) => "unnamed module".to_owned(),
        (Some(name), None) => format!("module {name}"),
        (Some(name), Some(version)) => format!("module {name}@{version}"),
    };
    format!("{module} of loader {}", class.loader.description())
}

/// Says which modules and loaders two classes are in.
pub(super) fn locations(first: &Class, second: &Class) -> String {
    let (first_name, second_name) = (first.external_name(), second.external_name());
    if first.module == second.module {
        format!("{first_name} and {second_name} are in {}", location(first))
    } else {
        format!("{first_name} is in {}; {second_name} is in {}", location(first), location(second))
    }
}

pub fn failed_cast(actual: &Class, wanted: &Class) -> Failure {
    let (from, to, place) = (actual.external_name(), wanted.external_name(), locations(actual, wanted));
    Failure::new("java/lang/ClassCastException", format!("class {from} cannot be cast to class {to} ({place})"))
}

pub fn incompatible_receiver(receiver: &Class, interface: &Class) -> Failure {
    let (receiver, interface) = (receiver.external_name(), interface.external_name());
    let message = format!("Class {receiver} does not implement the requested interface {interface}");
    Failure::new("java/lang/IncompatibleClassChangeError", message)
}

pub fn abstract_method(receiver: &Class, method: &Method) -> Failure {
    let holder = method.holder();
    let message = format!(
        "Receiver class {} does not define or inherit an implementation of the resolved method 'abstract {}' of {} {}.",
        receiver.external_name(),
        signature("", method.name(), method.descriptor()),
        if holder.is_interface() { "interface" } else { "abstract class" },
        holder.external_name()
    );
    Failure::new("java/lang/AbstractMethodError", message)
}
