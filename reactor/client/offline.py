"""Reads a store whose reactor is down."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import msgspec

from reactor.client.client import Client
from reactor.home import Home
from reactor.memory.planner import Planner
from reactor.policy.file import load_policy_file
from reactor.reads import (
    GetMemory,
    Read,
)
from reactor.replica.replica import Replica
from reactor.store_reader import StoreReader
from signalstream.redaction import Redactor

T = TypeVar("T")


class OfflineReader:
    def __init__(self, replica: Replica) -> None:
        self._planner = Planner(replica.ledger, Redactor())
        self._reader = StoreReader(replica, self._planner)
        self.home, self.as_of = Home(replica.database.path.parent), replica.position.stamp

    async def read(self, read: Read[T]) -> T:
        if isinstance(read, GetMemory):
            file = load_policy_file(self.home.policy_file, required=False)
            self._planner.redactor = file.redactor
        # Through JSON, so that values look as they do from a running reactor.
        answer = msgspec.json.encode(await self._reader.answer(read))
        return msgspec.json.decode(answer, type=read.returns())

    async def close(self) -> None:
        await self._reader.close()


@asynccontextmanager
async def open_store(
    path: Path, on_open: Callable[[datetime | None], None] = lambda as_of: None
) -> AsyncIterator[Client]:
    """A client that can only read. `on_open` gets the time of the store's last entry."""
    replica = Replica(path, read_only=True)
    reader = OfflineReader(replica)
    try:
        on_open(reader.as_of)
        yield Client(reader.home, reader)
    finally:
        await reader.close()
        await replica.close()
