// The inline tree, beside the source of the selected call.
"use strict";

/** The tree opens level by level for as long as it stays within this many rows. */
const OPENING_ROWS = 60;
const REFUSAL_INTEREST = 8;

class CallsView {
  /**
   * @param {HTMLElement} section
   * @param {Calls} calls
   */
  constructor(section, calls) {
    this.section = section;
    this.sites = calls.sites;
    this.allocations = calls.allocations;
    this.tree = new List(part(section, ".tree"));
    this.source = new List(part(section, ".source"));
    this.filter = field(section, ".filter");
    this.refusedOnly = field(section, ".refused-only");
    this.selected = 0;
    /** The sites that have rows, in order. @type {number[]} */
    this.shown = [];
    /** @type {Set<number>} */
    this.open = new Set();
    for (const input of [this.filter, this.refusedOnly]) input.addEventListener("input", () => this.search());
    this.tree.viewport.addEventListener("keydown", (event) => this.move(event));
  }

  async start() {
    if (this.sites.length === 0) return this.tree.showMessage("The optimizer gave up before it decided anything.");
    let rows = 1;
    for (let level = [0]; level.length > 0; ) {
      const next = level.flatMap((site) => this.sites[site].children);
      rows += next.length;
      if (rows > OPENING_ROWS && level[0] !== 0) break;
      level.forEach((site) => this.open.add(site));
      level = next;
    }
    // The call that a reader most likely came for: the busiest, and of those that are about as busy, a refusal.
    const interest = (/** @type {number} */ position) => {
      const { runs, decision, depth } = this.sites[position];
      return position === 0 || decision === "removed" ? 0 : (runs * (decision === "refused" ? REFUSAL_INTEREST : 1)) / depth;
    };
    await this.select([...this.sites.keys()].reduce((best, site) => (interest(site) > interest(best) ? site : best)));
  }

  /** The sites that the filters let through and the sites above them, or null if no filter is set. */
  matching() {
    const text = this.filter.value.toLowerCase();
    if (!text && !this.refusedOnly.checked) return null;
    const matching = new Set([0]);
    this.sites.forEach((site, position) => {
      if (this.refusedOnly.checked && site.decision !== "refused") return;
      if (!`${site.signature} ${site.reason}`.toLowerCase().includes(text)) return;
      for (let above = position; !matching.has(above); above = this.sites[above].parent) matching.add(above);
    });
    return matching;
  }

  search() {
    this.matching()?.forEach((site) => this.open.add(site));
    this.drawTree();
  }

  drawTree() {
    const matching = this.matching();
    this.shown = [];
    const pending = [0];
    for (let site = pending.pop(); site !== undefined; site = pending.pop()) {
      this.shown.push(site);
      const children = this.open.has(site) ? this.sites[site].children : [];
      pending.push(...children.filter((child) => matching?.has(child) ?? true).reverse());
    }
    this.tree.show(this.shown.length, (row) => this.treeRow(this.shown[row]));
  }

  /** @param {number} position */
  treeRow(position) {
    const site = this.sites[position];
    const arrow = site.children.length === 0 ? "" : this.open.has(position) ? "▾" : "▸";
    const toggle = make("span", "toggle", arrow);
    toggle.style.marginLeft = `${site.depth * 12}px`;
    toggle.onclick = () => this.open.delete(position) || this.open.add(position);
    const row = make(
      "div",
      position === this.selected ? "row selected" : "row",
      make("span", "gutter", String(site.line ?? "")),
      toggle,
      make("span", "name", site.name),
      make("span", "figure", site.frequency),
      make("span", "figure", site.decision === "inlined" ? site.nodes.toLocaleString("en") : ""),
      make("span", `verdict ${site.decision}`, site.decision === "refused" ? site.reason : site.verdict),
    );
    row.title = `${site.signature}\n${site.reason}`;
    row.onclick = () => this.select(position);
    return row;
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const row = this.shown.indexOf(this.selected);
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    if (event.key === "ArrowRight") this.open.add(this.selected);
    if (event.key === "ArrowLeft") this.open.delete(this.selected);
    const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
    void this.select(this.shown[row + step] ?? this.selected);
  }

  /** @param {number} position */
  async select(position) {
    const site = this.sites[position];
    this.selected = position;
    for (let above = position; above !== 0; above = this.sites[above].parent) this.open.add(this.sites[above].parent);
    this.drawTree();
    this.tree.reveal(this.shown.indexOf(position));
    const verdict = make("b", site.decision, ` ${site.verdict}: `);
    const binding = site.binding && ` [${site.binding}]`;
    part(this.section, ".detail").replaceChildren(make("code", "", site.signature), verdict, site.reason, binding);

    const caller = this.sites[site.parent];
    const text = /** @type {string | null} */ (await payload(`source ${caller.file}`));
    if (this.selected !== position) return;
    part(this.section, ".file").textContent = caller.file ?? caller.name;
    if (text === null) return this.source.showMessage("No source was found. --source-path says where to look.");
    const notes = this.notesIn(site.parent);
    // A line's notes take a row of their own beneath it.
    const rows = text.split(/\r\n|\r|\n/).flatMap((code, index) => {
      const [line, indent, beneath] = [index + 1, code.slice(0, code.search(/\S|$/)), notes.get(index + 1)];
      return [{ line, gutter: String(line), content: [code] }, ...(beneath ? [{ line, gutter: "", content: [indent, ...beneath] }] : [])];
    });
    this.source.show(rows.length, (row) => {
      const { line, gutter, content } = rows[row];
      return make("div", line === site.line ? "row selected" : "row", make("span", "gutter", gutter), ...content);
    });
    this.source.reveal(rows.findLastIndex(({ line }) => line === site.line));
  }

  /**
   * What became of the calls and allocations of one inlined method, by line.
   * @param {number} scope
   */
  notesIn(scope) {
    /** @type {Map<number | null, HTMLElement[]>} */
    const notes = new Map();
    for (const position of this.sites[scope].children) {
      const site = this.sites[position];
      const note = make("button", `note ${site.decision}`, site.name.split("::").pop() ?? "");
      note.classList.toggle("chosen", position === this.selected);
      note.title = `${site.verdict}: ${site.reason}`;
      note.onclick = () => this.select(position);
      addTo(notes, site.line, note);
    }
    for (const allocation of this.allocations.filter((allocation) => allocation.site === scope)) {
      addTo(notes, allocation.line, make("span", `note allocation-${allocation.fate}`, allocation.text));
    }
    return notes;
  }
}
