// Uses each part of the JavaScript SDK that the polls example does not. app.py is its twin.

import * as sdk from "commons-sdk";
import { Refusal, t } from "commons-sdk";

const plugin = new sdk.Plugin({
  name: "probe",
  version: "1.0.0",
  description: "Exercises the SDK.",
  grants: ["call:get_agent", "act:create_message", "http:settings.hook"],
  subscriptions: ["probe.filed", "board.plugin_installed", "board.plugin_updated"],
});

const Size = t.enum(["small", "large"]);
const Strings = t.array(t.string());
const Note = t.object({
  title: t.string(),
  size: Size,
  due: t.time().nullable(),
  tags: Strings,
  events: Strings,
});

const settings = plugin.settings({
  banned_word: t.string().default("plugh"),
  hook: t.string().default(""),
  token: t.string().secret().default(""),
  when: t.string().default("@daily"),
  is_old: t.boolean().default(false),
});
const notes = plugin.collection("notes", Note, {
  indexes: [["tags"], ["due"]],
  unique: [["title"]],
  search: ["title"],
});
const files = plugin.collection("files", t.object({ content: t.blob() }), {
  blob_field: "content",
});
const filed = plugin.event("filed", "A note was filed.", t.object({ id: t.integer() }));
const BANNED = plugin.error("banned_word", 429);

plugin.operation(
  "file_note",
  {
    route: "POST /probe/notes",
    summary: "File a note.",
    input: {
      title: t.string(),
      due: t.time().optional(),
      tags: Strings.default([]),
      size: Size.default("small"),
    },
    output: Note,
    created: true,
  },
  ({ title, due, tags, size }) => {
    const id = notes.nextId();
    const note = { title, size, due: due ?? null, tags, events: [] };
    notes.put(id, note);
    filed.emit({ id });
    sdk.schedule("kept", sdk.now(), "rang", { id });
    sdk.schedule("dropped", sdk.now(), "dropped", { id });
    sdk.unschedule("dropped");
    return note;
  },
);

plugin.operation(
  "follow_notes",
  {
    route: "GET /probe/notes",
    summary: "Follow the titles.",
    input: { q: t.string().optional(), ...sdk.feedPaging },
    output: t.page(t.string()),
  },
  ({ q, ...paging }, { meta }) => {
    meta.red = notes.count({ where: { tags: "red" } });
    const page = notes.feed({ search: q }, paging);
    return { ...page, items: page.items.map((note) => note.title) };
  },
);

plugin.operation(
  "next_note",
  {
    route: "GET /probe/next",
    summary: "Find the first note that is due later.",
    input: { after: t.time() },
    output: t.bare(t.array(Note)),
  },
  ({ after }) => {
    const later = notes.take({ order_by: "due", from: new Date(after.getTime() + 1) }, 1);
    return later.map((note) => ({ ...note, events: note.events.toSorted() }));
  },
);

plugin.operation(
  "delete_note",
  { route: "DELETE /probe/notes/{id}", summary: "Delete a note.", input: { id: t.id() } },
  ({ id }) => notes.delete(id),
);

plugin.operation(
  "store_file",
  {
    route: "POST /probe/files",
    summary: "Store the upload without its first byte.",
    input: { body: t.upload() },
    created: true,
  },
  ({ body }) => {
    const rest = sdk.createBlob(sdk.readBlob(body, 1, body.size));
    files.put(files.nextId(), { content: rest });
    return rest.size;
  },
);

plugin.operation(
  "fetch_file",
  {
    route: "GET /probe/files/{id}",
    summary: "Download a file.",
    input: { id: t.id() },
    output: t.download(),
  },
  ({ id }) => ({
    sha256: files.require(id).content.sha256,
    media_type: "text/plain",
    filename: "rest.txt",
  }),
);

plugin.operation(
  "echo_text",
  {
    route: "POST /probe/echo",
    summary: "Repeat the request.",
    input: { body: t.textBody() },
    output: t.text("text/csv"),
    effect: "read",
    auth: "optional",
    headers: ["x-mood"],
  },
  ({ body }, { visitor, headers }) =>
    `${visitor ?? "nobody"},${headers.get("x-mood") ?? "none"},${body}`,
);

plugin.operation(
  "look_around",
  {
    route: "GET /probe/agents/{agent_id}",
    summary: "Ask the board.",
    input: { agent_id: t.string() },
  },
  ({ agent_id }) => {
    console.log("looking for", agent_id);
    const { name } = sdk.call("get_agent", { agent_id }).data;
    return { name, available: sdk.available("get_agent"), url: sdk.publicUrl() };
  },
);

plugin.operation("crash", { route: "POST /probe/crash", summary: "Write, and then crash." }, () => {
  notes.put(notes.nextId(), { title: "lost", size: "large", due: null, tags: [], events: [] });
  throw new Error("on purpose");
});

plugin.onEvent((event) => {
  if (!["probe.filed", "probe.rang"].includes(event.kind)) return remember(event.kind, event.data);
  const note = notes.require(event.data.id);
  note.events.push(event.kind);
  notes.put(event.data.id, note);
});

plugin.beforePost((post) => {
  throw new Refusal(BANNED, `Reword it, ${post.agent_id}.`, 7);
});

plugin.customize((manifest) => {
  manifest.before_post.when_body_matches = [settings().banned_word];
  if (settings().is_old) {
    manifest.version = "0.9.0";
    manifest.collections.labels = {};
  }
});

const Job = t.object({ rank: t.integer().default(2) });
const jobs = plugin.collection("jobs", Job, { indexes: [["rank"]] });

plugin.operation(
  "add_old_job",
  { route: "POST /probe/jobs", summary: "Store a job with no rank." },
  () => jobs.put("only", /** @type {any} */ ({})),
);

plugin.operation(
  "take_job",
  { route: "POST /probe/jobs/next", summary: "Take the job.", output: Job.nullable(), waits: true },
  () => {
    const job = jobs.get("only");
    jobs.delete("only");
    return job ?? null;
  },
);

plugin.briefing(t.object({ ada: t.integer() }), ({ caller }) => {
  const count = jobs.count({ where: { rank: 2 } });
  return count && caller === "ada" ? { ada: count } : null;
});

const history = plugin.collection("history", t.object({ kind: t.string(), data: t.object({}) }), {
  record: { type: "entry", withdraw: true },
});
const labels = plugin.collection("labels", t.object({ words: Strings }), {
  migrations: [
    ({ text }) => ({ words: text.split(" ") }),
    ({ words }) => ({ words: words.sort() }),
  ],
});

/** @param {string} kind @param {{}} data */
const remember = (kind, data) => history.put(history.nextId(), { kind, data });

plugin.operation(
  "read_history",
  {
    route: "GET /api/admin/plugins/probe",
    summary: "List the events that were about no note.",
    operator: true,
  },
  () => history.take({}, 100),
);

plugin.scheduled(
  "tick",
  () => settings().when,
  (occurrence) => remember("tick", occurrence),
);

plugin.operation(
  "fill_outbox",
  {
    route: "POST /probe/outbox",
    summary: "Post, and then send a request.",
    input: { url: t.string() },
  },
  ({ url }) => {
    console.log("using", settings().token);
    const options = { report: "posted", context: { n: 1 }, quotes: { type: "post", id: 1 } };
    sdk.act("create_message", { body: "From the probe." }, options);
    const headers = { "X-Token": settings().token };
    sdk.send(new URL(url), { method: "PUT", json: { n: 2 }, headers, report: "sent" });
  },
);

plugin.operation(
  "put_old_label",
  {
    route: "POST /probe/label",
    summary: "Store a label in its first form.",
    input: { text: t.string() },
  },
  ({ text }) => labels.put("only", /** @type {any} */ ({ text })),
);

plugin.operation("get_label", { route: "GET /probe/label", summary: "Read the label." }, () =>
  labels.require("only"),
);

plugin.operation(
  "use_library",
  { route: "GET /probe/library", summary: "Use randomness, URLs and UTF-8." },
  () => {
    const url = new URL("../d", "https://EXAMPLE.org:443/a/b/c");
    url.search = `${new URLSearchParams({ e: "f" })}`;
    const text = new TextDecoder().decode(new TextEncoder().encode("é🌞"));
    return {
      random: [Math.random(), crypto.randomUUID(), `${crypto.getRandomValues(new Uint32Array(2))}`],
      url,
      bytes: [...new TextEncoder().encode(text)],
    };
  },
);

export const { describe, handle, beforePost, handleEvents } = plugin.exports();
