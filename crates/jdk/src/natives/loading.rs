//! `ClassLoader`, `BootLoader` and `Module`.

use sunda_classfile::BasicType;
use sunda_runtime::class::{Audience, Definition, Hidden, ModuleDefinition};
use sunda_runtime::exception::throw_plain;
use sunda_runtime::link::nest_host;
use sunda_runtime::object::{new_array_from, new_instance, new_object_array, new_string};
use sunda_runtime::{Class, Handle, Loader, Module, Throws, class, field, vm};

use super::Natives;

/// Flags of `ClassLoader.defineClass0`.
const NESTMATE_CLASS: i32 = 1;
const HIDDEN_CLASS: i32 = 2;
const STRONG_LOADER_LINK: i32 = 4;

type Object = Option<Handle>;
type Text = Option<String>;

pub(super) fn register(natives: &mut Natives) {
    natives
        .class("java/lang/ClassLoader")
        .add("defineClass0", define_for_lookup)
        .add(
            "defineClass1",
            |loader: Object, name: Text, bytes: Handle, start: i32, length: i32, domain: Object, source: Text| {
                define(loader, name, &slice(bytes, start, length)?, domain, source, None)
            },
        )
        .add(
            "defineClass2",
            |loader: Object, name: Text, buffer: Handle, start: i32, length: i32, domain: Object, source: Text| {
                let address = buffer.get::<i64>(field!("java/nio/Buffer", "address")) + i64::from(start);
                // SAFETY: the library passes a direct buffer, and a range between its position and limit.
                define(
                    loader,
                    name,
                    unsafe { std::slice::from_raw_parts(address as *const u8, length as usize) },
                    domain,
                    source,
                    None,
                )
            },
        )
        .add("findBootstrapClass", |name: Text| name.map_or(Ok(None), |name| vm().boot_loader().find(&internal(&name))))
        .add("findLoadedClass0", |this: Handle, name: Text| {
            name.filter(|name| !name.starts_with('[')).and_then(|name| Loader::of(Some(this)).loaded(&internal(&name)))
        })
        .add("retrieveDirectives", assertion_directives);
    natives.class("jdk/internal/misc/Unsafe").add(
        "defineClass0",
        |_: Handle, name: Text, bytes: Handle, start: i32, length: i32, loader: Object, domain: Object| {
            define(loader, name, &slice(bytes, start, length)?, domain, None, None)
        },
    );
    natives
        .class("jdk/internal/loader/BootLoader")
        .add("setBootLoaderUnnamedModule0", |module: Handle| vm().boot_loader().unnamed_module().attach(module))
        .add("getSystemPackageNames", boot_package_names)
        .add("getSystemPackageLocation", |package: String| {
            let class = vm().classes().into_iter().find(|class| is_boot_file(class) && class.package() == package)?;
            class.module.location().or_else(|| Some(String::new()))
        });
    let export = |from: Handle, package: String, audience| Module::of(from).add_exports(internal(&package), audience);
    natives
        .class("java/lang/Module")
        .add("defineModule0", define_module)
        .add("addReads0", |from: Handle, to: Object| Module::of(from).add_reads(to.map_or(Audience::AllUnnamed, only)))
        .add("addExports0", move |from: Handle, package: String, to: Handle| export(from, package, only(to)))
        .add("addExportsToAll0", move |from: Handle, package: String| export(from, package, Audience::Everyone))
        .add("addExportsToAllUnnamed0", move |from: Handle, package: String| {
            export(from, package, Audience::AllUnnamed)
        });
}

fn internal(name: &str) -> String {
    name.replace('.', "/")
}

fn only(module: Handle) -> Audience {
    Audience::Only(Module::of(module))
}

fn slice(bytes: Handle, start: i32, length: i32) -> Throws<Vec<u8>> {
    match (usize::try_from(start), usize::try_from(length)) {
        (Ok(start), Ok(length)) if start + length <= bytes.length() => Ok(bytes.copy_range(start, length)),
        _ => Err(throw_plain("java/lang/ArrayIndexOutOfBoundsException")),
    }
}

fn define(
    loader: Object,
    name: Text,
    bytes: &[u8],
    domain: Object,
    source: Text,
    hidden: Option<Hidden>,
) -> Throws<&'static Class> {
    let name = name.as_deref().map(internal);
    Loader::of(loader).define(
        bytes,
        &Definition { name: name.as_deref(), protection_domain: domain, source: source.as_deref(), hidden },
    )
}

#[expect(clippy::too_many_arguments, reason = "the library's signature")]
fn define_for_lookup(
    loader: Object,
    lookup: &'static Class,
    name: Text,
    bytes: Handle,
    start: i32,
    length: i32,
    domain: Object,
    initialize: bool,
    flags: i32,
    class_data: Object,
) -> Throws<&'static Class> {
    let nest_host = (flags & NESTMATE_CLASS != 0).then(|| nest_host(lookup)).transpose()?;
    let hidden = (flags & HIDDEN_CLASS != 0).then_some(Hidden {
        nest_host,
        class_data,
        is_strong: flags & STRONG_LOADER_LINK != 0,
    });
    let class = define(loader, name, &slice(bytes, start, length)?, domain, Some(lookup.external_name()), hidden)?;
    if initialize { class.initialize() } else { class.link() }?;
    Ok(class)
}

fn define_module(module: Handle, is_open: bool, version: Text, location: Text, packages: Handle) {
    let package = |index| Handle::scope(|| packages.element(index).map(|name| internal(&name.to_text())));
    let packages = (0..packages.length()).filter_map(package).collect();
    Module::define(module, ModuleDefinition { is_open, version, location, packages });
}

fn is_boot_file(class: &Class) -> bool {
    class.loader.is_boot() && class.file().is_some() && !class.package().is_empty()
}

fn boot_package_names() -> Throws<Handle> {
    let boot_classes = vm().classes().into_iter().filter(|class| is_boot_file(class));
    let packages: std::collections::BTreeSet<&str> = boot_classes.map(Class::package).collect();
    new_object_array(class!("java/lang/String"), packages, new_string)
}

fn assertion_directives() -> Throws<Handle> {
    const DIRECTIVES: &str = "java/lang/AssertionStatusDirectives";
    class!(DIRECTIVES).initialize()?;
    let (assertions, directives) = (&vm().options.assertions, new_instance(class!(DIRECTIVES))?);
    let lists = [
        (&assertions.classes, field!(DIRECTIVES, "classes"), field!(DIRECTIVES, "classEnabled")),
        (&assertions.packages, field!(DIRECTIVES, "packages"), field!(DIRECTIVES, "packageEnabled")),
    ];
    for (list, names, flags) in lists {
        let enabled: Vec<bool> = list.iter().map(|entry| entry.1).collect();
        directives.set_object(names, new_object_array(class!("java/lang/String"), list, |entry| new_string(&entry.0))?);
        directives.set_object(flags, new_array_from(Class::primitive(BasicType::Boolean).array(), &enabled)?);
    }
    directives.set(field!(DIRECTIVES, "deflt"), assertions.user);
    Ok(directives)
}
