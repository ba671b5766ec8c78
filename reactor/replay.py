"""Folds the log from its start into a new store: for rebuilds, and for readback of the live log."""

import time
from collections.abc import Callable
from datetime import datetime
from itertools import takewhile

from reactor.store.replica import Replica
from signalstream.errors import Unavailable
from signalstream.log import Log
from signalstream.reader import Reader

Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""

_SILENT_SECONDS = 20.0


async def replay(
    log: Log, replica: Replica, last: int, progress: Progress, until: datetime | None = None
) -> None:
    """Applies the messages up to sequence `last`, stopping early at one later than `until`."""
    heard = time.monotonic()
    async with Reader(log, replica.position) as reader:
        while replica.position.sequence < last:
            arrived = await reader.read()
            if not arrived and time.monotonic() - heard > _SILENT_SECONDS:
                raise Unavailable("The NATS server stopped answering. Start it, and try again.")
            wanted = list(
                takewhile(
                    lambda m: (
                        m.position.sequence <= last and (not until or m.position.stamp <= until)
                    ),
                    arrived,
                )
            )
            if wanted:
                replica.apply(wanted)
                await replica.commit_if_full()
                progress(replica.position.sequence, last)
                heard = time.monotonic()
            if len(wanted) < len(arrived):
                return
