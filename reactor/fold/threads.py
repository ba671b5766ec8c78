"""Caches that let a signal find its work in a long thread without reading all of it.

Each is built from the ledger when it is first wanted, so none is stored, and none changes a result.
"""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from heapq import merge
from typing import Literal

from reactor.fold.records import Record
from reactor.obligation import FINAL, WORK

Lack = Literal["queued", "delivered", "ack_received", "closed"]
# Whether work has yet to be touched by a signal of that kind. None of these turns true again.
_LACKS: dict[Lack, Callable[[Record], bool]] = {
    "queued": lambda work: work.queued_at is None,
    "delivered": lambda work: work.delivered_at is None,
    "ack_received": lambda work: work.acked_at is None,
    "closed": lambda work: work.kind == "request",
}


def age(record: Record) -> tuple[datetime, int]:
    return record.opened_at, record.number


def newest_first(by_age: list[Record], until: datetime) -> Iterator[Record]:
    end = bisect_right(by_age, until, key=lambda record: record.opened_at)
    return (by_age[place] for place in reversed(range(end)))


class OpenThread:
    """A thread's open work, by agent and age. It is dropped if an `opened_at` changes."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._work: dict[str, list[Record]] = {}
        self._lacking: dict[tuple[Lack, str], dict[str, Record]] = {}
        self._reconciliations: dict[str | None, dict[str, Record]] = {}
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        if record.kind in WORK:
            insort(self._work.setdefault(record.agent, []), record, key=age)
            for kind in _LACKS:
                if (lacking := self._lacking.get((kind, record.agent))) is not None:
                    lacking[record.id] = record
        elif record.kind == "reconciliation":
            self._reconciliations.setdefault(record.about, {})[record.id] = record

    def remove(self, record: Record) -> None:
        if record.kind in WORK:
            work = self._work[record.agent]
            del work[bisect_left(work, age(record), key=age)]
        for about in (record.about, None):
            self._reconciliations.get(about, {}).pop(record.id, None)

    def reconciliations(self, agents: Sequence[str]) -> Iterator[Record]:
        """Those that may be about one of them. With no agents named, all."""
        for about in (*agents, None) if agents else self._reconciliations:
            yield from self._reconciliations.get(about, {}).values()

    def newest_first(self, agents: Iterable[str], until: datetime) -> Iterator[Record]:
        """With no agents named, everyone's."""
        each = [newest_first(self._work.get(agent, []), until) for agent in agents or self._work]
        return each[0] if len(each) == 1 else merge(*each, key=age, reverse=True)

    def work_of(self, agent: str | None) -> list[Record]:
        return self._work.get(agent or "", [])

    def lacking(self, kind: Lack, agents: Iterable[str]) -> Iterator[Record]:
        for agent in agents or self._work:
            known = self._lacking.get((kind, agent))
            among = self._work.get(agent, []) if known is None else known.values()
            left = {w.id: w for w in among if w.state not in FINAL and _LACKS[kind](w)}
            self._lacking[kind, agent] = left
            yield from left.values()


class Past:
    """The final obligations of a thread, or of one message in it."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.work: list[Record] = []
        """By age."""
        self.latest: dict[str, Record] = {}
        """Each agent's latest work."""
        self.asked: set[str] = set()
        """The agents who had work that was not delegated to them."""
        self.counts: Counter[str] = Counter()
        for record in sorted(records, key=age):
            self.add(record)

    def add(self, record: Record) -> None:
        agent = record.agent
        self.counts[agent] += 1
        if record.kind in WORK:
            insort(self.work, record, key=age)
            self.latest[agent] = max(record, self.latest.get(agent, record), key=age)
            self.asked |= set() if record.chain else {agent}
