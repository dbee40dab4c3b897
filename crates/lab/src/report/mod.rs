//! The HTML report: one file that needs no network.
//!
//! Tables and charts are drawn here. The inline tree, the source and the graphs can each have tens of thousands of
//! rows, so the page's script draws the part in view, from payloads that it unpacks when they are first needed.
//! `web/types.d.ts` describes those payloads.

mod layout;
mod listings;
mod plots;
mod sources;

use std::collections::{BTreeSet, HashMap};

use flate2::write::GzEncoder;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;
use serde_json::{Value, json};
use sunda_record::{Compilation, Decision, GraphBlock, GraphDump, GraphNode};

use self::layout::Layout;
use self::plots::Quantity;
pub use self::sources::Sources;
use crate::compare::Estimate;
use crate::document::Document;
use crate::selection::Chosen;
use crate::tree::Tree;
use crate::{explain, growth, wording};

const STYLE: &str = include_str!("../../web/report.css");
const SCRIPTS: [&str; 5] = [
    include_str!("../../web/page.js"),
    include_str!("../../web/calls.js"),
    include_str!("../../web/drawing.js"),
    include_str!("../../web/graph.js"),
    include_str!("../../web/main.js"),
];
/// The page may load nothing, and send nothing.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// The most rows of a table.
const TABLE_ROWS: usize = 200;

/// A compilation to show, and the same with its graphs, which may be from another run.
pub struct Entry<'a> {
    pub chosen: Chosen<'a>,
    pub graphs: Option<&'a Compilation>,
}

/// What comes before the compilations, if its document has anything in it.
#[derive(Default)]
pub struct Opening {
    pub name: &'static str,
    pub document: Document,
    /// Each variant's label and time, if variants were timed.
    pub times: Vec<(String, Estimate)>,
}

impl Opening {
    pub fn named(name: &'static str) -> Opening {
        Opening { name, ..Opening::default() }
    }
}

pub fn render(name: &str, opening: &Opening, entries: &[Entry<'_>], sources: &mut Sources) -> String {
    let sites = entries.iter().flat_map(|entry| &entry.chosen.compilation.sites);
    let files: BTreeSet<String> =
        sites.filter(|site| site.decision == Decision::Inlined).filter_map(Sources::path_of).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (name) " · Sunda" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (header(name, opening, entries))
                noscript { p { "The inline tree and the graphs need JavaScript." } }
                @if !opening.document.is_empty() {
                    section #opening {
                        h2 { (opening.name) }
                        @if !opening.times.is_empty() { figure { (PreEscaped(plots::times(&opening.times))) } }
                        (opening.document.to_html())
                    }
                }
                @for (position, entry) in entries.iter().enumerate() {
                    article hidden[position > 0] { (article(position, entry, entries)) }
                }
                @for path in &files {
                    @if let Some(text) = sources.read(path) { (payload(&format!("source {path}"), &text)) }
                }
                @for script in SCRIPTS { script { (PreEscaped(script)) } }
            }
        }
    };
    page.into_string()
}

fn header(name: &str, opening: &Opening, entries: &[Entry<'_>]) -> Markup {
    html! {
        header {
            h1 { span.quiet { "Sunda " } (name) }
            select #compilation aria-label="Compilation" hidden[entries.is_empty()] {
                @for entry in entries { option { (entry.chosen.title()) } }
            }
            nav {
                @if !opening.document.is_empty() { button data-goes-to="#opening" { (opening.name) } }
                @for (class, label) in [("growth", "Growth"), ("calls", "Calls"), ("findings", "Allocations"), ("graph", "Graph")] {
                    button data-goes-to={ "article:not([hidden]) ." (class) } hidden[entries.is_empty()] { (label) }
                }
            }
        }
    }
}

fn article(position: usize, entry: &Entry<'_>, entries: &[Entry<'_>]) -> Markup {
    let size = |it: &Compilation| (it.osr_bci, it.sites.len(), it.nodes_final);
    let mut findings = Document::default();
    explain::findings::add(&mut findings, entry.chosen, TABLE_ROWS);
    html! {
        section.growth { (growth_section(entry.chosen, entries)) }
        section.calls {
            h2 { "Calls" }
            div.tools {
                input.filter type="search" placeholder="Find a callee or a reason" aria-label="Find a call";
                label { input.refused-only type="checkbox"; " refusals only" }
            }
            div.columns {
                div.pane { h4 { span { "Inline tree" } span.quiet { "frequency · nodes · decision" } } div.list.tree {} }
                div.pane { h4.file { "Source" } div.list.source {} }
            }
            p.detail {}
            (payload(&format!("calls {position}"), &calls(entry.chosen.compilation)))
        }
        section.findings {
            h2 { "Refusals, allocations and deoptimizations" }
            @if findings.is_empty() { p.quiet { "There were none." } } @else { (findings.to_html()) }
        }
        section.graph {
            h2 { "Graph" }
            @match entry.graphs {
                Some(compilation) => {
                    @if size(compilation) != size(entry.chosen.compilation) {
                        p.caution {
                            "The graphs come from a second run, which decided otherwise: they are of "
                            (wording::compiled(compilation)) ", with " (wording::count(compilation.nodes_final))
                            " nodes. With -Xbatch every run decides alike."
                        }
                    }
                    (graph_section(position, compilation))
                },
                None => p.quiet { "No graphs of this method were recorded. A record has those that --record-graphs=PATTERN names." },
            }
        }
    }
}

/// The compilation is drawn together with those of the same method in other runs.
fn growth_section(chosen: Chosen<'_>, entries: &[Entry<'_>]) -> Markup {
    let compilation = chosen.compilation;
    let is_overlaid = |other: &Chosen<'_>| match std::ptr::eq(other.run, chosen.run) {
        true => std::ptr::eq(other.compilation, compilation),
        false => wording::stable(&other.compilation.method) == wording::stable(&compilation.method),
    };
    let overlaid: Vec<Chosen<'_>> = entries.iter().map(|entry| entry.chosen).filter(is_overlaid).collect();
    let charts = [
        (Quantity::Charged, "Charged to the budget (dashed)"),
        (Quantity::Nodes, "Nodes live, and created (pale)"),
        (Quantity::Timeline, "Nodes live, by compile time"),
    ];
    let mut tables = Document::default();
    tables.table("Phases", growth::step_table(compilation, 0));
    tables.table("Nodes by callee", growth::callee_table(compilation).limited(TABLE_ROWS));
    tables.table("Nodes by kind", growth::kind_table(compilation));
    html! {
        div.heading {
            h2 { (chosen.title()) }
            dl.facts { @for (name, value) in explain::facts(chosen) { div { dd { (value) } dt { (name) } } } }
        }
        @if let Some(failure) = &compilation.failure { p.caution { "No code was installed: " (failure) } }
        div.charts {
            @for (quantity, caption) in charts {
                figure { figcaption { (caption) } (PreEscaped(plots::growth(&overlaid, quantity))) }
            }
        }
        p.legend {
            @for (series, other) in overlaid.iter().enumerate() {
                span { b style={ "color: " (plots::css_colour(series)) } { "━ " } (other.run.variant.label) }
            }
            span.quiet { "● end of a phase" }
            span.quiet { b.refused { "✕ " } "first refusal for want of budget" }
        }
        p.caution[growth::first_refusal(compilation).is_some()] { (growth::verdict(compilation)) }
        details {
            summary { "Phases, nodes by callee and by kind, and what is charged" }
            @for text in growth::charges(&overlaid) { p.quiet { (text) } }
            (tables.to_html())
        }
    }
}

fn graph_section(position: usize, compilation: &Compilation) -> Markup {
    let (tree, last) = (Tree::of(compilation), compilation.graphs.len().saturating_sub(1));
    let listings: HashMap<_, usize> =
        compilation.bytecode.iter().map(|it| (&it.method, &it.descriptor)).zip(0..).collect();
    let scope = |(position, site): (usize, &sunda_record::Site)| {
        let bytecode = listings.get(&(&site.callee, &site.descriptor));
        json!({ "name": wording::short(&site.callee), "parent": tree.parent(position), "bytecode": bytecode })
    };
    let code = json!({
        "phases": compilation.graphs.iter().map(|graph| &graph.phase).collect::<Vec<_>>(),
        "scopes": compilation.sites.iter().enumerate().map(scope).collect::<Vec<_>>(),
        "bytecode": compilation.bytecode,
        "cranelift": listings::cranelift(compilation),
        "assembly": listings::assembly(compilation),
    });
    html! {
        div.tools {
            label { "Phase " input.phase type="range" min="0" max=(last) value=(last); }
            output.phase-name {}
            label { "Zoom " input.zoom type="range" min="0.1" max="1.2" step="0.05" value="0.9"; }
            input.find type="search" placeholder="Node number or text, then Enter" aria-label="Find a node";
        }
        p.phases { @for graph in &compilation.graphs { button.note { (graph.phase) } } }
        p.changes {}
        div.columns {
            div.pane { h4 { "Blocks" } div.blocks tabindex="0" {} }
            div.pane { h4 { "Neighbourhood" } p.node {} div.neighbourhood {} }
        }
        div.columns {
            div.pane { h4.method { "Bytecode" } div.list.bytecode {} }
            div.pane { h4 { "Cranelift IR" } div.list.cranelift {} }
            div.pane { h4 { "x86-64" } div.list.assembly {} }
        }
        (payload(&format!("code {position}"), &code))
        @for (phase, graph) in compilation.graphs.iter().enumerate() {
            (payload(&format!("phase {position} {phase}"), &Drawn::of(graph)))
        }
    }
}

/// One phase's graph, as the page draws it.
#[derive(Serialize)]
struct Drawn<'a> {
    nodes: Vec<GraphNode>,
    blocks: &'a [GraphBlock],
    layout: Layout,
}

impl Drawn<'_> {
    fn of(graph: &GraphDump) -> Drawn<'_> {
        let node = |node: &GraphNode| GraphNode { label: wording::without_packages(&node.label), ..node.clone() };
        Drawn {
            nodes: graph.nodes.iter().map(node).collect(),
            blocks: &graph.blocks,
            layout: Layout::of(&graph.blocks),
        }
    }
}

fn calls(compilation: &Compilation) -> Value {
    let tree = Tree::of(compilation);
    let reachable = |caller: usize| -> Vec<usize> {
        tree.children[caller].iter().copied().filter(|&call| tree.sites[call].decision != Decision::Removed).collect()
    };
    let call = |(position, site): (usize, &sunda_record::Site)| {
        json!({
            "parent": tree.parent(position), "children": reachable(position), "depth": tree.depth[position],
            "line": site.line, "name": wording::short(&site.callee), "signature": site.callee.clone() + &site.descriptor,
            "file": Sources::path_of(site), "frequency": wording::frequency(site.frequency), "runs": site.frequency,
            "nodes": tree.inclusive[position], "decision": site.decision, "verdict": wording::decision(site),
            "reason": wording::reason(site), "binding": wording::binding(site, true),
        })
    };
    let allocation = |it: &sunda_record::Allocation| {
        let why = it.why.as_ref().map(|why| format!(": {}", wording::without_packages(why))).unwrap_or_default();
        let text = format!("new {} {}{why}", wording::short(&it.class), wording::fate(it.fate));
        json!({ "site": it.site, "line": it.line, "fate": it.fate, "text": text })
    };
    json!({
        "sites": compilation.sites.iter().enumerate().map(call).collect::<Vec<_>>(),
        "allocations": compilation.allocations.iter().map(allocation).collect::<Vec<_>>(),
    })
}

/// JSON, compressed and then in Base64, which no text in it can break out of.
fn payload(name: &str, value: &impl Serialize) -> Markup {
    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let json = serde_json::to_vec(value).expect("plain data has a JSON form");
    let packed = std::io::Write::write_all(&mut packer, &json).and_then(|()| packer.finish());
    let text = base64_simd::STANDARD.encode_to_string(packed.expect("a vector has room"));
    html! { script type="application/octet-stream" data-payload=(name) { (text) } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{fixtures, selection};

    fn page(label: &str, compilation: Compilation) -> String {
        let run = fixtures::run(label, compilation);
        let chosen = selection::ranked(&run, None)[0];
        let mut opening = Opening { times: vec![(label.into(), Estimate::of(&[0.0]))], ..Opening::default() };
        opening.document.title(label);
        let entries = [Entry { chosen, graphs: Some(chosen.compilation) }];
        render(label, &opening, &entries, &mut Sources::new(None, None))
    }

    #[test]
    fn names_stay_text() {
        let (markup, mut compilation) = ("</script><marquee>", fixtures::compilation());
        compilation.method = markup.into();
        compilation.sites.iter_mut().for_each(|site| (site.callee, site.reason) = (markup.into(), markup.into()));
        compilation.graphs = vec![fixtures::graph(markup, &[(None, markup)])];
        let page = page(markup, compilation);
        assert!(page.contains("&lt;marquee&gt;") && !page.contains("<marquee"));
    }

    #[test]
    fn a_record_with_wild_positions_is_still_drawn() {
        let mut compilation = fixtures::compilation();
        compilation.sites.iter_mut().for_each(|site| site.parent = Some(77));
        compilation.steps.iter_mut().for_each(|step| step.site = Some(77));
        compilation.allocations[0].site = 77;
        compilation.graphs = vec![fixtures::graph("parse", &[(Some(77), "Start")])];
        compilation.graphs[0].blocks[0].successors = vec![77, 0];
        for compilation in [compilation, Compilation::default()] {
            assert!(page("odd", compilation).contains("Inline tree"));
        }
    }
}
