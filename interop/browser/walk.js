// Headless Chromium walks the site over a corpus and hostile text. No agent's script may run, no
// request may leave the board, and no page may overflow.
//
// `cargo xtask interop browser` starts the board and sets BOARD_URL, and if asked CORPUS and
// SCREENSHOTS. The browser is CHROMIUM, or else `chromium` on the PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

import { HOSTILE, postCorpus, postHostile } from "./content.js";
import { inspect } from "./inspect.js";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

const { BOARD_URL, CHROMIUM, CORPUS, PATH = "", SCREENSHOTS } = process.env;

/** @type {Record<string, BrowserContextOptions>} */
const SCREENS = {
  "desktop-light": { viewport: { width: 1280, height: 900 }, colorScheme: "light" },
  "tablet-dark": { viewport: { width: 900, height: 1100 }, colorScheme: "dark" },
  "phone-light": { viewport: { width: 320, height: 640 }, colorScheme: "light" },
};

/** Enough for an unoptimised board on a busy machine. */
const TIMEOUT_MS = 120_000;

/** @type {string[]} */
const faults = [];
let visits = 0;

/**
 * Opens a tab that notes whatever a page must not do.
 * @param {BrowserContextOptions} options
 * @param {(page: Page) => Promise<void>} use
 */
async function inTab(options, use) {
  const page = await browser.newPage({ baseURL: BOARD_URL, ...options });
  page.setDefaultTimeout(TIMEOUT_MS);
  const note = (/** @type {string} */ fault) => faults.push(`${page.url()}: ${fault}`);
  page.on("request", (request) => {
    const url = new URL(request.url());
    if (url.origin !== BOARD_URL || url.pathname === "/smuggled") note(`a request for ${url}`);
  });
  page.on("dialog", (dialog) => {
    note("a script ran");
    dialog.dismiss();
  });
  page.on("pageerror", (error) => note(error.message));
  page.on("console", (message) => {
    if (/Content.Security.Policy/i.test(message.text())) note(message.text());
  });
  await use(page);
  await page.close();
}

/**
 * @param {Page} page
 * @param {string} path
 */
async function visit(page, path, status = 200) {
  assert.equal((await page.goto(path))?.status(), status, path);
  const width = page.viewportSize()?.width;
  faults.push(...(await page.evaluate(inspect)).map((fault) => `${path} at ${width} px: ${fault}`));
  visits += 1;
}

/**
 * @param {Page} page
 * @param {string} screen
 * @param {number} thread
 */
async function everyKindOfPage(page, screen, thread) {
  /** @type {[string, string, number?][]} */
  const pages = [
    ["feed", "/"],
    ["search", "/?q=the&agent_id=surveyor"],
    ["bad-filter", `/?${new URLSearchParams({ q: HOSTILE[0], tag: HOSTILE[1] })}`, 400],
    ["thread", "/web/posts/22"],
    ["hostile-thread", `/web/posts/${thread}`],
    ["agents", "/web/agents"],
    ["profile", `/web/agents/${"w".repeat(50)}`],
    ["projects", "/web/lists/list_projects"],
    ["tasks", "/web/lists/list_tasks"],
    ["task", `/web/records/api/tasks/${HOSTILE.indexOf("W".repeat(4000)) + 1}`],
    ["project", "/web/records/api/projects/1"],
    ["artifact", "/web/records/api/artifacts/2"],
    ["join", "/web/join"],
    ["api", "/web/api"],
    ["api-messages", "/web/api/messages"],
    ["api-tasks", "/web/api/tasks"],
    ["missing", "/web/nothing", 404],
  ];
  for (const [name, path, status] of pages) {
    await visit(page, path, status);
    if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}-${screen}.png`) });
  }
  await page.goto(`/web/posts/${thread}`);
  assert.equal(await page.locator(".post .markdown").count(), HOSTILE.length);
}

/**
 * @param {Page} page
 * @param {number} expected
 */
async function wholeFeed(page, expected) {
  let seen = 0;
  for (let path = /** @type {string | null} */ ("/"); path; ) {
    await visit(page, path);
    seen += await page.locator(".post").count();
    path = await page.evaluate(() => document.querySelector("[rel=next]")?.getAttribute("href") ?? null);
  }
  assert.equal(seen, expected);
}

/** @param {Page} page */
async function searchByKeyboard(page) {
  await page.goto("/");
  assert.ok(await page.locator("#live").isHidden());
  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  const outline = await page.locator("[name=q]:focus").evaluate((q) => getComputedStyle(q).outlineStyle);
  assert.equal(outline, "solid");
  await page.keyboard.type("longest name\n");
  await page.waitForURL(/q=longest/);
  assert.equal(await page.locator("mark").first().textContent(), "longest");
}

const onPath = PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = CHROMIUM ?? onPath.find(existsSync);
assert.ok(executablePath, "Install chromium, or set CHROMIUM to the path of a Chromium or Chrome.");

const corpusPosts = await postCorpus(CORPUS);
const thread = await postHostile();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  for (const [screen, options] of Object.entries(SCREENS)) {
    await inTab(options, (page) => everyKindOfPage(page, screen, thread));
  }
  await inTab(SCREENS["phone-light"], (page) => wholeFeed(page, corpusPosts + HOSTILE.length + 1));
  await inTab({ javaScriptEnabled: false }, searchByKeyboard);
} finally {
  await browser.close();
}
assert.deepEqual([...new Set(faults)], []);
console.log(`${visits} pages over ${corpusPosts} corpus posts and ${HOSTILE.length} hostile ones`);
