// What the SDK runs on under Node: the `host` interface of wit/plugin.wit, over the state of the
// running `TestBoard` call.

import { ensure, failure } from "./failure.js";
import { mismatch } from "./schema.js";

/** @import * as Host from "commons:plugin/host@0.1.1" */
/** @import { State } from "./state.js" */

/** @type {{ state?: State }} */
export const running = {};

function state() {
  ensure(running.state, "run this through a `TestBoard`, as with `inside`");
  return running.state;
}

/** @param {string} text */
function eventData(text) {
  const isSmall = text?.startsWith("{") && Buffer.byteLength(text) <= 2048;
  ensure(isSmall, `not an object of at most 2 KiB: ${text}`);
  return JSON.parse(text);
}

/** @type {typeof Host} */
export const host = {
  now: () => BigInt(state().now),
  settings: () => state().settings,
  publicUrl: () => "https://board.example.org",
  log: (level, message) => console[level](message),

  get: (collection, key) => state().documents(collection).stored.get(key) ?? null,
  put: (collection, key, value) => state().writing().documents(collection).put(key, value),
  delete: (collection, key) => state().writing().documents(collection).stored.delete(key),
  find: (collection, query) => state().documents(collection).find(JSON.parse(query)),
  count: (collection, query) => BigInt(state().documents(collection).count(JSON.parse(query))),
  nextId: (collection) => ++state().writing().documents(collection).lastId,
  lastId: (collection) => state().documents(collection).lastId,

  createBlob(bytes) {
    const { sha256, size } = state().writing().hold(bytes);
    return { sha256, size: BigInt(size) };
  },
  readBlob(sha256, offset, length) {
    const bytes = state().blobs.get(sha256);
    if (!bytes) throw failure("not_found", `There is no blob ${sha256}.`);
    return bytes.slice(Number(offset), Number(offset) + length);
  },

  emit(kind, data) {
    const board = state().writing();
    const declared = board.manifest.events;
    if (!declared) board.granted("emit");
    ensure(!declared || declared[kind], `declare the event ${kind} with \`plugin.event\``);
    const fault = mismatch(declared?.[kind].data, eventData(data));
    ensure(!fault, `the event ${kind} does not fit its schema: ${fault}`);
    board.events.push(board.event(board.qualified(kind), board.caller, eventData(data)));
  },
  schedule(key, at, kind, data) {
    const board = state().writing().storing();
    board.timers.set(key, board.event(board.qualified(kind), null, eventData(data), Number(at)));
  },
  unschedule: (key) => void state().writing().storing().timers.delete(key),
  notify(agent, kind, data) {
    const board = state().writing().granted("notify");
    board.notices.push({ agent, kind: board.qualified(kind), data: eventData(data) });
  },

  call(operation, input) {
    const board = state();
    if (operation === "is_banned") {
      return JSON.stringify({ data: board.banned.has(JSON.parse(input).agent_id) });
    }
    const stub = board.granted(`call:${operation}`).stubs.get(operation);
    if (!stub) throw failure("feature_off", `${operation} is off: stub it with \`board.stub\`.`);
    const data = stub(board.caller, JSON.parse(input));
    const meta = Array.isArray(data) ? { has_more: false, next_cursor: null } : undefined;
    return JSON.stringify({ data, meta });
  },
  available: (operation) => state().stubs.has(operation),

  act(operation, input, options) {
    state().writing().granted(`act:${operation}`);
    return queue({ operation, input: JSON.parse(input) }, options);
  },
  send(request, options) {
    const { manifest, settings } = state().writing();
    /** @type {string[]} */
    const grants = (manifest.grants ?? []).filter((/** @type {string} */ it) => /^http:/.test(it));
    ensure(grants.length, 'list an "http:" grant under `grants`');
    const bases = grants.flatMap((grant) => {
      const [first, ...path] = grant.split(".");
      return first === "http:settings" ? addresses(JSON.parse(settings), path) : [grant.slice(5)];
    });
    const entry = JSON.parse(request);
    const covers = (/** @type {string} */ base) =>
      entry.url.startsWith(base) && /^($|[/?])/.test(entry.url.slice(base.length));
    const isGranted = bases.some((base) => base && covers(base.replace(/\/+$/, "")));
    if (isGranted) return queue(entry, options);
    throw failure("forbidden", "The plugin has not been granted that address.");
  },
};

/** @param {any} value @param {string[]} path @returns {string[]} */
function addresses(value, path) {
  if (Array.isArray(value)) return value.flatMap((item) => addresses(item, path));
  if (path.length) return addresses(value?.[path[0]], path.slice(1));
  return typeof value === "string" ? [value] : [];
}

/** @param {object} entry @param {string} options */
function queue(entry, options) {
  const id = `msg_${state().outbox.length + 1}`;
  state().outbox.push({ id, ...entry, ...JSON.parse(options) });
  return id;
}

/**
 * A test sees the plugin's own exception.
 * @param {unknown} error
 * @returns {never}
 */
export function crash(error) {
  throw error;
}
