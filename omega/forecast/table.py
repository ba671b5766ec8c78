"""A history as columns of numbers, with a row for each event, case after case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from omega.forecast.cases import CaseHistory
from omega.forecast.vocabulary import Bools, Floats, Ints, Vocabulary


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
