//! Class loaders: finding a class by name (JVMS 5.3).

use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::HashTable;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use sunda_classfile::BasicType;
use sunda_classfile::descriptor::{MAX_DIMENSIONS, class_name, dimensions, is_field_descriptor};

use super::domain::PERMANENT;
use super::{Class, Definition, Domain, Module, injected, package_of};
use crate::exception::{Failure, Throws, throw, throw_caused};
use crate::object::{Handle, Root, new_string};
use crate::{class, field, method, vm};

/// The VM's side of a `java.lang.ClassLoader`, or the boot loader.
pub struct Loader {
    /// The root cell of the `ClassLoader`.
    object: Option<u32>,
    pub domain: &'static Domain,
    /// Whether this is the boot or platform loader, whose classes are the JDK's own.
    is_privileged: bool,
    /// The classes that this loader has defined, or has been asked for by the VM.
    classes: RwLock<HashTable<&'static Class>>,
    /// The packages of this loader's named modules.
    packages: Mutex<FxHashMap<String, &'static Module>>,
    unnamed_module: OnceLock<&'static Module>,
}

impl Loader {
    fn new(object: Option<Handle>, domain: &'static Domain, is_privileged: bool) -> &'static Loader {
        let (object, (classes, packages, unnamed_module)) = (object.map(|it| domain.keep(it)), Default::default());
        domain.own(Loader { object, domain, is_privileged, classes, packages, unnamed_module })
    }

    pub(crate) fn new_boot() -> (&'static Loader, &'static Module) {
        let loader = Loader::new(None, &PERMANENT, true);
        (loader, Module::new(loader, Some("java.base".to_owned())))
    }

    /// The loader behind a `ClassLoader`, where null is the boot loader.
    pub fn of(object: Option<Handle>) -> &'static Loader {
        let Some(object) = object else { return vm().boot_loader() };
        let owner = field!("java/lang/ClassLoader", injected::OWNER);
        let _creating = vm().loader_creation.lock();
        if object.get::<u64>(owner) == 0 {
            let class = object.class();
            let built_in = class.name().strip_prefix("jdk/internal/loader/ClassLoaders$");
            let built_in = built_in.filter(|_| class.loader.is_boot());
            let domain = if built_in.is_some() { &PERMANENT } else { Domain::new() };
            let loader = Loader::new(Some(object), domain, built_in == Some("PlatformClassLoader"));
            object.set_object(field!("java/lang/ClassLoader", injected::KEEPER), domain.hold());
            object.set(owner, std::ptr::from_ref(loader) as u64);
        }
        // SAFETY: the field holds the loader that was made just above, now or earlier, and the object keeps it alive.
        unsafe { &*(object.get::<u64>(owner) as *const Loader) }
    }

    pub fn is_boot(&self) -> bool {
        self.object.is_none()
    }

    pub fn is_privileged(&self) -> bool {
        self.is_privileged
    }

    pub fn object(&self) -> Option<Handle> {
        Root::read(self.object?)
    }

    /// The loader as HotSpot's messages name it.
    pub fn description(&self) -> String {
        let Some(object) = self.object() else { return "'bootstrap'".to_owned() };
        let name = object.get_object(field!("java/lang/ClassLoader", "nameAndId"));
        name.map_or_else(|| object.class().external_name(), Handle::to_text)
    }

    pub fn unnamed_module(&'static self) -> &'static Module {
        self.unnamed_module.get_or_init(|| {
            let module = Module::new(self, None);
            if let Some(object) =
                self.object().and_then(|loader| loader.get_object(field!("java/lang/ClassLoader", "unnamedModule")))
            {
                module.attach(object);
            }
            module
        })
    }

    pub(super) fn add_packages(&self, module: &'static Module, packages: Vec<String>) {
        self.packages.lock().extend(packages.into_iter().map(|package| (package, module)));
    }

    /// The module that this loader's classes of `package` belong to.
    pub fn module_of_package(&'static self, package: &str) -> &'static Module {
        let packages = self.packages.lock();
        match packages.get(package) {
            Some(module) => module,
            // Until the module system starts, there is only `java.base`.
            None if self.is_boot() && packages.is_empty() => vm().base_module(),
            None => {
                drop(packages);
                self.unnamed_module()
            }
        }
    }

    /// The class or array class called `name`, if finding it takes no loading.
    pub fn loaded(&self, name: &str) -> Option<&'static Class> {
        match name.strip_prefix('[') {
            None => self.classes.read().find(hash_of(name), |class| &**class.name() == name).copied(),
            Some(element) => self.loaded_type(element).map(Class::array),
        }
    }

    /// The type with this field descriptor, if finding it takes no loading.
    pub fn loaded_type(&self, descriptor: &str) -> Option<&'static Class> {
        class_name(descriptor)
            .map_or_else(|| Some(Class::primitive(BasicType::of(descriptor))), |name| self.loaded(name))
    }

    /// Loads the class or array class called `name`, as the target of a symbolic reference.
    pub fn load(&'static self, name: &str) -> Throws<&'static Class> {
        match self.find(name) {
            Ok(Some(class)) => Ok(class),
            Ok(None) => Err(throw("java/lang/NoClassDefFoundError", name)),
            Err(thrown) => {
                let cause = thrown.catch_if(class!("java/lang/ClassNotFoundException"))?;
                Err(throw_caused("java/lang/NoClassDefFoundError", name, Some(cause)))
            }
        }
    }

    /// Loads the type with this field descriptor, or `void`.
    pub fn load_type(&'static self, descriptor: &str) -> Throws<&'static Class> {
        class_name(descriptor).map_or_else(|| Ok(Class::primitive(BasicType::of(descriptor))), |name| self.load(name))
    }

    /// Loads the class or array class called `name`, which may be any text. What `loadClass` throws passes through.
    pub fn find(&'static self, name: &str) -> Throws<Option<&'static Class>> {
        if let Some(element) = name.strip_prefix('[') {
            return match class_name(element) {
                _ if !is_field_descriptor(name) || dimensions(name) > MAX_DIMENSIONS => Ok(None),
                Some(element) => Ok(self.find(element)?.map(Class::array)),
                None => Ok(Some(Class::primitive(BasicType::of(element)).array())),
            };
        }
        if let Some(class) = self.loaded(name) {
            return Ok(Some(class));
        }
        let found = Handle::scope(|| match self.object() {
            None => self.read_boot_class(name),
            Some(loader) => ask_java_loader(loader, name),
        });
        Ok(found?.map(|class| self.record(class)).transpose()?)
    }

    /// Enters `class` under its name, unless another thread got there first, and returns the winner.
    pub(super) fn record(&self, class: &'static Class) -> Result<&'static Class, Failure> {
        let enter = || {
            self.domain.depend_on(class.domain);
            class
        };
        vm().constraints.admit(self, class, || {
            let (mut classes, name) = (self.classes.write(), class.name());
            *classes.entry(hash_of(name), |it| it.name() == name, |it| hash_of(it.name())).or_insert_with(enter).get()
        })
    }

    fn read_boot_class(&'static self, name: &str) -> Throws<Option<&'static Class>> {
        let derive = |bytes: &[u8], source: &str| {
            self.derive(bytes, &Definition { name: Some(name), source: Some(source), ..Definition::default() })
        };
        let path = &vm().boot_path;
        match &self.module_of_package(package_of(name)).name {
            Some(module) => path.with_module_class(module, name, |bytes| derive(bytes, module)),
            None => path.appended_class(name).map(|(bytes, source)| derive(&bytes, &source)),
        }
        .transpose()
    }
}

fn hash_of(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

fn ask_java_loader(loader: Handle, name: &str) -> Throws<Option<&'static Class>> {
    let load_class = method!("java/lang/ClassLoader", "loadClass", "(Ljava/lang/String;)Ljava/lang/Class;");
    let mirror = load_class.call_virtual(&[loader.into(), new_string(&name.replace('/', "."))?.into()])?.object();
    Ok(mirror.map(Class::of_mirror).filter(|class| &**class.name() == name && !class.is_primitive()))
}
