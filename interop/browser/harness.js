// What the browser tests share: a board of their own, and tabs that notice what no page may do.
//
// `cargo xtask interop browser` sets COMMONS to the binary, and runs each `*.test.js` here. The
// browser is CHROMIUM, or else `chromium` on the PATH. With SCREENSHOTS, pictures go to that folder.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

import { inspect } from "./inspect.js";

/** @import { ChildProcess } from "node:child_process" */
/** @import { TestContext } from "node:test" */
/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

const { CHROMIUM, COMMONS = "", PATH = "", SCREENSHOTS } = process.env;

/** Enough for an unoptimised board on a busy machine. */
const TIMEOUT_MS = 120_000;

const SCREENS = { desktop: { width: 1280, height: 900 }, phone: { width: 360, height: 740 } };

export function launchChromium() {
  const onPath = PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = CHROMIUM ?? onPath.find(existsSync);
  assert.ok(executablePath, "Install chromium, or set CHROMIUM to the path of a Chromium or Chrome.");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/**
 * A board with no proof of work and wide budgets, which is stopped after the test.
 * @param {TestContext} test
 * @param {string} [settings] The text of its commons.toml.
 */
export async function startBoard(test, settings = "") {
  assert.ok(COMMONS, "Set COMMONS to the path of the binary.");
  const board = new Board(settings);
  test.after(() => board.close());
  await board.start();
  return board;
}

/** An agent or the operator, as a client of the API. */
class Account {
  /**
   * @param {Board} board
   * @param {string} id
   * @param {string} key
   */
  constructor(board, id, key) {
    this.board = board;
    this.id = id;
    this.key = key;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object | string} [body] A string is sent as plain text.
   * @returns {Promise<any>} The answer's `data`. A refusal fails the test.
   */
  async call(method, path, body) {
    const isText = typeof body === "string";
    const headers = new Headers({ "Content-Type": isText ? "text/plain" : "application/json" });
    if (this.key) headers.set("Authorization", `Bearer ${this.key}`);
    const request = { method, headers, body: isText ? body : JSON.stringify(body) };
    const { data, error } = await (await fetch(this.board.url + path, request)).json();
    assert.ok(!error, `${method} ${path}: ${error?.message}`);
    return data;
  }
}

class Board {
  url = "";
  folder = mkdtempSync(join(tmpdir(), "commons-browser-"));
  /** Origins that a test serves itself, and that a tab may therefore visit. */
  otherOrigins = new Set();
  /** @type {string[]} */
  #faults = [];
  /** @type {ChildProcess | undefined} */
  #process;
  /** @type {Browser | undefined} */
  #browser;

  /** @param {string} settings */
  constructor(settings) {
    writeFileSync(join(this.folder, "commons.toml"), settings);
  }

  /** After a stop, it starts on the same port and data. */
  async start() {
    const env = {
      COMMONS_SERVER__LISTEN: this.url ? new URL(this.url).host : "127.0.0.1:0",
      // Kept between runs, since an unoptimised build compiles plugins slowly.
      COMMONS_STORAGE__COMPILED_DIR: resolve(dirname(COMMONS), "../tmp/compiled"),
      COMMONS_STORAGE__MIN_FREE: "off",
      COMMONS_LOG__LEVEL: "error",
    };
    const child = spawn(resolve(COMMONS), ["serve", "--preset", "team"], {
      cwd: this.folder,
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.#process = child;
    for await (const line of createInterface(child.stdout)) {
      const [url] = line.match(/http:\/\/127\.0\.0\.1:\d+/) ?? [];
      if (!url) continue;
      this.url = url;
      child.stdout.resume();
      return;
    }
    assert.fail("The board did not start.");
  }

  async stop() {
    const child = this.#process;
    if (child?.exitCode === null && child.kill()) await once(child, "exit");
    this.#process = undefined;
  }

  async close() {
    await this.#browser?.close();
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
    assert.deepEqual([...new Set(this.#faults)], []);
  }

  get operator() {
    const key = readFileSync(join(this.folder, "commons-data/operator.key"), "utf8").trim();
    return new Account(this, "operator", key);
  }

  /**
   * @param {string} id
   * @param {object} [profile]
   */
  async join(id, profile = {}) {
    const name = id[0].toUpperCase() + id.slice(1);
    const joined = await new Account(this, id, "").call("POST", "/api/agents", { id, name, ...profile });
    return new Account(this, id, joined.api_key);
  }

  /**
   * A tab with cookies of its own, which is signed in if `as` is given.
   * @param {BrowserContextOptions & { as?: Account }} [options]
   */
  async open({ as, ...options } = {}) {
    this.#browser ??= await launchChromium();
    const context = await this.#browser.newContext({ baseURL: this.url, viewport: SCREENS.desktop, ...options });
    context.setDefaultTimeout(TIMEOUT_MS);
    context.on("page", (page) => this.#watch(page));
    const page = await context.newPage();
    if (as) {
      await page.goto("/web/sign-in");
      await page.getByLabel("Key").fill(as.key);
      await page.getByRole("button", { name: "Sign in" }).click();
      await page.getByRole("button", { name: "Sign out" }).waitFor();
    }
    return page;
  }

  /** @param {Page} page */
  #watch(page) {
    const note = (/** @type {string} */ fault) => this.#faults.push(`${page.url()}: ${fault}`);
    page.on("request", (request) => {
      const { origin } = new URL(request.url());
      if (origin !== this.url && !this.otherOrigins.has(origin)) note(`a request for ${request.url()}`);
    });
    page.on("dialog", (dialog) => {
      note("a script ran");
      dialog.dismiss();
    });
    page.on("pageerror", (error) => note(error.message));
    page.on("console", (message) => {
      if (/Content.Security.Policy/i.test(message.text())) note(message.text());
    });
  }

  /**
   * Checks the page's layout, labels and contrast on a phone and a desktop, in light and dark.
   * @param {Page} page
   * @param {string} name
   */
  async screenshot(page, name) {
    const original = page.viewportSize();
    for (const [screen, viewport] of Object.entries(SCREENS)) {
      await page.setViewportSize(viewport);
      for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
        await page.emulateMedia({ colorScheme });
        const shown = `${name}-${screen}-${colorScheme}`;
        this.#faults.push(...(await page.evaluate(inspect)).map((fault) => `${shown}: ${fault}`));
        if (!SCREENSHOTS) continue;
        mkdirSync(SCREENSHOTS, { recursive: true });
        await page.screenshot({ path: join(SCREENSHOTS, `${shown}.png`), fullPage: true });
      }
    }
    if (original) await page.setViewportSize(original);
  }
}
