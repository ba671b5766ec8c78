"""Rules: learned ones that lean on a forecast, and fixed ones that forbid."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_FIRES_ABOVE, _SHARPNESS = 0.2, 10.0


class NeuralLogicEngine(nn.Module):
    """A learned rule is a pattern and a bias. It fires as far as the state matches the pattern."""

    possible: Tensor

    def __init__(self, width: int, outputs: int, possible: Tensor, rules: int = 32) -> None:
        """`possible` says, by state and activity, what can happen next."""
        super().__init__()
        self.patterns = nn.Parameter(torch.randn(rules, width) * 0.1)
        self.biases = nn.Parameter(torch.zeros(rules, outputs))
        self.register_buffer("possible", possible, persistent=False)

    def firing(self, state: Tensor) -> Tensor:
        match = functional.normalize(state) @ functional.normalize(self.patterns).T
        return torch.sigmoid(_SHARPNESS * (match - _FIRES_ABOVE))

    def forward(self, logits: Tensor, state: Tensor, lifecycle_state: Tensor) -> Tensor:
        """The first of `logits` are those of the next activity."""
        rest = logits.shape[1] - self.possible.shape[1]
        is_impossible = functional.pad(~self.possible[lifecycle_state], (0, rest))
        return (logits + self.firing(state) @ self.biases).masked_fill(is_impossible, -torch.inf)
