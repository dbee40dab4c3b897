//! Where the blocks of a graph are drawn.
//!
//! Layered layout is worse than quadratic, and one compilation can have thousands of blocks. So the blocks, which are
//! in reverse postorder, are cut into bands that are laid out alone and stacked. The few edges between bands are
//! drawn straight. The time is then linear in the graph.

use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel};
use serde::Serialize;
use sunda_record::GraphBlock;

const BAND_BLOCKS: usize = 48;
/// In pixels. A block has a row for its name and one for each node.
const BLOCK_WIDTH: f64 = 320.0;
const ROW_HEIGHT: f64 = 16.0;
const GAP: f64 = 28.0;
/// How much harder the layout tries to keep an edge straight if it does not lead to a cold block.
const HOT_WEIGHT: f64 = 8.0;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rectangle {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

#[derive(Serialize)]
pub struct Edge {
    from: usize,
    to: usize,
    points: Vec<[f64; 2]>,
}

#[derive(Default, Serialize)]
pub struct Layout {
    blocks: Vec<Rectangle>,
    edges: Vec<Edge>,
    width: f64,
    height: f64,
}

fn height(block: &GraphBlock) -> f64 {
    (block.nodes.len() + 1) as f64 * ROW_HEIGHT
}

impl Layout {
    pub fn of(blocks: &[GraphBlock]) -> Layout {
        let mut layout = Layout::default();
        for first in (0..blocks.len()).step_by(BAND_BLOCKS) {
            layout.add_band(blocks, first..blocks.len().min(first + BAND_BLOCKS));
        }
        for (from, to) in edges(blocks, 0..blocks.len()).filter(|(from, to)| from / BAND_BLOCKS != to / BAND_BLOCKS) {
            let (source, target) = (layout.blocks[from], layout.blocks[to]);
            let points = vec![
                [source.x + BLOCK_WIDTH / 2.0, source.y + source.height],
                [target.x + BLOCK_WIDTH / 2.0, target.y],
            ];
            layout.edges.push(Edge { from, to, points });
        }
        layout
    }

    fn add_band(&mut self, blocks: &[GraphBlock], band: std::ops::Range<usize>) {
        let mut graph = Graph::<NodeLabel, EdgeLabel, GraphLabel>::new(GraphOptions {
            multigraph: true,
            compound: true,
            ..GraphOptions::default()
        });
        graph.set_graph(GraphLabel {
            nodesep: GAP,
            ranksep: GAP,
            marginx: GAP,
            marginy: GAP / 2.0,
            ..GraphLabel::default()
        });
        for block in band.clone() {
            graph.set_node(
                block.to_string(),
                NodeLabel { width: BLOCK_WIDTH, height: height(&blocks[block]), ..NodeLabel::default() },
            );
        }
        // A back edge is laid out forwards, so that a loop's header stays above its body.
        let ends =
            |from: usize, to: usize| (from.min(to).to_string(), from.max(to).to_string(), format!("{from} {to}"));
        let inner: Vec<(usize, usize)> = edges(blocks, band.clone()).filter(|(_, to)| band.contains(to)).collect();
        for &(from, to) in &inner {
            let (upper, lower, name) = ends(from, to);
            let weight = if blocks[to].cold || to <= from { 1.0 } else { HOT_WEIGHT };
            graph.set_edge_named(upper, lower, Some(name), Some(EdgeLabel { weight, ..EdgeLabel::default() }));
        }
        let is_laid_out = dugong::layout(&mut graph).is_ok();

        let top = self.height;
        for block in band {
            let (height, node) = (height(&blocks[block]), graph.node(&block.to_string()));
            let centre = node.filter(|_| is_laid_out).and_then(|node| node.x.zip(node.y));
            let (x, y) = centre.map_or((GAP, self.height), |(x, y)| (x - BLOCK_WIDTH / 2.0, top + y - height / 2.0));
            self.blocks.push(Rectangle { x: x.round(), y: y.round(), width: BLOCK_WIDTH, height });
            (self.width, self.height) = (self.width.max(x + BLOCK_WIDTH + GAP), self.height.max(y + height + GAP));
        }
        for (from, to) in inner {
            let (upper, lower, name) = ends(from, to);
            let route = graph.edge(&upper, &lower, Some(&name)).into_iter().flat_map(|edge| &edge.points);
            let mut points: Vec<[f64; 2]> = route.map(|point| [point.x.round(), (top + point.y).round()]).collect();
            if to < from {
                points.reverse();
            }
            self.width = points.iter().map(|[x, _]| x + GAP).fold(self.width, f64::max);
            self.edges.push(Edge { from, to, points });
        }
    }
}

/// The edges that leave some of the blocks.
fn edges(blocks: &[GraphBlock], sources: std::ops::Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let leaving = move |from: usize| blocks[from].successors.iter().map(move |&to| (from, to as usize));
    sources.flat_map(leaving).filter(|&(_, to)| to < blocks.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_every_edge_is_drawn() {
        let (mut random, count) = (fastrand::Rng::with_seed(1), 130);
        let block = |block: u32| GraphBlock {
            nodes: vec![0; random.usize(1..40)],
            successors: vec![(block + 1) % count, random.u32(block.saturating_sub(5)..count.min(block + 9))],
            ..GraphBlock::default()
        };
        let layout = Layout::of(&(0..count).map(block).collect::<Vec<_>>());
        assert_eq!(layout.edges.iter().filter(|edge| edge.points.len() > 1).count(), 2 * count as usize);
        for (position, a) in layout.blocks.iter().enumerate() {
            assert!(a.x >= 0.0 && a.x + a.width <= layout.width && a.y + a.height <= layout.height);
            let overlaps =
                |b: &Rectangle| (a.x - b.x).abs() < BLOCK_WIDTH && a.y < b.y + b.height && b.y < a.y + a.height;
            assert!(!layout.blocks[..position].iter().any(overlaps), "{a:?}");
        }
    }
}
