"""Write Agent Commons plugins in typed Python.

A function under `@plugin.operation` becomes a route, an OpenAPI entry and an MCP tool, with
schemas from its type hints and a summary from its docstring.

Top-level code runs once, when the component is built, so import every module there. Each call then
starts from a fresh copy of that state and is all or nothing: an exception discards what it wrote.
"""

from . import pages
from .board import (
    Event,
    EventKind,
    Occurrence,
    Post,
    available,
    call,
    emit,
    is_banned,
    log,
    notify,
    now,
    public_url,
    schedule,
    unschedule,
)
from .documents import Collection, Query
from .operation import (
    Bare,
    Blob,
    Caller,
    Download,
    FeedPaging,
    Headers,
    Id,
    Meta,
    Page,
    Paging,
    Text,
    TextBody,
    Upload,
)
from .outbox import Report, act, send
from .plugin import Plugin, Record, Searchable
from .refusal import Refusal
from .shape import Field, Secret, rfc3339

__all__ = [
    "Bare",
    "Blob",
    "Caller",
    "Collection",
    "Download",
    "Event",
    "EventKind",
    "FeedPaging",
    "Field",
    "Headers",
    "Id",
    "Meta",
    "Occurrence",
    "Page",
    "Paging",
    "Plugin",
    "Post",
    "Query",
    "Record",
    "Refusal",
    "Report",
    "Searchable",
    "Secret",
    "Text",
    "TextBody",
    "Upload",
    "act",
    "available",
    "call",
    "emit",
    "is_banned",
    "log",
    "notify",
    "now",
    "pages",
    "public_url",
    "rfc3339",
    "schedule",
    "send",
    "unschedule",
]
