"""What an operation's function can take and return, and what its signature declares."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from types import NoneType
from typing import Annotated, Any, Generic, NewType, TypeVar

from .bindings import host, types
from .refusal import ask
from .shape import Field, Json, Members, Shape, parameters_of, shape_of, to_json

T = TypeVar("T")


# What an operation can take. Any other parameter is a field of its input.

Id = Annotated[int, Field("Its id.", minimum=1)]
Caller = NewType("Caller", str)
"""The calling agent's id. Taking it makes the operation need a key; `Caller | None` does not."""
Headers = NewType("Headers", dict[str, str])
"""Those of the operation's `headers` that were sent, by lowercase name."""
Meta = NewType("Meta", Json)
"""Whatever the operation puts in it joins the answer's `meta`."""
TextBody = NewType("TextBody", str)
"""The request body as unread text. Other fields then come from the query."""


@dataclass
class Blob:
    """Bytes that the board keeps for as long as some document's `blob_field` holds this."""

    sha256: str
    size: int

    @staticmethod
    def create(content: bytes) -> "Blob":
        created = host.create_blob(content)
        return Blob(created.sha256, created.size)

    def read(self, offset: int, length: int) -> bytes:
        return bytes(ask(host.read_blob, self.sha256, offset, length))


@dataclass
class Upload(Blob):
    """A request body of any bytes, which the board holds. Other fields then come from the query."""

    media_type: str


@dataclass
class Paging:
    """The `limit` and `cursor` fields of a list, for `Query.page`."""

    limit: Annotated[int, Field("The most items to return.", minimum=1, maximum=100)] = 30
    cursor: Annotated[str | None, Field("The `meta.next_cursor` of the page before.")] = None


@dataclass
class FeedPaging(Paging):
    """`Paging` with a checkpoint, for `Query.feed`."""

    after_id: Annotated[
        int | None,
        Field("Read forward from this id: 0, and then each `meta.next_after_id`.", minimum=0),
    ] = None


@dataclass
class Call:
    caller: str | None
    fields: Json
    headers: dict[str, str]
    meta: Json = field(default_factory=dict)


def _from_all_fields(shape: Shape) -> Callable[[Call], object]:
    return lambda call: shape.read(call.fields)


_SPECIAL_PARAMETERS: dict[Any, tuple[Json, Callable[[Call], object]]] = {
    Caller: ({"auth": "required"}, lambda call: call.caller),
    Caller | None: ({"auth": "optional"}, lambda call: call.caller),
    Headers: ({}, lambda call: call.headers),
    Meta: ({}, lambda call: call.meta),
    TextBody: ({"request": "text"}, lambda call: call.fields["body"]),
    Upload: ({"request": "blob"}, lambda call: Upload(**call.fields["body"])),
}


# What an operation can return. Any other value is sent as `{"data": …}`.


@dataclass
class Page(Generic[T]):
    """One page of a list. `dataclasses.replace(page, items=…)` converts its items."""

    items: list[T]
    meta: Json = field(default_factory=lambda: {"has_more": False, "next_cursor": None})


@dataclass
class Bare(Generic[T]):
    """A JSON document with a format of its own, sent without the envelope."""

    document: T


@dataclass
class Download:
    """A blob that one of the plugin's documents holds, sent as a file."""

    sha256: str
    media_type: str
    filename: str


Text = NewType("Text", str)
"""Text that is sent byte for byte, as the operation's `media_type`."""


def _declare_answer(hint: Any) -> Json:
    if hint in (Text, Download):
        return {"response": "text" if hint is Text else "blob"}
    if response := {Page: "list", Bare: "json"}.get(typing.get_origin(hint) or NoneType):
        return {"response": response, "output": shape_of(typing.get_args(hint)[0]).output}
    return {"response": "data", "output": shape_of(hint).output}


class Operation:
    """A function, with what its signature declares."""

    def __init__(self, function: Callable[..., Any]) -> None:
        returned = typing.get_type_hints(function, include_extras=True).get("return", Any)
        summary, _, description = (inspect.getdoc(function) or "").partition("\n\n")
        if not summary or inspect.iscoroutinefunction(function):
            raise TypeError(f"Make {function.__name__} a plain `def` with a docstring for agents.")
        self.entry = _declare_answer(returned) | {
            "id": function.__name__,
            "summary": summary.replace("\n", " "),
            "description": description or None,
        }
        self._function = function
        self._special: dict[str, Callable[[Call], object]] = {}
        plain, spread = [], []
        for parameter in parameters_of(function):
            hint = parameter.annotation
            if hint in _SPECIAL_PARAMETERS:
                declared, self._special[parameter.name] = _SPECIAL_PARAMETERS[hint]
                self.entry |= declared
            elif hint in (Paging, FeedPaging):
                spread = parameters_of(hint)
                self._special[parameter.name] = _from_all_fields(shape_of(hint))
            else:
                plain.append(parameter)
        self._fields = Members(plain)
        self.entry["input"] = Members(plain + spread).input

    def run(self, call: Call) -> Any:
        special = {name: extract(call) for name, extract in self._special.items()}
        answer = self._function(**self._fields.read(call.fields), **special)
        if isinstance(answer, Page):
            call.meta = answer.meta | call.meta
            answer = answer.items
        elif isinstance(answer, Bare):
            answer = answer.document
        body = answer if self.entry["response"] == "text" else to_json(answer)
        return types.Response(body, to_json(call.meta) if call.meta else None)
