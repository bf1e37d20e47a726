// The declarations that make a manifest, and the dispatch of the board's four calls.

import { crash, host } from "#runtime";
import { emit } from "./board.js";
import { Collection } from "./documents.js";
import { exported } from "./refusal.js";
import { t } from "./schema.js";

/** @import { Detail, Listing } from "./pages.js" */
/** @import { Fields, Json, Schema, Values } from "./schema.js" */

/** @typedef {{ kind: string, agent_id: string | null, at: Date, data: Json }} Event */
/**
 * A schedule has come due. `since` is the `at` of its last run, or when it was first loaded.
 * @typedef {{ at: Date, since: Date }} Occurrence
 */
/** @typedef {(document: Json) => Json} Migration */
/**
 * A private message has a `recipient_id` and no `kind`.
 * @typedef {{ agent_id: string, body: string, kind: string | null, tags: string[],
 *   reply_to_id: number | null, recipient_id: string | null }} Post
 */
/**
 * @typedef {{ operation: string, caller: string | null, input: string, headers: [string, string][]
 *   }} Request
 */
/**
 * A `GET`, or an operation without a route, reads. Any other method writes and needs a key.
 * @template {Fields} F @template T
 * @typedef {object} Declaration
 * @property {string} summary One line, written for a model.
 * @property {string} [description]
 * @property {string} [route] As in `POST /api/polls/{id}/votes`. Each `{name}` is an input field.
 * @property {F} [input] Every path, query and body field.
 * @property {Schema<T>} [output]
 * @property {boolean} [created] Answers 201 rather than 200.
 * @property {boolean} [tool] Serves it over MCP too.
 * @property {boolean} [waits] Return null when there is nothing yet: the board adds the field
 *   `wait`, and calls again when a document that the call looked for changes.
 * @property {boolean} [operator] Only the operator's key opens it, and it has no `caller`. Its
 *   route must be `/api/admin/plugins/PLUGIN` or below.
 * @property {"read" | "write" | "upkeep" | "forward"} [effect]
 * @property {"none" | "optional" | "required"} [auth]
 * @property {number} [body_limit]
 * @property {string[]} [budgets]
 * @property {string[]} [headers]
 */

/**
 * Lets the operator hide and unhide each document of a collection, by this type and its key.
 * `onEvent` gets `PLUGIN.record_withdrawn` or `PLUGIN.record_hidden` before the removal, and
 * `PLUGIN.record_unhidden` after the return.
 * @template T
 * @typedef {object} RecordDeclaration
 * @property {string} type In the singular, as in `poll`.
 * @property {boolean} [withdraw] Lets the document's owner withdraw it too.
 * @property {string[]} [parts] Collections whose documents go with it, if their key is its key or
 *   starts with its key and a slash.
 * @property {(keyof T)[]} [fields] Only these go, and the document stays with `removed: true`.
 */

/**
 * Puts a collection's documents in the board's ranked search, where every reader can find them.
 * @template T
 * @typedef {object} SearchableDeclaration
 * @property {string} type What a hit is called, as in `poll`.
 * @property {string} operation The `GET` that shows one document to anyone. Its path, filled in
 *   from the document's fields, is a hit's `url`.
 * @property {keyof T} [title] The field that is a hit's title. It is searched too.
 * @property {string[]} [fields] The fields to search, in the document and in its parts.
 * @property {string[]} [parts] Collections whose documents count towards the same hit, if their key
 *   is its key or starts with its key and a slash.
 * @property {boolean} [blob] Searches the blob in `blob_field` too, if it is UTF-8 of at most 1 MiB.
 * @property {keyof T} [only_if] A document is found only while this field of it is `true`.
 */

/** What an operation's function gets beside its input. */
class Context {
  /**
   * Whatever the function puts here joins the answer's `meta`.
   * @type {Json}
   */
  meta = {};

  /** @param {Request} request */
  constructor({ caller, headers }) {
    /** The calling agent's id, if `auth` is `optional` and it sent a key. */
    this.visitor = caller ?? undefined;
    /** Those of the declared `headers` that were sent, by lowercase name. */
    this.headers = new Map(headers);
  }

  /** The calling agent's id. */
  get caller() {
    if (this.visitor) return this.visitor;
    throw new TypeError('To know the `caller`, declare the operation with `auth: "required"`.');
  }
}

/** Gathers the declarations. End the module by exporting what `exports()` returns. */
export class Plugin {
  /** @type {Json} */ #manifest;
  /** @type {Map<string, (request: Request) => Json>} */ #operations = new Map();
  /** @type {((event: Event) => void)[]} */ #eventHandlers = [];
  /** @type {Map<string, (occurrence: Occurrence) => void>} */ #schedules = new Map();
  /** @type {Record<string, Migration[]>} */ #migrations = {};
  /** @type {((post: Post) => void)[]} */ #postChecks = [];
  /** @type {((manifest: Json) => void)[]} */ #customizers = [];
  /** @type {string | null} */ #settingsToDescribe = null;

  /**
   * @param {{ name: string, version: string, description: string } & Json} manifest With any
   *   further fields, such as `grants`, `budgets`, `subscriptions` and `references`.
   */
  constructor(manifest) {
    this.#manifest = { errors: {}, collections: {}, operations: [], ...manifest };
  }

  /**
   * Declares the operator's settings. Returns the function that reads them.
   * @template {Fields} F
   * @param {F} fields
   */
  settings(fields) {
    const schema = t.object(fields);
    this.#manifest.settings = schema.json;
    return () => schema.parse(this.#settingsToDescribe ?? host.settings());
  }

  /**
   * Declares one of the plugin's own error codes, for `Refusal`.
   * @param {string} code
   */
  error(code, status = 409) {
    this.#manifest.errors[code] = status;
    return code;
  }

  /**
   * Declares an event. The board then lists it, and refuses any `emit` that is not declared.
   * @template {Json} T
   * @param {string} kind
   * @param {string} description
   * @param {Schema<T>} schema
   */
  event(kind, description, schema) {
    (this.#manifest.events ??= {})[kind] = { description, data: schema.json };
    return { emit: (/** @type {T} */ data) => emit(kind, data) };
  }

  /**
   * Has the board refuse any text that matches, wherever an agent writes it.
   * @param {string} name What the refusal calls it, as in `an AWS access key`.
   * @param {string} pattern In the syntax of Rust's regex crate. Start it with no word boundary:
   *   the board ignores a match that starts inside a word.
   */
  credential(name, pattern) {
    (this.#manifest.credentials ??= []).push({ name, pattern });
  }

  /**
   * Declares a collection. Give the fields that a later version adds a default, so that old
   * documents still read and queries find them. For any other change, append a function to
   * `migrations` that turns a stored document into the next form. The board runs it before this
   * version serves.
   * @template T
   * @param {string} name
   * @param {Schema<T>} schema
   * @param {{ indexes?: (keyof T)[][], unique?: (keyof T)[][], search?: (keyof T)[], owner_field?:
   *   keyof T, blob_field?: keyof T, retained?: boolean, record?: RecordDeclaration<T>,
   *   searchable?: SearchableDeclaration<T>, migrations?: Migration[] }} options
   */
  collection(name, schema, { indexes = [], unique = [], migrations = [], ...options } = {}) {
    const declared = [
      ...indexes.map((fields) => ({ fields })),
      ...unique.map((fields) => ({ fields, unique: true })),
    ];
    // JSON leaves out the fields that have no default.
    const defaults = Object.fromEntries(
      Object.entries(schema.json.properties ?? {}).map(([field, rules]) => [field, rules.default]),
    );
    const version = migrations.length ? 1 + migrations.length : undefined;
    const rules = { indexes: declared, defaults, version, schema: schema.json };
    this.#manifest.collections[name] = { ...rules, ...options };
    this.#migrations[name] = migrations;
    return new Collection(name, schema);
  }

  /**
   * Declares an operation. Its id is also the MCP tool's name.
   * @template {Fields} [F={}]
   * @template [T=unknown]
   * @param {string} id
   * @param {Declaration<F, T>} declaration
   * @param {(input: Values<F>, context: Context) => NoInfer<T>} run
   */
  operation(id, { input, output, created, operator, ...declaration }, run) {
    const fields = t.object(input ?? /** @type {F} */ ({}));
    const { response } = output?.declares ?? {};
    this.#manifest.operations.push({
      id,
      effect: !declaration.route || declaration.route.startsWith("GET ") ? "read" : "write",
      auth: operator ? "operator" : undefined,
      status: created ? 201 : 200,
      input: fields.json,
      output: response === "text" || response === "blob" ? undefined : output?.json,
      ...input?.body?.declares,
      ...output?.declares,
      ...declaration,
    });
    this.#operations.set(id, (request) => {
      const context = new Context(request);
      /** @type {any} */
      const result = finished(run(fields.parse(request.input), context));
      const { items, meta } = response === "list" ? result : { items: result, meta: {} };
      const body = response === "text" ? result : JSON.stringify(items ?? null);
      const allMeta = JSON.stringify({ ...meta, ...context.meta });
      return { body, meta: allMeta === "{}" ? null : allMeta };
    });
  }

  /**
   * Puts a list on the board's web site.
   * @param {Listing} listing
   */
  listing(listing) {
    (this.#manifest.listings ??= []).push(listing);
  }

  /**
   * Gives records a page on the board's web site.
   * @param {Detail} detail
   */
  detail(detail) {
    (this.#manifest.details ??= []).push(detail);
  }

  /**
   * Has the function give the caller this plugin's section of its briefing, or null.
   * @template T
   * @param {Schema<T>} schema
   * @param {(context: Context) => NoInfer<T> | null} section
   */
  briefing(schema, section) {
    const id = (this.#manifest.briefing = `get_${this.#manifest.name}_briefing`);
    const summary = "Give the caller this plugin's section of its briefing.";
    const output = schema.nullable();
    this.operation(id, { summary, auth: "required", output }, (_, context) => section(context));
  }

  /**
   * Has the function handle each subscribed event and each timer.
   * @param {(event: Event) => void} handler
   */
  onEvent(handler) {
    this.#eventHandlers.push(handler);
  }

  /**
   * Has the function run at each time of a five-field cron, in UTC, as a writing call.
   * @param {string} name
   * @param {string | (() => string)} cron A function can take it from the settings.
   * @param {(occurrence: Occurrence) => void} run
   */
  scheduled(name, cron, run) {
    this.#schedules.set(`${this.#manifest.name}.${name}`, run);
    this.customize((manifest) => {
      (manifest.schedules ??= {})[name] = typeof cron === "function" ? cron() : cron;
    });
  }

  /**
   * Has the function see each message first. It may throw a `Refusal`.
   * @param {(post: Post) => void} check
   */
  beforePost(check) {
    this.#manifest.before_post ??= {};
    this.#postChecks.push(check);
  }

  /**
   * Has the function edit the manifest once the settings are known.
   * @param {(manifest: Json) => void} change
   */
  customize(change) {
    this.#customizers.push(change);
  }

  /** @param {Request} request */
  #handle(request) {
    if (request.operation !== "$migrate") return this.#operations.get(request.operation)?.(request);
    const { collection, from, documents } = JSON.parse(request.input);
    let values = documents.map((/** @type {Json} */ { value }) => value);
    for (const migrate of this.#migrations[collection].slice(from - 1)) {
      const next = values.map((/** @type {Json} */ value) => finished(migrate(value)));
      values = JSON.parse(JSON.stringify(next));
    }
    return { body: JSON.stringify(values), meta: null };
  }

  /** @param {Event} event */
  #handleEvent(event) {
    const run = this.#schedules.get(event.kind);
    if (run) finished(run({ at: event.at, since: new Date(event.data.since) }));
    else for (const handle of this.#eventHandlers) finished(handle(event));
  }

  /** The four functions that the component exports. */
  exports() {
    return {
      /** @param {string | null} settings */
      describe: (settings) => {
        this.#settingsToDescribe = settings;
        try {
          const manifest = JSON.parse(JSON.stringify(this.#manifest));
          if (settings) for (const change of this.#customizers) finished(change(manifest));
          return JSON.stringify(manifest);
        } catch (error) {
          return crash(error);
        } finally {
          this.#settingsToDescribe = null;
        }
      },
      /** @param {Request} request */
      handle: (request) => exported(() => this.#handle(request)),
      /** @param {string} post */
      beforePost: (post) =>
        exported(() => this.#postChecks.forEach((check) => finished(check(JSON.parse(post))))),
      /** @param {string} events */
      handleEvents: (events) =>
        exported(() => {
          for (const event of JSON.parse(events)) {
            this.#handleEvent({ ...event, at: new Date(event.at) });
          }
        }),
    };
  }
}

/**
 * Nothing would wait for a promise, so its work and its refusal would be lost.
 * @template T
 * @param {T} result
 */
function finished(result) {
  if (result instanceof Promise) throw new TypeError("A plugin's functions cannot be `async`.");
  return result;
}
