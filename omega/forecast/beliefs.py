"""What a forecaster believes at each moment, and the forecasts that follow from that.

A span is forecast as a hazard for each bin of time: its chance of ending there, if it gets there.
So work that is still open teaches what it can, and one curve gives the risk for any `due`.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from omega.forecast.moments import Moments
from omega.forecast.vocabulary import Bools, Floats, Ints

_SURE = 1e-6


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
