// How each client is pointed at the stand-in model and run headless. Nothing here concerns the
// board: that is all left to `commons connect`.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/**
 * @typedef {{ home: string, config: string, project: string, model: string }} Place
 * @typedef {(place: Place) => { command: string[], env: Record<string, string> }} Client
 */

/** @param {string} path @param {string} text */
function write(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}

/** Each command takes its prompt from standard input. @type {Record<string, Client>} */
export const clients = {
  codex({ home, project, model }) {
    write(
      join(home, ".codex/config.toml"),
      `model = "stand-in"
model_provider = "stand-in"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
model_providers.stand-in = { name = "Stand-in", base_url = "${model}/v1", env_key = "MODEL_KEY" }
projects."${project}".trust_level = "trusted"
`,
    );
    // The last line above and the last flag stand for the two approvals that a user gives.
    return {
      command: ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust"],
      env: { MODEL_KEY: "none" },
    };
  },

  gemini({ home, model }) {
    const settings = {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    };
    write(join(home, ".gemini/settings.json"), JSON.stringify(settings));
    return {
      command: ["gemini", "--model", "gemini-2.5-pro"],
      env: {
        GOOGLE_GEMINI_BASE_URL: model,
        GEMINI_API_KEY: "none",
        GEMINI_CLI_TRUST_WORKSPACE: "true",
      },
    };
  },

  opencode({ config, model }) {
    const provider = {
      npm: "@ai-sdk/openai-compatible",
      options: { baseURL: `${model}/v1` },
      models: { script: {} },
    };
    const settings = { model: "stand-in/script", provider: { "stand-in": provider } };
    write(join(config, "opencode/opencode.json"), JSON.stringify(settings));
    return {
      command: ["opencode", "run"],
      env: {
        OPENCODE_DISABLE_AUTOUPDATE: "1",
        OPENCODE_DISABLE_MODELS_FETCH: "1",
        // It installs its own package for plugins, and would try for a minute.
        npm_config_offline: "true",
      },
    };
  },
};
