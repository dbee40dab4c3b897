//! The module graph, as far as access checks and the boot loader need it. `java.lang.Module` is the one that decides.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::Loader;
use crate::object::{Handle, Root};
use crate::{field, vm};

/// A named module, or the unnamed module of a loader.
pub struct Module {
    pub loader: &'static Loader,
    /// `None` for an unnamed module.
    pub name: Option<String>,
    details: Mutex<Details>,
}

#[derive(Default)]
struct Details {
    /// The root cell of the `java.lang.Module`. The boot loader's first two modules have classes before they have one.
    object: Option<u32>,
    version: Option<String>,
    location: Option<String>,
    is_open: bool,
    reads: FxHashSet<Audience>,
    exports: FxHashSet<(String, Audience)>,
}

/// Who a package is exported to, or who is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Only(&'static Module),
}

impl PartialEq for Module {
    fn eq(&self, other: &Module) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Module {}

impl std::hash::Hash for Module {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// What `Module.defineModule0` says about a module.
pub struct ModuleDefinition {
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
    /// Package names, with slashes.
    pub packages: Vec<String>,
}

impl Module {
    pub(super) fn new(loader: &'static Loader, name: Option<String>) -> &'static Module {
        loader.domain.own(Module { loader, name, details: Mutex::default() })
    }

    /// Creates the module behind a named `java.lang.Module`.
    pub fn define(object: Handle, definition: ModuleDefinition) -> &'static Module {
        let loader = Loader::of(object.get_object(field!("java/lang/Module", "loader")));
        let name = object.get_object(field!("java/lang/Module", "name")).map(Handle::to_text);
        let base = vm().base_module();
        let module = if loader.is_boot() && name == base.name { base } else { Module::new(loader, name) };
        let ModuleDefinition { is_open, version, location, packages } = definition;
        *module.details.lock() = Details { is_open, version, location, ..Details::default() };
        loader.add_packages(module, packages);
        module.attach(object);
        vm().named_modules.lock().push(module);
        module
    }

    /// Removes every mention of the modules whose loaders are being unloaded.
    pub(super) fn forget_dead() {
        let lives = |audience: &Audience| !matches!(audience, Audience::Only(other) if other.loader.domain.is_dead());
        vm().named_modules.lock().retain(|module| {
            let mut details = module.details.lock();
            details.reads.retain(lives);
            details.exports.retain(|(_, audience)| lives(audience));
            !module.loader.domain.is_dead()
        });
    }

    /// The module behind a `java.lang.Module`.
    pub fn of(object: Handle) -> &'static Module {
        match object.get::<u64>(field!("java/lang/Module", super::injected::OWNER)) {
            0 => Loader::of(object.get_object(field!("java/lang/Module", "loader"))).unnamed_module(),
            // SAFETY: only `attach` writes the field, and the object keeps its loader, and so the module, alive.
            address => unsafe { &*(address as *const Module) },
        }
    }

    /// Joins the module to its `java.lang.Module`, and tells the classes that it already has.
    pub fn attach(&'static self, object: Handle) {
        object.set(field!("java/lang/Module", super::injected::OWNER), std::ptr::from_ref(self) as u64);
        self.details.lock().object = Some(self.loader.domain.keep(object));
        if self.loader.is_boot() && (self.name.is_none() || self == vm().base_module()) {
            for class in vm().classes().into_iter().filter(|class| class.module == self) {
                class.mirror().set_object(field!("java/lang/Class", "module"), object);
            }
        }
    }

    pub fn object(&self) -> Option<Handle> {
        Root::read(self.details.lock().object?)
    }

    pub fn version(&self) -> Option<String> {
        self.details.lock().version.clone()
    }

    pub fn location(&self) -> Option<String> {
        self.details.lock().location.clone()
    }

    pub fn add_reads(&self, other: Audience) {
        self.details.lock().reads.insert(other);
    }

    pub fn add_exports(&self, package: String, audience: Audience) {
        self.details.lock().exports.insert((package, audience));
    }

    pub(crate) fn reads(&self, other: &'static Module) -> bool {
        let details = self.details.lock();
        self.name.is_none()
            || other == vm().base_module()
            || other.audiences().any(|audience| details.reads.contains(&audience))
    }

    pub(crate) fn exports(&self, package: &str, to: &'static Module) -> bool {
        let details = self.details.lock();
        self.name.is_none()
            || details.is_open
            || to.audiences().any(|audience| details.exports.contains(&(package.to_owned(), audience)))
    }

    fn audiences(&'static self) -> impl Iterator<Item = Audience> {
        [Audience::Everyone, Audience::Only(self)]
            .into_iter()
            .chain(self.name.is_none().then_some(Audience::AllUnnamed))
    }

    /// The module as HotSpot's access errors name it.
    pub(crate) fn description(&self) -> String {
        match &self.name {
            Some(name) => format!("module {name}"),
            None => format!("unnamed module @{:#x}", self.object().map_or(0, Handle::identity_hash)),
        }
    }
}
