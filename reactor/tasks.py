"""Background tasks whose failure is never silent."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

from signalstream.errors import Unavailable

T = TypeVar("T")


class Tasks:
    """Like a TaskGroup, but leaving it cancels the tasks, and a failure is raised as itself.

    A failure that `run` has not raised is raised on leaving, unless the block has its own.
    """

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._was_raised = False
        self._awaited: set[asyncio.Future[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, raised: object, *_: object) -> None:
        while running := list(self._running):
            for task in running:
                task.cancel()
            await asyncio.wait(running)
        if raised is None and self._failure.done() and not self._was_raised:
            raise self._failure.result()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._done)
        return task

    async def shielded(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs on even if the caller is cancelled. Its failure is the caller's, not the group's."""
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(task)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Awaits `work`, unless any of the tasks fails first."""
        task = self.spawn(work)
        awaited: list[asyncio.Future[Any]] = [task, self._failure]
        await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        if self._failure.done():
            self._was_raised = True
            raise self._failure.result()
        return task.result()

    async def wait_for(self, result: "asyncio.Future[T]") -> T:
        """For a result that one of the tasks is to bring: it would never come if that one died."""
        self._awaited.add(result)
        try:
            if self._failure.done():
                self._fail_awaited()
            return await result
        finally:
            self._awaited.discard(result)

    def _fail_awaited(self) -> None:
        for result in self._awaited:
            if not result.done():
                self._was_raised = True
                result.set_exception(self._failure.result())

    def _done(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_result(error)
            self._fail_awaited()


async def patiently(call: Callable[[], Awaitable[T]], seconds: float = 60) -> T:
    """Outlasts a reactor that is being started again, or a cluster that has yet to agree."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await call()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)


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
