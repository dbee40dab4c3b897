//! The table of functions behind `JNIEnv`.

use std::sync::LazyLock;

use jni_sys::JNINativeInterface_;

const ENTRIES: usize = size_of::<JNINativeInterface_>() / size_of::<usize>();

/// The position in the table of the function with this name.
macro_rules! position {
    ($name:ident) => {
        std::mem::offset_of!(jni_sys::JNINativeInterface_, v24.$name) / size_of::<usize>()
    };
}

/// Fills entries from closure-like bodies, which return `Throws` of their result and omit the `JNIEnv` parameter.
macro_rules! functions {
    ($table:ident; $($name:ident($($parameter:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$({
        extern "C" fn function(_: usize, $($parameter: $type),*) -> $result {
            $crate::jni::enter(|| $body)
        }
        $table.set(position!($name), function as *const ());
    })*};
}

/// Calls a generic `register(table, number)` for each of the types, numbering them from zero.
macro_rules! for_each_type {
    ($register:ident($table:ident): $($type:ty),*) => {
        (0..).zip([$($register::<$type>),*]).for_each(|(number, register)| register($table, number))
    };
}

pub(super) struct Table([usize; ENTRIES]);

impl Table {
    pub(super) fn set(&mut self, position: usize, function: *const ()) {
        self.0[position] = function as usize;
    }
}

/// A `JNIEnv*` points at a pointer to the table. The functions find their thread by themselves, so one serves all.
static ENVIRONMENT: LazyLock<Box<Table>> = LazyLock::new(|| {
    let mut table = Box::new(Table([0; ENTRIES]));
    for register in
        [super::arrays::register, super::calls::register, super::objects::register, super::strings::register]
    {
        register(&mut table);
    }
    assert!(!table.0[position!(GetVersion)..].contains(&0), "every JNI function is implemented");
    table
});

/// The `JNIEnv*`.
pub(super) fn environment() -> usize {
    std::ptr::from_ref::<Box<Table>>(&ENVIRONMENT) as usize
}
