"""Removing and restoring the documents of a record, as the board does."""

import json

from .state import State
from .store import Json
from .types import require


def declared(state: State, record_type: str) -> tuple[str, Json]:
    """The collection that has this type of record, and its `record` entry."""
    for name, rules in state.manifest["collections"].items():
        if rules.get("record", {}).get("type") == record_type:
            return name, rules["record"]
    raise LookupError(f"no collection has a {record_type}")


def remove(state: State, record_type: str, id: str) -> list[tuple[str, str, str]]:
    home, record = declared(state, record_type)
    stored = state.documents(home).stored
    require(id in stored, f"there is no {record_type} {id}")
    removed = [(home, id, stored.pop(id))]
    if record["fields"]:
        kept = {k: v for k, v in json.loads(removed[0][2]).items() if k not in record["fields"]}
        stored[id] = json.dumps(kept | {"removed": True})
    for collection in record["parts"]:
        parts = state.documents(collection).stored
        keys = [key for key in parts if key == id or key.startswith(f"{id}/")]
        removed += [(collection, key, parts.pop(key)) for key in keys]
    return removed


def restore(state: State, record_type: str, id: str) -> None:
    home, record = declared(state, record_type)
    for collection, key, text in state.hidden.pop((record_type, id)):
        documents = state.documents(collection)
        if collection == home and key in documents.stored:
            kept = {k: v for k, v in json.loads(documents.stored[key]).items() if k != "removed"}
            hidden = {k: v for k, v in json.loads(text).items() if k in record["fields"]}
            text = json.dumps(kept | hidden)
        documents.put(key, text)
