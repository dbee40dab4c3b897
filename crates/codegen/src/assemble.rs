//! Joins what lowering recorded with the offsets that Cranelift chose.

use std::ops::Range;

use cranelift_codegen::ir::{Function, SourceLoc};
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{CompiledCode, FinalizedMachExceptionHandler};
use cranelift_module::{FuncId, ModuleReloc, ModuleRelocTarget};
use sunda_abi::frame::UNCHECKED_FRAME_BYTES;

use crate::install::{LINE_BYTES, PADDING, PATCH_BYTES};
use crate::lower::{HOTTEST_LOOP, KERNEL_NAMESPACE, Lowered};
use crate::{CodegenError, Listing, Metadata};

/// The hardware's numbers for `rbx` and `r12`-`r14`.
const CALLEE_SAVED: [u8; 4] = [3, 12, 13, 14];
/// Functions, and the vector constants that follow their code, are aligned to this.
const FUNCTION_ALIGNMENT: usize = 16;

/// A compiled method, ready to install.
pub struct MachineCode {
    pub bytes: Vec<u8>,
    pub metadata: Metadata,
    /// Cranelift's IR and each instruction's node, if a listing was asked for.
    pub listing: Option<Listing>,
    /// The assembly, if a listing was asked for.
    pub assembly: Option<String>,
    pub(crate) relocations: Vec<ModuleReloc>,
    /// How far into a cache line the code should start.
    pub(crate) skew: u32,
}

pub fn assemble(
    code: &CompiledCode,
    function: &Function,
    lowered: Lowered,
    listing: Option<Listing>,
) -> Result<MachineCode, CodegenError> {
    let Lowered { mut metadata, homes, scratch, kernels, .. } = lowered;
    let buffer = &code.buffer;
    let layout = buffer.frame_layout().expect("a function has a frame");
    metadata.frame_bytes = layout.frame_to_fp_offset;
    if metadata.frame_bytes > UNCHECKED_FRAME_BYTES {
        return Err(CodegenError::FrameTooLarge(metadata.frame_bytes));
    }
    let from_rbp = |slot| layout.stackslots[slot].offset as i32 - layout.frame_to_fp_offset as i32;
    (metadata.homes_offset, metadata.scratch_offset) = (from_rbp(homes), from_rbp(scratch));
    metadata.saved_registers = saved_registers(&buffer.unwind_info);

    // A site's call carries the site's number as its source location.
    let locations = buffer.get_srclocs_sorted();
    let mut unplaced = std::mem::take(&mut metadata.sites);
    for call in buffer.call_sites() {
        let location = locations.get(locations.partition_point(|range| range.end < call.ret_addr));
        let number = location.filter(|range| range.start < call.ret_addr).map(|range| range.loc.bits() as usize);
        if let Some(mut site) = number.and_then(|number| unplaced.get_mut(number)).map(std::mem::take) {
            site.return_offset = call.ret_addr;
            site.handler = call.exception_handlers.iter().find_map(|handler| match handler {
                FinalizedMachExceptionHandler::Default(offset) => Some(*offset),
                _ => None,
            });
            metadata.sites.push(site);
        }
    }

    let mut hottest = locations.iter().filter(|range| range.loc == SourceLoc::new(HOTTEST_LOOP));
    let hottest = hottest.next().map(|first| first.start..hottest.next_back().unwrap_or(first).end);
    let skew = hottest.map_or(0, best_skew);
    let relocate = |relocation| ModuleReloc::from_mach_reloc(relocation, function, FuncId::from_u32(0));
    let (mut bytes, mut relocations) = (buffer.data().to_vec(), Vec::new());
    for call in buffer.relocs().iter().map(relocate) {
        match call.name {
            ModuleRelocTarget::User { namespace: KERNEL_NAMESPACE, index } => {
                append_callee(&mut bytes, &call, &kernels[index as usize], skew);
            }
            ModuleRelocTarget::User { .. } => relocations.push(call),
            _ => return Err(CodegenError::Machine("it lacks an instruction that the method needs".into())),
        }
    }
    Ok(MachineCode { bytes, metadata, listing, assembly: code.vcode.clone(), relocations, skew })
}

/// Puts `callee` on a cache line after the code, and points a relative call at it.
fn append_callee(bytes: &mut Vec<u8>, call: &ModuleReloc, callee: &[u8], skew: u32) {
    let start = (bytes.len() as u32 + PATCH_BYTES + skew).next_multiple_of(LINE_BYTES) - skew;
    bytes.resize(start as usize, PADDING);
    bytes.extend(callee);
    let distance = (i64::from(start) + call.addend - i64::from(call.offset)) as i32;
    bytes[call.offset as usize..][..size_of::<i32>()].copy_from_slice(&distance.to_le_bytes());
}

fn saved_registers(prologue: &[(u32, UnwindInst)]) -> [Option<i32>; 4] {
    let mut saved = [None; 4];
    let mut save_area = 0;
    for (_, step) in prologue {
        match step {
            UnwindInst::DefineNewFrame { offset_downward_to_clobbers, .. } => {
                save_area = -(*offset_downward_to_clobbers as i32);
            }
            UnwindInst::SaveReg { clobber_offset, reg } => {
                if let Some(index) = CALLEE_SAVED.iter().position(|&number| number == reg.hw_enc()) {
                    saved[index] = Some(save_area + *clobber_offset as i32);
                }
            }
            _ => {}
        }
    }
    saved
}

/// The placement that spreads a loop over the fewest cache lines, and starts it earliest in the first.
fn best_skew(body: Range<u32>) -> u32 {
    let cost = |skew: &u32| {
        let (first, last) = (body.start + skew, body.end - 1 + skew);
        (last / LINE_BYTES - first / LINE_BYTES, first % LINE_BYTES)
    };
    (0..LINE_BYTES).step_by(FUNCTION_ALIGNMENT).min_by_key(cost).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_small_loop_is_moved_off_a_line_boundary() {
        assert_eq!(super::best_skew(50..80), 16);
        assert_eq!(super::best_skew(64..128), 0);
    }
}
