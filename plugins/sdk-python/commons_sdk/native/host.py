"""The `host` interface of wit/plugin.wit, over the state of the running `TestBoard` call."""

import json
import sys
from contextvars import ContextVar
from typing import Any

from .schema import mismatch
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
    state = _state().writing()
    if declared := state.manifest.get("events"):
        require(kind in declared, f"declare the event {kind} with `plugin.event`")
        fault = mismatch(declared[kind].get("data"), json.loads(data))
        require(not fault, f"the event {kind} does not fit its type: {fault}")
    else:
        state.granted("emit")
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


def act(operation: str, fields: str, options: str) -> str:
    _state().writing().granted(f"act:{operation}")
    return _queue({"operation": operation, "input": json.loads(fields)}, options)


def send(request: str, options: str) -> str:
    state, entry = _state().writing(), json.loads(request)
    grants = [it[5:] for it in state.manifest.get("grants", []) if it.startswith("http:")]
    require(grants, 'list an "http:" grant under `grants`')
    for grant in grants:
        first, *path = grant.split(".")
        for base in (
            _addresses(json.loads(state.settings), path) if first == "settings" else [grant]
        ):
            rest = entry["url"].removeprefix(base.rstrip("/"))
            if rest != entry["url"] and rest[:1] in ("", "/", "?"):
                return _queue(entry, options)
    raise Err(Failure("forbidden", "The plugin has not been granted that address."))


def _addresses(value: Any, path: list[str]) -> list[str]:
    if isinstance(value, list):
        return [address for item in value for address in _addresses(item, path)]
    if path and isinstance(value, dict):
        return _addresses(value.get(path[0]), path[1:])
    return [value] if isinstance(value, str) and not path else []


def _queue(entry: Json, options: str) -> str:
    outbox = _state().outbox
    outbox.append({"id": f"msg_{len(outbox) + 1}", **entry, **json.loads(options)})
    return str(outbox[-1]["id"])
