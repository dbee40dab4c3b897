//! Which allocations are worth analysing, and what became of each and why.

use rustc_hash::FxHashMap;
use sunda_ir::{ClassId, Graph, Location, Names, NodeId, Op, Origin, Schedule};
use sunda_record::{Allocation, Fate};

use crate::VmNames;
use crate::context::Context;
use crate::recorder::{callee_name, line_of};

/// An allocation that still runs this share of the times that it did has not been sunk.
const KEPT_SHARE: f32 = 0.9;

/// Why an object must exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Off,
    Special,
    UnknownLength,
    /// It is an argument of a call, which has this place in the inline tree.
    Passed(Origin, Option<u32>),
    Stored(Origin, Location),
    /// Some other use, in words.
    Used(Origin, &'static str),
    Merge(Origin),
    Loop(Origin),
}

impl Cause {
    pub(super) fn of_use(graph: &Graph, user: NodeId) -> Cause {
        let at = graph[user].origin;
        let how = match graph.op(user) {
            Op::Call(call) => return Cause::Passed(at, call.site),
            Op::Store(access, _) | Op::Atomic(access, _) => return Cause::Stored(at, access.location),
            Op::Return => "returned",
            Op::Unwind => "thrown",
            Op::Load(_) | Op::OrderedLoad(..) => "read at a place that is not constant, or after it may have escaped,",
            Op::Compare(_) => "compared by identity",
            Op::ArrayCopy(_) => "copied in bulk",
            Op::MonitorEnter | Op::MonitorExit => "locked",
            _ => "used by the VM",
        };
        Cause::Used(at, how)
    }

    fn describe(self, cx: &Context<'_>) -> String {
        let (names, sites) = (VmNames(cx.vm), &cx.inliner.sites);
        let place = |at: Origin| {
            let method = names.method(sites[at.scope as usize].method);
            line_of(cx, at).map_or(format!("in {method}"), |line| format!("in {method} at line {line}"))
        };
        match self {
            Cause::Off => "escape analysis is off".into(),
            Cause::Special => "the collector must know of it".into(),
            Cause::UnknownLength => "its length is not a small constant".into(),
            Cause::Passed(at, Some(site)) => {
                let site = &sites[site as usize];
                format!("passed to {} {}, not inlined: {}", callee_name(cx, site), place(at), site.why.text)
            }
            Cause::Passed(at, None) => format!("passed to the VM {}", place(at)),
            Cause::Stored(at, location) => match cx.field(location) {
                Some(field) => {
                    format!("stored in {}.{} {}", names.class(field.info.holder), field.info.name, place(at))
                }
                None => format!("used by a store to an array or through Unsafe {}", place(at)),
            },
            Cause::Used(at, how) => format!("{how} {}", place(at)),
            Cause::Merge(at) => format!("merged with another object {}", place(at)),
            Cause::Loop(at) => format!("replaced by another object round the loop {}", place(at)),
        }
    }
}

struct Entry {
    class: Option<ClassId>,
    frequency: f32,
    /// How often it still runs, and the commonest reason.
    remaining: f32,
    cause: Option<(f32, Cause)>,
}

/// Every allocating instruction that escape analysis has met.
#[derive(Default)]
pub(crate) struct Fates {
    entries: FxHashMap<Origin, Entry>,
    /// The frequency of each allocation of the graph being analysed.
    current: Vec<(NodeId, f32)>,
}

impl Fates {
    /// Replaces the fates of the current graph's allocations.
    pub(super) fn update(&mut self, graph: &Graph, kept: &FxHashMap<NodeId, Cause>, escapes: &[(NodeId, f32, Cause)]) {
        for (node, _) in &self.current {
            self.entries.entry(graph[*node].origin).and_modify(|entry| (entry.remaining, entry.cause) = (0.0, None));
        }
        let unmoved = self.current.iter().filter_map(|&(node, frequency)| Some((node, frequency, *kept.get(&node)?)));
        for (node, frequency, cause) in unmoved.chain(escapes.iter().copied()) {
            self.entries.entry(graph[node].origin).and_modify(|entry| {
                entry.remaining += frequency;
                entry.cause = entry.cause.filter(|known| known.0 >= frequency).or(Some((frequency, cause)));
            });
        }
    }

    /// The fates as the record has them, in the order of the inline tree.
    pub fn describe(&self, cx: &Context<'_>) -> Vec<Allocation> {
        let describe = |(&at, entry): (&Origin, &Entry)| Allocation {
            site: at.scope,
            bci: at.bci.into(),
            line: line_of(cx, at),
            class: entry.class.map_or("array".into(), |class| VmNames(cx.vm).class(class)),
            frequency: entry.frequency,
            remaining: entry.remaining,
            fate: match entry.cause {
                None if entry.remaining == 0.0 => Fate::Removed,
                _ if entry.remaining < entry.frequency * KEPT_SHARE => Fate::Sunk,
                _ => Fate::Kept,
            },
            why: entry.cause.map(|(_, cause)| cause.describe(cx)),
        };
        let mut allocations: Vec<Allocation> = self.entries.iter().map(describe).collect();
        allocations.sort_by_key(|allocation| (allocation.site, allocation.bci));
        allocations
    }
}

/// Counts a graph's allocations, and finds those that plainly must stay where they are.
pub(super) fn survey(cx: &mut Context<'_>, graph: &Graph, schedule: &Schedule) -> (usize, FxHashMap<NodeId, Cause>) {
    let allocates = |node: NodeId| graph.op(node).allocates();
    let block = |node| &schedule[schedule.block_of(node)];
    let mut kept = FxHashMap::default();
    cx.fates.current.clear();
    for &node in schedule.blocks.iter().flat_map(|block| &block.nodes) {
        let escaping = match (graph.op(node), graph.operands(node)) {
            (Op::Call(_) | Op::Return | Op::Unwind, operands) => operands,
            (Op::Store(..), [base, _, value])
                if base.get().is_none_or(|it| matches!(graph.op(it), Op::Parameter(_) | Op::Constant(_))) =>
            {
                std::slice::from_ref(value)
            }
            _ => &[],
        };
        let always = |&made: &NodeId| {
            block(made).in_loop == block(node).in_loop && block(node).frequency >= block(made).frequency * KEPT_SHARE
        };
        for made in escaping.iter().filter_map(|it| it.get()).filter(|&it| allocates(it)).filter(always) {
            kept.entry(made).or_insert(Cause::of_use(graph, node));
        }
        if allocates(node) {
            let (class, frequency) = (graph.ty(node).reference().class, block(node).frequency);
            let fresh = Entry { class, frequency, remaining: frequency, cause: None };
            cx.fates.entries.entry(graph[node].origin).or_insert(fresh);
            cx.fates.current.push((node, frequency));
            let cause = match graph.op(node) {
                _ if !cx.options.escape_analysis => Some(Cause::Off),
                Op::New { class, .. } if cx.vm.class(*class).is_reference => Some(Cause::Special),
                Op::NewArray(_) if graph.range(graph.input(node, 3)).min > cx.options.virtual_array_limit.into() => {
                    Some(Cause::UnknownLength)
                }
                // A length that is loaded may turn out to be a virtual object's constant field.
                Op::NewArray(_) if !matches!(graph.op(graph.input(node, 3)), Op::Constant(_) | Op::Load(_)) => {
                    Some(Cause::UnknownLength)
                }
                _ => None,
            };
            kept.extend(cause.map(|cause| (node, cause)));
        }
    }
    if kept.len() == cx.fates.current.len() {
        cx.fates.update(graph, &kept, &[]);
    }
    (cx.fates.current.len(), kept)
}
