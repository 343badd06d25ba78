// Rows or a sum over time. A click on a bar narrows the date range to it.

import { Latest, MAX_AGE, ask, readWhole } from "./api.js";
import { byId, el, offerChoices } from "./dom.js";
import { compareTotal } from "./figures.js";
import { addDays, amount, isDay, isNumber } from "./format.js";
import { locale, say } from "./language.js";
import { FIRST_PAGE, STEPS, filters, go, pairs } from "./state.js";

/** @import { Bar, Call, Cell, Table, Timeline } from "./api.js" */
/** @import { Word } from "./language.js" */
/** @import { State } from "./state.js" */

/** @typedef {Timeline & {values: Cell[]}} Series */

const chart = byId("chart");
const title = byId("chart-title");
const note = byId("chart-note");
const measure = byId("chart-measure", HTMLSelectElement);
const stepChoice = byId("chart-step", HTMLSelectElement);
const bars = byId("bars");
const axis = byId("axis");
const loading = new Latest();
const LABEL_GAP_PIXELS = 24;

/** One for each bar. @type {string[]} */
let labels = [];

/** @param {string} step as the server names it, such as `day` or `6 hours` */
function stepName(step) {
  const [, count = "", unit] = /^(\d+ )?(\w+?)s?$/.exec(step) ?? [];
  return count + say(/** @type {Word} */ (unit), { n: Number(count || 1) });
}

/**
 * When a bar begins, as precisely as its length calls for. The server spells it in the table's zone.
 * @param {Bar} bar
 * @param {string} step
 */
function label({ from }, step) {
  if (step.includes("year")) return from.slice(0, 4);
  const monthly = step === "month" || step === "quarter";
  const day = new Date(from.slice(0, 10)).toLocaleDateString(locale(), { timeZone: "UTC", year: "numeric", month: "short", day: monthly ? undefined : "numeric" });
  return isDay(from) ? day : `${day} ${from.slice(11, step.includes("second") ? 19 : 16)}`;
}

/**
 * Narrows to a bar. Where the present range ends inside the bar, it keeps that end.
 * @param {Timeline} timeline
 * @param {Bar} bar
 */
function narrow(timeline, bar) {
  const start = timeline.begins_inside && bar === timeline.bars[0] ? {} : { from: bar.from };
  const barEnd = isDay(bar.before) ? { to: addDays(bar.before, -1), before: "" } : { to: "", before: bar.before };
  go({ ...FIRST_PAGE, ...start, ...(timeline.ends_inside && bar === timeline.bars.at(-1) ? {} : barEnd) });
}

/** Centres a label under as many bars as there is room for. */
function drawAxis() {
  const ticks = labels.map((text) => el("span", {}, text));
  axis.replaceChildren(...ticks);
  const width = Math.max(...ticks.map((tick) => tick.offsetWidth));
  const barWidth = axis.clientWidth / ticks.length;
  let free = 0;
  for (const [index, tick] of ticks.entries()) {
    const middle = (index + 0.5) * barWidth;
    tick.style.left = `${middle}px`;
    if (middle - width / 2 < free || middle + width / 2 > axis.clientWidth) tick.remove();
    else free = middle + width / 2 + LABEL_GAP_PIXELS;
  }
}

/**
 * @param {State} state
 * @param {Series} series
 */
function remarks(state, { step, values, rows, undated, exact }) {
  if (!exact) return say("partlyRead", { n: rows });
  const peak = values.reduce((most, value) => (Number(value) > Number(most ?? -Infinity) ? value : most), null);
  const isLonger = state.step && step !== state.step;
  const parts = [isLonger && say("stepTooShort"), say("peak", { value: amount(peak) }), undated > 0 && say("undated", { n: undated }), say("clickBar")];
  return parts.filter(Boolean).join(" · ");
}

/**
 * @param {State} state
 * @param {Series} series
 */
function draw(state, series) {
  const { exact, values } = series;
  const step = series.step ?? "";
  chart.ariaBusy = "false";
  chart.classList.toggle("cut-short", !exact);
  if (step) title.textContent = say(state.chart ? "sumPer" : "rowsPer", { field: state.chart, step: stepName(step) });
  note.textContent = step || !exact ? remarks(state, series) : "";

  const heights = values.map((value) => (Number.isFinite(Number(value)) ? Number(value) : 0));
  const lowest = Math.min(0, ...heights);
  const percent = (/** @type {number} */ height) => `${(100 * height) / (Math.max(0, ...heights) - lowest || 1)}%`;
  const firstFilled = series.bars.findIndex(({ rows }) => rows > 0);
  // Where the clocks change, two bars may begin at the same hour.
  const hasTwoOffsets = new Set(series.bars.map(({ from }) => from.slice(19))).size > 1;
  labels = series.bars.map((bar) => label(bar, step) + (hasTwoOffsets ? ` ${bar.from.slice(19)}` : ""));
  const buttons = series.bars.map((bar, index) => {
    const [height, value] = [heights[index] ?? 0, amount(values[index])];
    const sum = exact ? value : say("soFar", { value });
    const text = `${labels[index]}: ${state.chart ? sum : say(exact ? "rowCount" : "atLeast", { n: bar.rows })}`;
    const column = el("span", { className: height < 0 ? "negative" : "" });
    Object.assign(column.style, { height: percent(Math.abs(height)), bottom: percent(Math.min(height, 0) - lowest) });
    const button = el("button", { type: "button", ariaLabel: text, disabled: bar.rows === 0, tabIndex: index === firstFilled ? 0 : -1 }, column);
    button.onclick = () => narrow(series, bar);
    button.onpointerenter = button.onfocus = () => (byId("chart-reading").textContent = text);
    button.onpointerleave = button.onblur = () => (byId("chart-reading").textContent = "");
    return button;
  });
  byId("chart-reading").textContent = "";
  bars.replaceChildren(...buttons);
  drawAxis();
}

/**
 * The timeline gives the bars, with no gaps, and for a sum a summary by the same step gives their values.
 * @param {Table} table
 * @param {State} state
 * @param {Call} call
 * @returns {Promise<Series>}
 */
async function readSeries(table, state, call) {
  const withMore = (/** @type {Record<string, string>} */ more) => ({ ...call, parameters: [...call.parameters, ...pairs(more)] });
  const timeline = await ask("timeline", withMore({ step: state.step, max_age: MAX_AGE }));
  if (!state.chart || !timeline.step) return { ...timeline, values: timeline.bars.map(({ rows }) => rows) };

  const { groups, exact } = await ask("summary", withMore({ by: `${table.time}:${timeline.step}`, sum: state.chart }));
  const sums = new Map(groups.map((group) => [Date.parse(String(group[table.time ?? ""])), group[`sum(${state.chart})`]]));
  const values = timeline.bars.map(({ from }) => sums.get(Date.parse(from)) ?? null);
  const rows = exact ? timeline.rows : groups.reduce((read, group) => read + Number(group._rows), 0);
  return { ...timeline, values, rows, exact: exact && timeline.exact };
}

/**
 * Empties the chart, and offers what this table can chart. It keeps its place, so that the rows do not move.
 * @param {Table} table
 * @param {State} state
 */
export function clearChart(table, state) {
  loading.cancel();
  chart.hidden = table.time === null;
  chart.ariaBusy = "true";
  chart.classList.remove("cut-short");
  title.textContent = say("overTime");
  labels = [];
  if (bars.contains(document.activeElement)) byId("grid").focus({ preventScroll: true });
  for (const part of [note, byId("chart-reading"), bars, axis]) part.replaceChildren();

  /** @type {[string, string][]} */
  const sums = table.fields.filter(isNumber).map(({ name }) => [name, say("sumOfField", { field: name })]);
  offerChoices(measure, [["", say("rows")], ...sums], state.chart);
  const hasHours = table.fields.some(({ name, type }) => name === table.time && type === "timestamp");
  const steps = STEPS.slice(STEPS.indexOf(hasHours ? "minute" : "day"));
  offerChoices(stepChoice, [["", say("automatic")], ...steps.map((step) => /** @type {[string, string]} */ ([step, stepName(step)]))], state.step);
}

/**
 * @param {Table} table
 * @param {State} state
 */
export function showChart(table, state) {
  if (table.time === null) return;
  const read = async (/** @type {string} */ budget, /** @type {AbortSignal} */ signal) => {
    const series = await readSeries(table, state, { table: table.name, parameters: [...filters(state), ...pairs({ budget })], signal });
    draw(state, series);
    if (series.exact) compareTotal(series.rows);
    return series.exact;
  };
  readWhole(loading, note, read, () => {
    clearChart(table, state);
    chart.ariaBusy = "false";
  });
}

new ResizeObserver(drawAxis).observe(bars);
measure.onchange = () => go({ chart: measure.value });
stepChoice.onchange = () => go({ step: stepChoice.value });

bars.onkeydown = (event) => {
  const step = event.key === "ArrowRight" ? 1 : event.key === "ArrowLeft" ? -1 : 0;
  if (step === 0) return;
  event.preventDefault();
  const filled = [...bars.querySelectorAll("button")].filter(({ disabled }) => !disabled);
  filled[filled.findIndex((button) => button === event.target) + step]?.focus();
};
