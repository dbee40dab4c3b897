//! Memory in SSA form: which node last wrote each location.

use std::rc::Rc;

use sunda_ir::{Graph, Location, NodeId, Writes};

/// The last node to write each location.
#[derive(Clone, Debug)]
pub(super) struct Memory {
    mutable: NodeId,
    finals: NodeId,
    /// The locations written since, in order.
    slices: Rc<Vec<(Location, NodeId)>>,
}

impl Memory {
    pub fn at_start() -> Memory {
        Memory { mutable: Graph::START, finals: Graph::START, slices: Rc::default() }
    }

    fn position(&self, location: Location) -> Result<usize, usize> {
        self.slices.binary_search_by_key(&location, |slice| slice.0)
    }

    pub fn get(&self, location: Location) -> NodeId {
        let rest = if location.is_final() { self.finals } else { self.mutable };
        self.position(location).map_or(rest, |position| self.slices[position].1)
    }

    pub fn write(&mut self, writes: Writes, node: NodeId) {
        match writes {
            Writes::Nothing => {}
            Writes::Only(location) => match self.position(location) {
                Ok(position) => Rc::make_mut(&mut self.slices)[position].1 = node,
                Err(position) => Rc::make_mut(&mut self.slices).insert(position, (location, node)),
            },
            Writes::Mutable => {
                self.mutable = node;
                Rc::make_mut(&mut self.slices).retain(|(location, _)| location.is_final());
            }
            Writes::Everything => *self = Memory { mutable: node, finals: node, slices: Rc::default() },
        }
    }

    /// Memory after `merge`, which becomes the definition of whatever its predecessors disagree on.
    pub fn merge<'a>(all: impl Iterator<Item = &'a Memory>, merge: NodeId) -> Memory {
        let agreed = |a: NodeId, b: NodeId| if a == b { a } else { merge };
        let join = |a: Memory, b: Memory| {
            let (mutable, finals) = (agreed(a.mutable, b.mutable), agreed(a.finals, b.finals));
            if Rc::ptr_eq(&a.slices, &b.slices) {
                return Memory { mutable, finals, slices: a.slices };
            }
            let written = a.slices.iter().chain(b.slices.iter()).map(|slice| slice.0);
            let mut slices: Vec<_> =
                written.map(|location| (location, agreed(a.get(location), b.get(location)))).collect();
            slices.sort();
            slices.dedup();
            Memory { mutable, finals, slices: Rc::new(slices) }
        };
        all.cloned().reduce(join).expect("a merge has predecessors")
    }
}
