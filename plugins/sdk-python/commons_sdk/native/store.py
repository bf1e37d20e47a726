"""One collection of the test board. It scans, but accepts only queries that the indexes allow.

It and the real board both run the Rust SDK's `tests/storage_cases.json`.
"""

import json
import math
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from .schema import mismatch
from .types import Document, Err, Failure, Page, require

Json = dict[str, Any]
Rank = tuple[int, Any]
"""A value in the board's order: null, booleans, numbers, strings."""

_NULL: Rank = (0, 0)
_MAX_INDEX_ENTRIES = 64
_MAX_BYTES = 1 << 20


@dataclass
class Documents:
    rules: Json
    stored: dict[str, str] = field(default_factory=dict)
    last_id: int = 0

    def put(self, key: str, text: str) -> None:
        is_key = 1 <= len(key.encode()) <= 256 and not re.search(r"[\x00-\x1f\x7f-\x9f]", key)
        require(is_key, f"a key has 1 to 256 bytes and no control character: {key!r}")
        require(text.startswith("{"), f"a document is an object, not {text}")
        require(len(text.encode()) <= _MAX_BYTES, "a document is at most 1 MiB")
        fault = mismatch(self.rules.get("schema"), json.loads(text))
        require(not fault, f"the document {key!r} does not fit its collection's type: {fault}")
        value = self._as_indexed(text)
        for index in self.rules.get("indexes", []):
            entries = {name: _entries(value.get(name)) for name in index["fields"]}
            count = math.prod(map(len, entries.values()))
            require(count <= _MAX_INDEX_ENTRIES, f"over 64 entries in the index on {[*entries]}")
            if not index.get("unique") or any(_NULL in ranks for ranks in entries.values()):
                continue
            for other in (self._as_indexed(it) for at, it in self.stored.items() if at != key):
                if all(ranks & _entries(other.get(name)) for name, ranks in entries.items()):
                    raise Err(Failure("conflict", f"Another document has the same {[*entries]}."))
        self.stored[key] = text

    def find(self, query: Json) -> Page:
        limit, descending = query.get("limit", 30), query.get("descending", False)
        require(1 <= limit <= 1000, f"a query's limit is 1 to 1000, not {limit}")
        matches = sorted(self._matches(query), reverse=descending)
        if (cursor := query.get("cursor")) is not None:
            try:
                last = tuple(map(tuple, json.loads(bytes.fromhex(cursor))))
                matches = [m for m in matches if (m[0] < last if descending else m[0] > last)]
            except (ValueError, TypeError):
                raise Err(Failure("invalid_request", "`cursor` is not from this list.")) from None
        documents: list[Document] = []
        size = 0
        for _, key in matches:
            if len(documents) == limit or size >= _MAX_BYTES:
                return Page(documents, json.dumps(matches[len(documents) - 1][0]).encode().hex())
            documents.append(Document(key, self.stored[key]))
            size += len(self.stored[key].encode())
        return Page(documents, None)

    def count(self, query: Json) -> int:
        fields, order = set(query.get("where", {})), _order_of(query)
        is_exact = any(
            index[len(fields) :] == order and set(index[: len(fields)]) == fields
            for index in [*self._indexes(), []]
        )
        rule = f"`count` needs an index of exactly {sorted(fields) + order}, and no search"
        require(is_exact and query.get("search") is None, rule)
        return len(self._matches(query))

    def _indexes(self) -> list[list[str]]:
        return [index["fields"] for index in self.rules.get("indexes", [])]

    def _as_indexed(self, text: str) -> Json:
        return {**self.rules.get("defaults", {}), **json.loads(text)}

    def _check_indexes(self, query: Json) -> None:
        where, indexes = query.get("where", {}), self._indexes()
        for name in where:
            require(any(name in index for index in indexes), f"no index holds `{name}`")
        for name in _order_of(query):
            orders = any(index[-1] == name and set(index[:-1]) <= set(where) for index in indexes)
            require(orders, f"no index has only this query's `eq` fields and then `{name}`")
        can_search = self.rules.get("search") or query.get("search") is None
        require(can_search, "the collection has no `search` field")

    def _matches(self, query: Json) -> list[tuple[tuple[Rank, Rank], str]]:
        """Each match's position and key. Ordered by an array, one comes once for each item."""
        self._check_indexes(query)
        order_by, search = query.get("order_by"), _fold(query.get("search") or "")
        where = {name: _comparable(value) for name, value in query.get("where", {}).items()}

        def bound(value: Any) -> Rank | None:
            if isinstance(value, str) and not order_by:
                return _rank_of_key(value)
            return None if value is None else _comparable(value)

        lowest, highest = bound(query.get("from")), bound(query.get("to"))
        matches = []
        for key, text in self.stored.items():
            value = self._as_indexed(text)
            texts = [value.get(name) for name in self.rules.get("search", [])]
            if search and not any(isinstance(it, str) and search in _fold(it) for it in texts):
                continue
            if all(wanted in _entries(value.get(name)) for name, wanted in where.items()):
                for rank in _entries(value.get(order_by)) if order_by else [_rank_of_key(key)]:
                    if (lowest or rank) <= rank <= (highest or rank):
                        matches.append(((rank, _rank_of_key(key)), key))
        return matches


def _order_of(query: Json) -> list[str]:
    return [query["order_by"]] if query.get("order_by") else []


def _rank(value: Any) -> Rank:
    """Objects and arrays have no order, and count as null."""
    kinds = [(1, bool), (2, int), (2, float), (3, str)]
    return next(((place, value) for place, kind in kinds if isinstance(value, kind)), _NULL)


def _rank_of_key(key: str) -> Rank:
    return _rank(int(key) if re.fullmatch("0|[1-9][0-9]*", key) and int(key) < 2**64 else key)


def _comparable(value: Any) -> Rank:
    require(not isinstance(value, list | dict), f"a query cannot compare {value}")
    return _rank(value)


def _entries(value: Any) -> set[Rank]:
    """The values under which a field is indexed."""
    return set(map(_rank, value if isinstance(value, list) else [value]))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
