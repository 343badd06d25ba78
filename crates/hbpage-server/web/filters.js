// The form made from a table's layout.

import { byId, el, fill, link } from "./dom.js";
import { addDays, isDay, isNumber } from "./format.js";
import { say } from "./language.js";
import { mended } from "./slips.js";
import { FIRST_PAGE, go } from "./state.js";

/** @import { Table } from "./api.js" */
/** @import { Problem } from "./problem.js" */
/** @import { State } from "./state.js" */

const form = byId("filters", HTMLFormElement);
const from = byId("from", HTMLInputElement);
const end = byId("end", HTMLInputElement);
const preset = byId("preset", HTMLSelectElement);
const where = byId("where", HTMLInputElement);
const keyFields = byId("key-fields");
const NARROW = matchMedia("(width < 720px)");

/** Whether the range leaves out its end, as it does after a click on a bar shorter than a day. */
let endsBefore = false;

/** @param {boolean} before */
function setEndsBefore(before) {
  endsBefore = before;
  byId("end-label").textContent = say(before ? "before" : "to");
}

/**
 * Named ranges of days, in the table's time zone.
 * @param {Table} table
 * @returns {[name: string, from: string, to: string][]}
 */
function presets(table) {
  const today = new Date(Date.now() + table.utc_offset * 1000).toISOString().slice(0, 10);
  const monthOf = (/** @type {string} */ day) => `${day.slice(0, 7)}-01`;
  const lastMonthEnd = addDays(monthOf(today), -1);
  const year = Number(today.slice(0, 4));
  return [
    [say("anyTime"), "", ""],
    [say("today"), today, today],
    [say("lastDays", { n: 7 }), addDays(today, -6), today],
    [say("lastDays", { n: 30 }), addDays(today, -29), today],
    [say("thisMonth"), monthOf(today), today],
    [say("lastMonth"), monthOf(lastMonthEnd), lastMonthEnd],
    [say("thisYear"), `${year}-01-01`, today],
    [say("lastYear"), `${year - 1}-01-01`, `${year - 1}-12-31`],
  ];
}

/**
 * A condition that would be valid on this table.
 * @param {Table} table
 */
function example(table) {
  const fields = table.fields.toReversed();
  const number = fields.find((field) => !field.key && isNumber(field));
  const text = fields.find(({ type }) => type === "text");
  const parts = [number && `${number.name} >= 100`, text && `${text.name} like 'a%'`].filter(Boolean);
  return say("forExample", { text: parts.slice(0, NARROW.matches ? 1 : 2).join(" and ") || "_written >= 2024-03-01" });
}

/**
 * An input for each key field, and for any other equality in the URL, so that none applies unseen.
 * @param {Table} table
 * @param {string[]} equalities
 */
function equalityInputs(table, equalities) {
  const inputs = table.fields
    .filter(({ name, key }) => key && name !== table.time && !table.scope.includes(name))
    .map(({ name }) => ({ name, value: "" }));
  for (const equality of equalities) {
    const [name = "", ...rest] = equality.split("=");
    const free = inputs.find((input) => input.name === name && !input.value);
    if (free) free.value = rest.join("=");
    else inputs.push({ name, value: rest.join("=") });
  }
  return inputs.map(({ name, value }, index) => {
    const id = `eq-${index}`;
    const input = el("input", { id, value, placeholder: say("any"), autocapitalize: "off" });
    Object.assign(input.dataset, { field: name, exact: value });
    const label = el("label", { htmlFor: id }, name);
    return el("div", { className: "field" }, label, input);
  });
}

/**
 * @param {Table} table
 * @param {State} state
 * @param {boolean} [keepsEdits] in the boxes whose applied text stays
 */
export function showFilters(table, state, keepsEdits) {
  const [focused, endedBefore] = [document.activeElement?.id, endsBefore];
  const edits = new Map(textInputs().map(({ id, value, dataset }) => [`${id} ${dataset.applied}`, value]));
  keyFields.replaceChildren(...equalityInputs(table, state.eq));
  if (focused?.startsWith("eq-")) document.getElementById(focused)?.focus();

  byId("range").hidden = table.time === null;
  byId("range-label").textContent = `${table.time} · ${table.timezone}`;
  from.value = state.from;
  end.value = state.to || state.before;
  setEndsBefore(!state.to && state.before !== "");
  for (const input of [from, end]) input.closest(".field")?.classList.toggle("long", input.value.length > 10);

  const ranges = presets(table);
  const custom = el("option", { hidden: true }, say("custom"));
  preset.replaceChildren(...ranges.map(([name]) => el("option", {}, name)), custom);
  preset.value = ranges.find(([, first, last]) => !endsBefore && first === from.value && last === end.value)?.[0] ?? say("custom");
  preset.onchange = () => {
    [, from.value, end.value] = ranges[preset.selectedIndex] ?? ["", "", ""];
    setEndsBefore(false);
    form.requestSubmit();
  };

  where.value = where.dataset.exact = state.where;
  where.placeholder = example(table);
  form.hidden = false;

  for (const input of textInputs()) {
    input.dataset.applied = input.value;
    if (keepsEdits) input.value = edits.get(`${input.id} ${input.value}`) ?? input.value;
  }
  if (end.value !== end.dataset.applied) setEndsBefore(endedBefore);
  byId("undo").onclick = () => {
    showFilters(table, state);
    where.focus();
  };
  markEdits();
  const found = slip();
  fill(byId("filter-hint"), ...(found ? [found.hint, link(found.mend)] : []));
}

/** What looks like a slip in the filters, if anything does, and the action that mends it along with any edits. */
export function slip() {
  const inputs = [...keyFields.querySelectorAll("input"), where];
  const hints = new Set(inputs.flatMap((input) => mended(input.dataset.exact ?? "", input === where).hints));
  const run = () => {
    for (const input of inputs) input.value = input.dataset.exact = mended(valueOf(input), input === where).text;
    for (const input of inputs) input.dataset.applied = input.value;
    form.requestSubmit();
  };
  return hints.size > 0 ? { hint: [...hints].map((hint) => say(hint)).join(" "), mend: { label: say("mend"), run } } : undefined;
}

/** An input cannot hold a line break, so one that is not edited stands for the text in the URL. @param {HTMLInputElement} input */
function valueOf({ value, dataset }) {
  return value === dataset.applied ? (dataset.exact ?? value) : value;
}

function textInputs() {
  return [...keyFields.querySelectorAll("input"), from, end, where];
}

/** Marks what is typed but not applied, since the rows below do not follow it. */
function markEdits() {
  const edited = textInputs().filter((input) => input.classList.toggle("edited", input.value !== input.dataset.applied));
  byId("not-applied").hidden = edited.length === 0;
  byId("cost").hidden = edited.length > 0;
}

form.oninput = markEdits;

/**
 * Shows what is wrong with the filters under them, with the faulty part of a condition marked.
 * @param {Problem} [problem]
 */
export function showFilterProblem(problem) {
  const box = byId("filter-error");
  const { option, field, start: isRange } = problem?.parts ?? {};
  const ofField = textInputs().filter(({ dataset }) => dataset.field === field);
  const faulty = { eq: ofField, from: isRange ? [from, end] : [from], to: [end], before: [end] }[option ?? ""] ?? (problem?.place ? [where] : []);
  for (const input of textInputs()) input.ariaInvalid = String(faulty.includes(input));
  if (!problem) return fill(box);
  fill(box, el("span", {}, problem.text));
  if (!problem.place) return;
  const { condition, start, end: stop } = problem.place;
  const characters = [...condition];
  const part = (/** @type {number} */ first, /** @type {number} */ past) => characters.slice(Math.max(first, 0), past).join("");
  box.append(el("code", {}, part(start - 80, start), el("mark", {}, part(start, stop) || "\u00a0\u00a0"), part(stop, stop + 80)));
  if (where.value === condition) where.setSelectionRange(part(0, start).length, part(0, stop).length);
}

form.onsubmit = (event) => {
  event.preventDefault();
  const filled = [...keyFields.querySelectorAll("input")].filter((input) => valueOf(input) !== "");
  const [first, last] = [from, end].map(({ value }) => value.replace(/\p{Cf}/gu, "").trim());
  go({
    ...FIRST_PAGE,
    eq: filled.map((input) => `${input.dataset.field}=${valueOf(input)}`),
    where: valueOf(where).trim(),
    from: first,
    to: endsBefore ? "" : last,
    before: endsBefore ? last : "",
  });
};

byId("clear").onclick = () => {
  for (const input of textInputs()) input.value = input.dataset.exact = "";
  form.requestSubmit();
};

for (const input of [from, end]) {
  const calendar = byId(`${input.id}-day`, HTMLInputElement);
  byId(`${input.id}-pick`).onclick = () => {
    calendar.value = isDay(input.value) ? input.value : "";
    calendar.showPicker();
  };
  calendar.onchange = () => {
    input.value = calendar.value;
    if (input === end) setEndsBefore(false);
    markEdits();
  };
}
