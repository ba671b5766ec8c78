"""Lets everyone who watches a page share the work of refreshing it."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 15.0
# A page that took t to make is kept for 9t, so that refreshing it takes a tenth of the time.
_REST = 9


class Shared:
    def __init__(self) -> None:
        self._pages: dict[str, asyncio.Task[str]] = {}

    async def get(self, key: str, make: Callable[[], Coroutine[Any, Any, str]]) -> str:
        if key not in self._pages:
            began = time.monotonic()
            task = self._pages[key] = asyncio.create_task(make())
            task.add_done_callback(lambda _: self._expire(key, task, time.monotonic() - began))
        return await asyncio.shield(self._pages[key])

    def forget(self, key: str | None = None) -> None:
        self._pages = {k: page for k, page in self._pages.items() if key not in (None, k)}

    def _expire(self, key: str, task: asyncio.Task[str], took: float) -> None:
        def drop() -> None:
            if self._pages.get(key) is task:
                del self._pages[key]

        failed = task.cancelled() or task.exception()
        kept = min(max(_SHORTEST_SECONDS, took * _REST), _LONGEST_SECONDS)
        task.get_loop().call_later(0 if failed else kept, drop)
