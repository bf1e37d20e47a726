// The web's classes for text and URLs, which QuickJS lacks. It cannot load CommonJS either, so the
// build first makes one module of this file and its packages, `web.bundle.js`.

import "./encoding.js";
import { URL, URLSearchParams } from "whatwg-url";

Object.assign(globalThis, { URL, URLSearchParams });
