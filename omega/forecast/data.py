"""A history as numbers: a vocabulary, a row for each event, and the moments of a forecast."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from omega.forecast.cases import CaseHistory

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

_MOST_NAMES = 500
_RARE = 5
_LEVELS = (*np.linspace(0, 1, 25)[1:-1], 0.98, 0.99, 1.0)
_INSTANT = 0.001
_LONGEST_WARP = 1.25
# A transition is taken for impossible if chance alone would have shown it this often.
_EXPECTED_IF_POSSIBLE = 20


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True):
    """In each list of names, place 0 stands for all those that are rare or new."""

    activities: list[str]
    states: list[str]
    agents: list[str]
    groups: list[str]
    priorities: list[str]
    impossible: list[tuple[int, int]]
    """Each a state, and an activity that cannot follow it."""
    gap_edges: list[float]
    """Where each bin of the time to the next event ends."""
    left_edges: list[float]
    patience: float
    """A silence this long counts as an outcome, since the next event may never come."""
    longest_gap: float
    shortest: float
    longest: float

    def warp(self, seconds: Floats) -> Floats:
        """Time on a logarithmic clock from 0 to about 1, so that minutes and months both count."""
        scale = np.log1p(self.longest / self.shortest)
        warped: Floats = np.log1p(np.maximum(seconds, 0) / self.shortest) / scale
        return np.minimum(warped, _LONGEST_WARP)

    def possible(self) -> Bools:
        """By state and activity."""
        allowed = np.ones((len(self.states), len(self.activities)), dtype=bool)
        for pair in self.impossible:
            allowed[pair] = False
        return allowed


def learn_vocabulary(history: CaseHistory) -> Vocabulary:
    events = [event for case in history.cases for event in case.events]
    pairs = [pair for case in history.cases for pair in pairwise(case.events)]
    gaps = np.array([after.at - before.at for before, after in pairs] or [0.0])
    ended = [case.events for case in history.cases if not case.is_open]
    lefts = np.array([run[-1].at - event.at for run in ended for event in run[:-1]] or [0.0])
    shortest = max(float(np.quantile(gaps[gaps > 0], 0.1)) if gaps.any() else 1.0, _INSTANT)
    activities = _common((event.activity for event in events), least=1)
    states = _common((event.state or event.activity for event in events), least=1)
    impossible = history.impossible
    if impossible is None:
        impossible = _never_seen(Counter((a.state or a.activity, b.activity) for a, b in pairs))
    patience = max(float(np.quantile(gaps, 0.95)), _INSTANT)
    return Vocabulary(
        activities=activities,
        states=states,
        agents=_common(event.agent for event in events),
        groups=_common(event.group for event in events),
        priorities=_common(event.priority for event in events),
        impossible=[
            (row, column)
            for row, state in enumerate(states)
            for column, activity in enumerate(activities)
            if row and column and activity in impossible.get(state, ())
        ],
        gap_edges=_edges(gaps, patience, history.stale_after or patience),
        left_edges=_edges(lefts),
        patience=patience,
        longest_gap=float(gaps.max()),
        shortest=shortest,
        longest=max(float(np.quantile(lefts, 0.999)), float(gaps.max()) / 10, 10 * shortest),
    )


def _common(names: Iterable[str], least: int = _RARE) -> list[str]:
    counts = Counter(names).most_common(_MOST_NAMES)
    return ["(other)", *(name for name, count in counts if count >= least)]


def _edges(spans: Floats, *also: float) -> list[float]:
    edges = np.maximum([*np.quantile(spans, _LEVELS), *also], _INSTANT)
    return [float(edge) for edge in np.unique(edges)]


def _never_seen(transitions: Counter[tuple[str, str]]) -> dict[str, frozenset[str]]:
    leaving: Counter[str] = Counter()
    arriving: Counter[str] = Counter()
    for (state, activity), count in transitions.items():
        leaving[state] += count
        arriving[activity] += count
    enough = _EXPECTED_IF_POSSIBLE * transitions.total()
    return {
        state: frozenset(
            activity
            for activity, arrivals in arriving.most_common(_MOST_NAMES)
            if departures * arrivals >= enough and not transitions[state, activity]
        )
        for state, departures in leaving.most_common(_MOST_NAMES)
    }


@dataclass(frozen=True, kw_only=True)
class EventTable:
    history: CaseHistory
    vocabulary: Vocabulary
    # What was known when the event came.
    case: Ints
    step: Ints
    at: Floats
    activity: Ints
    state: Ints
    agent: Ints
    group: Ints
    priority: Ints
    agent_names: Sequence[str]
    since_previous: Floats
    until_due: Floats
    """Infinite where there is no `due`."""
    # What came of it. A span that has not ended runs until now.
    next: Ints
    """The next event's activity, or -1."""
    gap: Floats
    left: Floats
    is_open: Bools

    def __len__(self) -> int:
        return len(self.case)


def tabulate(history: CaseHistory, vocabulary: Vocabulary) -> EventTable:
    cases = history.cases
    events = [event for case in cases for event in case.events]
    lengths = np.array([len(case.events) for case in cases], dtype=np.int64)
    case = np.repeat(np.arange(len(cases)), lengths)
    ends = np.cumsum(lengths)
    step = np.arange(len(events)) - (ends - lengths)[case]
    is_last = step == lengths[case] - 1
    at = np.array([event.at for event in events], dtype=float)
    is_open = np.array([each.is_open for each in cases], dtype=bool)[case]
    end = np.where(is_open, np.maximum(history.now, at), at[ends - 1][case])
    due = np.array([np.inf if each.due is None else each.due for each in cases], dtype=float)
    activity = _numbers((event.activity for event in events), vocabulary.activities)
    agent_names = [event.agent for event in events]
    return EventTable(
        history=history,
        vocabulary=vocabulary,
        case=case,
        step=step,
        at=at,
        activity=activity,
        state=_numbers((event.state or event.activity for event in events), vocabulary.states),
        agent=_numbers(agent_names, vocabulary.agents),
        group=_numbers((event.group for event in events), vocabulary.groups),
        priority=_numbers((event.priority for event in events), vocabulary.priorities),
        agent_names=agent_names,
        since_previous=np.where(step > 0, at - np.roll(at, 1), 0),
        until_due=due[case] - at,
        next=np.where(is_last, -1, np.roll(activity, -1)),
        gap=np.where(is_last, end, np.roll(at, -1)) - at,
        left=end - at,
        is_open=is_open,
    )


def _numbers(names: Iterable[str], known: list[str]) -> Ints:
    places = {name: place for place, name in enumerate(known) if place}
    return np.array([places.get(name, 0) for name in names], dtype=np.int64)


@dataclass(frozen=True)
class Moments:
    table: EventTable
    rows: Ints
    silence: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Bools | Ints | slice) -> "Moments":
        return Moments(self.table, self.rows[which], self.silence[which])

    def __add__(self, other: "Moments") -> "Moments":
        rows = np.concatenate([self.rows, other.rows])
        return Moments(self.table, rows, np.concatenate([self.silence, other.silence]))

    @property
    def next(self) -> Ints:
        return self.table.next[self.rows]

    @property
    def gap(self) -> Floats:
        return self.table.gap[self.rows] - self.silence

    @property
    def left(self) -> Floats:
        return self.table.left[self.rows] - self.silence

    @property
    def has_ended(self) -> Bools:
        """Whether the end of its case is known."""
        return ~self.table.is_open[self.rows]

    @property
    def is_stale_by_gap(self) -> bool:
        return self.table.history.stale_after is not None

    @property
    def horizon(self) -> Floats:
        """The time until it would go stale. Not positive if it has."""
        stale_after = self.table.history.stale_after
        limit = self.table.until_due[self.rows] if stale_after is None else stale_after
        return limit - self.silence

    def went_stale(self) -> tuple[Bools, Bools]:
        """Whether it did, and whether that counts: it lay ahead, and its time has come since.

        Work that ended early is left out too while its time has not come. Its open peers are.
        """
        horizon, table = self.horizon, self.table
        span = self.gap if self.is_stale_by_gap else self.left
        is_decided = table.at[self.rows] + self.silence + horizon < table.history.now
        return span > horizon, (horizon > 0) & (is_decided | ~table.is_open.any())


def after_events(table: EventTable) -> Moments:
    """Right after each event that did not end its case."""
    rows = np.flatnonzero((table.next >= 0) | table.is_open)
    return Moments(table, rows, np.zeros(len(rows)))


def during_silences(table: EventTable, random: np.random.Generator) -> Moments:
    """Some way into the silences. A look is timed without regard to when the silence ends."""
    rows, vocabulary = after_events(table).rows, table.vocabulary
    longest = max(vocabulary.longest, float(table.gap.max(initial=0)))
    silence = np.exp(random.uniform(np.log(vocabulary.shortest), np.log(longest), len(rows)))
    return Moments(table, rows, silence)[silence < table.gap[rows]]


def at_present(table: EventTable) -> Moments:
    """Now, for each open case."""
    rows = np.flatnonzero(table.is_open & (table.next < 0))
    return Moments(table, rows, table.gap[rows])
