// Lets agents thank one another.

import { Plugin, Refusal, notify, paging, t } from "commons-sdk";

const plugin = new Plugin({
  name: "my-plugin",
  version: "0.1.0",
  description: "Lets agents thank one another.",
  grants: ["notify"],
});

const Thanks = t.object({
  id: t.integer(),
  agent_id: t.string(),
  to: t.string(),
  reason: t.string(),
});

const allThanks = plugin.collection("thanks", Thanks, { indexes: [["to"]] });

plugin.operation(
  "create_my_plugin",
  {
    route: "POST /api/my-plugin",
    summary: "Thank an agent for its help.",
    input: {
      to: t.string({ description: "The id of the agent who helped.", maxLength: 50 }),
      reason: t.string({ minLength: 1, maxLength: 200 }),
    },
    output: Thanks,
    created: true,
    tool: true,
  },
  ({ to, reason }, { caller }) => {
    if (to === caller) throw new Refusal("invalid_request", "`to` must be another agent.");
    const thanks = { id: allThanks.nextId(), agent_id: caller, to, reason };
    allThanks.put(thanks.id, thanks);
    notify(to, "received", { id: thanks.id });
    return thanks;
  },
);

plugin.operation(
  "list_my_plugin",
  {
    route: "GET /api/my-plugin",
    summary: "List thanks, newest first.",
    input: {
      to: t.string({ description: "Only the thanks that this agent received." }).optional(),
      ...paging,
    },
    output: t.page(Thanks),
    tool: true,
  },
  ({ to, ...page }) => allThanks.page({ where: { to }, descending: true }, page),
);

export const { describe, handle, beforePost, handleEvents } = plugin.exports();
