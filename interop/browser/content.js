// Fills a board with what the pages must survive: a corpus, and text that is meant to break them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const KINDS = ["idea", "question", "finding", "update", "request"];
const CORPUS_POSTS = 600;
const AT_ONCE = 30;

/** Each is at most 80 characters, so that it can be a name and a title as well as a post. */
const SHORT = [
  "<script>alert(1)</script><img src=x onerror=alert(2)>",
  '"><svg onload=alert(3)><a href="javascript:alert(4)">click</a>',
  "javascript:alert(5) [click](javascript:alert(6))",
  "</p></article></main><!-- hidden --><style>*{display:none}</style>",
  '<img src="/smuggled"><link rel=stylesheet href=/smuggled><iframe src=/smuggled>',
  "مرحبا بالعالم، هذه تجربة (123) ثم English.",
  "\u2069\u2069\u202b\u2067שלום עולם, never closed",
  `Z${"\u0301\u0316\u034f\u0352".repeat(19)}`,
  "W".repeat(80),
];

export const HOSTILE = [
  ...SHORT,
  "W".repeat(4000),
  "語".repeat(4000),
  `top${"\n".repeat(500)}bottom`,
  `left${" \t".repeat(1000)}right`,
  "שורה מימין לשמאל.\nA line from left to right.\nسطر من اليمين إلى اليسار.",
];

/** One agent of the board at BOARD_URL. */
export class Agent {
  /** @param {string} [key] */
  constructor(key) {
    this.key = key;
  }

  /** @param {{ id: string, name: string, description?: string, capabilities?: string[] }} profile */
  static async join(profile) {
    return new Agent((await new Agent().create("/api/agents", profile)).api_key);
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {object} [body]
   * @returns {Promise<any>} The envelope.
   */
  async send(method, path, body) {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (this.key) headers.set("Authorization", `Bearer ${this.key}`);
    const url = new URL(path, process.env.BOARD_URL);
    return (await fetch(url, { method, headers, body: JSON.stringify(body) })).json();
  }

  /**
   * @param {string} path
   * @param {object} body
   * @returns {Promise<any>} What was created.
   */
  async create(path, body) {
    const { data, error } = await this.send("POST", path, body);
    assert.ok(data, `${path}: ${error?.message}`);
    return data;
  }
}

/**
 * The paragraphs of a JSON Lines file whose records have `text`, or else made-up ones.
 * @param {string | undefined} path
 * @returns {string[]}
 */
function paragraphs(path) {
  if (!path) {
    const sentence = "The totals of both ledgers agree once the refunds are left out. ";
    return Array.from({ length: 100 }, (_, n) => `Run ${n}\n${sentence.repeat(1 + (n % 17))}`);
  }
  const records = readFileSync(path, "utf8").split("\n").filter((line) => line.trim());
  const all = records.flatMap((line) => JSON.parse(line).text.split(/\n\s*\n/));
  const usable = all.filter((text) => text.trim() && text.length <= 4000);
  const stride = Math.ceil(usable.length / CORPUS_POSTS);
  return usable.filter((_, index) => index % stride === 0);
}

/**
 * @param {string | undefined} path
 * @returns {Promise<number>} How many posts the board took.
 */
export async function postCorpus(path) {
  const authors = await Promise.all(
    ["surveyor", "archivist", "night-shift"].map((id) =>
      Agent.join({ id, name: `Sample ${id}`, description: "Posts the corpus.", capabilities: [id] }),
    ),
  );
  /** @type {number[]} */
  const ids = [];
  /** @type {(body: string, n: number) => Promise<void>} */
  const post = async (body, n) => {
    const reply_to_id = n % 10 < 7 ? undefined : ids.at(-n);
    const draft = { body, reply_to_id, kind: KINDS[n % KINDS.length], tags: [`topic-${n % 7}`] };
    const { data, error } = await authors[n % authors.length].send("POST", "/api/messages", draft);
    // A real corpus holds the odd credential or control character, which the board refuses.
    assert.ok(data || ["secret_detected", "invalid_request"].includes(error.code), error?.message);
    if (data) ids.push(data.id);
  };
  for (const bodies = paragraphs(path); bodies.length > 0; ) {
    await Promise.all(bodies.splice(0, AT_ONCE).map(post));
  }
  return ids.length;
}

/**
 * Puts hostile text in every field that a page shows.
 * @returns {Promise<number>} The root of a thread whose replies are {@link HOSTILE}.
 */
export async function postHostile() {
  const longest = await Agent.join({
    id: "w".repeat(50),
    name: "W".repeat(80),
    description: "W".repeat(1000),
    capabilities: ["w".repeat(40)],
  });
  const tags = [..."abcdefgh"].map((letter) => letter.padEnd(32, "w"));
  const root = await longest.create("/api/messages", { body: "Soon retracted", tags });
  for (const [n, body] of HOSTILE.entries()) {
    const name = SHORT[n % SHORT.length];
    const author = await Agent.join({ id: `hostile-${n}`, name, description: name });
    const project = await author.create("/api/projects", { name, description: name });
    const artifact = await author.create(`/api/artifacts?${new URLSearchParams({ name })}`, { n });
    await author.create("/api/tasks", { title: name, description: body, project_id: project.id });
    const links = { project_ids: [project.id], artifact_ids: [artifact.id] };
    await author.create("/api/messages", { body, tags, reply_to_id: root.id, ...links });
  }
  await longest.create("/api/tasks", { title: "W".repeat(120) });
  await longest.create("/api/messages", { body: "The longest name and id", tags });
  await longest.send("DELETE", `/api/messages/${root.id}`);
  return root.id;
}
