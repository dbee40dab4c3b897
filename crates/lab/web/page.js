// What the page's views share. Text from a record reaches the page only as text nodes, never as markup.
"use strict";

/** The height of a list's row, in pixels, as in the style sheet. */
const LIST_ROW = 18;

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * The element that the page is known to have.
 * @param {ParentNode} parent
 * @param {string} selector
 */
function part(parent, selector) {
  const element = parent.querySelector(selector);
  if (!(element instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * @param {ParentNode} parent
 * @param {string} selector
 */
function field(parent, selector) {
  return /** @type {HTMLInputElement} */ (part(parent, selector));
}

/**
 * Adds a value to those that a key has.
 * @template Key, Value
 * @param {Map<Key, Value[]>} groups
 * @param {Key} key
 * @param {Value} value
 */
function addTo(groups, key, value) {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}

/** @type {Map<string, Promise<unknown>>} */
const unpacked = new Map();

/**
 * The payload of that name, or null if the page has none.
 * @param {string} name
 * @returns {Promise<unknown>}
 */
function payload(name) {
  const unpack = async () => {
    const text = document.querySelector(`script[data-payload="${CSS.escape(name)}"]`)?.textContent;
    if (!text) return null;
    const decoded = atob(text);
    const bytes = new Uint8Array(decoded.length);
    for (let at = 0; at < decoded.length; at++) bytes[at] = decoded.charCodeAt(at);
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  };
  const value = unpacked.get(name) ?? unpack();
  unpacked.set(name, value);
  return value;
}

/** A scrolling list that has elements only for the rows in view. */
class List {
  /** @param {HTMLElement} viewport */
  constructor(viewport) {
    this.viewport = viewport;
    this.rows = make("div", "rows");
    this.length = 0;
    /** @type {(index: number) => HTMLElement} */
    this.makeRow = () => make("div", "row");
    viewport.tabIndex = 0;
    viewport.append(this.rows);
    viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(viewport);
  }

  /**
   * @param {number} length
   * @param {(index: number) => HTMLElement} makeRow
   */
  show(length, makeRow) {
    this.length = length;
    this.makeRow = makeRow;
    this.rows.style.height = `${length * LIST_ROW}px`;
    this.draw();
  }

  /** @param {string} message */
  showMessage(message) {
    this.show(1, () => make("div", "row quiet", message));
  }

  /**
   * Scrolls a row into view, if it is a row and is not in view.
   * @param {number} index
   */
  reveal(index) {
    const { scrollTop, clientHeight } = this.viewport;
    const top = index * LIST_ROW;
    if (index >= 0 && (top < scrollTop || top + LIST_ROW > scrollTop + clientHeight)) {
      this.viewport.scrollTop = top - clientHeight / 3;
      this.draw();
    }
  }

  draw() {
    const first = Math.min(this.length, Math.floor(this.viewport.scrollTop / LIST_ROW));
    const count = Math.min(this.length - first, Math.ceil(this.viewport.clientHeight / LIST_ROW) + 1);
    this.rows.style.paddingTop = `${first * LIST_ROW}px`;
    this.rows.replaceChildren(...Array.from({ length: count }, (_, offset) => this.makeRow(first + offset)));
  }
}
