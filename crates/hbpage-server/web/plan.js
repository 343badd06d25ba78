// How the server will answer the query.

import { Latest, ask } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { counted, grouped, sentence } from "./format.js";
import { filters, pairs } from "./state.js";

/** @import { Plan } from "./api.js" */
/** @import { State } from "./state.js" */

const panel = byId("plan");
const loading = new Latest();

/** @param {Plan} plan */
function describe(plan) {
  const code = (/** @type {string} */ text) => el("code", {}, text);
  const prose = (/** @type {string} */ text) => el("span", {}, sentence(text));
  const nothing = () => [el("span", { className: "absent" }, "Nothing")];
  const unlisted = plan.range_count - plan.ranges.length;
  const reads = counted(plan.range_count, "key range") + (plan.buckets > 1 ? `, ${grouped(plan.buckets)} buckets` : "");
  /** @type {[string, HTMLElement[]][]} */
  const entries = [
    ["Reads", [el("span", {}, reads), ...plan.ranges.map(code), ...(unlisted > 0 ? [el("span", {}, `and ${grouped(unlisted)} more`)] : [])]],
    ["The store filters", plan.server.length > 0 ? plan.server.map(code) : nothing()],
    ["hbpage filters", plan.client.length > 0 ? plan.client.map(code) : nothing()],
    ["Notes", plan.notes.map(prose)],
    ["Warnings", plan.warnings.map((text) => el("span", { className: "warning" }, sentence(text)))],
  ];
  return el("dl", {}, ...entries.flatMap(([name, lines]) => (lines.length > 0 ? [el("dt", {}, name), el("dd", {}, ...lines)] : [])));
}

/** @param {State} state */
export function showPlan(state) {
  loading.cancel();
  if (!state.plan) return fill(panel);
  const parameters = [...filters(state), ...pairs({ reverse: state.reverse })];
  loading.run(
    async (signal) => fill(panel, describe(await ask("explain", { table: state.table, parameters, signal }))),
    (problem) => fill(panel, el("span", { className: "absent" }, `No plan. ${sentence(problem.message)}`)),
  );
}
