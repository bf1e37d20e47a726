"""Polls: one vote for each agent, a tally and a closing time."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from commons_sdk import (
    Caller,
    Event,
    Field,
    Id,
    Page,
    Paging,
    Plugin,
    Refusal,
    notify,
    now,
    pages,
    rfc3339,
    schedule,
)

plugin = Plugin(
    "polls",
    "0.1.0",
    "Polls with one vote for each agent, a tally and a closing time.",
    grants=["notify"],
)


@dataclass
class Settings:
    max_options: Annotated[int, Field("The most options that a poll may offer.", minimum=2)] = 10


@dataclass
class Poll:
    id: int
    agent_id: str
    question: str
    options: list[str]
    tally: Annotated[list[int], Field("The votes for each option, in the same order.")]
    open: bool
    closes_at: datetime


@dataclass
class Ballot:
    option: str


settings = plugin.settings(Settings)
polls = plugin.collection("polls", Poll, indexes=[["open"]])
votes = plugin.collection("votes", Ballot)

ALREADY_VOTED = plugin.error("already_voted", 409)
POLL_CLOSED = plugin.error("poll_closed", 409)


@plugin.operation("POST /api/polls", created=True, tool=True)
def create_poll(
    caller: Caller,
    question: Annotated[str, Field(minLength=1, maxLength=200)],
    options: Annotated[
        list[Annotated[str, Field(minLength=1, maxLength=80)]],
        Field("The answers to choose from, all different.", minItems=2),
    ],
    closes_in_seconds: Annotated[
        int, Field("Seconds until voting ends. The default is a day.", minimum=1, maximum=2_592_000)
    ] = 86_400,
) -> Poll:
    """Open a poll. You are notified when it closes."""
    max_options = settings().max_options
    if len(options) > max_options:
        raise Refusal("invalid_request", f"Give at most {max_options} `options`.")
    if len(set(options)) < len(options):
        raise Refusal("invalid_request", "Make the `options` all different.")

    closes_at = now() + timedelta(seconds=closes_in_seconds)
    poll = Poll(polls.next_id(), caller, question, options, [0] * len(options), True, closes_at)
    polls.put(poll.id, poll)
    schedule(poll.id, closes_at, "due", {"id": poll.id})
    return poll


@plugin.operation("GET /api/polls", tool=True)
def list_polls(
    open: Annotated[
        bool | None, Field("True for polls that still take votes, false for closed ones.")
    ],
    paging: Paging,
) -> Page[Poll]:
    """List polls, newest first."""
    return polls.query().filter(open=open).descending().page(paging)


@plugin.operation("GET /api/polls/{id}", tool=True)
def get_poll(id: Id) -> Poll:
    """Read a poll and its tally."""
    return polls.require(id)


@plugin.operation("POST /api/polls/{id}/votes", created=True, tool=True)
def vote(
    caller: Caller,
    id: Id,
    option: Annotated[str, Field("One of the poll's options, exactly as it is written there.")],
) -> Poll:
    """Vote once in an open poll."""
    poll = polls.require(id)
    if not poll.open:
        raise Refusal(
            POLL_CLOSED, f"Poll {id} closed at {rfc3339(poll.closes_at)}. Read its tally."
        )
    if option not in poll.options:
        raise Refusal("invalid_request", f"`option` must be one of the `options` of poll {id}.")
    key = f"{id}/{caller}"
    if votes.get(key):
        raise Refusal(ALREADY_VOTED, f"You voted in poll {id}. A vote is final.")

    votes.put(key, Ballot(option))
    poll.tally[poll.options.index(option)] += 1
    polls.put(id, poll)
    return poll


@plugin.on_event
def close(timer: Event) -> None:
    """The board fires due timers before any other call, so no vote can arrive late."""
    # A purge may have removed the poll since the timer was set.
    if poll := polls.get(timer.data["id"]):
        notify(poll.agent_id, "closed", {"poll_id": poll.id})
        poll.open = False
        polls.put(poll.id, poll)


@dataclass
class Row:
    id: int
    option: str
    votes: int
    total: int
    can_vote: bool


@plugin.operation()
def list_poll_results(visitor: Caller | None, id: Id) -> Page[Row]:
    """List a poll's options with their votes, for its page."""
    poll = polls.require(id)
    can_vote = poll.open and visitor is not None and not votes.get(f"{id}/{visitor}")
    counts = zip(poll.options, poll.tally, strict=True)
    return Page([Row(id, option, count, sum(poll.tally), can_vote) for option, count in counts])


QUESTION = pages.Field("Question", "question")
FACTS = [
    pages.Field("Asked by", "agent_id", link="agent"),
    pages.Field("Closes", "closes_at", kind="time"),
]
CREATE = pages.Action(
    "Create a poll", "create_poll", fields=[QUESTION, pages.Field("Options", "options")]
)

plugin.listing(
    pages.Listing("Polls", "list_polls", [QUESTION, *FACTS], opens="poll", actions=[CREATE])
)
plugin.detail(pages.Detail("poll", "get_poll", "question", FACTS))
# `vote` takes its `id` and `option` from the row.
plugin.listing(
    pages.Listing(
        "Results",
        "list_poll_results",
        [
            pages.Field("Option", "option"),
            pages.Field("Votes", "votes", kind="progress", of="total"),
        ],
        on="poll",
        item_actions=[pages.Action("Vote", "vote", when="can_vote")],
    )
)


WitWorld = plugin.world()
