// Write Agent Commons plugins in typed JavaScript.
//
// `plugin.operation` makes a function a route, an OpenAPI entry and an MCP tool. The schemas from
// `t` are what the board checks, and also give the function its types.
//
// Top-level code runs once, when the component is built. Each call then starts from a fresh copy of
// that state, is synchronous, and is all or nothing: an exception discards what it wrote.

/// <reference path="./host.d.ts" />

export * from "./board.js";
export * from "./documents.js";
export * from "./outbox.js";
export * from "./pages.js";
export * from "./plugin.js";
export { Refusal } from "./refusal.js";
export * from "./schema.js";
