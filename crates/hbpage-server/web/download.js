// Downloads are fetched, not linked to: a link cannot carry the token, and a broken export must save nothing.

import { Latest, send } from "./api.js";
import { byId, el, fill, icon } from "./dom.js";
import { sentence } from "./format.js";
import { filters, pairs } from "./state.js";

/** @import { State } from "./state.js" */

const strip = byId("download");
const loading = new Latest();
const SAVING_MILLISECONDS = 60_000;

function dismiss() {
  loading.cancel();
  fill(strip);
}

/**
 * Saves every matching row, not just this page.
 * @param {State} state
 * @param {"csv" | "xlsx"} format
 */
export function download(state, format) {
  const name = `${state.table.replace(":", "_")}.${format}`;
  const progress = el("span", {}, `Preparing ${name}…`);
  const button = (/** @type {string} */ label) => el("button", { type: "button", className: "link", onclick: dismiss }, label);
  strip.className = "strip";
  fill(strip, progress, button("Cancel"));
  // Whoever downloads here opens the file in a spreadsheet, where a cell must not run as a formula.
  const parameters = [...filters(state), ...pairs({ reverse: state.reverse, format, for_excel: format === "csv" ? "true" : "" })];
  loading.run(
    async (signal) => {
      const response = await send("export", { table: state.table, parameters, signal });
      let bytes = 0;
      const meter = new TransformStream({
        transform(/** @type {Uint8Array} */ chunk, controller) {
          bytes += chunk.length;
          progress.textContent = `Downloading ${name}: ${(bytes / 1e6).toFixed(1)} MB`;
          controller.enqueue(chunk);
        },
      });
      const href = URL.createObjectURL(await new Response(response.body?.pipeThrough(meter)).blob());
      el("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), SAVING_MILLISECONDS);
      fill(strip);
    },
    (problem) => {
      strip.className = "strip danger";
      fill(strip, icon("alert"), `The download failed, and nothing was saved. ${sentence(problem.message)}`, button("Dismiss"));
    },
  );
}
