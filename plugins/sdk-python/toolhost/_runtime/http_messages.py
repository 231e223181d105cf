"""Parses the HTTP/1.1 request that a client library writes, and serializes the response's head."""

import re
from collections.abc import Generator
from http import HTTPStatus
from typing import NamedTuple

from .wasi_http import Headers

#: A generator that yields whenever it needs more input.
type Parser[Value] = Generator[None, None, Value]

_REQUEST_LINE = re.compile(rb"(\S+) (/\S*) HTTP/1\.[01]")
_REASON_PHRASES = {status.value: status.phrase for status in HTTPStatus}
# These describe the connection, which is the host's. `wasi:http` rejects them.
_CONNECTION_HEADERS = {
    "connection",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
}


class Request(NamedTuple):
    method: str
    target: str
    headers: Headers
    body: bytes


def parse_request(buffer: bytearray) -> Parser[Request]:
    """Consumes one request from `buffer` as it grows. Raises `ValueError` for another protocol."""
    request_line = _REQUEST_LINE.fullmatch((yield from _read_line(buffer)))
    if not request_line:
        raise ValueError("invalid request line")
    headers = []
    while line := (yield from _read_line(buffer)):
        name, value = line.split(b":", 1)
        headers.append((name.decode().lower(), value.strip()))

    values = dict(headers)
    if values.get("transfer-encoding", b"").lower() == b"chunked":
        body = yield from _read_chunked_body(buffer)
    else:
        body = yield from _read_bytes(buffer, int(values.get("content-length", 0)))
    headers = [field for field in headers if field[0] not in _CONNECTION_HEADERS]
    return Request(request_line[1].decode(), request_line[2].decode(), headers, body)


def serialize_head(status: int, headers: Headers) -> bytes:
    """The response closes the connection, so no client polls the socket in order to reuse it."""
    lines = [f"HTTP/1.1 {status} {_REASON_PHRASES.get(status, '')}".encode()]
    lines += [b"%b: %b" % (name.encode(), value) for name, value in headers]
    return b"\r\n".join([*lines, b"connection: close", b"", b""])


def _read_chunked_body(buffer: bytearray) -> Parser[bytes]:
    chunks = []
    while size := int((yield from _read_line(buffer)).partition(b";")[0], 16):
        chunks.append((yield from _read_bytes(buffer, size)))
        yield from _read_line(buffer)
    while (yield from _read_line(buffer)):
        pass  # A trailer.
    return b"".join(chunks)


def _read_line(buffer: bytearray) -> Parser[bytes]:
    while (index := buffer.find(b"\n")) < 0:
        yield
    return (yield from _read_bytes(buffer, index + 1)).rstrip(b"\r\n")


def _read_bytes(buffer: bytearray, size: int) -> Parser[bytes]:
    while len(buffer) < size:
        yield
    data = bytes(buffer[:size])
    del buffer[:size]
    return data
