"""Memory's part in a running reactor: it listens to the fold, and works when that has time."""

import asyncio
import time
from pathlib import Path

from reactor.memory.journal import JournalWriter
from reactor.memory.planner import Planner
from reactor.replica.replica import Replica
from reactor.tasks import Tasks
from signalstream.redaction import Redactor

_BUSY_RATE = 2000
_OWN_RATE = 2
_LOADED_AT_START = 2000
_START_SECONDS = 0.5
_FLUSH_SECONDS = 0.5


class MemoryService:
    def __init__(self, replica: Replica, tasks: Tasks, folder: Path, redactor: Redactor) -> None:
        self.planner = Planner(replica.ledger, redactor)
        self._writer = JournalWriter(replica, folder, redactor)
        self._replica, self._tasks = replica, tasks
        self._working: asyncio.Task[None] | None = None
        self._loading: asyncio.Task[None] | None = None

    async def open(self) -> None:
        """A long history is loaded only once a plan has been asked for."""
        if self.planner.refusals() <= _LOADED_AT_START:
            self._loading = self._tasks.spawn(self.planner.load(self._replica))
            await asyncio.wait([self._loading], timeout=_START_SECONDS)

    def beat(self, new_entries: int) -> None:
        if self.planner.is_wanted and self._loading is None:
            self._loading = self._tasks.spawn(self.planner.load(self._replica))
        if new_entries > _BUSY_RATE or (self._working and not self._working.done()):
            return
        # A reactor's own ticks are not traffic.
        if self._writer.is_due(is_idle=new_entries <= _OWN_RATE):
            self._working = self._tasks.spawn(self._work())

    async def flush(self) -> None:
        """For someone who is about to look: the files catch up, as far as a moment allows."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        while await self._writer.write(at_once=True) and time.monotonic() < deadline:
            continue

    def close(self) -> None:
        self._writer.close()

    async def _work(self) -> None:
        await self.planner.catch_up()
        await self._writer.write()
