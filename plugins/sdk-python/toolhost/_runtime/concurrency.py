"""`asyncio` and thread pools, in an interpreter that has one thread and no real sockets."""

import asyncio
import selectors
from asyncio.selector_events import BaseSelectorEventLoop
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from .sockets import HttpSocket
from .wasi_http import wait_for_any


class _Selector(selectors.SelectSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if not self._list_ready_keys():
            readers = [HttpSocket.instances[key.fd] for key in self.get_map().values()]
            wait_for_any(filter(None, (reader.exchange for reader in readers)), timeout)
        return self._list_ready_keys()

    def _list_ready_keys(self) -> list[tuple[selectors.SelectorKey, int]]:
        """A send never blocks, so the event loop registers a socket only for reading."""
        keys = self.get_map().values()
        return [(key, key.events) for key in keys if HttpSocket.instances[key.fd].is_readable()]


class _EventLoop(BaseSelectorEventLoop):
    # The self-pipe wakes the loop from other threads.
    _csock = None

    def __init__(self) -> None:
        super().__init__(_Selector())

    def _make_self_pipe(self) -> None:
        pass

    def _close_self_pipe(self) -> None:
        pass

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        pass


def _submit_inline(
    _executor: object, function: Callable[..., object], /, *arguments: Any, **keywords: Any
) -> Future[object]:
    future: Future[object] = Future()
    try:
        future.set_result(function(*arguments, **keywords))
    except Exception as error:
        future.set_exception(error)
    return future


def install_concurrency() -> None:
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = _EventLoop
    ThreadPoolExecutor.submit = _submit_inline  # type: ignore[assignment,method-assign]
