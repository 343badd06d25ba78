// The whole state of the page, which lives in its URL under the API's own parameter names.

/** @import { Pairs } from "./api.js" */

/**
 * @typedef {object} State
 * @property {string} table
 * @property {string[]} eq each FIELD=VALUE
 * @property {string} where
 * @property {string} from
 * @property {string} to
 * @property {string} before
 * @property {string} reverse
 * @property {string} size
 * @property {string} page
 * @property {string} cursor
 * @property {string} starts how many rows precede a page reached by "next"; a cursor does not say
 * @property {string} ends how many rows precede the end of a page reached by "previous"
 * @property {string} row the key of the row whose detail is open
 * @property {string} plan
 */

export const DEFAULT_SIZE = 20;
const LARGEST_SIZE = 10_000;
export const FIRST_PAGE = { page: "", cursor: "", starts: "", ends: "", row: "" };
export const NO_FILTERS = { eq: [], where: "", from: "", to: "", before: "" };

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
    reverse: get("reverse") === "true" ? "true" : "",
    size: upTo(LARGEST_SIZE, get("size")),
    page: get("page") === "last" ? "last" : upTo(Number.MAX_SAFE_INTEGER, get("page")),
    cursor: get("cursor"),
    starts: get("starts"),
    ends: get("ends"),
    row: get("row"),
    plan: get("plan"),
  };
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

/** @param {State} state */
export function pageSize(state) {
  return Number(state.size) || DEFAULT_SIZE;
}

/**
 * Moves to a changed state, as a step that Back undoes.
 * @param {Partial<State>} change
 */
export function go(change) {
  const search = `?${new URLSearchParams(pairs({ ...current(), ...change }))}`;
  if (search !== location.search) history.pushState(null, "", search);
  dispatchEvent(new PopStateEvent("popstate"));
}
