// The sum of one field, and counts by another. A click on a count narrows the list to its rows.

import { Latest, ask, readWhole } from "./api.js";
import { byId, el, offerChoices } from "./dom.js";
import { compareTotal } from "./figures.js";
import { amount, cell, isNumber } from "./format.js";
import { grouped, say } from "./language.js";
import { FIRST_PAGE, filters, go, pairs } from "./state.js";

/** @import { Cell, Field, Row, Summary, Table } from "./api.js" */
/** @import { State } from "./state.js" */

const MOST_GROUPS = 20;
const LONGEST_VALUE = 40;

const sumField = byId("sum-field", HTMLSelectElement);
const byField = byId("by-field", HTMLSelectElement);
const sum = byId("sum");
const groups = byId("groups");
const note = byId("summary-note");
const loading = new Latest();

/**
 * @param {State} state
 * @param {Cell} value
 * @param {boolean} hasMisfits whether the group with no value may hold unreadable ones
 */
function narrow({ by, eq, where }, value, hasMisfits) {
  // A blank input means any value, so null and the empty text take a condition.
  if (value !== null && value !== "") return go({ ...FIRST_PAGE, eq: [...new Set([...eq, `${by}=${value}`])] });
  const name = /^\w+$/.test(by) ? by : `'${by}'`;
  const test = value === "" ? `${name} = ''` : hasMisfits ? `(${name} is null or ${name} is unreadable)` : `${name} is null`;
  go({ ...FIRST_PAGE, where: where && where !== test ? `(${where}) and ${test}` : test });
}

/**
 * @param {Table} table
 * @param {State} state
 * @param {Row} group
 * @param {boolean} hasMisfits
 */
function groupButton(table, state, group, hasMisfits) {
  const value = group[state.by] ?? null;
  const type = table.fields.find(({ name }) => name === state.by)?.type ?? "";
  const button = el("button", { type: "button", title: say("narrowTo"), onclick: () => narrow(state, value, hasMisfits) });
  button.append(el("span", {}, ...cell(value, type, LONGEST_VALUE)), " ", el("strong", {}, grouped(Number(group._rows))));
  if (state.sum) button.append(" ", el("small", {}, amount(group[`sum(${state.sum})`])));
  return button;
}

/**
 * @param {Table} table
 * @param {State} state
 * @param {Summary | undefined} whole
 * @param {Summary | undefined} divided
 */
function draw(table, state, whole, divided) {
  const value = amount(whole?.groups[0]?.[`sum(${state.sum})`]);
  if (whole) sum.textContent = whole.exact ? value : say("soFar", { value });
  const unfinished = [whole, divided].find((summary) => summary && !summary.exact);
  const misfits = Math.max(whole?.misfits ?? 0, divided?.misfits ?? 0);
  groups.replaceChildren(...(divided?.groups ?? []).slice(0, MOST_GROUPS).map((group) => groupButton(table, state, group, misfits > 0)));
  const notes = [
    unfinished && say("unfinished"),
    (divided?.groups.length ?? 0) > MOST_GROUPS && say("topGroups", { n: MOST_GROUPS }),
    misfits > 0 && say("unreadable", { n: misfits }),
  ];
  note.textContent = notes.filter(Boolean).join(" ");
  groups.classList.toggle("cut-short", divided?.exact === false);
  const all = (whole ?? divided)?.groups ?? [];
  if (!unfinished && all.length <= MOST_GROUPS) compareTotal(all.reduce((rows, group) => rows + Number(group._rows), 0));
  return !unfinished;
}

/**
 * Empties the summary, and offers this table's fields. What is about to be filled keeps its place.
 * @param {Table} table
 * @param {State} state
 */
export function clearSummary(table, state) {
  loading.cancel();
  const offer = (/** @type {HTMLSelectElement} */ select, /** @type {Field[]} */ fields, /** @type {string} */ chosen) =>
    offerChoices(select, [["", say("none")], ...fields.map(({ name }) => /** @type {[string, string]} */ ([name, name]))], chosen);
  offer(sumField, table.fields.filter(isNumber), state.sum);
  offer(byField, table.fields.filter(({ name }) => !table.scope.includes(name)), state.by);
  byId("summary").hidden = false;
  groups.hidden = !state.by;
  if (groups.contains(document.activeElement)) byId("grid").focus({ preventScroll: true });
  for (const part of [sum, groups, note]) part.replaceChildren();
}

/**
 * @param {Table} table
 * @param {State} state
 */
export function showSummary(table, state) {
  if (!state.sum && !state.by) return;
  const read = async (/** @type {string} */ budget, /** @type {AbortSignal} */ signal) => {
    const summarize = (/** @type {Record<string, string>} */ more) =>
      ask("summary", { table: table.name, parameters: [...filters(state), ...pairs({ sum: state.sum, budget, ...more })], signal });
    const answers = await Promise.all([
      state.sum ? summarize({}) : undefined,
      state.by ? summarize({ by: state.by, top: String(MOST_GROUPS + 1) }) : undefined,
    ]);
    return draw(table, state, ...answers);
  };
  readWhole(loading, note, read, () => clearSummary(table, state));
}

sumField.onchange = () => go({ sum: sumField.value });
byField.onchange = () => go({ by: byField.value });
