import js from "@eslint/js";
import globals from "globals";

// The paths are relative to the repository's root, where `cargo xtask lint` runs ESLint.
export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { files: ["interop/**", "plugins/sdk-js/testing/**"], languageOptions: { globals: globals.node } },
  { files: ["plugins/**"], languageOptions: { globals: globals["shared-node-browser"] } },
  { files: ["host/**", "interop/browser/**"], languageOptions: { globals: globals.browser } },
];
