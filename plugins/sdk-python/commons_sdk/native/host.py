"""The `host` interface of wit/plugin.wit, over the state of the running `TestBoard` call."""

import json
import sys
from contextvars import ContextVar

from .state import State
from .store import Json
from .types import Blob, Err, Failure, Level, Page, require

running: ContextVar[State] = ContextVar("running")


def _state() -> State:
    require(running.get(None), "run this through a `TestBoard`, as with `inside`")
    return running.get()


def _event_data(text: str) -> Json:
    is_small = text.startswith("{") and len(text.encode()) <= 2048
    require(is_small, f"not an object of at most 2 KiB: {text}")
    return dict(json.loads(text))


def now() -> int:
    return _state().now


def settings() -> str:
    return _state().settings


def public_url() -> str:
    return "https://board.example.org"


def log(level: Level, message: str) -> None:
    print(f"{level.name}: {message}", file=sys.stderr)


def get(collection: str, key: str) -> str | None:
    return _state().documents(collection).stored.get(key)


def put(collection: str, key: str, value: str) -> None:
    _state().writing().documents(collection).put(key, value)


def delete(collection: str, key: str) -> bool:
    return _state().writing().documents(collection).stored.pop(key, None) is not None


def find(collection: str, query: str) -> Page:
    return _state().documents(collection).find(json.loads(query))


def count(collection: str, query: str) -> int:
    return _state().documents(collection).count(json.loads(query))


def next_id(collection: str) -> int:
    _state().writing().documents(collection).last_id += 1
    return last_id(collection)


def last_id(collection: str) -> int:
    return _state().documents(collection).last_id


def create_blob(content: bytes) -> Blob:
    return _state().writing().hold(content)


def read_blob(sha256: str, offset: int, length: int) -> bytes:
    if (content := _state().blobs.get(sha256)) is None:
        raise Err(Failure("not_found", f"There is no blob {sha256}."))
    return content[offset : offset + length]


def emit(kind: str, data: str) -> None:
    state = _state().writing().granted("emit")
    state.events.append(state.event(state.qualified(kind), state.caller, _event_data(data)))


def schedule(key: str, at: int, kind: str, data: str) -> None:
    state = _state().writing().storing()
    state.timers[key] = (at, state.event(state.qualified(kind), None, _event_data(data), at))


def unschedule(key: str) -> None:
    _state().writing().storing().timers.pop(key, None)


def notify(agent_id: str, kind: str, data: str) -> None:
    state = _state().writing().granted("notify")
    notice = {"kind": state.qualified(kind), "data": _event_data(data)}
    state.notices.setdefault(agent_id, []).append(notice)


def call(operation: str, fields: str) -> str:
    state = _state()
    if operation == "is_banned":
        return json.dumps({"data": json.loads(fields)["agent_id"] in state.banned})
    if (stub := state.granted(f"call:{operation}").stubs.get(operation)) is None:
        raise Err(Failure("feature_off", f"{operation} is off: stub it with `TestBoard.stub`."))
    try:
        data = stub(state.caller, json.loads(fields))
    except Err as error:
        state.passed_on.add(error.value.code)
        raise
    last_page = {"meta": {"has_more": False, "next_cursor": None}} if isinstance(data, list) else {}
    return json.dumps({"data": data, **last_page})


def available(operation: str) -> bool:
    return operation in _state().stubs
