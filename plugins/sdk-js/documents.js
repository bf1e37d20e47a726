// Typed collections of documents, and queries on them.

import { host } from "#runtime";
import { Refusal, ask } from "./refusal.js";

/** @import { Page, Schema, Values, feedPaging, paging } from "./schema.js" */
/** @import { Page as Found } from "commons:plugin/host@0.1.1" */

const MAX_PAGE = 1000;

/**
 * The board picks the index. A term or a `where` field that is undefined is left out.
 * @template T
 * @typedef {object} Query
 * @property {{ [K in keyof T]?: unknown }} [where] Values that indexed fields equal or hold.
 * @property {string} [search] Text in a `search` field, ignoring case.
 * @property {keyof T} [order_by] An index must end in it. By default the order is the keys'.
 * @property {boolean} [descending]
 * @property {unknown} [from] The lowest value of the `order_by` field, or else the lowest key.
 * @property {unknown} [to] The highest.
 */

/**
 * Documents of one schema, each under a key. Integer keys sort by value.
 * @template T
 */
export class Collection {
  #name;
  #schema;

  /** @param {string} name @param {Schema<T>} schema */
  constructor(name, schema) {
    this.#name = name;
    this.#schema = schema;
  }

  /** Issues the next id. Ids count from 1 and never repeat. */
  nextId() {
    return Number(host.nextId(this.#name));
  }

  /** @param {string | number} key */
  get(key) {
    const stored = host.get(this.#name, String(key));
    return stored ? this.#schema.parse(stored) : undefined;
  }

  /**
   * The document under this key, or a `not_found` refusal.
   * @param {string | number} key
   */
  require(key) {
    const document = this.get(key);
    if (document) return document;
    throw new Refusal("not_found", `None of the ${this.#name} has the id ${key}. Check it.`);
  }

  /**
   * Refuses with `conflict` or `storage_full`.
   * @param {string | number} key
   * @param {T} document
   */
  put(key, document) {
    ask(() => host.put(this.#name, String(key), JSON.stringify(document)));
  }

  /**
   * Says whether the document existed.
   * @param {string | number} key
   */
  delete(key) {
    return host.delete(this.#name, String(key));
  }

  /**
   * It needs an index of exactly the query's fields.
   * @param {Query<T>} query
   */
  count(query = {}) {
    return Number(host.count(this.#name, JSON.stringify(query)));
  }

  /**
   * The first `limit` matches, or all if there are fewer.
   * @param {Query<T>} query
   * @param {number} limit
   */
  take(query, limit) {
    return this.#items(this.#fill(query, limit));
  }

  /** @param {Query<T>} query @param {Values<typeof paging>} paging @returns {Page<T>} */
  page(query, { limit, cursor }) {
    const found = this.#find(query, limit, cursor);
    const meta = { has_more: Boolean(found.cursor), next_cursor: found.cursor ?? null };
    return { items: this.#items(found), meta };
  }

  /**
   * Newest first, or oldest first after a checkpoint. The keys must come from `nextId`.
   * @param {Query<T>} query
   * @param {Values<typeof feedPaging>} paging
   * @returns {Page<T>}
   */
  feed(query, { limit, cursor, after_id }) {
    if (after_id === undefined) return this.page({ ...query, descending: true }, { limit, cursor });
    if (cursor !== undefined) {
      const advice = "Send `after_id` to read forward or `cursor` to read back, not both.";
      throw new Refusal("invalid_request", advice);
    }
    const found = this.#fill({ ...query, from: after_id + 1 }, limit);
    const meta = {
      has_more: Boolean(found.cursor),
      next_after_id: Number(found.documents.at(-1)?.key ?? after_id),
      checkpoint_ahead: after_id > host.lastId(this.#name) || undefined,
    };
    return { items: this.#items(found), meta };
  }

  /** @param {Query<T>} query @param {number} limit @param {string | undefined} cursor */
  #find(query, limit, cursor) {
    return ask(() => host.find(this.#name, JSON.stringify({ ...query, limit, cursor })));
  }

  /**
   * The board may end a page early, so this asks until it has enough or no more exist.
   * @param {Query<T>} query
   * @param {number} limit
   */
  #fill(query, limit) {
    /** @type {Found} */
    const found = { documents: [], cursor: null };
    while (found.documents.length < limit) {
      const missing = Math.min(limit - found.documents.length, MAX_PAGE);
      const page = this.#find(query, missing, found.cursor ?? undefined);
      found.documents.push(...page.documents);
      found.cursor = page.cursor;
      if (!page.cursor) break;
    }
    return found;
  }

  /** @param {Found} found */
  #items({ documents }) {
    return documents.map(({ value }) => this.#schema.parse(value));
  }
}
