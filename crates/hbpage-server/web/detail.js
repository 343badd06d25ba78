// One row in full, with its key taken apart.

import { Latest, ask } from "./api.js";
import { byId, el, icon, skeleton, stateBox } from "./dom.js";
import { cell, counted, sentence } from "./format.js";
import { current, go, pairs } from "./state.js";

/** @import { Detail, Table } from "./api.js" */
/** @import { Child } from "./dom.js" */

const TINTS = 4;
const LONGEST_CELL = 20_000;

const dialog = byId("detail", HTMLDialogElement);
const body = byId("detail-body");
const loading = new Latest();

/**
 * @param {string} name
 * @param {string} about
 * @param {Child[]} value
 */
function entry(name, about, ...value) {
  return el("div", {}, el("dt", {}, name, el("small", {}, about)), el("dd", {}, ...value));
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
    const value = computed ? [] : cell(row[field], type ?? "", LONGEST_CELL);
    const stored = el("small", {}, "stored as ", el("code", { className }, bytes));
    list.append(entry(field, `${computed ? "prefix" : type} · ${counted(length, "byte")}`, ...value, stored));
  }
  const length = key.reduce((sum, part) => sum + part.length, 0);
  return el("section", {}, el("h3", {}, "Key", el("small", {}, counted(length, "byte"))), whole, list);
}

/**
 * @param {Table} table
 * @param {Detail} detail
 */
function columnSection(table, { row }) {
  const columns = table.fields
    .filter(({ key }) => !key)
    .map(({ name, type, column }) => entry(name, column ? `${type} · ${column}` : type, ...cell(row[name], type, LONGEST_CELL)));
  const written = entry("_written", "newest cell", ...cell(row._written, "timestamp", LONGEST_CELL));
  return el("section", {}, el("h3", {}, "Columns"), el("dl", {}, ...columns, written));
}

/**
 * Opens the row with this key, or closes the detail when the key is empty.
 * @param {Table} table
 * @param {string} key
 */
export function showDetail(table, key) {
  loading.cancel();
  if (!key) return dialog.close();
  body.replaceChildren(...skeleton());
  if (!dialog.open) dialog.showModal();
  loading.run(
    async (signal) => {
      const detail = await ask("row", { table: table.name, parameters: pairs({ key }), signal });
      const misfit = detail.row._error ? el("p", { className: "strip warning" }, icon("alert"), sentence(String(detail.row._error))) : "";
      body.replaceChildren(misfit, keySection(detail), columnSection(table, detail));
    },
    (problem) => body.replaceChildren(stateBox("alert", "The row could not be loaded", sentence(problem.message))),
  );
}

dialog.onclose = () => !dialog.open && current().row && go({ row: "" });
dialog.onpointerdown = (event) => {
  if (event.target === dialog) dialog.close();
};
byId("close-detail").onclick = () => dialog.close();
