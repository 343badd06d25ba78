// The whole state of the page, which lives in its URL under the API's own parameter names.

import { isNumber } from "./format.js";

/** @import { Pairs, Table } from "./api.js" */

/**
 * @typedef {object} State
 * @property {string} table
 * @property {string[]} eq each FIELD=VALUE
 * @property {string} where
 * @property {string} from
 * @property {string} to
 * @property {string} before
 * @property {string} sort
 * @property {string} reverse
 * @property {string} size
 * @property {string} page
 * @property {string} cursor
 * @property {string} back set if the cursor leads to earlier rows
 * @property {string} row the key of the row whose detail is open
 * @property {string[]} cell in a set, or where each cell is a row, the FIELD=VALUE that tell it from the others of its key
 * @property {string} plan
 * @property {string[]} hide the fields that the list leaves out
 * @property {string} sum the field that the summary adds up
 * @property {string} by the field that it counts by
 * @property {string} chart the field that the chart adds up, in place of counting rows
 * @property {string} step
 */

export const DEFAULT_SIZE = 20;
const LARGEST_SIZE = 10_000;
export const FIRST_PAGE = { page: "", cursor: "", back: "", row: "", cell: [] };
export const NO_FILTERS = { eq: [], where: "", from: "", to: "", before: "" };
export const STEPS = /** @type {const} */ (["minute", "hour", "day", "week", "month", "year"]);

/**
 * The text if it is a whole number from 1 to `most`. Any other is dropped, since the form could not correct it.
 * @param {number} most
 * @param {string} text
 */
function upTo(most, text) {
  return /^0*[1-9]\d*$/.test(text) && Number(text) <= most ? text : "";
}

/** @returns {State} */
export function current() {
  const parameters = new URLSearchParams(location.search);
  const get = (/** @type {string} */ name) => parameters.get(name) ?? "";
  const conditions = parameters.getAll("where");
  return {
    table: get("table"),
    eq: parameters.getAll("eq"),
    where: conditions.length > 1 ? conditions.map((text) => `(${text})`).join(" and ") : get("where"),
    from: get("from"),
    to: get("to"),
    before: get("before"),
    sort: get("sort"),
    reverse: get("reverse") === "true" ? "true" : "",
    size: upTo(LARGEST_SIZE, get("size")),
    page: get("page") === "last" ? "last" : upTo(Number.MAX_SAFE_INTEGER, get("page")),
    cursor: get("cursor"),
    back: get("back"),
    row: get("row"),
    cell: parameters.getAll("cell"),
    plan: get("plan"),
    hide: parameters.getAll("hide"),
    sum: get("sum"),
    by: get("by"),
    chart: get("chart"),
    step: STEPS.find((step) => step === get("step")) ?? "",
  };
}

/**
 * Drops from the URL the choices that this table does not offer, since no control could correct them.
 * @param {Table} table
 */
export function fitTo({ name, fields }) {
  const { sort, hide, sum, by, chart, ...rest } = current();
  const known = (/** @type {string} */ wanted, among = fields) => among.find((field) => field.name === wanted)?.name ?? "";
  const numbers = fields.filter(isNumber);
  const sorts = sortTerms(sort).every(({ field }) => known(field) || ["_key", "_written", "_table"].includes(field));
  const hidesAll = fields.every((field) => hide.includes(field.name));
  const fitted = { sort: sorts ? sort : "", hide: hidesAll ? [] : hide, sum: known(sum, numbers), by: known(by), chart: known(chart, numbers) };
  history.replaceState(null, "", `?${new URLSearchParams(pairs({ ...rest, table: name, ...fitted }))}`);
}

/** @param {string} sort such as `amount:desc,status` */
export function sortTerms(sort) {
  const terms = sort.split(",").filter(Boolean).map((term) => term.split(":").map((part) => part.trim()));
  return terms.map(([field = "", direction]) => ({ field, descending: direction?.toLowerCase() === "desc" }));
}

/**
 * @param {Table} table
 * @param {State} state
 */
export function shownFields({ fields }, { hide }) {
  return fields.filter(({ name }) => !hide.includes(name));
}

/**
 * The values that are set, as parameters.
 * @param {Record<string, string | string[]>} values
 * @returns {Pairs}
 */
export function pairs(values) {
  return Object.entries(values).flatMap(([name, value]) =>
    [value].flat().filter(Boolean).map((text) => /** @type {[string, string]} */ ([name, text])),
  );
}

/**
 * The parameters that decide which rows there are.
 * @param {State} state
 */
export function filters({ eq, where, from, to, before }) {
  return pairs({ eq, where, from, to, before });
}

/**
 * The parameters that decide which rows there are, and their order. A cursor is tied to them.
 * @param {State} state
 */
export function ordering(state) {
  return [...filters(state), ...pairs({ sort: state.sort, reverse: state.reverse })];
}

/** @param {State} state */
export function pageSize(state) {
  return Number(state.size) || DEFAULT_SIZE;
}

/**
 * Moves to a changed state, as a step that Back undoes. Naming a page reads it, even if it is the one on show.
 * @param {Partial<State>} change
 */
export function go(change) {
  const [before, after] = [{}, change].map((values) => `?${new URLSearchParams(pairs({ ...current(), ...values }))}`);
  if (after !== before) history.pushState(null, "", after);
  dispatchEvent(new PopStateEvent("popstate", { state: "page" in change }));
}
