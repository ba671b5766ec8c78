"""Reads a store whose reactor is down."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from reactor.client.reading import Reading
from reactor.home import Home
from reactor.memory.planner import Planner
from reactor.policy.file import load_policy_file
from reactor.service.reads import Reads
from reactor.store.replica import Replica
from signalstream.redaction import Redactor

T = TypeVar("T")


class StoredReading(Reading):
    def __init__(self, replica: Replica) -> None:
        self._planner = Planner(replica.ledger, Redactor())
        self._reads = Reads(replica, self._planner)
        self._home = Home(replica.database.path.parent)
        self.as_of = replica.position.stamp

    async def _read(self, method: str, shape: type[T], **arguments: object) -> T:
        if method == "memory":
            file = load_policy_file(self._home.policy_file, required=False)
            self._planner.redactor = file.redactor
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
