//! Throwing Java exceptions from Rust.
//!
//! A throw leaves the exception pending on the thread, where it is a root, and returns [`Thrown`] as proof.

use std::sync::Once;

use sunda_heap::LARGEST_HEAP;

use crate::call::Value;
use crate::class::Class;
use crate::object::{Handle, new_instance, new_string, try_allocate};
use crate::thread::Thread;
use crate::{class, field, method, output, stack, vm};

/// An exception is pending on the current thread.
#[derive(Debug)]
pub struct Thrown(());

/// The result of anything that can throw.
pub type Throws<T> = Result<T, Thrown>;

/// An exception that has been described but not made, so that code which must not allocate can still fail.
#[derive(Clone, Debug)]
pub struct Failure {
    pub class: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(class: &'static str, message: impl Into<String>) -> Failure {
        Failure { class, message: message.into() }
    }
}

impl From<Failure> for Thrown {
    fn from(failure: Failure) -> Thrown {
        throw(failure.class, failure.message)
    }
}

impl Thrown {
    /// Makes `exception` pending.
    pub fn new(exception: Handle) -> Thrown {
        Thread::current().pending_exception.set(exception.address());
        Thrown(())
    }

    /// The proof, if an exception is pending.
    pub fn pending() -> Option<Thrown> {
        (Thread::current().pending_exception.get() != 0).then_some(Thrown(()))
    }

    /// The exception, which stays pending.
    pub fn exception(&self) -> Handle {
        Handle::from_address(Thread::current().pending_exception.get()).expect("an exception is pending")
    }

    /// Takes the exception off the thread.
    pub fn catch(self) -> Handle {
        let exception = self.exception();
        Thread::current().pending_exception.set(0);
        exception
    }

    /// Takes the exception off the thread if it is a `class`.
    pub fn catch_if(self, class: &Class) -> Throws<Handle> {
        if self.exception().is_instance_of(class) { Ok(self.catch()) } else { Err(self) }
    }
}

/// Throws a new exception of the boot class `class_name`.
pub fn throw(class_name: &str, message: impl AsRef<str>) -> Thrown {
    raise(new_string(message.as_ref()).and_then(|message| new_exception(class_name, Some(message))))
}

/// Throws a new exception with no message.
pub fn throw_plain(class_name: &str) -> Thrown {
    raise(vm().boot_loader().load(class_name).and_then(|class| class.construct("()V", &[])))
}

/// Throws a new exception with a cause.
pub fn throw_caused(class_name: &str, message: impl AsRef<str>, cause: Option<Handle>) -> Thrown {
    let thrown = throw(class_name, message);
    if cause.is_some() && &**thrown.exception().class().name() == class_name {
        thrown.exception().set_object(field!("java/lang/Throwable", "cause"), cause);
    }
    thrown
}

/// Throws a new exception through the constructor that takes just a cause.
pub fn throw_wrapped(class_name: &str, cause: Handle) -> Thrown {
    let class = vm().boot_loader().load(class_name);
    raise(class.and_then(|class| class.construct("(Ljava/lang/Throwable;)V", &[cause.into()])))
}

pub fn throw_null_pointer() -> Thrown {
    raise(class!("java/lang/NullPointerException").construct("()V", &[]))
}

/// Throws what was made, or else whatever making it threw.
pub fn raise(exception: Throws<Handle>) -> Thrown {
    exception.map_or_else(|thrown| thrown, Thrown::new)
}

fn new_exception(class_name: &str, message: Option<Handle>) -> Throws<Handle> {
    vm().boot_loader().load(class_name)?.construct("(Ljava/lang/String;)V", &[Value::Object(message)])
}

/// Throws `StackOverflowError` without running any Java code.
pub(crate) fn throw_stack_overflow() -> Thrown {
    raise(new_instance(class!("java/lang/StackOverflowError")).inspect(|&error| stack::fill_in_stack_trace(error)))
}

/// Throws `OutOfMemoryError`: a new one with a trace if there is room for that, and otherwise the one kept in reserve.
pub(crate) fn throw_out_of_memory(message: Option<&str>) -> Thrown {
    let Some(reserve) = vm().reserve_error.get().and_then(|root| root.get()) else {
        eprintln!("Error occurred during initialization of VM\nToo small maximum heap");
        std::process::exit(1)
    };
    if vm().options.exit_on_out_of_memory {
        output::print(format_args!(
            "Terminating due to java.lang.OutOfMemoryError: {}",
            message.unwrap_or("Java heap space")
        ));
        std::process::exit(3)
    }
    if let Some(message) = message {
        return throw("java/lang/OutOfMemoryError", message);
    }
    warn_of_capped_heap();
    let Some(error) = try_allocate(reserve.class(), 0) else { return Thrown::new(reserve) };
    let message = field!("java/lang/Throwable", "detailMessage");
    error.set_object(message, reserve.get_object(message));
    stack::fill_in_stack_trace(error);
    Thrown::new(error)
}

/// A generous `-Xmx` is common and mostly harmless, so its being cut is only reported once it matters.
fn warn_of_capped_heap() {
    static WARNED: Once = Once::new();
    if vm().options.max_heap_bytes.is_some_and(|bytes| bytes > LARGEST_HEAP.into()) {
        let megabytes = LARGEST_HEAP >> 20;
        WARNED.call_once(|| {
            eprintln!("warning: Sunda's heap holds at most {megabytes} MB, which is less than -Xmx asks")
        });
    }
}

/// Prepares the errors that must be thrown when there is no room to prepare them.
pub fn prepare_resource_errors() -> Throws<()> {
    class!("java/lang/StackOverflowError").initialize()?;
    let class = class!("java/lang/OutOfMemoryError");
    class.initialize()?;
    let error = new_instance(class)?;
    error.set_object(field!("java/lang/Throwable", "detailMessage"), new_string("Java heap space")?);
    vm().reserve_error.get_or_init(|| crate::object::Root::new(error));
    Ok(())
}

/// The message that an exception was constructed with.
pub fn detail_message(exception: Handle) -> Option<String> {
    exception.get_object(field!("java/lang/Throwable", "detailMessage")).map(Handle::to_text)
}

/// Prints an exception that nothing in Java is left to handle.
pub fn print_exception(exception: Handle) {
    let print = method!("java/lang/Throwable", "printStackTrace", "()V");
    if let Err(thrown) = print.call_virtual(&[exception.into()]) {
        // `System.err` may not exist yet.
        thrown.catch();
        eprint!("{}", stack::describe_exception(exception));
    }
}
