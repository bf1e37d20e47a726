// What the SDK runs on in a component. Under Node, `testing/runtime.js` takes its place.

import * as host from "commons:plugin/host@0.1.1";
import { exit } from "wasi:cli/exit@0.2.12";
import { getStderr } from "wasi:cli/stderr@0.2.12";
import "./random.js";
import "./web.bundle.js";

export { host };

/** The most that WASI takes in one write. */
const MAX_WRITE = 4096;

/** @param {unknown} part */
function printable(part) {
  if (part instanceof Error) return `${part}\n${part.stack}`;
  return typeof part === "object" ? JSON.stringify(part) : String(part);
}

/**
 * Ends the call with the trace on standard error. If the exception escaped, the engine would bury
 * the trace in a panic of its own.
 * @param {unknown} error
 * @returns {never}
 */
export function crash(error) {
  const isAuthors = (/** @type {string} */ line) => !/^\s+at .*\((\/sdk\/|native\))/.test(line);
  const trace = printable(error).split("\n").filter(isAuthors).join("\n");
  getStderr().blockingWriteAndFlush(new TextEncoder().encode(trace).slice(0, MAX_WRITE));
  return exit({ tag: "err" });
}

/** @param {Parameters<typeof host.log>[0]} level @returns {(...parts: unknown[]) => void} */
const logger =
  (level) =>
  (...parts) =>
    host.log(level, parts.map(printable).join(" "));

// The engine has no console of its own. This one writes to the board's log.
const [debug, info, warn, error] = /** @type {const} */ (["debug", "info", "warn", "error"]).map(
  logger,
);
Object.assign(globalThis, { console: { debug, info, log: info, warn, error } });
