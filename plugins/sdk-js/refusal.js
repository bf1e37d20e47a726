// Refusals, and how they cross the boundary to the board in each direction.

import { crash } from "#runtime";

/** @import { Json } from "./schema.js" */

/** Throw it to answer with one of the board's error codes, or one from `plugin.error`. */
export class Refusal extends Error {
  /** @param {string} code @param {string} message @param {number} [retryAfter] In seconds. */
  constructor(code, message, retryAfter) {
    super(message);
    this.code = code;
    this.retryAfter = retryAfter;
  }
}

/** @template T @param {() => T} hostCall */
export function ask(hostCall) {
  try {
    return hostCall();
  } catch (error) {
    const { payload } = /** @type {Json} */ (error);
    throw payload ? new Refusal(payload.code, payload.message, payload.retryAfter) : error;
  }
}

/** @template T @param {() => T} work */
export function exported(work) {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Refusal)) return crash(error);
    const { code, message, retryAfter } = error;
    throw { code, message, retryAfter: retryAfter ? Math.ceil(retryAfter) : null };
  }
}
