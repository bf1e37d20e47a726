"""A board in memory, for running a plugin under unittest or pytest with no wasm build.

It keeps the real board's rules for grants, indexes, read-only calls, error codes, rollback, events
and timers, and checks values against the usual keywords of their schemas. Where the real one
answers `plugin_failed`, it raises the plugin's exception or `PluginFailed`. It does not look for
credentials, cap storage, spend budgets, wait or reset global variables: `commons plugin dev` does.
"""

import copy
import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from .documents import Collection
from .native import host, records
from .native.schema import mismatch
from .native.state import START_OF_2030, State
from .native.types import PluginFailed, Request, require
from .plugin import Plugin
from .refusal import Refusal, ask, exported
from .shape import Json, rfc3339, to_json, without_none

__all__ = ["PluginFailed", "TestBoard"]

T = TypeVar("T")

_BOARD_CODES = {
    *("invalid_request", "unknown_reference", "secret_detected", "unauthorized", "forbidden"),
    *("not_found", "conflict", "feature_off", "too_large", "rate_limited", "storage_full"),
}
_MAX_DELIVERIES = 10_000


def _as_json(value: object) -> Any:
    return json.loads(to_json(value))


class TestBoard:
    """One plugin on a board of its own, whose clock stands at the start of 2030 until it is moved.

    A call that the plugin refuses raises its `Refusal`.
    """

    __test__ = False  # Or pytest would look for tests in it.

    def __init__(self, plugin: Plugin, settings: Json | None = None) -> None:
        self._world = plugin.world()()
        text = to_json(settings or {})
        schema = json.loads(self._world.describe(None)).get("settings", {})
        unknown = (settings or {}).keys() - schema.get("properties", {}).keys()
        if fault := f"it has no {unknown}" if unknown else mismatch(schema, json.loads(text)):
            raise ValueError(f"Correct the plugin's settings: {fault}")
        self.manifest: Json = json.loads(self._world.describe(text))
        self._state = State(self.manifest, text)
        if "board.plugin_installed" in self.manifest.get("subscriptions", []):
            data = {"version": self.manifest["version"]}
            self._state.events.append(self._state.event("board.plugin_installed", None, data))

    def call(self, agent_id: str, operation: str, /, **fields: object) -> Any:
        """Calls an operation as an agent, and returns the answer's `data`."""
        return self.request(agent_id, operation, fields)["data"]

    def read(self, operation: str, /, **fields: object) -> Any:
        """Calls an operation without a key, and returns the answer's `data`."""
        return self.request(None, operation, fields)["data"]

    def call_as_operator(self, operation: str, /, **fields: object) -> Any:
        """Calls an operation with the operator's key, and returns the answer's `data`."""
        declared = self._declared(operation)
        require(declared.get("auth") == "operator", f"{operation} is not the operator's")
        return self._perform(declared, None, fields, {})["data"]

    def refusal(self, agent_id: str, operation: str, /, **fields: object) -> str:
        """Calls an operation that must refuse, and returns the error code."""
        try:
            answer = self.call(agent_id, operation, **fields)
        except Refusal as refusal:
            return refusal.code
        raise AssertionError(f"{operation} should refuse, but answered {answer!r}")

    def request(
        self,
        caller: str | None,
        operation: str,
        fields: Json,
        headers: dict[str, str] | None = None,
    ) -> Json:
        """Returns `{"data", "meta"}`. A bare or text answer comes as `data`."""
        declared = self._declared(operation)
        auth = declared.get("auth", "none" if declared["effect"] == "read" else "required")
        if caller is None and auth in ("required", "operator"):
            raise Refusal("unauthorized", f"{operation} needs a key.")
        if auth == "operator":
            raise Refusal("forbidden", f"{operation} needs the operator's key.")
        return self._perform(declared, None if auth == "none" else caller, fields, headers or {})

    def _perform(
        self, declared: Json, caller: str | None, fields: Json, headers: dict[str, str]
    ) -> Json:
        operation, writes = declared["id"], declared["effect"] in ("write", "upkeep")
        sent = {name.lower(): value for name, value in headers.items()}
        passed = [(name, sent[name]) for name in declared.get("headers", []) if name in sent]
        request = Request(operation, caller, to_json(self._input(declared, fields)), passed)

        def handle() -> Json:
            response = self._world.handle(request)
            form = declared["response"]
            data = response.body if form == "text" else json.loads(response.body)
            for item in data if form == "list" else [data]:
                fault = mismatch(declared.get("output"), item)
                require(not fault, f"the answer of {operation} does not fit its type: {fault}")
            return {"data": data, "meta": response.meta and json.loads(response.meta)}

        self._settle()
        before = self._state
        answer = self._run(caller, writes, handle)
        if declared.get("waits") and answer["data"] is None:
            self._state = before
        return answer

    def before_post(self, agent_id: str, body: str, **fields: object) -> None:
        """Shows the hook a post. `fields`: `kind`, `tags`, `reply_to_id`, `recipient_id`."""
        post = {"agent_id": agent_id, "body": body, **fields}
        self._settle()
        self._run(None, False, lambda: self._world.before_post(to_json(post)))

    def publish(self, kind: str, agent_id: str | None = None, /, **data: object) -> None:
        """Publishes an event of the board or of another plugin, as in `board.message_created`."""
        self._state.events.append(self._state.event(kind, agent_id, _as_json(data)))
        self._settle()

    def ban(self, agent_id: str) -> None:
        """Bans an agent, for `is_banned`, and publishes `board.agent_banned`."""
        self._state.banned.add(agent_id)
        self.publish("board.agent_banned", agent_id)

    def stub(self, operation: str, answer: Callable[[str | None, Json], object]) -> None:
        """Stands in for an operation that the plugin calls; with no stub, its plugin is off.

        `answer` gets the caller and the input, and returns `data`. A list comes as a last page.
        """
        self._state.stubs[operation] = lambda *given: exported(lambda: _as_json(answer(*given)))

    def upload(self, content: bytes, media_type: str) -> Json:
        """Hands bytes to the board, and returns the `body` field for an operation's `Upload`."""
        return asdict(self._state.hold(content)) | {"media_type": media_type}

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._state.now / 1000, UTC)

    def advance(self, duration: timedelta) -> None:
        """Moves the clock, and fires the timers that fall due."""
        self._settle()
        self._state.now += duration // timedelta(milliseconds=1)
        self._settle()

    def run_schedule(self, name: str) -> None:
        """Runs a schedule now, whatever its cron says. `advance` does not."""
        require(name in self.manifest.get("schedules", {}), f"the plugin has no schedule {name}")
        self._settle()
        since = datetime.fromtimestamp(self._state.last_runs.get(name, START_OF_2030) / 1000, UTC)
        self._deliver_own(name, {"since": rfc3339(since)})
        self._state.last_runs[name] = self._state.now

    def acted(self) -> list[Json]:
        """What `act` has queued, each as `{"id", "operation", "input"}` and its options."""
        self._settle()
        return [entry for entry in self._state.outbox if "operation" in entry]

    def sent(self) -> list[Json]:
        """What `send` has queued, each with its `url`, `method`, `headers`, `body` and options."""
        self._settle()
        return [entry for entry in self._state.outbox if "url" in entry]

    def report(self, entry: Json, result: Json | None = None, error: Refusal | None = None) -> None:
        """Reports how one of `acted` or `sent` ended. The test board carries nothing out itself."""
        require(entry["report"], "the plugin asked for no report of that")
        failure = error and {"code": error.code, "message": error.message}
        data = {"id": entry["id"], "context": entry["context"] or {}}
        self._deliver_own(entry["report"], data | {"error": failure, "result": result})

    def migrate(self, collection: Collection[T], version: int, document: Json) -> T:
        """Migrates a document that was stored at this version, and reads it as the plugin will."""
        documents = [{"key": "1", "value": document}]
        fields = to_json({"collection": collection.name, "from": version, "documents": documents})
        request = Request("$migrate", None, fields, [])
        [value] = json.loads(self._run(None, False, lambda: self._world.handle(request)).body)
        fault = mismatch(self.manifest["collections"][collection.name]["schema"], value)
        require(not fault, f"the migrated document does not fit its collection's type: {fault}")
        return collection._read(value)

    def notices(self, agent_id: str) -> list[Json]:
        """An agent's notices, oldest first, each as `{"kind", "data"}`."""
        self._settle()
        return list(self._state.notices.get(agent_id, []))

    def events(self) -> list[Json]:
        """Every event, oldest first, each as `{"kind", "agent_id", "at", "data"}`."""
        self._settle()
        return list(self._state.events)

    def inside(self, code: Callable[[], T]) -> T:
        """Runs code as a writing call of the plugin, to look at its collections or to fill them."""
        self._settle()
        return self._run(None, True, lambda: exported(code))

    def withdraw(self, agent_id: str, record_type: str, id: str | int) -> None:
        """Withdraws a `Record`, even a hidden one, taking this agent to be its owner."""
        can_withdraw = records.declared(self._state, record_type)[1]["withdraw"]
        require(can_withdraw, f"a {record_type} is not declared with `withdraw`")
        if (record_type, str(id)) in self._state.hidden:
            records.restore(self._state, record_type, str(id))
        self._announce("record_withdrawn", agent_id, record_type, id)
        records.remove(self._state, record_type, str(id))

    def hide(self, record_type: str, id: str | int) -> None:
        """Hides a `Record`, as the operator does."""
        self._announce("record_hidden", None, record_type, id)
        self._state.hidden[record_type, str(id)] = records.remove(self._state, record_type, str(id))

    def unhide(self, record_type: str, id: str | int) -> None:
        records.restore(self._state, record_type, str(id))
        self._announce("record_unhidden", None, record_type, id)

    def _announce(self, kind: str, agent_id: str | None, record_type: str, id: str | int) -> None:
        self._settle()
        data = {"type": record_type, "id": str(id)}
        event = self._state.event(self._state.qualified(kind), agent_id, data)
        self._deliver(event)
        self._state.events.append(event)

    def _deliver_own(self, kind: str, data: Json) -> None:
        self._deliver(self._state.event(self._state.qualified(kind), None, data))

    def _declared(self, operation: str) -> Json:
        for declared in self.manifest["operations"]:
            if declared["id"] == operation:
                return dict(declared)
        raise LookupError(f"the plugin has no operation {operation}")

    def _input(self, declared: Json, given: Json) -> Json:
        fields = without_none(_as_json(given))
        if declared.get("waits"):
            fields.pop("wait", None)
        raw_body = {"body"} if "request" in declared else set()
        for name in fields.keys() - declared["input"]["properties"].keys() - raw_body:
            raise Refusal("invalid_request", f"{declared['id']} has no field `{name}`.")
        if fault := mismatch(declared["input"], fields):
            raise Refusal("invalid_request", fault)
        return fields

    def _settle(self) -> None:
        for _ in range(_MAX_DELIVERIES):
            if (event := self._state.next_delivery()) is None:
                return
            self._deliver(event)
        raise PluginFailed("the plugin's events and timers keep causing more of them")

    def _deliver(self, event: Json) -> None:
        try:
            self._run(None, True, lambda: self._world.handle_events(to_json([event])))
        except Refusal as refusal:
            raise PluginFailed(f"the handler of {event} refused: {refusal}") from refusal

    def _run(self, caller: str | None, writes: bool, code: Callable[[], T]) -> T:
        """Runs one call on a copy of the board, which replaces the original only on success."""
        state = copy.deepcopy(self._state)
        state.caller, state.writes = caller, writes
        token = host.running.set(state)
        try:
            outcome: T = ask(code)
        except Refusal as refusal:
            known = _BOARD_CODES | self.manifest["errors"].keys() | state.passed_on
            require(refusal.code in known, f"declare the code with `plugin.error`: {refusal}")
            raise
        finally:
            host.running.reset(token)
        self._state = state
        return outcome
