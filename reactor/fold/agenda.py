"""The deadlines that have been set, in (deadline, id) order."""

from collections.abc import Mapping
from datetime import UTC, datetime
from heapq import heapify, heappop, heappush
from typing import Literal, get_args

from reactor.fold.records import Record

Deadline = Literal["debt_at", "lease_until", "retry_at", "stale_at"]
DEADLINES: tuple[Deadline, ...] = get_args(Deadline)

_NEVER = datetime.max.replace(tzinfo=UTC)
_MOST_STAGED = 2000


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
