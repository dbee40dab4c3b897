//! Naming the class library's classes, fields and methods where they are used.
//!
//! Each macro looks its target up by name once, so nothing depends on one JDK's layout. A missing target means a JDK
//! that Sunda does not know, and ends the process with a message.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::class::{Class, Method};
use crate::vm;

/// A cell for one use of the macros below. All lie in one section of the executable, which a snapshot keeps.
#[doc(hidden)]
#[macro_export]
macro_rules! known_cell {
    () => {{
        #[unsafe(link_section = "sunda_known")]
        static CELL: ::std::sync::atomic::AtomicU32 = ::std::sync::atomic::AtomicU32::new(0);
        &CELL
    }};
}

/// Every such cell.
pub(crate) fn cells() -> &'static [AtomicU32] {
    // The linker defines these for any section whose name is a C identifier.
    unsafe extern "C" {
        static __start_sunda_known: AtomicU32;
        static __stop_sunda_known: AtomicU32;
    }
    let (start, stop) = (&raw const __start_sunda_known, &raw const __stop_sunda_known);
    // SAFETY: the section holds nothing but these cells.
    unsafe { std::slice::from_raw_parts(start, (stop as usize - start as usize) / size_of::<AtomicU32>()) }
}

/// The boot class with this name, loaded but perhaps not initialized.
#[macro_export]
macro_rules! class {
    ($name:expr) => {{ $crate::Class::at($crate::known::cached($crate::known_cell!(), || $crate::known::class($name).address())) }};
}

/// The offset of a field: in an instance, or for a static from the class's mirror.
#[macro_export]
macro_rules! field {
    ($class:expr, $name:expr) => {
        $crate::optional_field!($class, $name).unwrap_or_else(|| $crate::known::missing($class, $name))
    };
}

/// As [`field!`], for a field that only some JDKs have.
#[macro_export]
macro_rules! optional_field {
    ($class:expr, $name:expr) => {{
        Some($crate::known::cached($crate::known_cell!(), || $crate::known::offset($class, $name)))
            .filter(|&offset| offset != u32::MAX)
    }};
}

/// A method that a boot class declares.
#[macro_export]
macro_rules! method {
    ($class:expr, $name:expr, $descriptor:expr) => {{
        $crate::Method::at($crate::known::cached($crate::known_cell!(), || {
            $crate::known::method($class, $name, $descriptor).address()
        }))
    }};
}

/// The value of `cell`, which `look_up` supplies while it is zero. Racing threads find the same value.
#[inline]
pub fn cached(cell: &AtomicU32, look_up: impl FnOnce() -> u32) -> u32 {
    match cell.load(Ordering::Acquire) {
        0 => {
            let value = look_up();
            cell.store(value, Ordering::Release);
            value
        }
        value => value,
    }
}

#[cold]
pub fn class(name: &str) -> &'static Class {
    vm().boot_loader().load(name).unwrap_or_else(|_| missing(name, "class"))
}

/// A field's offset, or `u32::MAX` if there is no such field.
#[cold]
pub fn offset(holder: &str, name: &str) -> u32 {
    class(holder).fields.iter().find(|field| field.name() == name).map_or(u32::MAX, |field| field.offset())
}

#[cold]
pub fn method(holder: &str, name: &str, descriptor: &str) -> &'static Method {
    class(holder).declared_method(name, descriptor).unwrap_or_else(|| missing(holder, name))
}

#[cold]
pub fn missing(holder: &str, member: &str) -> ! {
    let home = vm().options.java_home.display();
    eprintln!("Error: the JDK at {home} lacks {holder} ({member}). Sunda runs on JDK 17, 21 and 25.");
    std::process::exit(1)
}
