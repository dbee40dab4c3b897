//! Telling a restored class library about the process that it now finds itself in.

use std::os::unix::process::CommandExt;

use sunda_runtime::object::new_string;
use sunda_runtime::{Handle, Root, Throws, Value, class, field, method, vm};

use super::shape::is_shaping;
use super::{Effect, Kept, Snapshot};
use crate::{signals, threads};

/// Any number whose bits are well mixed.
const REPEATABLE_SALT: u32 = 0x9e37_79b9;
const RAW_PROPERTIES: &str = "jdk/internal/util/SystemProps$Raw";

pub(crate) fn resume(snapshot: &Snapshot, Kept { main_thread, main_group, mut platform, effects }: Kept) -> Throws<()> {
    let object = |root: Root| root.get().expect("the snapshot kept the object");
    threads::resume_main(object(main_thread), object(main_group));
    // Asking also sets up the C library's locale and JNI's string conversion.
    let current = platform_properties()?;
    let directory_index = class!(RAW_PROPERTIES).mirror().get::<u32>(field!(RAW_PROPERTIES, "_user_dir_NDX")) as usize;
    platform[directory_index].clone_from(&current[directory_index]);
    if platform != current {
        start_again(snapshot);
    }
    for effect in &effects {
        if let Effect::Initialize(method) = effect {
            method.call(&[])?;
        }
    }
    set_properties(current[directory_index].as_deref().unwrap_or_default())?;
    reopen_standard_streams()?;
    reseed();
    set_direct_memory_limit();
    set_class_path()?;
    effects.into_iter().try_for_each(|effect| match effect {
        Effect::StartThread(thread) => threads::start(object(thread)),
        Effect::HandleSignal { signal, disposition } => Ok(_ = signals::set_disposition(signal, disposition)),
        Effect::Initialize(_) => Ok(()),
    })
}

pub(super) fn platform_properties() -> Throws<Vec<Option<String>>> {
    let values = method!(RAW_PROPERTIES, "platformProperties", "()[Ljava/lang/String;").call_static(&[])?.object();
    Ok(values.into_iter().flat_map(Handle::elements).map(|value| value.map(Handle::to_text)).collect())
}

/// The machine has changed under the snapshot (a new kernel, say), and nothing of the program has run yet.
fn start_again(snapshot: &Snapshot) -> ! {
    let mut arguments = std::env::args_os();
    let mut again = std::process::Command::new("/proc/self/exe");
    again.arg0(arguments.next().unwrap_or_default()).args(arguments);
    let error = snapshot.discard().map_or_else(|error| error, |()| again.exec());
    eprintln!("Error: the start-up snapshot is out of date and cannot be replaced ({error}). Try -Xshare:off.");
    std::process::exit(1)
}

fn set_properties(directory: &str) -> Throws<()> {
    let set = method!("java/lang/System", "setProperty", "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/String;");
    let given =
        vm().options.properties.iter().filter(|(key, _)| !is_shaping(key)).map(|(key, value)| (&**key, &**value));
    for (key, value) in given.chain([("user.dir", directory)]).filter(|(key, _)| !key.is_empty()) {
        set.call(&[new_string(key)?.into(), new_string(value)?.into()])?;
    }
    // The library has made two copies of the directory.
    let directory = new_string(directory)?;
    class!("jdk/internal/util/StaticProperty")
        .mirror()
        .set_object(field!("jdk/internal/util/StaticProperty", "USER_DIR"), directory);
    let file_system = class!("java/io/File").fields.iter().find(|field| field.name().eq_ignore_ascii_case("fs"));
    let file_system = file_system.and_then(|field| field.load(field.holder().mirror()).object());
    file_system.inspect(|file_system| file_system.set_object(field!("java/io/UnixFileSystem", "userDir"), directory));
    Ok(())
}

fn reopen_standard_streams() -> Throws<()> {
    const DESCRIPTOR: &str = "java/io/FileDescriptor";
    for (number, stream) in (0..).zip([field!(DESCRIPTOR, "in"), field!(DESCRIPTOR, "out"), field!(DESCRIPTOR, "err")])
    {
        let appends = method!(DESCRIPTOR, "getAppend", "(I)Z").call(&[Value::Int(number)])? != Value::Int(0);
        class!(DESCRIPTOR)
            .mirror()
            .get_object(stream)
            .inspect(|stream| stream.set(field!(DESCRIPTOR, "append"), appends));
    }
    Ok(())
}

/// `Set.of` and `Map.of` iterate in an order that differs from run to run, unless runs are to repeat.
fn reseed() {
    const COLLECTIONS: &str = "java/util/ImmutableCollections";
    let salt = if vm().options.jit.waits() { REPEATABLE_SALT } else { fastrand::u32(..) };
    let statics = class!(COLLECTIONS).mirror();
    statics.set(field!(COLLECTIONS, "SALT32L"), i64::from(salt));
    statics.set(field!(COLLECTIONS, "REVERSE"), salt & 1 == 0);
}

/// Unless it is given, the limit on direct buffers is the heap's.
fn set_direct_memory_limit() {
    if !vm().options.properties.iter().any(|(key, _)| key == "sun.nio.MaxDirectMemorySize") {
        class!("jdk/internal/misc/VM")
            .mirror()
            .set(field!("jdk/internal/misc/VM", "directMemory"), vm().heap.statistics().max);
    }
}

fn set_class_path() -> Throws<()> {
    const LOADERS: &str = "jdk/internal/loader/ClassLoaders";
    let given = vm().options.properties.iter().rfind(|(key, _)| key == "java.class.path").map_or("", |(_, path)| path);
    let skips_canonicalization = false;
    let arguments = [new_string(given)?.into(), skips_canonicalization.into()];
    let path = class!("jdk/internal/loader/URLClassPath").construct("(Ljava/lang/String;Z)V", &arguments)?;
    let loader = class!(LOADERS).mirror().get_object(field!(LOADERS, "APP_LOADER"));
    loader.inspect(|loader| loader.set_object(field!("jdk/internal/loader/BuiltinClassLoader", "ucp"), path));
    Ok(())
}
