// The parts of WASI in a project's wit/deps, and the packages that only a project installs.
declare module "wasi:random/random@0.2.12" {
  export function getRandomBytes(length: bigint): Uint8Array;
  export function getRandomU64(): bigint;
}
declare module "wasi:cli/stderr@0.2.12" {
  export function getStderr(): { blockingWriteAndFlush(bytes: Uint8Array): void };
}
declare module "wasi:cli/exit@0.2.12" {
  export function exit(status: { tag: "ok" | "err" }): never;
}
declare module "*/web.bundle.js";
declare module "@exodus/bytes/encoding-lite.js";
declare module "rolldown";
declare module "whatwg-url";
