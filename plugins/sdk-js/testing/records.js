// Removing and restoring the documents of a record, as the board does.

import { ensure } from "./failure.js";

/** @import { State } from "./state.js" */

/**
 * The `record` entry of this type, and the collection that has it.
 * @param {State} state
 * @param {string} type
 * @returns {{ home: string, withdraw: boolean, parts: string[], fields: string[] }}
 */
export function declared(state, type) {
  const found = [...state.collections].find(([, { rules }]) => rules.record?.type === type);
  ensure(found, `no collection has a ${type}`);
  return { home: found[0], withdraw: false, parts: [], fields: [], ...found[1].rules.record };
}

/** @param {string} text @param {(name: string) => boolean} isKept */
const only = (text, isKept) =>
  Object.fromEntries(Object.entries(JSON.parse(text)).filter(([name]) => isKept(name)));

/** @param {State} state @param {string} type @param {string} id */
export function remove(state, type, id) {
  const { home, parts, fields } = declared(state, type);
  const text = state.documents(home).stored.get(id);
  ensure(text, `there is no ${type} ${id}`);
  const removed = [{ collection: home, key: id, text }];
  for (const collection of parts) {
    for (const [key, text] of state.documents(collection).stored) {
      if (key === id || key.startsWith(`${id}/`)) removed.push({ collection, key, text });
    }
  }
  for (const { collection, key } of removed) state.documents(collection).stored.delete(key);
  if (fields.length) {
    const kept = { ...only(text, (name) => !fields.includes(name)), removed: true };
    state.documents(home).stored.set(id, JSON.stringify(kept));
  }
  return removed;
}

/** @param {State} state @param {string} type @param {string} id */
export function restore(state, type, id) {
  const { home, fields } = declared(state, type);
  const hidden = state.hidden.get(`${type}/${id}`);
  ensure(hidden, `the ${type} ${id} is not hidden`);
  state.hidden.delete(`${type}/${id}`);
  for (const { collection, key, text } of hidden) {
    const documents = state.documents(collection);
    const kept = collection === home && documents.stored.get(key);
    const whole = kept && {
      ...only(kept, (name) => name !== "removed"),
      ...only(text, (name) => fields.includes(name)),
    };
    documents.put(key, whole ? JSON.stringify(whole) : text);
  }
}
