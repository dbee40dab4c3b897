// Uses the report in headless Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch, open, repository, sunda } from "./browser.mjs";

/** @typedef {import("playwright-core").Page} Page */

const sample = join(repository, "java-samples/HotLargeCallee.java");
const scratch = mkdtempSync(join(tmpdir(), "sunda-report-"));
const browser = await launch();

after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

/**
 * Makes a report and uses it. The page must raise no error, and ask for nothing but itself.
 * @param {string[]} command
 * @param {(page: Page) => Promise<void>} use
 */
async function withReport([subcommand, ...rest], use) {
  const env = { ...process.env, XDG_CACHE_HOME: join(scratch, "cache") };
  execFileSync(sunda, [subcommand, "--html", "report.html", ...rest], { cwd: scratch, env });
  const url = pathToFileURL(join(scratch, "report.html")).href;
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, offline: true });
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.url() === url || faults.push(request.url()));
  await open(page, url);
  await use(page);
  assert.deepEqual(faults, []);
  await page.close();
}

/**
 * @param {Page} page
 * @param {string} selector
 */
function shown(page, selector) {
  return page.locator(`article:not([hidden]) ${selector}`);
}

/**
 * Waits for an element of the chosen compilation that holds the text.
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} text
 */
async function sees(page, selector, text) {
  const found = shown(page, selector).filter({ hasText: text }).first();
  await found.waitFor({ state: "attached" });
  return found;
}

/**
 * @param {Page} page
 * @param {string} text
 */
async function findNode(page, text) {
  await shown(page, ".find").fill(text);
  await shown(page, ".find").press("Enter");
}

test("a call leads to its source, and a node to its bytecode and machine code", () =>
  withReport(["explain", "-Xbatch", "--method", "HotLargeCallee::round", sample], async (page) => {
    assert.equal(await shown(page, ".charts svg").count(), 3);
    await (await sees(page, ".tree .row", "Decoded::<init>")).click();
    await sees(page, ".source .row.selected", "return new Decoded(lead, 1);");
    await sees(page, ".source .note", "new HotLargeCallee$Decoded removed");
    await sees(page, ".findings td", "HotLargeCallee$Decoded");
    await shown(page, ".filter").fill("codePoint");
    assert.equal(await shown(page, ".tree .row").count(), 2);

    await findNode(page, "Xor");
    await sees(page, ".blocks .node.selected", "Xor");
    await sees(page, ".bytecode .row.selected", "ixor");
    await sees(page, ".cranelift .row.selected", "bxor");
    await sees(page, ".assembly .row.selected", / xor /);
    await (await sees(page, ".phases button", "escape")).click();
    await sees(page, ".changes", /removed.*New/);
    await shown(page, ".phase").fill("0");
    await sees(page, ".phase-name", "after parse");
    await sees(page, "p.node", "Xor");

    await findNode(page, "New HotLargeCallee$Decoded");
    await sees(page, "p.node", "A later phase removes it.");
    await sees(page, ".method", "HotLargeCallee::decode");
    await shown(page, ".neighbourhood .node:not(.selected)").first().click();
    await shown(page, "p.node").filter({ hasNotText: /^\d+ New / }).waitFor();
    await (await sees(page, ".assembly .row", /^\d+ +[0-9a-f]+ {2}/)).click();
    await sees(page, ".phase-name", "after lower");
  }));

test("a comparison has a bar and a compilation for each variant", () =>
  withReport(["compare", "--runs", "2", "-Xbatch", "--method", "HotLargeCallee::round", sample], async (page) => {
    const labels = await page.locator("#opening svg text").allTextContents();
    assert.deepEqual(["inline", "outline"].map((label) => labels.some((text) => text.trim() === label)), [true, true]);
    await page.locator("#opening td").filter({ hasText: "refused: inlining is off" }).first().waitFor();
    await page.locator("#compilation").selectOption({ index: 1 });
    await sees(page, ".tree .verdict.refused", "inlining is off");
    await sees(page, ".legend", /inline.*outline/);
  }));

const MARKUP = '</script><img src="x" onerror="alert(1)">&amp;';

/**
 * A chain of diamonds, whose last node has markup for a label.
 * @param {string} phase
 * @param {number} size
 */
function largeGraph(phase, size) {
  const node = (/** @type {number} */ id) => ({
    id,
    previous: id % 100 === 0 ? null : id,
    kind: "Add",
    label: id === size - 1 ? MARKUP : "Add",
    operands: [0, Math.max(0, id - 1)],
  });
  const block = (/** @type {number} */ at) => ({
    nodes: Array.from({ length: 8 }, (_, row) => 8 * at + row),
    successors: [[at + 1, at + 2], [at + 2], [at + 1]][at % 3].filter((next) => next < size / 8),
    frequency: 1,
  });
  const sequence = (/** @type {number} */ length) => [...Array(length).keys()];
  return { phase, nodes: sequence(size).map(node), blocks: sequence(size / 8).map(block) };
}

test("a graph of 20,000 nodes is drawn a screen at a time, and names stay text", () => {
  const root = { callee: "Odd::main", source_file: "Odd.java", decision: "inlined" };
  const calls = Array.from({ length: 5000 }, () => ({ parent: 0, line: 1, callee: `Odd::${MARKUP}`, reason: MARKUP }));
  const graphs = ["parse", MARKUP].map((phase) => largeGraph(phase, 20_000));
  const compilation = { method: `Odd::${MARKUP}`, sites: [root, ...calls.map((call, bci) => ({ ...call, bci, line: bci + 1 }))], graphs };
  writeFileSync(join(scratch, "large.json"), JSON.stringify({ version: 1, compilations: [compilation] }));
  writeFileSync(join(scratch, "Odd.java"), `\ufeff// ${MARKUP}\r\n\tgröße\r\n`);
  return withReport(["explain", "large.json"], async (page) => {
    await sees(page, ".changes", /200 added.*0 changed.*200 removed/);
    await findNode(page, "19999");
    for (const place of [".blocks .node.selected", "p.node", ".tree .row", ".source .row", ".phase-name", "td"]) {
      await sees(page, place, MARKUP);
    }
    await sees(page, ".source .row", /^2\tgröße$/);
    await findNode(page, "0");
    await sees(page, ".neighbourhood", /and \d{5} more/);
    await shown(page, ".zoom").fill("0.1");
    assert.equal(await page.locator("img").count(), 0);
    assert.ok((await page.locator("*").count()) < 3000);
  });
});
