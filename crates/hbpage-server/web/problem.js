// What went wrong, who said so, and what the user can do about it.

import { sentence } from "./format.js";
import { firstWord, say } from "./language.js";

/** @import { Action } from "./dom.js" */

/** @typedef {{condition: string, start: number, end: number}} Place */

const SIGN_IN_STATUSES = [401, 407, 511];
const LONGEST_REASON = 300;

export class Problem extends Error {
  /**
   * @param {string} code the server's, or `network`, `session` or `gateway`
   * @param {string} [detail]
   * @param {{place?: Place, reason?: string, parts?: Record<string, string>}} [more]
   */
  constructor(code, detail = "", { place, reason, parts } = {}) {
    super(code);
    this.code = code;
    this.detail = detail;
    this.place = place;
    this.reason = reason;
    this.parts = parts;
  }

  /** In the page's language. The server's own words, which are in English, stand in where there are none. */
  get text() {
    const word = firstWord(`error_${this.reason}_${this.parts?.type}`, `error_${this.reason}`, `error_${this.code}`);
    return say(word ?? "error_other", { ...this.parts, detail: this.detail && sentence(this.detail) }).trim();
  }

  /** @param {unknown} error what a call threw */
  static from(error) {
    return error instanceof Problem ? error : new Problem("network");
  }

  /**
   * Why a response is not the answer that was asked for. It may come from a proxy, in any shape.
   * @param {Response} response
   */
  static async of(response) {
    const mediaType = response.headers.get("Content-Type") ?? "";
    const body = await response.json().catch(() => null);
    const isOurs = mediaType.startsWith("application/problem+json") && typeof body?.code === "string" && typeof body.detail === "string";
    if (isOurs) return new Problem(body.code, body.detail, body);
    const isSignInPage = mediaType.startsWith("text/html") && (response.ok || response.status === 403);
    if (isSignInPage || response.type === "opaqueredirect" || SIGN_IN_STATUSES.includes(response.status)) return new Problem("session");
    const said = [body?.detail, body?.message, body?.error?.message, body?.error, body?.title].find((text) => typeof text === "string") ?? "";
    return new Problem("gateway", `${say("gatewayAnswered", { status: response.status })} ${said.slice(0, LONGEST_REASON)}`.trim());
  }

  /**
   * @param {() => void} retry
   * @returns {Action}
   */
  remedy(retry) {
    return this.code === "session" ? { label: say("signInAgain"), run: () => location.reload() } : { label: say("tryAgain"), run: retry };
  }
}
