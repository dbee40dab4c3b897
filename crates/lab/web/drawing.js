// The two pictures of a graph: its blocks, and the neighbourhood of one node.
"use strict";

/** The height of a block's row, in pixels, as in layout.rs. */
const BLOCK_ROW = 16;
const LETTER_WIDTH = 6.7;
/** Below this zoom no text could be read, so none is drawn. */
const LEAST_READABLE_ZOOM = 0.45;
/** The most inputs, and the most uses, that a neighbourhood shows. */
const MOST_NEIGHBOURS = 11;

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * A box with as much of a text as fits.
 * @param {Rectangle} box
 * @param {string} className
 * @param {string} text
 */
function labelled(box, className, text) {
  const room = Math.floor((box.width - 8) / LETTER_WIDTH);
  const fitted = text.length > room ? `${text.slice(0, room - 1)}…` : text;
  const label = shape("text", { x: box.x + 4, y: box.y + box.height / 2 + 4 }, fitted);
  return shape("g", { class: className }, shape("title", {}, text), shape("rect", { ...box }), label);
}

/**
 * A line through points, with a head at the last.
 * @param {[number, number][]} points
 * @param {string} className
 */
function arrow(points, className) {
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const degrees = (Math.atan2(y - fromY, x - fromX) * 180) / Math.PI;
  const head = shape("path", { d: "M0 0L-7 -3.5V3.5Z", transform: `translate(${x} ${y}) rotate(${degrees})` });
  return shape("g", { class: `edge ${className}` }, shape("polyline", { points: points.join(" ") }), head);
}

/** The blocks of one phase. Only what is in view is drawn, so a graph of any size scrolls alike. */
class BlockView {
  /**
   * @param {HTMLElement} viewport
   * @param {(node: number) => void} onSelect
   */
  constructor(viewport, onSelect) {
    this.viewport = viewport;
    this.onSelect = onSelect;
    this.canvas = shape("svg", {});
    this.extent = make("div", "extent", this.canvas);
    this.zoom = 1;
    /** @type {Phase | null} */
    this.phase = null;
    /** @type {number | null} */
    this.selected = null;
    viewport.append(this.extent);
    viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(viewport);
  }

  /**
   * @param {Phase} phase
   * @param {number | null} selected
   * @param {number} zoom
   */
  show(phase, selected, zoom) {
    const hasMoved = phase !== this.phase || zoom !== this.zoom;
    [this.phase, this.selected, this.zoom] = [phase, selected, zoom];
    this.extent.style.width = `${phase.layout.width * zoom}px`;
    this.extent.style.height = `${phase.layout.height * zoom}px`;
    const row = phase.rowOf(selected) ?? (hasMoved ? phase.layout.blocks[0] : undefined);
    if (row && (hasMoved || !this.isInView(row))) {
      const { clientWidth, clientHeight } = this.viewport;
      this.viewport.scrollTo((row.x + row.width / 2) * zoom - clientWidth / 2, row.y * zoom - clientHeight / 2);
    }
    this.draw();
  }

  /** @returns {Rectangle} */
  view() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.viewport;
    const [x, y, width, height] = [scrollLeft, scrollTop, clientWidth, clientHeight].map((size) => size / this.zoom);
    return { x, y, width, height };
  }

  /**
   * @param {Rectangle} box
   * @param {Rectangle} view
   */
  isInView(box, view = this.view()) {
    const meetsAcross = box.x < view.x + view.width && view.x < box.x + box.width;
    return meetsAcross && box.y < view.y + view.height && view.y < box.y + box.height;
  }

  draw() {
    const [phase, view] = [this.phase, this.view()];
    if (!phase) return;
    this.canvas.setAttribute("viewBox", `${view.x} ${view.y} ${view.width} ${view.height}`);
    this.canvas.setAttribute("width", String(this.viewport.clientWidth));
    this.canvas.setAttribute("height", String(this.viewport.clientHeight));
    const crossesView = (/** @type {[number, number][]} */ points) =>
      points.some(([, y]) => y >= view.y) && points.some(([, y]) => y <= view.y + view.height);
    const edges = phase.layout.edges.filter(({ points }) => points.length > 1 && crossesView(points));
    this.canvas.replaceChildren(
      ...edges.map(({ from, to, points }) => arrow(points, to <= from ? "back" : phase.blocks[to].cold ? "cold" : "")),
      ...phase.layout.blocks.flatMap((box, block) => (this.isInView(box, view) ? this.block(phase, block, view) : [])),
    );
  }

  /**
   * @param {Phase} phase
   * @param {number} position
   * @param {Rectangle} view
   */
  block(phase, position, view) {
    const [{ nodes, successors, frequency, cold }, box] = [phase.blocks[position], phase.layout.blocks[position]];
    const holdsSelected = this.selected !== null && phase.places.get(this.selected)?.[0] === position;
    const outline = shape("rect", { ...box, class: `block${cold ? " cold" : ""}${holdsSelected ? " holds" : ""}` });
    if (this.zoom < LEAST_READABLE_ZOOM) {
      outline.addEventListener("click", () => this.onSelect(nodes[0]));
      return [outline];
    }
    const next = successors.length > 0 ? ` → ${successors.map((block) => `b${block}`).join(" ")}` : "";
    const runs = frequency.toLocaleString("en", { maximumSignificantDigits: 3 });
    const title = labelled({ ...box, height: BLOCK_ROW }, "title", `b${position} ×${runs}${cold ? " cold" : ""}${next}`);
    const first = Math.max(0, Math.floor((view.y - box.y) / BLOCK_ROW) - 1);
    const rows = nodes.slice(first, first + Math.ceil(view.height / BLOCK_ROW) + 1).map((id) => {
      const className = `node ${phase.changes.get(id) ?? ""}${id === this.selected ? " selected" : ""}`;
      const row = labelled(phase.rowOf(id) ?? box, className, phase.describe(id));
      row.addEventListener("click", () => this.onSelect(id));
      return row;
    });
    return [outline, title, ...rows];
  }
}

/**
 * A node between its inputs, on the left, and its uses.
 * @param {Phase} phase
 * @param {GraphNode} node
 * @param {(node: number) => void} onSelect
 */
function neighbourhood(phase, node, onSelect) {
  const [width, gap, height, pitch] = [176, 32, 20, 25];
  // States can be most of a value's uses, and are in no block.
  const uses = (phase.uses.get(node.id) ?? []).toSorted(([a], [b]) => Number(phase.places.has(b)) - Number(phase.places.has(a)));
  const sides = [inputsOf(node), uses];
  const rows = Math.max(1, ...sides.map((side) => Math.min(side.length, MOST_NEIGHBOURS + 1)));
  /** @type {(column: number, row: number, of: number) => Rectangle} */
  const box = (column, row, of) => ({ x: 1 + column * (width + gap), y: 1 + (row + (rows - of) / 2) * pitch, width, height });
  const centre = box(1, 0, 1);
  const drawn = sides.flatMap((side, isUses) => {
    const count = Math.min(side.length, MOST_NEIGHBOURS + 1);
    return side.slice(0, count).flatMap(([id, role], row) => {
      const place = box(2 * isUses, row, count);
      if (row === MOST_NEIGHBOURS) return [labelled(place, "title", `and ${side.length - row} more`)];
      const [from, to] = isUses ? [centre, place] : [place, centre];
      const neighbour = labelled(place, `node ${phase.changes.get(id) ?? ""}`, phase.name(id));
      neighbour.addEventListener("click", () => onSelect(id));
      return [arrow([[from.x + width, from.y + height / 2], [to.x, to.y + height / 2]], role), neighbour];
    });
  });
  const viewBox = `0 0 ${3 * width + 2 * gap + 2} ${rows * pitch + 2}`;
  const key = ["value", "control", "memory", "state"].map((role) => make("span", `key ${role}`, `━ ${role}`));
  return [shape("svg", { viewBox }, ...drawn, labelled(centre, "node selected", phase.name(node.id))), make("p", "legend", ...key)];
}
