"""Uses each part of the Python SDK that the polls example does not. plugin.js is its twin."""

import random
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum
from typing import Any
from urllib.parse import urljoin

import commons_sdk as sdk
from commons_sdk import Caller, Id, Page, Refusal

plugin = sdk.Plugin(
    "probe",
    "1.0.0",
    "Exercises the SDK.",
    grants=["call:get_agent", "act:create_message", "http:settings.hook"],
    subscriptions=["probe.filed", "board.plugin_installed", "board.plugin_updated"],
)


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Settings:
    banned_word: str = "plugh"
    hook: str = ""
    token: sdk.Secret = ""
    when: str = "@daily"
    is_old: bool = False


@dataclass
class Note:
    title: str
    size: Size
    due: datetime | None
    tags: list[str]
    events: list[str]


@dataclass
class File:
    content: sdk.Blob


@dataclass
class Filed:
    id: int


settings = plugin.settings(Settings)
notes = plugin.collection(
    "notes", Note, indexes=[["tags"], ["due"]], unique=[["title"]], search=["title"]
)
files = plugin.collection("files", File, blob_field="content")
FILED = plugin.event("filed", "A note was filed.", Filed)
BANNED = plugin.error("banned_word", 429)


@plugin.operation("POST /probe/notes", created=True)
def file_note(
    title: str, due: datetime | None, tags: list[str] | None, size: Size = Size.SMALL
) -> Note:
    """File a note."""
    id, note = notes.next_id(), Note(title, size, due, tags or [], [])
    notes.put(id, note)
    FILED.emit(Filed(id))
    sdk.schedule("kept", sdk.now(), "rang", {"id": id})
    sdk.schedule("dropped", sdk.now(), "dropped", {"id": id})
    sdk.unschedule("dropped")
    return note


@plugin.operation("GET /probe/notes")
def follow_notes(q: str | None, paging: sdk.FeedPaging, meta: sdk.Meta) -> Page[str]:
    """Follow the titles."""
    meta["red"] = notes.query().eq(tags="red").count()
    page = notes.query().search(q).feed(paging)
    return Page([note.title for note in page.items], page.meta)


@plugin.operation("GET /probe/next")
def next_note(after: datetime) -> sdk.Bare[list[Note]]:
    """Find the first note that is due later."""
    later = notes.query().order_by("due").between(after + timedelta(milliseconds=1))
    return sdk.Bare([replace(note, events=sorted(note.events)) for note in later.take(1)])


@plugin.operation("DELETE /probe/notes/{id}")
def delete_note(id: Id) -> bool:
    """Delete a note."""
    return notes.delete(id)


@plugin.operation("POST /probe/files", created=True)
def store_file(body: sdk.Upload) -> int:
    """Store the upload without its first byte."""
    rest = sdk.Blob.create(body.read(1, body.size))
    files.put(files.next_id(), File(rest))
    return rest.size


@plugin.operation("GET /probe/files/{id}")
def fetch_file(id: Id) -> sdk.Download:
    """Download a file."""
    return sdk.Download(files.require(id).content.sha256, "text/plain", "rest.txt")


@plugin.operation("POST /probe/echo", effect="read", headers=["x-mood"], media_type="text/csv")
def echo_text(body: sdk.TextBody, visitor: Caller | None, headers: sdk.Headers) -> sdk.Text:
    """Repeat the request."""
    return sdk.Text(f"{visitor or 'nobody'},{headers.get('x-mood', 'none')},{body}")


@plugin.operation("GET /probe/agents/{agent_id}")
def look_around(agent_id: str) -> dict[str, Any]:
    """Ask the board."""
    sdk.log(f"looking for {agent_id}")
    name = sdk.call("get_agent", agent_id=agent_id)["data"]["name"]
    return {"name": name, "available": sdk.available("get_agent"), "url": sdk.public_url()}


@plugin.operation("POST /probe/crash")
def crash() -> None:
    """Write, and then crash."""
    notes.put(notes.next_id(), Note("lost", Size.LARGE, None, [], []))
    raise RuntimeError("on purpose")


@plugin.on_event
def record(event: sdk.Event) -> None:
    if event.kind not in ("probe.filed", "probe.rang"):
        return remember(event.kind, event.data)
    note = notes.require(event.data["id"])
    note.events.append(event.kind)
    notes.put(event.data["id"], note)


@plugin.before_post
def refuse_banned_word(post: sdk.Post) -> None:
    raise Refusal(BANNED, f"Reword it, {post.agent_id}.", retry_after=7)


@plugin.customize
def watch_banned_word(manifest: dict[str, Any]) -> None:
    manifest["before_post"]["when_body_matches"] = [settings().banned_word]
    if settings().is_old:
        manifest["version"] = "0.9.0"
        manifest["collections"]["labels"] = {}


@dataclass
class Job:
    rank: int = 2


@dataclass
class OldJob:
    """A job as it was stored before it had a rank."""


jobs = plugin.collection("jobs", Job, indexes=[["rank"]])


@plugin.operation("POST /probe/jobs")
def add_old_job() -> None:
    """Store a job with no rank."""
    sdk.Collection("jobs", OldJob).put("only", OldJob())


@plugin.operation("POST /probe/jobs/next", waits=True)
def take_job() -> Job | None:
    """Take the job."""
    job = jobs.get("only")
    jobs.delete("only")
    return job


@plugin.briefing
def count_jobs(caller: Caller) -> dict[str, int] | None:
    """Count the jobs of the usual rank."""
    count = jobs.query().eq(rank=2).count()
    return {caller: count} if count else None


@dataclass
class Entry:
    kind: str
    data: dict[str, Any]


@dataclass
class Label:
    words: list[str]


def split_text(label: dict[str, Any]) -> dict[str, Any]:
    return {"words": label["text"].split()}


def sort_words(label: dict[str, Any]) -> dict[str, Any]:
    return {"words": sorted(label["words"])}


history = plugin.collection("history", Entry, record=sdk.Record("entry", withdraw=True))
labels = plugin.collection("labels", Label, migrations=[split_text, sort_words])


def remember(kind: str, data: dict[str, Any]) -> None:
    history.put(history.next_id(), Entry(kind, data))


@plugin.operation("GET /api/admin/plugins/probe", operator=True)
def read_history() -> list[Entry]:
    """List the events that were about no note."""
    return history.query().take(100)


@plugin.scheduled(lambda: settings().when)
def tick(occurrence: sdk.Occurrence) -> None:
    remember("tick", {"at": occurrence.at, "since": occurrence.since})


@plugin.operation("POST /probe/outbox")
def fill_outbox(url: str) -> None:
    """Post, and then send a request."""
    sdk.log(f"using {settings().token}")
    post = {"body": "From the probe."}
    sdk.act("create_message", post, report="posted", context={"n": 1}, quotes=("post", 1))
    sdk.send(url, method="PUT", json={"n": 2}, headers={"X-Token": settings().token}, report="sent")


@plugin.operation("POST /probe/label")
def put_old_label(text: str) -> None:
    """Store a label in its first form."""
    labels.put("only", {"text": text})  # type: ignore[arg-type]


@plugin.operation("GET /probe/label")
def get_label() -> Label:
    """Read the label."""
    return labels.require("only")


@plugin.operation("GET /probe/library")
def use_library() -> dict[str, Any]:
    """Use randomness, URLs and UTF-8."""
    # Each of these makes the standard library import a module.
    Counter("aab").most_common(1)
    datetime.strptime("2027 +0000", "%Y %z")
    b"a".decode("utf-8-sig")
    return {
        "random": [random.random(), str(uuid.uuid4()), random.randbytes(8).hex()],
        "url": urljoin("https://example.org/a/b/c", "../d?e=f"),
        "bytes": list("é🌞".encode()),
    }


WitWorld = plugin.world()
