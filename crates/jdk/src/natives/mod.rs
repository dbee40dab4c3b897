//! The native methods that are the VM's to implement, by class and name.

mod class;
mod constant_pool;
mod foreign;
mod invoke;
mod lang;
mod loading;
mod management;
mod platform;
mod reflect;
mod reflect_array;
mod stack;
mod thread;
mod thread_dump;
mod thread_management;
mod unsafe_access;

pub(crate) use lang::nano_time;
pub(crate) use management::STARTED;
pub(crate) use reflect::{allocate_instance, field_of, method_of, new_executable, new_field};
pub(crate) use thread_dump::print_thread_dump;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use sunda_runtime::native::{IntoNative, Native};
use sunda_runtime::{Method, Throws, link};

use crate::jni;

static NATIVES: LazyLock<Natives> = LazyLock::new(|| {
    let mut natives = Natives::default();
    let modules = [
        class::register,
        constant_pool::register,
        foreign::register,
        invoke::register,
        management::register,
        thread_management::register,
        lang::register,
        loading::register,
        platform::register,
        reflect::register,
        reflect_array::register,
        stack::register,
        thread::register,
        unsafe_access::register,
    ];
    modules.into_iter().for_each(|register| register(&mut natives));
    natives
});

/// Names that a JDK lacks are simply never asked for, so one table serves every release.
#[derive(Default)]
struct Natives(FxHashMap<&'static str, ClassNatives>);

#[derive(Default)]
struct ClassNatives(FxHashMap<&'static str, Native>);

impl Natives {
    /// Starts or continues a class. Its C `registerNatives` would bind `libjvm` functions, so it does nothing here.
    fn class(&mut self, name: &'static str) -> &mut ClassNatives {
        self.0.entry(name).or_default().add("registerNatives", || ())
    }
}

impl ClassNatives {
    /// `names` lists, with spaces between, the methods that share the body.
    fn add<P>(&mut self, names: &'static str, body: impl IntoNative<P> + Clone) -> &mut ClassNatives {
        self.0.extend(names.split(' ').map(|name| (name, body.clone().into_native())));
        self
    }
}

/// The body of a native method: the VM's own, or else one from a JNI library.
pub(crate) fn find(method: &'static Method) -> Throws<&'static Native> {
    if link::is_downcall(method) {
        return Ok(&foreign::DOWNCALL);
    }
    own(method).map_or_else(|| jni::find_in_libraries(method), Ok)
}

/// The VM's own body for a native method, if it has one.
pub(crate) fn own(method: &Method) -> Option<&'static Native> {
    let holder = method.holder();
    NATIVES.0.get(&**holder.name()).filter(|_| holder.loader.is_boot())?.0.get(method.name())
}
