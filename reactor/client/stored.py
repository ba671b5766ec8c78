"""Reads a store whose reactor is down."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from reactor.client.reading import Reading
from reactor.service.reads import Reads
from reactor.store.replica import Replica

T = TypeVar("T")


class StoredReading(Reading):
    def __init__(self, replica: Replica) -> None:
        self._reads = Reads(replica)
        self.as_of = replica.position.stamp

    async def _read(self, method: str, shape: type[T], **arguments: object) -> T:
        # Through JSON, so that values look as they do from a running reactor.
        answer = msgspec.json.encode(await getattr(self._reads, method)(**arguments))
        return msgspec.json.decode(answer, type=shape)


@asynccontextmanager
async def open_store(path: Path) -> AsyncIterator[StoredReading]:
    replica = Replica(path, read_only=True)
    reading = StoredReading(replica)
    try:
        yield reading
    finally:
        await reading._reads.close()
        await replica.close()
