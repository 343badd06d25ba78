// Calls to the server. The shapes are those of /openapi.json.

import { byId } from "./dom.js";

/**
 * @typedef {string | number | boolean | null} Cell
 * @typedef {Record<string, Cell>} Row
 * @typedef {{name: string, type: string, key: boolean, column: string | null}} Field
 * @typedef {{name: string, key: string, time: string | null, timezone: string, utc_offset: number, fields: Field[], scope: string[]}} Table
 * @typedef {{rows: Row[], next: string | null, prev: string | null, offset: number | null, partial: boolean}} Page
 * @typedef {{rows: number, exact: boolean, as_of: string | null}} Count
 * @typedef {{ranges: string[], range_count: number, buckets: number, server: string[], client: string[], notes: string[], warnings: string[]}} Plan
 * @typedef {{from: string, before: string, rows: number}} Bar
 * @typedef {{step: string | null, bars: Bar[], rows: number, undated: number, exact: boolean}} Timeline
 * @typedef {{field: string | null, type: string | null, computed: boolean, bytes: string, length: number}} KeyPart
 * @typedef {{row: Row, key: KeyPart[]}} Detail
 * @typedef {{condition: string, start: number, end: number}} Place
 * @typedef {{tables: {tables: Table[]}, page: Page, count: Count, explain: Plan, timeline: Timeline, row: Detail}} Answers
 * @typedef {[string, string][]} Pairs
 * @typedef {{table: string, parameters: Pairs, signal: AbortSignal}} Call
 */

/** How old a page map may be. Writes made since are counted all the same. */
export const MAX_AGE = "10m";
const TOKEN = "hbpage.token";
const BUSY_RETRIES = 3;

export class Problem extends Error {
  /**
   * @param {string} code
   * @param {string} detail
   * @param {Place} [place]
   */
  constructor(code, detail, place) {
    super(detail);
    this.code = code;
    this.place = place;
  }

  /** @param {unknown} error what a call threw */
  static from(error) {
    return error instanceof Problem ? error : new Problem("network", "the server cannot be reached, or its answer broke off");
  }
}

/**
 * JSON.parse, except that integers which a double might round become strings.
 * @param {string} text
 * @returns {unknown}
 */
function parseExactly(text) {
  const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
  return JSON.parse(text.replace(stringOrNumber, (token) => (/^-?\d{16,}$/.test(token) ? `"${token}"` : token)));
}

/** @type {Promise<void> | undefined} */
let signingIn;

/** Asks for the token, once for all the calls that are waiting for it. */
function signIn() {
  signingIn ??= new Promise((resolve) => {
    const dialog = byId("sign-in", HTMLDialogElement);
    const input = byId("token", HTMLInputElement);
    byId("token-error").hidden = sessionStorage.getItem(TOKEN) === null;
    input.value = "";
    dialog.onclose = () => signingIn && dialog.showModal();
    byId("token-form").onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, input.value.trim());
      signingIn = undefined;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  return signingIn;
}

/**
 * A successful response, or a thrown Problem. Parameters go in a body, where a long condition fits.
 * @param {string} route
 * @param {Call} [call]
 * @returns {Promise<Response>}
 */
export async function send(route, call) {
  const path = call ? `v1/tables/${encodeURIComponent(call.table)}/${route}` : `v1/${route}`;
  const options = call && { method: "POST", body: new URLSearchParams(call.parameters), signal: call.signal };
  for (let retries = 0; ; ) {
    const token = sessionStorage.getItem(TOKEN);
    const response = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
    if (response.ok) return response;
    // A proxy's error page is no problem object.
    const problem = await response.json().catch(() => ({ code: "http", detail: `the server answered ${response.status}` }));
    if (problem.code === "unauthorized") {
      // The token may have been replaced while this call was under way.
      if (token === sessionStorage.getItem(TOKEN)) await signIn();
    } else if (problem.code === "busy" && retries++ < BUSY_RETRIES) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * Number(response.headers.get("Retry-After"))));
    } else {
      throw new Problem(problem.code, problem.detail, problem.place);
    }
  }
}

/**
 * @template {keyof Answers} Route
 * @param {Route} route
 * @param {Call} [call]
 * @returns {Promise<Answers[Route]>}
 */
export async function ask(route, call) {
  const response = await send(route, call);
  return /** @type {Answers[Route]} */ (parseExactly(await response.text()));
}

/** One part of the page, whose new work cancels its old. Hanging up stops the server's scans. */
export class Latest {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
  }

  /**
   * @param {(signal: AbortSignal) => Promise<void>} work
   * @param {(problem: Problem) => void} failed
   */
  run(work, failed) {
    this.cancel();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    work(signal).catch((error) => signal.aborted || failed(Problem.from(error)));
  }
}
