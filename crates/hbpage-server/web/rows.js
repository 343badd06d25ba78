// The rows of one page, or why there are none.

import { Latest, MAX_AGE, Problem, ask } from "./api.js";
import { byId, el, fill, icon, skeleton, stateBox } from "./dom.js";
import { showFilterProblem } from "./filters.js";
import { cell, counted, grouped, sentence } from "./format.js";
import { showPosition } from "./pager.js";
import { FIRST_PAGE, NO_FILTERS, filters, go, pairs } from "./state.js";

/** @import { Call, Page, Row, Table } from "./api.js" */
/** @import { State } from "./state.js" */

/** How many budgets one jump may spend before the user is asked. */
const JUMP_ROUNDS = 3;
const LONGEST_CELL = 200;
const TO_FIRST_PAGE = { label: "Go to the first page", run: () => go(FIRST_PAGE) };

const grid = byId("grid");
const notice = byId("notice");
const loading = new Latest();

/**
 * A deep jump may run out of budget. The server keeps what it counted, so asking again goes on from there.
 * @param {Call} call
 */
async function fetchPage(call) {
  for (let round = 1; ; round++) {
    try {
      return await ask("page", call);
    } catch (error) {
      if (Problem.from(error).code !== "budget_exceeded" || round === JUMP_ROUNDS) throw error;
      fill(notice, "Still counting the rows before this page…");
    }
  }
}

/**
 * How many rows precede the page, if that is known.
 * @param {State} state
 * @param {Page} page
 */
function offsetOf(state, page) {
  if (page.offset !== null) return page.offset;
  if (page.prev === null) return 0;
  const offset = state.ends ? Number(state.ends) - page.rows.length : Number(state.starts || NaN);
  return Number.isSafeInteger(offset) && offset >= 0 ? offset : null;
}

/**
 * @param {Table} table
 * @param {Row[]} rows
 * @param {number | null} offset
 */
function rowTable(table, rows, offset) {
  const headings = table.fields.map(({ name, type, key }) =>
    el("th", { className: type, scope: "col", title: type }, name, key ? el("small", {}, "key") : ""),
  );
  const body = el("tbody", {});
  for (const [index, row] of rows.entries()) {
    const open = () => go({ row: String(row._key) });
    const line = el("tr", { tabIndex: index === 0 ? 0 : -1, className: row._error ? "misfit" : "" });
    // Dragging across a cell selects its text, and should not open the row.
    line.onclick = () => getSelection()?.type === "Range" || open();
    line.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      open();
    };
    line.append(
      el("td", { className: "ordinal" }, offset === null ? "" : grouped(offset + index + 1)),
      ...table.fields.map(({ name, type }) => el("td", { className: type }, ...cell(row[name], type, LONGEST_CELL))),
    );
    body.append(line);
  }
  const head = el("thead", {}, el("tr", {}, el("th", { className: "ordinal", scope: "col" }, "#"), ...headings));
  return el("table", {}, head, body);
}

/**
 * @param {State} state
 * @param {Page} page
 */
function emptyState(state, page) {
  if (page.partial) {
    const onward = { label: "Keep looking", run: () => byId(state.ends ? "prev" : "next").click() };
    return stateBox("empty", "No match so far", "The time for one request ran out before a row matched. A key field or a date range narrows the search.", onward);
  }
  if (state.cursor || Number(state.page) > 1) return stateBox("empty", "Nothing on this page", "It lies past the end of the rows.", TO_FIRST_PAGE);
  if (filters(state).length === 0) return stateBox("empty", "No rows yet", "Rows appear here once they are written to the table.");
  const clear = { label: "Clear the filters", run: () => go({ ...FIRST_PAGE, ...NO_FILTERS }) };
  return stateBox("empty", "No rows match", "Try a wider date range, or fewer conditions.", clear);
}

/** @param {Page} page */
function showWarnings({ rows, partial }) {
  const misfits = rows.filter((row) => row._error).length;
  const warnings = [
    partial && rows.length > 0 ? "Time ran out before this page was full. Paging on continues the search." : "",
    misfits > 0 ? `The layout does not fit ${counted(misfits, "row")} on this page. Open a marked row to see why.` : "",
  ].filter(Boolean);
  fill(notice, ...(warnings.length > 0 ? [icon("alert"), warnings.join(" ")] : []));
}

/**
 * @param {Problem} problem
 * @param {() => void} retry
 */
function failedState(problem, retry) {
  switch (problem.code) {
    case "invalid_request":
      showFilterProblem(problem);
      return stateBox("alert", "The filters need a correction", "Fix what is noted above, then apply them again.");
    case "invalid_cursor":
      return stateBox("alert", "This link no longer fits", sentence(problem.message), TO_FIRST_PAGE);
    case "budget_exceeded":
      return stateBox("empty", "This page is a long way in", "The rows counted so far are kept, so counting can go on from there.", { label: "Keep going", run: retry });
    default:
      return stateBox("alert", "The rows could not be loaded", sentence(problem.message), { label: "Try again", run: retry });
  }
}

/**
 * Loads and shows the page that the state names. The old rows stay, dimmed, until it arrives.
 * @param {Table} table
 * @param {State} state
 * @param {(loaded: boolean) => void} done
 */
export function showRows(table, state, done) {
  const { reverse, size, page, cursor } = state;
  const select = [...table.fields.map(({ name }) => name), "_key"].join(",");
  const parameters = [...filters(state), ...pairs({ reverse, size, page, cursor, select, max_age: page && MAX_AGE })];
  if (grid.dataset.table !== table.name || !grid.querySelector("table")) grid.replaceChildren(...skeleton());
  grid.dataset.table = table.name;
  grid.ariaBusy = "true";
  showFilterProblem();
  fill(notice);
  loading.run(
    async (signal) => {
      const answer = await fetchPage({ table: table.name, parameters, signal });
      const offset = offsetOf(state, answer);
      showInstead(answer.rows.length > 0 ? rowTable(table, answer.rows, offset) : emptyState(state, answer));
      showWarnings(answer);
      showPosition({ page: answer, offset });
      if (grid.getBoundingClientRect().top < 0) byId("results").scrollIntoView();
      done(true);
    },
    (problem) => {
      showInstead(failedState(problem, () => showRows(table, state, done)));
      showPosition();
      done(false);
    },
  );
}

/**
 * Puts something in the place of the rows.
 * @param {HTMLElement} content
 */
export function showInstead(content) {
  loading.cancel();
  fill(notice);
  grid.replaceChildren(content);
  grid.ariaBusy = "false";
  grid.scrollTop = 0;
  fitGrid();
}

/** Gives a table that is too wide a scrolling box of its own, with a shadow while there is more to the right. */
function fitGrid() {
  const width = grid.querySelector("table")?.offsetWidth ?? 0;
  grid.classList.toggle("wide", width > grid.offsetWidth);
  grid.classList.toggle("more", width - grid.scrollLeft > grid.clientWidth + 1);
}

/**
 * Moves the focus to a neighbouring row.
 * @param {1 | -1} step
 */
export function focusRow(step) {
  const lines = [...grid.querySelectorAll("tr")].slice(1);
  const index = lines.findIndex((line) => line === document.activeElement);
  lines[index < 0 ? 0 : index + step]?.focus();
}

grid.onscroll = fitGrid;
addEventListener("resize", fitGrid);
