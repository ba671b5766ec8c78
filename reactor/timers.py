"""Named timers on APScheduler, for schedules and for goals' intervals.

A timer only says when to look again. The log says what is owed, so no timer is stored or shared.
"""

import asyncio
import logging
import time
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_SET_BACK_SECONDS = 1.0


class Timers:
    """A name is due until a timer is set for it, and again once that has run out."""

    def __init__(self) -> None:
        self._scheduler: Any = None
        self._pending: set[str] = set()
        self._ran_out = asyncio.Event()
        self._clock_lead = time.time() - time.monotonic()

    def is_due(self, name: str) -> bool:
        return name not in self._pending

    def set(self, name: str, at: datetime) -> None:
        self._scheduler = self._scheduler or _started_scheduler()
        self._pending.add(name)
        self._scheduler.add_job(
            self._run_out, "date", [name], id=name, run_date=at, replace_existing=True
        )

    def cancel(self, but: Container[str] = ()) -> None:
        for name in [name for name in self._pending if name not in but]:
            self._pending.remove(name)
            self._scheduler.remove_job(name)

    async def wait(self, seconds: float) -> None:
        """Until a timer runs out, or for `seconds` at most."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ran_out.wait()
        self._ran_out.clear()
        before, self._clock_lead = self._clock_lead, time.time() - time.monotonic()
        if before - self._clock_lead > _SET_BACK_SECONDS:
            self.cancel()  # Each would now be late by as much as the clock went back.
        elif self._pending:
            # APScheduler sleeps on the steady clock, which stands still while the machine does.
            self._scheduler.wakeup()

    def _run_out(self, name: str) -> None:
        self._pending.discard(name)
        self._ran_out.set()


def _started_scheduler() -> Any:
    # Slow to import, and most processes set no timer.
    from apscheduler.executors.debug import DebugExecutor
    from apscheduler.schedulers.asyncio import AsyncIOScheduler

    logging.getLogger("apscheduler").setLevel(logging.WARNING)
    scheduler = AsyncIOScheduler(
        timezone=UTC,
        # It calls the job on the event loop, so there is no thread or task to shut down.
        executors={"default": DebugExecutor()},
        job_defaults={"misfire_grace_time": None},
    )
    scheduler.start()
    return scheduler
