//! Loader constraints (JVMS 5.3.4).
//!
//! The verifier compares types by name, so two loaders whose classes pass each other a type must agree on what its
//! name means. Each name has disjoint groups of loaders that must agree, checked when a group grows and when one of its
//! loaders learns the name.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sunda_classfile::descriptor::{class_name, parameters, result};

use super::{Class, Loader, Method};
use crate::exception::Failure;
use crate::link::method_name;
use crate::vm;

#[derive(Default)]
pub(crate) struct Constraints(Mutex<FxHashMap<String, Vec<Group>>>);

type Group = Vec<&'static Loader>;

fn has(group: &Group, loader: &Loader) -> bool {
    group.iter().any(|member| std::ptr::eq(*member, loader))
}

/// What the name means to each loader of a group that knows it.
fn meanings<'a>(group: &'a Group, name: &'a str) -> impl Iterator<Item = &'static Class> + Clone {
    group.iter().filter_map(move |loader| loader.loaded(name))
}

fn violation(message: String) -> Failure {
    Failure::new("java/lang/LinkageError", format!("loader constraint violation{message}"))
}

impl Constraints {
    /// Makes two loaders agree on a name from now on, and says whether they can.
    fn join(&self, name: &str, loaders: [&'static Loader; 2]) -> bool {
        if let [Some(first), Some(second)] = loaders.map(|loader| loader.loaded(name)) {
            return first == second;
        }
        let mut names = self.0.lock();
        let groups = names.entry(name.to_owned()).or_default();
        if groups.iter().any(|group| loaders.iter().all(|loader| has(group, loader))) {
            return true;
        }
        let group_of = |loader| groups.iter().find(|group| has(group, loader)).cloned().unwrap_or_else(|| vec![loader]);
        let joined = loaders.map(group_of).concat();
        let first = meanings(&joined, name).next();
        let agree = meanings(&joined, name).all(|class| Some(class) == first);
        if agree {
            groups.retain(|group| !has(&joined, group[0]));
            groups.push(joined);
        }
        agree
    }

    pub(super) fn forget_dead_loaders(&self) {
        self.0.lock().retain(|_, groups| {
            groups.iter_mut().for_each(|group| group.retain(|loader| !loader.domain.is_dead()));
            groups.retain(|group| group.len() > 1);
            !groups.is_empty()
        });
    }

    /// Runs `record`, which teaches `loader` the class, unless a loader that it must agree with knows another.
    pub(super) fn admit<T>(&self, loader: &Loader, class: &Class, record: impl FnOnce() -> T) -> Result<T, Failure> {
        let names = self.0.lock();
        let group = names.get(&**class.name()).and_then(|groups| groups.iter().find(|group| has(group, loader)));
        let other = group.and_then(|group| meanings(group, class.name()).find(|other| *other != class));
        // A loader that already knows the name keeps its meaning, so a race to load it breaks nothing.
        let Some(other) = other.filter(|_| loader.loaded(class.name()).is_none()) else { return Ok(record()) };
        Err(violation(format!(
            ": loader {} wants to load class {}. A different class with the same name was previously loaded by {}.",
            loader.description(),
            class.external_name(),
            other.loader.description()
        )))
    }
}

/// Makes the loaders of two classes agree on the types in a field or method descriptor. `action` says why they must.
pub(crate) fn share_types(
    first: &Class,
    second: &Class,
    descriptor: &str,
    action: impl FnOnce() -> String,
) -> Result<(), Failure> {
    if std::ptr::eq(first.loader, second.loader) {
        return Ok(());
    }
    let last = if descriptor.starts_with('(') { result(descriptor) } else { descriptor };
    let names = parameters(descriptor).chain([last]).filter_map(|each| class_name(each.trim_start_matches('[')));
    // Only the JDK can define a class under `java`, so those names have one meaning.
    let mut names = names.filter(|name| !name.starts_with("java/"));
    let Some(name) = names.find(|name| !vm().constraints.join(name, [first.loader, second.loader])) else {
        return Ok(());
    };
    let side = |class: &Class| format!("the class loader {} of {}", class.loader.description(), class.external_name());
    Err(violation(format!(
        ": when {} {} and {} have different Class objects for the type {} used in the signature",
        action(),
        side(first),
        side(second),
        name.replace('/', ".")
    )))
}

impl Class {
    /// Constrains each method that this class selects to the types of the method that a caller would name.
    pub(super) fn constrain_overriding(&'static self) -> Result<(), Failure> {
        if self.loader.is_privileged() {
            return Ok(());
        }
        let inherited = self.supertypes.iter().flat_map(|supertype| &supertype.methods);
        inherited.filter(|method| method.is_virtual()).try_for_each(|named: &'static Method| {
            let Some(selected) = self.select(named) else { return Ok(()) };
            let action = || format!("selecting overriding method '{}'", method_name(selected));
            share_types(selected.holder(), named.holder(), named.descriptor(), action)
        })
    }
}
