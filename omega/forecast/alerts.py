"""Notices that an agent has changed, and turns lasting surprise into one alert.

Surprise heats, and ordinary events cool. Only while it stays hot does the heat consolidate, and
enough of that fires the alarm. It cannot fire again until it has cooled.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from omega.forecast.baseline import Beliefs, median, survival
from omega.forecast.data import EventTable, Floats, Moments, after_events
from omega.forecast.outlook import Alert, Change

_SLACK, _RETAINED = 0.4, 0.99
_CONSOLIDATED, _SOFTENING = 8.0, 0.9
_HOTTEST, _COOLED = 1.5, 0.25

CHANGES: tuple[Change, ...] = get_args(Change)

NOTICEABLE = 1.0
"""Seconds. A smaller difference is the machine's, and not the agent's."""

_FEWEST_USUAL, _MOST_USUAL = 10, 200
_MOST_SURPRISE, _TINY = 3.0, 1e-6
_LEAST_DEVIATION = 0.5
_LOGISTIC_DEVIATION = np.pi / np.sqrt(3)
_COOLEST_HOT, _HOT_QUANTILE = 10.0, 0.99


class Alarm:
    """For one agent. It has a strand for each way of being surprised, and fires once for all."""

    def __init__(self, hot: Sequence[float]) -> None:
        self.heat = [0.0] * len(hot)
        self.fired: int | None = None
        """The strand that set it off, until it has cooled."""
        self._hot, self._mass = hot, [0.0] * len(hot)

    def observe(self, surprise: Sequence[float]) -> bool:
        """Takes each strand's surprise, in standard deviations. True if this one fires it."""
        for strand, (value, hot) in enumerate(zip(surprise, self._hot, strict=True)):
            heat = min(max(self.heat[strand] * _RETAINED + value - _SLACK, 0.0), _HOTTEST * hot)
            mass = self._mass[strand]
            self.heat[strand], self._mass[strand] = (
                heat,
                mass + 1 if heat > hot else mass * _SOFTENING,
            )
        if self.fired is not None:
            if all(heat <= _COOLED * hot for heat, hot in zip(self.heat, self._hot, strict=True)):
                self.fired, self._mass = None, [0.0] * len(self._hot)
            return False
        if max(self._mass) >= _CONSOLIDATED:
            self.fired = self._mass.index(max(self._mass))
        return self.fired is not None


class Norms(msgspec.Struct, frozen=True):
    """How surprising ordinary work is. Each list has a number for each of `CHANGES`."""

    hot: list[float]
    """The heat that it seldom reaches."""
    usual: dict[str, list[float]]
    """Each agent's mean surprise. One that is not here has no past to differ from."""


class Firing(NamedTuple):
    agent: str
    change: Change
    at: float
    moments: list[int]
    """The agent's moments, from when the heat began until the alarm fired."""
    is_lasting: bool


def decided(table: EventTable) -> Moments:
    """After each event whose sequel is known: another event, or a long silence. In that order."""
    moments, patience = after_events(table), table.vocabulary.patience
    return in_decided_order(moments[(moments.next >= 0) | (moments.gap > patience)])


def in_decided_order(moments: Moments) -> Moments:
    return moments[np.argsort(decided_at(moments), kind="stable")]


def learn_norms(beliefs: Beliefs) -> Norms:
    """Real work comes in bursts and has holidays, so "hot" is set above what it usually reaches.

    That leaves out the last third, so that a recent change does not pass for ordinary.
    """
    surprise, usual, heats = surprises(beliefs), {}, [[0.0] * len(CHANGES)]
    for agent, own in _by_agent(beliefs.moments):
        if len(own) >= _FEWEST_USUAL:
            usual[agent] = surprise[own[-_MOST_USUAL:]].mean(axis=0).clip(min=0).round(3).tolist()
        alarm = Alarm([np.inf] * len(CHANGES))
        for moment in takewhile(lambda moment: moment < 2 * len(surprise) / 3, own):
            alarm.observe(surprise[moment].tolist())
            heats.append(alarm.heat.copy())
    hot = np.maximum(np.quantile(heats, _HOT_QUANTILE, axis=0), _COOLEST_HOT)
    return Norms(hot.tolist(), usual)


def surprises(beliefs: Beliefs) -> Floats:
    """For each moment and each of `CHANGES`, in standard deviations from what was forecast."""
    moments, vocabulary = beliefs.moments, beliefs.moments.table.vocabulary
    edges, came = np.array([0, *vocabulary.gap_edges]), moments.gap <= vocabulary.patience
    ends = np.searchsorted(edges[1:], moments.gap.clip(max=vocabulary.patience)) + 1
    before, after = (survival(beliefs.gap, vocabulary.gap_edges, edges[ends - n]) for n in (1, 0))
    longer = np.where(came, (before + after) / 2, after / 2).clip(_TINY, 1 - _TINY)
    slower = np.log((1 - longer) / longer) / _LOGISTIC_DEVIATION
    slower *= abs(moments.gap - median(beliefs.gap, vocabulary.gap_edges)) >= NOTICEABLE
    information = -np.log(beliefs.next + _TINY)
    excess = information - (beliefs.next * information).sum(axis=1, keepdims=True)
    spread = np.sqrt((beliefs.next * excess**2).sum(axis=1)).clip(min=_LEAST_DEVIATION)
    unusual = excess[np.arange(len(moments)), moments.next] / spread
    strands = np.column_stack([slower, -slower, unusual * came])
    return strands.clip(-_MOST_SURPRISE, _MOST_SURPRISE)


def firings(beliefs: Beliefs, norms: Norms) -> list[Firing]:
    """Each time that an agent's alarm fired. `beliefs` are of `decided` moments."""
    surprise, times = surprises(beliefs), decided_at(beliefs.moments)
    found: list[Firing] = []
    for agent, own in _by_agent(beliefs.moments):
        if agent not in norms.usual:
            continue
        alarm, began = Alarm(norms.hot), [0] * len(CHANGES)
        beyond_usual = (surprise[own] - norms.usual[agent]).tolist()
        for count, (moment, strands) in enumerate(zip(own, beyond_usual, strict=True), start=1):
            if alarm.observe(strands) and alarm.fired is not None:
                heated = own[began[alarm.fired] : count]
                found.append(Firing(agent, CHANGES[alarm.fired], times[moment], heated, False))
            began = [
                since if heat else count for since, heat in zip(began, alarm.heat, strict=True)
            ]
        if alarm.fired is not None:
            found[-1] = found[-1]._replace(is_lasting=True)
    return found


def alerts(beliefs: Beliefs, norms: Norms) -> list[Alert]:
    """One for each agent whose alarm has not cooled."""
    return [
        Alert(f.agent, f.change, datetime.fromtimestamp(f.at, UTC), _detail(f, beliefs))
        for f in firings(beliefs, norms)
        if f.is_lasting
    ]


def _detail(firing: Firing, beliefs: Beliefs) -> str:
    moments, vocabulary = (
        beliefs.moments[np.array(firing.moments)],
        beliefs.moments.table.vocabulary,
    )
    if firing.change in ("slower", "faster"):
        longer = survival(beliefs.gap[firing.moments], vocabulary.gap_edges, moments.gap)
        count = ((longer < 0.5) if firing.change == "slower" else (longer > 0.5)).sum()
        return f"is {firing.change} than it used to be, in {count} of {len(moments)} steps"
    came = moments.next >= 0
    seen = np.bincount(moments.next[came], minlength=len(vocabulary.activities))
    expected = beliefs.next[firing.moments][came].sum(axis=0)
    most = int(np.where(seen, (seen - expected) / np.sqrt(expected + 1), -np.inf).argmax())
    # Read from a case, since an activity that training never saw has no name in the vocabulary.
    table, row = moments.table, moments.rows[moments.next == most][0]
    what = table.history.cases[table.case[row]].events[table.step[row] + 1].activity
    return (
        f"acts unlike it used to: {what} came {seen[most]} times in {came.sum()} steps, "
        f"where {expected[most]:.0f} were expected"
    )


def decided_at(moments: Moments) -> Floats:
    table = moments.table
    at: Floats = table.at[moments.rows] + moments.gap.clip(max=table.vocabulary.patience)
    return at


def _by_agent(moments: Moments) -> Iterator[tuple[str, list[int]]]:
    own, names = defaultdict(list), moments.table.agent_names
    for moment, row in enumerate(moments.rows.tolist()):
        own[names[row]].append(moment)
    return ((agent, each) for agent, each in own.items() if agent)
