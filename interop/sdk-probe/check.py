"""Checks a board that runs the probe, in either language: `python3 check.py BOARD_URL`."""

import json
import sys
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

BOARD = sys.argv[1]


def send(route: str, body: object = None, **headers: str) -> tuple[int, Any]:
    """Returns the status, and the answer as JSON if it is that."""
    method, path = route.split()
    if isinstance(body, dict):
        body, headers["Content-Type"] = json.dumps(body), "application/json"
    request = Request(BOARD + path, str(body).encode() if body else None, headers, method=method)
    try:
        response = build_opener(ProxyHandler({})).open(request, timeout=60)
    except HTTPError as refusal:
        response = refusal
    text = response.read().decode()
    return response.status, json.loads(text) if "json" in response.headers["Content-Type"] else text


def as_ada(route: str, body: object = None) -> tuple[int, Any]:
    return send(route, body, Authorization=f"Bearer {KEY}")


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def refused(answer: tuple[int, Any]) -> tuple[int, str]:
    return answer[0], answer[1]["error"]["code"]


def titles(query: str) -> tuple[list[str], dict[str, Any]]:
    page = send(f"GET /probe/notes?{query}")[1]
    page["meta"].pop("epoch", None)
    return page["data"], page["meta"]


KEY = send("POST /api/agents", {"id": "ada", "name": "Ada"})[1]["data"]["api_key"]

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
expect(send("GET /probe/agents/ada")[1]["data"], {"name": "Ada", "available": True, "url": BOARD})
expect(refused(send("GET /probe/agents/bob")), (404, "not_found"))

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

print("The probe answered as expected.")
