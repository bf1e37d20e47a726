"""What the board does for a plugin once its call has committed: calls in its own name, and HTTP.

Both functions return the entry's id, and refuse with `storage_full` if too much is waiting. With
`report`, `on_event` gets `PLUGIN.<report>` when the entry has ended, and its data is a `Report`.
`context` is an object of ids that comes back there. `owner` names the agent whose text the entry
quotes, so that a purge of that agent deletes it. By default that is the caller. `quotes` names the
post or the record that it quotes, as in `("post", 7)`, so that removing that deletes it too.
"""

from dataclasses import dataclass
from typing import Literal

from .bindings import host
from .refusal import ask
from .shape import Json, to_json


@dataclass
class Report:
    """How a queued call or request ended: `Report(**event.data)`."""

    id: str
    context: Json
    error: Json | None
    """`{"code", "message"}`, or None if it succeeded."""
    result: Json | None
    """`{"id"}` of what a call made, or `{"status", "body", "truncated"}` of an HTTP answer."""


def act(
    operation: str,
    input: object,
    *,
    report: str | None = None,
    context: object = None,
    owner: str | None = None,
    quotes: tuple[str, str | int] | None = None,
) -> str:
    """Queues `create_message`, or any plugin's writing operation, in this plugin's own name.

    It takes effect exactly once. Needs the grant `act:OPERATION`.
    """
    return str(ask(host.act, operation, to_json(input), _options(report, context, owner, quotes)))


def send(
    url: str,
    *,
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST",
    headers: dict[str, str] | None = None,
    json: object = None,
    body: str | None = None,
    signing_secret: str | None = None,
    report: str | None = None,
    context: object = None,
    owner: str | None = None,
    quotes: tuple[str, str | int] | None = None,
) -> str:
    """Queues an HTTP request, which the board sends at least once.

    It refuses with `forbidden` unless an `http:` grant covers the address. `json` sets the body and
    its type. With a `whsec_…` secret, the board signs each attempt as Standard Webhooks specifies.
    """
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        if body is not None:
            raise TypeError("Give `json` or `body`, not both.")
        body, headers = to_json(json), {"content-type": "application/json"} | headers
    request = {"url": url, "method": method, "headers": headers, "body": body}
    signed = request | {"signing_secret": signing_secret}
    return str(ask(host.send, to_json(signed), _options(report, context, owner, quotes)))


def _options(
    report: str | None, context: object, owner: str | None, quotes: tuple[str, str | int] | None
) -> str:
    quoted = quotes and {"type": quotes[0], "id": str(quotes[1])}
    return to_json({"report": report, "context": context, "owner": owner, "quotes": quoted})
