//! Showing the verifier the loaded classes.

use sunda_classfile::{ClassFile, Hierarchy, VerifyError};

use super::access::is_trusted;
use super::lookup::file_of;
use crate::class::Class;
use crate::exception::{Thrown, Throws, throw};
use crate::vm;

struct ViewFrom(&'static Class);

impl Hierarchy for ViewFrom {
    type Class = &'static Class;
    type Error = Thrown;

    fn current(&self) -> &'static Class {
        self.0
    }

    fn load(&mut self, name: &str) -> Throws<&'static Class> {
        if name == &*file_of(self.0).name { Ok(self.0) } else { self.0.loader.load(name) }
    }

    fn superclass(&self, class: &&'static Class) -> Option<&'static Class> {
        class.superclass
    }

    fn file<'a>(&'a self, class: &'a &'static Class) -> &'a ClassFile {
        file_of(class)
    }

    fn is_in_current_package(&self, class: &&'static Class) -> bool {
        class.shares_package_with(self.0)
    }
}

pub(crate) fn verify(class: &'static Class) -> Throws<()> {
    if vm().options.skip_verification || is_trusted(class) {
        return Ok(());
    }
    sunda_classfile::verify(file_of(class), &mut ViewFrom(class)).map_err(|error| match error {
        VerifyError::Rejected(message) => throw("java/lang/VerifyError", message),
        VerifyError::Loading(thrown) => thrown,
    })
}
