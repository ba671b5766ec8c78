"""Carries a case's state through the time in which nothing happens."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torchdiffeq import odeint_adjoint

_FASTEST_TURN, _FASTEST_DECAY = math.pi, 2.0
# Fixed steps, since an adaptive solver would let a forecast depend on the others in its batch.
# With the rates above bounded, three keep the adjoint's gradients within 3% of plain odeint's.
_STEPS = 3


class HoloODEFuncWithForcing(nn.Module):
    """A bank of damped complex oscillators, coupled to each other and driven by the last event.

    A state's first half is the real parts, and its second the imaginary ones.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.turn = nn.Parameter(torch.linspace(-3, 2, width // 2))
        self.decay = nn.Parameter(torch.full((width // 2,), -2.0))
        self.coupling = nn.Parameter(torch.randn(width, width) * 0.3 / math.sqrt(width))
        self.drive = nn.Linear(width, width)

    def forward(self, state: Tensor, forcing: Tensor, own: Tensor, cross: Tensor) -> Tensor:
        """The rate of change. `own` and `cross` are the oscillators, as `carry` lays them out."""
        swapped = state.roll(state.shape[-1] // 2, dims=-1)
        return (
            own * state + cross * swapped + torch.tanh(torch.addmm(forcing, state, self.coupling))
        )

    def carry(
        self, state: Tensor, code: Tensor, span: Tensor, solve: Callable[..., Tensor] | None = None
    ) -> Tensor:
        """Each state after its own span of warped time, under the event that `code` encodes."""
        decay, turn = _FASTEST_DECAY * self.decay.sigmoid(), _FASTEST_TURN * self.turn.sigmoid()
        given = self.drive(code), torch.cat([-decay, -decay]), torch.cat([-turn, turn])

        # A batch shares one time grid, so each span is rescaled to run from 0 to 1.
        def rate(_: Tensor, now: Tensor) -> Tensor:
            return span[:, None] * self.forward(now, *given)

        grid, options = torch.tensor([0.0, 1.0]), {"step_size": 1 / _STEPS + 1e-6}
        if solve:
            return solve(rate, state, grid, method="rk4", options=options)[-1]
        parameters = (*given, self.coupling)
        path: Tensor = odeint_adjoint(
            rate, state, grid, method="rk4", options=options, adjoint_params=parameters
        )
        return path[-1]
