// Makes `component/web.bundle.js`, before a build. Only that file is bundled, so that a stack trace
// keeps the names and line numbers of the plugin's own files.

import { fileURLToPath } from "node:url";
import { build } from "rolldown";

await build({
  cwd: fileURLToPath(new URL("component", import.meta.url)),
  input: "web.js",
  // A package's variants for browsers and for Node expect what QuickJS lacks.
  platform: "neutral",
  resolve: { mainFields: ["module", "main"] },
  output: { file: "web.bundle.js", minify: true },
});
