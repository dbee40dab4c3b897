//! Running blocks, and choosing which paths to merge on the way.
//!
//! A merge forgets which path brought which value. That costs an allocation when one path brings a new object and
//! another null, a constant, another class or the same object after it has escaped; and it costs a test when a path
//! brings a constant to a branch. Such paths stay apart, as *lanes* that each get a copy of the code that follows,
//! until the value is dead. This is tail duplication, done where frames make it free of any repair to SSA form.

use smallvec::SmallVec;
use sunda_classfile::{Bci, BlockId, Instruction};
use sunda_ir::{ClassId, NodeId};

use super::{Parser, Slots, needs_checkpoint};
use crate::Bailout;
use crate::builder::{Arrival, Path};

/// The most copies of any instruction.
const MOST_LANES: usize = 4;
/// The same where the lanes differ only in a constant that is about to be tested, since each test then folds.
const MOST_TESTED_LANES: usize = 16;
/// A local keeps lanes apart only if it is dead this many bytes further on.
const LONGEST_TAIL: Bci = 100;
/// The nodes that lanes may make before they are merged whatever they hold.
const MOST_DUPLICATED_NODES: usize = 400;
/// Code that runs less often than this is not worth copying for an allocation's sake.
const LEAST_FREQUENCY: f32 = 0.25;
/// The nodes, dead ones too, at which a compilation is given up.
const MOST_NODES: usize = 1_000_000;

/// A path and its frame.
pub(super) type Lane = (Path, Slots);

/// What a merge would lose of one slot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trait {
    Unescaped(usize, Option<ClassId>),
    Tested(NodeId),
}

/// The traits that come from objects.
fn objects(traits: &[Trait]) -> &[Trait] {
    if let [objects @ .., Trait::Tested(_)] = traits { objects } else { traits }
}

impl Parser<'_, '_> {
    /// Runs a block for the paths that have reached it.
    pub(super) fn run_pending(&mut self, block: BlockId) {
        let lanes = std::mem::take(&mut self.pending[block]);
        self.run_lanes(block, lanes);
    }

    /// Runs a block for the current path.
    pub(super) fn run_block(&mut self, block: BlockId) {
        let lane = (self.b.path.clone(), std::mem::take(&mut self.slots));
        self.run_lanes(block, vec![lane]);
    }

    fn run_lanes(&mut self, block: BlockId, mut lanes: Vec<Lane>) {
        let (mut start, end) = (self.flow.blocks[block].start, self.flow.blocks[block].end);
        while !lanes.is_empty() {
            if self.b.graph.node_count() > MOST_NODES {
                self.b.cx.bailout = Some(Bailout::TooLarge);
                return;
            }
            self.move_to(start);
            for lane in self.regroup(lanes) {
                (self.b.path, self.slots) = lane;
                self.move_to(start);
                self.run_until_fork(end);
            }
            (start, lanes) = std::mem::take(&mut self.forked);
        }
    }

    /// Runs instructions up to the end of the block, or up to the first that may end on several paths.
    fn run_until_fork(&mut self, end: Bci) -> Option<()> {
        while self.bci < end {
            let (instruction, next) = self.code.decode(self.bci);
            if needs_checkpoint(instruction) {
                self.checkpoint();
            }
            self.execute(instruction, next, end)?;
            self.move_to(next);
        }
        self.jump(end)
    }

    /// Ends an instruction on several paths, each with its result. They go on at `next`, in a block ending at `end`.
    pub(super) fn fork(&mut self, arrivals: Vec<Arrival>, next: Bci, end: Bci) -> Option<()> {
        let depth = self.slots.len();
        for (path, value) in arrivals {
            self.b.path = path;
            value.get().into_iter().for_each(|value| self.push(value));
            if next == end {
                self.jump(end);
            } else {
                self.forked.0 = next;
                self.forked.1.push((self.b.path.clone(), self.slots.clone()));
            }
            self.slots.truncate(depth);
        }
        None
    }

    /// Merges lanes at the current instruction, and goes on from there.
    pub(super) fn merge(&mut self, mut lanes: Vec<Lane>) -> Option<()> {
        if lanes.len() <= 1 {
            (self.b.path, self.slots) = lanes.pop()?;
            return Some(());
        }
        let (paths, frames): (Vec<Path>, Vec<Slots>) = lanes.into_iter().unzip();
        let live = self.shape.live_locals(&self.info, self.bci);
        let value =
            |slot: usize, slots: &Slots| if live.get(slot).is_none_or(|&it| it) { slots[slot] } else { NodeId::NONE };
        let column = |slot: usize| frames.iter().map(|slots| value(slot, slots)).collect();
        let columns: Vec<Vec<NodeId>> = (0..frames[0].len()).map(column).collect();
        self.slots = self.b.merge(paths, &columns)?;
        Some(())
    }

    /// Merges the lanes that lose nothing by it.
    fn regroup(&mut self, lanes: Vec<Lane>) -> Vec<Lane> {
        if lanes.len() == 1 {
            return lanes;
        }
        let made = self.b.graph.code_node_count();
        let affordable = self.b.cx.options.escape_analysis
            && self.b.cx.options.duplicate_tails
            && made - self.split_at.unwrap_or(made) < MOST_DUPLICATED_NODES
            && lanes.iter().map(|lane| lane.0.frequency).sum::<f32>() >= LEAST_FREQUENCY;
        let mut groups: Vec<(SmallVec<[Trait; 4]>, Vec<Lane>)> = Vec::new();
        for lane in lanes {
            let traits = self.traits(&lane, affordable);
            match groups.iter_mut().find(|group| group.0 == traits) {
                Some(group) => group.1.push(lane),
                None => groups.push((traits, vec![lane])),
            }
        }
        let frequency = |lanes: &[Lane]| lanes.iter().map(|lane| lane.0.frequency).sum::<f32>();
        groups.sort_by(|a, b| frequency(&b.1).total_cmp(&frequency(&a.1)));
        let mut kinds_of_object: Vec<_> = groups.iter().map(|group| objects(&group.0)).collect();
        kinds_of_object.dedup();
        let most = if kinds_of_object.len() == 1 { MOST_TESTED_LANES } else { MOST_LANES };
        let rarest = groups.split_off(groups.len().min(most));
        groups.last_mut().expect("there are lanes").1.extend(rarest.into_iter().flat_map(|group| group.1));
        self.split_at = (groups.len() > 1).then(|| self.split_at.unwrap_or(made));
        let merged = groups
            .into_iter()
            .map(|(_, lanes)| self.merge(lanes).map(|()| (self.b.path.clone(), std::mem::take(&mut self.slots))));
        merged.flatten().collect()
    }

    fn traits(&self, (path, slots): &Lane, with_objects: bool) -> SmallVec<[Trait; 4]> {
        let live = self.shape.live_locals(&self.info, self.bci);
        let beyond = Some(self.bci + LONGEST_TAIL).filter(|&bci| (bci as usize) < self.code.bytes.len());
        let later = beyond.map(|bci| self.flow.blocks.containing(bci - 1) + 1);
        let later = later.filter(|&block| block < self.flow.blocks.len());
        // Every lane ends at the header of the loop that it is in.
        let in_loop = |block: BlockId| self.shape.in_loop[block];
        let later = later.filter(|&later| in_loop(later) || !in_loop(self.flow.blocks.containing(self.bci)));
        let short_lived = |slot: usize| {
            live.get(slot).is_none_or(|&live| {
                live && later.is_none_or(|it| !self.flow.entry_live_locals(it).contains(slot as u32))
            })
        };
        let objects = slots
            .iter()
            .enumerate()
            .filter(|&(slot, &value)| with_objects && self.b.is_unescaped(path, value) && short_lived(slot));
        let objects = objects.map(|(slot, &value)| Trait::Unescaped(slot, self.b.graph.ty(value).reference().class));
        // A caller may test what is returned.
        let tests = match self.code.decode(self.bci).0 {
            Instruction::If { operands, .. } => operands.count() == 1,
            Instruction::Switch(_) => true,
            Instruction::Return(kind) => kind.is_some() && self.parent != NodeId::NONE,
            _ => false,
        };
        let top =
            slots.last().and_then(|top| top.get()).filter(|&top| tests && self.b.graph.as_constant(top).is_some());
        objects.chain(top.map(Trait::Tested)).collect()
    }
}
