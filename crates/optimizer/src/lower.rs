//! The last phase: it spells out boxes, and leaves checkpoints out.

use sunda_abi::Leaf;
use sunda_ir::{BlockId, NodeId, Op, Reason, Speculation, Type, Writes};

use crate::rewrite::{Pass, Rewriter};

pub(crate) struct Lower;

impl Pass for Lower {
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        r.b.keeps_checkpoints = false;
        r.enter(block)
    }

    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        if let Op::Guard { speculation, .. } = *r.old.op(node)
            && r.b.cx.options.stress_guards
        {
            r.ensure_checkpoint(node);
            let fails = r.b.append(Op::LeafCall(Leaf::ShouldStress, Writes::Nothing), &[], Type::BOOLEAN);
            r.b.guard(fails, false, Speculation { reason: Reason::Stress, ..speculation })?;
        }
        let Op::Box(layout) = r.old.op(node) else { return r.copy(node) };
        r.ensure_checkpoint(node);
        let value = r.value(r.old.input(node, 2));
        r.map[node] = r.b.expand_box(layout, value)?;
        Some(())
    }
}
