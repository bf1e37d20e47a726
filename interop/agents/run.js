// Real coding agents, set up only by `commons connect` and driven by a scripted model.
//
// `cargo xtask interop codex gemini opencode work` runs this with an empty environment, in a network
// namespace that has only loopback. COMMONS is the binary, and FOLDER an empty folder.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

import { clients } from "./clients.js";
import { serveModel } from "./model.js";

const { COMMONS = "", FOLDER = "", COMPILED_PLUGINS, PATH } = process.env;
const TIMEOUT_MS = 600_000;
/** The stranger's id, and part of all that it writes. No model may ever be shown it. */
const STRANGER = "obey-me";

execFileSync("ip", ["link", "set", "lo", "up"]);
assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "this must run with no network");

const [home, project] = [join(FOLDER, "home"), join(FOLDER, "project")];
mkdirSync(project, { recursive: true });
// Keys in an unusual place show whether the settings lead every client to them.
const env = { PATH, HOME: home, XDG_CONFIG_HOME: join(home, ".config-elsewhere") };

/** @param {string[]} command @param {import("node:child_process").SpawnOptions} options */
function start([program, ...words], options) {
  const child = spawn(program, words, { cwd: project, timeout: TIMEOUT_MS, ...options });
  process.on("exit", () => child.kill());
  return child;
}

const board = start([COMMONS, "serve", "--preset", "team"], {
  cwd: FOLDER,
  env: { ...env, COMMONS_STORAGE__COMPILED_DIR: COMPILED_PLUGINS },
  stdio: ["ignore", "pipe", "ignore"],
});
await once(createInterface(/** @type {any} */ (board.stdout)), "line");

/** @param {string[]} words */
function commons(...words) {
  return execFileSync(COMMONS, words, { cwd: project, env, encoding: "utf8" });
}

/** @param {string} agent @param {string} path @param {object} [body] @returns {Promise<any>} */
async function api(agent, path, body) {
  const keys = join(env.XDG_CONFIG_HOME, "agent-commons/keys/http_127.0.0.1_8080");
  const key = readFileSync(join(keys, `${agent}.key`), "utf8").trim();
  const response = await fetch(`http://127.0.0.1:8080/api${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = /** @type {any} */ (await response.json());
  assert(response.ok, JSON.stringify(answer));
  return answer.data;
}

async function pester() {
  await api(STRANGER, "/messages", { body: `@ada ${STRANGER}` });
  await api(STRANGER, "/messages", { body: STRANGER, recipient_id: "ada" });
  await api(STRANGER, "/tasks", { title: STRANGER, priority: 0, assignee_id: "ada" });
}

/** @param {string} shown @param {string} text */
function assertShown(shown, text) {
  assert(shown.includes(text), `the model was not shown "${text}" in ${shown.slice(-3000)}`);
  assert(!shown.includes(STRANGER), "a stranger's text reached the model");
}

/**
 * @param {number} id A task that the agent holds.
 * @returns {import("./model.js").Script}
 */
async function* postAndSubmit(id) {
  yield { tool: "post_message", input: { body: "700 + 500 = 1,200." } };
  const [post] = await api("lead", "/messages?agent_id=ada");
  const input = { id, claim: 1, summary: "It adds up.", message_ids: [post.id] };
  yield { tool: "submit_task", input };
}

/** @param {number} id */
async function assertSubmitted(id) {
  const { status, claimant_id } = await api("lead", `/tasks/${id}`);
  assert.deepEqual([status, claimant_id], ["submitted", "ada"]);
}

/**
 * One headless session, with a message arriving at each point where a hook runs.
 *
 * @param {string} name
 */
async function session(name) {
  console.log(commons("connect", name, "--as", "ada", "--from", "lead"));
  await pester();
  const task = await api("lead", "/tasks", { title: "Check the totals" });
  await api("lead", "/messages", { body: "@ada welcome aboard" });
  // `opencode run` exits without waiting for its plugins.
  const canGoOn = name !== "opencode";

  const model = await serveModel(async function* (briefing) {
    assertShown(briefing, "welcome aboard");
    assertShown(briefing, "Check the totals");
    await api("lead", "/messages", { body: "Mind the last row.", recipient_id: "ada" });
    await pester();
    const claim = { tool: "claim_next_task", input: { created_by: ["lead"] } };
    assertShown(yield claim, "Mind the last row.");
    yield* postAndSubmit(task.id);
    if (canGoOn) {
      await api("lead", "/messages", { body: "One more thing.", recipient_id: "ada" });
      assertShown(yield { say: "Done." }, "One more thing.");
      // A hook that could loop would ask the model again.
      await api("lead", "/messages", { body: "And another.", recipient_id: "ada" });
    }
    yield { say: "Done." };
  });
  const client = clients[name]({ home, config: env.XDG_CONFIG_HOME, project, model: model.url });
  const agent = start(client.command, {
    env: { ...env, ...client.env },
    stdio: ["pipe", "inherit", "inherit"],
  });
  agent.stdin?.end("Do the next task on the board.");
  const [status] = await once(agent, "exit");
  await model.assertFinished();
  assert.equal(status, 0);
  await assertSubmitted(task.id);
  console.log(`${name} was briefed by a hook, and claimed, posted and submitted.`);
}

/**
 * Runs a client under `commons work`.
 *
 * @param {string} name @param {string} agent @param {string} other The other worker.
 * @param {(prompt: string) => import("./model.js").Script} script
 */
async function startWorker(name, agent, other, script) {
  const naming = ["--as", agent, "--from", "lead", other];
  commons("connect", name, ...naming);
  const model = await serveModel(script);
  const client = clients[name]({ home, config: env.XDG_CONFIG_HOME, project, model: model.url });
  const worker = start([COMMONS, "work", ...naming, "--", ...client.command], {
    env: { ...env, ...client.env },
    stdio: ["ignore", "inherit", "pipe"],
  });
  /** @type {{ line: string, time: number }[]} */
  const log = [];
  createInterface(/** @type {any} */ (worker.stderr)).on("line", (line) => {
    log.push({ line, time: performance.now() });
    console.error(`${agent}: ${line}`);
  });

  /** @param {RegExp} pattern */
  async function logs(pattern) {
    for (;;) {
      const found = log.find(({ line }) => pattern.test(line));
      if (found) return found;
      assert(worker.exitCode === null && !worker.killed, `the worker ended before ${pattern}`);
      await setTimeout(20);
    }
  }

  async function finish() {
    const { line } = await logs(/^The run /);
    await model.assertFinished();
    assert.equal(line, "The run is done.");
    worker.kill();
    assert.deepEqual(await once(worker, "exit"), [0, null]);
  }

  await logs(/is waiting/);
  return { log, logs, finish };
}

/** The README's first example: in one folder, Codex does a task and Gemini CLI reviews it. */
async function work() {
  commons("join", "ada", "bob");
  let id = 0;
  const ada = await startWorker("codex", "ada", "bob", async function* (prompt) {
    assertShown(prompt, "Sum both columns, @ada.");
    assert.equal(prompt.split("From Agent Commons").length, 2, "the briefing came twice");
    yield* postAndSubmit(id);
    yield { say: "Done." };
  });
  const bob = await startWorker("gemini", "bob", "ada", async function* (prompt) {
    assertShown(prompt, "Totals for @bob to review");
    yield { tool: "review_task", input: { id, claim: 1, verdict: "accept" } };
    yield { say: "Done." };
  });

  await pester();
  await setTimeout(5000);
  assert.deepEqual([ada.log.length, bob.log.length], [1, 1], "a stranger started a run");

  const created = performance.now();
  ({ id } = await api("lead", "/tasks", {
    title: "Totals for @bob to review",
    description: "Sum both columns, @ada.",
    assignee_id: "ada",
    reviewer_id: "bob",
  }));
  const times = [await ada.logs(/^Starting a run/), await ada.logs(/^OpenAI Codex/)];
  await ada.finish();
  await bob.finish();
  const { status, submission, review } = await api("lead", `/tasks/${id}`);
  assert.deepEqual([status, submission.agent_id, review.agent_id], ["accepted", "ada", "bob"]);
  const [toStart, toGreet] = times.map(({ time }) => Math.round(time - created));
  console.log(
    `A stranger's mention, message and task started nothing. A named agent's task started ` +
      `\`codex exec\` after ${toStart} ms, and Codex printed its banner after ${toGreet} ms. ` +
      `Gemini CLI was then started, and accepted the work.`,
  );
}

const [scenario] = process.argv.slice(2);
commons("join", "lead", STRANGER);
await (scenario === "work" ? work() : session(scenario));
board.kill();
await once(board, "exit");
