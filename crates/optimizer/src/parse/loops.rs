//! Loops, and the peeling that unrolls short ones and lets escape analysis see through others.
//!
//! Parsing a loop's blocks without a header in the graph peels one iteration: its back edges become the entries of
//! whatever comes next, and its exits merge with the later ones like any other paths.

use smallvec::SmallVec;
use sunda_classfile::{Instruction, Operands};
use sunda_ir::{Constant, Kind, NodeId, Op, Type, Weight, Writes};

use super::lanes::Lane;
use super::{Element, LoopShape, Parser};
use crate::builder::Path;

/// The most iterations that are peeled from a walk over new objects.
const MOST_PEELS: usize = 16;
/// The most that are peeled from a loop that only sometimes starts again.
const MOST_RESTARTS: usize = 3;
/// The longest new array whose loop is unrolled.
const LONGEST_UNROLLED_ARRAY: i64 = 8;
/// The most instructions that any other loop is unrolled to, what a call counts as, and how often the loop must run.
const MOST_UNROLLED_INSTRUCTIONS: usize = 260;
const CALL_INSTRUCTIONS: usize = 12;
const LEAST_UNROLLED_FREQUENCY: f32 = 0.3;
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
        // Whether no trip so far could have left the loop.
        let mut is_certain = true;
        for peeled in 0..MOST_PEELS {
            // A walk along objects that this graph made unrolls completely, and shows each one's class.
            let walks = |&local: &usize| self.b.is_allocation(self.slots[local]) && self.slots[local] < first_node;
            let worthwhile = shape.links.iter().any(walks)
                || self.counts_briefly(shape)
                || is_certain && peeled as i64 <= LONGEST_UNROLLED_ARRAY && self.iterates_new_collection(shape, trips)
                || peeled < MOST_RESTARTS && trips > 1.0 && trips < 2.0 && self.restarts_with_constants(shape);
            if !worthwhile || self.b.graph.code_node_count() - made > MOST_PEELED_NODES {
                break;
            }
            let exits = self.count_exits();
            let back_edges = self.run_iteration(shape);
            is_certain &= self.count_exits() == exits;
            self.merge_at_header(shape, back_edges)?;
        }
        Some(())
    }

    /// How many paths are waiting for later blocks, or have returned.
    fn count_exits(&self) -> usize {
        self.pending.iter().map(Vec::len).sum::<usize>() + self.outcomes.returns.len()
    }

    /// Whether a short loop starts by asking something of a new object that holds another. If that is an iterator
    /// over a new collection, each trip's test folds, and neither need exist.
    fn iterates_new_collection(&self, shape: &LoopShape, trips: f32) -> bool {
        let Instruction::Load { local, .. } = self.code.decode(self.flow.blocks[shape.header].start).0 else {
            return false;
        };
        let first = self.slots[local as usize];
        trips <= LONGEST_UNROLLED_ARRAY as f32 + 1.0
            && self.b.holds_allocation(first)
            && self.b.is_unescaped(&self.b.path, first)
            && !self.b.cx.inliner.hurries()
    }

    /// Whether all that a loop carries is a constant that it does not count with, as in a pattern switch that starts
    /// again after a failed `when`. Each peeled trip then folds its tests.
    fn restarts_with_constants(&self, shape: &LoopShape) -> bool {
        let assigned =
            self.slots.iter().zip(&shape.assigns).filter_map(|(value, &assigned)| value.get().filter(|_| assigned));
        let mut carried = assigned.peekable();
        !shape.counts && carried.peek().is_some() && carried.all(|value| self.b.graph.as_integer(value).is_some())
    }

    /// Whether few trips are left, so that unrolling them all makes the loop's indices constants. That is always worth
    /// while for a short new array, as in a method of variable arity, since the array then need not exist.
    fn counts_briefly(&self, shape: &LoopShape) -> bool {
        let Some(left) = self.constant_distance(shape) else { return false };
        let is_new = |&&value: &&NodeId| self.b.is_unescaped(&self.b.path, value);
        let lengths = self.slots.iter().filter(is_new).filter_map(|&array| self.constant_length(array));
        let is_within_new_array = lengths.filter(|&it| it <= LONGEST_UNROLLED_ARRAY).any(|length| left <= length);
        is_within_new_array
            || self.b.cx.options.unroll_loops
                && self.b.path.frequency >= LEAST_UNROLLED_FREQUENCY
                && left <= MOST_PEELS as i64 - 2
                && left as usize * self.size_of(shape) <= MOST_UNROLLED_INSTRUCTIONS
    }

    /// A loop's instructions, with its calls and any long inner loop counted as many.
    fn size_of(&self, shape: &LoopShape) -> usize {
        let is_long_loop = |element: &Element| matches!(element, Element::Loop(inner) if self.loop_profile(inner).0 > MOST_PEELS as f32);
        let instructions = shape.blocks.iter().flat_map(|&block| self.flow.blocks[block].instructions(self.code));
        let size =
            |(_, instruction)| if matches!(instruction, Instruction::Invoke(..)) { CALL_INSTRUCTIONS } else { 1 };
        instructions.map(size).sum::<usize>()
            + MOST_UNROLLED_INSTRUCTIONS * usize::from(shape.body.iter().any(is_long_loop))
    }

    fn constant_length(&self, array: NodeId) -> Option<i64> {
        match *self.b.graph.op(array) {
            Op::NewArray(_) => self.b.graph.as_integer(self.b.graph.input(array, 3)),
            Op::Constant(Constant::Object(object)) => {
                let vm = self.b.cx.vm;
                vm.class(vm.class_of(object)).element.map(|_| vm.array_length(object).into())
            }
            _ => None,
        }
    }

    /// The gap between the two constants that the header compares, if it does.
    fn constant_distance(&self, shape: &LoopShape) -> Option<i64> {
        let mut operands: SmallVec<[i64; 4]> = SmallVec::new();
        for (_, instruction) in self.flow.blocks[shape.header].instructions(self.code) {
            match (instruction, &operands[..]) {
                (Instruction::Int(value), _) => operands.push(value.into()),
                // An array stands for its length, which is all that the header can take from it.
                (Instruction::Load { local, .. }, _) => {
                    let value = self.slots[local as usize].get()?;
                    operands.push(self.b.graph.as_integer(value).or_else(|| self.constant_length(value))?);
                }
                (Instruction::ArrayLength, _) => {}
                (Instruction::If { operands: Operands::Ints, .. }, &[a, b]) => return Some((a - b).abs()),
                (Instruction::If { operands: Operands::IntWithZero, .. }, &[a]) => return Some(a.abs()),
                _ => break,
            }
        }
        None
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
