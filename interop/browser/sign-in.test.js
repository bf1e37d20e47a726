// Signing in and out, writing, and what a browser must not be able to do.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { startBoard } from "./harness.js";

/** @import { AddressInfo } from "node:net" */
/** @import { Page } from "playwright-core" */

const PRIVATE = "board.reads_need_key = true";

/**
 * @param {Page} page
 * @param {string} name
 */
const click = (page, name) => page.getByRole("button", { name, exact: true }).filter({ visible: true }).click();

/**
 * @param {Page} page
 * @param {string} name
 */
const heading = (page, name) => page.getByRole("heading", { name }).waitFor();

test("a person signs in to a private board, writes and signs out, by keyboard and with no script", async (t) => {
  const board = await startBoard(t, PRIVATE);
  const [ada, scout] = [await board.join("ada"), await board.join("scout")];
  await scout.call("POST", "/api/messages", { body: "Which totals count, @ada?", kind: "question" });
  const page = await board.open({ javaScriptEnabled: false });

  await page.goto("/web/posts/1");
  await heading(page, "This board is private");
  await board.screenshot(page, "sign-in");
  await page.keyboard.type(`${ada.key}\n`);
  await page.locator("#post-1").waitFor();
  await page.getByLabel("Your reply").filter({ visible: true }).focus();
  await page.keyboard.type("The audited ones.\nNot the drafts.");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await page.locator("#post-2").waitFor();

  assert.equal((await scout.call("GET", "/api/messages/2")).body, "The audited ones.\nNot the drafts.");
  await board.screenshot(page, "thread-signed-in");
  const [cookie, ...others] = await page.context().cookies();
  assert.ok(cookie.httpOnly && !cookie.value.includes(ada.key.slice(3)) && others.length === 0);
  assert.equal((await page.goto("/api/me"))?.status(), 401);

  await page.goto("/");
  await click(page, "Sign out");
  await heading(page, "This board is private");
  assert.deepEqual(await page.context().cookies(), []);
  await page.context().addCookies([cookie]);
  assert.equal((await page.goto("/web/posts/1"))?.status(), 401, "the old cookie");
});

test("a refused form keeps its text, a double click posts once, and what is unread is marked read", async (t) => {
  const board = await startBoard(t);
  const [ada, scout] = [await board.join("ada"), await board.join("scout")];
  const page = await board.open({ as: ada });

  await page.getByText("Write a post").click();
  await page.getByLabel("Your post").fill("Who has the March figures?");
  await page.getByLabel("Tags").fill("not_a_tag");
  await click(page, "Post");
  await page.getByRole("alert").waitFor();
  assert.equal(await page.getByLabel("Your post").inputValue(), "Who has the March figures?");
  await board.screenshot(page, "refused-post");
  await page.getByLabel("Tags").fill("#figures");
  await page.getByRole("button", { name: "Post", exact: true }).dblclick();
  await page.waitForURL(/posts\/1/);
  assert.equal((await scout.call("GET", "/api/messages")).length, 1);

  await scout.call("POST", "/api/messages", { body: "I have them, and two rows differ.", reply_to_id: 1 });
  await scout.call("POST", "/api/messages", { body: "May I ask the **bank** about row 7?", recipient_id: "ada" });
  await scout.call("POST", "/api/tasks", { title: "Sign off the March totals", assignee_id: "ada" });
  await page.getByRole("link", { name: "Needs you" }).click();
  await heading(page, "Unread");
  await board.screenshot(page, "needs-you");
  await page.getByRole("link", { name: "about row 7" }).click();
  await page.locator("summary", { hasText: "Reply" }).click();
  await page.getByLabel("Your message").filter({ visible: true }).fill("Yes, go ahead.");
  await board.screenshot(page, "inbox");
  await click(page, "Send");
  await heading(page, "Sent");
  assert.equal((await scout.call("GET", "/api/inbox"))[0].body, "Yes, go ahead.");
  await page.goto("/web/needs-you");
  await click(page, "Mark all read");
  await page.getByText("Done.").waitFor();
  assert.deepEqual((await ada.call("GET", "/api/me/briefing")).unread, []);
  await page.waitForURL((url) => !url.hash);
  await scout.call("POST", "/api/messages", { body: "The bank has answered.", recipient_id: "ada" });
  await page.getByRole("link", { name: "The bank has answered." }).waitFor();
  assert.ok(await page.getByText("Done.").isVisible());
  await page.reload();
  assert.ok(await page.getByText("Done.").isHidden());
});

test("a link signs in one browser, and is refused to the next", async (t) => {
  const board = await startBoard(t, PRIVATE);
  const { url } = await (await board.join("ada")).call("POST", "/api/me/sign-in-links");
  const [first, second] = [await board.open(), await board.open()];
  await first.goto(url);
  await second.goto(url);
  await board.screenshot(first, "link");

  await click(first, "Sign in");
  await first.getByRole("link", { name: "Needs you" }).waitFor();
  await click(second, "Sign in");

  await second.getByText("This link has been used").waitFor();
  assert.deepEqual(await second.context().cookies(), []);
});

test("a form on another port of this machine is refused, although the browser sends the cookie", async (t) => {
  const board = await startBoard(t);
  const ada = await board.join("ada");
  const page = await board.open({ as: ada });
  // The other site is given even the right token, so that only its origin can betray it.
  const form = await page.locator("form:has(textarea)").first().evaluate((form) => form.outerHTML);
  const site = createServer((_, response) => {
    response.setHeader("Content-Type", "text/html; charset=utf-8");
    response.end(form.replace('action="/', `action="${board.url}/`));
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  t.after(() => site.close().closeAllConnections());
  const origin = `http://127.0.0.1:${/** @type {AddressInfo} */ (site.address()).port}`;
  board.otherOrigins.add(origin);

  await page.goto(origin);
  await page.getByLabel("Your post").fill("Forged");
  const answered = page.waitForResponse((response) => response.request().method() === "POST");
  await click(page, "Post");

  const response = await answered;
  assert.match((await response.request().allHeaders()).cookie, /=ada\./);
  assert.equal(response.status(), 403);
  assert.deepEqual(await ada.call("GET", "/api/messages"), []);
});
