"""A table's events as tensors. Each row holds only what was known when its event came."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from omega.forecast.data import Bools, EventTable, Floats, Ints
from omega.forecast.scores import DAY

_DAY_HARMONICS, _WEEK_HARMONICS, _PACE_HARMONICS = (1, 2, 3, 4), (1, 2, 3), (1, 2, 4)
_HIDDEN_NAMES = 0.1
CLOCK_SIZE = 2 * len(_DAY_HARMONICS) + 2 * len(_WEEK_HARMONICS) + 7
PACE_SIZE = 13 + 4 * len(_PACE_HARMONICS)


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Senses(NamedTuple):
    activity: Tensor
    agent: Tensor
    group: Tensor
    priority: Tensor
    clock: Tensor
    """The time of day and of week."""
    pace: Tensor
    """How the case has gone so far."""
    gap: Tensor
    """Since the event before, warped."""
    is_first: Tensor

    def at(self, rows: Tensor) -> "Senses":
        return Senses(*(column[rows] for column in self))


def sense(table: EventTable) -> Senses:
    names = (table.activity, table.agent, table.group, table.priority)
    clock = [
        *_waves(table.at / DAY, _DAY_HARMONICS),
        *_waves(table.at / (7 * DAY), _WEEK_HARMONICS),
        *(table.at // DAY % 7 == weekday for weekday in range(7)),
    ]
    activity, agent, group, priority = map(torch.from_numpy, names)
    return Senses(
        activity,
        agent,
        group,
        priority,
        clock=floats(np.stack(clock, axis=1)),
        pace=floats(np.stack(_pace(table), axis=1)),
        gap=floats(table.vocabulary.warp(table.since_previous)),
        is_first=torch.from_numpy(table.step == 0),
    )


def at_times_hidden(names: Tensor, is_training: bool) -> Tensor:
    """So that place 0, which stands for every new name, is trained too."""
    return names * (torch.rand(names.shape) >= _HIDDEN_NAMES) if is_training else names


def floats(values: Floats | Bools) -> Tensor:
    return torch.from_numpy(np.asarray(values, dtype=np.float32))


def _pace(table: EventTable) -> list[Floats]:
    warp, rows = table.vocabulary.warp, np.arange(len(table))
    first = rows - table.step
    gap, age = warp(table.since_previous), warp(table.at - table.at[first])
    until_due = np.where(np.isfinite(table.until_due), table.until_due, 0)
    pace = [2 * gap, 2 * age, np.log1p(table.step), warp(until_due) - warp(-until_due)]
    agents = np.unique(np.array(table.agent_names, dtype=object), return_inverse=True)[1]
    for column in (table.activity, agents, table.group):
        has_changed = (column != np.roll(column, 1)) & (table.step > 0)
        changes = has_changed.cumsum()
        since = np.maximum.accumulate(np.where(has_changed, rows, first))
        held = warp(table.at - table.at[since])
        pace += [has_changed.astype(float), np.log1p(changes - changes[first]), 2 * held]
    return [*pace, *_waves(gap, _PACE_HARMONICS), *_waves(age, _PACE_HARMONICS)]


def _waves(turns: Floats, harmonics: tuple[int, ...]) -> list[Floats]:
    return [wave(2 * np.pi * each * turns) for each in harmonics for wave in (np.sin, np.cos)]


def lay_out(table: EventTable, lanes: int, random: np.random.Generator | None = None) -> Ints:
    """The table's rows by time, then lane, with -1 after a lane's end. No case is split."""
    lengths = np.bincount(table.case)
    order = random.permutation(len(lengths)) if random else np.arange(len(lengths))
    starts = np.cumsum(lengths[order]) - lengths[order]
    lane = starts * lanes // len(table)
    place = starts - starts[np.searchsorted(lane, lane)]
    rank = np.argsort(order)[table.case]
    times = place[rank] + table.step
    laid = np.full((times.max() + 1, lane[-1] + 1), -1)
    laid[times, lane[rank]] = np.arange(len(table))
    return laid
