// A module of its own, because `whatwg-url` needs these globals while it loads.

import { TextDecoder, TextEncoder } from "@exodus/bytes/encoding-lite.js";

Object.assign(globalThis, { TextDecoder, TextEncoder });
