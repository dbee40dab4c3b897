//! Turns what happens in a compilation into its record. Only what the request's [`Detail`] asks for is computed.

use std::collections::BTreeMap;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use sunda_ir::{Graph, Names, NodeId, NodeMap, Op, Origin, Schedule, Type};
use sunda_record::{
    Binding, Bytecode, BytecodeLine, Compilation, Decision, GraphBlock, GraphDump, GraphNode, KindCount, Measure,
    Receiver, Step,
};

use crate::call::Callee;
use crate::context::Context;
use crate::inline::{Growth, Site};
use crate::{Detail, MethodInfo, VmNames};

pub(crate) struct Recorder {
    detail: Detail,
    start: Instant,
    record: Compilation,
    peak_kinds: BTreeMap<&'static str, u32>,
    /// The nodes that parsing had made by the last phase, and those that phases have added without parsing.
    parsed: u64,
    grown: u64,
}

fn code<'a>(graph: &'a Graph, schedule: &'a Schedule) -> impl Iterator<Item = NodeId> + 'a {
    schedule.live.iter().copied().filter(|&node| graph.is_code(node))
}

fn count_kinds(graph: &Graph, schedule: &Schedule) -> BTreeMap<&'static str, u32> {
    let mut kinds = BTreeMap::new();
    code(graph, schedule).for_each(|node| *kinds.entry(graph.op(node).name()).or_default() += 1);
    kinds
}

/// The source line of an instruction.
pub(crate) fn line_of(cx: &Context<'_>, at: Origin) -> Option<u16> {
    cx.vm.method(cx.inliner.sites[at.scope as usize].method).method.code.as_ref()?.line_number(at.bci.into())
}

/// What a site calls, as `pkg.Class::name`.
pub(crate) fn callee_name(cx: &Context<'_>, site: &Site) -> String {
    match site.callee {
        Callee::Handle(form) => {
            let name = format!("{form:?}");
            format!("java.lang.invoke.MethodHandle::{}{}", name[..1].to_lowercase(), &name[1..])
        }
        _ => cx.vm.method(site.method).display_name(),
    }
}

impl Recorder {
    pub fn new(detail: Detail) -> Recorder {
        let (record, peak_kinds, parsed, grown) = Default::default();
        Recorder { detail, start: Instant::now(), record, peak_kinds, parsed, grown }
    }

    /// Records a finished phase. `ancestry` is the live nodes of the graph before, and what each became.
    pub fn phase(
        &mut self,
        phase: &str,
        cx: &mut Context<'_>,
        graph: &Graph,
        schedule: &Schedule,
        ancestry: Option<(&[NodeId], &NodeMap<NodeId>)>,
    ) {
        let live = code(graph, schedule).count() as u64;
        let is_peak = live > self.record.nodes_peak;
        self.record.nodes_peak = self.record.nodes_peak.max(live);
        let (parsed, grown_before) = (u64::from(cx.inliner.growth.created), self.grown);
        self.grown += (live + self.parsed).saturating_sub(self.record.nodes_final + parsed);
        (self.parsed, self.record.nodes_final, self.record.nodes_created) = (parsed, live, parsed + self.grown);
        let Some(events) = &mut cx.inliner.events else { return };
        if is_peak {
            self.peak_kinds = count_kinds(graph, schedule);
        }
        // The nodes live after an inline are those made by then that lasted, and those still waiting to be copied.
        let mut lasting: Vec<usize> = code(graph, schedule).map(NodeId::index).collect();
        lasting.sort_unstable();
        let copied = ancestry.iter().flat_map(|(old, copies)| old.iter().filter_map(|&node| copies[node].get()));
        let mut copied: Vec<usize> =
            copied.map(NodeId::index).filter(|node| lasting.binary_search(node).is_ok()).collect();
        copied.sort_unstable();
        copied.dedup();
        let before = |nodes: &[usize], mark: usize| nodes.partition_point(|&node| node < mark);
        let step = |site, over_budget, growth: &Growth, live: u64, time: Instant| Step {
            phase: phase.into(),
            site,
            over_budget,
            nodes_created: u64::from(growth.created) + grown_before,
            budget_spent: cx.inliner.policy.spent(growth).into(),
            nodes_live: live,
            elapsed_ns: (time - self.start).as_nanos() as u64,
        };
        for event in events.drain(..) {
            let live = before(&lasting, event.mark) + copied.len() - before(&copied, event.mark);
            self.record.steps.push(step(Some(event.site), event.over_budget, &event.growth, live as u64, event.time));
        }
        let finished = step(None, false, &cx.inliner.growth, live, Instant::now());
        self.record.steps.push(Step { nodes_created: self.record.nodes_created, ..finished });
        if self.detail == Detail::Graphs {
            let mut dump = dump(phase, graph, schedule, ancestry, &VmNames(cx.vm));
            self.record.graphs.last().into_iter().for_each(|before| trace_rebuilt_nodes(&mut dump, before));
            self.record.graphs.push(dump);
        }
    }

    pub fn finish(self, cx: &Context<'_>, graph: &Graph, schedule: &Schedule) -> Compilation {
        let mut record = Compilation {
            method: cx.vm.method(cx.request.method).display_name(),
            osr: cx.request.osr_bci.is_some(),
            osr_bci: cx.request.osr_bci,
            policy: cx.options.policy().to_string(),
            node_budget: cx.inliner.policy.node_budget().map(u64::from),
            ..self.record
        };
        if self.detail > Detail::Totals {
            record.sites = cx.inliner.sites.iter().map(|site| describe_site(cx, site)).collect();
            record.allocations = cx.fates.describe(cx);
            let mut still_called = vec![false; record.sites.len()];
            for node in code(graph, schedule) {
                record.sites[graph[node].origin.scope as usize].nodes_surviving += 1;
                if let Op::Call(call) = graph.op(node) {
                    call.site.into_iter().for_each(|site| still_called[site as usize] = true);
                }
            }
            for (site, _) in record.sites.iter_mut().zip(still_called).filter(|(_, called)| !called) {
                site.decision = if site.decision == Decision::Refused { Decision::Removed } else { site.decision };
            }
            let surviving = count_kinds(graph, schedule);
            let mut kinds = self.peak_kinds;
            surviving.keys().for_each(|kind| _ = kinds.entry(kind).or_default());
            let count = |(kind, peak): (&str, u32)| KindCount {
                kind: kind.into(),
                peak,
                surviving: surviving.get(kind).copied().unwrap_or(0),
            };
            record.kinds = kinds.into_iter().map(count).collect();
        }
        if self.detail == Detail::Graphs {
            let inlined = cx.inliner.sites.iter().filter(|site| site.decision == Decision::Inlined);
            let mut listed = FxHashSet::default();
            let first_copies = inlined.filter(|site| listed.insert(site.method));
            record.bytecode = first_copies.map(|site| list_bytecode(&cx.vm.method(site.method))).collect();
        }
        record.compile_ns = self.start.elapsed().as_nanos() as u64;
        record
    }
}

fn list_bytecode(info: &MethodInfo<'_>) -> Bytecode {
    let lines = info.method.code.iter().flat_map(|code| {
        code.instructions().map(|(bci, instruction)| BytecodeLine {
            bci,
            line: code.line_number(bci),
            text: instruction.describe(&info.class_file.pool),
        })
    });
    Bytecode {
        method: info.display_name(),
        descriptor: info.method.descriptor.to_string(),
        instructions: lines.collect(),
    }
}

fn describe_site(cx: &Context<'_>, site: &Site) -> sunda_record::Site {
    let (info, names) = (cx.vm.method(site.method), VmNames(cx.vm));
    let measure = |(value, limit, option): (f64, f64, &str)| Measure { value, limit, option: option.into() };
    let known = sunda_record::Site {
        parent: site.parent,
        bci: site.bci.into(),
        line: site.parent.and_then(|_| line_of(cx, site.origin())),
        callee: callee_name(cx, site),
        frequency: site.frequency,
        binding: match site.callee {
            Callee::Direct(_, binding) => binding,
            _ => Binding::Virtual,
        },
        receivers: site.receivers.iter().map(|&(class, share)| Receiver { class: names.class(class), share }).collect(),
        forced: site.forced,
        decision: site.decision,
        reason: site.why.text.into(),
        measure: site.why.measure.map(measure),
        nodes_added: site.nodes_added,
        ..Default::default()
    };
    if matches!(site.callee, Callee::Handle(_)) {
        return known;
    }
    sunda_record::Site {
        descriptor: info.method.descriptor.to_string(),
        source_file: info.class_file.source_file.as_deref().map(String::from),
        bytecode_size: info.method.code.as_ref().map_or(0, |code| code.bytes.len() as u32),
        ..known
    }
}

fn dump(
    phase: &str,
    graph: &Graph,
    schedule: &Schedule,
    ancestry: Option<(&[NodeId], &NodeMap<NodeId>)>,
    names: &dyn Names,
) -> GraphDump {
    let mut previous = NodeMap::new(graph, None);
    for (old, copies) in ancestry.iter() {
        // Of the nodes that became one, the earliest is the original: the others folded into it.
        for (node, copy) in old.iter().filter_map(|&node| Some((node.0, copies[node].get()?))) {
            previous[copy] = Some(previous[copy].map_or(node, |other: u32| other.min(node)));
        }
    }
    let numbers = |nodes: &[NodeId]| nodes.iter().filter_map(|node| Some(node.get()?.0)).collect::<Vec<u32>>();
    let node = |&id: &NodeId| {
        let (op, inputs) = (graph.op(id), graph.inputs(id));
        let memory = match op {
            Op::Load(_) => Some(2),
            Op::Store(..) => Some(1),
            _ => None,
        };
        let controls = memory.unwrap_or(op.first_operand() - usize::from(op.has_state())).min(inputs.len());
        GraphNode {
            id: id.0,
            previous: previous[id],
            kind: op.name().into(),
            label: sunda_ir::describe(op, names),
            value_type: describe_type(graph.ty(id), names),
            control: numbers(&inputs[..controls]),
            memory: memory.map(|position| inputs[position].0),
            state: graph.state(id).map(|state| state.0),
            operands: numbers(graph.operands(id)),
            site: graph[id].origin.scope,
            bci: graph[id].origin.bci.into(),
        }
    };
    let block = |block: &sunda_ir::Block| GraphBlock {
        nodes: numbers(&block.nodes),
        successors: block.successors.iter().map(|successor| successor.0).collect(),
        frequency: block.frequency,
        cold: block.cold,
    };
    GraphDump {
        phase: phase.into(),
        nodes: schedule.live.iter().map(node).collect(),
        blocks: schedule.blocks.iter().map(block).collect(),
    }
}

/// A phase maps only values to their copies. Control, effects and states are built anew, so each is paired with the
/// next node of the phase before that did the same for the same instruction.
fn trace_rebuilt_nodes(dump: &mut GraphDump, before: &GraphDump) {
    let traced: FxHashSet<u32> = dump.nodes.iter().filter_map(|node| node.previous).collect();
    let identity = |node: &GraphNode| (node.site, node.bci, node.label.clone());
    let mut untraced = FxHashMap::<_, Vec<u32>>::default();
    for node in before.nodes.iter().rev().filter(|node| !traced.contains(&node.id)) {
        untraced.entry(identity(node)).or_default().push(node.id);
    }
    for node in dump.nodes.iter_mut().filter(|node| node.previous.is_none()) {
        node.previous = untraced.get_mut(&identity(node)).and_then(Vec::pop);
    }
}

fn describe_type(ty: Type, names: &dyn Names) -> Option<String> {
    let kind = format!("{:?}", ty.kind()?).to_lowercase();
    Some(match (ty, ty.range()) {
        (Type::Reference(reference), _) => {
            let class = reference.class.map_or("Object".into(), |class| names.class(class));
            let nullness = format!("{:?}", reference.nullness).to_lowercase();
            format!("{}{class}, {nullness} null", if reference.exact { "exactly " } else { "" })
        }
        (_, Some(range)) if Some(range) != Type::of(ty.kind()?).range() => {
            format!("{kind} {}..={}", range.min, range.max)
        }
        _ => kind,
    })
}
