// Runs Sunda, and opens its reports in headless Chromium. SUNDA names the executable, and CHROMIUM the browser if it
// is not on PATH.
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const repository = fileURLToPath(new URL("../../..", import.meta.url));
export const sunda = resolve(repository, process.env.SUNDA ?? "target/debug/sunda");

export function launch() {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((directory) => join(directory, "chromium"));
  const off = ["gpu", "quic", "background-networking", "component-update", "sync"];
  const args = ["--no-first-run", ...off.map((feature) => `--disable-${feature}`)];
  return chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync), args });
}

/**
 * Opens a report, and waits until its first compilation is drawn.
 * @param {import("playwright-core").Page} page
 * @param {string} url
 */
export async function open(page, url) {
  await page.goto(url);
  await page.locator('article:not([hidden])[aria-busy="false"]').waitFor();
}
