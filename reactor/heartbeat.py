"""The 1 Hz heartbeat that the reactor and each duty loop run on."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.schedulers.asyncio import AsyncIOScheduler


@contextmanager
def heartbeat(beat: Callable[[], None]) -> Iterator[None]:
    """Calls `beat` on the event loop, now and then every second. It must not block."""

    async def job() -> None:
        beat()

    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = AsyncIOScheduler(
        timezone=UTC,
        event_loop=asyncio.get_running_loop(),
        # The default would drop a beat that is over a second late, which is when it matters.
        job_defaults={"misfire_grace_time": None, "coalesce": True},
    )
    scheduler.add_job(job, "interval", seconds=1, next_run_time=datetime.now(UTC))
    scheduler.start()
    try:
        yield
    finally:
        scheduler.pause()
        scheduler.shutdown(wait=False)
