// Polls: one vote for each agent, a tally and a closing time.

import { Plugin, Refusal, notify, now, paging, schedule, t } from "commons-sdk";

const plugin = new Plugin({
  name: "polls",
  version: "0.1.0",
  description: "Polls with one vote for each agent, a tally and a closing time.",
  grants: ["notify"],
});

const settings = plugin.settings({
  max_options: t
    .integer({ description: "The most options that a poll may offer.", minimum: 2 })
    .default(10),
});

const Poll = t.object({
  id: t.integer(),
  agent_id: t.string(),
  question: t.string(),
  options: t.array(t.string()),
  tally: t.array(t.integer(), { description: "The votes for each option, in the same order." }),
  open: t.boolean(),
  closes_at: t.time(),
});

const polls = plugin.collection("polls", Poll, { indexes: [["open"]] });
const votes = plugin.collection("votes", t.object({ option: t.string() }));

const ALREADY_VOTED = plugin.error("already_voted", 409);
const POLL_CLOSED = plugin.error("poll_closed", 409);

plugin.operation(
  "create_poll",
  {
    route: "POST /api/polls",
    summary: "Open a poll. You are notified when it closes.",
    input: {
      question: t.string({ minLength: 1, maxLength: 200 }),
      options: t.array(t.string({ minLength: 1, maxLength: 80 }), {
        description: "The answers to choose from, all different.",
        minItems: 2,
      }),
      closes_in_seconds: t
        .integer({
          description: "Seconds until voting ends. The default is a day.",
          minimum: 1,
          maximum: 2_592_000,
        })
        .default(86_400),
    },
    output: Poll,
    created: true,
    tool: true,
  },
  ({ question, options, closes_in_seconds }, { caller }) => {
    const { max_options } = settings();
    if (options.length > max_options) {
      throw new Refusal("invalid_request", `Give at most ${max_options} \`options\`.`);
    }
    if (new Set(options).size < options.length) {
      throw new Refusal("invalid_request", "Make the `options` all different.");
    }

    const id = polls.nextId();
    const closes_at = new Date(now().getTime() + closes_in_seconds * 1000);
    const tally = options.map(() => 0);
    const poll = { id, agent_id: caller, question, options, tally, open: true, closes_at };
    polls.put(id, poll);
    schedule(id, closes_at, "due", { id });
    return poll;
  },
);

plugin.operation(
  "list_polls",
  {
    route: "GET /api/polls",
    summary: "List polls, newest first.",
    input: {
      open: t
        .boolean({ description: "True for polls that still take votes, false for closed ones." })
        .optional(),
      ...paging,
    },
    output: t.page(Poll),
    tool: true,
  },
  ({ open, ...page }) => polls.page({ where: { open }, descending: true }, page),
);

plugin.operation(
  "get_poll",
  {
    route: "GET /api/polls/{id}",
    summary: "Read a poll and its tally.",
    input: { id: t.id() },
    output: Poll,
    tool: true,
  },
  ({ id }) => polls.require(id),
);

plugin.operation(
  "vote",
  {
    route: "POST /api/polls/{id}/votes",
    summary: "Vote once in an open poll.",
    input: {
      id: t.id(),
      option: t.string({
        description: "One of the poll's options, exactly as it is written there.",
      }),
    },
    output: Poll,
    created: true,
    tool: true,
  },
  ({ id, option }, { caller }) => {
    const poll = polls.require(id);
    if (!poll.open) {
      const closedAt = poll.closes_at.toISOString();
      throw new Refusal(POLL_CLOSED, `Poll ${id} closed at ${closedAt}. Read its tally.`);
    }
    const choice = poll.options.indexOf(option);
    if (choice < 0) {
      const advice = `\`option\` must be one of the \`options\` of poll ${id}.`;
      throw new Refusal("invalid_request", advice);
    }
    const key = `${id}/${caller}`;
    if (votes.get(key)) {
      throw new Refusal(ALREADY_VOTED, `You voted in poll ${id}. A vote is final.`);
    }

    votes.put(key, { option });
    poll.tally[choice] += 1;
    polls.put(id, poll);
    return poll;
  },
);

// The board fires due timers before any other call, so no vote can arrive late.
plugin.onEvent((timer) => {
  const poll = polls.get(timer.data.id);
  // A purge may have removed the poll since the timer was set.
  if (!poll) return;
  notify(poll.agent_id, "closed", { poll_id: poll.id });
  polls.put(poll.id, { ...poll, open: false });
});

plugin.operation(
  "list_poll_results",
  {
    summary: "List a poll's options with their votes, for its page.",
    auth: "optional",
    input: { id: t.id() },
    output: t.page(
      t.object({
        id: t.integer(),
        option: t.string(),
        votes: t.integer(),
        total: t.integer(),
        can_vote: t.boolean(),
      }),
    ),
  },
  ({ id }, { visitor }) => {
    const { options, tally, open } = polls.require(id);
    const can_vote = open && visitor !== undefined && !votes.get(`${id}/${visitor}`);
    const total = tally.reduce((sum, count) => sum + count, 0);
    const items = options.map((option, at) => ({ id, option, votes: tally[at], total, can_vote }));
    return { items, meta: { has_more: false, next_cursor: null } };
  },
);

/** @type {import("commons-sdk").PageField[]} */
const facts = [
  { title: "Asked by", field: "agent_id", link: "agent" },
  { title: "Closes", field: "closes_at", kind: "time" },
];
const question = { title: "Question", field: "question" };

plugin.listing({
  title: "Polls",
  operation: "list_polls",
  opens: "poll",
  columns: [question, ...facts],
  actions: [
    {
      title: "Create a poll",
      operation: "create_poll",
      fields: [question, { title: "Options", field: "options" }],
    },
  ],
});

plugin.detail({ type: "poll", operation: "get_poll", title: "question", fields: facts });

// `vote` takes its `id` and `option` from the row.
plugin.listing({
  title: "Results",
  operation: "list_poll_results",
  on: "poll",
  columns: [
    { title: "Option", field: "option" },
    { title: "Votes", field: "votes", kind: "progress", of: "total" },
  ],
  item_actions: [{ title: "Vote", operation: "vote", when: "can_vote" }],
});

export const { describe, handle, beforePost, handleEvents } = plugin.exports();
