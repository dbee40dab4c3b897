//! Finding a native method's C function, and calling it.

use std::ffi::CString;
use std::fmt::Write;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use sunda_classfile::BasicType;
use sunda_runtime::exception::throw;
use sunda_runtime::link::method_name;
use sunda_runtime::machine::MachineCall;
use sunda_runtime::native::{Arguments, Native};
use sunda_runtime::object::new_string;
use sunda_runtime::{Handle, Method, Thread, Thrown, Throws, Value, class};

use super::Object;
use crate::exports::last_linker_error;

/// `libjava.so`, which the library needs before it can load any other.
static JAVA_LIBRARY: AtomicUsize = AtomicUsize::new(0);

pub(crate) fn open_java_library(java_home: &Path) -> io::Result<()> {
    let path = CString::new(java_home.join("lib/libjava.so").into_os_string().into_vec())?;
    // SAFETY: the path is a C string, and the library is the JDK's.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    JAVA_LIBRARY.store(library as usize, Ordering::Release);
    if library.is_null() { Err(io::Error::other(last_linker_error())) } else { Ok(()) }
}

/// Escapes a name or descriptor as JNI's symbols do.
fn mangle(text: &str) -> String {
    let mut mangled = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(letter) if letter.is_ascii_alphanumeric() => mangled.push(letter),
            Ok('/') => mangled.push('_'),
            Ok('_') => mangled.push_str("_1"),
            Ok(';') => mangled.push_str("_2"),
            Ok('[') => mangled.push_str("_3"),
            _ => _ = write!(mangled, "_0{unit:04x}"),
        }
    }
    mangled
}

/// Looks in the libraries of the method's loader for its short symbol, and then for the one with its parameters.
pub(crate) fn find_in_libraries(method: &'static Method) -> Throws<&'static Native> {
    crate::startup::admit_native(method);
    let short = format!("Java_{}_{}", mangle(method.holder().name()), mangle(method.name()));
    let parameters: String = sunda_classfile::descriptor::parameters(method.descriptor()).collect();
    let symbols = [short.clone(), format!("{short}__{}", mangle(&parameters))];
    let in_java_library = |symbol: &String| {
        let symbol = CString::new(symbol.as_str()).ok().filter(|_| method.holder().loader.is_boot())?;
        // SAFETY: the library is open, and the symbol is a C string.
        Some(unsafe { libc::dlsym(JAVA_LIBRARY.load(Ordering::Acquire) as *mut _, symbol.as_ptr()) } as usize)
            .filter(|&found| found != 0)
    };
    let in_loader = || symbols.iter().find_map(|symbol| ask_loader(method, symbol).transpose()).transpose();
    let function = symbols.iter().find_map(in_java_library).map_or_else(in_loader, |found| Ok(Some(found)))?;
    function.map(bind).ok_or_else(|| throw("java/lang/UnsatisfiedLinkError", format!("'{}'", method_name(method))))
}

fn ask_loader(method: &Method, symbol: &str) -> Throws<Option<usize>> {
    let find = class!("java/lang/ClassLoader").methods.iter().find(|method| method.name() == "findNative");
    let find = find.unwrap_or_else(|| sunda_runtime::known::missing("java/lang/ClassLoader", "findNative"));
    let (loader, symbol) = (method.holder().loader.object().into(), new_string(symbol)?.into());
    let found = match find.types().parameters.len() {
        2 => find.call_static(&[loader, symbol]),
        _ => find.call_static(&[loader, method.holder().into(), symbol, new_string(method.name())?.into()]),
    };
    Ok(Some(found?.to_bits() as usize).filter(|&address| address != 0))
}

/// A body that calls the C function at `function`.
pub(super) fn bind(function: usize) -> &'static Native {
    Box::leak(Box::new(Native(Box::new(move |arguments| call(function, arguments)))))
}

fn call(function: usize, arguments: &mut Arguments) -> Throws<u64> {
    let (method, thread) = (arguments.method, Thread::current());
    // C code may delete a reference that it was given, so it gets its own.
    let local = |object: Option<Handle>| Object::of(Handle::from_address(Handle::address_of(object))).0 as u64;
    let mut call = MachineCall::default();
    call.push_integer(super::table::environment() as u64);
    call.push_integer(local(if method.is_static() { Some(method.holder().mirror()) } else { arguments.object() }));
    for &basic in &method.types().parameters {
        match basic {
            BasicType::Reference => call.push_integer(local(arguments.object())),
            BasicType::Float | BasicType::Double => call.push_float(arguments.bits(basic.slots())),
            _ => call.push_integer(arguments.bits(basic.slots())),
        }
    }
    // SAFETY: JNI gives the function this signature.
    let (integer, float) = thread.blocking(|| unsafe { call.invoke(function, &thread.block) });
    match (Thrown::pending(), method.types().result) {
        (Some(thrown), _) => Err(thrown),
        (None, BasicType::Reference) => Ok(Handle::address_of(Object(integer as usize).get()).into()),
        (None, BasicType::Float | BasicType::Double) => Ok(float),
        (None, basic) => Ok(Value::from_bits(integer, basic).to_bits()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn symbols_escape_all_but_letters_and_digits() {
        assert_eq!(super::mangle("a/B$c_d"), "a_B_00024c_1d");
        assert_eq!(super::mangle("[Ljava/é;"), "_3Ljava__000e9_2");
    }
}
