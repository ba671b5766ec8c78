"""Personal queues: each agent's open obligations, and which of them to serve next."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from heapq import heapify, heappop, heappush

from reactor.fold.records import Record
from reactor.obligation import Obligation

Rank = tuple[int, datetime, int, str]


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
