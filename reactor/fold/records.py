"""What the fold keeps and puts out. These shapes are stored, so fields are only ever added."""

from datetime import date, datetime
from typing import Any, Generic, Literal, TypeVar

import msgspec

from omega.run import Run
from reactor.fold.transitions import Refusal
from reactor.obligation import Kind, Obligation, State
from signalstream.entries import Diff, Error, Standing, Verdict
from signalstream.signals import Action, RunEnding, Signal, Usage

E = TypeVar("E", covariant=True)


class Answer(msgspec.Struct, omit_defaults=True, gc=False):
    """An `answered` signal that has no verdict yet."""

    entry: int
    at: datetime
    text: str | None = None
    actions: list[Action] | None = None
    ending: RunEnding | None = None
    todos: list[str] | None = None
    masked: str | None = None
    """Set if it was masked: the ticket under which its sender handed over the original."""
    usage: Usage | None = None

    @property
    def run(self) -> Run:
        return Run(self.text, self.ending, self.actions, self.todos, None, self.masked is not None)


class FollowUp(msgspec.Struct, gc=False):
    at: datetime
    text: str | None


class TaughtRule(msgspec.Struct, omit_defaults=True, gc=False):
    """One refusal, and how it was counted, so that overruling it can take that back."""

    error: Error
    counted: Literal["with", "without"] | None = None
    detail: str = ""


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first work in a chain of requests made from inside attempts. Its budgets bind them."""

    obligation: str
    agent: str
    thread: str
    budget: int | None = None


class Record(Obligation, kw_only=True, omit_defaults=True):
    """An obligation with the fold's own bookkeeping."""

    number: int = 0
    """Its place in the order of opening, which settles ties in time."""
    announced: bool = False
    """Its `received` signal has been seen."""
    reached_at: datetime | None = None
    """The latest delivery, ACK or answer: a failure older than this is history."""
    debt_at: datetime | None = None
    stale_at: datetime | None = None
    went_stale: bool = False
    reviews: int = 0
    too_old: bool = False
    released: bool = False
    """An operator handed it to the duty loops, whatever its source and age."""
    forgiven: int = 0
    """Attempts made before the last requeue; they no longer count towards the limit."""
    reported: int = 0
    """The fence of the last attempt that has reported."""
    baseline: dict[str, Any] | None = None
    inherited_baseline: dict[str, Any] | None = None
    answers: tuple[Answer, ...] = ()
    follow_up: FollowUp | None = None
    """Set if the requester wrote again while an answer was waiting for its verdict."""
    chain: tuple[str, ...] = ()
    """The agents who delegated it down to here."""
    child: str | None = None
    delegations: int = 0
    lessons: tuple[TaughtRule, ...] = ()
    disputed_at: datetime | None = None
    """When a source reopened it before it had ended here. Earlier answers are the ones at fault."""
    reason_before: str | None = None
    """Its own reason, while a dependency blocks it."""
    continued_by: tuple[str, ...] = ()
    """The later messages that went on with it."""
    was_put_off: bool = False
    """Its `due` is the policy's, counted from the latest of those."""
    judged_until: datetime | None = None
    """When its host's hook last took it. The hook judges the answers from before."""
    depth: int = 0
    """How often the work was passed on before it was asked for. Its `chain` adds to that."""
    origin: Origin | None = None
    budget: int | None = None
    """The attempts an hour of the runner that last claimed it."""
    followed_at: datetime | None = None
    """In a watched conversation, when its requester next wrote about something else."""
    worked_at: datetime | None = None
    """When its agent then ended a turn in which it may have delivered it."""
    copy: str | None = None
    """The kind of copy that it was read from, while that may be why it has no reply."""
    before_doubt: tuple[str | None, Verdict | None, datetime | None] | None = None
    """Its reason, verdict and `debt_at`, for when a later copy removes the doubt."""
    diff: Diff | None = None
    """What its reviewer sees, and later what it approved."""

    def public(self) -> Obligation:
        return Obligation(**{name: getattr(self, name) for name in Obligation.__struct_fields__})

    def for_sending(self) -> Obligation:
        """A record's JSON reads as an obligation and is quicker to write, unless it is bulky."""
        is_bulky = self.baseline or self.inherited_baseline or self.answers or self.diff
        return self.public() if is_bulky else self


class Limits(msgspec.Struct, omit_defaults=True):
    """What can hold one agent back."""

    paused: str | None = None
    """The reason, while it is paused."""
    pause_revision: int = 0
    """It rises each time that the agent is paused or resumed."""
    spent: list[tuple[datetime, int]] = []
    """The last hour's attempts under a budget: a minute's last one, and how many it had."""
    failures: dict[str, int] = {}
    """The failed runs since its last sound one, by obligation."""
    rests_until: datetime | None = None
    rests: int = 0
    """The usage or rate limits that it has met since its last run that met none."""
    limit: str = ""
    """What the provider said of the latest."""
    held_since: datetime | None = None
    """The start of its rests in a row, or of a pause that no person asked for."""
    day: date | None = None
    today: Usage | None = None
    """What its runs cost on that day, in UTC."""
    passed_on: Usage | None = None
    """What the work that it asked others for cost on that day."""
    unpriced: str | None = None
    """The model of its latest run, if its price is not known."""
    uncounted: int = 0
    """Its runs on that day whose cost is not known in full."""
    partial: Usage | None = None
    """The tokens that those did show."""
    dearest: Usage | None = None
    """The most tokens and dollars of one run, on `dearest_on`, the last day that had one."""
    dearest_on: date | None = None
    busy_at: datetime | None = None
    """Its latest claim or renewal, which was on `busy_with`."""
    busy_with: str | None = None


class Goal(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A check that an agent is to keep passing."""

    name: str
    agent: str
    check: str
    text: str | None = None
    every_seconds: float
    budget: int
    since: datetime
    revision: int
    standing: Standing | None = None
    detail: str | None = None
    paused: str | None = None
    repair: str | None = None
    spent: int = 0
    """The runs of its ended repairs, less those of the open one that a resume forgave."""
    not_before: datetime | None = None


class Result(msgspec.Struct, omit_defaults=True, gc=False):
    """What became of an entry that asked for something."""

    refusal: Refusal | None = None
    fences: dict[str, int] | None = None
    """The leases that a claim won, by obligation."""
    obligation: str | None = None
    """The obligation that an action opened."""
    state: State | None = None
    paused: str | None = None
    """After a report that left the agent paused, the reason."""
    usage: Usage | None = None
    """What a reported run cost, with its price."""


class Logged(msgspec.Struct, Generic[E], gc=False):
    """An entry in its place. Entries are numbered from 1, across messages."""

    number: int
    sequence: int
    lane: str
    logged_at: datetime
    at: datetime
    entry: E
    result: Result | None = None


Fact = Logged[Signal]
Waiting = Literal["orphan", "held"]

# A plain tuple, as there are several for every obligation: its number, the entry's (None for a
# deadline), log time, the rule, and the kind, state and reason that the rule left.
Step = tuple[int, int | None, datetime, str, Kind, State, str | None]


class Rejection(msgspec.Struct, gc=False):
    """A quarantined entry."""

    number: int
    sequence: int
    lane: str
    logged_at: datetime
    reason: str
    text: str


def id_conflict(entry_id: str) -> str:
    """The reason of a rejection: its code, and then words."""
    return (
        f"id_conflict: the id {entry_id!r} was used before with other content; "
        "give this one a new id"
    )


class Counts(msgspec.Struct):
    entries: int = 0
    policies: int = 0
    signals: int = 0
    duplicates: int = 0
    rejected: int = 0
    opened: int = 0
    completed: int = 0
    suppressed: int = 0


class Changes(msgspec.Struct):
    """All that a stretch of the log changed."""

    obligations: dict[str, Record] = {}
    steps: list[Step] = []
    rejections: list[Rejection] = []
    waiting: dict[int, tuple[Waiting, Fact] | None] = {}
    """Facts that began to wait, or stopped (None), by entry number."""

    def extend(self, later: "Changes") -> None:
        self.obligations |= later.obligations
        self.steps += later.steps
        self.rejections += later.rejections
        self.waiting |= later.waiting
