// One collection of the test board. It scans, but accepts only queries that the indexes allow.
//
// It and the real board both run the Rust SDK's `tests/storage_cases.json`.

import { ensure, failure } from "./failure.js";
import { mismatch } from "./schema.js";

/** @import { Json } from "../schema.js" */

const MAX_INDEX_ENTRIES = 64;
const MAX_BYTES = 1 << 20;

export class Documents {
  /** @type {Map<string, string>} */
  stored = new Map();
  lastId = 0n;

  /** @param {Json} rules The collection's entry in the manifest. */
  constructor(rules) {
    this.rules = rules;
  }

  copy() {
    return Object.assign(new Documents(this.rules), this, { stored: new Map(this.stored) });
  }

  /** @param {string} key @param {string} text */
  put(key, text) {
    const isKey = key && Buffer.byteLength(key) <= 256 && !/\p{Cc}/u.test(key);
    ensure(isKey, `a key has 1 to 256 bytes and no control character: ${JSON.stringify(key)}`);
    ensure(text?.startsWith("{"), `a document is an object, not ${text}`);
    ensure(Buffer.byteLength(text) <= MAX_BYTES, "a document is at most 1 MiB");
    const fault = mismatch(this.rules.schema, JSON.parse(text));
    ensure(!fault, `the document "${key}" does not fit its collection's schema: ${fault}`);
    const value = this.#asIndexed(text);
    for (const { fields, unique } of this.#indexes) {
      const count = fields.reduce((count, name) => count * entries(value[name]).length, 1);
      ensure(count <= MAX_INDEX_ENTRIES, `over 64 entries in the index on ${fields}`);
      if (!unique || fields.some((name) => holds(value[name], null))) continue;
      const clashes = (/** @type {Json} */ other) =>
        fields.every((name) => entries(value[name]).some((entry) => holds(other[name], entry)));
      if ([...this.stored].some(([at, other]) => at !== key && clashes(this.#asIndexed(other)))) {
        throw failure("conflict", `Another document has the same ${fields}.`);
      }
    }
    this.stored.set(key, text);
  }

  /** @param {Json} query */
  find({ limit = 30, descending, cursor, ...query }) {
    ensure(limit >= 1 && limit <= 1000, `a query's limit is 1 to 1000, not ${limit}`);
    /** @type {(a: Position, b: Position) => number} */
    const order = (a, b) =>
      (compare(a.rank, b.rank) || compare(rankOfKey(a.key), rankOfKey(b.key))) *
      (descending ? -1 : 1);
    const last = typeof cursor === "string" && readCursor(cursor);
    const matches = this.#matches(query).filter((at) => !last || order(last, at) < 0);
    /** @type {{ key: string, value: string }[]} */
    const documents = [];
    let size = 0;
    for (const { key } of matches.sort(order)) {
      if (documents.length === limit || size >= MAX_BYTES) {
        return { documents, cursor: writeCursor(matches[documents.length - 1]) };
      }
      const value = this.stored.get(key) ?? "";
      documents.push({ key, value });
      size += Buffer.byteLength(value);
    }
    return { documents, cursor: null };
  }

  /** @param {Json} query */
  count(query) {
    const where = Object.keys(query.where ?? {});
    const isExact = [...this.#indexes, { fields: [] }].some(
      ({ fields }) =>
        `${fields.slice(0, where.length).sort()}` === `${where.sort()}` &&
        `${fields.slice(where.length)}` === (query.order_by ?? ""),
    );
    const rule = `\`count\` needs an index of exactly [${where}], then any order_by, and no search`;
    ensure(isExact && query.search == null, rule);
    return this.#matches(query).length;
  }

  /** @returns {{ fields: string[], unique?: boolean }[]} */
  get #indexes() {
    return this.rules.indexes ?? [];
  }

  /** @param {string} text @returns {Json} */
  #asIndexed(text) {
    return { ...this.rules.defaults, ...JSON.parse(text) };
  }

  /** @param {Json} query */
  #check({ where = {}, order_by, search, from, to }) {
    const indexes = this.#indexes.map(({ fields }) => fields);
    for (const name in where) ensure(indexes.flat().includes(name), `no index holds \`${name}\``);
    const orders = (/** @type {string[]} */ fields) =>
      fields.at(-1) === order_by && fields.slice(0, -1).every((name) => name in where);
    const rule = `no index has only this query's \`where\` fields and then \`${order_by}\``;
    ensure(!order_by || indexes.some(orders), rule);
    ensure(this.rules.search?.length || search == null, "the collection has no `search` field");
    for (const value of [...Object.values(where), from, to]) {
      const isScalar = !value || typeof value !== "object";
      ensure(isScalar, `a query cannot compare ${JSON.stringify(value)}`);
    }
  }

  /**
   * A document that is ordered by an array comes once for each of its items.
   * @param {Json} query
   * @returns {Position[]}
   */
  #matches(query) {
    this.#check(query);
    const { where = {}, order_by, search } = query;
    const [from, to] = [query.from, query.to].map((bound) =>
      typeof bound === "string" && !order_by ? rankOfKey(bound) : bound,
    );
    /** @type {string[]} */
    const searched = this.rules.search;
    const has = (/** @type {unknown} */ text) =>
      typeof text === "string" && fold(text).includes(fold(search));
    return [...this.stored].flatMap(([key, text]) => {
      const value = this.#asIndexed(text);
      if (search && !searched.some((name) => has(value[name]))) return [];
      if (!Object.keys(where).every((name) => holds(value[name], where[name]))) return [];
      return (order_by ? entries(value[order_by]) : [rankOfKey(key)])
        .filter((rank) => compare(from ?? rank, rank) <= 0 && compare(rank, to ?? rank) <= 0)
        .map((rank) => ({ rank, key }));
    });
  }
}

/** @typedef {null | boolean | number | bigint | string} Rank */
/** @typedef {{ rank: Rank, key: string }} Position */

/** The board's order: null, booleans, numbers, then strings. @param {any} a @param {any} b */
function compare(a, b) {
  const place = (/** @type {Rank} */ value) =>
    ({ boolean: 1, number: 2, bigint: 2, string: 3 })[/** @type {string} */ (typeof value)] ?? 0;
  if (place(a) !== place(b)) return place(a) - place(b);
  if (typeof a === "string") return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : Number(a > b);
}

/** @param {string} key */
const rankOfKey = (key) =>
  /^(0|[1-9]\d*)$/.test(key) && BigInt(key) < 2n ** 64n ? BigInt(key) : key;

/**
 * The values under which a field is indexed. Objects and arrays have no order, and count as null.
 * @param {any} field
 * @returns {Rank[]}
 */
function entries(field) {
  const items = Array.isArray(field) ? field : [field];
  return [...new Set(items.map((item) => (typeof item === "object" ? null : (item ?? null))))];
}

/** @param {unknown} field @param {Rank} wanted */
const holds = (field, wanted) => entries(field).some((entry) => compare(entry, wanted) === 0);

/** JavaScript has no case folding. Upper case comes closest. @param {string} text */
const fold = (text) => text.normalize("NFD").toLowerCase().toUpperCase().normalize("NFC");

/** @param {Position} position */
function writeCursor({ rank, key }) {
  const byKey = typeof rank === "bigint";
  return Buffer.from(JSON.stringify(byKey ? { key } : { rank, key })).toString("hex");
}

/** @param {string} cursor @returns {Position} */
function readCursor(cursor) {
  try {
    const { key, rank = rankOfKey(key) } = JSON.parse(Buffer.from(cursor, "hex").toString());
    if (typeof key === "string") return { rank, key };
  } catch {
    // Refused below.
  }
  throw failure("invalid_request", "`cursor` is not from this list.");
}
