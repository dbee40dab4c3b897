//! Turns branches that are hard to predict into selects: both sides run, and the results are chosen afterwards.
//!
//! The code between a branch and its merge is a small tree of blocks. It may hold arithmetic, loads, further branches
//! and rare exits, which are then tested together with the conditions that lead to them. Its checks are made on every
//! path, which is a speculation, and it may store only where every path stores.

use rustc_hash::FxHashMap;
use sunda_ir::{BlockId, Graph, MemoryOrder, NodeId, Op, Reason, Schedule, Speculation};

use super::entry::is_safe;
use crate::rewrite::{Pass, Rewriter};

/// A tree is hard to predict if none of its paths is as likely as this, and an exit is rare if it is as unlikely.
const PREDICTABLE: f32 = 0.85;
/// The most nodes and selects that are cheaper than a mistaken branch.
const MOST_WORK: usize = 16;
/// How often, for each entry to the method, a branch must run to matter.
const LEAST_FREQUENCY: f32 = 0.2;
/// The blocks of a loop whose body is one `if`: the header, the test, two sides and the latch.
const BLOCKS_OF_ONE_IF: u32 = 5;

/// How a block of the tree ends.
enum Tree {
    /// At the merge.
    Leaf(BlockId),
    /// In a branch.
    Fork(BlockId, Box<[Tree; 2]>),
    /// It is not part of the tree, and keeps its branch.
    Exit(BlockId),
}

/// A branch worth converting.
struct Candidate {
    tree: Tree,
    merge: BlockId,
    /// The tree's blocks, the root aside, each after its parent.
    blocks: Vec<BlockId>,
    leaves: Vec<BlockId>,
}

struct Survey<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    merge: Option<BlockId>,
    blocks: Vec<BlockId>,
    leaves: Vec<BlockId>,
    work: usize,
}

impl Survey<'_> {
    fn fork(&mut self, block: BlockId) -> Option<Tree> {
        let described = &self.schedule[block];
        let &Op::If { probability } = self.graph.op(*described.nodes.last()?) else { return None };
        let sides = [(0, probability.get()), (1, 1.0 - probability.get())];
        let [if_true, if_false] = sides.map(|(side, probability)| {
            let (successor, mark) =
                (described.successors[side], (self.merge, self.blocks.len(), self.leaves.len(), self.work));
            self.side(successor).or_else(|| {
                self.blocks.truncate(mark.1);
                self.leaves.truncate(mark.2);
                (self.merge, self.work) = (mark.0, mark.3);
                (probability < 1.0 - PREDICTABLE).then_some(Tree::Exit(successor))
            })
        });
        Some(Tree::Fork(block, Box::new([if_true?, if_false?])))
    }

    fn side(&mut self, block: BlockId) -> Option<Tree> {
        let (described, graph) = (&self.schedule[block], self.graph);
        let parent = &self.schedule[described.predecessors[0]];
        let is_rare = described.frequency < parent.frequency * (1.0 - PREDICTABLE);
        let (is_leaf, mut has_stored) = (described.successors.len() == 1, false);
        for &node in &described.nodes[1..] {
            self.work += match graph.op(node) {
                Op::Checkpoint => 0,
                Op::Store(_, MemoryOrder::Plain) if is_leaf => usize::from(!std::mem::replace(&mut has_stored, true)),
                Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select | Op::If { .. } => 1,
                Op::Divide { .. } if graph.as_integer(graph.input(node, 2)).is_some() => 3,
                Op::Load(_) | Op::ArrayLength if !has_stored => 1,
                Op::Guard {
                    speculation: Speculation { reason: Reason::RangeCheck | Reason::NullCheck, .. }, ..
                } if !has_stored => 1,
                _ => return None,
            };
        }
        self.blocks.push(block);
        if self.work > MOST_WORK || described.in_loop != parent.in_loop || is_rare && !is_leaf {
            return None;
        } else if !is_leaf {
            return self.fork(block);
        }
        self.leaves.push(block);
        let next = described.successors[0];
        let is_merge = *graph.op(self.schedule[next].nodes[0]) == Op::Merge;
        (is_merge && *self.merge.get_or_insert(next) == next).then_some(Tree::Leaf(block))
    }

    /// Whether the tree is the whole body of a loop, and only decides whether to update what the loop carries. With
    /// a select the loop may be vectorized, which pays whatever the odds.
    fn accumulates(&self, merge: BlockId, phis: &[NodeId]) -> bool {
        self.schedule[merge].in_loop.map(|id| self.schedule[id]).is_some_and(|extent| {
            let is_carried =
                |&value: &NodeId| *self.graph.op(value) == Op::Phi && self.schedule.block_of(value) == extent.header;
            let body = self.schedule.body(extent);
            let is_scalar = |&node: &NodeId| {
                matches!(self.graph.op(node), Op::Guard { .. } | Op::Call(_) | Op::Divide { .. } | Op::New { .. })
            };
            extent.latch == merge
                && extent.latch.0 - extent.header.0 + 1 == BLOCKS_OF_ONE_IF
                && !body.iter().flat_map(|block| &block.nodes).any(is_scalar)
                && phis
                    .iter()
                    .all(|&phi| self.graph.ty(phi).range().is_some() && self.graph.operands(phi).iter().any(is_carried))
        })
    }
}

fn stores<'a>(graph: &'a Graph, schedule: &'a Schedule, leaf: BlockId) -> impl Iterator<Item = NodeId> + 'a {
    schedule[leaf].nodes.iter().copied().filter(|&node| matches!(graph.op(node), Op::Store(..)))
}

/// What a phi takes from one of its block's predecessors.
fn brought(graph: &Graph, schedule: &Schedule, phi: NodeId, from: BlockId) -> NodeId {
    let position = schedule[schedule.block_of(phi)].predecessors.iter().position(|&block| block == from);
    graph.operands(phi)[position.expect("a leaf leads to the merge")]
}

/// In a loop that switches, as an interpreter does, a select would make the next jump wait for it. The processor also
/// predicts the branches there well, from the cases before.
fn is_in_dispatch_loop(graph: &Graph, schedule: &Schedule, block: BlockId) -> bool {
    let dominators = std::iter::successors(Some(block), |&block| schedule[block].dominator);
    let in_loop = dominators.map(|block| &schedule[block]).take_while(|it| it.in_loop.is_some());
    in_loop.filter_map(|it| it.nodes.last()).any(|&end| matches!(graph.op(end), Op::Switch(_)))
}

fn candidate(graph: &Graph, schedule: &Schedule, root: BlockId) -> Option<Candidate> {
    let frequency = Some(schedule[root].frequency).filter(|&it| it >= LEAST_FREQUENCY && !schedule[root].cold)?;
    let mut survey = Survey { graph, schedule, merge: None, blocks: Vec::new(), leaves: Vec::new(), work: 0 };
    let (tree, merge) = (survey.fork(root)?, survey.merge?);
    let (&first, others @ [_, ..]) = survey.leaves.split_first()? else { return None };
    let address = |store: NodeId| (graph.op(store), &graph.operands(store)[..2]);
    let stores_alike =
        |&leaf: &BlockId| stores(graph, schedule, leaf).map(address).eq(stores(graph, schedule, first).map(address));
    let differs = |&phi: &NodeId| {
        *graph.op(phi) == Op::Phi
            && others.iter().any(|&leaf| brought(graph, schedule, phi, leaf) != brought(graph, schedule, phi, first))
    };
    let phis: Vec<NodeId> = schedule[merge].nodes.iter().copied().filter(differs).collect();
    let is_unpredictable = survey.leaves.iter().all(|&leaf| schedule[leaf].frequency < PREDICTABLE * frequency);
    let is_worthwhile = (is_unpredictable || survey.accumulates(merge, &phis))
        && survey.work + phis.len() * others.len() <= MOST_WORK
        && others.iter().all(stores_alike)
        && !is_in_dispatch_loop(graph, schedule, root);
    is_worthwhile.then_some(Candidate { tree, merge, blocks: survey.blocks, leaves: survey.leaves })
}

pub(crate) struct Selects {
    /// By the block that ends in the tree's first branch.
    candidates: FxHashMap<BlockId, Candidate>,
    /// For the leaf whose path now stands for its whole tree: the value that it brings to each phi.
    selected: FxHashMap<(BlockId, NodeId), NodeId>,
}

impl Selects {
    /// The pass, if it has anything to do.
    pub fn for_graph(graph: &Graph, schedule: &Schedule) -> Option<Selects> {
        let found = schedule.block_ids().filter_map(|block| Some((block, candidate(graph, schedule, block)?)));
        let candidates: FxHashMap<BlockId, Candidate> = found.collect();
        (!candidates.is_empty()).then_some(Selects { candidates, selected: FxHashMap::default() })
    }

    /// Ends the current path, as the branch would have.
    fn convert(&mut self, r: &mut Rewriter<'_, '_>, candidate: &Candidate) -> Option<()> {
        let (old, schedule, first) = (r.old, r.schedule, candidate.leaves[0]);
        let always = r.b.graph.int(1);
        leave_by_exits(r, &candidate.tree, always)?;
        for (position, store) in stores(old, schedule, first).enumerate() {
            let stored = |leaf| old.operands(stores(old, schedule, leaf).nth(position).expect("leaves store alike"))[2];
            let (operands, value) = (r.operands(store), choose(r, &candidate.tree, &stored));
            r.copy_with(store, None, &[operands[0], operands[1], value?])?;
        }
        for phi in r.phis(candidate.merge) {
            let value = choose(r, &candidate.tree, &|leaf| brought(old, schedule, phi, leaf))?;
            r.b.learn(value, old.ty(phi));
            self.selected.insert((first, phi), value);
        }
        r.ends[first.index()] = Some(r.b.path.clone());
        None
    }
}

impl Pass for Selects {
    fn enter(&mut self, r: &mut Rewriter<'_, '_>, block: BlockId) -> Option<()> {
        let described = &r.schedule[block];
        if *r.old.op(described.nodes[0]) != Op::Merge {
            return r.enter(block);
        }
        r.enter_merge(block, |r, phi, positions| {
            let value = |&position: &usize| {
                let selected = self.selected.get(&(described.predecessors[position], phi)).copied();
                selected.unwrap_or_else(|| r.value(r.old.operands(phi)[position]))
            };
            positions.iter().map(value).collect()
        })
    }

    fn node(&mut self, r: &mut Rewriter<'_, '_>, node: NodeId) -> Option<()> {
        if matches!(r.old.op(node), Op::If { .. })
            && let Some(candidate) = self.candidates.remove(&r.schedule.block_of(node))
        {
            let before = r.b.path.clone();
            if run_every_side(r, &candidate).is_some() {
                return self.convert(r, &candidate);
            }
            r.b.path = before;
        }
        r.copy(node)
    }
}

/// Copies all but the tree's branches and stores onto the current path, unless some of it is not safe there.
fn run_every_side(r: &mut Rewriter<'_, '_>, candidate: &Candidate) -> Option<()> {
    let (old, schedule, bet) = (r.old, r.schedule, r.b.speculate(Reason::EarlyCheck));
    for &node in candidate.blocks.iter().flat_map(|&block| &schedule[block].nodes[1..]) {
        if let Op::Guard { expected, .. } = *old.op(node) {
            let condition = r.operands(node)[0];
            let can_pass = r.b.outcome(condition) != Some(!expected);
            r.b.guard(condition, expected, bet.filter(|_| can_pass)?)?;
        } else if !old.op(node).is_fixed() {
            let operands = r.operands(node);
            is_safe(r, node, &operands).then(|| r.copy_with(node, None, &operands))??;
        }
    }
    Some(())
}

fn condition_of(r: &mut Rewriter<'_, '_>, block: BlockId) -> NodeId {
    let branch = r.schedule[block].nodes.last().expect("a fork ends in a branch");
    r.operands(*branch)[0]
}

/// Branches to each exit of a tree that is `reached` on that condition.
fn leave_by_exits(r: &mut Rewriter<'_, '_>, tree: &Tree, reached: NodeId) -> Option<()> {
    match tree {
        Tree::Leaf(_) => {}
        Tree::Fork(block, sides) => {
            let condition = condition_of(r, *block);
            for (side, holds) in sides.iter().zip([condition, r.b.graph.not(condition)]) {
                let reached = r.b.graph.both(reached, holds);
                leave_by_exits(r, side, reached)?;
            }
        }
        Tree::Exit(block) => {
            let [leaves, stays] = r.b.branch(reached, (r.schedule[*block].frequency / r.b.path.frequency).min(1.0));
            r.starts[block.index()] = leaves;
            r.b.resume(stays)?;
        }
    }
    Some(())
}

/// The new value of whichever old node `of_leaf` gives for the leaf that would have been reached.
fn choose(r: &mut Rewriter<'_, '_>, tree: &Tree, of_leaf: &dyn Fn(BlockId) -> NodeId) -> Option<NodeId> {
    match tree {
        Tree::Leaf(block) => Some(r.value(of_leaf(*block))),
        Tree::Exit(_) => None,
        Tree::Fork(block, sides) => match [0, 1].map(|side| choose(r, &sides[side], of_leaf)) {
            [Some(if_true), Some(if_false)] => {
                let condition = condition_of(r, *block);
                Some(r.b.graph.select(condition, if_true, if_false))
            }
            [only, None] | [None, only] => only,
        },
    }
}
