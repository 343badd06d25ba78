// Calls to the server. The shapes are those of /openapi.json.

import { byId, link } from "./dom.js";
import { say } from "./language.js";
import { Problem } from "./problem.js";
import { watched } from "./waiting.js";

/**
 * @typedef {string | number | boolean | null} Cell
 * @typedef {Record<string, Cell>} Row
 * @typedef {{name: string, type: string, key: boolean, column: string | null}} Field
 * @typedef {{name: string, set?: string, key: string, cells?: string | null, apart_by: string[], snapshot: {name: string} | null, time: string | null, timezone: string, utc_offset: number, fields: Field[], scope: string[]}} Table
 * @typedef {{rows: Row[], next: string | null, prev: string | null, offset: number | null, partial: boolean, withheld?: boolean, taken?: string | null, stats: {rows_scanned: number}}} Page
 * @typedef {{rows: number, exact: boolean, version?: number, withheld?: boolean}} Count
 * @typedef {{reads_whole_table: boolean, tests_rows: boolean, sorts_all_rows: boolean, index: string | null, index_passed_over: string | null, live: {reason: string}[]}} Cost
 * @typedef {Cost & {ranges: string[], range_count: number, buckets: number, server: string[], client: string[], notes: string[], warnings: string[]}} Plan
 * @typedef {{from: string, before: string, rows: number}} Bar
 * @typedef {{step: string | null, bars: Bar[], rows: number, undated: number, exact: boolean, begins_inside: boolean, ends_inside: boolean}} Timeline
 * @typedef {{groups: Row[], exact: boolean, misfits: number}} Summary
 * @typedef {{field: string | null, type: string | null, computed: boolean, bytes: string, length: number}} KeyPart
 * @typedef {{column: string, field: string | null, timestamp: number, earlier: boolean, written: string | null, value: Cell}} Version
 * @typedef {{row: Row, key: KeyPart[], versions?: Version[], more_versions?: boolean}} Detail
 * @typedef {{tables: {tables: Table[]}, page: Page, count: Count, explain: Plan, timeline: Timeline, summary: Summary, row: Detail}} Answers
 * @typedef {[string, string][]} Pairs
 * @typedef {{table: string, parameters: Pairs, signal: AbortSignal}} Call
 */

/** How old a page map may be. Writes made since are counted all the same. */
export const MAX_AGE = "10m";
const TOKEN = "hbpage.token";
const BUSY_RETRIES = 3;
/** A read that cannot go on from where it stopped starts with this many seconds, and gets twice as many each time. */
const FIRST_BUDGET = 2;
const ROUNDS_UNASKED = 4;

/**
 * JSON.parse, except that integers which a double might round become strings.
 * @param {string} text
 * @returns {object}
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
 * A proxy may send its own page with status 200.
 * @param {string} route
 * @param {Response} response
 */
function isFromServer(route, { headers }) {
  const [header, start] = route === "export" ? ["Content-Disposition", "attachment"] : ["Content-Type", "application/json"];
  return headers.get(header)?.startsWith(start);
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
    // The server never redirects, so a redirect is a proxy's, to its sign-in page.
    const answer = fetch(path, { ...options, redirect: "manual", headers: token ? { Authorization: `Bearer ${token}` } : {} });
    const response = await watched(answer, parseInt(options?.body.get("budget") ?? "0"));
    if (response.ok && isFromServer(route, response)) return response;
    const problem = await Problem.of(response);
    if (problem.code === "unauthorized") {
      // The token may have been replaced while this call was under way.
      if (token === sessionStorage.getItem(TOKEN)) await signIn();
    } else if (problem.code === "busy" && retries++ < BUSY_RETRIES) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * Number(response.headers.get("Retry-After"))));
    } else {
      throw problem;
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
  const taken = response.headers.get("Snapshot-Created");
  return /** @type {Answers[Route]} */ ({ ...parseExactly(await response.text()), taken });
}

/**
 * Repeats a read with a growing budget until it is whole. After a few rounds it stops, since
 * opening a huge table must not scan all of it unasked.
 * @param {Latest} part
 * @param {HTMLElement} note says how it goes
 * @param {(budget: string, signal: AbortSignal) => Promise<boolean>} read shows its answer, and says whether that is whole
 * @param {() => void} clear
 * @param {number} [firstRound]
 */
export function readWhole(part, note, read, clear, firstRound = 0) {
  const from = (/** @type {number} */ round) => () => readWhole(part, note, read, clear, round);
  void part.run(
    async (signal) => {
      for (let round = firstRound; round < firstRound + ROUNDS_UNASKED; round++) {
        note.querySelector("button")?.remove();
        note.append(" ", say("reading"));
        if (await read(`${FIRST_BUDGET * 2 ** round}s`, signal)) return;
      }
      note.append(link({ label: say("keepReading"), run: from(firstRound + ROUNDS_UNASKED) }));
    },
    (problem) => {
      clear();
      note.append(problem.text, link(problem.remedy(from(firstRound))));
    },
  );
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
    return work(signal).catch((error) => signal.aborted || failed(Problem.from(error)));
  }
}
