// How values, counts and messages read.

import { el } from "./dom.js";
import { locale, say } from "./language.js";

/** @import { Cell, Field } from "./api.js" */
/** @import { Child } from "./dom.js" */

/** Characters that are invisible, or would reorder the text around them. */
const UNSEEN = /([\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069])/u;
const ESCAPES = new Map([["\n", "\\n"], ["\r", "\\r"], ["\t", "\\t"]]);

/** @param {Field} field */
export function isNumber({ type }) {
  return ["int", "float", "decimal"].includes(type);
}

/**
 * A sum with its thousands marked. It stays text, since it may have more digits than a double.
 * @param {Cell | undefined} sum
 */
export function amount(sum) {
  return String(sum ?? "–").replace(/^(-?)(\d+)/, (_, sign, whole) => sign + BigInt(whole).toLocaleString(locale()));
}

/**
 * A message of the server's, as a sentence. It loses any advice to run a command, which the reader cannot follow.
 * @param {string} message
 */
export function sentence(message) {
  const clauses = message.split("; ").filter((clause, index) => index === 0 || !/`hbpage |(^|[\s`])--[a-z]/.test(clause));
  const text = clauses.join("; ").replace(/`([^`]*)`/g, "“$1”");
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!。]$/.test(text) ? "" : ".");
}

/**
 * A cell as nodes, with null, empty text and control characters told apart.
 * @param {Cell | undefined} value
 * @param {string} type
 * @param {number} longest how many characters to show
 * @returns {Child[]}
 */
export function cell(value, type, longest) {
  if (value === null || value === undefined) return [el("span", { className: "absent", title: say("null") }, "–")];
  if (value === "") return [el("span", { className: "absent", title: say("empty") }, '""')];
  const text = String(value);
  if (type === "timestamp") {
    const [, day, time, offset] = /^(.+)T([\d:.]+)(.*)$/.exec(text) ?? [];
    if (offset) return [`${day} ${time}`, el("span", { className: "absent" }, ` ${offset === "Z" ? "UTC" : offset}`)];
  }
  const shown = text.length > longest ? `${text.slice(0, longest).replace(/\p{Surrogate}$/u, "")}…` : text;
  return shown.split(UNSEEN).map((part, index) => (index % 2 ? controlCharacter(part) : part));
}

/** @param {string} character */
function controlCharacter(character) {
  const code = character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return el("span", { className: "control-character" }, ESCAPES.get(character) ?? `\\u${code}`);
}

/**
 * The calendar day some days after another. Both are YYYY-MM-DD.
 * @param {string} day
 * @param {number} days
 */
export function addDays(day, days) {
  return new Date(Date.parse(day) + days * 86_400_000).toISOString().slice(0, 10);
}

/** @param {string} text */
export function isDay(text) {
  return /^\d{4}-\d\d-\d\d$/.test(text);
}
