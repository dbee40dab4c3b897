//! A program's life: boot, find `main`, run it, wait for the other threads, shut down.

use sunda_runtime::exception::{print_exception, throw};
use sunda_runtime::object::{new_object_array, new_string};
use sunda_runtime::{Class, Handle, Method, Options, Thread, Throws, Value, Vm, class, method, stack, vm};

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
    // The process's first thread has a stack of whatever size the shell chose, so Java gets one of its own.
    let stack_bytes = threads::java_stack_bytes(options.stack_bytes);
    let thread = threads::spawn("main", stack_bytes, move || {
        let started =
            jni::open_java_library(&options.java_home).and_then(|()| Vm::create(options, stack_bytes, natives::find));
        match started {
            Ok(_) => run_in_vm(&main, &arguments),
            Err(error) => initialization_failure(&error.to_string()),
        }
    });
    thread.map_or_else(|error| initialization_failure(&error.to_string()), |thread| thread.join().unwrap_or(FAILURE))
}

fn initialization_failure(reason: &str) -> i32 {
    eprintln!("Error occurred during initialization of VM\n{}", reason.trim_end());
    FAILURE
}

fn run_in_vm(main: &Main, arguments: &[String]) -> i32 {
    signals::install();
    match Handle::scope(boot::boot) {
        Ok(true) => {}
        Ok(false) => return FAILURE,
        Err(thrown) => return initialization_failure(&stack::describe_exception(thrown.catch())),
    }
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
