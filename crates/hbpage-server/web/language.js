// The page's language: the browser's, unless the user has chosen.

import { WORDS } from "./words.js";

/** @typedef {keyof typeof WORDS} Word */

const CHOICE = "hbpage.language";

let isChinese = /^zh\b/i.test(localStorage.getItem(CHOICE) ?? navigator.language);

export function locale() {
  return isChinese ? "zh-CN" : "en-US";
}

/** @param {number} number */
export function grouped(number) {
  return number.toLocaleString(locale());
}

/** The first of these names that is a word. @param {string[]} names */
export const firstWord = (...names) => /** @type {Word | undefined} */ (names.find((name) => name in WORDS));

/**
 * @param {Word} word
 * @param {Record<string, string | number>} [values]
 */
export function say(word, values = {}) {
  return WORDS[word][isChinese ? 1 : 0].replace(/\{(\w+)(?:\|(.+?)\|(.+?))?\}/g, (_, name, one, many) => {
    const value = values[name] ?? "";
    if (one) return value === 1 ? one : many;
    return typeof value === "number" ? grouped(value) : value;
  });
}

/** Fills in the words that index.html names: `data-text` as an element's text, and `data-label` as its name. */
export function translatePage() {
  document.documentElement.lang = locale();
  for (const element of document.querySelectorAll("[data-text]")) {
    element.textContent = say(/** @type {Word} */ (element.getAttribute("data-text")));
  }
  for (const element of document.querySelectorAll("[data-label]")) {
    element.ariaLabel = say(/** @type {Word} */ (element.getAttribute("data-label")));
    if (element instanceof HTMLButtonElement) element.title = element.ariaLabel;
  }
}

export function switchLanguage() {
  isChinese = !isChinese;
  localStorage.setItem(CHOICE, locale());
  translatePage();
}
