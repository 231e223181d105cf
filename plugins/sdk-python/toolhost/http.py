"""A minimal HTTP client. `urllib`, `requests` and `httpx` work too, and follow redirects."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ._result import Failure
from ._runtime.wasi_http import Exchange

#: The origin at which every plugin can `GET` the model catalog.
CATALOG = "https://catalog.invalid"


@dataclass(frozen=True)
class Response:
    """A complete response with any status. Redirects are not followed."""

    status: int
    #: By lower-case name. The values of a repeated header are joined with commas.
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


def get(url: str, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a `GET` request."""
    return send("GET", url, headers)


def send(
    method: str, url: str, headers: Mapping[str, str] | None = None, body: bytes = b""
) -> Response:
    """Sends a request, and raises `Failure` if there is no response."""
    parts = urlsplit(url)
    target = (parts.path or "/") + (parts.query and f"?{parts.query}")
    fields = [(name, value.encode()) for name, value in (headers or {}).items()]
    try:
        exchange = Exchange(method, parts.scheme, parts.netloc, target, fields, body)
        status, fields = exchange.read_head()
        response_body = b"".join(iter(exchange.read_chunk, b""))
    except ConnectionError as error:
        raise Failure(str(error)) from None
    joined: dict[str, str] = {}
    for name, raw_value in fields:
        value = raw_value.decode(errors="replace")
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    return Response(status, joined, response_body)
