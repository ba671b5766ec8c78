"""The statistical baseline: what followed like moments before.

Moments are alike by their activity, then by how long the silence has lasted, then by their agent.
Each finer count leans on the coarser one, so a rare combination falls back on a common one.

A span is forecast as a hazard for each bin of time: its chance of ending there, if it gets there.
So work that is still open teaches what it can, and one curve gives the risk for any `due`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from omega.forecast.data import (
    Bools,
    EventTable,
    Floats,
    Ints,
    Moments,
    after_events,
    during_silences,
)

_SURE = 1e-6

_SILENCES = 8
_LOOKS = 4
# For each level, how many observations the level above it is worth.
_LEANING = (0.5, 2.0, 5.0, 20.0)


@dataclass(frozen=True)
class Beliefs:
    moments: Moments
    next: Floats
    gap: Floats
    left: Floats
    similar: Ints | None = None
    """Places in the core's list of remembered cases, or -1."""

    def likeliest_next(self) -> Ints:
        """Never place 0, which names nothing."""
        likeliest: Ints = self.next[:, 1:].argmax(axis=1) + 1
        return likeliest

    def risk(self) -> Floats:
        moments, vocabulary = self.moments, self.moments.table.vocabulary
        if moments.is_stale_by_gap:
            return survival(self.gap, vocabulary.gap_edges, moments.horizon)
        return survival(self.left, vocabulary.left_edges, moments.horizon)

    def median_left(self) -> Floats:
        return median(self.left, self.moments.table.vocabulary.left_edges)


class Forecaster(Protocol):
    def believe(self, moments: Moments) -> Beliefs: ...


def exposure(edges: list[float], spans: Floats) -> Floats:
    """For each span, how much of each bin it covers."""
    bounds = np.array([0, *edges])
    covered: Floats = (spans[:, None] - bounds[:-1]) / np.diff(bounds)
    return covered.clip(0, 1).astype(np.float32)


def outcomes(edges: list[float], spans: Floats, has_ended: Bools) -> tuple[Floats, Floats]:
    """For each span, the bins that it outlasted, and the one in which it ended."""
    ended = (np.searchsorted(edges, spans)[:, None] == np.arange(len(edges))) & has_ended[:, None]
    return exposure(edges, spans) * ~ended, ended.astype(np.float32)


def survival(hazards: Floats, edges: list[float], spans: Floats) -> Floats:
    """The chance of lasting longer than each span."""
    chance: Floats = np.exp(-(_rates(hazards) * exposure(edges, spans)).sum(axis=1))
    return chance


def median(hazards: Floats, edges: list[float]) -> Floats:
    """The last edge, where a span is likelier than not to outlast them all."""
    bounds, each = np.array([0, *edges]), _rates(hazards)
    total, rows = each.cumsum(axis=1), np.arange(len(each))
    bins = np.minimum((total < np.log(2)).sum(axis=1), each.shape[1] - 1)
    share = np.clip(1 - (total[rows, bins] - np.log(2)) / each[rows, bins], 0, 1)
    middle: Floats = bounds[bins] + share * np.diff(bounds)[bins]
    return middle


def _rates(hazards: Floats) -> Floats:
    rates: Floats = -np.log1p(-hazards.clip(_SURE, 1 - _SURE))
    return rates


class StatisticalForecaster:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.arrays = arrays

    @classmethod
    def fit(cls, table: EventTable, seed: int) -> "StatisticalForecaster":
        random, vocabulary = np.random.default_rng(seed), table.vocabulary
        moments = sum((during_silences(table, random) for _ in range(_LOOKS)), after_events(table))
        has_next = moments.next >= 0
        following = moments.next[:, None] == np.arange(len(vocabulary.activities))
        gap_passed, gap_ended = outcomes(vocabulary.gap_edges, moments.gap, has_next)
        left_passed, left_ended = outcomes(vocabulary.left_edges, moments.left, moments.has_ended)
        hits = np.hstack([following, gap_ended, left_ended])
        misses = np.hstack([has_next[:, None] & ~following, gap_passed, left_passed])
        # One silence is looked at several times, and is still only one observation.
        looks = moments.rows * (_SILENCES + 1) + _silence(moments)
        weight = 1 / np.bincount(looks)[looks, None].astype(np.float32)
        hits, misses = hits * weight, misses * weight
        arrays: dict[str, NDArray[Any]] = {}
        for level, keys in enumerate(_keys(moments)):
            order = np.argsort(keys, kind="stable")
            arrays[f"keys{level}"], starts = np.unique(keys[order], return_index=True)
            arrays[f"hits{level}"] = np.add.reduceat(hits[order], starts)
            arrays[f"trials{level}"] = np.add.reduceat((hits + misses)[order], starts)
        return cls(arrays)

    def believe(self, moments: Moments) -> Beliefs:
        vocabulary = moments.table.vocabulary
        activities, gaps = len(vocabulary.activities), len(vocabulary.gap_edges)
        rates: Floats = np.zeros((len(moments), self.arrays["hits0"].shape[1]), dtype=np.float32)
        rates[:, :activities] = 1 / activities
        for level, keys in enumerate(_keys(moments)):
            known, leaning = self.arrays[f"keys{level}"], _LEANING[level]
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            is_known = (known[places] == keys)[:, None]
            hits, trials = (
                self.arrays[f"{n}{level}"][places] * is_known for n in ("hits", "trials")
            )
            rates = (hits + leaning * rates) / (trials + leaning)
        following, gap, left = np.split(rates, [activities, activities + gaps], axis=1)
        following = following * vocabulary.possible()[moments.table.state[moments.rows]]
        return Beliefs(moments, following / following.sum(axis=1, keepdims=True), gap, left)


def _silence(moments: Moments) -> Ints:
    warped = moments.table.vocabulary.warp(moments.silence).clip(max=1)
    classes: Ints = np.ceil(warped * _SILENCES).astype(np.int64)
    return classes


def _keys(moments: Moments) -> Iterator[Ints]:
    table = moments.table
    yield np.zeros(len(moments), dtype=np.int64)
    yield (keys := table.activity[moments.rows])
    yield (keys := keys * (_SILENCES + 1) + _silence(moments))
    yield keys * len(table.vocabulary.agents) + table.agent[moments.rows]
