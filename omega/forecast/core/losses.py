"""How far forecasts were from what came."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from omega.forecast.baseline import exposure, outcomes
from omega.forecast.core.senses import floats
from omega.forecast.data import Bools, Floats, Moments

# A transition that was taken for impossible can happen all the same, and must not be infinite.
_MOST_SURPRISE = 20.0
_SPAN_WEIGHT = 0.5


class Losses(NamedTuple):
    """Negative log-likelihoods, for each moment. What is not yet known costs nothing."""

    next: Tensor
    gap: Tensor
    left: Tensor
    stale: Tensor

    def total(self, next_weight: float = 1.0) -> Tensor:
        return next_weight * self.next + self.stale + _SPAN_WEIGHT * (self.gap + self.left)


def losses(logits: list[Tensor], moments: Moments) -> Losses:
    following, gap, left = logits
    vocabulary, came = moments.table.vocabulary, torch.from_numpy(moments.next)
    surprise = functional.cross_entropy(following, came, ignore_index=-1, reduction="none")
    hazards, edges = (gap, vocabulary.gap_edges)
    if not moments.is_stale_by_gap:
        hazards, edges = (left, vocabulary.left_edges)
    rate = (functional.softplus(hazards) * floats(exposure(edges, moments.horizon))).sum(dim=1)
    stale, counts = map(torch.from_numpy, moments.went_stale())
    return Losses(
        next=surprise.clamp(max=_MOST_SURPRISE),
        gap=_span(gap, vocabulary.gap_edges, moments.gap, moments.next >= 0),
        left=_span(left, vocabulary.left_edges, moments.left, moments.has_ended),
        stale=torch.where(stale, rate, -(-(-rate - 1e-6).expm1()).log()) * counts,
    )


def episode_outcomes(moments: Moments) -> Tensor:
    """What a fossil keeps of each moment: the next activity, the gap and the time left."""
    vocabulary = moments.table.vocabulary
    came = moments.next[:, None] == np.arange(len(vocabulary.activities))
    return floats(np.column_stack([came, *map(vocabulary.warp, (moments.gap, moments.left))]))


def _span(logits: Tensor, edges: list[float], spans: Floats, has_ended: Bools) -> Tensor:
    passed, ended = map(floats, outcomes(edges, spans, has_ended))
    return (functional.softplus(logits) * (passed + ended) - logits * ended).sum(dim=1)
