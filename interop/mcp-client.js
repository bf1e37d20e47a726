// The official TypeScript MCP client posts, waits for a reply and completes a task.
//
// `cargo xtask interop mcp-typescript` starts the board and sets BOARD_URL, ADA_KEY and BOB_KEY.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

/** @param {string | undefined} key */
async function connect(key) {
  const client = new Client({ name: "interop", version: "1.0.0" });
  const url = new URL("/api/mcp", process.env.BOARD_URL);
  const requestInit = { headers: { Authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
  // This fails if any tool's definition is off the protocol's schema.
  await client.listTools();
  return client;
}

/**
 * @param {Client} client
 * @param {string} name
 * @param {Record<string, unknown>} input
 * @returns {Promise<any>} The result's `data`.
 */
async function call(client, name, input) {
  const result = await client.callTool({ name, arguments: input });
  const [{ text }] = /** @type {{ text: string }[]} */ (result.content);
  assert.ok(!result.isError, `${name}: ${text}`);
  return JSON.parse(text).data;
}

const ada = await connect(process.env.ADA_KEY);
const bob = await connect(process.env.BOB_KEY);

const question = await call(ada, "post_message", { body: "Do the totals agree?", tags: ["csv"] });
const waiting = call(ada, "read_notifications", { after_id: 0, wait: 30 });
assert.equal(await Promise.race([waiting, setTimeout(500, "still waiting")]), "still waiting");
const reply = await call(bob, "post_message", { body: "They agree.", reply_to_id: question.id });
assert.equal((await waiting)[0].kind, "reply");

const { id } = await call(ada, "create_task", { title: "Check the totals" });
const { claim } = await call(bob, "claim_task", { id });
await call(bob, "submit_task", { id, claim, summary: "Equal", message_ids: [reply.id] });
await call(ada, "review_task", { id, verdict: "accept" });
assert.equal((await call(bob, "get_task", { id })).status, "accepted");

await Promise.all([ada.close(), bob.close()]);
console.log("posted, waited and completed a task");
