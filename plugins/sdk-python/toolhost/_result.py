"""The return types and the exception of a tool."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

from componentize_py_types import Err
from wit.exports.toolhost.plugin_v0_1 import tools
from wit.exports.toolhost.plugin_v0_1.tools import Image

__all__ = ["Failure", "Image", "Output", "call_host", "encode_json", "to_output"]


@dataclasses.dataclass(frozen=True)
class Output:
    """A result with images or state."""

    text: str
    images: Sequence[Image] = ()
    state: str | None = None


class Failure(Exception):
    """The error of a failed call. The model reads `{"error":"<message>"}`."""

    def __init__(self, message: str, state: str | None = None) -> None:
        super().__init__(message)
        self.state = state


def _convert_dataclass(value: Any) -> dict[str, object]:
    if not dataclasses.is_dataclass(value):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


encode_json = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert_dataclass
).encode


def to_output(value: object) -> tools.Output:
    """Returns a string unchanged, and any other value as compact JSON."""
    if not isinstance(value, Output):
        value = Output(value if isinstance(value, str) else encode_json(value))
    # The bindings abort on a lone surrogate, whereas this raises an exception.
    value.text.encode()
    return tools.Output(value.text, list(value.images), value.state)


def call_host[**Parameters, Value](
    function: Callable[Parameters, Value],
    *arguments: Parameters.args,
    **keywords: Parameters.kwargs,
) -> Value:
    """Calls an imported WIT function, and raises its error as a `Failure`."""
    try:
        return function(*arguments, **keywords)
    except Err as error:
        raise Failure(str(getattr(error.value, "message", error.value))) from None
