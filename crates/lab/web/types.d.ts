// The payloads that src/report/mod.rs writes. Fields with underscores are the record's own.

interface CallSite {
  /** The root is its own parent. */
  parent: number;
  children: number[];
  depth: number;
  line: number | null;
  name: string;
  signature: string;
  /** The callee's source. Its payload is missing if the file was not found. */
  file: string | null;
  frequency: string;
  runs: number;
  nodes: number;
  decision: "inlined" | "intrinsic" | "refused" | "removed";
  verdict: string;
  reason: string;
  binding: string;
}

interface Calls {
  sites: CallSite[];
  allocations: { site: number; line: number | null; fate: "removed" | "sunk" | "kept"; text: string }[];
}

interface GraphNode {
  id: number;
  previous: number | null;
  kind: string;
  label: string;
  value_type: string | null;
  control: number[];
  memory: number | null;
  state: number | null;
  operands: number[];
  site: number;
  bci: number;
}

interface Rectangle {
  x: number;
  y: number;
  width: number;
  height: number;
}

interface DrawnGraph {
  nodes: GraphNode[];
  blocks: { nodes: number[]; successors: number[]; frequency: number; cold: boolean }[];
  layout: {
    blocks: Rectangle[];
    edges: { from: number; to: number; points: [number, number][] }[];
    width: number;
    height: number;
  };
}

/** A line of generated code, after the node of the last phase that it was generated for. */
type CodeLine = [number | null, string];

interface Code {
  phases: string[];
  scopes: { name: string; parent: number; bytecode: number | null }[];
  bytecode: { instructions: { bci: number; line: number | null; text: string }[] }[];
  cranelift: CodeLine[];
  assembly: CodeLine[];
}
