"""One request over `wasi:http`. The host checks it against the grants, and performs TLS."""

import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress

from componentize_py_types import Err, Ok
from wit.imports.wasi.clocks_v0_2 import monotonic_clock
from wit.imports.wasi.http_v0_2 import outgoing_handler, types
from wit.imports.wasi.io_v0_2 import poll, streams

from . import require_call

type Headers = list[tuple[str, bytes]]

_SCHEMES: dict[str, types.Scheme] = {"http": types.Scheme_Http(), "https": types.Scheme_Https()}
_READ_SIZE = 1 << 20
# The maximum size of one blocking write in WASI.
_WRITE_SIZE = 4096
_MAX_DURATION_NANOSECONDS = (1 << 63) - 1


class Exchange:
    """A request and its response. Dropping it cancels it. Every error is a `ConnectionError`."""

    def __init__(
        self, method: str, scheme: str, authority: str, target: str, headers: Headers, body: bytes
    ) -> None:
        require_call(f"A request to {authority}")
        headers = [field for field in headers if field[0].lower() != "content-length"]
        if body:
            headers.append(("content-length", b"%d" % len(body)))
        try:
            request = types.OutgoingRequest(types.Fields.from_list(headers))
            request.set_method(types.Method_Other(method))
            request.set_scheme(_SCHEMES[scheme])
            request.set_authority(authority)
            request.set_path_with_query(target)
            outgoing_body = request.body()
            self._future = outgoing_handler.handle(request, None)
        except Err, KeyError:
            url = f"{scheme}://{authority}{target}"
            raise ConnectionError(f"Invalid HTTP request: {method} {url}") from None
        self._stream: streams.InputStream | None = None
        # Dropping a resource before its child traps, and the collector's order is arbitrary.
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)
        # If the server rejects the body, the response or its error has the cause.
        with suppress(Err):
            _write_body(outgoing_body, body)

    def subscribe(self) -> poll.Pollable:
        return (self._stream or self._future).subscribe()

    def is_ready(self) -> bool:
        """Returns whether the next `read_head` or `read_chunk` would not block."""
        with self.subscribe() as pollable:
            return pollable.ready()

    def read_head(self) -> tuple[int, Headers]:
        """Waits for the status and headers. It is called once, before `read_chunk`."""
        wait_for_any([self], timeout=None)
        result = self._future.get()
        assert isinstance(result, Ok), "a ready response can be taken once"
        if isinstance(result.value, Err):
            raise ConnectionError(_format_error(result.value.value))
        response = self._resources.enter_context(result.value.value)
        body = self._resources.enter_context(response.consume())
        self._stream = self._resources.enter_context(body.stream())
        with response.headers() as fields:
            return response.status(), fields.entries()

    def read_chunk(self) -> bytes:
        """Waits for more of the body. The chunk is empty only at its end."""
        assert self._stream, "the head was read"
        try:
            while not (chunk := self._stream.blocking_read(_READ_SIZE)):
                pass
        except Err as error:
            if isinstance(error.value, streams.StreamError_Closed):
                return b""
            raise ConnectionError(_format_error(error.value)) from None
        return chunk


def wait_for_any(exchanges: Iterable[Exchange], timeout: float | None) -> None:
    """Blocks until one of `exchanges` is ready, or for `timeout` seconds."""
    with ExitStack() as stack:
        pollables = [stack.enter_context(exchange.subscribe()) for exchange in exchanges]
        if timeout is not None:
            nanoseconds = int(min(max(timeout, 0) * 1e9, _MAX_DURATION_NANOSECONDS))
            pollables.append(stack.enter_context(monotonic_clock.subscribe_duration(nanoseconds)))
        if not pollables:
            raise RuntimeError("Deadlock: no request or timer is pending.")
        poll.poll(pollables)


def _write_body(outgoing_body: types.OutgoingBody, body: bytes) -> None:
    with outgoing_body.write() as stream:
        for start in range(0, len(body), _WRITE_SIZE):
            stream.blocking_write_and_flush(body[start : start + _WRITE_SIZE])
    types.OutgoingBody.finish(outgoing_body, None)


def _format_error(error: object) -> str:
    match error:
        case types.ErrorCode_InternalError(str(reason)):
            return reason
        case types.ErrorCode_HttpRequestDenied():
            return "The request was denied"
        case streams.StreamError_LastOperationFailed(cause):
            return f"Reading the response body failed: {cause.to_debug_string()}"
        case _:
            return f"The request failed: {type(error).__name__.removeprefix('ErrorCode_')}"
