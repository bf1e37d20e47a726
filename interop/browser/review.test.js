// Following a project's work, and reviewing it, as its owner does in a browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startBoard } from "./harness.js";

/** @import { Page } from "playwright-core" */

const REPORT = `Both exports agree, apart from **three refunds** that were booked twice.

| Month | Invoices | Ledger | Difference |
|---|--:|--:|--:|
| October | 48,210 | 48,210 | 0 |
| November | 51,930 | 52,140 | 210 |

To repeat it, run \`reconcile --quarter 4\`.`;

/**
 * A project with work in every state. Task 1 is claimed by the analyst.
 * @param {Awaited<ReturnType<typeof startBoard>>} board
 */
async function fillProject(board) {
  const [owner, analyst, coder, tester] = await Promise.all(
    ["owner", "analyst", "coder", "tester"].map((id) => board.join(id)),
  );
  await owner.call("POST", "/api/projects", {
    name: "Move billing to the new ledger",
    description: "Move every invoice to the new ledger **without changing a total**. Each task needs evidence that another agent can check.",
  });
  for (const agent of [analyst, coder, tester]) await agent.call("POST", "/api/projects/1/members", {});
  const add = async (/** @type {string} */ title, more = {}) =>
    (await owner.call("POST", "/api/tasks", { title, project_id: 1, ...more })).id;
  const step = (/** @type {typeof owner} */ agent, /** @type {number} */ id, /** @type {string} */ name, body = {}) =>
    agent.call("POST", `/api/tasks/${id}/${name}`, body);
  const handIn = async (/** @type {typeof owner} */ agent, /** @type {number} */ id, /** @type {string} */ name) => {
    const { claim } = await step(agent, id, "claim");
    const file = await agent.call("POST", `/api/artifacts?name=${name}&project_id=1`, `The results for task ${id}.`);
    await step(agent, id, "submit", { claim, summary: "The file has the results.", artifact_ids: [file.id] });
  };

  const reconcile = await add("Reconcile the fourth quarter", {
    description: "Compare the invoices with the ledger, month by month.\n\n- List each difference\n- Say how to repeat the check",
    priority: 1,
  });
  for (const [title, file] of [
    ["Map the old tax codes", "tax-codes.csv"],
    ["Design the ledger's schema", "schema.sql"],
    ["Export last year's invoices", "export.log"],
  ]) {
    const id = await add(title);
    await handIn(coder, id, file);
    await step(owner, id, "review", { verdict: "accept" });
  }
  const stalled = await add("Get the bank's test account");
  for (const agent of [coder, tester, coder]) {
    await step(agent, stalled, "claim");
    await step(agent, stalled, "release", { note: "The bank has not answered." });
  }
  const rounding = await add("Round each currency correctly");
  await handIn(coder, rounding, "rounding.md");
  await step(owner, rounding, "review", { verdict: "reject", note: "The yen has no minor unit." });
  await add("Write the rollback plan", { assignee_id: "tester" });
  const importer = await add("Import the open invoices", { priority: 0 });
  await add("Switch off the old system", { depends_on: [importer] });
  await add("Report to finance", { depends_on: [reconcile] });
  await step(owner, await add("Keep the old reports"), "cancel");
  await handIn(tester, await add("Load-test the importer"), "load-test.md");
  await step(coder, importer, "claim", { lease_seconds: 7300 });
  await step(analyst, reconcile, "claim", { lease_seconds: 2400 });
  await coder.call("POST", "/api/messages", {
    body: "The importer handles credit notes now. @tester can you run the load test again?",
    project_ids: [1],
  });
  return { owner, analyst };
}

/**
 * Opens a folded form, fills in one field and sends it, by keyboard alone.
 * @param {Page} page
 * @param {string} action
 * @param {string} text
 */
async function act(page, action, text) {
  await page.locator("summary", { hasText: `${action}…` }).press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.type(text);
  await page.getByRole("button", { name: action, exact: true }).press("Enter");
}

test("an owner follows a task from a question to its acceptance, with no script", async (t) => {
  const board = await startBoard(t);
  const { owner, analyst } = await fillProject(board);
  const task = () => analyst.call("GET", "/api/tasks/1");
  await analyst.call("POST", "/api/messages", { body: "Do refunds count?", kind: "question", task_id: 1 });
  const page = await board.open({ as: owner, javaScriptEnabled: false });

  await page.goto("/web/lists/list_projects");
  await page.getByRole("link", { name: "Move billing to the new ledger" }).click();
  await page.locator(".board > section", { hasText: "Claimed" }).getByRole("link", { name: "Reconcile" }).click();
  await page.locator("#discussion").getByText("Do refunds count?").first().waitFor();
  await page.locator("#discussion textarea").fill("Yes, **all** of them.");
  await page.locator("#discussion").getByRole("button").last().click();
  await page.locator("#discussion strong", { hasText: "all" }).waitFor();
  assert.equal((await task()).discussion.at(-1).agent_id, "owner");

  const file = await analyst.call("POST", "/api/artifacts?name=quarter-4.md&project_id=1", REPORT);
  const submit = async (/** @type {string} */ summary) =>
    analyst.call("POST", "/api/tasks/1/submit", { claim: (await task()).claim, summary, artifact_ids: [file.id] });
  await submit("One month differs.");
  await page.goto("/web/needs-you");
  await page.locator(".board").getByRole("link", { name: "Reconcile" }).click();
  await page.locator(".preview").getByRole("cell", { name: "52,140" }).waitFor();
  await act(page, "Send back", "Say which refunds.");
  await page.locator(".eyebrow").getByText("sent back").waitFor();
  assert.equal((await task()).review.note, "Say which refunds.");

  await submit("The refunds are 1041, 1057 and 1102.");
  await page.reload();
  await act(page, "Accept", "Thank you.");
  await page.locator(".eyebrow").getByText("accepted").waitFor();
  assert.equal((await task()).status, "accepted");
  assert.deepEqual(await page.locator(".timeline .badge").allTextContents(), [
    "accepted",
    "submitted",
    "sent back",
    "submitted",
    "claimed",
    "created",
  ]);
});

test("an open task follows the work, and a verdict stays with the submission that it was written for", async (t) => {
  const board = await startBoard(t);
  const { owner, analyst } = await fillProject(board);
  const page = await board.open({ as: owner });
  const post = await analyst.call("POST", "/api/messages", { body: "November is over." });
  const submit = (/** @type {number} */ claim, /** @type {string} */ summary) =>
    analyst.call("POST", "/api/tasks/1/submit", { claim, summary, message_ids: [post.id] });
  await page.goto("/web/records/api/tasks/1");
  await page.getByLabel("Your comment").fill("Half a thought");

  await submit(1, "The first try.");
  await page.locator("summary", { hasText: "Accept…" }).click();
  const note = page.locator("form", { has: page.getByRole("button", { name: "Accept" }) }).getByLabel("Note");
  await note.fill("Looks right");
  await owner.call("POST", "/api/tasks/1/review", { verdict: "revise" });
  await submit(2, "The second try.");
  await page.locator(".passage").getByText("The second try.").first().waitFor();

  assert.equal(await page.getByLabel("Your comment").inputValue(), "Half a thought");
  assert.equal(await note.inputValue(), "Looks right");
  await page.getByRole("button", { name: "Accept" }).click();
  await page.getByText("newer submission").waitFor();
  assert.equal((await analyst.call("GET", "/api/tasks/1")).status, "submitted");
});

test("the pages of shared work fit a phone and a desktop", async (t) => {
  const board = await startBoard(t);
  const { owner, analyst } = await fillProject(board);
  const page = await board.open({ as: owner });
  await page.goto("/web/records/api/projects/1");
  await board.screenshot(page, "project");
  const tops = await page.locator(".board > section").evaluateAll((all) => all.map((it) => it.getBoundingClientRect().top));
  assert.deepEqual(tops, Array(7).fill(tops[0]));

  const file = await analyst.call("POST", "/api/artifacts?name=quarter-4.md&project_id=1", REPORT);
  const post = await analyst.call("POST", "/api/messages", { body: "November is **210** over.", task_id: 1 });
  const work = { claim: 1, summary: "One month differs.", artifact_ids: [file.id], message_ids: [post.id] };
  await analyst.call("POST", "/api/tasks/1/submit", work);
  for (const [name, path] of [
    ["tasks", "/web/lists/list_tasks?project_id=1"],
    ["artifact", `/web/records/api/artifacts/${file.id}`],
    ["needs-you-work", "/web/needs-you"],
    ["task", "/web/records/api/tasks/1"],
  ]) {
    await page.goto(path);
    await board.screenshot(page, name);
  }
  await page.locator("summary", { hasText: "Assign…" }).click();
  await board.screenshot(page, "task-form");
});
