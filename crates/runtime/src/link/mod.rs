//! Linking: verification, and the resolution of symbolic references (JVMS 5.4).
//!
//! Resolution is written once for two kinds of caller. Running code may load classes and run bootstrap methods. A
//! compiler may not, and asks with [`Reach::LoadedOnly`].

mod access;
mod constant;
mod dynamic;
mod lookup;
mod messages;
mod site;
mod synthetic;
mod verify;

pub use access::{are_nestmates, check_member_access, nest_host};
pub(crate) use access::{check_supertype_kinds, check_supertypes};
pub use constant::{constant_value, known_constant, method_type};
pub use dynamic::entry_of_handle;
pub use lookup::{class_at, field_at, find_field, find_method, method_at, resolve_class, select_special};
pub use messages::{abstract_method, failed_cast, incompatible_receiver, method_name};
pub use site::Site;
pub(crate) use synthetic::SyntheticMethods;
pub use synthetic::{is_downcall, polymorphic_forwarder};
pub(crate) use verify::verify;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::class::{Class, Field, Method};
use crate::exception::{Failure, Thrown, Throws, detail_message, throw_caused};
use crate::object::{Handle, Root};
use crate::{class, field};

/// How far a resolution may go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It may load classes, run Java code and throw.
    Load,
    /// It may only use classes that the loader already knows. It never collects.
    LoadedOnly,
}

/// Why a reference did not resolve.
#[derive(Debug)]
pub enum LinkError {
    Failure(Failure),
    Thrown(Thrown),
    /// Only under [`Reach::LoadedOnly`].
    NotLoaded,
}

pub type Linked<T> = Result<T, LinkError>;

impl From<Failure> for LinkError {
    fn from(failure: Failure) -> LinkError {
        LinkError::Failure(failure)
    }
}

impl From<Thrown> for LinkError {
    fn from(thrown: Thrown) -> LinkError {
        LinkError::Thrown(thrown)
    }
}

impl From<LinkError> for Thrown {
    fn from(error: LinkError) -> Thrown {
        match error {
            LinkError::Failure(failure) => failure.into(),
            LinkError::Thrown(thrown) => thrown,
            LinkError::NotLoaded => unreachable!("a resolution that may throw may also load"),
        }
    }
}

/// What a class's symbolic references have resolved to.
#[derive(Default)]
pub(crate) struct Resolutions {
    /// By constant-pool index.
    entries: Mutex<FxHashMap<u16, Resolved>>,
    /// The address of each slot that an instruction has asked for.
    slots: Mutex<FxHashMap<site::SlotKey, u32>>,
    /// The root cell of the error of each call site that failed to link, by the address of its slot.
    failed_sites: Mutex<FxHashMap<u32, u32>>,
}

#[derive(Clone, Copy)]
enum Resolved {
    Class(&'static Class),
    Field(&'static Field),
    Method(&'static Method),
    /// The address of a cell that holds a loadable constant.
    Constant(u32),
    /// The root cell of the error that every later attempt repeats.
    Failed(u32),
}

impl Class {
    /// The outcome for an entry: the first that `resolve` gave, on any thread. A `LinkageError` is an outcome too.
    fn cached_resolution(
        &self,
        index: u16,
        reach: Reach,
        resolve: impl FnOnce() -> Linked<Resolved>,
    ) -> Linked<Resolved> {
        let known = self.resolutions.entries.lock().get(&index).copied();
        let remember = |outcome| *self.resolutions.entries.lock().entry(index).or_insert(outcome);
        let outcome = match (known.map_or_else(|| resolve().map(remember), Ok), reach) {
            (Ok(outcome), _) => outcome,
            (Err(_), Reach::LoadedOnly) => return Err(LinkError::NotLoaded),
            (Err(error), Reach::Load) => {
                let error = Thrown::from(error).catch_if(class!("java/lang/LinkageError"))?;
                let cell = self.domain.keep(error);
                match remember(Resolved::Failed(cell)) {
                    Resolved::Failed(first) if first == cell => return Err(Thrown::new(error).into()),
                    outcome => outcome,
                }
            }
        };
        match (outcome, reach) {
            (Resolved::Failed(cell), Reach::Load) => Err(repeat_error(cell).into()),
            (Resolved::Failed(_), Reach::LoadedOnly) => Err(LinkError::NotLoaded),
            _ => Ok(outcome),
        }
    }
}

/// Throws a new error like the one in a root cell.
fn repeat_error(cell: u32) -> Thrown {
    let first = Root::read(cell).expect("a failure has an error");
    if !first.class().loader.is_boot() {
        return Thrown::new(first);
    }
    let cause = first.get_object(field!("java/lang/Throwable", "cause")).filter(|&cause| cause != first);
    throw_caused(first.class().name(), detail_message(first).unwrap_or_default(), cause)
}

fn incompatible<T>(message: String) -> Linked<T> {
    Err(Failure::new("java/lang/IncompatibleClassChangeError", message).into())
}

fn object_result(value: crate::Value) -> Throws<Handle> {
    value.object().ok_or_else(crate::exception::throw_null_pointer)
}
