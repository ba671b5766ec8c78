"""The statistical baseline: what followed like moments before.

Moments are alike by their activity, then by how long the silence has lasted, then by their agent.
Each finer count leans on the coarser one, so a rare combination falls back on a common one.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from omega.forecast.beliefs import Beliefs, outcomes
from omega.forecast.moments import Moments, after_events, during_silences
from omega.forecast.table import EventTable
from omega.forecast.vocabulary import Floats, Ints

_SILENCES = 8
_LOOKS = 4
# For each level, how many observations the level above it is worth.
_LEANING = (0.5, 2.0, 5.0, 20.0)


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
