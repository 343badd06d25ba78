// Brings each part of the page in line with the URL, reloading only what a change touches.

import { ask } from "./api.js";
import { clearChart, showChart } from "./chart.js";
import { showColumns } from "./columns.js";
import { showDetail } from "./detail.js";
import { byId, el, skeleton, stateBox } from "./dom.js";
import { showDownloads } from "./download.js";
import { figures, known, showFigures } from "./figures.js";
import { showFilters } from "./filters.js";
import { focusRow, scrollSideways } from "./grid.js";
import { locale, say, switchLanguage, translatePage } from "./language.js";
import { showPlan } from "./plan.js";
import { Problem } from "./problem.js";
import { redrawRows, showInstead, showRows } from "./rows.js";
import { FIRST_PAGE, current, filters, fitTo, go } from "./state.js";
import { clearSummary, showSummary } from "./summary.js";

/** @import { Table } from "./api.js" */

const THEME = "hbpage.theme";
const picker = byId("table", HTMLSelectElement);

/** What each part was last drawn from. @type {Map<string, string>} */
const drawn = new Map();
/** @type {Table | undefined} */
let table;
/** The parts that are empty until the count has answered. @type {Set<typeof showChart>} */
const awaited = new Set();
/** The figures that were known when the chart and the summary were read, and the rows' version then. */
let basis = { facts: known(), version: known().version };

/**
 * @param {string} part
 * @param {unknown[]} inputs
 */
function changed(part, ...inputs) {
  const [before, now] = [drawn.get(part), JSON.stringify(inputs)];
  drawn.set(part, now);
  return before !== now;
}

/** @param {string} name */
function openTable(name) {
  history.pushState(null, "", `?${new URLSearchParams({ table: name })}`);
  go({});
}

/**
 * Empties the chart or the summary, to be read again.
 * @param {typeof clearChart} clear
 * @param {typeof showChart} read
 */
function drop(clear, read) {
  if (table) clear(table, current());
  awaited.add(read);
}

// A chart or a sum stays beside other rows only if the server has proved that nothing has changed.
figures.addEventListener("change", () => {
  const [facts, version] = [known(), known().total?.version];
  if (basis.version === undefined ? basis.facts !== facts : basis.version !== version) {
    drop(clearChart, showChart);
    drop(clearSummary, showSummary);
    basis = { facts, version: undefined };
  }
  if (!table || facts.countedAt === undefined) return;
  if (awaited.size === 2) basis.version = version;
  for (const read of awaited) read(table, current());
  awaited.clear();
});

/**
 * @param {Table} table
 * @param {boolean} rereads whether to read the rows even if they are those on show
 */
function show(table, rereads) {
  fitTo(table);
  const [state, language] = [current(), locale()];
  const query = [table.name, filters(state)];
  const ordered = [query, state.sort, state.reverse];
  document.title = `${table.name} · hbpage`;
  byId("key-template").textContent = table.key;
  byId("reverse").ariaPressed = String(state.reverse !== "");
  byId("show-plan").ariaPressed = String(state.plan !== "");
  byId("refresh").onclick = () => [showRows(table, current(), true), showPlan(current())];

  const isNewQuery = changed("query", query);
  if (changed("filters", query, language)) showFilters(table, state, !changed("table", table.name));
  if (isNewQuery) showFigures({});
  const chart = changed("chart", state.chart, state.step, language);
  const summary = changed("summary", state.sum, state.by, language);
  const columns = changed("columns", table.name, state.hide, language);
  if (chart) drop(clearChart, showChart);
  if (summary) drop(clearSummary, showSummary);
  if (columns) showColumns(table, state);
  if (changed("rows", ordered, state.size, state.page, state.cursor) || rereads) showRows(table, state, false);
  else if (chart || summary || columns) redrawRows();
  if (changed("downloads", ordered, state.hide, language)) showDownloads(table, state);
  if (changed("plan", ordered, state.plan, language)) showPlan(state);
  if (changed("detail", table.name, state.row, state.cell, language)) showDetail(table, state);
}

/**
 * @param {Table[]} tables
 * @param {boolean} rereads
 */
function render(tables, rereads) {
  const first = tables[0]?.name ?? "";
  table = tables.find(({ name }) => name === (current().table || first));
  picker.value = table?.name ?? "";
  byId("toolbar").hidden = !table;
  if (table) return show(table, rereads);
  drawn.clear();
  for (const id of ["filters", "summary", "chart", "plan"]) byId(id).hidden = true;
  const open = { label: say("openTable", { name: first }), run: () => openTable(first) };
  showInstead(stateBox("alert", say("noSuchTable"), say("noTableNamed", { name: current().table }), open));
}

/** @type {Record<string, (event: KeyboardEvent) => void>} */
const SHORTCUTS = {
  ArrowLeft: ({ shiftKey }) => byId(shiftKey ? "first" : "prev").click(),
  ArrowRight: ({ shiftKey }) => byId(shiftKey ? "last" : "next").click(),
  ArrowDown: () => focusRow(1),
  ArrowUp: () => focusRow(-1),
  j: () => focusRow(1),
  k: () => focusRow(-1),
  h: () => scrollSideways(-1),
  l: () => scrollSideways(1),
  g: () => byId("goto").focus(),
  "/": () => byId("where").focus(),
};

document.onkeydown = (event) => {
  const typing = event.target instanceof HTMLElement && event.target.matches("input, select") ? event.target : null;
  if (event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]")) return;
  if (typing) return event.key === "Escape" ? typing.blur() : undefined;
  const shortcut = SHORTCUTS[event.key] ?? SHORTCUTS[event.key.toLowerCase()];
  const scrolls = /Down|Up/.test(event.key) && !byId("grid").contains(document.activeElement);
  if (!shortcut || scrolls || (byId("pager").hidden && event.key !== "/")) return;
  event.preventDefault();
  shortcut(event);
};

const theme = document.documentElement.dataset;
theme.theme = localStorage.getItem(THEME) ?? "";
byId("theme").onclick = () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (theme.theme || system) === "dark" ? "light" : "dark";
  theme.theme = chosen === system ? "" : chosen;
  localStorage.setItem(THEME, theme.theme);
};
byId("language").onclick = () => {
  switchLanguage();
  go({});
};

// Applying the same filters again redraws them. Capturing runs this before the form's own handler.
byId("filters").addEventListener("submit", () => drawn.clear(), { capture: true });
picker.onchange = () => openTable(picker.value);
byId("reverse").onclick = () => go({ ...FIRST_PAGE, reverse: current().reverse ? "" : "true" });
byId("show-plan").onclick = () => go({ plan: current().plan ? "" : "true" });

translatePage();
byId("grid").replaceChildren(...skeleton());
ask("tables").then(
  ({ tables }) => {
    picker.replaceChildren(...tables.map(({ name }) => el("option", {}, name)));
    picker.hidden = false;
    addEventListener("popstate", ({ state }) => render(tables, state === true));
    render(tables, false);
  },
  (error) => {
    const problem = Problem.from(error);
    showInstead(stateBox("alert", say("tablesFailed"), problem.text, problem.remedy(() => location.reload())));
  },
);
