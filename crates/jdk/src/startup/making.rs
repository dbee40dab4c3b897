//! Making a snapshot, in two child processes.
//!
//! The first *rehearses*: it runs the warm-up program freely, from a jar and from a directory as users' programs are
//! run, and lists the methods that were called. The second boots, runs only the part of the warm-up whose effects can
//! be kept, compiles the listed methods without running them, and saves itself.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdout, fork};
use parking_lot::Mutex;
use sunda_runtime::class::Definition;
use sunda_runtime::exception::throw;
use sunda_runtime::{Class, Handle, Loader, Method, Options, Root, Thread, Thrown, Throws, class, field, snapshot, vm};
use zip::ZipArchive;

use super::shape::shaping_options;
use super::{Kept, number_symbols, resume};
use crate::launch::{self, Main};
use crate::threads;

const WARM_UP_JAR: &[u8] = include_bytes!("../../warm-up/warm-up.jar");
const WARM_UP_CLASS: &str = "WarmUp";

/// C functions that only cache field ids, and must run again in each process.
const INITIALIZERS: [&str; 2] = ["initIDs", "initNative"];
/// C functions whose answers are the same everywhere, or that resuming asks again.
const REPEATABLE: [(&str, &str); 5] = [
    ("jdk/internal/util/SystemProps$Raw", "platformProperties"),
    ("java/io/FileDescriptor", "getHandle"),
    ("java/io/FileDescriptor", "getAppend"),
    ("java/io/UnixFileSystem", "canonicalize0"),
    ("java/io/UnixFileSystem", "getBooleanAttributes0"),
];

/// Something done to the process while booting, which each process that resumes must do for itself.
pub(crate) enum Effect {
    StartThread(Root),
    HandleSignal { signal: i32, disposition: i64 },
    Initialize(&'static Method),
}

/// `Some` in the process that is making a snapshot.
static EFFECTS: Mutex<Option<Vec<Effect>>> = Mutex::new(None);

/// If a snapshot is being made, notes the effect for later and returns true.
pub(crate) fn defer(effect: impl FnOnce() -> Effect) -> bool {
    EFFECTS.lock().as_mut().map(|effects| effects.push(effect())).is_some()
}

/// Vets a C function before its first call. One that could tell the library about this process ends the attempt.
pub(crate) fn admit_native(method: &'static Method) {
    if INITIALIZERS.contains(&method.name()) {
        defer(|| Effect::Initialize(method));
    } else if EFFECTS.lock().is_some() && !REPEATABLE.contains(&(method.holder().name(), method.name())) {
        leave(false);
    }
}

pub(super) fn make(options: &Options, file: &File) -> io::Result<()> {
    let (scratch, mut called) = (tempfile::tempdir()?, tempfile::tempfile()?);
    in_child(|| rehearse(shaping_options(options), scratch.path(), &called))?;
    called.rewind()?;
    let called = io::read_to_string(called)?;
    in_child(|| {
        snapshot::start_filling()?;
        *EFFECTS.lock() = Some(Vec::new());
        run_booted(shaping_options(options), || {
            let kept = Handle::scope(|| warm_up(&called)).map_err(|_| io::Error::other("the warm-up failed"))?;
            snapshot::save(file, kept)
        })
    })
}

fn leave(succeeded: bool) -> ! {
    // SAFETY: ending the process runs nothing more of it, not even the parent's exit handlers.
    unsafe { libc::_exit((!succeeded).into()) }
}

fn in_child(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: the process has one thread, so the child inherits no lock that is held.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        let work = std::panic::AssertUnwindSafe(|| std::env::set_current_dir("/").and_then(|()| work()));
        leave(matches!(std::panic::catch_unwind(work), Ok(Ok(()))));
    };
    match waitpid(child, None)? {
        WaitStatus::Exited(_, 0) => Ok(()),
        _ => Err(io::Error::other("the child process failed")),
    }
}

/// Boots a VM on a thread of its own, and runs `work` there.
fn run_booted(options: Options, work: impl FnOnce() -> io::Result<()> + Send) -> io::Result<()> {
    launch::on_java_stack(None, |stack_bytes| match launch::start_vm(options, None, stack_bytes) {
        Ok(()) => work(),
        Err(_) => Err(io::Error::other("the library did not boot")),
    })?
}

/// Writes to `called` a line of number symbols, and then a line for each of the library's classes: its name, and the
/// positions of its compiled methods.
fn rehearse(mut options: Options, scratch: &Path, mut called: &File) -> io::Result<()> {
    let (jar, directory) = (scratch.join("warm-up.jar"), scratch.join("classes"));
    std::fs::write(&jar, WARM_UP_JAR)?;
    std::fs::create_dir(&directory)?;
    let main_file = format!("{WARM_UP_CLASS}.class");
    io::copy(&mut warm_up_jar()?.by_name(&main_file)?, &mut File::create(directory.join(main_file))?)?;
    options.properties.push(("java.class.path".to_owned(), format!("{}:{}", directory.display(), jar.display())));
    let silence = File::options().write(true).open("/dev/null")?;
    dup2_stdout(&silence)?;
    dup2_stderr(&silence)?;
    run_booted(options, || {
        if launch::run_program(&Main::Class(WARM_UP_CLASS.to_owned()), &[scratch.display().to_string()]) != 0 {
            return Err(io::Error::other("the warm-up failed"));
        }
        Thread::attach(0);
        let mut lines = number_symbols::cached() + "\n";
        let is_librarys = |class: &&Class| class.loader.is_boot() && class.file().is_some() && !class.is_hidden;
        for class in vm().classes().into_iter().filter(is_librarys) {
            lines.push_str(class.name());
            (0..)
                .zip(&class.methods)
                .filter(|(_, method)| method.is_compiled())
                .for_each(|(at, _)| _ = write!(lines, " {at}"));
            lines.push('\n');
        }
        called.write_all(lines.as_bytes())
    })
}

fn warm_up_jar() -> io::Result<ZipArchive<Cursor<&'static [u8]>>> {
    Ok(ZipArchive::new(Cursor::new(WARM_UP_JAR))?)
}

fn warm_up_classes() -> io::Result<Vec<Vec<u8>>> {
    let mut jar = warm_up_jar()?;
    let mut classes = Vec::new();
    for index in 0..jar.len() {
        let mut bytes = Vec::new();
        jar.by_index(index)?.read_to_end(&mut bytes)?;
        classes.extend(bytes.starts_with(&[0xca, 0xfe]).then_some(bytes));
    }
    Ok(classes)
}

fn warm_up(called: &str) -> Throws<Kept> {
    // A loader of its own hides the warm-up from programs.
    let parent_only = class!("java/security/SecureClassLoader").construct("()V", &[])?;
    let loader = Loader::of(Some(parent_only));
    for bytes in warm_up_classes().map_err(|error| throw("java/lang/InternalError", error.to_string()))? {
        loader.define(&bytes, &Definition::default())?;
    }
    // The launcher's first steps are the same for every program.
    class!("sun/launcher/LauncherHelper").initialize()?;
    let (symbols, called) = called.split_once('\n').unwrap_or_default();
    let keep = loader.load(WARM_UP_CLASS)?.declared_method("keep", "(Z)V");
    keep.ok_or_else(|| throw("java/lang/NoSuchMethodError", "keep"))?
        .call_static(&[number_symbols::fill_cache(symbols)?.into()])?;
    // The library works this out on first use, from properties that a program may have set by then.
    class!("java/util/Locale").mirror().set_object(field!("java/util/Locale", "defaultFormatLocale"), None);
    let platform = resume::platform_properties()?;
    precompile(called)?;
    // The libraries will lie elsewhere in the next process.
    let natives = vm().classes().into_iter().flat_map(|class| &class.methods).filter(|method| method.is_native());
    natives.for_each(|method| method.bind(crate::natives::own(method)));
    let (main_thread, main_group) = (Root::new(Thread::current().java_thread()), Root::new(threads::main_group()));
    Ok(Kept { main_thread, main_group, platform, effects: EFFECTS.lock().take().unwrap_or_default() })
}

/// Loads every class, and initializes those where that does nothing, before compiling any method. More references are
/// then known and can be embedded.
fn precompile(called: &str) -> Throws<()> {
    let load = |line| {
        let mut words = str::split(line, ' ');
        // A class that the library generated is not in the JDK.
        let class = vm().boot_loader().find(words.next()?).map_err(Thrown::catch).ok()??;
        Some(words.filter_map(|position| class.methods.get(position.parse::<usize>().ok()?)))
    };
    let methods: Vec<_> = called.lines().filter_map(load).flatten().collect();
    let mut silent = vm().classes().into_iter().filter(|class| class.loader.is_boot() && class.initializes_silently());
    silent.try_for_each(Class::initialize)?;
    methods.into_iter().for_each(Method::precompile);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_jar_was_built_from_the_source_beside_it() {
        let packed = std::io::read_to_string(super::warm_up_jar().unwrap().by_name("WarmUp.java").unwrap()).unwrap();
        assert!(packed == include_str!("../../warm-up/WarmUp.java"), "run warm-up/rebuild");
    }
}
