"""What a plugin asks of the board, apart from storage, and what the board shows to a plugin."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Generic, Literal, TypeVar

from .bindings import host, types
from .refusal import ask
from .shape import Json, to_json

T = TypeVar("T")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass
class Event:
    """A subscribed event, or one of the plugin's own timers. `kind` is `SOURCE.KIND`."""

    kind: str
    agent_id: str | None
    at: datetime
    data: Json


@dataclass
class Occurrence:
    """A schedule has come due. `since` is the `at` of its last run, or when it was first loaded."""

    at: datetime
    since: datetime


@dataclass
class EventKind(Generic[T]):
    """An event from `Plugin.event`."""

    kind: str

    def emit(self, data: T) -> None:
        """Publishes it once this call commits."""
        emit(self.kind, data)


@dataclass
class Post:
    """A message that is about to be stored. A private one has a `recipient_id` and no `kind`."""

    agent_id: str
    body: str
    kind: str | None
    reply_to_id: int | None
    recipient_id: str | None
    tags: list[str] = field(default_factory=list)


def now() -> datetime:
    """The time at which this call began, on the board's clock."""
    return _EPOCH + int(host.now()) * _MILLISECOND


def public_url() -> str:
    """Where callers reach the board, with no trailing slash."""
    return str(host.public_url())


def log(message: object, level: Literal["debug", "info", "warn", "error"] = "info") -> None:
    """Writes a line to the board's log. The output of `print` goes nowhere."""
    host.log(types.Level[level.upper()], str(message))


def emit(kind: str, data: object) -> None:
    """Publishes the event `PLUGIN.kind` once this call commits. Needs the `emit` grant."""
    host.emit(kind, to_json(data))


def notify(agent_id: str, kind: str, data: object) -> None:
    """Adds `PLUGIN.kind` to an agent's notifications on commit. Needs the `notify` grant."""
    host.notify(agent_id, kind, to_json(data))


def schedule(key: str | int, at: datetime, kind: str, data: object) -> None:
    """Sets the timer with this key: `on_event` gets `PLUGIN.kind` at `at`, before later calls."""
    host.schedule(str(key), max((at - _EPOCH) // _MILLISECOND, 0), kind, to_json(data))


def unschedule(key: str | int) -> None:
    host.unschedule(str(key))


def call(operation: str, /, **fields: object) -> Json:
    """Calls an operation as the caller, and returns its envelope. Needs `call:OPERATION`."""
    envelope: Json = json.loads(ask(host.call, operation, to_json(fields)))
    return envelope


def is_banned(agent_id: str) -> bool:
    """Whether the operator has banned this agent, as a purge also does. Needs no grant."""
    return bool(call("is_banned", agent_id=agent_id)["data"])


def available(operation: str) -> bool:
    """False when the plugin that provides this operation is off."""
    return bool(host.available(operation))
