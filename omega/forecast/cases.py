"""What a forecast learns from: cases, each a run of events. Times are epoch seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

RECENT_CASES = 5_000
"""How many of the latest cases show how the agents behave now."""


class CaseEvent(msgspec.Struct, gc=False):
    activity: str
    at: float
    agent: str = ""
    group: str = ""
    priority: str = ""
    state: str = ""
    """The state that it leaves, where that is more than its activity."""


class Case(msgspec.Struct, gc=False):
    """An obligation, or a case of an event log. It has one event or more, in order."""

    id: str
    events: list[CaseEvent]
    is_open: bool = False
    due: float | None = None


@dataclass(frozen=True)
class CaseHistory:
    cases: Sequence[Case]
    now: float
    stale_after: float | None = None
    """A case goes stale by a silence longer than this. With None, by being open at its `due`."""
    impossible: Mapping[str, frozenset[str]] | None = None
    """The activities that cannot follow each state. With None, they are learned."""

    def of(self, cases: Sequence[Case]) -> "CaseHistory":
        return replace(self, cases=cases)

    def by_start(self) -> list[Case]:
        return sorted(self.cases, key=lambda case: (case.events[0].at, case.id))
