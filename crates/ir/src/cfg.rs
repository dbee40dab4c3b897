//! The blocks of a graph: their order, dominators, loops and frequencies.
//!
//! Blocks are numbered so that each comes after its predecessors (back edges aside) and each loop is contiguous.

use smallvec::SmallVec;

use crate::{BlockId, Graph, LoopId, NodeId, NodeMap, Op};

/// An edge less likely than this leads to cold code, unless it leaves a loop.
const COLD_PROBABILITY: f32 = 1e-3;
/// How often a call is taken to throw.
pub const THROW_PROBABILITY: f32 = 1e-4;
/// Frequencies stay between this and its reciprocal, so that no product of them overflows.
const LEAST_FREQUENCY: f32 = 1e-12;

/// A straight run of nodes.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The node that starts the block, its phis or parameters, and then the rest in order of execution.
    pub nodes: Vec<NodeId>,
    /// In the order of the inputs of the block's merge or loop, and so of its phis' values.
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// In the order of [`Op::Successor`], or returned and then caught. No edge is critical: a block with several
    /// successors is their only predecessor.
    pub successors: SmallVec<[BlockId; 2]>,
    /// The immediate dominator.
    pub dominator: Option<BlockId>,
    /// The innermost loop that holds the block.
    pub in_loop: Option<LoopId>,
    /// How often the block runs for each entry to the method.
    pub frequency: f32,
    /// The block belongs out of line.
    pub cold: bool,
}

impl Block {
    /// The phis, which come straight after the block's first node.
    pub fn phis<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = NodeId> + use<'a> {
        self.nodes[1..].iter().copied().take_while(|&node| matches!(graph.op(node), Op::Phi))
    }
}

/// A natural loop: the blocks from `header` to `latch`, inclusive.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: BlockId,
    /// The source of the only back edge.
    pub latch: BlockId,
    pub parent: Option<LoopId>,
}

impl Loop {
    /// Whether the block is in this loop or in one inside it.
    pub fn contains(&self, block: BlockId) -> bool {
        (self.header..=self.latch).contains(&block)
    }
}

/// The blocks of the live fixed nodes, and their loops, outer before inner.
pub(crate) fn build(graph: &Graph, live: &[NodeId]) -> (Vec<Block>, Vec<Loop>) {
    let unordered = find_blocks(graph, live);
    let mut blocks = renumber(&order(graph, &unordered), unordered);
    let loops = find_loops(graph, &mut blocks);
    for index in 1..blocks.len() {
        let forward = blocks[index].predecessors.iter().copied().filter(|block| block.index() < index);
        blocks[index].dominator = forward.reduce(|a, b| common_dominator(&blocks, a, b));
    }
    estimate_frequencies(graph, &mut blocks, &loops);
    (blocks, loops)
}

pub(crate) fn common_dominator(blocks: &[Block], mut a: BlockId, mut b: BlockId) -> BlockId {
    while a != b {
        let later = if a > b { &mut a } else { &mut b };
        *later = blocks[later.index()].dominator.expect("only the first block has no dominator");
    }
    a
}

fn is_loop(graph: &Graph, block: &Block) -> bool {
    matches!(graph.op(block.nodes[0]), Op::Loop { .. })
}

fn find_blocks(graph: &Graph, live: &[NodeId]) -> Vec<Block> {
    let mut next = NodeMap::new(graph, NodeId::NONE);
    let mut heads = vec![Graph::START];
    for &node in live.iter().filter(|&&node| node != Graph::START && graph.op(node).is_fixed()) {
        if graph.op(node).starts_block() {
            heads.push(node);
        } else {
            next[graph.input(node, 0)] = node;
        }
    }
    let mut block_of = NodeMap::new(graph, BlockId(0));
    let mut blocks = Vec::with_capacity(heads.len());
    for (index, &head) in heads.iter().enumerate() {
        let nodes: Vec<NodeId> = std::iter::successors(Some(head), |&node| next[node].get()).collect();
        block_of[nodes[nodes.len() - 1]] = BlockId(index as u32);
        blocks.push(Block { nodes, ..Block::default() });
    }
    for (index, &head) in heads.iter().enumerate() {
        for &end in graph.inputs(head) {
            blocks[index].predecessors.push(block_of[end]);
            blocks[block_of[end].index()].successors.push(BlockId(index as u32));
        }
    }
    for block in &mut blocks {
        block.successors.sort_by_key(|successor| match graph.op(heads[successor.index()]) {
            Op::Successor(position) => *position,
            Op::Caught => 1,
            _ => 0,
        });
    }
    blocks
}

/// How likely a block that has one predecessor is to follow it.
fn probability(graph: &Graph, block: &Block) -> f32 {
    let head = block.nodes[0];
    match graph.op(head) {
        Op::Caught => THROW_PROBABILITY,
        Op::Successor(position) => match graph.op(graph.input(head, 0)) {
            Op::If { probability } if *position == 0 => probability.get(),
            Op::If { probability } => 1.0 - probability.get(),
            Op::Switch(switch) => switch.probabilities[*position as usize].get(),
            _ => 1.0,
        },
        _ => 1.0,
    }
}

/// For each block, the header of the innermost loop around it. For a header, that is the loop around its own.
fn enclosing_headers(graph: &Graph, blocks: &[Block]) -> Vec<Option<BlockId>> {
    let mut headers = Vec::new();
    let mut seen = vec![false; blocks.len()];
    let mut pending = vec![BlockId(0)];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut seen[block.index()], true) {
            headers.extend(is_loop(graph, &blocks[block.index()]).then_some(block));
            pending.extend(&blocks[block.index()].successors);
        }
    }
    // An outer header dominates an inner one, so was found first.
    let mut enclosing: Vec<Option<BlockId>> = vec![None; blocks.len()];
    for &header in headers.iter().rev() {
        pending.push(blocks[header.index()].predecessors[1]);
        while let Some(mut block) = pending.pop() {
            while let Some(outer) = enclosing[block.index()] {
                block = outer;
            }
            if block != header {
                enclosing[block.index()] = Some(header);
                pending.extend(&blocks[block.index()].predecessors);
            }
        }
    }
    enclosing
}

/// A topological order that follows the likeliest edge, and finishes a loop before it leaves it.
fn order(graph: &Graph, blocks: &[Block]) -> Vec<BlockId> {
    let enclosing = enclosing_headers(graph, blocks);
    let forward_edges = |block: &Block| block.predecessors.len() as isize - isize::from(is_loop(graph, block));
    let mut waiting: Vec<isize> = blocks.iter().map(forward_edges).collect();
    let mut open: Vec<(Option<BlockId>, Vec<BlockId>)> = vec![(None, vec![BlockId(0)])];
    let mut order = Vec::with_capacity(blocks.len());
    while let Some((_, ready)) = open.last_mut() {
        let Some(id) = ready.pop() else {
            open.pop();
            continue;
        };
        order.push(id);
        if is_loop(graph, &blocks[id.index()]) {
            open.push((Some(id), Vec::new()));
        }
        let mut successors = blocks[id.index()].successors.clone();
        successors.reverse();
        let likelihood = |block: &BlockId| probability(graph, &blocks[block.index()]);
        successors.sort_by(|a, b| likelihood(a).total_cmp(&likelihood(b)));
        for successor in successors {
            waiting[successor.index()] -= 1;
            if waiting[successor.index()] == 0 {
                let level = open.iter().rposition(|(header, _)| *header == enclosing[successor.index()]);
                open[level.expect("a loop is entered through its header")].1.push(successor);
            }
        }
    }
    order
}

fn renumber(order: &[BlockId], mut blocks: Vec<Block>) -> Vec<Block> {
    let mut position = vec![BlockId(0); blocks.len()];
    for (index, block) in order.iter().enumerate() {
        position[block.index()] = BlockId(index as u32);
    }
    let moved = order.iter().map(|id| {
        let mut block = std::mem::take(&mut blocks[id.index()]);
        block.predecessors.iter_mut().chain(&mut block.successors).for_each(|edge| *edge = position[edge.index()]);
        block
    });
    moved.collect()
}

fn find_loops(graph: &Graph, blocks: &mut [Block]) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    let mut current: Option<LoopId> = None;
    for (index, block) in blocks.iter_mut().enumerate() {
        let id = BlockId(index as u32);
        while let Some(left) = current.map(|open| loops[open.index()]).filter(|open| !open.contains(id)) {
            current = left.parent;
        }
        if is_loop(graph, block) {
            loops.push(Loop { header: id, latch: block.predecessors[1], parent: current });
            current = Some(LoopId(loops.len() as u32 - 1));
        }
        block.in_loop = current;
    }
    loops
}

fn estimate_frequencies(graph: &Graph, blocks: &mut [Block], loops: &[Loop]) {
    // What leaves a loop is scaled to add up to what entered it, whatever its trip count and branches claim.
    let mut leaving = vec![0.0; loops.len()];
    let left = |from: &Block, to: BlockId| {
        let around = std::iter::successors(from.in_loop, |id| loops[id.index()].parent);
        around.take_while(move |id| !loops[id.index()].contains(to))
    };
    for index in 0..blocks.len() {
        let (id, block) = (BlockId(index as u32), &blocks[index]);
        let forward = || block.predecessors.iter().filter(|&&from| from < id).map(|from| &blocks[from.index()]);
        let chance = probability(graph, block);
        let mut frequency = if index == 0 { 1.0 } else { forward().map(|from| from.frequency).sum::<f32>() * chance };
        let exited = forward().next().and_then(|from| left(from, id).last());
        if let Some(exited) = exited {
            let entry = blocks[loops[exited.index()].header.index()].predecessors[0];
            frequency *= blocks[entry.index()].frequency / f32::max(leaving[exited.index()], LEAST_FREQUENCY);
        }
        if let Op::Loop { trips } = graph.op(block.nodes[0]) {
            frequency *= trips.get();
        }
        let gives_up = matches!(graph.op(block.nodes[block.nodes.len() - 1]), Op::Deoptimize(_) | Op::Unreachable);
        let unlikely = chance < COLD_PROBABILITY && (exited.is_none() || *graph.op(block.nodes[0]) == Op::Caught);
        let cold = index > 0 && (unlikely || gives_up && block.nodes.len() <= 3 || forward().all(|from| from.cold));
        let frequency = frequency.clamp(LEAST_FREQUENCY, 1.0 / LEAST_FREQUENCY);
        for &successor in &block.successors {
            for exited in left(block, successor) {
                leaving[exited.index()] += frequency * probability(graph, &blocks[successor.index()]);
            }
        }
        (blocks[index].frequency, blocks[index].cold) = (frequency, cold);
    }
}
