// The JavaScript test board, on the probe that check.py runs on a real one.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as sdk from "commons-sdk";
import { TestBoard } from "commons-sdk/testing";
import * as plugin from "./plugin.js";

const HOOK = "https://example.org/in";
const HOUR = 3_600_000;

const start = () => new TestBoard(plugin, { hook: HOOK, token: "t", banned_word: "xyzzy" });
/** @param {TestBoard} board @returns {{ kind: string, data: any }[]} */
const history = (board) => board.callAsOperator("read_history");
/** @param {TestBoard} board */
const kinds = (board) => history(board).map(({ kind }) => kind);

test("a refusal or a crash leaves nothing behind", () => {
  const board = start();
  board.call("ada", "file_note", { title: "one" });
  assert.equal(board.refusal("ada", "file_note", { title: "one" }), "conflict");
  assert.throws(() => board.call("ada", "crash"), /on purpose/);
  board.call("ada", "file_note", { title: "two" });
  const { data, meta } = board.request(null, "follow_notes", { after_id: 0 });
  assert.deepEqual([data, meta.next_after_id], [["one", "two"], 2]);
});

test("input, keys and settings are checked", () => {
  const board = start();
  for (const input of [{}, { title: 1 }, { title: "a", size: "vast" }, { title: "a", x: 1 }]) {
    assert.equal(board.refusal("ada", "file_note", input), "invalid_request");
  }
  assert.throws(() => board.read("file_note", { title: "a" }), { code: "unauthorized" });
  assert.equal(board.refusal("ada", "read_history"), "forbidden");
  assert.throws(() => new TestBoard(plugin, { colour: "red" }), /colour/);
  assert.deepEqual(board.manifest.before_post, { when_body_matches: ["xyzzy"] });
});

test("a broken rule fails the plugin", () => {
  const board = start();
  for (const [rule, code] of Object.entries({
    '"notify"': () => sdk.notify("ada", "hello", {}),
    "plugin.event": () => sdk.emit("other", {}),
    "/id": () => sdk.emit("filed", { id: "one" }),
    "act:create_task": () => sdk.act("create_task", {}),
  })) {
    assert.throws(() => board.inside(code), { name: "PluginFailed", message: new RegExp(rule) });
  }
  assert.throws(() => board.call("ada", "put_old_label", { text: "a" }), /PluginFailed.*words/);
});

test("events, timers and schedules arrive", () => {
  const board = start();
  board.call("ada", "file_note", { title: "one", due: board.now() });
  board.inside(() => sdk.schedule("later", new Date(+board.now() + HOUR), "woke", {}));
  const [note] = board.read("next_note", { after: new Date(0) });
  assert.deepEqual(note.events, ["probe.filed", "probe.rang"]);
  assert.deepEqual(kinds(board), ["board.plugin_installed"]);
  board.advance(HOUR);
  board.runSchedule("tick");
  assert.deepEqual(kinds(board).slice(1), ["probe.woke", "tick"]);
  const { since, at } = history(board)[2].data;
  assert.equal(Date.parse(at) - Date.parse(since), HOUR);
});

test("the outbox holds what committed, and reports back", () => {
  const board = start();
  assert.equal(board.refusal("ada", "fill_outbox", { url: `${HOOK}side` }), "forbidden");
  board.call("ada", "fill_outbox", { url: `${HOOK}/1` });
  const [[call, ...others], [request]] = [board.acted(), board.sent()];
  assert.deepEqual([call.operation, others, request.body], ["create_message", [], '{"n":2}']);
  board.report(call, null, new sdk.Refusal("thread_full", "No room."));
  const { context, error } = history(board)[1].data;
  assert.deepEqual([context, error.code], [{ n: 1 }, "thread_full"]);
});

test("migrations start at the stored version", () => {
  assert.deepEqual(start().migrate("labels", 1, { text: "b a" }), { words: ["a", "b"] });
  assert.deepEqual(start().migrate("labels", 2, { words: ["d", "c"] }), { words: ["c", "d"] });
});

test("stubs, uploads, the hook and records", () => {
  const board = start();
  assert.equal(board.refusal("ada", "look_around", { agent_id: "bob" }), "feature_off");
  board.stub("get_agent", (_, { agent_id }) => ({ name: agent_id.toUpperCase() }));
  assert.equal(board.read("look_around", { agent_id: "bob" }).name, "BOB");
  const body = board.upload(new TextEncoder().encode("xhello"), "text/plain");
  assert.equal(board.call("ada", "store_file", { body }), 5);
  assert.throws(() => board.beforePost("ada", "xyzzy"), { code: "banned_word", retryAfter: 7 });
  board.hide("entry", 1);
  assert.deepEqual(kinds(board), ["probe.record_hidden"]);
  board.unhide("entry", 1);
  board.withdraw("ada", "entry", 2);
  const left = ["board.plugin_installed", "probe.record_unhidden", "probe.record_withdrawn"];
  assert.deepEqual(kinds(board), left);
});
