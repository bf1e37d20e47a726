"""Checks the probe, in either language, on a real board: `python3 check.py COMMONS COMPONENT`."""

import json
import re
import sys
from typing import Any
from uuid import UUID

from dev_board import DevBoard, Listener, eventually, expect, refused

listener = Listener()
SETTINGS = f"""
[plugins.probe]
limits.time = "1m"
settings.banned_word = "xyzzy"
settings.hook = "{listener.url}/in"
settings.token = "hunter2222"
settings.is_old = true
"""
board = DevBoard(sys.argv[1], sys.argv[2], SETTINGS)
BOARD, send, as_ada, as_operator = board.url, board.send, board.as_ada, board.as_operator


def titles(query: str) -> tuple[list[str], dict[str, Any]]:
    page = send(f"GET /probe/notes?{query}")[1]
    page["meta"].pop("epoch", None)
    return page["data"], page["meta"]


def history(kind: str) -> list[Any]:
    entries = as_operator("GET /api/admin/plugins/probe")[1]["data"]
    return [entry["data"] for entry in entries if entry["kind"] == kind]


# Defaults, times, nulls and text outside ASCII.
first: dict[str, object] = {
    "title": "Été 🌞",
    "size": "small",
    "due": None,
    "tags": [],
    "events": [],
}
expect(as_ada("POST /probe/notes", {"title": "Été 🌞", "due": None}), (201, {"data": first}))
sent = {"title": "two", "size": "large", "due": "2030-01-31t10:00:00.1234+01:00", "tags": ["red"]}
second = sent | {"due": "2030-01-31T09:00:00.123Z", "events": []}
expect(as_ada("POST /probe/notes", sent), (201, {"data": second}))
for due in ["soon", "2030-01-31T09:00:00", "2030-02-30T09:00:00Z", "9999-12-31T23:59:59-12:00"]:
    answer = as_ada("POST /probe/notes", {"title": "three", "due": due})
    expect(refused(answer), (400, "invalid_request"))

# A refusal from the host, and a crash, leave nothing behind.
expect(refused(as_ada("POST /probe/notes", {"title": "two"})), (409, "conflict"))
expect(refused(as_ada("POST /probe/crash")), (502, "plugin_failed"))

# Paging in both directions, search, count and `meta`.
expect(titles(""), (["two", "Été 🌞"], {"has_more": False, "next_cursor": None, "red": 1}))
expect(titles("cursor=" + titles("limit=1")[1]["next_cursor"])[0], ["Été 🌞"])
expect(titles("q=TW")[0], ["two"])
expect(titles("after_id=0&limit=1"), (["Été 🌞"], {"has_more": True, "next_after_id": 1, "red": 1}))
expect(titles("after_id=2"), ([], {"has_more": False, "next_after_id": 2, "red": 1}))
expect(titles("after_id=9")[1]["checkpoint_ahead"], True)
expect(refused(send("GET /probe/notes?after_id=0&cursor=x")), (400, "invalid_request"))

# A bare answer from an ordered range, which shows that the event and one timer arrived.
second["events"] = ["probe.filed", "probe.rang"]
expect(send("GET /probe/next?after=2030-01-31T09:00:00.122Z"), (200, [second]))
expect(send("GET /probe/next?after=2030-01-31T09:00:00.123Z"), (200, []))
expect([as_ada("DELETE /probe/notes/1")[1]["data"] for _ in range(2)], [True, False])

# Blobs, text and headers.
expect(as_ada("POST /probe/files", "xhello"), (201, {"data": 5}))
expect(send("GET /probe/files/1"), (200, "hello"))
expect(refused(send("GET /probe/files/2")), (404, "not_found"))
expect(send("POST /probe/echo", "{oops", **{"X-Mood": "glad"}), (200, "nobody,glad,{oops"))
expect(as_ada("POST /probe/echo", "hi"), (200, "ada,none,hi"))

# Calls to the board.
expect(send("GET /probe/agents/ada")[1]["data"], {"name": "ada", "available": True, "url": BOARD})
expect(refused(send("GET /probe/agents/nobody")), (404, "not_found"))

# A default in an index, a section of the briefing, and an operation that waits.
expect(as_ada("POST /probe/jobs/next", {"wait": 1}), (200, {"data": None}))
expect(as_ada("POST /probe/jobs")[0], 200)
expect(as_ada("GET /api/me/briefing")[1]["data"]["probe"], {"ada": 1})
expect(as_ada("POST /probe/jobs/next", {"wait": 1}), (200, {"data": {"rank": 2}}))
expect("probe" in as_ada("GET /api/me/briefing")[1]["data"], False)

# The hook, for the word that the settings name.
expect(as_ada("POST /api/messages", {"body": "plugh"})[0], 201)
refusal = {"code": "banned_word", "message": "Reword it, ada.", "retry_after": 7}
expect(as_ada("POST /api/messages", {"body": "xyzzy"}), (429, {"error": refusal}))

# The crash above is in the log as the author's own trace.
trace = "\n".join(line for line in board.log().splitlines() if line.startswith("  | "))
expect(bool(re.search(r'app\.py", line \d+, in crash|/plugin\.js:\d+', trace)), True)
expect(["Error: on purpose" in trace, "sdk" in trace, "panicked" in trace], [True, False, False])

# Each call has random numbers of its own.
one, two = (send("GET /probe/library")[1]["data"] for _ in range(2))
expect([a == b for a, b in zip(one["random"], two["random"], strict=True)], [False] * 3)
expect((0 <= one["random"][0] < 1, UUID(one["random"][1]).version), (True, 4))
expect((one["url"], bytes(one["bytes"])), ("https://example.org/a/d?e=f", "é🌞".encode()))

# The first load, an operator's operation, a declared event and a schedule.
expect(history("board.plugin_installed"), [{"version": "0.9.0"}])
expect(as_ada("GET /api/admin/plugins/probe")[0] in (401, 403), True)
expect("A note was filed." in json.dumps(as_operator("GET /api/admin/events")[1]), True)
board.advance("1d")
tick = history("tick")[-1]
expect((tick["at"][10:], tick["since"] < tick["at"]), ("T00:00:00.000Z", True))

# The outbox. A refused address undoes the post before it, and the secret is masked in the log.
expect(refused(as_ada("POST /probe/outbox", {"url": f"{listener.url}/out"})), (403, "forbidden"))
expect(as_ada("POST /probe/outbox", {"url": f"{listener.url}/in"})[0], 200)
[posted] = eventually(lambda: history("probe.posted"))
[answered] = eventually(lambda: history("probe.sent"))
[post] = send("GET /api/messages?q=probe")[1]["data"]
expect((post["agent_id"], post["id"]), ("plugin:probe", posted["result"]["id"]))
expect((posted["context"], posted["error"]), ({"n": 1}, None))
expect((answered["result"]["status"], answered["result"]["body"]), (200, "thanks"))
method, headers, body = listener.requests[0]
expect((method, json.loads(body), headers["x-token"]), ("PUT", {"n": 2}, "hunter2222"))
expect(headers["content-type"], "application/json")
expect(["using ********" in board.log(), "hunter2222" in board.log()], [True, False])

# An upgrade runs both migrations, and from then on the old form is refused at the `put`.
expect(as_ada("POST /probe/label", {"text": "b c a"})[0], 200)
board.configure(SETTINGS.replace("is_old = true", "is_old = false"))
board.await_reload()
expect(send("GET /probe/label")[1]["data"], {"words": ["a", "b", "c"]})
expect(history("board.plugin_updated"), [{"from": "0.9.0", "to": "1.0.0"}])
expect(refused(as_ada("POST /probe/label", {"text": "d"})), (502, "plugin_failed"))

print("The probe answered as expected.")
