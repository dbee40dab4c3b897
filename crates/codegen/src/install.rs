//! Copying machine code into the code heap, and linking its calls to the helper stubs.
//!
//! The code heap is mapped twice. `cranelift-jit` works entirely in the writable view, and is told that the stubs lie
//! there too, so the relative calls that it patches are right in the executable view as well.

use std::io;
use std::sync::Arc;

use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{BranchProtection, JITBuilder, JITMemoryKind, JITMemoryProvider, JITModule};
use cranelift_module::{FuncId, Linkage, Module, ModuleReloc, ModuleResult, default_libcall_names};
use strum::VariantArray;
use sunda_abi::Helper;
use sunda_abi::map::CODE;

use crate::{CodegenError, MachineCode};

/// The bytes at a site's return address that may be overwritten with a call. No other site returns within them, since
/// every call takes at least as many, counting the instruction that finds its target.
pub const PATCH_BYTES: u32 = 5;
/// Code is placed relative to cache lines of this size.
pub const LINE_BYTES: u32 = 64;
/// `int3`, for bytes that must never run.
pub const PADDING: u8 = 0xcc;

/// The runtime's code heap.
pub trait CodeSpace: Send + Sync {
    /// Reserves `bytes` that start on a cache line, and returns the address at which they execute.
    fn reserve(&self, bytes: usize) -> Option<u32>;
    /// Where to write the byte that executes at `address`. The whole heap is one contiguous view.
    fn writable(&self, address: u32) -> *mut u8;
}

/// The number by which compiled code names a helper's stub.
pub fn stub_number(helper: Helper, preserving: bool) -> u32 {
    2 * helper as u32 + u32::from(preserving)
}

/// Installs compiled methods.
pub struct Installer {
    module: JITModule,
    /// What to subtract from a writable address to get the executable one.
    view_distance: usize,
    signature: Signature,
}

impl Installer {
    pub(crate) fn new(isa: OwnedTargetIsa, space: Arc<dyn CodeSpace>) -> Result<Installer, CodegenError> {
        let view_distance = space.writable(CODE.start) as usize - CODE.start as usize;
        let signature = Signature::new(isa.default_call_conv());
        let stubs: Vec<(String, u32)> = Helper::VARIANTS
            .iter()
            .flat_map(|it| [(format!("{it:?}"), it.stub()), (format!("Preserving{it:?}"), it.preserving_stub())])
            .collect();
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.symbols(stubs.iter().map(|(name, stub)| (name, space.writable(*stub).cast_const())));
        builder.memory_provider(Box::new(Provider(space)));
        let mut module = JITModule::new(builder);
        // Functions are numbered as they are declared, so these get their `stub_number`s.
        for (name, _) in &stubs {
            module.declare_function(name, Linkage::Import, &signature).map_err(Box::new)?;
        }
        Ok(Installer { module, view_distance, signature })
    }

    /// Returns the address of the code's first instruction.
    pub fn install(&mut self, code: &MachineCode) -> Result<u32, CodegenError> {
        let padding = |bytes: u32| &[PADDING; LINE_BYTES as usize][..bytes as usize];
        let bytes = [padding(code.skew), &code.bytes, padding(PATCH_BYTES)].concat();
        let moved = |call: &ModuleReloc| ModuleReloc { offset: call.offset + code.skew, ..call.clone() };
        let function = self.define(&bytes, &code.relocations.iter().map(moved).collect::<Vec<_>>())?;
        Ok((self.module.get_finalized_function(function) as usize - self.view_distance) as u32 + code.skew)
    }

    fn define(&mut self, bytes: &[u8], relocations: &[ModuleReloc]) -> Result<FuncId, CodegenError> {
        let function = self.module.declare_anonymous_function(&self.signature).map_err(Box::new)?;
        self.module.define_function_bytes(function, LINE_BYTES.into(), bytes, relocations).map_err(Box::new)?;
        self.module.finalize_definitions().map_err(Box::new)?;
        Ok(function)
    }
}

struct Provider(Arc<dyn CodeSpace>);

impl JITMemoryProvider for Provider {
    fn allocate(&mut self, size: usize, _align: u64, _kind: JITMemoryKind) -> io::Result<*mut u8> {
        let address = self.0.reserve(size).ok_or_else(|| io::Error::other("the code heap is full"))?;
        Ok(self.0.writable(address))
    }

    /// The code heap belongs to the runtime, and outlives the module.
    unsafe fn free_memory(&mut self) {}

    /// The executable view needs no change of protection, and x86 keeps its instruction cache coherent.
    fn finalize(&mut self, _protection: BranchProtection) -> ModuleResult<()> {
        Ok(())
    }
}
