"""The 1 Hz heartbeat that the reactor and each duty loop run on."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def heartbeat(beat: Callable[[], None]) -> Iterator[None]:
    """Calls `beat` on the event loop, now and then every second. It must not block.

    It follows the loop's steady clock, so setting the system's does not stop it.
    """
    loop = asyncio.get_running_loop()
    pending: asyncio.Handle

    def call() -> None:
        nonlocal pending
        pending = loop.call_later(1, call)
        beat()

    pending = loop.call_soon(call)
    try:
        yield
    finally:
        pending.cancel()
