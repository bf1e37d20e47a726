// Everything that a test board holds, and who is calling it.

import { createHash } from "node:crypto";
import { ensure } from "./failure.js";
import { Documents } from "./store.js";

/** @import { Json } from "../schema.js" */
/** @typedef {{ kind: string, agent_id: string | null, at: string, data: Json }} SentEvent */
/** @typedef {(caller: string | null, input: Json) => unknown} Stub */

export class State {
  now = Date.UTC(2030, 0, 1);
  /** @type {string | null} */ caller = null;
  writes = false;
  /** @type {Map<string, Stub>} */ stubs = new Map();
  /** @type {Map<string, Documents>} */ collections = new Map();
  /**
   * By each hidden record's `TYPE/ID`, its documents.
   * @type {Map<string, { collection: string, key: string, text: string }[]>}
   */
  hidden = new Map();
  /** @type {Set<string>} */ banned = new Set();
  /** @type {Map<string, Uint8Array>} */ blobs = new Map();
  /** @type {Map<string, SentEvent>} */ timers = new Map();
  /** @type {{ agent: string, kind: string, data: Json }[]} */ notices = [];
  /** @type {SentEvent[]} */ events = [];
  delivered = 0;
  /** @type {Json[]} */ outbox = [];

  /** @param {Json} manifest @param {string} settings */
  constructor(manifest, settings) {
    this.manifest = manifest;
    this.settings = settings;
    for (const [name, rules] of Object.entries(manifest.collections)) {
      this.collections.set(name, new Documents(rules));
    }
  }

  /** A state in which a call can change anything without changing this one. @returns {State} */
  copy() {
    return Object.assign(new State(this.manifest, this.settings), this, {
      collections: new Map([...this.collections].map(([name, all]) => [name, all.copy()])),
      blobs: new Map(this.blobs),
      timers: new Map(this.timers),
      notices: [...this.notices],
      events: [...this.events],
      outbox: [...this.outbox],
    });
  }

  /** @param {string} kind @param {string | null} agent_id @param {Json} data */
  event(kind, agent_id, data, at = this.now) {
    return { kind, agent_id, at: new Date(at).toISOString(), data };
  }

  /** @param {string} kind */
  qualified(kind) {
    return `${this.manifest.name}.${kind}`;
  }

  /** @param {Uint8Array} bytes */
  hold(bytes) {
    const sha256 = createHash("sha256").update(bytes).digest("hex");
    this.blobs.set(sha256, Uint8Array.from(bytes));
    return { sha256, size: bytes.length };
  }

  /** The next subscribed event, or else the earliest timer that is due. */
  nextDelivery() {
    const subscribed = ["board.gap", ...(this.manifest.subscriptions ?? [])];
    for (const event of this.events.slice(this.delivered)) {
      this.delivered += 1;
      // A plugin hears of its own loading only by name.
      const source = !event.kind.startsWith("board.plugin_") && `${event.kind.split(".")[0]}.*`;
      if (subscribed.includes(event.kind) || subscribed.includes(source)) return event;
    }
    const [first] = [...this.timers].sort(([, a], [, b]) => Date.parse(a.at) - Date.parse(b.at));
    if (!first || Date.parse(first[1].at) > this.now) return undefined;
    this.timers.delete(first[0]);
    return first[1];
  }

  /** @param {string} collection */
  documents(collection) {
    const documents = this.collections.get(collection);
    ensure(documents, `declare ${collection} with \`plugin.collection\``);
    return documents;
  }

  /** @param {string} grant */
  granted(grant) {
    ensure(this.manifest.grants?.includes(grant), `list "${grant}" under \`grants\``);
    return this;
  }

  storing() {
    return this.collections.size || this.manifest.schedules ? this : this.granted("storage");
  }

  writing() {
    ensure(this.writes, "this call is read-only");
    return this;
  }
}
