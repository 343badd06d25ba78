// Loads the rows of one page, or says why there are none.

import { Latest, MAX_AGE, ask } from "./api.js";
import { byId, el, fill, icon, link, skeleton, stateBox } from "./dom.js";
import { figuresOf, recheck, stopReading } from "./figures.js";
import { showFilterProblem, slip } from "./filters.js";
import { fillGrid, rowTable } from "./grid.js";
import { locale, say } from "./language.js";
import { isLeaving, jump, showArrived, showLoading } from "./pager.js";
import { Problem } from "./problem.js";
import { FIRST_PAGE, NO_FILTERS, current, filters, go, ordering, pageSize, pairs } from "./state.js";
import { storeIsAway } from "./waiting.js";

/** @import { Page, Table } from "./api.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Load
 * @property {Table} table
 * @property {State} state
 * @property {boolean} afresh whether to discard what the server has counted
 * @property {Page} [found] what a search has found so far
 * @property {number} round how many budgets a jump or a sort has spent
 */

/** How many budgets one jump or sort may spend before the user is asked. */
const ROUNDS_UNASKED = 3;
const SEARCH_SECONDS_UNASKED = 15;
/** A sort starts over each time, so each try needs longer than the last. */
const FIRST_SORT_SECONDS = 10;

const grid = byId("grid");
const notice = byId("notice");
const loading = new Latest();
/** Draws what is on show again, unless other rows are on their way. @type {(() => void) | undefined} */
let redraw;

/**
 * The page, or its next part. A jump that runs out of budget goes on from what the server has counted.
 * @param {Load} load
 * @param {AbortSignal} signal
 */
async function fetchPart(load, signal) {
  const { table, state, found } = load;
  // Hidden fields come too, so that showing one reads no other rows.
  const select = [...table.fields.map(({ name }) => name), "_key", ...table.apart_by, ...(table.cells ? ["_written"] : [])].join(",");
  const place = found ? { cursor: (state.back ? found.prev : found.next) ?? "", page: "" } : { cursor: state.cursor, page: state.page };
  const size = String(pageSize(state) - (found?.rows.length ?? 0));
  for (;;) {
    const budget = state.sort && load.round > 0 ? `${FIRST_SORT_SECONDS * 2 ** load.round}s` : "";
    const parameters = [...ordering(state), ...pairs({ ...place, size, select, budget, max_age: place.page && MAX_AGE })];
    try {
      return await ask("page", { table: table.name, parameters, signal });
    } catch (error) {
      if (Problem.from(error).code !== "budget_exceeded") throw error;
      // Any other page is cut short by its budget, and fails only if the store falls silent.
      if (!(state.page || state.sort) || (await storeIsAway())) throw new Problem("store_unavailable");
      if (++load.round % ROUNDS_UNASKED === 0) throw error;
      signal.throwIfAborted();
      fill(notice, say(state.sort ? "stillSorting" : "stillCounting"));
    }
  }
}

/**
 * @param {Page} found
 * @param {Page} part what the search found next
 * @param {boolean} back
 * @returns {Page}
 */
function joined(found, part, back) {
  const [first, second] = back ? [part, found] : [found, part];
  const stats = { rows_scanned: found.stats.rows_scanned + part.stats.rows_scanned };
  const withheld = first.withheld || second.withheld;
  return { ...first, rows: [...first.rows, ...second.rows], next: second.next, partial: part.partial, withheld, stats };
}

/**
 * @param {State} state
 * @param {Page} page
 */
function emptyState(state, page) {
  if (page.partial) return stateBox("empty", say(state.cursor ? "noFurtherMatchYet" : "noMatchYet"), say("narrowSearch"));
  if (state.cursor) return stateBox("empty", say("noMoreRows"), say("searchEnded"), { label: say("toFirstPage"), run: () => jump(1) });
  if (Number(state.page) > 1) return stateBox("empty", say("nothingHere"), say("pastTheEnd"), { label: say("toLastPage"), run: () => jump("last") });
  if (filters(state).length === 0) return stateBox("empty", say("noRowsYet"), say("rowsAppear"));
  const clear = { label: say("clearFilters"), run: () => go({ ...FIRST_PAGE, ...NO_FILTERS }) };
  return stateBox("empty", say("noRowsMatch"), slip()?.hint ?? say("tryWider"), slip()?.mend ?? clear);
}

/**
 * @param {Load} load
 * @param {Problem} problem
 */
function failedState(load, problem) {
  const retry = () => start(load);
  switch (problem.code) {
    case "invalid_request":
      showFilterProblem(problem);
      return stateBox("alert", say("needsCorrection"), say("fixAbove"));
    case "invalid_cursor":
      return stateBox("alert", say("staleLink"), problem.text, { label: say("toFirstPage"), run: () => jump(1) });
    case "budget_exceeded": {
      const [title, text] = load.state.sort ? [say("longSort"), say("costSort")] : [say("longWayIn"), say("countIsKept")];
      return stateBox("empty", title, text, { label: say("keepGoing"), run: retry });
    }
    default:
      return stateBox("alert", say("rowsFailed"), problem.text, problem.remedy(retry));
  }
}

/**
 * Shows a page, or as much of it as a search has found.
 * @param {Load} load
 * @param {Page} page
 * @param {number} [seconds] how long the search has run, if it goes on
 */
function show(load, page, seconds) {
  const n = page.rows.length;
  const isShort = page.partial && n < pageSize(load.state);
  fillGrid(n > 0 ? rowTable(load.table, current(), page.rows) : emptyState(load.state, page));
  grid.ariaBusy = "false";
  const time = page.taken && new Date(page.taken).toLocaleString(locale(), { timeZoneName: "short" });
  fill(byId("snapshot"), ...(time ? [say("snapshot", { name: load.table.snapshot?.name ?? "", time })] : []));

  const misfits = page.rows.filter((row) => row._error).length;
  const warnings = [
    isShort && say(seconds === undefined ? "searchPaused" : "searching", { n, seconds: seconds ?? 0 }),
    isShort && page.stats.rows_scanned > 0 && say("scanned", { n: page.stats.rows_scanned }),
    misfits > 0 && say("misfits", { n: misfits }),
  ].filter(Boolean);
  fill(notice, ...(warnings.length > 0 ? [icon("alert"), el("span", {}, warnings.join(" "))] : []));
  if (isShort && seconds === undefined) notice.append(link({ label: say("keepLooking"), run: () => start(load) }));
}

/** @param {Load} load */
function start(load) {
  const began = performance.now();
  if (grid.dataset.table !== load.table.name || !grid.querySelector("table")) fillGrid(...skeleton());
  grid.dataset.table = load.table.name;
  grid.ariaBusy = "true";
  redraw = undefined;
  showFilterProblem();
  fill(notice);
  stopReading();
  showLoading();
  const work = async (/** @type {AbortSignal} */ signal) => {
    for (let goesOn = true; goesOn; ) {
      const part = await fetchPart(load, signal);
      const page = load.found ? joined(load.found, part, Boolean(load.state.back)) : part;
      const seconds = Math.floor((performance.now() - began) / 1000);
      goesOn = page.partial && page.rows.length < pageSize(load.state) && seconds < SEARCH_SECONDS_UNASKED;
      const facts = goesOn || isLeaving(page) ? { page } : await figuresOf(page, load.afresh);
      signal.throwIfAborted();
      if (!load.found && grid.getBoundingClientRect().top < 0) byId("results").scrollIntoView();
      load.found = page;
      show(load, page, goesOn ? seconds : undefined);
      if (!goesOn) redraw = () => [show(load, page), recheck()];
      if (!showArrived(facts)) return;
    }
  };
  void loading.run(work, (problem) => {
    redraw = () => showInstead(failedState(load, problem));
    redraw();
  });
}

/**
 * Loads and shows the page that the state names. The old rows stay, dimmed, until it arrives.
 * @param {Table} table
 * @param {State} state
 * @param {boolean} afresh
 */
export function showRows(table, state, afresh) {
  start({ table, state, afresh, round: 0 });
}

/** Shows the same rows with other columns or words, and asks whether their figures still hold. */
export function redrawRows() {
  redraw?.();
}

/**
 * Puts something in the place of the rows.
 * @param {HTMLElement} content
 */
export function showInstead(content) {
  loading.cancel();
  stopReading();
  fill(notice);
  fillGrid(content);
  showArrived({});
  grid.ariaBusy = byId("chart").ariaBusy = "false";
}
