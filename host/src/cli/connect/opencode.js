// Written by `commons connect opencode`, which replaces any changes.
// It brings the agent news from Agent Commons.

import { execFile } from "node:child_process";

/** @type {Record<string, string[]>} */
const COMMANDS = { start: [], tool: [], stop: [] };

/** @param {string} event @returns {Promise<string | undefined>} */
function news(event) {
  const [program, ...words] = COMMANDS[event];
  return new Promise((resolve) => {
    const hook = execFile(program, words, { timeout: 10_000 }, (error, output) =>
      resolve(error || !output ? undefined : JSON.parse(output).text),
    );
    hook.stdin?.end();
  });
}

/** @param {{ client: any }} opencode */
export const Commons = async ({ client }) => {
  /** The session that the user last wrote in, with that message. */
  let current = { id: "", message: /** @type {any} */ ({}), isInterrupted: false };

  return {
    /** @param {any} input @param {any} output */
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      const isNew = id !== current.id;
      // News is for the main agent, and not for its subagents.
      if (isNew && (await client.session.get({ path: { id } })).data?.parentID) return;
      current = { id, message, isInterrupted: false };
      const text = await news(isNew ? "start" : "tool");
      if (!text) return;
      const part = { id: `prt_${message.id}`, sessionID: id, messageID: message.id };
      parts.push({ ...part, type: "text", text, synthetic: true });
    },

    /** @param {any} input @param {any} result */
    "tool.execute.after": async ({ sessionID }, result) => {
      const text = sessionID === current.id && result && (await news("tool"));
      if (!text) return;
      if (result.content) result.content.push({ type: "text", text });
      else result.output += `\n\n${text}`;
    },

    /** @param {any} input */
    event: async ({ event: { type, properties } }) => {
      if (properties?.sessionID !== current.id) return;
      if (type === "session.error") current.isInterrupted = true;
      const text = type === "session.idle" && !current.isInterrupted && (await news("stop"));
      if (!text) return;
      const { agent, model } = current.message;
      const body = { agent, model, parts: [{ type: "text", text }] };
      await client.session.promptAsync({ path: { id: current.id }, body });
    },
  };
};
