//! Programs as trees of choices from `grammar.txt`, which explains its own notation.

use std::collections::HashMap;
use std::sync::LazyLock;

use fastrand::Rng;

/// How many statements, and how many expressions, may nest.
const DEEPEST: u32 = 3;

#[derive(Default)]
struct Sort {
    /// A likelier rule is here several times.
    rules: Vec<&'static str>,
    gives_way_to: Option<&'static str>,
}

static SORTS: LazyLock<HashMap<&str, Sort>> = LazyLock::new(|| {
    let text = include_str!("grammar.txt").replace("\n    ", "\r").leak();
    let sort = |section: &'static str| {
        let (title, lines) = section.split_once("]\n").unwrap();
        let (name, gives_way_to) = title.split_once(" or ").map_or((title, None), |(name, other)| (name, Some(other)));
        let repeated = |line: &'static str| {
            let weighted = line.split_once("* ").and_then(|(weight, rule)| Some((rule, weight.parse().ok()?)));
            let (rule, weight) = weighted.unwrap_or((line, 1));
            std::iter::repeat_n(rule, weight)
        };
        (name, Sort { rules: lines.lines().filter(|line| !line.is_empty()).flat_map(repeated).collect(), gives_way_to })
    };
    text.split("\n[").skip(1).map(sort).collect()
});

/// A rule, and what fills each of its holes.
#[derive(Clone, PartialEq)]
pub struct Tree {
    sort: &'static str,
    rule: &'static str,
    children: Vec<Tree>,
}

impl Tree {
    pub fn random(seed: u64) -> Tree {
        Tree::grow("Class", &mut Rng::with_seed(seed), [0, 0])
    }

    fn new(sort: &'static str, rule: &'static str, fill: impl FnMut(&'static str) -> Tree) -> Tree {
        Tree { sort, rule, children: rule.split(['«', '»']).skip(1).step_by(2).map(fill).collect() }
    }

    /// `depths` counts the expressions and the statements that enclose it.
    fn grow(sort: &'static str, random: &mut Rng, mut depths: [u32; 2]) -> Tree {
        if let Some(other) = SORTS[sort].gives_way_to {
            let depth = &mut depths[usize::from(sort.starts_with(char::is_uppercase))];
            *depth += 1;
            if random.u32(..DEEPEST) < *depth {
                return Tree { sort, ..Tree::grow(other, random, depths) };
            }
        }
        Tree::new(sort, random.choice(&SORTS[sort].rules).unwrap(), |hole| Tree::grow(hole, random, depths))
    }

    fn simplest(sort: &'static str) -> Tree {
        Tree::new(sort, SORTS[sort].rules[0], Tree::simplest)
    }

    /// The source of a class, whose member `Main` is the program.
    pub fn source(&self, name: &str) -> String {
        self.text(0, 0).replace("$Name", name).replace('\r', "\n").replace("; }", ";\n}")
    }

    fn text(&self, depth: usize, innermost_loop: usize) -> String {
        let innermost_loop = if self.rule.contains("i#") { depth } else { innermost_loop };
        let rule = self.rule.replace('#', &depth.to_string()).replace('@', &format!("i{innermost_loop}"));
        let filled = self.children.iter().map(|child| child.text(depth + 1, innermost_loop));
        rule.split(['«', '»'])
            .step_by(2)
            .zip(filled.chain([String::new()]))
            .map(|(text, hole)| text.to_owned() + &hole)
            .collect()
    }

    fn size(&self) -> usize {
        self.text(0, 0).len()
    }

    /// The outermost trees within this one that are of a sort.
    fn parts_of_sort(&self, sort: &str) -> Vec<Tree> {
        let parts = |child: &Tree| if child.sort == sort { vec![child.clone()] } else { child.parts_of_sort(sort) };
        self.children.iter().flat_map(parts).collect()
    }

    /// The shorter trees that one change makes of this one, shortest first.
    pub fn reductions(&self) -> Vec<Tree> {
        let mut all = self.parts_of_sort(self.sort);
        all.push(Tree::simplest(self.sort));
        for (position, child) in self.children.iter().enumerate() {
            all.extend(child.reductions().into_iter().map(|reduced| {
                let mut tree = self.clone();
                tree.children[position] = reduced;
                tree
            }));
        }
        let size = self.size();
        all.retain(|tree| tree.size() < size);
        all.sort_by_cached_key(Tree::size);
        all.dedup();
        all
    }
}
