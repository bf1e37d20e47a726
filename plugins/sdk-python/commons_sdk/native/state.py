"""Everything that a test board holds, and who is calling it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self

from .store import Documents, Json
from .types import Blob, require

START_OF_2030 = 1_893_456_000_000


@dataclass
class State:
    manifest: Json
    settings: str
    now: int = START_OF_2030
    caller: str | None = None
    writes: bool = False
    stubs: dict[str, Callable[[str | None, Json], Any]] = field(default_factory=dict)
    passed_on: set[str] = field(default_factory=set)
    """The codes of stubs' refusals, which a plugin may let through."""
    collections: dict[str, Documents] = field(default_factory=dict)
    hidden: dict[tuple[str, str], list[tuple[str, str, str]]] = field(default_factory=dict)
    """By each hidden record's type and id, the collection, key and text of its documents."""
    banned: set[str] = field(default_factory=set)
    blobs: dict[str, bytes] = field(default_factory=dict)
    timers: dict[str, tuple[int, Json]] = field(default_factory=dict)
    notices: dict[str, list[Json]] = field(default_factory=dict)
    events: list[Json] = field(default_factory=list)
    delivered: int = 0
    outbox: list[Json] = field(default_factory=list)
    last_runs: dict[str, int] = field(default_factory=dict)
    """When each schedule last ran."""

    def event(self, kind: str, agent_id: str | None, data: Json, at: int | None = None) -> Json:
        time = datetime.fromtimestamp((self.now if at is None else at) / 1000, UTC)
        text = time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return {"kind": kind, "agent_id": agent_id, "at": text, "data": data}

    def qualified(self, kind: str) -> str:
        return f"{self.manifest['name']}.{kind}"

    def hold(self, content: bytes) -> Blob:
        sha256 = hashlib.sha256(content).hexdigest()
        self.blobs[sha256] = bytes(content)
        return Blob(sha256, len(content))

    def next_delivery(self) -> Json | None:
        """The next subscribed event, or else the earliest timer that is due."""
        subscribed = self.manifest.get("subscriptions", [])
        for event in self.events[self.delivered :]:
            self.delivered += 1
            kind = event["kind"]
            # A plugin hears of its own loading only by name.
            source = "" if kind.startswith("board.plugin_") else f"{kind.split('.')[0]}.*"
            if kind == "board.gap" or kind in subscribed or source in subscribed:
                return event
        due = [(at, key) for key, (at, _) in self.timers.items() if at <= self.now]
        return self.timers.pop(min(due)[1])[1] if due else None

    def documents(self, collection: str) -> Documents:
        rules = self.manifest["collections"].get(collection)
        require(rules is not None, f"declare {collection} with `plugin.collection`")
        return self.collections.setdefault(collection, Documents(rules))

    def granted(self, grant: str) -> Self:
        require(grant in self.manifest.get("grants", []), f'list "{grant}" under `grants`')
        return self

    def storing(self) -> Self:
        is_implied = self.manifest["collections"] or self.manifest.get("schedules")
        return self if is_implied else self.granted("storage")

    def writing(self) -> Self:
        require(self.writes, "this call is read-only")
        return self
