//! Small records for tests.

use sunda_record::*;

use crate::launch::{Launch, Launcher, Variant};
use crate::session::Run;

/// Knows that `-cp` takes a value, and runs nothing.
pub struct NoLauncher;

impl Launcher for NoLauncher {
    fn knows_option(&self, word: &str) -> bool {
        !word.starts_with("--") || word.starts_with("--inliner")
    }

    fn names_program(&self, words: &[String]) -> bool {
        !matches!(words, [.., option, _] if option == "-cp") && words.last().is_some_and(|last| !last.starts_with('-'))
    }

    fn prepare(&self, _: &[String]) -> Result<Launch, String> {
        Err("there is no VM".into())
    }
}

pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

pub fn run(label: &str, compilation: Compilation) -> Run {
    let deoptimization = Deoptimization {
        method: compilation.method.clone(),
        reason: "TypeProfile".into(),
        compilation: 1,
        at_method: "app.Shape::area".into(),
        bci: 4,
        line: Some(21),
    };
    let (compilations, deoptimizations) = (vec![compilation], vec![deoptimization]);
    let invalidations = vec![Invalidation { compilation: 2, reason: "a class was loaded".into() }];
    let record = Record { samples: 20, compilations, deoptimizations, invalidations, ..Record::default() };
    Run::new(Variant::new(label, Vec::new()), record)
}

/// `main` inlines `area`, which inlines `abs` and is refused `scale`. Then `main` is refused a forced `log`.
pub fn compilation() -> Compilation {
    let site = |parent, bci: u32, callee: &str, frequency, nodes_added| Site {
        parent,
        bci,
        line: Some(bci as u16 + 10),
        callee: callee.into(),
        descriptor: "()V".into(),
        frequency,
        decision: if nodes_added > 0 { Decision::Inlined } else { Decision::Refused },
        reason: "worth it".into(),
        nodes_added,
        nodes_surviving: nodes_added / 2,
        ..Site::default()
    };
    let over = |site| {
        let measure = Some(Measure { value: 120.0, limit: 100.0, option: "NodeBudget".into() });
        Site { reason: "over the node budget".into(), measure, ..site }
    };
    let receivers = vec![Receiver { class: "app.Square".into(), share: 0.75 }];
    let step = |phase: &str, site, over_budget, nodes: u64, elapsed_ns| Step {
        phase: phase.into(),
        site,
        over_budget,
        nodes_created: nodes,
        nodes_live: nodes / 2,
        budget_spent: nodes,
        elapsed_ns,
    };
    let kept = Allocation {
        site: 1,
        line: Some(20),
        class: "app.Extent".into(),
        frequency: 100.0,
        remaining: 100.0,
        why: Some("passed to Shape::scale at line 19, not inlined: over the node budget".into()),
        ..Allocation::default()
    };
    Compilation {
        id: 2,
        method: "app.Main::main".into(),
        compile_ns: 9000,
        code_bytes: 640,
        nodes_created: 110,
        nodes_peak: 55,
        nodes_final: 55,
        heat: 10,
        policy: "priority".into(),
        node_budget: Some(100),
        sites: vec![
            site(None, 0, "app.Main::main", 1.0, 40),
            Site { binding: Binding::Guarded, receivers, ..site(Some(0), 3, "app.Shape::area", 100.0, 60) },
            site(Some(1), 1, "java.lang.Math::abs", 100.0, 10),
            over(site(Some(1), 9, "app.Shape::scale", 100.0, 0)),
            Site { forced: true, ..over(site(Some(0), 7, "app.Main::log", 0.5, 0)) },
        ],
        allocations: vec![Allocation { bci: 8, fate: Fate::Removed, remaining: 0.0, why: None, ..kept.clone() }, kept],
        steps: vec![
            step("parse", Some(2), false, 50, 1000),
            step("parse", Some(3), true, 90, 2000),
            step("parse", Some(1), false, 100, 3000),
            step("parse", Some(4), true, 105, 3500),
            step("parse", None, false, 110, 4000),
            step("lower", None, false, 110, 5000),
        ],
        ..Compilation::default()
    }
}

/// A phase with one block, whose nodes are each given as its number before, and its label. Each uses the one before.
pub fn graph(phase: &str, nodes: &[(Option<u32>, &str)]) -> GraphDump {
    let node = |(id, &(previous, label)): (u32, &(Option<u32>, &str))| GraphNode {
        id,
        previous,
        kind: "Add".into(),
        label: label.into(),
        operands: id.checked_sub(1).into_iter().collect(),
        ..GraphNode::default()
    };
    let blocks = vec![GraphBlock { nodes: (0..nodes.len() as u32).collect(), ..GraphBlock::default() }];
    GraphDump { phase: phase.into(), nodes: (0..).zip(nodes).map(node).collect(), blocks }
}
