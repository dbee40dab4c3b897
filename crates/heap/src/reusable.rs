//! An allocator of address ranges that can be given back, for things that never move.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Hands out the smallest gap that fits, and otherwise grows. It never touches the memory itself.
pub struct ReusableSpace {
    bounds: Range<u32>,
    top: u32,
    /// The size of each gap below `top`, by its start. No two are adjacent.
    gaps: BTreeMap<u32, u32>,
    /// The same gaps, as size and start.
    by_size: BTreeSet<(u32, u32)>,
    used: u32,
}

impl ReusableSpace {
    pub fn new(bounds: Range<u32>) -> ReusableSpace {
        ReusableSpace { top: bounds.start, bounds, gaps: BTreeMap::new(), by_size: BTreeSet::new(), used: 0 }
    }

    /// The addresses that have ever been handed out.
    pub fn touched(&self) -> Range<u32> {
        self.bounds.start..self.top
    }

    pub fn used(&self) -> u32 {
        self.used
    }

    pub fn free(&self) -> u32 {
        self.bounds.len() as u32 - self.used
    }

    /// Blocks are as aligned as the bounds and all the sizes asked for.
    pub fn take(&mut self, size: u32) -> Option<u32> {
        let start = match self.by_size.range((size, 0)..).next().copied() {
            Some((gap, start)) => {
                self.remove_gap(start, gap);
                self.add_gap(start + size, gap - size);
                start
            }
            None if size <= self.bounds.end - self.top => {
                self.top += size;
                self.top - size
            }
            None => return None,
        };
        self.used += size;
        Some(start)
    }

    pub fn give_back(&mut self, Range { mut start, mut end }: Range<u32>) {
        self.used -= end - start;
        if let Some((&before, &size)) = self.gaps.range(..start).next_back().filter(|&(at, size)| at + size == start) {
            self.remove_gap(before, size);
            start = before;
        }
        if let Some(&size) = self.gaps.get(&end) {
            self.remove_gap(end, size);
            end += size;
        }
        self.add_gap(start, end - start);
    }

    fn add_gap(&mut self, start: u32, size: u32) {
        if size > 0 {
            self.gaps.insert(start, size);
            self.by_size.insert((size, start));
        }
    }

    fn remove_gap(&mut self, start: u32, size: u32) {
        self.gaps.remove(&start);
        self.by_size.remove(&(size, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_gaps_merge_again() {
        let (mut space, mut random) = (ReusableSpace::new(1000..9000), fastrand::Rng::with_seed(1));
        let mut blocks: Vec<Range<u32>> = Vec::new();
        for _ in 0..20_000 {
            let size = random.u32(0..200);
            match space.take(size) {
                Some(start) => {
                    let overlaps = |other: &Range<u32>| other.start.max(start) < other.end.min(start + size);
                    assert!(start >= 1000 && start + size <= 9000 && !blocks.iter().any(overlaps));
                    blocks.push(start..start + size);
                }
                None => (0..9).for_each(|_| space.give_back(blocks.swap_remove(random.usize(..blocks.len())))),
            }
            assert_eq!(space.used() as usize, blocks.iter().map(Range::len).sum());
        }
        blocks.into_iter().for_each(|block| space.give_back(block));
        assert_eq!(space.take(space.touched().len() as u32), Some(1000));
    }
}
