"""Calls the other tools of the run. It needs `need.tools()`."""

import builtins
import json
from collections.abc import Mapping
from typing import Any

from componentize_py_types import Err
from wit.imports.toolhost.plugin_v0_1 import dispatcher
from wit.imports.toolhost.plugin_v0_1.dispatcher import Definition

from ._result import Failure, call_host, encode_json

__all__ = ["Definition", "call", "get_output_schema", "list"]


def list() -> builtins.list[Definition]:
    """Returns the tools that the plugin can call."""
    return dispatcher.list_tools()


def get_output_schema(name: str) -> Any:
    """Returns the JSON Schema of a tool's output, or `None` if it declares none."""
    return json.loads(dispatcher.get_output_schema(name) or "null")


def call(name: str, arguments: Mapping[str, object] | None = None) -> str:
    """Returns the text of a tool's output, or raises `Failure` with its error."""
    call_host(dispatcher.start_call, name, encode_json(dict(arguments or {})))
    completion = dispatcher.wait_for_call()
    assert completion, "one call is pending"
    if isinstance(completion.outcome, Err):
        raise Failure(completion.outcome.value)
    return completion.outcome.value
