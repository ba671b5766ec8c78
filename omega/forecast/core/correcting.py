"""Works out what to write for each agent, and how far to trust it."""

from collections.abc import Callable

import torch
from torch import Tensor

from omega.forecast.core.network import CONTEXT

_STEPS, _RATE = 30, 0.15
# What a correction of unit size costs, in nats. A few events can pay for only a small one.
_COST = 0.1
_CONFIDENCES = torch.linspace(0, 1, 5)

LossWith = Callable[[Tensor], Tensor]
"""From a correction for each moment, to each moment's loss."""


def find_corrections(loss_with: LossWith, owners: Tensor, is_odd: Tensor) -> tuple[Tensor, Tensor]:
    """Each owner's correction, and its confidence: what one half of its moments did for the other.

    So an agent that has not changed is left much as it was, though chance suggests a correction.
    """
    halves = 2 * owners + is_odd
    count = int(owners.max()) + 1
    from_other_half = _fit(loss_with, halves, 2 * count)[halves ^ 1]
    with torch.no_grad():
        tried = torch.stack([loss_with(each * from_other_half) for each in _CONFIDENCES], dim=1)
    totals = torch.zeros(count, len(_CONFIDENCES)).index_add(0, owners, tried)
    return _fit(loss_with, owners, count), _CONFIDENCES[totals.argmin(dim=1)]


def _fit(loss_with: LossWith, owners: Tensor, count: int) -> Tensor:
    corrections = torch.zeros(count, CONTEXT, requires_grad=True)
    optimiser = torch.optim.Adam([corrections], lr=_RATE)
    for _ in range(_STEPS):
        cost = loss_with(corrections[owners]).sum() + _COST * corrections.square().sum()
        (corrections.grad,) = torch.autograd.grad(cost, corrections)
        optimiser.step()
    return corrections.detach()
