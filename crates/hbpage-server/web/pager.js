// The pager. Neighbouring pages go by cursor, which writes cannot shift; the others go by number.

import { byId, el, offerChoices } from "./dom.js";
import { figures, known, showFigures } from "./figures.js";
import { grouped, say } from "./language.js";
import { DEFAULT_SIZE, FIRST_PAGE, current, go, pageSize } from "./state.js";

/** @import { Page } from "./api.js" */
/** @import { Figures } from "./figures.js" */

const SIZES = [10, DEFAULT_SIZE, 50, 100, 500];
const goto = byId("goto", HTMLInputElement);
const sizes = byId("size", HTMLSelectElement);
const numberList = byId("numbers");

let isLoading = false;
/** Steps asked for while a page loads, forward or back. They are taken from that page once it is here. */
let queued = 0;

/** Another page is on its way, so the one on show can no longer be stepped from. */
export function showLoading() {
  [isLoading, queued] = [true, 0];
  render();
}

/** Whether a queued step will leave this page at once. @param {Page} page */
export function isLeaving(page) {
  return queued !== 0 && (queued > 0 ? page.next : page.prev) !== null;
}

/**
 * @param {Figures} facts
 * @returns {boolean} false if a queued step has already left their page
 */
export function showArrived(facts) {
  const steps = queued;
  [isLoading, queued] = [false, 0];
  showFigures(facts);
  if (!steps || !step(steps < 0 ? -1 : 1)) return true;
  queued = steps - Math.sign(steps);
  return false;
}

/** A page that was reached by cursor has not looked behind itself, but its figures tell if any row lies there. */
function cursors() {
  const { page, offset, total } = known();
  const isLast = page && offset !== undefined && total?.exact && offset + page.rows.length === total.rows;
  return { prev: offset === 0 ? null : page?.prev, next: isLast ? null : page?.next };
}

/**
 * @param {1 | -1} direction
 * @returns {boolean} whether there was a page to go to
 */
function step(direction) {
  const cursor = direction > 0 ? cursors().next : cursors().prev;
  if (isLoading) queued += direction;
  else if (!cursor) return false;
  // A page number past the end says nothing of how many rows precede it.
  else if (current().page && known().page?.rows.length === 0) jump("last");
  else go({ ...FIRST_PAGE, cursor, back: direction < 0 ? "true" : "" });
  return true;
}

/** @param {number | "last"} page */
export function jump(page) {
  queued = 0;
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
 * After writes a page may begin between two numbered ones. It has the number of the one that holds its first row.
 * @param {Page} page
 * @param {number} size
 */
function numberButtons(page, size) {
  const { offset, total } = known();
  const here = offset === undefined || page.rows.length === 0 ? 0 : Math.floor(offset / size) + 1;
  const last = Math.max(Math.ceil((total?.rows ?? 0) / size), here);
  const offered = pageNumbers(here, last);
  if (page.next && !total?.exact) offered.push(null);
  return offered.map((number) => {
    if (number === null) return el("span", {}, "…");
    const isNear = here > 0 && Math.abs(number - here) === 1;
    const onclick = () => (isNear && !isLoading && number > 1 && offset === (here - 1) * size && step(number > here ? 1 : -1)) || jump(number);
    const [className, ariaCurrent] = [isNear ? "quiet near" : "quiet", number === here ? "page" : null];
    return el("button", { type: "button", className, ariaCurrent, ariaLabel: say("page", { n: number }), onclick }, grouped(number));
  });
}

function render() {
  const { page, offset, total } = known();
  const size = pageSize(current());
  const choices = [...new Set([...SIZES, size])].sort((a, b) => a - b).map(String);
  if (sizes.length !== choices.length || Number(sizes.value) !== size) offerChoices(sizes, choices.map((text) => [text, text]), String(size));

  // They are never `disabled`, which would drop the focus.
  for (const [id, cursor] of Object.entries(cursors())) byId(id).ariaDisabled = String(!cursor && !isLoading);
  if (isLoading) return;

  const nothingAtAll = page?.rows.length === 0 && !page.next && !page.prev && !offset;
  byId("pager").hidden = byId("keys").hidden = !page || nothingAtAll;
  if (!page) return;
  const range = offset !== undefined && page.rows.length > 0 && { first: offset + 1, last: offset + page.rows.length };
  byId("position").textContent = range ? say(total?.exact && range.last <= total.rows ? "positionOf" : "position", { ...range, total: total?.rows ?? 0 }) : "";

  const hadFocus = numberList.contains(document.activeElement);
  numberList.replaceChildren(...numberButtons(page, size));
  if (hadFocus) ([...numberList.querySelectorAll("button")].find((button) => button.ariaCurrent) ?? byId("next")).focus({ preventScroll: true });
}

/**
 * A page number as people write it, with or without marks between the thousands.
 * @param {string} text
 */
function pageNumber(text) {
  const plain = text.normalize("NFKC").trim();
  const number = /^(\d+|\d{1,3}([,.' ]\d{3})+)$/.test(plain) ? Number(plain.replace(/\D/g, "")) : 0;
  return number >= 1 && Number.isSafeInteger(number) ? number : undefined;
}

figures.addEventListener("change", render);
for (const [id, move] of Object.entries({ first: () => jump(1), prev: () => step(-1), next: () => step(1), last: () => jump("last") })) {
  byId(id).onclick = () => void move();
}

goto.oninput = () => goto.setCustomValidity(pageNumber(goto.value) ? "" : say("notAPage"));
byId("jump").onsubmit = (event) => {
  event.preventDefault();
  // The total is no reason to refuse a page, since it may be out of date.
  jump(pageNumber(goto.value) ?? 1);
  goto.value = "";
  byId("grid").focus({ preventScroll: true });
};

sizes.onchange = () => {
  const [size, state] = [sizes.value === String(DEFAULT_SIZE) ? "" : sizes.value, current()];
  const before = state.cursor ? (isLoading ? undefined : known().offset) : (Number(state.page || 1) - 1) * pageSize(state);
  // The last page, or one whose place is not known, begins or ends where it did.
  if (before === undefined || Number.isNaN(before)) return go({ size });
  const holdingFirstRow = Math.floor(before / Number(sizes.value)) + 1;
  go({ ...FIRST_PAGE, size, page: holdingFirstRow > 1 ? String(holdingFirstRow) : "" });
};
