"""JSON Schemas from type hints, and values from JSON and back."""

import dataclasses
import inspect
import json
import typing
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

from .refusal import Refusal

Json = dict[str, Any]

_MAX_SAFE_INTEGER = 2**53 - 1  # Larger integers lose digits in JavaScript.


class Field:
    """A description and JSON Schema keywords: `Annotated[str, Field("A title.", maxLength=80)]`."""

    def __init__(self, description: str | None = None, **keywords: object) -> None:
        self.keywords = without_none({"description": description}) | keywords


@dataclass
class Shape:
    """What a hint stands for. It is worked out at build time, so that calls reflect on nothing."""

    input: Json
    output: Json
    read: Callable[[Any], Any] = lambda value: value


def shape_of(hint: Any, outer: tuple[type, ...] = ()) -> Shape:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        inner = shape_of(arguments[0], outer)
        rules = {k: v for m in arguments if isinstance(m, Field) for k, v in m.keywords.items()}
        return Shape(inner.input | rules, inner.output | rules, inner.read)
    if origin in (typing.Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
        some = shape_of(next(option for option in arguments if option is not NoneType), outer)
        # The board drops nulls from an input, so there an optional field is merely not required.
        nullable = {"anyOf": [some.output, {"type": "null"}]}
        return Shape(some.input, nullable, lambda v: None if v is None else some.read(v))
    if origin is list:
        item = shape_of(arguments[0], outer)
        return _holding("array", "items", item, lambda items: [item.read(v) for v in items])
    if origin is dict and arguments[0] is str:
        item = shape_of(arguments[1], outer)
        return _holding(
            "object", "additionalProperties", item, lambda d: {k: item.read(d[k]) for k in d}
        )
    if origin is Literal:
        return _choice(arguments, lambda value: value)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return _choice([member.value for member in hint], hint)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint not in outer:
        members = Members(parameters_of(hint), (*outer, hint))
        return Shape(members.input, members.output, lambda value: hint(**members.read(value)))
    if hint in _SCALARS:
        return _SCALARS[hint]
    raise TypeError(
        f"{hint} has no JSON Schema. Use str, int, float, bool, datetime, Literal, Enum, Any, "
        "X | None, list[X], dict[str, X] or a dataclass that does not contain itself."
    )


def _holding(kind: str, keyword: str, item: Shape, read: Callable[[Any], Any]) -> Shape:
    return Shape({"type": kind, keyword: item.input}, {"type": kind, keyword: item.output}, read)


def _choice(values: Sequence[object], read: Callable[[Any], Any]) -> Shape:
    schema = shape_of(type(values[0])).output | {"enum": list(values)}
    return Shape(schema, schema, read)


def _read_time(text: str) -> datetime:
    try:
        if (time := datetime.fromisoformat(text.upper())).tzinfo:
            return time.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise Refusal("invalid_request", "Write each time like 2030-01-31T09:00:00Z.")


_TIME = {"type": "string", "format": "date-time"}
_SAFE_INTEGER = {"type": "integer", "minimum": -_MAX_SAFE_INTEGER, "maximum": _MAX_SAFE_INTEGER}
_SCALARS: dict[Any, Shape] = {
    Any: Shape({}, {}),
    NoneType: Shape({"type": "null"}, {"type": "null"}),
    str: Shape({"type": "string"}, {"type": "string"}),
    bool: Shape({"type": "boolean"}, {"type": "boolean"}),
    float: Shape({"type": "number"}, {"type": "number"}),
    int: Shape(_SAFE_INTEGER, {"type": "integer"}, int),  # JSON Schema counts 1.0 as an integer.
    datetime: Shape(_TIME, _TIME, _read_time),
}


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those of a function or of a dataclass's constructor, with their hints resolved."""
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = inspect.signature(function).parameters
    for name in parameters.keys() - hints.keys():
        raise TypeError(f"Give `{name}` in {function.__name__} a type hint.")
    return [parameter.replace(annotation=hints[name]) for name, parameter in parameters.items()]


def stored_schema_of(document: Any) -> Json:
    """A stored document may lack the fields that have a default."""
    shape = shape_of(document)
    return shape.output | {"required": shape.input.get("required", [])}


def defaults_of(document: Any) -> Json:
    """What a dataclass's fields are when a stored document lacks them."""
    if not dataclasses.is_dataclass(document):
        return {}
    defaults: Json = {}
    for member in dataclasses.fields(document):
        if member.default is not dataclasses.MISSING:
            defaults[member.name] = member.default
        elif member.default_factory is list:
            defaults[member.name] = []
    return without_none(defaults)


class Members:
    """Parameters as the fields of one JSON object."""

    def __init__(self, parameters: list[inspect.Parameter], outer: tuple[type, ...] = ()) -> None:
        self._shapes = shapes = {p.name: shape_of(p.annotation, outer) for p in parameters}
        without_default = [p.name for p in parameters if p.default is p.empty]
        self._nulls = {name: None for name in without_default if "anyOf" in shapes[name].output}
        defaults = {
            p.name: {"default": p.default}
            for p in parameters
            if isinstance(p.default, str | int | float | list | Enum)
        }
        self.input: Json = {
            "type": "object",
            "properties": {name: shapes[name].input | defaults.get(name, {}) for name in shapes},
            "required": [name for name in without_default if name not in self._nulls],
        }
        properties = {name: shape.output for name, shape in shapes.items()}
        self.output: Json = {"type": "object", "properties": properties, "required": list(shapes)}

    def read(self, sent: Json) -> Json:
        known = {name: s.read(sent[name]) for name, s in self._shapes.items() if name in sent}
        return self._nulls | known


def rfc3339(time: datetime) -> str:
    """A time as it stands in JSON: in UTC and with a fixed width, so that an index orders it."""
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _plain(value: object) -> object:
    if isinstance(value, datetime) and value.tzinfo:
        return rfc3339(value)
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {member.name: getattr(value, member.name) for member in dataclasses.fields(value)}
    raise TypeError(f"This {type(value).__name__} cannot be JSON. A datetime needs its `tzinfo`.")


to_json = json.JSONEncoder(
    default=_plain, ensure_ascii=False, allow_nan=False, separators=(",", ":")
).encode


def without_none(members: Json) -> Json:
    return {name: value for name, value in members.items() if value is not None}


Secret = Annotated[str, Field(writeOnly=True)]
"""A setting that the board masks wherever it prints it. The plugin gets the real text."""
