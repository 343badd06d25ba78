// Downloads are fetched, not linked to: a link cannot carry the token, and a broken export must save nothing.

import { Latest, send } from "./api.js";
import { byId, el, icon, link } from "./dom.js";
import { say } from "./language.js";
import { Problem } from "./problem.js";
import { ordering, pairs, shownFields } from "./state.js";

/** @import { Pairs, Table } from "./api.js" */
/** @import { State } from "./state.js" */

const FORMATS = { csv: "CSV", xlsx: "Excel", tsv: "TSV", jsonl: "JSONL", parquet: "Parquet" };
const SAVING_MILLISECONDS = 60_000;
const SAVED_NOTICE_MILLISECONDS = 2000;

/** The requests that are under way. Asking for one of them again adds nothing. @type {Set<string>} */
const running = new Set();

/**
 * @param {Response} response
 * @param {string} name
 * @param {HTMLElement} progress
 */
async function save(response, name, progress) {
  let bytes = 0;
  const meter = new TransformStream({
    transform(/** @type {Uint8Array} */ chunk, controller) {
      bytes += chunk.length;
      progress.textContent = say("downloading", { name, size: (bytes / 1e6).toFixed(1) });
      controller.enqueue(chunk);
    },
  });
  const href = URL.createObjectURL(await new Response(response.body?.pipeThrough(meter)).blob());
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MILLISECONDS);
}

/**
 * Runs one download beside any others, with a line of its own.
 * @param {string} table
 * @param {string} format
 * @param {Pairs} parameters
 */
function download(table, format, parameters) {
  const request = JSON.stringify([table, parameters]);
  if (running.has(request)) return;
  running.add(request);
  const name = `${table.replace(":", "_")}.${format}`;
  const [loading, progress] = [new Latest(), el("span", {}, say("preparing", { name }))];
  const cancel = () => {
    loading.cancel();
    running.delete(request);
    strip.remove();
  };
  const strip = el("div", { className: "strip" }, progress, link({ label: say("cancel"), run: cancel }));
  byId("download").append(strip);
  /** Leaves a message until it is dismissed. @type {(tone: string, text: string, ...links: Node[]) => void} */
  const tell = (tone, text, ...links) => {
    strip.className = `strip ${tone}`;
    strip.replaceChildren(icon("alert"), el("span", {}, text), ...links, link({ label: say("dismiss"), run: () => strip.remove() }));
  };
  void loading.run(
    async (signal) => {
      const response = await send("export", { table, parameters, signal });
      await save(response, name, progress).catch(async () => {
        // Once a file has begun, breaking it off is the server's only way to fail.
        await fetch("healthz", { signal });
        throw new Problem("broken_export");
      });
      running.delete(request);
      if (response.headers.has("Hbpage-Withheld")) return tell("warning", `${say("saved", { name })}. ${say("withheld")}`);
      strip.replaceChildren(say("saved", { name }));
      setTimeout(() => strip.remove(), SAVED_NOTICE_MILLISECONDS);
    },
    (problem) => {
      running.delete(request);
      const retry = () => {
        strip.remove();
        download(table, format, parameters);
      };
      tell("danger", `${say("downloadFailed", { name })} ${problem.text}`, link(problem.remedy(retry)));
    },
  );
}

/**
 * A button for each format, which saves every matching row with the columns and order on show.
 * @param {Table} table
 * @param {State} state
 */
export function showDownloads(table, state) {
  const select = state.hide.length > 0 ? shownFields(table, state).map(({ name }) => name).join(",") : "";
  const buttons = Object.entries(FORMATS).map(([format, label], index) => {
    // These are opened in a spreadsheet, where a cell must not run as a formula.
    const forExcel = format === "csv" || format === "tsv" ? "true" : "";
    // Their columns, and Parquet's under a `scale`, are fixed before a late misfit is met.
    const misfitColumns = format === "parquet" ? "true" : forExcel;
    const parameters = [...ordering(state), ...pairs({ select, format, for_excel: forExcel, misfit_columns: misfitColumns })];
    const button = el("button", { type: "button", ariaLabel: say("downloadAs", { format: label }) }, index === 0 ? icon("download") : "", label);
    // A small file is saved before the second click of a double click.
    button.onclick = ({ detail }) => detail > 1 || download(table.name, format, parameters);
    return button;
  });
  byId("formats").replaceChildren(...buttons);
}
