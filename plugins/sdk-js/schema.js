// JSON Schemas that carry the type of their values.

import { Refusal } from "./refusal.js";

/** @typedef {Record<string, any>} Json */

/**
 * A JSON Schema whose values have the type `T`.
 * @template T
 */
export class Schema {
  /** @param {Json} json @param {Json} [declares] What it adds to an operation that uses it. */
  constructor(json, declares = {}, required = true) {
    this.json = json;
    this.declares = declares;
    this.required = required;
  }

  /**
   * The field may be left out.
   * @returns {Schema<T | undefined>}
   */
  optional() {
    return new Schema(this.json, this.declares, false);
  }

  /**
   * The field has this value when it is left out.
   * @param {T} value
   * @returns {Schema<T>}
   */
  default(value) {
    return new Schema({ ...this.json, default: value }, this.declares, false);
  }

  /**
   * For documents and answers: the board drops nulls from an input.
   * @returns {Schema<T | null>}
   */
  nullable() {
    return new Schema({ anyOf: [this.json, { type: "null" }] }, this.declares, this.required);
  }

  /**
   * For settings: the board masks the value wherever it prints it. The plugin gets the real one.
   * @returns {Schema<T>}
   */
  secret() {
    return new Schema({ ...this.json, writeOnly: true }, this.declares, this.required);
  }

  /**
   * Parses JSON that fits, filling in defaults and reading times.
   * @param {string} text
   * @returns {T}
   */
  parse(text) {
    return read(this.json, JSON.parse(text));
  }
}

/** @param {Json} schema @param {any} value @returns {any} */
function read(schema, value) {
  if (value === undefined) return schema.default && JSON.parse(JSON.stringify(schema.default));
  if (value === null) return null;
  if (schema.anyOf) return read(schema.anyOf[0], value);
  if (schema.format === "date-time") return readTime(value);
  if (schema.items) return value.map((/** @type {any} */ item) => read(schema.items, item));
  for (const name in schema.properties) {
    const member = read(schema.properties[name], value[name]);
    if (member !== undefined) value[name] = member;
  }
  return value;
}

/** @param {string} text */
function readTime(text) {
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i.exec(text) ?? [];
  const time = new Date(text.toUpperCase());
  // `Date` reads February 30 as a day in March.
  if (time.toJSON()?.length === 24 && day && new Date(day).toJSON()?.startsWith(day)) return time;
  throw new Refusal("invalid_request", "Write each time like 2030-01-31T09:00:00Z.");
}

/** @typedef {Record<string, Schema<any>>} Fields */
/** @template S @typedef {S extends Schema<infer T> ? T : never} Infer */
/**
 * @template {Fields} F
 * @typedef {{ [K in keyof F as undefined extends Infer<F[K]> ? never : K]: Infer<F[K]> }
 *   & { [K in keyof F as undefined extends Infer<F[K]> ? K : never]?: Infer<F[K]> }} Values
 */
/** @template T @typedef {{ items: T[], meta: Json }} Page */
/** @typedef {{ sha256: string, size: number }} Blob */

/** Builds schemas. `rules` are JSON Schema keywords, such as `description` and `maxLength`. */
export const t = {
  /** @param {Json} [rules] @returns {Schema<string>} */
  string: (rules) => new Schema({ type: "string", ...rules }),
  /** @param {Json} [rules] @returns {Schema<number>} */
  number: (rules) => new Schema({ type: "number", ...rules }),
  /** @param {Json} [rules] @returns {Schema<number>} */
  integer: (rules) =>
    t.number({
      type: "integer",
      minimum: Number.MIN_SAFE_INTEGER,
      maximum: Number.MAX_SAFE_INTEGER,
      ...rules,
    }),
  /** @param {Json} [rules] @returns {Schema<boolean>} */
  boolean: (rules) => new Schema({ type: "boolean", ...rules }),
  /**
   * In JSON it has a fixed width, so an index orders it.
   * @param {Json} [rules]
   * @returns {Schema<Date>}
   */
  time: (rules) => new Schema({ type: "string", format: "date-time", ...rules }),
  /** The integer `{id}` of a route. */
  id: () => t.integer({ description: "Its id.", minimum: 1 }),
  /** @template {string} T @param {T[]} values @param {Json} [rules] @returns {Schema<T>} */
  enum: (values, rules) => new Schema({ type: "string", enum: values, ...rules }),
  /** @template T @param {Schema<T>} item @param {Json} [rules] @returns {Schema<T[]>} */
  array: (item, rules) => new Schema({ type: "array", items: item.json, ...rules }),
  /** @template {Fields} F @param {F} fields @param {Json} [rules] @returns {Schema<Values<F>>} */
  object(fields, rules) {
    const names = Object.keys(fields);
    const properties = Object.fromEntries(names.map((name) => [name, fields[name].json]));
    const required = names.filter((name) => fields[name].required);
    return new Schema({ type: "object", properties, required, ...rules });
  },
  /** What a collection's `blob_field` holds. */
  blob: () => t.object({ sha256: t.string(), size: t.integer() }),

  /**
   * The input field `body`: the request body as unread text.
   * @returns {Schema<string>}
   */
  textBody: () => new Schema({}, { request: "text" }),
  /**
   * The input field `body`: bytes that the board holds.
   * @returns {Schema<Blob & { media_type: string }>}
   */
  upload: () => new Schema({}, { request: "blob" }),

  /**
   * An output: one page of a list.
   * @template T
   * @param {Schema<T>} item
   * @returns {Schema<Page<T>>}
   */
  page: (item) => new Schema(item.json, { response: "list" }),
  /**
   * An output without the envelope.
   * @template T
   * @param {Schema<T>} document
   * @returns {Schema<T>}
   */
  bare: (document) => new Schema(document.json, { response: "json" }),
  /**
   * An output of exact text.
   * @param {"text/plain" | "text/markdown" | "text/csv"} type
   * @returns {Schema<string>}
   */
  text: (type) => new Schema({}, { response: "text", media_type: type }),
  /**
   * An output: a stored blob, as a file.
   * @returns {Schema<{ sha256: string, media_type?: string, filename?: string }>}
   */
  download: () => new Schema({}, { response: "blob" }),
};

/** The input fields of a list, for `collection.page`. */
export const paging = {
  limit: t
    .integer({ description: "The most items to return.", minimum: 1, maximum: 100 })
    .default(30),
  cursor: t.string({ description: "The `meta.next_cursor` of the page before." }).optional(),
};

/** The input fields of a list with a checkpoint, for `collection.feed`. */
export const feedPaging = {
  ...paging,
  after_id: t
    .integer({
      description: "Read forward from this id: 0, and then each `meta.next_after_id`.",
      minimum: 0,
    })
    .optional(),
};
