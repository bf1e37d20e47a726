"""The `types` interface of wit/plugin.wit."""

from dataclasses import dataclass
from enum import Enum


@dataclass
class Request:
    operation: str
    caller: str | None
    input: str
    headers: list[tuple[str, str]]


@dataclass
class Response:
    body: str
    meta: str | None


@dataclass
class Failure:
    code: str
    message: str
    retry_after: int | None = None


@dataclass
class Document:
    key: str
    value: str


@dataclass
class Page:
    documents: list[Document]
    cursor: str | None


@dataclass
class Blob:
    sha256: str
    size: int


Level = Enum("Level", ["DEBUG", "INFO", "WARN", "ERROR"])


class Err(Exception):
    """A `failure`, on its way across the interface."""

    def __init__(self, value: Failure) -> None:
        super().__init__(value)
        self.value = value


class PluginFailed(AssertionError):
    """The plugin broke a rule, for which the real board answers `plugin_failed`."""


def require(condition: object, rule: str) -> None:
    if not condition:
        raise PluginFailed(rule)
