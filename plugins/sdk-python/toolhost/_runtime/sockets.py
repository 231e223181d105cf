"""A replacement for `socket.socket` that forwards one HTTP/1.1 request to `wasi:http`.

Client libraries therefore run unmodified, with their own redirects, cookies and retries. Each
redirect is a new request, which the host checks.
"""

import io
import itertools
import socket
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from .http_messages import Request, parse_request, serialize_head
from .wasi_http import Exchange, wait_for_any

#: What `tls` writes as its handshake. It selects the scheme `https`.
TLS_HANDSHAKE = b"\x16TLS"

_DEFAULT_PORTS = {"http": 80, "https": 443}
# Above every real file descriptor.
_descriptors = itertools.count(1 << 20)


class HttpSocket:
    #: By descriptor, which is all that an event loop registers.
    instances: ClassVar[WeakValueDictionary[int, HttpSocket]] = WeakValueDictionary()

    def __init__(
        self, family: int = socket.AF_INET, type: int = socket.SOCK_STREAM, proto: int = 0
    ) -> None:
        self.family, self.type, self.proto = family, type, proto
        #: `None` before the request is complete, and after the response ends.
        self.exchange: Exchange | None = None
        self._descriptor = next(_descriptors)
        self.instances[self._descriptor] = self
        self._timeout = socket.getdefaulttimeout()
        self._address = ("", 0)
        self._scheme: str | None = None
        self._request_buffer = bytearray()
        self._parser = parse_request(self._request_buffer)
        #: The unread part of the response's head or latest chunk. `None` until the head arrives.
        self._response_buffer: bytearray | None = None
        self._has_reader = False

    def connect(self, address: tuple[str, int]) -> None:
        if self.type != socket.SOCK_STREAM or not isinstance(address, tuple):
            raise _create_protocol_error(address)
        self._address = address[:2]

    def bind(self, address: object) -> None:
        raise OSError(f"A plugin cannot bind a socket to {address}.")

    def send(self, data: bytes, flags: int = 0) -> int:
        if self.exchange or self._response_buffer is not None:
            raise BrokenPipeError("A connection carries one request.")
        self._request_buffer += data
        if not self._scheme:
            self._scheme = "https" if self._request_buffer.startswith(TLS_HANDSHAKE) else "http"
            self._request_buffer[:] = self._request_buffer.removeprefix(TLS_HANDSHAKE)
        try:
            next(self._parser)
        except StopIteration as completion:
            self.exchange = self._send_request(self._scheme, completion.value)
        except ValueError:
            raise _create_protocol_error(self._address) from None
        return memoryview(data).nbytes

    def sendall(self, data: bytes, flags: int = 0) -> None:
        self.send(data)

    def recv(self, size: int, flags: int = 0) -> bytes:
        buffer = self._fill_response_buffer()
        data = bytes(buffer[:size])
        del buffer[:size]
        return data

    def recv_into(self, buffer: Any, size: int = 0, flags: int = 0) -> int:
        data = self.recv(size or len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def makefile(self, mode: str = "r", *_arguments: object, **_keywords: object) -> io.IOBase:
        if mode != "rb":
            raise _create_protocol_error(self._address)
        self._has_reader = True
        return io.BufferedReader(_SocketReader(self))

    def is_readable(self) -> bool:
        if self.exchange and not self._response_buffer:
            return self.exchange.is_ready()
        return self._response_buffer is not None

    def close(self) -> None:
        """As with a real socket, the response remains readable through `makefile`."""
        if not self._has_reader:
            self.exchange = None

    def shutdown(self, how: int) -> None:
        pass

    def setsockopt(self, *_arguments: object) -> None:
        pass

    def settimeout(self, timeout: float | None) -> None:
        self._timeout = timeout

    def gettimeout(self) -> float | None:
        return self._timeout

    def setblocking(self, is_blocking: bool) -> None:
        self._timeout = None if is_blocking else 0

    def fileno(self) -> int:
        return self._descriptor

    def getpeername(self) -> tuple[str, int]:
        return self._address

    def getsockname(self) -> tuple[str, int]:
        return ("0.0.0.0", 0)

    def getpeercert(self, binary_form: bool = False) -> None:
        """Only the host sees the certificate."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _send_request(self, scheme: str, request: Request) -> Exchange:
        host, port = self._address
        authority = f"[{host}]" if ":" in host else host
        if port != _DEFAULT_PORTS[scheme]:
            authority += f":{port}"
        method, target, headers, body = request
        return Exchange(method, scheme, authority, target, headers, body)

    def _fill_response_buffer(self) -> bytearray:
        """Waits for more of the response, up to the timeout. The buffer is empty at its end."""
        if self.exchange and not self._response_buffer:
            wait_for_any([self.exchange], self._timeout)
            if not self.exchange.is_ready():
                raise BlockingIOError if self._timeout == 0 else TimeoutError("timed out")
            # It is dropped after an error, and at the end of the body.
            exchange, self.exchange = self.exchange, None
            if self._response_buffer is None:
                self._response_buffer = bytearray(serialize_head(*exchange.read_head()))
            else:
                self._response_buffer += exchange.read_chunk()
            self.exchange = exchange if self._response_buffer else None
        if self._response_buffer is None:
            raise _create_protocol_error(self._address)
        return self._response_buffer


class _SocketReader(io.RawIOBase):
    def __init__(self, connection: HttpSocket) -> None:
        self._connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._connection.recv_into(buffer)

    def close(self) -> None:
        super().close()
        self._connection.exchange = None


def _create_protocol_error(address: object) -> OSError:
    return ConnectionError(f"A plugin can send only HTTP/1 requests, and {address} got none.")


def _get_address_info(
    host: str | bytes, port: int | str | None, *_arguments: int, **_keywords: int
) -> list[tuple[object, ...]]:
    """Returns the name in place of an address, because the host resolves it."""
    name = (host if isinstance(host, bytes) else host.encode("idna")).decode()
    family = socket.AF_INET6 if ":" in name else socket.AF_INET
    return [(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (name, int(port or 0)))]


def install_sockets() -> None:
    vars(socket).update(socket=HttpSocket, getaddrinfo=_get_address_info)
