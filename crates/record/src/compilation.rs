//! What the optimizer did with one method.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bytecode, CodeSpan, GraphDump};

/// One run of the optimizer. The runtime fills in `id`, `code_bytes`, `heat` and the generated code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compilation {
    pub id: u32,
    pub method: String,
    /// Whether it was entered by on-stack replacement, and then at which bytecode index.
    pub osr: bool,
    pub osr_bci: Option<u32>,
    /// The time taken, code generation included.
    pub compile_ns: u64,
    pub code_bytes: u64,
    /// The nodes that parsing made, whether or not they lasted, and those that other phases grew the graph by.
    pub nodes_created: u64,
    pub nodes_peak: u64,
    pub nodes_final: u64,
    /// How many of the run's [`samples`](crate::Record::samples) fell in its code. An [`Encoder`](crate::Encoder) writes it.
    #[serde(skip_serializing)]
    pub heat: u64,
    /// The inlining policy, and the count of nodes at which it stops.
    pub policy: String,
    pub node_budget: Option<u64>,
    /// Why no code was installed, if none was.
    pub failure: Option<String>,
    /// The inline tree. The first is the method itself, and each comes after its parent.
    pub sites: Vec<Site>,
    pub allocations: Vec<Allocation>,
    /// Each inline and each phase, in order.
    pub steps: Vec<Step>,
    pub kinds: Vec<KindCount>,
    /// The graph after each phase, if graphs were asked for.
    pub graphs: Vec<GraphDump>,
    /// With the graphs: the bytecode of each method that made nodes.
    pub bytecode: Vec<Bytecode>,
    /// With the graphs: Cranelift's IR, where `@` and a hexadecimal number name an instruction's node in the last graph.
    pub cranelift_ir: Option<String>,
    pub machine_code: Option<Vec<u8>>,
    pub code_spans: Vec<CodeSpan>,
}

impl Compilation {
    /// The position of the site that makes a call. A record may come from anywhere, so a parent that does not come
    /// before its child stands for the root, which is its own caller.
    pub fn caller_of(&self, site: usize) -> usize {
        self.sites[site].parent.map(|parent| parent as usize).filter(|&parent| parent < site).unwrap_or(0)
    }

    /// For each site, the positions of the calls that its callee makes, in bytecode order.
    pub fn calls_by_caller(&self) -> Vec<Vec<usize>> {
        let mut calls = vec![Vec::new(); self.sites.len()];
        (1..self.sites.len()).for_each(|site| calls[self.caller_of(site)].push(site));
        calls.iter_mut().for_each(|calls| calls.sort_by_key(|&call| self.sites[call].bci));
        calls
    }
}

/// A call site and one of its targets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Site {
    /// The position in [`Compilation::sites`] of the method that makes the call.
    pub parent: Option<u32>,
    /// Where the call is in its parent.
    pub bci: u32,
    pub line: Option<u16>,
    pub callee: String,
    pub descriptor: String,
    /// The name of the callee's source file.
    pub source_file: Option<String>,
    pub bytecode_size: u32,
    /// How often the call runs for each entry to the compiled method.
    pub frequency: f32,
    pub binding: Binding,
    /// What the profile saw, commonest first.
    pub receivers: Vec<Receiver>,
    /// Whether an annotation or a compile command asked for the callee to be inlined.
    pub forced: bool,
    pub decision: Decision,
    pub reason: String,
    pub measure: Option<Measure>,
    /// The nodes that the callee's own bytecode made, and how many of them the finished graph holds.
    pub nodes_added: u32,
    pub nodes_surviving: u32,
}

/// How a call's target was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binding {
    /// The instruction can have only one target.
    #[default]
    Direct,
    /// The receiver's exact class is known.
    ExactType,
    /// No loaded class overrides the method.
    Hierarchy,
    /// A test of the receiver's class comes first.
    Guarded,
    /// The method handle is a constant.
    Handle,
    /// The target is selected at run time.
    Virtual,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Inlined,
    /// The optimizer knows the method, and made its own nodes for it.
    Intrinsic,
    #[default]
    Refused,
    /// The call turned out to be unreachable.
    Removed,
}

/// A class that a site saw, and its share of the receivers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receiver {
    pub class: String,
    pub share: f32,
}

/// The number behind a decision, and the limit that it was held against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    pub value: f64,
    pub limit: f64,
    /// The option that sets the limit.
    pub option: String,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = |number: f64| if number.fract() == 0.0 || number >= 100.0 { 0 } else { 4 };
        write!(f, "{:.*}, {} {:.*}", digits(self.value), self.value, self.option, digits(self.limit), self.limit)
    }
}

/// One allocating instruction of the method or of an inlined callee.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocation {
    /// The position in [`Compilation::sites`] of the method that allocates.
    pub site: u32,
    pub bci: u32,
    pub line: Option<u16>,
    pub class: String,
    /// How often the instruction runs for each entry to the compiled method, and how often the object is still made.
    pub frequency: f32,
    pub remaining: f32,
    pub fate: Fate,
    /// Why it was not removed.
    pub why: Option<String>,
}

/// What escape analysis made of an allocation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Removed,
    /// It happens only on the rarer paths where the object escapes.
    Sunk,
    #[default]
    Kept,
}

/// The size of the graph after one inline or one phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The phase that had finished, or that the inline or refusal was part of.
    pub phase: String,
    /// For an inline or a refusal, its position in [`Compilation::sites`].
    pub site: Option<u32>,
    /// The step is a refusal for want of budget.
    pub over_budget: bool,
    pub nodes_created: u64,
    pub nodes_live: u64,
    /// The count that the policy holds against [`Compilation::node_budget`].
    pub budget_spent: u64,
    /// The time since the compilation began.
    pub elapsed_ns: u64,
}

/// How many nodes had one operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KindCount {
    pub kind: String,
    /// When the graph was at its largest, and when it was finished.
    pub peak: u32,
    pub surviving: u32,
}
