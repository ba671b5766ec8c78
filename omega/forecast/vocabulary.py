"""What a model can tell apart: names as numbers, and spans of time as bins."""

from collections import Counter
from collections.abc import Iterable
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
