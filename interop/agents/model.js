// A stand-in for a language model. It follows a script, in the protocol of whichever client calls.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/**
 * @typedef {{ tool: string, input: object } | { say: string }} Move
 * @typedef {AsyncGenerator<Move, void, string>} Script Each move is answered with all that the
 *   model is shown next.
 * @typedef {{ name: string, namespace?: string }} Tool
 * @typedef {{ tools(request: any): Tool[], events(move: Move, tool?: Tool): any[] }} Protocol
 */

let calls = 0;

/** OpenAI's Responses, for Codex. @type {Protocol} */
const responses = {
  tools: (request) =>
    (request.tools ?? []).flatMap((/** @type {any} */ tool) =>
      tool.type === "namespace"
        ? tool.tools.map((/** @type {Tool} */ { name }) => ({ name, namespace: tool.name }))
        : [{ name: tool.name ?? tool.type }],
    ),
  events(move, tool) {
    const id = `call_${++calls}`;
    const item =
      "say" in move
        ? { type: "message", role: "assistant", content: [{ type: "output_text", text: move.say }] }
        : { type: "function_call", call_id: id, ...tool, arguments: JSON.stringify(move.input) };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

/** OpenAI's Chat Completions, for opencode. @type {Protocol} */
const chat = {
  tools: (request) => (request.tools ?? []).map((/** @type {any} */ tool) => tool.function),
  events(move, tool) {
    if ("say" in move) {
      return [{ choices: [{ index: 0, delta: { content: move.say }, finish_reason: "stop" }] }];
    }
    const call = { name: tool?.name, arguments: JSON.stringify(move.input) };
    const tool_calls = [{ index: 0, id: `call_${++calls}`, type: "function", function: call }];
    return [{ choices: [{ index: 0, delta: { tool_calls }, finish_reason: "tool_calls" }] }];
  },
};

/** Google's generateContent, for Gemini CLI. @type {Protocol} */
const gemini = {
  tools: (request) =>
    (request.tools ?? []).flatMap((/** @type {any} */ tool) => tool.functionDeclarations ?? []),
  events(move, tool) {
    const part =
      "say" in move ? { text: move.say } : { functionCall: { name: tool?.name, args: move.input } };
    return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
  },
};

/**
 * Serves one script on loopback. `finished` fails if the script does, and otherwise says whether
 * the client took it to its end and asked for no more.
 *
 * @param {(shown: string) => Script} start Gets what the model is shown first.
 */
export async function serveModel(start) {
  /** @type {Script | undefined} */
  let script;
  /** @type {unknown} */
  let failure;

  /** @param {Protocol} protocol @param {any} request */
  async function answer(protocol, request) {
    const tools = protocol.tools(request);
    // Clients also ask for titles and summaries, with no tools.
    if (tools.length === 0 || failure) return protocol.events({ say: "Nothing." });
    const shown = JSON.stringify(request.input ?? request.messages ?? request.contents);
    script ??= start(shown);
    const { value: move } = await script.next(shown);
    if (!move) throw new Error("the client went on after the script had ended");
    if ("say" in move) return protocol.events(move);
    const tool = tools.find(({ name }) => name === move.tool || name.endsWith(`_${move.tool}`));
    if (!tool) throw new Error(`no ${move.tool} among ${tools.map(({ name }) => name)}`);
    return protocol.events(move, tool);
  }

  const server = createServer(async (request, response) => {
    const path = request.url ?? "";
    if (request.method !== "POST") return void response.writeHead(404).end();
    const protocol = path.includes("/responses") ? responses : path.includes("/chat/") ? chat : gemini;
    const events = await answer(protocol, await json(request)).catch((error) => {
      failure = error;
      return protocol.events({ say: "The script has failed." });
    });
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

  return {
    url: `http://127.0.0.1:${port}`,
    async assertFinished() {
      if (failure) throw failure;
      if (!script || !(await script.next("")).done) throw new Error("the client stopped early");
    },
  };
}
