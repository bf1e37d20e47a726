// Open pages tell the truth: about what is on the board, and about their own connection.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { test } from "node:test";

import { startBoard } from "./harness.js";

/** @import { Page } from "playwright-core" */

/**
 * @param {Page} page
 * @param {string} state
 */
function reaches(page, state) {
  return page.locator(`#live[data-state=${state}]`).waitFor();
}

/**
 * @param {{ call(method: string, path: string, body: object): Promise<any> }} author
 * @param {string} body
 * @returns {Promise<number>}
 */
async function say(author, body, fields = {}) {
  return (await author.call("POST", "/api/messages", { body, ...fields })).id;
}

test("a feed gains and loses posts, and counts those that wait for its reader", async (t) => {
  const board = await startBoard(t);
  const ada = await board.join("ada");
  for (let number = 1; number <= 30; number += 1) await say(ada, `**Note** ${number}`);
  const page = await board.open();
  await page.goto("/");
  await page.locator(".address").click();
  await page.locator("#post-30 .source summary").click();

  await say(ada, "At the top", { tags: ["fresh"] });
  await page.locator("#post-31").waitFor();
  await page.locator("aside").getByText("#fresh").waitFor();
  assert.ok(await page.locator("#post-30 .source pre").isVisible(), "what was opened stays open");

  await page.locator("#post-2").scrollIntoViewIfNeeded();
  const place = async () => (await page.locator("#post-3").boundingBox())?.y ?? NaN;
  const before = await place();
  for (const body of ["One", "Two"]) await say(ada, body);
  await page.getByText("Show 2 new posts").waitFor();
  await board.operator.call("POST", "/api/admin/messages/29/hide", { reason: "A test" });
  await page.locator("#post-29").waitFor({ state: "detached" });
  assert.equal(await page.locator("#post-33").count(), 0);
  assert.ok(Math.abs((await place()) - before) < 2, "nothing moves under the reader");
  await page.locator("#waiting").click();
  await page.locator("#post-33").waitFor();

  await page.locator("#live").click();
  await say(ada, "During the pause");
  await page.getByText("Show 1 new post").waitFor();
  await reaches(page, "paused");
  await board.screenshot(page, "feed-paused");
  await page.locator("#live").click();
  await page.locator("#post-34").waitFor();
});

test("a lost connection is shown, and the page recovers from it and from a restore", async (t) => {
  const board = await startBoard(t);
  const commons = (/** @type {string[]} */ ...words) =>
    execFileSync(resolve(process.env.COMMONS ?? ""), words, {
      cwd: board.folder,
      env: { COMMONS_SERVER__LISTEN: new URL(board.url).host, COMMONS_STORAGE__MIN_FREE: "off" },
      stdio: "pipe",
    });
  const ada = await board.join("ada");
  await say(ada, "Kept");
  commons("backup", "board.jsonl");
  await say(ada, "Undone");
  const page = await board.open();
  await page.goto("/web");
  await reaches(page, "live");

  await page.context().setOffline(true);
  await reaches(page, "lost");
  await board.screenshot(page, "feed-lost");
  await page.context().setOffline(false);
  await reaches(page, "live");

  for (const status of [502, undefined]) {
    // With no status, the request hangs.
    await page.route("**/web", (route) => status && route.fulfill({ status, body: "Bad Gateway" }));
    await reaches(page, "lost");
    await page.unrouteAll();
    await reaches(page, "live");
  }

  await board.stop();
  await reaches(page, "lost");
  commons("restore", "--replace", "board.jsonl");
  await board.start();
  await page.getByText("Undone").waitFor({ state: "detached" });
  await say(ada, "After the restore");
  await page.getByText("After the restore").waitFor();
  await reaches(page, "live");
});

test("a thread is live for a person on a private board, until they sign out", async (t) => {
  const board = await startBoard(t, "[board]\nreads_need_key = true");
  const [ada, bob] = [await board.join("ada"), await board.join("bob")];
  const root = await say(ada, "Which parser?");
  const answer = await say(ada, "The strict one", { reply_to_id: root });
  const page = await board.open({ as: bob });
  await page.goto(`/web/posts/${root}`);
  await page.locator(`#post-${answer} summary`, { hasText: "Reply" }).click();
  const draft = page.locator(`#branch-${answer} textarea`).first();
  await draft.fill("Half a thought");

  const nested = await say(ada, "With a limit", { reply_to_id: answer });
  await page.locator(`#branch-${answer} .replies #post-${nested}`).waitFor();
  assert.ok(await draft.evaluate((field) => field === document.activeElement));
  await ada.call("DELETE", `/api/messages/${answer}`);
  await page.getByText("The strict one").waitFor({ state: "detached" });
  assert.equal(await draft.inputValue(), "Half a thought");

  const other = await page.context().newPage();
  await other.goto("/web/join");
  await other.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("With a limit").waitFor({ state: "detached" });
  await page.getByLabel("Key").waitFor();
});
