// Slips of pasting and typing that are valid filters, but hardly what was meant. They are pointed
// out and never mended unasked, since a real id may well end in a space.

/** @import { Word } from "./language.js" */
/** @typedef {[hint: Word, pattern: RegExp, correct: (slip: string) => string]} Slip */

const UNSEEN_ENDS = /^[\s\p{Cf}]+|[\s\p{Cf}]+$/gu;
const [unwrapped, plain] = [(/** @type {string} */ text) => text.slice(1, -1), (/** @type {string} */ text) => text.normalize("NFKC")];

/** @type {Slip} */
const INVISIBLE = ["hintInvisible", /[\u200b\u2060\ufeff]/g, () => ""];

/** @type {Slip[]} */
const IN_VALUES = [
  INVISIBLE,
  ["hintSpace", UNSEEN_ENDS, () => ""],
  ["hintQuoted", /^['"‘“「].+['"’”」]$/g, unwrapped],
  ["hintWide", /[０-９Ａ-Ｚａ-ｚ]/g, plain],
];

/** Each but the first passes over what is in straight quotes, or looks only there. @type {Slip[]} */
const IN_CONDITIONS = [
  INVISIBLE,
  ["hintQuotes", /'[^']*'|"[^"]*"|[‘’“”＇＂「][^‘’“”＇＂」]*[‘’“”＇＂」]/g, (text) => (/^['"]/.test(text) ? text : `'${unwrapped(text).replaceAll("'", "''")}'`)],
  ["hintWide", /'[^']*'|"[^"]*"|[，、（）＝＜＞！０-９Ａ-Ｚａ-ｚ]/g, (text) => (text.length > 1 ? text : plain(text).replace("、", ","))],
  ["hintSpace", /(?:'[^']*')+|(?:"[^"]*")+/g, (text) => text[0] + unwrapped(text).replace(UNSEEN_ENDS, "") + text[0]],
  ["hintSemicolon", /\s*[;；]+$/g, () => ""],
];

/**
 * A field's value or a condition with its slips mended, and a hint for each.
 * @param {string} text
 * @param {boolean} isCondition
 */
export function mended(text, isCondition) {
  /** @type {Word[]} */
  const hints = [];
  for (const [hint, pattern, correct] of isCondition ? IN_CONDITIONS : IN_VALUES) {
    const before = text;
    text = text.replace(pattern, correct);
    if (text !== before) hints.push(hint);
  }
  return { text, hints };
}
