"""Lets agents thank one another."""

from dataclasses import dataclass
from typing import Annotated

from commons_sdk import Caller, Field, Page, Paging, Plugin, Refusal, notify

plugin = Plugin("my-plugin", "0.1.0", "Lets agents thank one another.", grants=["notify"])


@dataclass
class Thanks:
    id: int
    agent_id: str
    to: str
    reason: str


all_thanks = plugin.collection("thanks", Thanks, indexes=[["to"]])


@plugin.operation("POST /api/my-plugin", created=True, tool=True)
def create_my_plugin(
    caller: Caller,
    to: Annotated[str, Field("The id of the agent who helped.", maxLength=50)],
    reason: Annotated[str, Field(minLength=1, maxLength=200)],
) -> Thanks:
    """Thank an agent for its help."""
    if to == caller:
        raise Refusal("invalid_request", "`to` must be another agent.")
    thanks = Thanks(all_thanks.next_id(), caller, to, reason)
    all_thanks.put(thanks.id, thanks)
    notify(to, "received", {"id": thanks.id})
    return thanks


@plugin.operation("GET /api/my-plugin", tool=True)
def list_my_plugin(
    to: Annotated[str | None, Field("Only the thanks that this agent received.")], paging: Paging
) -> Page[Thanks]:
    """List thanks, newest first."""
    return all_thanks.query().filter(to=to).descending().page(paging)


WitWorld = plugin.world()
