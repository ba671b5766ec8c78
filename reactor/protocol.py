"""What clients and the running service say to each other. None of it is logged."""

from datetime import datetime
from typing import Any

import msgspec

from omega.memory.plan import Plan
from omega.run import Earlier
from reactor.fold.records import Result
from reactor.obligation import Obligation
from signalstream.entries import Diff
from signalstream.signals import Action
from signalstream.subjects import token

Values = dict[str, str | int | float | None]


class Subjects:
    def __init__(self, space: str) -> None:
        self._prefix = f"reactor.{space}"
        self.watch = f"{self._prefix}.watch"
        self.beat = f"{self._prefix}.beat"
        self.forget = f"{self._prefix}.forget"
        self.original = f"{self._prefix}.original"

    def read(self, method: str) -> str:
        """Answered by any one reactor."""
        return f"{self._prefix}.read.{method}"

    def instance(self, instance: str, method: str) -> str:
        return f"{self._prefix}.instance.{instance}.{method}"

    def page(self, instance: str, ticket: str) -> str:
        return f"{self._prefix}.page.{instance}.{ticket}"

    def poll(self, agent: str | None) -> str:
        return f"{self._prefix}.poll.{'*' if agent is None else token(agent)}"

    def results(self, lane: str, caller: str) -> str:
        return f"{self._prefix}.results.{lane}.{caller}"


class Original(msgspec.Struct):
    """An answer before it was masked. The reactor judges this, and then forgets it."""

    ticket: str
    text: str | None
    actions: list[Action] | None


class Grant(msgspec.Struct, omit_defaults=True, gc=False):
    """A lease that a claim won, with what the attempt needs."""

    obligation: Obligation
    lease_seconds: float
    timeout_seconds: float
    attempts_left: int
    """After this one."""
    work: Obligation | None = None
    """For a review or reconciliation, the open work that it concerns."""
    baseline: dict[str, Any] | None = None
    inherited_baseline: dict[str, Any] | None = None
    plan: Plan | None = None
    earlier: Earlier | None = None
    """The turns of its thread before it, if there were any."""
    diff: Diff | None = None
    """What a reviewer is to look at, or what has been approved and is to land."""


class EntryResult(msgspec.Struct, omit_defaults=True, gc=False):
    """The fold's answer to one entry."""

    id: str
    result: Result
    grants: list[Grant] = []
    more: bool = False
    """After a claim: the queue has more that is ready."""


class Poll(msgspec.Struct):
    """A duty loop's sign of life. With a reply subject, it also asks to hear of ready work."""

    holder: str
    working: int = 0
    paused: str | None = None
    """Why the holder itself is claiming nothing."""
    budget: int | None = None
    leaving: bool = False
    via: str = "loop"
    leases: list[tuple[str, int]] = []
    """Its long attempts, by obligation and fence. It asks to hear when one of them is taken."""
    wants_work: bool = True


class Watch(msgspec.Struct):
    ids: list[str]
    after: int
    """The last log message that the client has seen acknowledged."""


class Settled(msgspec.Struct, omit_defaults=True):
    obligations: list[Obligation] = []
    too_large: list[str] = []
    unknown: list[str] = []


class Loop(msgspec.Struct):
    agent: str
    holder: str
    state: str
    """idle, working, paused or gone."""
    working: int
    seen_at: datetime
    reason: str | None = None
    via: str = "loop"
    """loop, or mcp."""


class Beat(msgspec.Struct):
    """A follower's sign of life."""

    host: str
    path: str
    sent: int = 0
    rejected: int = 0
    leaving: bool = False


class FollowerStatus(msgspec.Struct):
    host: str
    path: str
    state: str
    """following or gone."""
    seen_at: datetime
    sent: int
    rejected: int


class Table(msgspec.Struct):
    columns: list[str]
    rows: list[list[Any]]

    def as_objects(self) -> list[dict[str, Any]]:
        """A repeated column name gets a number, so that no value is lost."""
        names: list[str] = []
        for column in self.columns:
            numbered = (f"{column}_{n}" if n else column for n in range(len(self.columns) + 1))
            names.append(next(name for name in numbered if name not in names))
        return [dict(zip(names, row, strict=True)) for row in self.rows]
