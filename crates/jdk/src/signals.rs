//! Signals: delivering them to Java handlers, dumping threads, and saying where a crash happened.

use std::ffi::c_int;
use std::io::{PipeWriter, Read};
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::Signal;
use sunda_runtime::{Handle, Thread, Throws, Value, method};

use crate::startup::{self, Effect};
use crate::{natives, threads};

/// The numbers by which `jdk.internal.misc.Signal` names dispositions.
const DEFAULT: i64 = 0;
const IGNORE: i64 = 1;
const JAVA_HANDLER: i64 = 2;
const REFUSED: i64 = -1;

const FAULTS: [c_int; 4] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

/// A handler can do little more than write a byte, so it writes the signal's number here for the dispatcher thread.
static QUEUE: OnceLock<Option<PipeWriter>> = OnceLock::new();

/// Sets up what does not depend on the class library.
pub(crate) fn install() {
    // Unlike ignoring it, a handler is not inherited by child processes.
    extern "C" fn do_nothing(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        replace_handler(signal, do_nothing as *const () as usize, libc::SA_RESTART);
    }
    for signal in FAULTS {
        replace_handler(
            signal,
            report_crash as *const () as usize,
            libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND,
        );
    }
}

/// Returns the previous handler, or `SIG_ERR`.
fn replace_handler(signal: c_int, handler: libc::sighandler_t, flags: c_int) -> libc::sighandler_t {
    // SAFETY: a zeroed `sigaction` is valid, and every handler given here has the signature that its flags imply.
    unsafe {
        let mut previous: libc::sigaction = std::mem::zeroed();
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..previous };
        if libc::sigaction(signal, &action, &mut previous) == 0 { previous.sa_sigaction } else { libc::SIG_ERR }
    }
}

/// Prints the Java stack, as well as a dying process can. Returning then faults again, with the default action.
extern "C" fn report_crash(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize] as usize;
    let name = Signal::try_from(signal).map_or("a signal", Signal::as_str);
    // SAFETY: each of these signals carries an address.
    eprintln!("Fatal error: {name} at {:#x}, touching {:?}", register(libc::REG_RIP), unsafe { info.si_addr() });
    if let Some(thread) = Thread::try_current() {
        // SAFETY: the registers are this thread's.
        unsafe { thread.print_crashed_stack(register(libc::REG_RIP), register(libc::REG_RBP)) };
    }
}

/// `Signal.findSignal0`
pub(crate) fn number(name: String) -> i32 {
    format!("SIG{}", name.trim_start_matches("SIG")).parse().map_or(-1, |signal: Signal| signal as i32)
}

/// `Signal.handle0`
pub(crate) fn set_disposition(signal: i32, disposition: i64) -> i64 {
    if startup::defer(|| Effect::HandleSignal { signal, disposition }) {
        return DEFAULT;
    }
    if FAULTS.contains(&signal) || signal == libc::SIGQUIT || QUEUE.get_or_init(start_dispatcher).is_none() {
        return REFUSED;
    }
    let enqueue = enqueue as *const () as usize;
    let handler = match disposition {
        DEFAULT => libc::SIG_DFL,
        IGNORE => libc::SIG_IGN,
        JAVA_HANDLER => enqueue,
        address => address as usize,
    };
    match replace_handler(signal, handler, libc::SA_RESTART) {
        // A process started under `nohup`, or in the background, goes on ignoring what would shut it down.
        libc::SIG_IGN if [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].contains(&signal) => {
            replace_handler(signal, libc::SIG_IGN, 0);
            IGNORE
        }
        previous if previous == enqueue => JAVA_HANDLER,
        previous => previous as i64,
    }
}

extern "C" fn enqueue(signal: c_int) {
    let Some(Some(queue)) = QUEUE.get() else { return };
    // The interrupted code may be about to read `errno`.
    let errno = Errno::last_raw();
    _ = nix::unistd::write(queue, &[signal as u8]);
    Errno::set_raw(errno);
}

fn start_dispatcher() -> Option<PipeWriter> {
    let (reader, writer) = std::io::pipe().ok()?;
    let stack_bytes = threads::java_stack_bytes(None);
    let dispatch_all = move || {
        for signal in std::io::BufReader::new(reader).bytes().map_while(Result::ok) {
            Thread::attach(stack_bytes);
            match signal.into() {
                libc::SIGQUIT => Handle::scope(natives::print_thread_dump),
                signal => threads::finish_current(dispatch(signal)),
            }
            Thread::detach();
        }
    };
    threads::builder("Signal Dispatcher", stack_bytes).spawn(dispatch_all).ok()?;
    replace_handler(libc::SIGQUIT, enqueue as *const () as usize, libc::SA_RESTART);
    Some(writer)
}

fn dispatch(signal: i32) -> Throws<()> {
    threads::adopt_current("Signal Dispatcher", threads::main_group(), true)?;
    method!("jdk/internal/misc/Signal", "dispatch", "(I)V").call_static(&[Value::Int(signal)]).map(drop)
}
