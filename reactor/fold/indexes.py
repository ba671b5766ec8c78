"""The ledger's indexes: deadlines, each agent's queue, and the facts that must wait.

An orphan names a message that has not arrived. A held fact stands behind an answer whose verdict
is not logged yet: applying it first would make a live fold differ from one that judges inline.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from heapq import heapify, heappop, heappush
from typing import Literal, get_args

from reactor.fold.records import Fact, Record, Waiting
from reactor.obligation import Obligation

Deadline = Literal["debt_at", "lease_until", "retry_at", "stale_at"]
DEADLINES: tuple[Deadline, ...] = get_args(Deadline)

_NEVER = datetime.max.replace(tzinfo=UTC)
_MOST_STAGED = 2000

Rank = tuple[int, datetime, int, str]


class Deadlines:
    """A deadline stands while its obligation's field holds it; nothing is ever taken out.

    Most are met long before they pass, so new ones wait in a list, and few reach the heap.
    """

    def __init__(self, open_records: Mapping[str, Record]) -> None:
        self._open = open_records
        self.clear()

    def clear(self) -> None:
        self.soonest = _NEVER
        """No deadline is earlier than this."""
        self._heap: list[tuple[datetime, str, Deadline]] = []
        self._staged: dict[Deadline, list[Record]] = {name: [] for name in DEADLINES}
        self._staged_from = dict.fromkeys(DEADLINES, _NEVER)

    def add(self, record: Record, name: Deadline, moment: datetime) -> None:
        staged = self._staged[name]
        staged.append(record)
        if moment < self._staged_from[name]:
            self._staged_from[name] = moment
            self.soonest = min(self.soonest, moment)
        if len(staged) > _MOST_STAGED:
            self._unstage(name)

    def has_passed(self, moment: datetime) -> bool:
        """Whether a deadline that still stands is no later than `moment`."""
        if moment < self.soonest:
            return False
        for name, earliest in self._staged_from.items():
            if earliest <= moment:
                self._unstage(name)
        heap = self._heap
        while heap and not self._stands(*heap[0]):
            heappop(heap)
        self.soonest = min(heap[0][0] if heap else _NEVER, *self._staged_from.values())
        return self.soonest <= moment and self.soonest is not _NEVER

    def pop(self) -> tuple[datetime, str, Deadline]:
        """The one that `has_passed` has just found."""
        return heappop(self._heap)

    def _unstage(self, name: Deadline) -> None:
        for record in self._staged[name]:
            if (moment := getattr(record, name)) is not None:
                heappush(self._heap, (moment, record.id, name))
        self._staged[name], self._staged_from[name] = [], _NEVER
        if len(self._heap) > 6 * len(self._open) + 10_000:
            self._heap = [item for item in self._heap if self._stands(*item)]
            heapify(self._heap)

    def _stands(self, moment: datetime, obligation: str, name: Deadline) -> bool:
        record = self._open.get(obligation)
        return record is not None and bool(getattr(record, name) == moment)


def rank(record: Record) -> Rank:
    """Higher priority first; age breaks ties."""
    return -record.priority, record.opened_at, record.number, record.id


def is_ready(obligation: Obligation) -> bool:
    return obligation.state == "queued" and obligation.claimable and obligation.retry_at is None


class Queues:
    """An agent's heap is a cache: built when first asked for, and cleaned as it is read."""

    def __init__(self) -> None:
        self.owed: defaultdict[str, dict[str, Record]] = defaultdict(dict)
        self._heaps: dict[str, list[Rank]] = {}

    def of(self, agent: str) -> Iterable[Record]:
        return self.owed.get(agent, {}).values()

    def offer(self, record: Record) -> None:
        """Call whenever an obligation may have become ready, or changed its rank."""
        heap = self._heaps.get(record.agent)
        if heap is None or not is_ready(record):
            return
        if len(heap) > 2 * len(self.owed[record.agent]) + 1000:
            del self._heaps[record.agent]
        else:
            heappush(heap, rank(record))

    def head(self, agent: str) -> Record | None:
        owed = self.owed.get(agent)
        if not owed:
            return None
        heap = self._heaps.get(agent)
        if heap is None:
            heap = self._heaps[agent] = [rank(r) for r in owed.values() if is_ready(r)]
            heapify(heap)
        while heap:
            record = owed.get(heap[0][3])
            if record is not None and is_ready(record) and rank(record) == heap[0]:
                return record
            heappop(heap)
        return None


class WaitingRoom:
    def __init__(self) -> None:
        self.orphans: OrderedDict[int, Fact] = OrderedDict()
        self.held: dict[str, deque[Fact]] = {}
        self.changes: dict[int, tuple[Waiting, Fact] | None] = {}
        self._by_message: dict[tuple[str, str | None], deque[Fact]] = {}
        self._is_in_order = True

    def add_orphan(self, fact: Fact) -> None:
        if self.orphans and fact.number < next(reversed(self.orphans)):
            self._is_in_order = False
        self.orphans[fact.number] = fact
        self._by_message.setdefault((fact.entry.thread, fact.entry.message), deque()).append(fact)
        self.changes[fact.number] = ("orphan", fact)

    def orphans_of(self, thread: str, message: str | None) -> list[Fact]:
        return list(self._by_message.get((thread, message), ()))

    def drop_oldest_orphan(self) -> Fact:
        # A fact that was held comes in late, and a restart would put it back in log order.
        if not self._is_in_order:
            self.orphans, self._is_in_order = OrderedDict(sorted(self.orphans.items())), True
        _, fact = self.orphans.popitem(last=False)
        key = (fact.entry.thread, fact.entry.message)
        self._by_message[key].popleft()
        if not self._by_message[key]:
            del self._by_message[key]
        self.changes[fact.number] = None
        return fact

    def adopt(self, thread: str, message: str) -> bool:
        """Puts the message's orphans next in line in their thread; False if it has none."""
        facts = self._by_message.pop((thread, message), None)
        if not facts:
            return False
        self.held.setdefault(thread, deque()).extendleft(reversed(facts))
        for fact in facts:
            del self.orphans[fact.number]
            self.changes[fact.number] = ("held", fact)
        return True

    def hold(self, fact: Fact) -> None:
        self.held.setdefault(fact.entry.thread, deque()).append(fact)
        self.changes[fact.number] = ("held", fact)

    def release(self, thread: str) -> Fact:
        fact = self.held[thread].popleft()
        if not self.held[thread]:
            del self.held[thread]
        self.changes[fact.number] = None
        return fact
