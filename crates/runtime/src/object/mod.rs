//! Java objects as Rust sees them.
//!
//! Invariant: Rust never keeps an object's address across anything that can collect. It holds a [`Handle`], which
//! points at a root that the collector updates.

mod allocate;
mod array;
mod collect;
mod handle;
mod root;
mod string;

pub(crate) use allocate::{MAX_ARRAY_LENGTH, allocate_pinned, allocate_pinned_together};
pub use allocate::{allocate_or_collect, clone_object, new_array, new_instance, new_multi_array, try_allocate};
pub use array::{array_copy, new_array_from, new_object_array};
pub(crate) use collect::collect_clearing_soft_references;
pub use collect::{PendingReferences, collect_everything};
pub(crate) use handle::HandleStack;
pub use handle::{Handle, Scalar};
pub(crate) use root::{CELLS_PER_ARRAY, RootTable, new_cells, write_cell};
pub use root::{Root, RootCell, WeakRoot};
pub(crate) use string::InternTable;
pub use string::{intern, intern_utf16, new_string, new_string_from_utf16};
