"""Facts that cannot be applied yet.

An orphan names a message that has not arrived. A held fact stands behind an answer whose verdict
is not logged yet: applying it first would make a live fold differ from one that judges inline.
"""

from collections import OrderedDict, deque

from reactor.fold.records import Fact, Waiting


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
