// The graph at each phase: what changed, and where a node came from and went.
"use strict";

/** How many kinds of node each part of the summary of changes names. */
const NAMED_KINDS = 5;

/**
 * A node's inputs, each with its role.
 * @param {GraphNode} node
 * @returns {[number, string][]}
 */
function inputsOf(node) {
  /** @type {(role: string, inputs: (number | null)[]) => [number, string][]} */
  const as = (role, inputs) => inputs.flatMap((input) => (input === null ? [] : [[input, role]]));
  return [as("value", node.operands), as("control", node.control), as("memory", [node.memory]), as("state", [node.state])].flat();
}

/** One phase's graph, indexed, and compared with the phase before. */
class Phase {
  /**
   * @param {DrawnGraph} graph
   * @param {DrawnGraph | null} before
   */
  constructor(graph, before) {
    this.blocks = graph.blocks;
    this.layout = graph.layout;
    this.nodes = new Map(graph.nodes.map((node) => [node.id, node]));
    /** The block and row of each node that has them: constants and states do not. @type {Map<number, number[]>} */
    this.places = new Map();
    graph.blocks.forEach(({ nodes }, block) => nodes.forEach((id, row) => this.places.set(id, [block, row])));
    /** @type {Map<number, [number, string][]>} */
    this.uses = new Map();
    for (const node of graph.nodes) inputsOf(node).forEach(([input, role]) => addTo(this.uses, input, [node.id, role]));

    const earlier = new Map(before?.nodes.map((node) => [node.id, node]));
    /** What each node of the phase before became. @type {Map<number | null, number>} */
    this.copies = new Map(graph.nodes.map((node) => [node.previous, node.id]));
    this.removed = [...earlier.values()].filter((node) => !this.copies.has(node.id));
    /** @type {Map<number, "added" | "changed">} */
    this.changes = new Map();
    for (const node of before ? graph.nodes : []) {
      const original = earlier.get(node.previous ?? -1);
      if (original?.kind !== node.kind) this.changes.set(node.id, original ? "changed" : "added");
    }
  }

  /** @param {number} id */
  name(id) {
    return `${id} ${this.nodes.get(id)?.label ?? "?"}`;
  }

  /**
   * A node with its operands. Those that are in no block are spelled out, since they have no row of their own.
   * @param {number} id
   */
  describe(id) {
    const operand = (/** @type {number} */ input) => (this.places.has(input) ? input : `(${this.nodes.get(input)?.label})`);
    return `${this.name(id)}  ${this.nodes.get(id)?.operands.map(operand).join(" ")}`;
  }

  /**
   * @param {number | null} id
   * @returns {Rectangle | undefined}
   */
  rowOf(id) {
    const [block, row] = this.places.get(id ?? -1) ?? [];
    const box = this.layout.blocks[block];
    return box && { ...box, y: box.y + (row + 1) * BLOCK_ROW, height: BLOCK_ROW };
  }

  /** The first node that computes something in the busiest block. */
  hottest() {
    const busiest = this.blocks.reduce((best, block) => (block.frequency * block.nodes.length > best.frequency * best.nodes.length ? block : best), this.blocks[0]);
    return busiest?.nodes.find((id) => this.nodes.get(id)?.value_type && this.nodes.get(id)?.kind !== "Phi") ?? busiest?.nodes[0] ?? null;
  }
}

class GraphView {
  /**
   * @param {HTMLElement} section
   * @param {number} entry the compilation's position in the report
   * @param {Code} code
   */
  constructor(section, entry, code) {
    this.section = section;
    this.entry = entry;
    this.code = code;
    this.last = code.phases.length - 1;
    this.position = this.last;
    /** @type {number | null} */
    this.selected = null;
    /** Counts requests, so that a slow one does not overwrite a later one. */
    this.requests = 0;
    /** @type {Map<number, Promise<Phase>>} */
    this.phases = new Map();
    this.slider = field(section, ".phase");
    this.zoom = field(section, ".zoom");
    this.blocks = new BlockView(part(section, ".blocks"), (node) => void this.show(this.position, node));
    this.bytecode = new List(part(section, ".bytecode"));
    this.generated = [new List(part(section, ".cranelift")), new List(part(section, ".assembly"))];
    /** The nodes that each of those has lines for. */
    this.coded = [code.cranelift, code.assembly].map((lines) => new Set(lines.map(([node]) => node)));
    this.slider.addEventListener("input", () => void this.slide(Number(this.slider.value)));
    this.stops = [...part(section, ".phases").children];
    this.stops.forEach((stop, position) => stop.addEventListener("click", () => void this.slide(position)));
    this.zoom.addEventListener("input", () => void this.show(this.position, this.selected));
    const search = field(section, ".find");
    search.addEventListener("keydown", (event) => void (event.key === "Enter" && this.find(search.value.trim())));
  }

  async start() {
    await this.show(this.last, (await this.phase(this.last)).hottest());
  }

  /** @param {number} position */
  phase(position) {
    const graph = async (/** @type {number} */ at) => /** @type {DrawnGraph} */ (await payload(`phase ${this.entry} ${at}`));
    const index = async () => new Phase(await graph(position), position > 0 ? await graph(position - 1) : null);
    const phase = this.phases.get(position) ?? index();
    this.phases.set(position, phase);
    return phase;
  }

  /**
   * What a node of one phase is in another, if it exists there.
   * @param {number | null} node
   * @param {number} from
   * @param {number} to
   */
  async follow(node, from, to) {
    for (let at = from; at < to && node !== null; at++) node = (await this.phase(at + 1)).copies.get(node) ?? null;
    for (let at = from; at > to && node !== null; at--) node = (await this.phase(at)).nodes.get(node)?.previous ?? null;
    return node;
  }

  /** @param {number} position */
  async slide(position) {
    const request = ++this.requests;
    const node = (await this.follow(this.selected, this.position, position)) ?? (await this.phase(position)).hottest();
    if (request === this.requests) await this.show(position, node);
  }

  /**
   * Selects the node with that number, or else the next whose label holds the text.
   * @param {string} text
   */
  async find(text) {
    const nodes = [...(await this.phase(this.position)).nodes.values()];
    const numbered = nodes.filter((node) => String(node.id) === text);
    const labelled = nodes.filter((node) => node.label.toLowerCase().includes(text.toLowerCase()));
    await this.showNext(this.position, numbered.length > 0 ? numbered : labelled);
  }

  /**
   * Selects the first of some nodes, or the one after that which is selected.
   * @param {number} position
   * @param {GraphNode[]} nodes
   */
  showNext(position, nodes) {
    const current = position === this.position ? nodes.findIndex((node) => node.id === this.selected) : -1;
    return this.show(position, nodes[(current + 1) % nodes.length]?.id ?? null);
  }

  /**
   * @param {number} position
   * @param {number | null} selected
   */
  async show(position, selected) {
    const request = ++this.requests;
    const [phase, final] = [await this.phase(position), await this.follow(selected, position, this.last)];
    const last = await this.phase(this.last);
    if (request !== this.requests) return;
    [this.position, this.selected, this.slider.value] = [position, selected, String(position)];
    const size = `${phase.places.size.toLocaleString("en")} scheduled nodes in ${phase.blocks.length.toLocaleString("en")} blocks`;
    part(this.section, ".phase-name").textContent = `${position} of ${this.last}, after ${this.code.phases[position]}: ${size}`;
    this.stops.forEach((stop, at) => stop.classList.toggle("chosen", at === position));
    part(this.section, ".changes").replaceChildren(...(position > 0 ? this.summarize(phase) : ["The first graph."]));
    this.blocks.show(phase, selected, Number(this.zoom.value));

    const node = phase.nodes.get(selected ?? -1);
    const picture = node ? neighbourhood(phase, node, (id) => void this.show(position, id)) : [];
    part(this.section, ".neighbourhood").replaceChildren(...picture);
    part(this.section, "p.node").replaceChildren(...(node ? this.introduce(node, final) : ["No node is selected."]));
    this.showBytecode(phase, node);
    const users = (last.uses.get(final ?? -1) ?? []).map(([user]) => user);
    [this.code.cranelift, this.code.assembly].forEach((lines, index) => {
      // A comparison or an address has no code of its own when it is part of its user's.
      this.showGenerated(this.generated[index], lines, [final, ...users].find((node) => this.coded[index].has(node)) ?? null);
    });
  }

  /**
   * The kinds of node that a phase added, changed and removed. Each is a button that steps through them.
   * @param {Phase} phase
   */
  summarize(phase) {
    const marked = (/** @type {string} */ change) => [...phase.nodes.values()].filter(({ id }) => phase.changes.get(id) === change);
    const changes = Object.entries({ added: marked("added"), changed: marked("changed"), removed: phase.removed });
    return changes.map(([change, nodes]) => {
      /** @type {Map<string, GraphNode[]>} */
      const kinds = new Map();
      nodes.forEach((node) => addTo(kinds, node.kind, node));
      const commonest = [...kinds].sort(([, first], [, second]) => second.length - first.length).slice(0, NAMED_KINDS);
      const buttons = commonest.map(([kind, members]) => {
        const button = make("button", `note change-${change}`, `${members.length} ${kind}`);
        button.onclick = () => this.showNext(change === "removed" ? this.position - 1 : this.position, members);
        return button;
      });
      return make("span", "", make("b", "", `${nodes.length.toLocaleString("en")} ${change}`), ...buttons);
    });
  }

  /**
   * @param {GraphNode} node
   * @param {number | null} final what it is in the last phase
   */
  introduce(node, final) {
    const callers = [];
    for (let site = node.site; this.code.scopes[site]; site = site === 0 ? -1 : this.code.scopes[site].parent) {
      callers.push(this.code.scopes[site].name);
    }
    const origin = `From bytecode ${node.bci} of ${callers.join(" ← ")}.${final === null ? " A later phase removes it." : ""}`;
    const type = node.value_type ? ` : ${node.value_type}` : "";
    return [make("code", "", `${node.id} ${node.label}${type}`), make("br", ""), make("span", "quiet", origin)];
  }

  /**
   * @param {Phase} phase
   * @param {GraphNode | undefined} node
   */
  showBytecode(phase, node) {
    const site = node?.site ?? 0;
    const scope = this.code.scopes[site];
    const instructions = this.code.bytecode[scope?.bytecode ?? -1]?.instructions ?? [];
    part(this.section, ".method").textContent = `Bytecode of ${scope?.name ?? "?"}`;
    this.bytecode.show(instructions.length, (index) => {
      const { bci, line, text } = instructions[index];
      const row = make("div", bci === node?.bci ? "row selected" : "row", make("span", "gutter", String(bci)), text);
      const made = () => [...phase.nodes.values()].filter((it) => it.site === site && it.bci === bci && phase.places.has(it.id));
      row.title = line === null ? "" : `line ${line}`;
      row.onclick = () => made().length > 0 && this.showNext(this.position, made());
      return row;
    });
    this.bytecode.reveal(instructions.findIndex(({ bci }) => bci === node?.bci));
  }

  /**
   * @param {List} list
   * @param {CodeLine[]} lines
   * @param {number | null} final
   */
  showGenerated(list, lines, final) {
    if (lines.length === 0) return list.showMessage("No code was generated.");
    const isSelected = (/** @type {CodeLine} */ [node]) => node !== null && node === final;
    list.show(lines.length, (index) => {
      const [node, text] = lines[index];
      const row = make("div", isSelected(lines[index]) ? "row selected" : "row", make("span", "gutter", String(node ?? "")), text);
      row.onclick = () => node !== null && this.show(this.last, node);
      return row;
    });
    list.reveal(lines.findIndex(isSelected));
  }
}
