//! Keeps no more values in registers than there are registers.
//!
//! Cranelift's allocator knows nothing of frequencies, and takes a deoptimization's use of a value for as urgent as
//! any other. Once it has split a value twice it loads it at every use, even in a tight loop. So lowering sends home
//! the values that are needed last, and leaves the allocator little to split.

use std::cmp::Reverse;

use sunda_ir::NodeId;

use super::{Lowering, machine_type};

/// A count of general registers, and one of floating-point registers.
pub type Registers = [usize; 2];

/// What values may occupy. The rest are for the temporaries of single nodes.
pub const ALL: Registers = [10, 14];
/// What values may occupy on entry to a loop, whose body needs more.
pub const AT_LOOP_ENTRY: Registers = [8, 12];
pub const NONE: Registers = [0, 0];
/// What a C function preserves.
pub const CALLEE_SAVED: Registers = [4, 0];

impl Lowering<'_> {
    pub(super) fn register_class(&self, value: NodeId) -> usize {
        usize::from(machine_type(self.graph.kind(value)).is_float())
    }

    /// Sends values home until those that are live at the node with this index fit.
    pub(super) fn make_room(&mut self, room: Registers, index: usize) {
        let last_uses = &self.last_uses;
        self.places.retain(|value, _| last_uses.get(value).is_some_and(|&last| last >= index));
        let in_registers = self.places.iter().filter(|(_, place)| place.register.is_some()).map(|(&value, _)| value);
        let values: Vec<NodeId> = in_registers.collect();
        self.spare_registers = room[0].saturating_sub(values.len());
        for value in self.overflow(values, room, index) {
            self.send_home(value);
            self.place(value).register = None;
            self.widened.clear();
        }
    }

    /// Those of the values that do not fit: in each class, the ones that are needed last.
    pub(super) fn overflow(&self, mut values: Vec<NodeId>, mut room: Registers, index: usize) -> Vec<NodeId> {
        if values.len() <= room[0].min(room[1]) {
            return Vec::new();
        }
        let distance = |value| self.next_uses.distance(value, self.block, index).unwrap_or(u32::MAX);
        values.sort_by_cached_key(|&value| (distance(value), Reverse(value)));
        values.retain(|&value| {
            let left = &mut room[self.register_class(value)];
            std::mem::replace(left, left.saturating_sub(1)) == 0
        });
        values
    }
}
