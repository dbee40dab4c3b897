//! Linking and static initialization (JVMS 5.4 and 5.5).

use std::sync::atomic::Ordering;

use parking_lot::{Condvar, Mutex};

use super::Class;
use crate::exception::{Thrown, Throws, detail_message, throw_caused, throw_wrapped};
use crate::object::{Handle, Root, new_string};
use crate::thread::Thread;
use crate::{class, field, link};

#[derive(Default)]
pub(super) struct Initialization {
    state: Mutex<State>,
    finished: Condvar,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Loaded,
    Linked,
    /// The address of the thread that is running the initializer.
    Running(usize),
    Initialized,
    /// The root cell of the error that later attempts give as their cause.
    Failed(u32),
}

fn this_thread() -> usize {
    std::ptr::from_ref(Thread::current()) as usize
}

impl Class {
    #[inline]
    pub fn is_initialized(&self) -> bool {
        self.header().initialized.load(Ordering::Acquire) != 0
    }

    pub fn is_being_initialized(&self) -> bool {
        matches!(*self.initialization.state.lock(), State::Running(_))
    }

    /// The boot loader's classes are trusted, so linking has nothing to do for them.
    pub fn is_linked(&self) -> bool {
        self.is_initialized() || self.loader.is_boot() || *self.initialization.state.lock() != State::Loaded
    }

    /// Whether initializing the class now would run no code.
    pub fn initializes_silently(&self) -> bool {
        let is_silent = |class: &Class| class.is_initialized() || class.declared_method("<clinit>", "()V").is_none();
        is_silent(self) && self.supertypes.iter().copied().all(is_silent)
    }

    /// Verifies the class and its supertypes, unless that is done.
    pub fn link(&'static self) -> Throws<()> {
        if self.is_linked() {
            return Ok(());
        }
        self.superclass.iter().chain(&self.interfaces).try_for_each(|supertype| supertype.link())?;
        link::verify(self)?;
        self.constrain_overriding()?;
        let mut state = self.initialization.state.lock();
        if *state == State::Loaded {
            *state = State::Linked;
        }
        Ok(())
    }

    /// Initializes the class or waits for the thread that is doing so. Returns early if that is this thread.
    #[inline]
    pub fn initialize(&'static self) -> Throws<()> {
        if self.is_initialized() { Ok(()) } else { Handle::scope(|| self.initialize_slowly()) }
    }

    #[cold]
    fn initialize_slowly(&'static self) -> Throws<()> {
        self.link()?;
        match self.claim_initialization() {
            State::Linked => {}
            State::Failed(cause) => {
                let message = format!("Could not initialize class {}", self.external_name());
                return Err(throw_caused("java/lang/NoClassDefFoundError", message, Root::read(cause)));
            }
            _ => return Ok(()),
        }
        if let Err(thrown) = self.store_constant_values().and_then(|()| self.initialize_supertypes()) {
            return Err(Thrown::new(self.fail(thrown)));
        }
        if let Some(initializer) = self.declared_method("<clinit>", "()V")
            && let Err(thrown) = initializer.call(&[])
        {
            let exception = self.fail(thrown);
            return Err(if exception.is_instance_of(class!("java/lang/Error")) {
                Thrown::new(exception)
            } else {
                throw_wrapped("java/lang/ExceptionInInitializerError", exception)
            });
        }
        self.header().initialized.store(1, Ordering::Release);
        self.finish(State::Initialized);
        Ok(())
    }

    /// Waits out any other initializing thread, and returns the state found. From `Linked`, the job is this thread's.
    fn claim_initialization(&self) -> State {
        let this = this_thread();
        Thread::current().blocking(|| {
            let mut state = self.initialization.state.lock();
            self.initialization
                .finished
                .wait_while(&mut state, |state| matches!(*state, State::Running(by) if by != this));
            if !matches!(*state, State::Loaded | State::Linked) {
                return *state;
            }
            *state = State::Running(this);
            State::Linked
        })
    }

    fn store_constant_values(&'static self) -> Throws<()> {
        for field in self.fields.iter().filter(|field| field.is_static()) {
            if let Some(index) = field.constant_value() {
                Handle::scope(|| link::constant_value(self, index).map(|value| field.store(self.mirror(), value)))?;
            }
        }
        Ok(())
    }

    fn initialize_supertypes(&'static self) -> Throws<()> {
        if self.is_interface() {
            return Ok(());
        }
        self.superclass.map_or(Ok(()), Class::initialize)?;
        self.initialize_interfaces_with_defaults()
    }

    fn initialize_interfaces_with_defaults(&'static self) -> Throws<()> {
        for interface in &self.interfaces {
            interface.initialize_interfaces_with_defaults()?;
            if interface.methods.iter().any(|method| !method.is_abstract() && !method.is_static()) {
                interface.initialize()?;
            }
        }
        Ok(())
    }

    /// Marks the class as unusable, and returns the exception that made it so.
    fn fail(&self, thrown: Thrown) -> Handle {
        let exception = thrown.catch();
        let summary = summarize(exception).map_err(Thrown::catch).ok();
        self.finish(State::Failed(self.domain.keep(summary)));
        exception
    }

    fn finish(&self, state: State) {
        *self.initialization.state.lock() = state;
        self.initialization.finished.notify_all();
    }
}

/// An `ExceptionInInitializerError` that describes `exception` and shares its trace, but keeps nothing else alive.
fn summarize(exception: Handle) -> Throws<Handle> {
    let detail = detail_message(exception).map(|message| format!(": {message}")).unwrap_or_default();
    let thread =
        Thread::current().java_thread().and_then(|thread| thread.get_object(field!("java/lang/Thread", "name")));
    let thread = thread.map(Handle::to_text).unwrap_or_default();
    let message = format!("Exception {}{detail} [in thread \"{thread}\"]", exception.class().external_name());
    let summary = class!("java/lang/ExceptionInInitializerError")
        .construct("(Ljava/lang/String;)V", &[new_string(&message)?.into()])?;
    let (backtrace, depth) = (field!("java/lang/Throwable", "backtrace"), field!("java/lang/Throwable", "depth"));
    summary.set_object(backtrace, exception.get_object(backtrace));
    summary.set(depth, exception.get::<i32>(depth));
    Ok(summary)
}
