"""What the command line does with a client beyond its public methods."""

import contextlib
from collections import deque
from collections.abc import Sequence
from datetime import datetime

from omega.forecast.outlook import Outlook
from reactor.client.client import Client
from reactor.client.reading import Reading
from reactor.fold.records import Rejection
from reactor.memory.shapes import Memory
from reactor.policy.terms import RULES_VERSION, Policy
from reactor.protocol import Loop, Table
from signalstream.entries import PolicyChange
from signalstream.errors import Unavailable
from signalstream.link import Denied
from signalstream.signal import Signal

_BATCHES_AHEAD = 6


async def apply_policy(client: Client, policy: Policy) -> None:
    await client._control(PolicyChange(rules=RULES_VERSION, policy=policy.as_tables()))


async def loops(client: Client) -> list[Loop]:
    return await client._read("loops", list[Loop])


async def log_began(client: Client) -> datetime | None:
    """The time of the log's first message; None if it has none, or this user may not ask."""
    with contextlib.suppress(Unavailable, Denied):
        return await client._session.log.stamp_of(1)
    return None


async def memory(
    reading: Reading,
    agent: str,
    thread: str | None = None,
    limit: int = 20,
    like: str | None = None,
) -> Memory:
    return await reading._read("memory", Memory, agent=agent, thread=thread, limit=limit, like=like)


async def outlook(reading: Reading, ids: Sequence[str] | None) -> Outlook | None:
    """Of these obligations, or of all. None with no model, or if this user may not ask."""
    with contextlib.suppress(Denied):
        return await reading._read("outlook", Outlook | None, ids=ids)  # type: ignore[arg-type]
    return None


async def table(reading: Reading, query: str) -> Table:
    return await reading._table(query)


async def parquet(reading: Reading, query: str) -> bytes:
    return await reading._read("parquet", bytes, query=query)


async def forget_gone(client: Client) -> None:
    """Every reactor of the space drops its gone duty loops and followers."""
    await client._session.read(client._session.subjects.forget, type(None), {})


class Import:
    """Publishes batches of signals, staying only a little ahead of a running reactor.

    Verdicts join the log at its end. Far ahead, every answer would wait in memory for its own.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._ahead: deque[int] = deque()
        self._sequences: set[int] = set()
        self.has_reactor = True

    async def send(self, signals: Sequence[Signal]) -> None:
        """Returns once JetStream has acknowledged them all."""
        if sequences := await self._client._session.append_signals(signals):
            self._sequences.update(sequences)
            self._ahead.append(max(sequences))
        if len(self._ahead) > _BATCHES_AHEAD and self.has_reactor:
            self.has_reactor = False
            with contextlib.suppress(Unavailable, Denied):
                await self._client._read("reach", type(None), sequence=self._ahead.popleft())
                self.has_reactor = True

    async def rejections(self) -> list[Rejection]:
        """What only the fold could refuse, such as an `id_conflict`. Empty with no reactor."""
        if self._sequences and self.has_reactor:
            first, last = min(self._sequences), max(self._sequences)
            try:
                found = await self._client._read(
                    "rejections", list[Rejection], first=first, last=last
                )
                return [rejection for rejection in found if rejection.sequence in self._sequences]
            except (Unavailable, Denied):
                self.has_reactor = False
        return []
