// The table of rows: its cells and headings, its scrolling, and the focus within it.

import { openRow } from "./detail.js";
import { byId, el, icon } from "./dom.js";
import { figures, known } from "./figures.js";
import { cell } from "./format.js";
import { grouped, say } from "./language.js";
import { FIRST_PAGE, current, go, shownFields, sortTerms } from "./state.js";

/** @import { Field, Row, Table } from "./api.js" */
/** @import { State } from "./state.js" */

const LONGEST_CELL = 200;
const SIDEWAYS_PIXELS = 160;

const grid = byId("grid");

/** @param {State} state */
function orderOf({ sort, reverse }) {
  return sortTerms(sort).map((term) => ({ ...term, descending: term.descending !== Boolean(reverse) }));
}

/**
 * Sorts a field up, then down, then not at all.
 * @param {string} field
 * @param {boolean} keepsOthers
 */
function cycleSort(field, keepsOthers) {
  const terms = orderOf(current()).filter((term) => keepsOthers || term.field === field);
  const cycled = terms.flatMap((term) => (term.field !== field ? [term] : term.descending ? [] : [{ field, descending: true }]));
  if (!terms.some((term) => term.field === field)) cycled.push({ field, descending: false });
  go({ ...FIRST_PAGE, reverse: "", sort: cycled.map((term) => term.field + (term.descending ? ":desc" : "")).join(",") });
}

/**
 * @param {Field} field
 * @param {State} state
 */
function heading({ name, type, key }, state) {
  const terms = orderOf(state);
  const rank = terms.findIndex(({ field }) => field === name);
  const ariaSort = rank < 0 ? null : terms[rank]?.descending ? "descending" : "ascending";
  const button = el("button", { type: "button", title: say("sortBy", { field: name, type }) }, name, icon("up"));
  const head = el("th", { className: type, scope: "col", ariaSort }, button, rank >= 0 && terms.length > 1 ? el("sup", {}, String(rank + 1)) : "", key ? el("small", {}, say("key")) : "");
  head.onclick = ({ shiftKey }) => cycleSort(name, shiftKey);
  return head;
}

/**
 * @param {Table} table
 * @param {State} state
 * @param {Row[]} rows
 */
export function rowTable(table, state, rows) {
  const fields = shownFields(table, state);
  const body = el("tbody", {});
  const order = orderOf(state).map(({ field, descending }) => `${field} ${descending ? "↓" : "↑"}`).join(", ");
  byId("order").textContent = order && say("sortedBy", { order });
  for (const [index, row] of rows.entries()) {
    const open = () => openRow(table, row);
    const line = el("tr", { tabIndex: index === 0 ? 0 : -1, className: row._error ? "misfit" : "" });
    // Dragging across a cell selects its text, and should not open the row.
    line.onclick = () => getSelection()?.type === "Range" || open();
    line.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      open();
    };
    line.append(el("td", { className: "ordinal" }), ...fields.map(({ name, type }) => el("td", { className: type }, ...cell(row[name], type, LONGEST_CELL))));
    body.append(line);
  }
  const headings = el("tr", {}, el("th", { className: "ordinal", scope: "col" }, "#"), ...fields.map((field) => heading(field, state)));
  return el("table", {}, el("thead", {}, headings), body);
}

function lines() {
  return [...grid.querySelectorAll("tr")].slice(1);
}

/**
 * Replaces what the grid holds. The focus stays on the same heading, or else goes to the first row.
 * @param {HTMLElement[]} content
 */
export function fillGrid(...content) {
  const headings = () => [...(grid.querySelector("thead")?.querySelectorAll("button") ?? [])];
  const hadFocus = grid.contains(document.activeElement);
  const column = headings().findIndex((button) => button === document.activeElement);
  const { scrollLeft } = grid;
  grid.replaceChildren(...content);
  grid.scrollLeft = scrollLeft;
  if (hadFocus) (headings()[column] ?? lines()[0] ?? grid).focus({ preventScroll: true });
  fitGrid();
}

/**
 * A table that is too wide scrolls sideways, with a shadow on the side that has more. It never scrolls
 * up and down by itself, which would hide rows. Headings cannot be sticky in such a box, so they are moved.
 */
function fitGrid() {
  const table = grid.querySelector("table");
  const width = table?.offsetWidth ?? 0;
  const isWide = grid.classList.toggle("wide", width > grid.offsetWidth);
  grid.classList.toggle("more", width - grid.scrollLeft > grid.clientWidth + 1);
  grid.classList.toggle("scrolled", grid.scrollLeft > 0);
  if (!table?.tHead) return;
  const hidden = Math.min(-table.getBoundingClientRect().top, table.offsetHeight - table.tHead.offsetHeight);
  table.tHead.style.translate = isWide && hidden > 0 ? `0 ${hidden}px` : "";
}

/**
 * Moves the focus to a neighbouring row.
 * @param {1 | -1} step
 */
export function focusRow(step) {
  const [all, { scrollLeft }] = [lines(), grid];
  const index = all.findIndex((line) => line === document.activeElement);
  all[index < 0 ? 0 : index + step]?.focus({ preventScroll: true });
  document.activeElement?.scrollIntoView({ block: "nearest" });
  grid.scrollLeft = scrollLeft;
}

/** @param {1 | -1} direction */
export function scrollSideways(direction) {
  grid.scrollLeft += direction * SIDEWAYS_PIXELS;
}

figures.addEventListener("change", () => {
  const { page, offset } = known();
  if (!page) return;
  for (const [index, line] of lines().entries()) line.cells[0]?.replaceChildren(offset === undefined ? "" : grouped(offset + index + 1));
  fitGrid();
});
grid.onscroll = fitGrid;
addEventListener("scroll", fitGrid);
addEventListener("resize", fitGrid);
