// The total, counted in short rounds so that a long count shows its progress.

import { Latest, MAX_AGE, ask } from "./api.js";
import { byId } from "./dom.js";
import { ago, counted, sentence } from "./format.js";
import { showPageCount } from "./pager.js";
import { filters, pairs } from "./state.js";

/** @import { State } from "./state.js" */

const ROUND = "2s";
/** Opening a huge table must not scan all of it unasked. */
const ROUNDS = 8;

const total = byId("total");
const age = byId("total-age");
const countOn = byId("count-on");
const refresh = byId("refresh");
const counting = new Latest();

/** When the oldest part of the total on show was counted. @type {number | undefined} */
let countedAt;

function showAge() {
  if (countedAt !== undefined) age.textContent = `counted ${ago(Date.now() - countedAt)}`;
}

export function clearTotal() {
  counting.cancel();
  countedAt = undefined;
  total.textContent = age.textContent = "";
  countOn.hidden = refresh.hidden = true;
  showPageCount();
}

/**
 * @param {State} state
 * @param {boolean} afresh whether to discard what the server has counted
 */
export function showTotal(state, afresh) {
  countedAt = undefined;
  age.textContent = "Counting…";
  countOn.hidden = true;
  countOn.onclick = () => showTotal(state, false);
  refresh.hidden = false;
  refresh.ariaBusy = "true";
  counting.run(
    async (signal) => {
      for (let round = 0; round < ROUNDS; round++) {
        const parameters = [...filters(state), ...pairs({ budget: ROUND, max_age: afresh && round === 0 ? "0s" : MAX_AGE })];
        const count = await ask("count", { table: state.table, parameters, signal });
        total.textContent = (count.exact ? "" : "At least ") + counted(count.rows, "row");
        showPageCount(count);
        if (count.exact) {
          countedAt = count.as_of ? Date.parse(count.as_of) : Date.now();
          break;
        }
      }
      age.textContent = "";
      countOn.hidden = countedAt !== undefined;
      refresh.ariaBusy = "false";
      showAge();
    },
    (problem) => {
      total.textContent = "No total";
      age.textContent = sentence(problem.message);
      refresh.ariaBusy = "false";
    },
  );
}

setInterval(showAge, 5000);
