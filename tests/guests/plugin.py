"""Tests the parts of the Python SDK that its template and example do not use."""

from typing import Literal, NotRequired, TypedDict

from toolhost import Failure, Image, Output, Plugin, http, progress

plugin = Plugin("trial", "0.1.0")


class Item(TypedDict):
    name: str
    height: "NotRequired[float]"  # noqa: UP037


@plugin.tool
def typed(
    items: list[Item], tags: dict[str, bool | None], size: Literal[1, 2] | None = None
) -> object:
    """Returns its arguments."""
    return [items, tags, size]


@plugin.tool
def request(method: str, url: str, body: str = "") -> object:
    """Sends a request with a header."""
    response = http.send(method, url, {"X-Trial": "yes"}, body.encode())
    return [response.status, response.headers["content-type"], response.json()]


@plugin.tool
def act(how: Literal["draw", "refuse", "throw", "import"]) -> Output:
    """Returns or fails as `how` selects."""
    progress("Acting")
    if how == "refuse":
        raise Failure("No.")
    if how == "throw":
        raise TypeError("a bug")
    if how == "import":
        return Output(__import__("csv").excel.delimiter)
    pixel = (
        "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
        "0000000a4944415478da6360000000020001e527defc0000000049454e44ae426082"
    )
    return Output("Drawn.", [Image("image/png", bytes.fromhex(pixel))])
