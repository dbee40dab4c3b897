//! Graphs for other tools: Graphviz's DOT, and the XML of the Ideal Graph Visualizer.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::io;

use quick_xml::Writer;
use quick_xml::events::BytesText;
use sunda_record::{Compilation, GraphDump, GraphNode};

use crate::tree::Tree;
use crate::wording::{self, printable};
use crate::{Error, Result};

/// A node's inputs, each with its role.
fn inputs(node: &GraphNode) -> impl Iterator<Item = (u32, &'static str)> {
    let roles = [
        (&node.control[..], "control"),
        (node.memory.as_slice(), "memory"),
        (node.state.as_slice(), "state"),
        (&node.operands[..], "value"),
    ];
    roles.into_iter().flat_map(|(inputs, role)| inputs.iter().map(move |&input| (input, role)))
}

fn quoted(text: &str) -> String {
    // Graphviz reads entities even in plain strings.
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// The graph after the phase with that position, or the last of that name, or the last.
pub fn dot(title: &str, Compilation { graphs, .. }: &Compilation, phase: Option<&str>) -> Result<String> {
    let is_wanted = |(position, graph): &(usize, &GraphDump)| {
        phase.is_none_or(|it| it == graph.phase || it.parse() == Ok(*position))
    };
    let Some((_, graph)) = graphs.iter().enumerate().rfind(is_wanted) else {
        let phases: Vec<String> =
            (0..).zip(graphs).map(|(position, graph)| format!("{position} {}", graph.phase)).collect();
        return Err(Error::Request(format!("no such phase. There are: {}", printable(&phases.join(", ")))));
    };
    let mut text = String::new();
    write_digraph(&mut text, &format!("{title} after {}", graph.phase), graph).expect("a string has room");
    Ok(text)
}

fn write_digraph(text: &mut String, title: &str, graph: &GraphDump) -> std::fmt::Result {
    writeln!(text, "digraph {{\n  label={}; labelloc=t;\n  node [shape=box, fontname=monospace];", quoted(title))?;
    for node in &graph.nodes {
        writeln!(text, "  n{} [label={}];", node.id, quoted(&format!("{} {}", node.id, node.label)))?;
    }
    for (position, block) in graph.blocks.iter().enumerate() {
        let nodes: String = block.nodes.iter().map(|node| format!(" n{node};")).collect();
        writeln!(text, "  subgraph cluster_{position} {{ label=\"block {position}\"; color=gray;{nodes} }}")?;
    }
    for node in &graph.nodes {
        for (input, role) in inputs(node) {
            let style = match role {
                "control" => " [color=red, penwidth=2]",
                "memory" => " [color=blue]",
                "state" => " [color=gray, style=dashed]",
                _ => "",
            };
            writeln!(text, "  n{input} -> n{}{style};", node.id)?;
        }
    }
    writeln!(text, "}}")
}

/// For each phase, a number for each node that its copies in later phases keep. Every phase numbers its nodes afresh,
/// and the visualizer compares graphs by number.
fn lasting_numbers(graphs: &[GraphDump]) -> Vec<HashMap<u32, usize>> {
    let (mut phases, mut fresh) = (Vec::<HashMap<u32, usize>>::new(), 0..);
    for graph in graphs {
        let mut unclaimed = phases.last().cloned().unwrap_or_default();
        let inherited = |node: &GraphNode| {
            let number = node.previous.and_then(|previous| unclaimed.remove(&previous)).or_else(|| fresh.next());
            (node.id, number.unwrap_or_default())
        };
        phases.push(graph.nodes.iter().map(inherited).collect());
    }
    phases
}

type Xml = Writer<Vec<u8>>;

fn element(
    xml: &mut Xml,
    name: &str,
    attributes: &[(&str, &str)],
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    xml.create_element(name).with_attributes(attributes.iter().copied()).write_inner_content(content).map(drop)
}

fn empty(xml: &mut Xml, name: &str, attributes: &[(&str, &str)]) -> io::Result<()> {
    xml.create_element(name).with_attributes(attributes.iter().copied()).write_empty().map(drop)
}

fn properties(xml: &mut Xml, properties: &[(&str, &str)]) -> io::Result<()> {
    element(xml, "properties", &[], |xml| {
        properties.iter().try_for_each(|(name, value)| {
            xml.create_element("p")
                .with_attribute(("name", *name))
                .write_text_content(BytesText::new(&printable(value)))
                .map(drop)
        })
    })
}

/// A group for each compilation, with a graph for each phase.
pub fn igv(compilations: &[(String, &Compilation)]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 0);
    element(&mut xml, "graphDocument", &[], |xml| {
        compilations.iter().try_for_each(|(title, compilation)| {
            element(xml, "group", &[], |xml| {
                properties(xml, &[("name", title)])?;
                let (tree, numbers) = (Tree::of(compilation), lasting_numbers(&compilation.graphs));
                compilation.graphs.iter().zip(&numbers).try_for_each(|(graph, numbers)| {
                    element(xml, "graph", &[("name", &printable(&graph.phase))], |xml| {
                        write_graph(xml, graph, numbers, &tree)
                    })
                })
            })
        })
    })?;
    Ok(xml.into_inner())
}

fn write_graph(xml: &mut Xml, graph: &GraphDump, numbers: &HashMap<u32, usize>, tree: &Tree<'_>) -> io::Result<()> {
    let number = |node: u32| numbers.get(&node).map(usize::to_string);
    element(xml, "nodes", &[], |xml| {
        graph.nodes.iter().try_for_each(|node| {
            let category = match (node.control.is_empty(), &node.value_type) {
                _ if node.memory.is_some() => "memory",
                (_, Some(_)) => "data",
                (false, None) => "control",
                (true, None) => "other",
            };
            let described = [
                ("name", &*node.kind),
                ("idx", &node.id.to_string()),
                ("dump_spec", &node.label),
                ("type", node.value_type.as_deref().unwrap_or("void")),
                ("category", category),
                ("jvms", &wording::place(tree.method(node.site), None, node.bci)),
                ("bci", &node.bci.to_string()),
            ];
            element(xml, "node", &[("id", &number(node.id).unwrap_or_default())], |xml| properties(xml, &described))
        })
    })?;
    element(xml, "edges", &[], |xml| {
        for node in &graph.nodes {
            for (index, (input, role)) in inputs(node).enumerate() {
                if let Some((from, to)) = number(input).zip(number(node.id)) {
                    empty(xml, "edge", &[("from", &from), ("to", &to), ("index", &index.to_string()), ("type", role)])?;
                }
            }
        }
        Ok(())
    })?;
    element(xml, "controlFlow", &[], |xml| {
        graph.blocks.iter().enumerate().try_for_each(|(position, block)| {
            element(xml, "block", &[("name", &position.to_string())], |xml| {
                element(xml, "successors", &[], |xml| {
                    block.successors.iter().try_for_each(|next| empty(xml, "successor", &[("name", &next.to_string())]))
                })?;
                let mut members = block.nodes.iter().filter_map(|&node| number(node));
                element(xml, "nodes", &[], |xml| members.try_for_each(|id| empty(xml, "node", &[("id", &id)])))
            })
        })
    })
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::fixtures::{self, graph};

    fn two_phases() -> Compilation {
        let parsed = graph("parse", &[(None, "Start"), (None, "Dead"), (None, "Return")]);
        let lowered = graph("lower", &[(Some(0), "Start"), (None, "New \"<a>&\\N\u{1}"), (Some(2), "Return")]);
        Compilation { graphs: vec![parsed, lowered], ..fixtures::compilation() }
    }

    #[test]
    fn dot_keeps_labels_as_text() {
        let compilation = two_phases();
        let dot = |phase| dot("A::b", &compilation, phase);
        expect![[r#"
            digraph {
              label="A::b after lower"; labelloc=t;
              node [shape=box, fontname=monospace];
              n0 [label="0 Start"];
              n1 [label="1 New \"<a>&amp;\\N�"];
              n2 [label="2 Return"];
              subgraph cluster_0 { label="block 0"; color=gray; n0; n1; n2; }
              n0 -> n1;
              n1 -> n2;
            }
        "#]]
        .assert_eq(&dot(None).unwrap());
        assert_eq!(dot(Some("0")).unwrap(), dot(Some("parse")).unwrap());
        assert!(dot(Some("peel")).unwrap_err().to_string().ends_with("0 parse, 1 lower"));
    }

    #[test]
    fn a_node_keeps_its_number_from_phase_to_phase() {
        assert_eq!(lasting_numbers(&two_phases().graphs)[1], HashMap::from([(0, 0), (1, 3), (2, 2)]));
    }

    #[test]
    fn xml_keeps_labels_as_text() {
        let text = String::from_utf8(igv(&[("A::b".into(), &two_phases())]).unwrap()).unwrap();
        assert!(text.contains("<p name=\"dump_spec\">New &quot;&lt;a&gt;&amp;\\N\u{fffd}</p>"), "{text}");
        assert!(text.contains(r#"<edge from="3" to="2" index="0" type="value"/>"#), "{text}");
    }
}
