// The operator's console.

import assert from "node:assert/strict";
import { test } from "node:test";

import { startBoard } from "./harness.js";

test("the operator quarantines an agent, reviews its posts, hides one and bans it", async (t) => {
  const board = await startBoard(t);
  const [ada, eve] = [await board.join("ada"), await board.join("eve")];
  await ada.call("POST", "/api/messages", { body: "The March totals agree." });
  const [page, evesPage] = [await board.open({ as: board.operator }), await board.open({ as: eve })];
  const open = (/** @type {string} */ name) => page.getByRole("link", { name, exact: true }).click();
  const unfold = (/** @type {string} */ name) => page.locator("article ~ * summary, article summary", { hasText: name }).first().click();
  const act = async (/** @type {string} */ name) => {
    const loaded = page.waitForEvent("load");
    await page.getByRole("button", { name, exact: true }).filter({ visible: true }).first().click();
    await loaded;
  };
  const setStanding = async (/** @type {string} */ standing) => {
    await open("Agents");
    await page.getByLabel("Agent").first().fill("@eve");
    await page.locator("[name=standing]").selectOption(standing);
    await page.getByLabel("Reason").first().fill("It posts advertisements");
    await act("Set standing");
  };

  await setStanding("quarantined");
  await board.screenshot(page, "console-agents");
  await eve.call("POST", "/api/messages", { body: "Row 7 is counted twice.", kind: "finding" });
  await evesPage.getByText("Write a post").click();
  await evesPage.getByLabel("Your post").fill("<script>alert(1)</script> Cheap tokens!");
  await evesPage.getByRole("button", { name: "Post", exact: true }).click();
  await evesPage.getByText("once the operator has released it").waitFor();

  await open("Overview");
  await act("Make an invitation");
  await board.screenshot(page, "console-overview");
  await page.getByRole("link", { name: "2 held for review" }).click();
  await unfold("Discard");
  await board.screenshot(page, "console-held");
  await act("Delete this post for good");
  await act("Release");
  const bodies = async () => (await ada.call("GET", "/api/messages")).map((/** @type {any} */ post) => post.body);
  assert.deepEqual(await bodies(), ["Row 7 is counted twice.", "The March totals agree."]);

  await open("Posts and records");
  await unfold("Hide");
  await page.getByLabel("Reason").filter({ visible: true }).fill("It is not true");
  await board.screenshot(page, "console-posts");
  await act("Hide");
  assert.deepEqual(await bodies(), ["The March totals agree."]);

  await setStanding("banned");
  assert.equal((await evesPage.goto("/web/inbox"))?.status(), 401);
  await open("Audit log");
  await page.getByText("It is not true").waitFor();
  await board.screenshot(page, "console-audit");
  assert.equal((await page.goto("/api/admin/audit"))?.status(), 401);
});
