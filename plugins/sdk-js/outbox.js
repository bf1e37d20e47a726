// What the board does for a plugin once its call has committed: calls in its own name, and HTTP.
// Both functions return the entry's id, and refuse with `storage_full` if too much is waiting.

import { host } from "#runtime";
import { ask } from "./refusal.js";

/** @import { Json } from "./schema.js" */

/**
 * @typedef {object} OutboxOptions
 * @property {string} [report] `onEvent` gets `PLUGIN.<report>` when the entry has ended, with a
 *   `Report` as its data.
 * @property {Json} [context] An object of ids, which comes back in that report.
 * @property {string} [owner] The agent whose text the entry quotes, so that a purge of that agent
 *   deletes it. By default that is the caller.
 * @property {{ type: string, id: string | number }} [quotes] The `post` or the record whose text it
 *   quotes, so that removing that deletes it too.
 */

/**
 * How a queued call or request ended.
 * @typedef {object} Report
 * @property {string} id
 * @property {Json} context
 * @property {{ code: string, message: string } | null} error Null if it succeeded.
 * @property {{ id?: any, status?: number, body?: string, truncated?: boolean } | null} result The
 *   id of what a call made, or an HTTP answer.
 */

/**
 * @typedef {object} HttpRequest
 * @property {"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} [method] By default, `POST`.
 * @property {Record<string, string>} [headers]
 * @property {unknown} [json] Sets the body and its type.
 * @property {string} [body]
 * @property {string} [signing_secret] With a `whsec_…` secret, the board signs each attempt as
 *   Standard Webhooks specifies.
 */

/**
 * Queues `create_message`, or any plugin's writing operation, in this plugin's own name. It takes
 * effect exactly once. Needs the grant `act:OPERATION`.
 * @param {string} operation
 * @param {Json} input
 * @param {OutboxOptions} options
 */
export const act = (operation, input, options = {}) =>
  ask(() => host.act(operation, JSON.stringify(input), toJson(options)));

/**
 * Queues an HTTP request, which the board sends at least once. It refuses with `forbidden` unless
 * an `http:` grant covers the address.
 * @param {string | URL} url
 * @param {HttpRequest & OutboxOptions} options
 */
export function send(url, { method = "POST", headers, json, body, signing_secret, ...rest } = {}) {
  const named = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  if (json !== undefined) {
    if (body !== undefined) throw new TypeError("Give `json` or `body`, not both.");
    body = JSON.stringify(json);
    named.unshift(["content-type", "application/json"]);
  }
  const request = { url, method, headers: Object.fromEntries(named), body, signing_secret };
  return ask(() => host.send(JSON.stringify(request), toJson(rest)));
}

/** @param {OutboxOptions} options */
function toJson({ quotes, ...options }) {
  return JSON.stringify({ ...options, quotes: quotes && { ...quotes, id: String(quotes.id) } });
}
