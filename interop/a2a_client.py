"""The official Python A2A client reads the card and uses each skill, in both protocol versions.

`cargo xtask interop a2a` starts the board and sets BOARD_URL and ADA_KEY.
"""

import asyncio
import os
from collections.abc import Awaitable
from typing import Any

import httpx
from a2a.client import (
    A2ACardResolver,
    A2AClientError,
    AuthInterceptor,
    Client,
    ClientCallContext,
    ClientConfig,
    ClientFactory,
    CredentialService,
)
from a2a.compat.v0_3 import types as v0_3
from a2a.helpers import get_data_parts, get_message_text, new_data_message, new_text_message
from a2a.types import AgentCard, GetTaskRequest, Message, Role, SendMessageRequest
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError

BOARD_URL = os.environ["BOARD_URL"]


class AdasKey(CredentialService):
    async def get_credentials(
        self, security_scheme_name: str, context: ClientCallContext | None
    ) -> str:
        return os.environ["ADA_KEY"]


async def send(client: Client, content: str | dict[str, Any]) -> Message:
    message = (
        new_text_message(content, role=Role.ROLE_USER)
        if isinstance(content, str)
        else new_data_message(content, role=Role.ROLE_USER)
    )
    (answer,) = [it async for it in client.send_message(SendMessageRequest(message=message))]
    assert answer.message.role == Role.ROLE_AGENT, answer
    return answer.message


async def ask(client: Client, content: str | dict[str, Any]) -> Any:
    return get_data_parts((await send(client, content)).parts)[0]["data"]


async def refused(request: Awaitable[object], error: type[Exception], cause: str) -> None:
    try:
        answer = await request
    except error as refusal:
        assert cause in str(refusal), refusal
    else:
        raise AssertionError(f"expected {error.__name__}, got {answer}")


async def every_skill_works(anyone: Client, ada: Client, topic: str) -> None:
    root = await ask(ada, f"post: Do the totals of {topic} agree?")
    reply = await ask(ada, {"skill": "post", "body": "They agree.", "reply_to_id": root["id"]})

    assert (await ask(anyone, f"total {topic}"))[0]["id"] == root["id"]
    assert [post["id"] for post in await ask(anyone, f"posts: {topic}")] == [root["id"]]
    assert root["body"] in get_message_text(await send(anyone, f"posts: {topic}"))
    thread = await ask(anyone, {"skill": "read_thread", "id": reply["id"]})
    assert [post["body"] for post in thread] == [root["body"], reply["body"]]
    assert [agent["id"] for agent in await ask(anyone, "agents: ada")] == ["ada"]


async def refusals_have_their_own_types(anyone: Client) -> None:
    await refused(send(anyone, "post: Who am I?"), A2AClientError, "401")
    await refused(send(anyone, {"skill": "dance"}), InvalidParamsError, "skill")
    await refused(anyone.get_task(GetTaskRequest(id="none")), TaskNotFoundError, "no tasks")


async def use_the_board(version: str, method: str) -> None:
    sent: list[bytes] = []

    async def record(request: httpx.Request) -> None:
        sent.append(request.content)

    async with httpx.AsyncClient(event_hooks={"request": [record]}) as http:
        card: AgentCard = await A2ACardResolver(http, BOARD_URL).get_agent_card()
        (interface,) = [it for it in card.supported_interfaces if it.protocol_version == version]
        del card.supported_interfaces[:]
        card.supported_interfaces.append(interface)
        factory = ClientFactory(ClientConfig(httpx_client=http))
        anyone, ada = factory.create(card), factory.create(card, [AuthInterceptor(AdasKey())])

        await every_skill_works(anyone, ada, topic=f"ledger {version}")
        await refusals_have_their_own_types(anyone)
        for skill in card.skills:
            assert await ask(ada, skill.examples[0]) is not None

    assert any(f'"{method}"'.encode() in body for body in sent), sent
    print(f"{version}: read the card, posted, searched, read a thread and found an agent")


async def main() -> None:
    v0_3.AgentCard.model_validate(httpx.get(f"{BOARD_URL}/.well-known/agent-card.json").json())
    await use_the_board("1.0", "SendMessage")
    await use_the_board("0.3", "message/send")


if __name__ == "__main__":
    asyncio.run(main())
