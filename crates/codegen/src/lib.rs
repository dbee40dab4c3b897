//! From a scheduled graph, through Cranelift, to machine code and the metadata that describes its frames.
//!
//! Cranelift selects instructions and allocates registers. Its own optimizer stays off: it would undo the schedule,
//! and it knows nothing of safepoints or of Java's memory model.
//!
//! Every call that can collect, throw or be invalidated is a *site*. At a site, each live reference and each value
//! that deoptimization needs lies in the frame, where [`Metadata`] says. So the runtime can walk, update or replace
//! a suspended frame with no help from its code, and invalidating code costs it nothing while it runs.

mod assemble;
mod install;
mod kernel;
mod listing;
mod liveness;
mod lower;
mod metadata;
mod next_use;

use std::sync::Arc;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use sunda_abi::Dispatch;
use sunda_ir::{ClassId, Graph, MethodId, ObjectId, Schedule};
use target_lexicon::Triple;

pub use assemble::MachineCode;
pub use install::{CodeSpace, Installer, PATCH_BYTES};
pub use listing::Listing;
pub use metadata::{FrameId, FrameRecord, Metadata, ObjectRecord, SharedBoxes, Site, Source, State, Word};

/// Why no code was made.
#[derive(Debug, thiserror::Error)]
pub enum CodegenError {
    #[error("this machine is not supported: {0}")]
    Machine(String),
    #[error("Cranelift: {0}")]
    Cranelift(String),
    #[error("a frame of {0} bytes is too large")]
    FrameTooLarge(u32),
    #[error("cannot install code: {0}")]
    Install(#[from] Box<cranelift_module::ModuleError>),
}

/// How code reaches a constant object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Embedded {
    /// The object never moves, and this is its address.
    Pinned(u32),
    /// The address of a root cell that holds the object.
    Cell(u32),
}

/// The parts of a [`MethodHeader`](sunda_abi::MethodHeader) that say how a call finds its target.
#[derive(Clone, Copy, Debug)]
pub struct Selector {
    pub dispatch: Dispatch,
    pub holder: ClassId,
    pub table_offset: u32,
}

/// What code generation asks of the VM.
pub trait Linker {
    fn embed(&self, object: ObjectId) -> Embedded;
    /// The class's [`key`](sunda_abi::ClassHeader::key).
    fn class_key(&self, class: ClassId) -> u32;
    fn selector(&self, method: MethodId) -> Selector;
}

/// A code generator for this machine. It keeps its buffers from one compilation to the next.
pub struct Backend {
    isa: OwnedTargetIsa,
    context: Context,
}

impl Backend {
    /// With `verify`, Cranelift checks each function that it is given.
    pub fn new(verify: bool) -> Result<Backend, CodegenError> {
        let unsupported = |error: &dyn ToString| CodegenError::Machine(error.to_string());
        let mut flags = settings::builder();
        let choices = [
            ("opt_level", "none"),
            ("enable_verifier", if verify { "true" } else { "false" }),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "true"),
        ];
        for (name, value) in choices {
            flags.set(name, value).map_err(|error| unsupported(&error))?;
        }
        let mut machine = isa::lookup(Triple::host()).map_err(|error| unsupported(&error))?;
        cranelift_native::infer_native_flags(&mut machine).map_err(|error| unsupported(&error))?;
        let isa = machine.finish(settings::Flags::new(flags)).map_err(|error| unsupported(&error))?;
        Ok(Backend { isa, context: Context::new() })
    }

    /// An installer for this backend's code.
    pub fn installer(&self, space: Arc<dyn CodeSpace>) -> Result<Installer, CodegenError> {
        Installer::new(self.isa.clone(), space)
    }

    /// Compiles a finished graph. With `listing`, the result holds Cranelift's IR and the assembly as text.
    pub fn compile(
        &mut self,
        graph: &Graph,
        schedule: &Schedule,
        linker: &dyn Linker,
        listing: bool,
    ) -> Result<MachineCode, CodegenError> {
        self.context.clear();
        let lowered = lower::lower(graph, schedule, linker, &mut self.context.func, listing);
        self.context.set_disasm(listing);
        let listing = lowered.origins.as_ref().map(|origins| Listing::of(&self.context.func, origins, &*self.isa));
        let failed = self.context.compile(&*self.isa, &mut ControlPlane::default()).err();
        if let Some(error) = failed {
            return Err(CodegenError::Cranelift(format!("{:?}", error.inner)));
        }
        let code = self.context.compiled_code().expect("compiling succeeded");
        assemble::assemble(code, &self.context.func, lowered, listing)
    }
}
