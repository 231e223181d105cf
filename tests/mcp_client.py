"""Drives `llx mcp` with the official Python SDK. `tests/all/mcp/stdio.rs` installs the plugins."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from mcp import Client, StdioServerParameters
from mcp.types import CallToolResult, TextContent, ToolListChangedNotification

NEW_PLUGIN_PATH = Path.home() / ".config/toolhost/plugins/fresh.wasm"
NEW_PLUGIN_BYTES = Path("fresh.wasm").read_bytes()
SERVER = StdioServerParameters(
    command="llx", args=["mcp", "--tool-timeout", "86400"], env=dict(os.environ)
)


def get_text(result: CallToolResult) -> str:
    block = result.content[0]
    assert isinstance(block, TextContent)
    return block.text


async def list_tool_names(client: Client) -> list[str]:
    return [tool.name for tool in (await client.list_tools()).tools]


async def call_fail_and_cancel(client: Client) -> None:
    assert "0.3}" in get_text(await client.call_tool("calculator", {"expression": "0.1 + 0.2"}))
    failed = await client.call_tool("probe", {"act": "panic", "target": "a bug"})
    assert failed.is_error
    assert "a bug" in get_text(failed)

    # These take every slot, so the next call runs only if they are cancelled.
    sleep_arguments = {"act": "sleep", "amount": 86_400_000}
    calls = [asyncio.create_task(client.call_tool("probe", sleep_arguments)) for _ in range(16)]
    await list_tool_names(client)
    for call in calls:
        call.cancel()
    assert get_text(await client.call_tool("probe", {"act": "echo", "target": "free"})) == "free"


async def check_mode(mode: Literal["legacy", "auto"]) -> None:
    changed = asyncio.Event()

    async def handle_message(message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    async with (
        asyncio.timeout(120),
        Client(SERVER, mode=mode, message_handler=handle_message) as client,
    ):
        assert await list_tool_names(client) == [
            "search_models",
            "get_model",
            "calculator",
            "probe",
        ]
        await call_fail_and_cancel(client)
        if mode == "legacy":
            NEW_PLUGIN_PATH.write_bytes(NEW_PLUGIN_BYTES)
            await changed.wait()
        else:
            async with client.listen(tools_list_changed=True) as changes:
                NEW_PLUGIN_PATH.write_bytes(NEW_PLUGIN_BYTES)
                await anext(aiter(changes))
        assert "fresh" in await list_tool_names(client)
        assert get_text(await client.call_tool("fresh", {"n": 1})) == '{"n":1}'
    NEW_PLUGIN_PATH.unlink()
    print(mode, "passed")


asyncio.run(check_mode("legacy"))
asyncio.run(check_mode("auto"))
