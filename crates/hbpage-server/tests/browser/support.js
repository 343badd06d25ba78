// Runs in a scratch directory, with hbpage on PATH. The Rust test that starts it provides both.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

export function hbpage(args, input) {
  return execFileSync("hbpage", args, { input, encoding: "utf8", stdio: "pipe", maxBuffer: Infinity });
}

export async function serve(args, env = {}) {
  const server = spawn("hbpage", [...args, "--listen", "0"], { env: { ...process.env, ...env }, stdio: ["ignore", "ignore", "pipe"] });
  const log = [];
  const url = await new Promise((resolve, reject) => {
    createInterface(server.stderr).on("line", (line) => {
      log.push(line);
      if (line.startsWith("Listening on ")) resolve(line.split(" ")[2]);
    });
    server.on("exit", () => reject(new Error(log.join("\n"))));
  });
  return { url, stop: () => server.kill("SIGKILL") && once(server, "exit") };
}

/** Chromium from PATH, or the one that CHROMIUM names. */
export function launch() {
  const find = "command -v chromium || command -v chromium-browser || command -v google-chrome || ! echo Install Chromium, or set CHROMIUM to its path. >&2";
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", find], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic"],
    ignoreDefaultArgs: ["--hide-scrollbars"],
  });
}

/** A tab that fails its test on a script error, a breach of the policy or a request to another host. */
export async function openTab(test, browser, origin, options = {}) {
  const context = await browser.newContext({ baseURL: origin, locale: "en-US", reducedMotion: "reduce", ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(20_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(request.url()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** Waits until an element holds some text. */
export function shows(page, selector, text) {
  return page.locator(selector, { hasText: text }).first().waitFor();
}

/** The texts of one column, once the rows have loaded. */
export async function column(page, name) {
  await page.locator('#grid[aria-busy="false"] table').waitFor();
  const names = await page.locator("th").evaluateAll((cells) => cells.map((cell) => cell.firstChild.textContent));
  return page.locator(`tbody td:nth-child(${names.indexOf(name) + 1})`).allTextContents();
}

export async function saved(page, label) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByLabel(label).click()]);
  return { name: download.suggestedFilename(), bytes: readFileSync(await download.path()) };
}

/** Holds back the requests for a route until the function that it gives is called. */
export async function hold(page, route) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(`**/${route}`, (held) => released.then(() => held.fallback()));
  return release;
}

/** Lets a test change the parameters of a route's requests on their way to the server. */
export function alter(page, route, values) {
  return page.route(`**/${route}`, (request) => {
    const parameters = new URLSearchParams(request.request().postData());
    for (const [name, value] of Object.entries(values)) parameters.set(name, value);
    return request.fallback({ postData: String(parameters) });
  });
}

/** From now on, notes each text that an element holds. Gives a function that lists them. */
export async function record(page, selector) {
  const texts = await page.evaluateHandle((selector) => {
    const [element, texts] = [document.querySelector(selector), []];
    new MutationObserver(() => texts.push(element.textContent)).observe(element, { childList: true, subtree: true });
    return texts;
  }, selector);
  return async () => (await texts.jsonValue()).filter(Boolean);
}
