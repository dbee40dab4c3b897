//! Which node each instruction was generated for.
//!
//! Source locations already carry sites, so a listing is made from a copy of the function whose locations are nodes.
//! Locations never change the code, and so the copy's offsets are those of the real thing.

use std::ops::Range;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{Function, Inst, SourceLoc};
use cranelift_codegen::isa::TargetIsa;
use sunda_ir::NodeId;

/// Generated code, tied to the graph.
#[derive(Default)]
pub struct Listing {
    /// Each instruction starts with `@` and its node's number in hexadecimal.
    pub cranelift_ir: String,
    /// The bytes that each node became, in order.
    pub spans: Vec<(Range<u32>, NodeId)>,
}

impl Listing {
    /// `origins` has, for each node in the order that it was lowered, how many instructions had been made before it.
    pub(crate) fn of(function: &Function, origins: &[(usize, NodeId)], isa: &dyn TargetIsa) -> Listing {
        let mut copy = Context::for_function(function.clone());
        let ends = origins.iter().skip(1).map(|&(start, _)| start).chain([function.dfg.num_insts()]);
        for (&(start, node), end) in origins.iter().zip(ends) {
            (start..end).for_each(|made| copy.func.set_srcloc(Inst::from_u32(made as u32), SourceLoc::new(node.0)));
        }
        let cranelift_ir = copy.func.display().to_string();
        let code = copy.compile(isa, &mut ControlPlane::default()).ok();
        let located = code.iter().flat_map(|code| code.buffer.get_srclocs_sorted()).filter(|it| !it.loc.is_default());
        Listing { cranelift_ir, spans: located.map(|it| (it.start..it.end, NodeId(it.loc.bits()))).collect() }
    }
}
