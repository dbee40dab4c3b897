//! A graph as it stood after one phase.

use serde::{Deserialize, Serialize};

/// The live nodes and their blocks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphDump {
    pub phase: String,
    pub nodes: Vec<GraphNode>,
    pub blocks: Vec<GraphBlock>,
}

/// One node. Every phase numbers its nodes afresh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphNode {
    pub id: u32,
    /// The node of the phase before that this one is a copy of.
    pub previous: Option<u32>,
    /// The name of the operation, and the operation with its constant parts.
    pub kind: String,
    pub label: String,
    /// What is known of the value.
    pub value_type: Option<String>,
    pub control: Vec<u32>,
    pub memory: Option<u32>,
    pub state: Option<u32>,
    pub operands: Vec<u32>,
    /// The position in [`Compilation::sites`](crate::Compilation::sites) of the method that it was made for.
    pub site: u32,
    pub bci: u32,
}

/// One block. Blocks are named by their positions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GraphBlock {
    pub nodes: Vec<u32>,
    pub successors: Vec<u32>,
    pub frequency: f32,
    pub cold: bool,
}

/// The instructions of one method, named as a [`Site`](crate::Site) names its callee.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bytecode {
    pub method: String,
    pub descriptor: String,
    pub instructions: Vec<BytecodeLine>,
}

/// One instruction as text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BytecodeLine {
    pub bci: u32,
    pub line: Option<u16>,
    pub text: String,
}

/// The bytes of machine code that were generated for a node of the last graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CodeSpan {
    pub start: u32,
    pub end: u32,
    pub node: u32,
}
