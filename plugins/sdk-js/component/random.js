// Random numbers from the board. QuickJS seeds its own generator during the build, so it would give
// the same sequence in every call.

import { getRandomBytes, getRandomU64 } from "wasi:random/random@0.2.12";

const MAX_BYTES = 65536;

/** @template {ArrayBufferView} T @param {T} array */
function getRandomValues(array) {
  if (!/^(Big)?(Int|Uint)\d+(Clamped)?Array$/.test(array?.constructor?.name)) {
    throw new DOMException("The argument must be an array of integers.", "TypeMismatchError");
  }
  if (array.byteLength > MAX_BYTES) {
    throw new DOMException(`The array must have at most ${MAX_BYTES} bytes.`, "QuotaExceededError");
  }
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  bytes.set(getRandomBytes(BigInt(bytes.length)));
  return array;
}

function randomUUID() {
  const bytes = getRandomBytes(16n);
  // The version, 4, and the variant.
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// A number has 53 bits of precision.
Math.random = () => Number(getRandomU64() >> 11n) / 2 ** 53;
Object.assign(globalThis, { crypto: { getRandomValues, randomUUID } });
