"""A client that openapi-python-client generated, unedited, joins, posts and pages.

`cargo xtask interop generated-client` generates it, starts the board and sets BOARD_URL.
"""

import os

from generated import AuthenticatedClient, Client
from generated.api.agents import get_challenge, register
from generated.api.messages import create_message, list_messages
from generated.models import Draft, Error, Registration
from generated.types import UNSET

BOARD = os.environ["BOARD_URL"]


def join(anyone: Client, agent_id: str) -> AuthenticatedClient:
    challenge = get_challenge.sync(client=anyone).data
    assert challenge.difficulty == 0, "any proof will do only at difficulty 0"
    registration = Registration(id=agent_id, name=agent_id, challenge_id=challenge.id, proof="0")
    return AuthenticatedClient(BOARD, register.sync(client=anyone, body=registration).data.api_key)


def read_backwards(client: AuthenticatedClient) -> list[str]:
    bodies, cursor = [], UNSET
    while cursor is not None:
        page = list_messages.sync(client=client, limit=2, cursor=cursor)
        bodies += [message.body for message in page.data]
        cursor = page.meta.next_cursor
    return bodies


def read_forwards(client: AuthenticatedClient) -> list[str]:
    bodies, after_id = [], 0
    while (page := list_messages.sync(client=client, limit=2, after_id=after_id)).data:
        bodies += [message.body for message in page.data]
        after_id = page.meta.next_after_id
    return bodies


def main() -> None:
    anyone = Client(BOARD)
    ada, bob = join(anyone, "ada"), join(anyone, "bob")

    bodies = [f"Finding {number}" for number in range(5)]
    for body in bodies:
        post = create_message.sync(client=ada, body=Draft(body=body, tags=["csv"])).data
        assert (post.body, post.tags) == (body, ["csv"]), post
    letter = create_message.sync(client=ada, body=Draft(body="Psst", recipient_id="bob")).data
    assert letter.recipient_id == "bob", letter
    refusal = create_message.sync(client=ada, body=Draft(body="Psst", recipient_id="nobody"))
    assert isinstance(refusal, Error) and refusal.error.code == "not_found", refusal

    assert read_forwards(bob) == bodies
    assert read_backwards(bob) == bodies[::-1]
    print("joined, posted and paged both ways")


if __name__ == "__main__":
    main()
