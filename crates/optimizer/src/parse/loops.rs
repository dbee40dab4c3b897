//! Loops, and the peeling that lets escape analysis see through them.
//!
//! Parsing a loop's blocks without a header in the graph peels one iteration: its back edges become the entries of
//! whatever comes next, and its exits merge with the later ones like any other paths.

use smallvec::SmallVec;
use sunda_classfile::{Instruction, Operands};
use sunda_ir::{Kind, NodeId, Op, Type, Weight, Writes};

use super::lanes::Lane;
use super::{LoopShape, Parser};
use crate::builder::Path;

/// The most iterations that are peeled from a walk over new objects.
const MOST_PEELS: usize = 16;
/// The longest new array whose loop is unrolled.
const LONGEST_UNROLLED_ARRAY: i64 = 8;
/// The most nodes that peeling one loop may make.
const MOST_PEELED_NODES: usize = 800;
/// The fewest trips for which a loop is copied to keep a carried object virtual.
const FEWEST_TRIPS: f32 = 4.0;

impl Parser<'_, '_> {
    pub(super) fn run_loop(&mut self, shape: &LoopShape) {
        let (trips, has_ended) = self.loop_profile(shape);
        self.unfinished_loops.extend((!has_ended).then(|| shape.blocks.clone()));
        if self.peel(shape, trips).is_some() {
            self.iterate(shape, trips, None);
        }
        self.unfinished_loops.truncate(self.unfinished_loops.len() - usize::from(!has_ended));
    }

    fn merge_at_header(&mut self, shape: &LoopShape, lanes: Vec<Lane>) -> Option<()> {
        self.move_to(self.flow.blocks[shape.header].start);
        self.merge(lanes)
    }

    /// Parses one iteration from the current path, and returns its back edges.
    fn run_iteration(&mut self, shape: &LoopShape) -> Vec<Lane> {
        self.run_block(shape.header);
        self.run_elements(&shape.body);
        std::mem::take(&mut self.pending[shape.header])
    }

    /// Peels the iterations that need it, and goes on at the header if that is still reached.
    fn peel(&mut self, shape: &LoopShape, trips: f32) -> Option<()> {
        if shape.blocks[1..].iter().any(|&block| !self.pending[block].is_empty()) {
            self.run_elements(&shape.body);
        }
        // A loop that has never gone round, such as a retry, is most likely no loop at all.
        if trips == 1.0 {
            self.run_pending(shape.header);
            self.run_elements(&shape.body);
        }
        let entries = std::mem::take(&mut self.pending[shape.header]);
        self.merge_at_header(shape, entries)?;
        let (first_node, made) = (NodeId(self.b.graph.node_count() as u32), self.b.graph.code_node_count());
        for _ in 0..MOST_PEELS {
            // A walk along objects that this graph made unrolls completely, and shows each one's class.
            let walks = |&local: &usize| self.b.is_allocation(self.slots[local]) && self.slots[local] < first_node;
            let worthwhile = shape.links.iter().any(walks) || self.counts_through_new_array(shape);
            if !worthwhile || self.b.graph.code_node_count() - made > MOST_PEELED_NODES {
                break;
            }
            let back_edges = self.run_iteration(shape);
            self.merge_at_header(shape, back_edges)?;
        }
        Some(())
    }

    /// Whether the header compares two constants, and what is left between them is within a short new array, as in
    /// a method of variable arity. Unrolled, the loop's indices are constants and the array need not exist.
    fn counts_through_new_array(&self, shape: &LoopShape) -> bool {
        let graph = &self.b.graph;
        let length = |value: NodeId| {
            let is_array = self.b.is_unescaped(&self.b.path, value) && matches!(graph.op(value), Op::NewArray(_));
            is_array.then(|| graph.as_integer(graph.input(value, 3)))?.filter(|&it| it <= LONGEST_UNROLLED_ARRAY)
        };
        let Some(longest) = self.slots.iter().filter_map(|&value| length(value)).max() else { return false };
        let mut operands: SmallVec<[Option<i64>; 4]> = SmallVec::new();
        for (_, instruction) in self.flow.blocks[shape.header].instructions(self.code) {
            match (instruction, &operands[..]) {
                (Instruction::Int(value), _) => operands.push(Some(value.into())),
                // An array stands for its length, which is all that the header can take from it.
                (Instruction::Load { local, .. }, _) => {
                    operands.push(self.slots[local as usize].get().and_then(|it| graph.as_integer(it).or(length(it))));
                }
                (Instruction::ArrayLength, _) => {}
                (Instruction::If { operands: Operands::Ints, .. }, &[Some(a), Some(b)]) => {
                    return (a - b).abs() <= longest;
                }
                _ => break,
            }
        }
        false
    }

    /// Parses the loop proper from the current path.
    ///
    /// Suppose that a local gets a new object in most iterations, but starts with an old one or sometimes lets it
    /// escape. Its phi could never be virtual. So the back edges that bring a new object enter a second copy of the
    /// loop, nested in the first, and that copy's other back edges go round the outer one. For the inner copy,
    /// `renewed` is that local, and the result is those other back edges.
    fn iterate(&mut self, shape: &LoopShape, trips: f32, renewed: Option<usize>) -> Vec<Lane> {
        self.checkpoint();
        let (entry, entry_slots) = (self.b.path.clone(), self.slots.clone());
        let (outer_trips, made) = (self.b.trips, self.b.graph.code_node_count());
        let open = self.b.begin_loop(trips, [Writes::Mutable]);
        let header = open.header;
        let changes = |slot: &usize| self.slots[*slot] != NodeId::NONE && shape.assigns.get(*slot).is_none_or(|&it| it);
        let carried: SmallVec<[usize; 8]> = (0..self.slots.len()).filter(changes).collect();
        for &slot in &carried {
            let ty = Type::of(self.b.graph.kind(self.slots[slot]));
            self.slots[slot] = self.b.loop_phi(&open, self.slots[slot], ty);
        }
        let phis = self.slots.clone();
        self.checkpoint();
        self.b.append_with_state(Op::Poll, &[], Type::Void);
        self.b.trips *= trips;
        let mut back_edges = self.run_iteration(shape);
        self.b.trips = outer_trips;

        let mut leaving = Vec::new();
        let copyable = trips >= FEWEST_TRIPS && self.b.graph.code_node_count() - made < MOST_PEELED_NODES;
        let needs_copy = |&&slot: &&usize| self.renews(slot, phis[slot], (&entry, entry_slots[slot]), &back_edges);
        if let Some(slot) = renewed {
            let stays = |(path, slots): &Lane| {
                self.b.is_unescaped(path, slots[slot])
                    || slots[slot] == phis[slot] && !self.b.has_escaped(path, phis[slot])
            };
            (back_edges, leaving) = back_edges.into_iter().partition(stays);
        } else if let Some(&slot) = carried.iter().filter(|_| copyable).find(needs_copy) {
            let renewing;
            (renewing, back_edges) =
                back_edges.into_iter().partition(|(path, slots)| self.b.is_unescaped(path, slots[slot]));
            self.b.graph.edit(header).op = Op::Loop { trips: Weight::new(1.0) };
            if self.merge_at_header(shape, renewing).is_some() {
                self.b.path.frequency = entry.frequency;
                back_edges.extend(self.iterate(shape, trips, Some(slot)));
            }
        }
        match self.merge_at_header(shape, back_edges) {
            Some(()) => self.b.close_loop(open, carried.iter().map(|&slot| (phis[slot], self.slots[slot]))),
            None => self.b.abandon_loop(open),
        }
        self.scale_exits(header, entry.frequency);
        leaving
    }

    /// Whether most back edges replace a slot's phi with a new object, but not every way into the header has one.
    fn renews(&self, slot: usize, phi: NodeId, (entry, first): (&Path, NodeId), back_edges: &[Lane]) -> bool {
        let options = self.b.cx.options;
        if self.b.graph.kind(phi) != Kind::Reference || !options.escape_analysis || !options.duplicate_tails {
            return false;
        }
        let is_new = |(path, slots): &&Lane| self.b.is_unescaped(path, slots[slot]) && !self.b.has_escaped(path, phi);
        let frequency = |lanes: &mut dyn Iterator<Item = &Lane>| lanes.map(|lane| lane.0.frequency).sum::<f32>();
        let always_new =
            self.b.is_unescaped(entry, first) && back_edges.iter().all(|it| is_new(&it) || it.1[slot] == phi);
        !always_new && 2.0 * frequency(&mut back_edges.iter().filter(is_new)) > frequency(&mut back_edges.iter())
    }

    /// Makes the paths that have left a loop as frequent, together, as the one that entered it.
    fn scale_exits(&mut self, header: NodeId, entry_frequency: f32) {
        let waiting = self.pending.iter_mut().flatten().map(|(path, _)| path);
        let leaving = self.outcomes.returns.iter_mut().chain(&mut self.outcomes.throws).map(|(path, _)| path);
        let exits: Vec<&mut Path> = waiting.chain(leaving).filter(|path| path.control >= header).collect();
        let total = exits.iter().map(|path| path.frequency).sum::<f32>().max(f32::MIN_POSITIVE);
        exits.into_iter().for_each(|path| path.frequency = entry_frequency * (path.frequency / total));
    }
}
