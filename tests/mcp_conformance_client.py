"""Runs an MCP conformance client scenario with `llx`. The last argument is the server URL."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

SERVER = "suite"


def run_llx(*arguments: str) -> str:
    return subprocess.run(["llx", *arguments], stdout=subprocess.PIPE, text=True).stdout


def plan_calls(tools: dict[str, Any]) -> list[tuple[str, Any]]:
    """Returns the calls that the scenario prescribes, or else one call of each tool."""
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "toolCalls" in context:
        return [(call["name"], call["arguments"]) for call in context["toolCalls"]]
    if "json_schema_echo" in tools:
        return [("json_schema_echo", {"schema": tools["json_schema_2020_12_tool"]["inputSchema"]})]
    return [(name, {"a": 2, "b": 3} if name == "add_numbers" else {}) for name in tools]


with tempfile.NamedTemporaryFile("w") as config:
    json.dump({"mcpServers": {SERVER: {"url": sys.argv[-1]}}}, config)
    config.flush()
    flags = ["--mcp-config", config.name]
    listing = json.loads(run_llx("mcp", "list", "--json", *flags))[SERVER]
    print(listing)
    for name, arguments in plan_calls({tool["name"]: tool for tool in listing.get("tools", [])}):
        print(run_llx("plugin", "call", f"{SERVER}__{name}", json.dumps(arguments), *flags))
