// How the server will answer the query: what it costs, in one line, and on request the whole plan.

import { Latest, ask } from "./api.js";
import { byId, el, fill, link } from "./dom.js";
import { sentence } from "./format.js";
import { firstWord, say } from "./language.js";
import { ordering } from "./state.js";

/** @import { Plan } from "./api.js" */
/** @import { State } from "./state.js" */

const panel = byId("plan");
const cost = byId("cost");
const loading = new Latest();

/** @param {Plan} plan */
function describe(plan) {
  const code = (/** @type {string} */ text) => el("code", {}, text);
  const prose = (/** @type {string} */ text) => el("span", {}, sentence(text));
  const nothing = () => [el("span", { className: "absent" }, say("nothing"))];
  const unlisted = plan.range_count - plan.ranges.length;
  const reads = say("keyRanges", { n: plan.range_count }) + (plan.buckets > 1 ? say("inBuckets", { n: plan.buckets }) : "");
  /** @type {[string, HTMLElement[]][]} */
  const entries = [
    [say("reads"), [el("span", {}, reads), ...plan.ranges.map(code), ...(unlisted > 0 ? [el("span", {}, say("andMore", { n: unlisted }))] : [])]],
    [say("storeFilters"), plan.server.length > 0 ? plan.server.map(code) : nothing()],
    [say("clientFilters"), plan.client.length > 0 ? plan.client.map(code) : nothing()],
    [say("notes"), plan.notes.map(prose)],
    [say("warnings"), plan.warnings.map((text) => el("span", { className: "warning" }, sentence(text)))],
  ];
  return el("dl", {}, ...entries.flatMap(([name, lines]) => (lines.length > 0 ? [el("dt", {}, name), el("dd", {}, ...lines)] : [])));
}

/** @param {Plan} plan */
function showCost({ index, index_passed_over, live, reads_whole_table, tests_rows, sorts_all_rows }) {
  const search = !index && (reads_whole_table ? say("costTable") : tests_rows && say("costFilter"));
  const scanned = live.filter(({ reason }) => reason !== "cheaper");
  const reason = index_passed_over ?? scanned[0]?.reason;
  const why = say(firstWord(`since_${reason}`) ?? "since_changed");
  const passed = index && reason && say(index_passed_over ? "indexPassedOver" : "indexPartly", { name: index, why, n: scanned.length });
  const costs = [passed, search, sorts_all_rows && say("costSort")].filter(Boolean);
  cost.textContent = [index && !passed && say("costIndex", { name: index }), ...costs].filter(Boolean).join(" ") || say("costKeys");
  cost.classList.toggle("costly", costs.length > 0);
}

/** @param {State} state */
export function showPlan(state) {
  if (!state.plan) fill(panel);
  void loading.run(
    async (signal) => {
      const plan = await ask("explain", { table: state.table, parameters: ordering(state), signal });
      showCost(plan);
      if (state.plan) fill(panel, describe(plan));
    },
    (problem) => {
      cost.textContent = "";
      const remedy = link(problem.remedy(() => showPlan(state)));
      if (state.plan) fill(panel, el("span", { className: "absent" }, `${say("noPlan")} ${problem.text}`), remedy);
    },
  );
}
