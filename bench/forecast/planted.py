"""Plants a change in one agent's cases, and sees whether the alarm notices it."""

import random
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from omega.forecast.alerts import Norms, firings, in_decided_order
from omega.forecast.baseline import Forecaster
from omega.forecast.cases import Case, CaseEvent, CaseHistory
from omega.forecast.data import Moments, Vocabulary, after_events, tabulate

WINDOW = 100
FACTOR, ODD_SHARE = 10, 0.3

Change = Callable[[CaseEvent, float], tuple[CaseEvent, float]]
"""From the event that follows one of the agent's, and the gap before it, to what comes instead."""


def changes(history: CaseHistory, seed: int) -> dict[str, Change]:
    midway = Counter(event.activity for case in history.cases for event in case.events[1:-1])
    # The rarest activity that still makes up a hundredth of those within cases.
    odd = [name for name, count in midway.most_common() if count * 100 >= midway.total()][-1]
    chance = random.Random(seed).random
    return {
        "none": lambda event, gap: (event, gap),
        "slower": lambda event, gap: (event, gap * FACTOR),
        "faster": lambda event, gap: (event, gap / FACTOR),
        "odd events": lambda event, gap: (
            replace(event, activity=odd) if chance() < ODD_SHARE else event,
            gap,
        ),
    }


def busy_agents(history: CaseHistory) -> list[str]:
    """Those with a window's worth of events, the busiest first."""
    counts = Counter(event.agent for case in history.cases for event in case.events[:-1])
    return [agent for agent, count in counts.most_common() if agent and count >= WINDOW]


def changed(history: CaseHistory, vocabulary: Vocabulary, agent: str, change: Change) -> Moments:
    """The agent's moments, in the order of their events."""
    cases = []
    for case in history.cases:
        if any(event.agent == agent for event in case.events):
            events = case.events[:1]
            for before, event in pairwise(case.events):
                gap = event.at - before.at
                event, gap = change(event, gap) if before.agent == agent else (event, gap)
                events.append(replace(event, at=events[-1].at + gap))
            cases.append(Case(case.id, events))
    moments = after_events(tabulate(history.of(cases), vocabulary))
    own = moments[np.array(moments.table.agent_names)[moments.rows] == agent]
    return own[np.argsort(own.table.at[own.rows], kind="stable")]


def detection(
    forecaster: Forecaster, norms: Norms, history: CaseHistory, vocabulary: Vocabulary, seed: int
) -> dict[str, list[tuple[int, str] | None]]:
    """For each change and busy agent: after how many events it was noticed, and as what."""
    found: dict[str, list[tuple[int, str] | None]] = {}
    for name, change in changes(history, seed).items():
        for agent in (agent for agent in busy_agents(history) if agent in norms.usual):
            window = in_decided_order(changed(history, vocabulary, agent, change)[:WINDOW])
            first = next(iter(firings(forecaster.believe(window), norms)), None)
            found.setdefault(name, []).append(first and (first.moments[-1] + 1, first.change))
    return found
