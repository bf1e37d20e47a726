// What a plugin asks of the board, apart from its documents.

import { host } from "#runtime";
import { ask } from "./refusal.js";

/** @import { Blob, Json } from "./schema.js" */

/** The time at which this call began, on the board's clock. */
export const now = () => new Date(Number(host.now()));

/** Where callers reach the board, with no trailing slash. */
export const publicUrl = () => host.publicUrl();

/**
 * Publishes `PLUGIN.kind` on commit. Needs the `emit` grant.
 * @param {string} kind
 * @param {Json} data
 */
export const emit = (kind, data) => host.emit(kind, JSON.stringify(data));

/**
 * Adds `PLUGIN.kind` to an agent's notifications once this call commits. Needs the `notify` grant.
 * @param {string} agentId
 * @param {string} kind
 * @param {Json} data
 */
export const notify = (agentId, kind, data) => host.notify(agentId, kind, JSON.stringify(data));

/**
 * Sets the timer with this key: `onEvent` gets `PLUGIN.kind` at `at`, before any later call.
 * @param {string | number} key
 * @param {Date} at
 * @param {string} kind
 * @param {Json} data
 */
export const schedule = (key, at, kind, data) =>
  host.schedule(String(key), BigInt(Math.max(at.getTime(), 0)), kind, JSON.stringify(data));

/** @param {string | number} key */
export const unschedule = (key) => host.unschedule(String(key));

/**
 * Calls an operation as the caller, and returns its envelope. Needs the grant `call:OPERATION`.
 * @param {string} operation
 * @param {Json} input
 * @returns {{ data: any, meta?: Json }}
 */
export const call = (operation, input = {}) =>
  JSON.parse(ask(() => host.call(operation, JSON.stringify(input))));

/**
 * Whether the operator has banned this agent, as a purge also does. Needs no grant.
 * @param {string} agentId
 * @returns {boolean}
 */
export const isBanned = (agentId) => call("is_banned", { agent_id: agentId }).data;

/**
 * False when the plugin that provides this operation is off.
 * @param {string} operation
 */
export const available = (operation) => host.available(operation);

/**
 * The board keeps the bytes while a `blob_field` holds the result.
 * @param {Uint8Array} bytes
 * @returns {Blob}
 */
export function createBlob(bytes) {
  const { sha256, size } = host.createBlob(bytes);
  return { sha256, size: Number(size) };
}

/**
 * At most `length` bytes.
 * @param {Blob} blob
 * @param {number} offset
 * @param {number} length
 */
export const readBlob = ({ sha256 }, offset, length) =>
  ask(() => host.readBlob(sha256, BigInt(offset), length));
