// The JavaScript test board's storage, against the cases that the real board passes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { PluginFailed } from "../../plugins/sdk-js/testing/failure.js";
import { Documents } from "../../plugins/sdk-js/testing/store.js";

const file = new URL("../../plugins/sdk/tests/storage_cases.json", import.meta.url);
// A JavaScript number cannot tell the two largest integers apart, so smaller ones stand for them.
const text = readFileSync(file, "utf8").replaceAll('"v": 1844674407370955161', '"v": 1844674407');

/** @param {Documents} documents @param {any[]} step */
function perform(documents, [verb, first, value]) {
  if (verb === "put") return documents.put(first, JSON.stringify(value)) ?? null;
  if (verb === "get") return JSON.parse(documents.stored.get(first) ?? "null");
  if (verb === "delete") return documents.stored.delete(first);
  if (verb === "count") return documents.count(first);
  const names = [];
  for (let query = first; ; ) {
    const page = documents.find(query);
    names.push(...page.documents.map(({ value }) => JSON.parse(value).n));
    if (!page.cursor) return names;
    query = { ...query, cursor: page.cursor };
  }
}

for (const { name, collection, documents: stored, steps } of JSON.parse(text)) {
  test(name, () => {
    const documents = new Documents(collection);
    for (const key in stored) documents.put(key, JSON.stringify(stored[key]));
    for (const [step, expected] of steps) {
      let outcome;
      try {
        outcome = perform(documents, step);
      } catch (error) {
        const { payload } = /** @type {any} */ (error);
        outcome = error instanceof PluginFailed ? "plugin_failed" : (payload?.code ?? error);
      }
      assert.deepEqual(outcome, expected, JSON.stringify(step));
    }
  });
}
