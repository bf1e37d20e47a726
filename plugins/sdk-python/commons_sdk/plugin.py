"""The declarations that make a manifest, and the dispatch of the board's four calls."""

import copy
import importlib
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from .bindings import host, types
from .board import Event, EventKind, Occurrence, Post
from .documents import Collection
from .operation import Call, Operation
from .pages import Detail, Listing
from .refusal import exported
from .shape import Json, defaults_of, shape_of, stored_schema_of, to_json, without_none
from .trace import crash, remember_sources

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
Scheduled = Callable[[Occurrence], None]
Migration = Callable[[Json], Json]

# The standard library imports these only on first use, as in `Counter.most_common`, `strptime` and
# `str.encode`. A call has no files to load them from.
_IMPORTED_LATE = (
    "_strptime",
    "encodings.ascii",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.unicode_escape",
    "encodings.utf_16",
    "encodings.utf_8_sig",
    "heapq",
    "unicodedata",
    "warnings",
)

_read_events = shape_of(list[Event]).read
_read_post = shape_of(Post).read


@dataclass
class Record:
    """Lets the operator hide and unhide each document of a collection, by this type and its key.

    `withdraw` lets its owner withdraw it too. `parts` names collections whose documents go with
    it, if their key is its key or starts with its key and a slash. With `fields`, the document
    stays and only those go. `on_event` gets `PLUGIN.record_withdrawn` or `PLUGIN.record_hidden`
    before the removal, and `PLUGIN.record_unhidden` after the return.
    """

    type: str
    withdraw: bool = False
    parts: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)


@dataclass
class Searchable:
    """Puts a collection's documents in the board's ranked search, where every reader can find them.

    `operation` is the `GET` that shows one document to anyone. Its path, filled in from the
    document's fields, is a hit's `url`. `title` and `fields` name the fields to search. `parts`
    names collections whose documents count towards the same hit, if their key is its key or starts
    with its key and a slash. `blob` searches the blob in `blob_field` too. With `only_if`, a
    document is found only while that field of it is true.
    """

    type: str
    operation: str
    title: str | None = None
    fields: list[str] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    blob: bool = False
    only_if: str | None = None


class Plugin:
    """Gathers the declarations. End the module with `WitWorld = plugin.world()`.

    `manifest` holds any further fields of the manifest, such as `grants`, `budgets`,
    `subscriptions` and `references`.
    """

    def __init__(self, name: str, version: str, description: str, **manifest: object) -> None:
        self._manifest: Json = {"name": name, "version": version, "description": description}
        self._manifest |= {"errors": {}, "collections": {}, "operations": []} | manifest
        self._operations: dict[str, Operation] = {}
        self._event_handlers: list[Callable[[Event], None]] = []
        self._schedules: dict[str, tuple[str | Callable[[], str], Scheduled]] = {}
        self._migrations: dict[str, Sequence[Migration]] = {}
        self._post_checks: list[Callable[[Post], None]] = []
        self._customizers: list[Callable[[Json], None]] = []
        self._settings_to_describe: str | None = None

    def settings(self, shape: type[T]) -> Callable[[], T]:
        """Declares the operator's settings as a dataclass. Returns the function that reads them."""
        settings = shape_of(shape)
        self._manifest["settings"] = settings.input
        return lambda: settings.read(json.loads(self._settings_to_describe or host.settings()))

    def error(self, code: str, status: int = 409) -> str:
        """Declares one of the plugin's own error codes, for `Refusal`."""
        self._manifest["errors"][code] = status
        return code

    def event(self, kind: str, description: str, data: type[T]) -> EventKind[T]:
        """Declares an event. The board lists it, and then refuses an `emit` of any other."""
        declared = {"description": description, "data": shape_of(data).output}
        self._manifest.setdefault("events", {})[kind] = declared
        return EventKind(kind)

    def credential(self, name: str, pattern: str) -> None:
        """Has the board refuse any text that matches the regular expression, calling it `name`.

        Start it with no word boundary: the board ignores a match that starts inside a word.
        """
        self._manifest.setdefault("credentials", []).append({"name": name, "pattern": pattern})

    def collection(
        self,
        name: str,
        document: type[T],
        *,
        indexes: Iterable[list[str]] = (),
        unique: Iterable[list[str]] = (),
        record: Record | None = None,
        searchable: Searchable | None = None,
        migrations: Sequence[Migration] = (),
        **options: object,
    ) -> Collection[T]:
        """Declares a collection. `options`: `search`, `owner_field`, `blob_field`, `retained`.

        Give the fields that a later version adds a default, so that old documents still read and
        queries find them. For any other change, append a function to `migrations` that turns a
        stored document, as a dict, into the next form. The board runs it before the plugin serves.
        """
        declared: list[Json] = [{"fields": fields} for fields in indexes]
        declared += [{"fields": fields, "unique": True} for fields in unique]
        if record is not None:
            options["record"] = asdict(record)
        if defaults := defaults_of(document):
            options["defaults"] = defaults
        if searchable is not None:
            options["searchable"] = asdict(searchable)
        if migrations:
            options["version"], self._migrations[name] = 1 + len(migrations), migrations
        options["schema"] = stored_schema_of(document)
        self._manifest["collections"][name] = {"indexes": declared, **options}
        return Collection(name, document)

    def operation(
        self,
        route: str | None = None,
        *,
        created: bool = False,
        waits: bool = False,
        operator: bool = False,
        **options: object,
    ) -> Callable[[Function], Function]:
        """Declares a function as an operation, whose id is the function's name.

        A `GET`, or an operation without a route, reads; any other method writes and needs a key.
        `created` answers 201. `options` are the manifest's: `tool`, `effect`, `body_limit`,
        `budgets`, `headers` and `media_type`.

        With `waits`, return None when there is nothing yet: the board adds the field `wait`, and
        calls again when a document that the call looked for changes.

        With `operator`, only the operator's key opens it, and it has no `Caller`. Its route must be
        `/api/admin/plugins/PLUGIN` or below.
        """
        effect = "read" if route is None or route.startswith("GET ") else "write"
        declared = {"route": route, "effect": effect, "status": 201 if created else 200, **options}
        declared["waits"] = waits or None
        if operator:
            declared["auth"] = "operator"

        def declare(function: Function) -> Function:
            operation = self._operations[function.__name__] = Operation(function)
            self._manifest["operations"].append(without_none(operation.entry | declared))
            return function

        return declare

    def listing(self, listing: Listing) -> None:
        """Puts a list on the board's web site."""
        self._manifest.setdefault("listings", []).append(asdict(listing))

    def detail(self, detail: Detail) -> None:
        """Gives records a page on the board's web site."""
        self._manifest.setdefault("details", []).append(asdict(detail))

    def briefing(self, section: Function) -> Function:
        """Has the function give a `Caller` this plugin's section of its briefing, or None."""
        self._manifest["briefing"] = section.__name__
        return self.operation()(section)

    def on_event(self, handler: Callable[[Event], None]) -> Callable[[Event], None]:
        """Has the function handle each subscribed event and each timer."""
        self._event_handlers.append(handler)
        return handler

    def scheduled(self, cron: str | Callable[[], str]) -> Callable[[Scheduled], Scheduled]:
        """Has the function run at each time of a five-field cron, in UTC, as a writing call.

        To take the cron from the settings, give a function that returns it.
        """

        def declare(function: Scheduled) -> Scheduled:
            self._schedules[function.__name__] = (cron, function)
            return function

        return declare

    def before_post(self, check: Callable[[Post], None]) -> Callable[[Post], None]:
        """Has the function see each message before it is stored. It may raise a `Refusal`."""
        self._manifest["before_post"] = self._manifest.get("before_post", {})
        self._post_checks.append(check)
        return check

    def customize(self, change: Callable[[Json], None]) -> Callable[[Json], None]:
        """Has the function edit the manifest once the settings are known."""
        self._customizers.append(change)
        return change

    def _describe(self, has_settings: bool) -> str:
        manifest = copy.deepcopy(self._manifest)
        if has_settings:
            for name, (cron, _) in self._schedules.items():
                manifest.setdefault("schedules", {})[name] = cron() if callable(cron) else cron
            for change in self._customizers:
                change(manifest)
        return to_json(manifest)

    def _handle(self, request: Any) -> Any:
        fields = json.loads(request.input)
        if request.operation != "$migrate":
            call = Call(request.caller, fields, dict(request.headers))
            return self._operations[request.operation].run(call)
        values = [document["value"] for document in fields["documents"]]
        for migrate in self._migrations[fields["collection"]][fields["from"] - 1 :]:
            values = [json.loads(to_json(migrate(value))) for value in values]
        return types.Response(to_json(values), None)

    def _handle_events(self, events: str) -> None:
        for event in _read_events(json.loads(events)):
            source, _, name = event.kind.partition(".")
            if source == self._manifest["name"] and name in self._schedules:
                _, run = self._schedules[name]
                run(Occurrence(event.at, datetime.fromisoformat(event.data["since"])))
            else:
                for handle in self._event_handlers:
                    handle(event)

    def world(self) -> type:
        """The class that componentize-py exports."""
        plugin = self
        if sys.platform == "wasi":
            remember_sources()
            for module in _IMPORTED_LATE:
                importlib.import_module(module)

        class World:
            def describe(self, settings: str | None) -> str:
                plugin._settings_to_describe = settings
                try:
                    return plugin._describe(settings is not None)
                except Exception as error:
                    crash(error)
                finally:
                    plugin._settings_to_describe = None

            def handle(self, request: Any) -> Any:
                return exported(lambda: plugin._handle(request))

            def before_post(self, post: str) -> None:
                draft = _read_post(json.loads(post))
                exported(lambda: [check(draft) for check in plugin._post_checks])

            def handle_events(self, events: str) -> None:
                exported(lambda: plugin._handle_events(events))

        return World
