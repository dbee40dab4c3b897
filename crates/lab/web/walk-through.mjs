// Runs the commands of docs/walk-through.md, pastes what they print into it, and takes the pictures in docs/images.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch, open, repository, sunda } from "./browser.mjs";

const scratch = mkdtempSync(join(tmpdir(), "sunda-walk-through-"));
symlinkSync(join(repository, "java-samples"), join(scratch, "java-samples"));

const path = join(repository, "docs/walk-through.md");
const session = /^(\$ sunda ((?:.*\\\n)*.*)\n)[^]*?^```$/gm;
const text = readFileSync(path, "utf8").replace(session, (_, prompt, command) => {
  const env = { ...process.env, COLUMNS: "120" };
  return `${prompt}${execFileSync(sunda, command.split(/[\s\\]+/), { cwd: scratch, env, encoding: "utf8" })}\`\`\``;
});
writeFileSync(path, text);

const images = join(repository, "docs/images");
mkdirSync(images, { recursive: true });
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1280, height: 3000 }, offline: true });
await open(page, pathToFileURL(join(scratch, "report.html")).href);
const calls = await page.locator("article:not([hidden]) section.calls").boundingBox();
await page.screenshot({ path: join(images, "report.png"), clip: { x: 0, y: 0, width: 1280, height: (calls?.y ?? 0) + (calls?.height ?? 0) } });
await page.locator("article:not([hidden]) section.graph").screenshot({ path: join(images, "graph.png") });
await open(page, pathToFileURL(join(scratch, "formulas.html")).href);
await page.locator("#opening figure svg").screenshot({ path: join(images, "formulas.png") });
await browser.close();
rmSync(scratch, { recursive: true });
