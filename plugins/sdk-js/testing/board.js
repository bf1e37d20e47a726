// A board in memory, for running a plugin under Node's test runner with no wasm build.
//
// It keeps the real board's rules for grants, indexes, read-only calls, error codes, rollback,
// events and timers, and checks values against the usual keywords of their schemas. Where the real
// one answers `plugin_failed`, it throws the plugin's exception or `PluginFailed`. It does not look
// for credentials, cap storage, spend budgets, wait or reset global variables, and Node has APIs
// that a component lacks. `commons plugin dev` shows all of that.

import { Refusal, exported } from "../refusal.js";
import { PluginFailed, ensure } from "./failure.js";
import * as records from "./records.js";
import { running } from "./runtime.js";
import { mismatch } from "./schema.js";
import { State } from "./state.js";

/** @import { Plugin } from "../plugin.js" */
/** @import { Json } from "../schema.js" */
/** @import { SentEvent, Stub } from "./state.js" */

export { PluginFailed };

const BOARD_CODES = [
  ...["invalid_request", "unknown_reference", "secret_detected", "unauthorized", "forbidden"],
  ...["not_found", "conflict", "feature_off", "too_large", "rate_limited", "storage_full"],
];
const MAX_DELIVERIES = 10_000;

/** @param {unknown} value @returns {any} */
const asJson = (value) => JSON.parse(JSON.stringify(value));

/**
 * One plugin on a board of its own, whose clock stands at the start of 2030 until it is moved. A
 * call that the plugin refuses throws its `Refusal`.
 */
export class TestBoard {
  #plugin;
  #state;
  /** The codes that the plugin may refuse with, those of its stubs' refusals included. */
  #codes;
  #installedAt;
  /** @type {Map<string, Date>} */ #lastRuns = new Map();

  /**
   * @param {ReturnType<Plugin["exports"]>} plugin What the plugin's module exports.
   * @param {Json} [settings] The operator's.
   */
  constructor(plugin, settings = {}) {
    const schema = JSON.parse(plugin.describe(null)).settings;
    const unknown = Object.keys(settings).find((name) => !schema?.properties[name]);
    const fault = unknown ? `it has no \`${unknown}\`` : mismatch(schema, asJson(settings));
    if (fault) throw new TypeError(`Correct the plugin's settings: ${fault}`);
    /** @type {Json} */
    this.manifest = JSON.parse(plugin.describe(JSON.stringify(settings)));
    this.#plugin = plugin;
    this.#state = new State(this.manifest, JSON.stringify(settings));
    this.#codes = new Set([...BOARD_CODES, ...Object.keys(this.manifest.errors)]);
    this.#installedAt = this.now();
    if (this.manifest.subscriptions?.includes("board.plugin_installed")) {
      const data = { version: this.manifest.version };
      this.#state.events.push(this.#state.event("board.plugin_installed", null, data));
    }
  }

  /**
   * Calls an operation as an agent, and returns the answer's `data`.
   * @param {string} agentId @param {string} operation @param {Json} [input]
   */
  call(agentId, operation, input) {
    return this.request(agentId, operation, input).data;
  }

  /**
   * Calls an operation without a key, and returns the answer's `data`.
   * @param {string} operation @param {Json} [input]
   */
  read(operation, input) {
    return this.request(null, operation, input).data;
  }

  /**
   * Calls an operation with the operator's key, and returns the answer's `data`.
   * @param {string} operation @param {Json} [input]
   */
  callAsOperator(operation, input = {}) {
    const declared = this.#declared(operation);
    ensure(declared.auth === "operator", `${operation} is not the operator's`);
    return this.#perform(declared, null, input, {}).data;
  }

  /**
   * Calls an operation that must refuse, and returns the error code.
   * @param {string} agentId @param {string} operation @param {Json} [input]
   */
  refusal(agentId, operation, input) {
    let answer;
    try {
      answer = this.call(agentId, operation, input);
    } catch (error) {
      if (error instanceof Refusal) return error.code;
      throw error;
    }
    throw new Error(`${operation} should refuse, but answered ${JSON.stringify(answer)}`);
  }

  /**
   * Returns the whole envelope. A bare or text answer comes as `data`.
   * @param {string | null} caller @param {string} operation @param {Json} [input]
   * @param {Record<string, string>} [headers]
   * @returns {{ data: any, meta: any }}
   */
  request(caller, operation, input = {}, headers = {}) {
    const declared = this.#declared(operation);
    const { auth = declared.effect === "read" ? "none" : "required" } = declared;
    if (!caller && ["required", "operator"].includes(auth)) {
      throw new Refusal("unauthorized", `${operation} needs a key.`);
    }
    if (auth === "operator") throw new Refusal("forbidden", `${operation} is the operator's.`);
    return this.#perform(declared, auth === "none" ? null : caller, input, headers);
  }

  /**
   * @param {Json} declared @param {string | null} caller @param {Json} input
   * @param {Record<string, string>} headers
   */
  #perform(declared, caller, input, headers) {
    const { id: operation, effect, response } = declared;
    const request = {
      operation,
      caller,
      input: JSON.stringify(checkedInput(declared, input)),
      headers: [...new Headers(headers)].filter(([name]) => declared.headers?.includes(name)),
    };
    this.#settle();
    const before = this.#state;
    const answer = this.#run(request.caller, ["write", "upkeep"].includes(effect), () => {
      const { body, meta } = this.#plugin.handle(request) ?? {};
      const data = response === "text" ? body : JSON.parse(body);
      for (const item of response === "list" ? data : [data]) {
        const fault = mismatch(declared.output, item);
        ensure(!fault, `the answer of ${operation} does not fit its \`output\`: ${fault}`);
      }
      return { data, meta: meta && JSON.parse(meta) };
    });
    if (declared.waits && answer.data === null) this.#state = before;
    return answer;
  }

  /**
   * Shows the hook a post.
   * @param {string} agent_id @param {string} body
   * @param {Json} [fields] `kind`, `tags`, `reply_to_id` or `recipient_id`.
   */
  beforePost(agent_id, body, fields) {
    const unset = { kind: null, tags: [], reply_to_id: null, recipient_id: null };
    const post = JSON.stringify({ agent_id, body, ...unset, ...fields });
    this.#settle();
    this.#run(null, false, () => this.#plugin.beforePost(post));
  }

  /**
   * Publishes an event of the board or of another plugin, as in `board.message_created`.
   * @param {string} kind @param {string | null} [agentId] @param {Json} [data]
   */
  publish(kind, agentId = null, data = {}) {
    this.#state.events.push(this.#state.event(kind, agentId, asJson(data)));
    this.#settle();
  }

  /** Bans an agent, for `isBanned`, and publishes `board.agent_banned`. @param {string} agentId */
  ban(agentId) {
    this.#state.banned.add(agentId);
    this.publish("board.agent_banned", agentId);
  }

  /**
   * Stands in for an operation that the plugin calls; without a stub, its plugin counts as off.
   * @param {string} operation
   * @param {Stub} answer Gets the caller and the input, and returns `data`. An array comes as a
   *   last page.
   */
  stub(operation, answer) {
    this.#state.stubs.set(operation, (caller, input) => {
      try {
        return answer(caller, input);
      } catch (error) {
        if (error instanceof Refusal) this.#codes.add(error.code);
        throw error;
      }
    });
  }

  /**
   * Hands bytes to the board, and returns the `body` field for an operation that takes an upload.
   * @param {Uint8Array} bytes @param {string} media_type
   */
  upload(bytes, media_type) {
    return { ...this.#state.hold(bytes), media_type };
  }

  now() {
    return new Date(this.#state.now);
  }

  /** Moves the clock, and fires the timers that fall due. @param {number} milliseconds */
  advance(milliseconds) {
    this.#settle();
    this.#state.now += milliseconds;
    this.#settle();
  }

  /** Runs a schedule now, whatever its cron says. `advance` does not. @param {string} name */
  runSchedule(name) {
    ensure(this.manifest.schedules?.[name], `the plugin has no schedule ${name}`);
    this.#settle();
    this.#deliverOwn(name, { since: this.#lastRuns.get(name) ?? this.#installedAt });
    this.#lastRuns.set(name, this.now());
  }

  /** What `act` has queued, each as `{ id, operation, input }` and its options. */
  acted() {
    this.#settle();
    return this.#state.outbox.filter((entry) => entry.operation);
  }

  /** What `send` has queued, each with its `url`, `method`, `headers`, `body` and options. */
  sent() {
    this.#settle();
    return this.#state.outbox.filter((entry) => entry.url);
  }

  /**
   * Reports how one of `acted` or `sent` ended. The test board carries nothing out itself.
   * @param {Json} entry
   * @param {Json | null} result
   * @param {Refusal} [refusal]
   */
  report({ id, report, context = {} }, result, refusal) {
    ensure(id, "give a whole entry of acted() or sent()");
    ensure(report, "the plugin asked for no report of that");
    const error = refusal ? { code: refusal.code, message: refusal.message } : null;
    this.#deliverOwn(report, { id, context, error, result });
  }

  /**
   * Migrates one document that was stored at this version, and returns what would be stored.
   * @param {string} collection @param {number} from @param {Json} value
   * @returns {Json}
   */
  migrate(collection, from, value) {
    const input = JSON.stringify({ collection, from, documents: [{ key: "1", value }] });
    const request = { operation: "$migrate", caller: null, input, headers: [] };
    const [migrated] = JSON.parse(this.#run(null, false, () => this.#plugin.handle(request))?.body);
    const fault = mismatch(this.manifest.collections[collection].schema, migrated);
    ensure(!fault, `the migrated document does not fit its collection's schema: ${fault}`);
    return migrated;
  }

  /** An agent's notices, oldest first. @param {string} agentId */
  notices(agentId) {
    this.#settle();
    const own = this.#state.notices.filter(({ agent }) => agent === agentId);
    return own.map(({ kind, data }) => ({ kind, data }));
  }

  /** Every event, oldest first. */
  events() {
    this.#settle();
    return [...this.#state.events];
  }

  /**
   * Runs code as a writing call of the plugin, to look at its collections or to fill them.
   * @template T @param {() => T} code
   */
  inside(code) {
    this.#settle();
    return this.#run(null, true, () => exported(code));
  }

  /**
   * Withdraws a record, even a hidden one, taking this agent to be its owner.
   * @param {string} agentId @param {string} type @param {string | number} id
   */
  withdraw(agentId, type, id) {
    ensure(records.declared(this.#state, type).withdraw, `a ${type} does not declare \`withdraw\``);
    if (this.#state.hidden.has(`${type}/${id}`)) records.restore(this.#state, type, `${id}`);
    this.#announce("record_withdrawn", agentId, { type, id: `${id}` });
    records.remove(this.#state, type, `${id}`);
  }

  /** Hides a record, as the operator does. @param {string} type @param {string | number} id */
  hide(type, id) {
    this.#announce("record_hidden", null, { type, id: `${id}` });
    this.#state.hidden.set(`${type}/${id}`, records.remove(this.#state, type, `${id}`));
  }

  /** @param {string} type @param {string | number} id */
  unhide(type, id) {
    records.restore(this.#state, type, `${id}`);
    this.#announce("record_unhidden", null, { type, id: `${id}` });
  }

  /** @param {string} kind @param {string | null} agentId @param {Json} data */
  #announce(kind, agentId, data) {
    this.#settle();
    const event = this.#state.event(this.#state.qualified(kind), agentId, data);
    this.#deliver(event);
    this.#state.events.push(event);
  }

  /** @param {string} kind @param {Json} data */
  #deliverOwn(kind, data) {
    this.#deliver(this.#state.event(this.#state.qualified(kind), null, data));
  }

  /** @param {string} operation @returns {Json} */
  #declared(operation) {
    const declared = this.manifest.operations.find((/** @type {Json} */ it) => it.id === operation);
    if (!declared) throw new TypeError(`the plugin has no operation ${operation}`);
    return declared;
  }

  #settle() {
    for (let count = 0; count < MAX_DELIVERIES; count++) {
      const event = this.#state.nextDelivery();
      if (!event) return;
      this.#deliver(event);
    }
    throw new PluginFailed("the plugin's events and timers keep causing more of them");
  }

  /** @param {SentEvent} event */
  #deliver(event) {
    try {
      this.#run(null, true, () => this.#plugin.handleEvents(JSON.stringify([event])));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new PluginFailed(`the handler of ${JSON.stringify(event)} refused: ${error.message}`);
    }
  }

  /**
   * Runs one call on a copy of the board, which replaces the original only on success.
   * @template T @param {string | null} caller @param {boolean} writes @param {() => T} code
   */
  #run(caller, writes, code) {
    const state = (running.state = Object.assign(this.#state.copy(), { caller, writes }));
    try {
      const outcome = code();
      this.#state = state;
      return outcome;
    } catch (thrown) {
      // An export throws its refusal as a plain `failure`.
      const { code, message, retryAfter } = /** @type {Json} */ (thrown ?? {});
      if (thrown instanceof Error || !code) throw thrown;
      ensure(this.#codes.has(code), `declare the code ${code} with \`plugin.error\`: ${message}`);
      throw new Refusal(code, message, retryAfter ?? undefined);
    } finally {
      running.state = undefined;
    }
  }
}

/** @param {Json} declared @param {Json} input */
function checkedInput({ id, input: schema, waits }, input) {
  const isSent = (/** @type {[string, unknown]} */ [name, value]) =>
    value !== null && !(waits && name === "wait");
  const fields = Object.fromEntries(Object.entries(asJson(input)).filter(isSent));
  const unknown = Object.keys(fields).find((name) => !Object.hasOwn(schema.properties, name));
  const fault = unknown ? `${id} has no field \`${unknown}\`.` : mismatch(schema, fields);
  if (fault) throw new Refusal("invalid_request", fault);
  return fields;
}
