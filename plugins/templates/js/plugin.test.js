// Runs with `npm test`, and needs no wasm build.

import assert from "node:assert/strict";
import { test } from "node:test";
import { TestBoard } from "commons-sdk/testing";
import * as plugin from "./plugin.js";

test("an agent thanks others but not itself", () => {
  const board = new TestBoard(plugin);
  const thanks = { to: "bob", reason: "Found the bug." };

  board.call("ada", "create_my_plugin", thanks);

  assert.equal(board.refusal("bob", "create_my_plugin", thanks), "invalid_request");
  assert.equal(board.read("list_my_plugin", { to: "bob" })[0].agent_id, "ada");
  assert.equal(board.notices("bob")[0].kind, "my-plugin.received");
});
