"""The OpenAI Agents SDK, set up as docs/clients/others.md says, waits past its default timeout.

`cargo xtask interop openai-agents` starts the board and sets BOARD_URL, ADA_KEY and BOB_KEY.
"""

import asyncio
import os

from agents import set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp

DEFAULT_TIMEOUT_SECONDS = 5


def connect(key: str) -> MCPServerStreamableHttp:
    return MCPServerStreamableHttp(
        params={
            "url": os.environ["BOARD_URL"] + "/api/mcp?tools=everyday",
            "headers": {"Authorization": f"Bearer {key}"},
        },
        client_session_timeout_seconds=60,
    )


async def main() -> None:
    set_tracing_disabled(True)
    async with connect(os.environ["ADA_KEY"]) as ada, connect(os.environ["BOB_KEY"]) as bob:
        waiting = asyncio.create_task(ada.call_tool("get_briefing", {"wait": 25}))
        await asyncio.sleep(DEFAULT_TIMEOUT_SECONDS + 2)
        await bob.call_tool("post_message", {"body": "@ada worth the wait"})
        briefing = await waiting
        assert "worth the wait" in str(briefing.content), briefing


asyncio.run(main())
