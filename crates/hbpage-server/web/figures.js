// The total and the page's place. The server is asked for both after the rows are read, and neither is
// ever worked out from another page. A count is asked for in short rounds, so that it shows its progress.

import { Latest, MAX_AGE, ask } from "./api.js";
import { byId, link } from "./dom.js";
import { say } from "./language.js";
import { current, filters, go, ordering, pairs } from "./state.js";

/** @import { Count, Page } from "./api.js" */
/** @import { Problem } from "./problem.js" */

/**
 * @typedef {object} Figures what is known about one page of rows
 * @property {Page} [page]
 * @property {number} [offset]
 * @property {Count} [total]
 * @property {number} [countedAt] when the count last answered or failed
 * @property {number} [version] the first that the server gave after the rows
 * @property {boolean} [isOutdated] whether the rows may have changed since
 * @property {boolean} [wasDoubted]
 * @property {boolean} [isPaused]
 * @property {Problem} [problem]
 */

/** Opening a huge table must not scan all of it unasked. */
const ROUNDS = 8;
/** Rows wait this long for their figures, which spares a flicker. */
const PATIENCE_MILLISECONDS = 250;

/** Fires `change` whenever `known` does. */
export const figures = new EventTarget();
const reading = new Latest();
/** @type {Figures} */
let shown = {};

export const known = () => shown;
export const stopReading = () => reading.cancel();
const pause = (/** @type {number} */ milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @param {Figures} facts */
export function showFigures(facts) {
  shown = facts;
  figures.dispatchEvent(new Event("change"));
}

/**
 * @param {Figures} facts is filled in as the answers come
 * @param {number} rounds
 * @param {boolean} [afresh] whether to discard what the server has counted
 */
function read(facts, rounds, afresh) {
  const [state, { page }, earlier] = [current(), facts, shown.version];
  const learn = (/** @type {Figures} */ news) => Object.assign(facts, news) === shown && showFigures(facts);
  const work = async (/** @type {AbortSignal} */ signal) => {
    const count = (/** @type {[string, string][]} */ parameters) => ask("count", { table: state.table, parameters, signal });
    /** @type {(cursor?: string | null, orElse?: number) => Promise<number | undefined>} */
    const before = async (cursor, orElse) => {
      if (!cursor) return orElse;
      const found = await count([...ordering(state), ...pairs({ cursor, max_age: MAX_AGE })]).catch(() => signal.throwIfAborted());
      return found?.exact ? found.rows : undefined;
    };
    const locate = async () => {
      const offset = facts.offset ?? (facts.isOutdated ? undefined : await before(page?.prev));
      if (!facts.isOutdated) learn({ offset });
    };
    // It goes first, or it would wait for the count to let go of the page map.
    const located = afresh ? undefined : locate().catch(() => {});
    await Promise.race([located, pause(PATIENCE_MILLISECONDS / 2)]);
    for (let round = 1; round <= rounds; round++) {
      const total = await count([...filters(state), ...pairs({ budget: "2s", max_age: afresh && round === 1 ? "0s" : MAX_AGE })]);
      let { offset, isOutdated = facts.version !== undefined && facts.version !== total.version } = facts;
      // Unless one version spans the rows and the total, the rows must still fill the room between their cursors.
      if (total.exact && page && !isOutdated && (earlier === undefined || earlier !== total.version)) {
        const [, start, end] = await Promise.all([located, before(page.prev, 0), before(page.next, total.rows)]);
        [offset, isOutdated] = [start ?? facts.offset, start !== undefined && end !== undefined && end - start !== page.rows.length];
      }
      if (isOutdated) facts.isOutdated = true;
      const isPaused = !total.exact && round === rounds;
      learn({ total, offset: isOutdated ? undefined : offset, countedAt: Date.now(), version: facts.version ?? total.version, isPaused });
      if (total.exact) break;
    }
    await located;
    await locate();
  };
  return reading.run(work, (problem) => learn({ problem, total: undefined, countedAt: Date.now() }));
}

/**
 * The figures of a page that is about to be shown. Those that are not here in a moment follow later.
 * @param {Page} page
 * @param {boolean} afresh
 */
export async function figuresOf(page, afresh) {
  const facts = { page, offset: page.offset ?? (page.prev ? undefined : 0) };
  await Promise.race([read(facts, shown.isPaused ? 1 : ROUNDS, afresh), pause(PATIENCE_MILLISECONDS)]);
  return facts;
}

/** Asks again about the rows on show. If they may have changed, they stay, but lose their place. */
export function recheck(rounds = shown.isPaused ? 1 : ROUNDS) {
  showFigures({ ...shown, countedAt: undefined, isPaused: false, problem: undefined });
  void read(shown, rounds);
}

/** Takes note of how many rows a finished sum or chart has met. A total that differs is asked for again, once. */
export function compareTotal(/** @type {number} */ rows) {
  if (!shown.total?.exact || shown.total.rows === rows || shown.wasDoubted) return;
  shown.wasDoubted = true;
  recheck();
}

function status() {
  const { page, total, countedAt, isOutdated, isPaused, problem } = shown;
  const goOn = () => recheck(ROUNDS);
  if (problem) return [problem.text, link(problem.remedy(goOn))];
  if (isOutdated) return [say("outdated"), link({ label: say("reloadRows"), run: () => go({ page: current().page }) })];
  if (isPaused) return [link({ label: say("keepCounting"), run: goOn })];
  if (!total?.exact || countedAt === undefined) return page ? [say("counting")] : [];
  const n = Math.floor((Date.now() - countedAt) / 60_000);
  return [n < 1 ? say("countedNow") : n < 60 ? say("countedMinutes", { n }) : say("countedHours", { n: Math.floor(n / 60) })];
}

figures.addEventListener("change", () => {
  const { page, total, isPaused, problem } = shown;
  const rows = total && (total.exact || total.rows > 0) ? say(total.exact ? "rowCount" : "atLeast", { n: total.rows }) : "";
  byId("total").textContent = problem ? say("noTotal") : rows;
  byId("total-age").replaceChildren(...status());
  byId("withheld").hidden = !(page?.withheld || total?.withheld);
  byId("refresh").hidden = !page;
  byId("refresh").ariaBusy = String(!total?.exact && !isPaused && !problem);
});
setInterval(() => byId("total-age").querySelector("button") ?? byId("total-age").replaceChildren(...status()), 5000);
