//! A program's life: boot, find `main`, run it, wait for the other threads, shut down.

use std::io;

use sunda_runtime::exception::{print_exception, throw};
use sunda_runtime::object::{new_object_array, new_string};
use sunda_runtime::{Class, Handle, Method, Options, Thread, Throws, Value, Vm, class, method, stack, vm};

use crate::startup::{self, Snapshot};
use crate::{boot, jni, natives, signals, threads};

const FAILURE: i32 = 1;

/// What to run.
#[derive(Clone, Debug)]
pub enum Main {
    /// A class on the class path, by its dotted name.
    Class(String),
    /// The `Main-Class` of a jar, which must be the class path.
    Jar(String),
    /// `module` or `module/class`.
    Module(String),
}

/// Runs a program to its end and returns its exit status, unless it ends the process itself. Once a process.
pub fn run(options: Options, main: Main, arguments: Vec<String>) -> i32 {
    std::sync::LazyLock::force(&natives::STARTED);
    let snapshot = startup::find_or_make(&options);
    let outcome = on_java_stack(options.stack_bytes, |stack_bytes| {
        start_vm(options, snapshot, stack_bytes).map(|()| run_program(&main, &arguments))
    });
    outcome.unwrap_or_else(|error| Err(error.to_string())).unwrap_or_else(|reason| {
        if !reason.is_empty() {
            eprintln!("Error occurred during initialization of VM\n{}", reason.trim_end());
        }
        FAILURE
    })
}

/// Runs `work` on a new thread, since the process's first has a stack of whatever size the shell chose.
pub(crate) fn on_java_stack<T: Send>(requested: Option<usize>, work: impl FnOnce(usize) -> T + Send) -> io::Result<T> {
    let stack_bytes = threads::java_stack_bytes(requested);
    std::thread::scope(|scope| {
        let thread = threads::builder("main", stack_bytes).spawn_scoped(scope, || work(stack_bytes))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Brings up the VM and the library, with the calling thread as `main`. An empty error has been reported already.
pub(crate) fn start_vm(options: Options, snapshot: Option<Snapshot>, stack_bytes: usize) -> Result<(), String> {
    jni::open_java_library(&options.java_home).map_err(|error| error.to_string())?;
    signals::install();
    let booted = match snapshot {
        Some(snapshot) => {
            // SAFETY: the cache hands out only intact snapshots, under a key that covers this build and this JDK.
            let kept = unsafe { sunda_runtime::snapshot::restore(&snapshot.file, options, stack_bytes) };
            kept.map(|kept| Handle::scope(|| startup::resume(&snapshot, kept).map(|()| true)))
        }
        None => Vm::create(options, stack_bytes, natives::find).map(|_| Handle::scope(boot::boot)),
    };
    let started =
        booted.map_err(|error| error.to_string())?.map_err(|thrown| stack::describe_exception(thrown.catch()))?;
    if started { Ok(()) } else { Err(String::new()) }
}

/// Runs `main`, waits for the program to end, and detaches the thread.
pub(crate) fn run_program(main: &Main, arguments: &[String]) -> i32 {
    vm().jit.start();
    let status = match Handle::scope(|| load_main_class(main)) {
        Ok(class) => {
            let outcome = Handle::scope(|| call_main(class, arguments));
            let status = if outcome.is_ok() { 0 } else { FAILURE };
            threads::finish_current(outcome);
            status
        }
        Err(thrown) => {
            eprintln!("Error: A JNI error has occurred, please check your installation and try again");
            threads::finish_current(Err(thrown));
            FAILURE
        }
    };
    threads::wait_for_user_threads();
    if let Err(thrown) = shut_down() {
        print_exception(thrown.catch());
    }
    vm().jit.finish();
    Thread::detach();
    status
}

/// The library's own launcher checks the class, and reports and exits as `java` does if it will not serve.
fn load_main_class(main: &Main) -> Throws<&'static Class> {
    let (mode, name) = match main {
        Main::Class(name) => (1, name),
        Main::Jar(path) => (2, path),
        Main::Module(name) => (3, name),
    };
    let load = method!("sun/launcher/LauncherHelper", "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;");
    let mirror = load.call_static(&[true.into(), Value::Int(mode), new_string(name)?.into()])?.object();
    mirror.map(Class::of_mirror).ok_or_else(|| throw("java/lang/ClassNotFoundException", name))
}

/// Finds `main` as the language does: with arguments if there is one, and static or not.
fn find_main(class: &'static Class) -> Option<&'static Method> {
    ["([Ljava/lang/String;)V", "()V"].into_iter().find_map(|descriptor| {
        let method = sunda_runtime::link::find_method(class, "main", descriptor, class.is_interface()).ok();
        method.filter(|method| !method.flags().is_private())
    })
}

fn call_main(class: &'static Class, arguments: &[String]) -> Throws<()> {
    class.initialize()?;
    let main = find_main(class).ok_or_else(|| throw("java/lang/NoSuchMethodError", "main"))?;
    let mut values = Vec::new();
    if !main.is_static() {
        values.push(class.construct("()V", &[])?.into());
    }
    if !main.types().parameters.is_empty() {
        values.push(new_object_array(class!("java/lang/String"), arguments, |argument| new_string(argument))?.into());
    }
    if main.is_static() { main.call_static(&values) } else { main.call_virtual(&values) }.map(drop)
}

/// Runs the shutdown hooks, if the program ever touched the class that keeps them.
fn shut_down() -> Throws<()> {
    if vm().boot_loader().loaded("java/lang/Shutdown").is_none() {
        return Ok(());
    }
    threads::adopt_current("DestroyJavaVM", threads::main_group(), true)?;
    method!("java/lang/Shutdown", "shutdown", "()V").call_static(&[]).map(drop)
}

/// `Runtime.halt`
pub(crate) fn halt(status: i32) -> ! {
    vm().jit.finish();
    Thread::current().blocking(|| std::process::exit(status))
}
