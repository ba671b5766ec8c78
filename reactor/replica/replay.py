"""Folds the log from its start into a new store: for rebuilds, and for readback of the live log."""

from collections.abc import Callable
from contextlib import aclosing
from datetime import datetime
from itertools import takewhile

from reactor.replica.replica import Replica
from signalstream.log import Log
from signalstream.reader import read_up_to

Progress = Callable[[int, int], None]
"""Called with how much is done, and the total."""


async def replay(
    log: Log, replica: Replica, last: int, progress: Progress, until: datetime | None = None
) -> None:
    """Applies the messages up to sequence `last`, stopping early at one later than `until`."""
    async with aclosing(read_up_to(log, replica.position, last)) as batches:
        async for arrived in batches:
            wanted = list(takewhile(lambda m: not until or m.position.stamp <= until, arrived))
            if wanted:
                replica.apply(wanted)
                await replica.commit_if_full()
                progress(replica.position.sequence, last)
            if len(wanted) < len(arrived):
                return
