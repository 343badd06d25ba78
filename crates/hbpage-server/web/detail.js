// One row in full, with its key taken apart.

import { Latest, ask } from "./api.js";
import { byId, el, icon, link, skeleton, stateBox } from "./dom.js";
import { cell, sentence } from "./format.js";
import { say } from "./language.js";
import { current, go, pairs } from "./state.js";

/** @import { Cell, Detail, Row, Table } from "./api.js" */
/** @import { State } from "./state.js" */
/** @import { Child } from "./dom.js" */

const TINTS = 4;
const LONGEST_CELL = 20_000;
const LONGEST_MARK = 200;

const dialog = byId("detail", HTMLDialogElement);
const body = byId("detail-body");
const loading = new Latest();

/** The misfit cell that was clicked last, and what the URL says of it. @type {{row: Row, place: string} | undefined} */
let clickedCell;

/**
 * @param {string} name
 * @param {string} about
 * @param {Child[]} value
 */
function entry(name, about, ...value) {
  return el("div", {}, el("dt", {}, name, el("small", {}, about)), el("dd", {}, ...value));
}

/**
 * A cell, cut short until the user asks for all of it.
 * @param {Cell | undefined} value
 * @param {string} type
 */
function contents(value, type) {
  const shown = el("span", {}, ...cell(value, type, LONGEST_CELL));
  if (String(value).length <= LONGEST_CELL) return shown;
  const showAll = () => {
    // A cell may have more parts than a call can take arguments.
    shown.replaceChildren();
    for (const part of cell(value, type, Infinity)) shown.append(part);
    shown.tabIndex = -1;
    shown.focus({ preventScroll: true });
  };
  shown.prepend(el("div", {}, link({ label: say("showAll", { n: [...String(value)].length }), run: showAll })));
  return shown;
}

/** @param {Detail} detail */
function keySection({ row, key }) {
  const whole = el("code", { className: "whole-key" });
  const list = el("dl", {});
  for (const { field, type, computed, bytes, length } of key) {
    if (field === null) {
      whole.append(bytes);
      continue;
    }
    const className = `tint tint-${list.children.length % TINTS}`;
    whole.append(el("span", { className, title: field }, bytes));
    const value = computed ? "" : contents(row[field], type ?? "");
    const stored = el("small", {}, say("storedAs"), el("code", { className }, bytes));
    list.append(entry(field, `${computed ? say("prefix") : type} · ${say("bytes", { n: length })}`, value, stored));
  }
  const length = key.reduce((sum, part) => sum + part.length, 0);
  return el("section", {}, el("h3", {}, say("keyHeading"), el("small", {}, say("bytes", { n: length }))), whole, list);
}

/**
 * @param {Table} table
 * @param {Detail} detail
 */
function columnSection(table, { row }) {
  const columns = table.fields
    .filter(({ key }) => !key)
    .map(({ name, type, column }) => entry(name, column ? `${type} · ${column}` : type, contents(row[name], type)));
  const written = entry("_written", say("newestCell"), contents(row._written, "timestamp"));
  const own = table.set ? entry("_table", table.set, contents(row._table, "text")) : "";
  return el("section", {}, el("h3", {}, say("columns")), el("dl", {}, ...columns, written, own));
}

/**
 * @param {Table} table
 * @param {Detail} detail
 */
function versionSection(table, { versions = [], more_versions }) {
  const earlier = versions.filter((version) => version.earlier);
  if (earlier.length === 0 && !more_versions) return "";
  const entries = earlier.map(({ column, field, timestamp, written, value }) => {
    const type = table.fields.find(({ name }) => name === field)?.type ?? "bytes";
    return entry(field ?? column, field ? column : type, contents(value, type), el("small", {}, contents(written ?? timestamp, "timestamp")));
  });
  const more = more_versions ? el("p", { className: "absent" }, say("moreVersions")) : "";
  return el("section", { id: "versions" }, el("h3", {}, say("earlierVersions")), el("dl", {}, ...entries), more);
}

/**
 * Puts a row into the URL, with what tells it from others of its key. That may be unreadable in a
 * cell that is a misfit, so such a cell is also named by those of its values that fit there.
 * @param {Table} table
 * @param {Row} row
 */
export function openRow(table, row) {
  const isDoubtful = table.cells && row._error;
  const values = isDoubtful ? [...table.fields.filter(({ key }) => !key).map(({ name }) => name), "_written"] : [];
  const names = [...table.apart_by, ...values.filter((name) => String(row[name]).length <= LONGEST_MARK)];
  const named = { row: String(row._key), cell: [...new Set(names)].filter((name) => row[name] !== null).map((name) => `${name}=${row[name]}`) };
  clickedCell = isDoubtful ? { row, place: JSON.stringify([named.row, named.cell]) } : undefined;
  go(named);
}

/**
 * Two such cells may differ only in what the URL leaves out, and then the server may have found the other one.
 * @param {State} state
 * @param {Detail} found
 * @returns {Detail}
 */
function asClicked(state, found) {
  const row = clickedCell?.place === JSON.stringify([state.row, state.cell]) ? clickedCell.row : found.row;
  return Object.keys(row).every((name) => row[name] === found.row[name]) ? found : { row, key: found.key };
}

/**
 * Opens the row that the state names, or closes the detail if it names none.
 * @param {Table} table
 * @param {State} state
 */
export function showDetail(table, state) {
  loading.cancel();
  if (!state.row) return dialog.close();
  body.replaceChildren(...skeleton());
  if (!dialog.open) dialog.showModal();
  void loading.run(
    async (signal) => {
      const detail = asClicked(state, await ask("row", { table: table.name, parameters: pairs({ key: state.row, eq: state.cell }), signal }));
      const misfit = detail.row._error ? el("p", { className: "strip warning" }, icon("alert"), say("misfit"), " ", sentence(String(detail.row._error))) : "";
      body.replaceChildren(misfit, keySection(detail), columnSection(table, detail), versionSection(table, detail));
    },
    (problem) => body.replaceChildren(stateBox("alert", say("rowFailed"), problem.text, problem.remedy(() => showDetail(table, state)))),
  );
}

dialog.onclose = () => !dialog.open && current().row && go({ row: "", cell: [] });
dialog.onpointerdown = (event) => {
  if (event.target === dialog) dialog.close();
};
byId("close-detail").onclick = () => dialog.close();
