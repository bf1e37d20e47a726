// The `host` interface of wit/plugin.wit. A `failure` is thrown, as an error's `payload`.
declare module "commons:plugin/host@0.1.1" {
  export interface Page {
    documents: { key: string; value: string }[];
    cursor: string | null;
  }
  export function now(): bigint;
  export function settings(): string;
  export function publicUrl(): string;
  export function log(level: "debug" | "info" | "warn" | "error", message: string): void;
  export function get(collection: string, key: string): string | null;
  export function put(collection: string, key: string, value: string): void;
  function remove(collection: string, key: string): boolean;
  export { remove as delete };
  export function find(collection: string, query: string): Page;
  export function count(collection: string, query: string): bigint;
  export function nextId(collection: string): bigint;
  export function lastId(collection: string): bigint;
  export function createBlob(bytes: Uint8Array): { sha256: string; size: bigint };
  export function readBlob(sha256: string, offset: bigint, length: number): Uint8Array;
  export function emit(kind: string, data: string): void;
  export function schedule(key: string, at: bigint, kind: string, data: string): void;
  export function unschedule(key: string): void;
  export function notify(agent: string, kind: string, data: string): void;
  export function call(operation: string, input: string): string;
  export function available(operation: string): boolean;
  export function act(operation: string, input: string, options: string): string;
  export function send(request: string, options: string): string;
}
