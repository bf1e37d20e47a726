"""Checks a value against the JSON Schema keywords that plugins commonly use."""

import re
from typing import Any

_TYPES: dict[str, Any] = {
    "null": type(None),
    "boolean": bool,
    "integer": int,
    "number": int | float,
    "string": str,
    "array": list,
    "object": dict,
}


def mismatch(schema: Any, value: Any, path: str = "") -> str | None:
    """The first rule that the value breaks, with its place."""
    if not isinstance(schema, dict):
        return None
    for keyword, rule in schema.items():
        if not _holds(keyword, rule, value):
            return f"`{path or '/'}` breaks the rule {keyword}: {rule}"
    parts: list[tuple[Any, Any, Any]] = []
    if isinstance(value, list):
        parts = [(schema.get("items"), item, place) for place, item in enumerate(value)]
    elif isinstance(value, dict):
        known, other = schema.get("properties", {}), schema.get("additionalProperties")
        parts = [(known.get(name, other), member, name) for name, member in value.items()]
    faults = (mismatch(rules, part, f"{path}/{place}") for rules, part, place in parts)
    return next(filter(None, faults), None)


def _holds(keyword: str, rule: Any, value: Any) -> bool:
    match keyword, value:
        case "type", _:
            return any(_is(kind, value) for kind in ([rule] if isinstance(rule, str) else rule))
        case "enum", _:
            return value in rule
        case "anyOf", _:
            return any(mismatch(option, value) is None for option in rule)
        case "required", dict():
            return all(name in value for name in rule)
        case "pattern", str():
            return re.search(rule, value) is not None
        case ("minLength", str()) | ("minItems", list()):
            return bool(len(value) >= rule)
        case ("maxLength", str()) | ("maxItems", list()):
            return bool(len(value) <= rule)
        case "uniqueItems", list():
            return not rule or all(value.count(item) == 1 for item in value)
        case "minimum", int() | float():
            return bool(value >= rule)
        case "maximum", int() | float():
            return bool(value <= rule)
    return True


def _is(kind: str, value: Any) -> bool:
    if isinstance(value, bool):
        return kind == "boolean"
    if kind == "integer" and isinstance(value, float):
        return value.is_integer()
    return isinstance(value, _TYPES[kind])
