// The pager. Neighbouring pages go by cursor, which writes cannot shift; the others go by number.

import { byId, el } from "./dom.js";
import { grouped } from "./format.js";
import { DEFAULT_SIZE, FIRST_PAGE, current, go, pageSize } from "./state.js";

/** @import { Count, Page } from "./api.js" */

const SIZES = [10, DEFAULT_SIZE, 50, 100, 500];
const goto = byId("goto", HTMLInputElement);
const sizes = byId("size", HTMLSelectElement);

/** @type {{page: Page, offset: number | null} | undefined} */
let position;
/** @type {Count | undefined} */
let total;

/** @param {typeof position} [shown] */
export function showPosition(shown) {
  position = shown;
  render();
}

/** @param {Count} [count] */
export function showPageCount(count) {
  total = count;
  render();
}

/** @param {number | "last"} page */
function jump(page) {
  go({ ...FIRST_PAGE, page: page === 1 ? "" : String(page) });
}

/**
 * The numbers to offer: both ends and the pages around this one, with null for a gap.
 * @param {number} here
 * @param {number} last
 * @returns {(number | null)[]}
 */
function pageNumbers(here, last) {
  const run = (/** @type {number} */ first, /** @type {number} */ length) => Array.from({ length }, (_, index) => first + index);
  if (last <= 7) return run(1, last);
  if (here <= 4) return [...run(1, 5), null, last];
  if (here >= last - 3) return [1, null, ...run(last - 4, 5)];
  return [1, null, ...run(here - 1, 3), null, last];
}

/**
 * @param {Page} page
 * @param {number | null} offset
 * @param {number} size
 */
function numberButtons(page, offset, size) {
  const here = offset === null || page.rows.length === 0 ? 0 : Math.ceil(offset / size) + 1;
  const last = Math.max(Math.ceil((total?.rows ?? 0) / size), here && page.next ? here + 1 : here);
  const numbers = pageNumbers(here, last);
  if (page.next && !total?.exact) numbers.push(null);
  return numbers.map((number) => {
    if (number === null) return el("span", {}, "…");
    const className = Math.abs(number - here) === 1 ? "quiet near" : "quiet";
    const ariaCurrent = number === here ? "page" : null;
    return el("button", { type: "button", className, ariaCurrent, ariaLabel: `Page ${number}`, onclick: () => jump(number) }, grouped(number));
  });
}

/**
 * @param {string} id
 * @param {unknown} possible
 * @param {() => void} step
 */
function offer(id, possible, step) {
  Object.assign(byId(id), { disabled: !possible, onclick: step });
}

function render() {
  const nothingAtAll = position?.page.rows.length === 0 && !position.page.next && !position.page.prev && !position.offset;
  byId("pager").hidden = byId("keys").hidden = !position || nothingAtAll;
  if (!position) return;
  const { page, offset } = position;
  const size = pageSize(current());
  const end = offset === null ? null : offset + page.rows.length;
  const known = offset !== null && end !== null && end > offset;
  const outOf = total?.exact ? ` of ${grouped(total.rows)}` : "";
  byId("position").textContent = known ? `Rows ${grouped(offset + 1)}–${grouped(end)}${outOf}` : "";

  const numbers = byId("numbers");
  const hadFocus = numbers.contains(document.activeElement);
  numbers.replaceChildren(...numberButtons(page, offset, size));
  if (hadFocus) [...numbers.querySelectorAll("button")].find((button) => button.ariaCurrent)?.focus();

  offer("first", page.prev || offset, () => jump(1));
  // A page number past the end says nothing of how many rows precede it.
  const pastTheEnd = current().page && page.rows.length === 0 && !page.next;
  offer("prev", page.prev, () => pastTheEnd ? jump("last") : go({ ...FIRST_PAGE, cursor: page.prev ?? "", ends: String(offset ?? "") }));
  offer("next", page.next, () => go({ ...FIRST_PAGE, cursor: page.next ?? "", starts: String(end ?? "") }));
  offer("last", page.next || page.rows.length === 0, () => jump("last"));

  const choices = [...new Set([...SIZES, size])].sort((a, b) => a - b);
  if (sizes.length !== choices.length || Number(sizes.value) !== size) {
    sizes.replaceChildren(...choices.map((choice) => el("option", { selected: choice === size }, String(choice))));
  }
}

byId("jump").onsubmit = (event) => {
  event.preventDefault();
  const last = total?.exact ? Math.max(Math.ceil(total.rows / pageSize(current())), 1) : Infinity;
  jump(Math.min(Number(goto.value), last));
  goto.value = "";
  goto.blur();
};

sizes.onchange = () => {
  const size = Number(sizes.value);
  const holdingFirstRow = Math.floor((position?.offset ?? 0) / size) + 1;
  go({ ...FIRST_PAGE, size: size === DEFAULT_SIZE ? "" : sizes.value, page: holdingFirstRow > 1 ? String(holdingFirstRow) : "" });
};
