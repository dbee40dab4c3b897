//! Bringing up the class library, in the order that it expects.

use nix::unistd::{SysconfVar, sysconf};
use sunda_runtime::exception::prepare_resource_errors;
use sunda_runtime::object::new_string;
use sunda_runtime::{Handle, Throws, Value, class, field, method, vm};

use crate::threads;

/// Runs the three phases of `System`'s initialization. Returns false if the module system refused to start, which it
/// has then explained itself.
pub(crate) fn boot() -> Throws<bool> {
    // The baseline compiler needs the layouts of these, at a point where it cannot load classes.
    load_all(&["java/lang/invoke/MethodHandle", "java/lang/invoke/LambdaForm", "java/lang/invoke/MemberName"])?;
    describe_machine()?;
    initialize_all(&["java/lang/String", "java/lang/System", "java/lang/Class"])?;
    threads::adopt_current("main", main_thread_group()?, false)?;
    initialize_all(&["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    method!("java/lang/System", "initPhase1", "()V").call(&[])?;
    prepare_resource_errors()?;
    initialize_all(&[
        "java/lang/invoke/MethodHandle",
        "java/lang/invoke/MemberName",
        "java/lang/invoke/MethodHandleNatives",
    ])?;
    let (to_standard_error, with_stack_trace) = (false, false);
    let start_modules = method!("java/lang/System", "initPhase2", "(ZZ)I");
    if start_modules.call(&[to_standard_error.into(), with_stack_trace.into()])? != Value::Int(0) {
        return Ok(false);
    }
    method!("java/lang/System", "initPhase3", "()V").call(&[])?;
    Ok(true)
}

fn load_all(names: &[&str]) -> Throws<()> {
    names.iter().try_for_each(|name| vm().boot_loader().load(name).map(drop))
}

fn initialize_all(names: &[&str]) -> Throws<()> {
    names.iter().try_for_each(|name| vm().boot_loader().load(name)?.initialize())
}

/// Overwrites the placeholders that `UnsafeConstants` starts with.
fn describe_machine() -> Throws<()> {
    const CONSTANTS: &str = "jdk/internal/misc/UnsafeConstants";
    class!(CONSTANTS).initialize()?;
    let statics = class!(CONSTANTS).mirror();
    statics.set(field!(CONSTANTS, "ADDRESS_SIZE0"), size_of::<usize>() as i32);
    let page_bytes = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().expect("Linux has a page size");
    statics.set(field!(CONSTANTS, "PAGE_SIZE"), page_bytes as i32);
    statics.set(field!(CONSTANTS, "UNALIGNED_ACCESS"), true);
    Ok(())
}

fn main_thread_group() -> Throws<Handle> {
    let group = class!("java/lang/ThreadGroup");
    let system = group.construct("()V", &[])?;
    let arguments = [system.into(), new_string("main")?.into()];
    let main = group.construct("(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments)?;
    threads::remember_main_group(main);
    Ok(main)
}
