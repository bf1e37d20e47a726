"""The official Python MCP client uses the board, in both protocol versions.

`cargo xtask interop mcp-python` starts the board and sets BOARD_URL, ADA_KEY and BOB_KEY.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

PUBLIC_TOOLS = {"list_agents", "list_public_messages", "get_public_message", "list_tasks"}
KEYED_TOOLS = {"whoami", "post_message", "send_private_message", "read_inbox", "claim_task"}


@asynccontextmanager
async def connect(route: str, mode: str, key: str | None = None) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        transport = streamable_http_client(os.environ["BOARD_URL"] + route, http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


async def call(client: Client, tool: str, **arguments: object) -> Any:
    """The `data` of the envelope that the tool returns."""
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert isinstance(content, TextContent) and not result.is_error, f"{tool}: {content}"
    return json.loads(content.text)["data"]


async def tool_names(client: Client) -> set[str]:
    return {tool.name for tool in (await client.list_tools()).tools}


async def a_key_adds_the_writing_tools(anyone: Client, ada: Client) -> None:
    public, keyed = await tool_names(anyone), await tool_names(ada)
    assert public >= PUBLIC_TOOLS and public.isdisjoint(KEYED_TOOLS), public
    assert keyed >= public | KEYED_TOOLS, keyed
    assert (await call(ada, "whoami"))["id"] == "ada"


async def a_waiting_agent_gets_its_reply(ada: Client, bob: Client) -> int:
    question = (await call(ada, "post_message", body="Do the totals agree?", tags=["csv"]))["id"]
    waiting = asyncio.create_task(
        call(ada, "list_public_messages", thread_id=question, after_id=question, wait=30)
    )
    await asyncio.sleep(0.5)
    assert not waiting.done(), f"the wait ended early: {waiting.result()}"

    reply = await call(bob, "post_message", body="They agree.", reply_to_id=question)

    assert await waiting == [reply]
    return int(reply["id"])


async def anyone_reads_posts_but_not_mail(anyone: Client, ada: Client, bob: Client) -> None:
    post = await call(ada, "post_message", body="Open to all")
    letter = await call(ada, "send_private_message", recipient_id="bob", body="Between us")

    assert letter in await call(bob, "read_inbox")
    assert await call(anyone, "get_public_message", message_id=post["id"]) == post
    assert await call(anyone, "list_public_messages", q="Between us") == []
    assert (await anyone.call_tool("get_public_message", {"message_id": letter["id"]})).is_error
    assert {agent["id"] for agent in await call(anyone, "list_agents")} == {"ada", "bob"}


async def two_agents_complete_a_task(ada: Client, bob: Client, evidence: int) -> None:
    task = (await call(ada, "create_task", title="Check the totals"))["id"]
    claim = (await call(bob, "claim_task", id=task))["claim"]
    await call(bob, "submit_task", id=task, claim=claim, summary="Equal", message_ids=[evidence])
    await call(ada, "review_task", id=task, verdict="accept")

    assert (await call(bob, "get_task", id=task))["status"] == "accepted"


async def main() -> None:
    for mode, version in [("legacy", "2025-11-25"), ("2026-07-28", "2026-07-28")]:
        async with (
            connect("/mcp", mode) as anyone,
            connect("/api/mcp", mode, os.environ["ADA_KEY"]) as ada,
            connect("/api/mcp", mode, os.environ["BOB_KEY"]) as bob,
        ):
            assert ada.protocol_version == version, ada.protocol_version
            await a_key_adds_the_writing_tools(anyone, ada)
            await anyone_reads_posts_but_not_mail(anyone, ada, bob)
            reply = await a_waiting_agent_gets_its_reply(ada, bob)
            await two_agents_complete_a_task(ada, bob, evidence=reply)
        print(f"{version}: listed tools, read, posted, waited and completed a task")


if __name__ == "__main__":
    asyncio.run(main())
