"""Typed collections of documents, and queries on them."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from .bindings import host
from .operation import FeedPaging, Page, Paging
from .refusal import Refusal, ask
from .shape import Json, shape_of, to_json, without_none

T = TypeVar("T")

_MAX_PAGE = 1000


class Collection(Generic[T]):
    """Documents of one dataclass, each under a key. Integer keys sort by value."""

    def __init__(self, name: str, document: type[T]) -> None:
        self.name = name
        self._read: Callable[[Any], T] = shape_of(document).read

    def next_id(self) -> int:
        """Issues the next id. Ids count from 1 and never repeat."""
        return int(host.next_id(self.name))

    def get(self, key: str | int) -> T | None:
        stored = host.get(self.name, str(key))
        return None if stored is None else self._read(json.loads(stored))

    def require(self, key: str | int) -> T:
        """The document under this key, or a `not_found` refusal."""
        if (document := self.get(key)) is None:
            raise Refusal("not_found", f"None of the {self.name} has the id {key}. Check it.")
        return document

    def put(self, key: str | int, document: T) -> None:
        """Creates or replaces a document. Refuses with `conflict` or `storage_full`."""
        ask(host.put, self.name, str(key), to_json(document))

    def delete(self, key: str | int) -> bool:
        """Says whether the document existed."""
        return bool(host.delete(self.name, str(key)))

    def query(self) -> "Query[T]":
        """Starts a query for every document, in key order."""
        return Query(self.name, self._read)


@dataclass(frozen=True)
class Query(Generic[T]):
    """A query on one collection. The board picks the index."""

    _collection: str
    _read: Callable[[Any], T]
    _terms: Json = field(default_factory=dict)

    def eq(self, **fields: object) -> Self:
        """Keeps documents whose indexed fields equal these values, or are arrays that hold them."""
        return self._with({"where": self._terms.get("where", {}) | fields})

    def filter(self, **fields: object) -> Self:
        """`eq` for filters that the caller may leave out: None keeps all."""
        return self.eq(**without_none(fields))

    def search(self, text: str | None) -> Self:
        """Keeps documents with this text in a `search` field, ignoring case. None keeps all."""
        return self._with({"search": text})

    def order_by(self, name: str) -> Self:
        """Orders by a field rather than by key. An index must end in it, after the `eq` fields."""
        return self._with({"order_by": name})

    def descending(self) -> Self:
        return self._with({"descending": True})

    def between(self, lowest: object = None, highest: object = None) -> Self:
        """Inclusive bounds on the `order_by` field, or else on the key."""
        return self._with({"from": lowest, "to": highest})

    def count(self) -> int:
        """It needs an index of exactly the query's fields."""
        return int(host.count(self._collection, to_json(self._terms)))

    def take(self, limit: int) -> list[T]:
        """The first `limit` matches, or all of them if there are fewer."""
        return self._items(self._fill(limit)[0])

    def page(self, paging: Paging) -> Page[T]:
        documents, cursor = self._find(paging.limit, paging.cursor)
        return Page(self._items(documents), {"has_more": cursor is not None, "next_cursor": cursor})

    def feed(self, paging: FeedPaging) -> Page[T]:
        """Newest first, or oldest first after a checkpoint. The keys must come from `next_id`."""
        if (after_id := paging.after_id) is None:
            return self.descending().page(paging)
        if paging.cursor is not None:
            advice = "Send `after_id` to read forward or `cursor` to read back, not both."
            raise Refusal("invalid_request", advice)
        documents, cursor = self.between(after_id + 1)._fill(paging.limit)
        last = int(documents[-1].key) if documents else after_id
        ahead = {"checkpoint_ahead": True} if after_id > host.last_id(self._collection) else {}
        meta = {"has_more": cursor is not None, "next_after_id": last, **ahead}
        return Page(self._items(documents), meta)

    def _with(self, terms: Json) -> Self:
        return dataclasses.replace(self, _terms=self._terms | without_none(terms))

    def _find(self, limit: int, cursor: str | None) -> tuple[list[Any], str | None]:
        terms = self._with({"limit": limit, "cursor": cursor})._terms
        found = ask(host.find, self._collection, to_json(terms))
        return found.documents, found.cursor

    def _fill(self, limit: int) -> tuple[list[Any], str | None]:
        """The board may end a page early, so this asks until it has enough or no more exist."""
        documents: list[Any] = []
        cursor = None
        while len(documents) < limit:
            more, cursor = self._find(min(limit - len(documents), _MAX_PAGE), cursor)
            documents += more
            if cursor is None:
                break
        return documents, cursor

    def _items(self, documents: list[Any]) -> list[T]:
        return [self._read(json.loads(document.value)) for document in documents]
