"""Keeps the episodes that the core forecast worst, and recalls those like the present one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_SHARPNESS = 12.0
_LIKE = 0.7


class EpisodicFossilMemory(nn.Module):
    keys: Tensor
    outcomes: Tensor
    cases: Tensor
    """The case that each fossil is from, or -1 for an empty place."""

    def __init__(self, width: int, outcome_size: int, capacity: int = 512) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(capacity, width))
        self.register_buffer("outcomes", torch.zeros(capacity, outcome_size))
        self.register_buffer("cases", torch.full((capacity,), -1))

    def keep(self, states: Tensor, outcomes: Tensor, cases: Tensor, surprise: Tensor) -> None:
        """Replaces the fossils with the most surprising of these episodes, one to a case."""
        worst: dict[int, int] = {}
        order = surprise.argsort(descending=True, stable=True)
        for episode, case in zip(order.tolist(), cases[order].tolist(), strict=True):
            if len(worst) < len(self.cases):
                worst.setdefault(case, episode)
        kept = list(worst.values())
        self.cases.fill_(-1)
        self.keys[: len(kept)] = functional.normalize(states[kept].detach())
        self.outcomes[: len(kept)] = outcomes[kept]
        self.cases[: len(kept)] = cases[kept]

    def read(self, states: Tensor, cases: Tensor) -> Tensor:
        """What came of like episodes, faded by how unlike they are. No case reads its own."""
        likeness = self._likeness(states.detach(), cases)
        # One more place, which holds nothing, takes the weight when no fossil is near.
        weights = (_SHARPNESS * functional.pad(likeness, (0, 1), value=_LIKE)).softmax(dim=1)
        return weights[:, :-1] @ self.outcomes

    def similar(self, states: Tensor, cases: Tensor, count: int = 3) -> Tensor:
        """The cases of the nearest fossils, with -1 in place of any that is not near."""
        likeness, places = self._likeness(states, cases).topk(count)
        return self.cases[places].masked_fill(likeness < _LIKE, -1)

    def _likeness(self, states: Tensor, cases: Tensor) -> Tensor:
        is_barred = (self.cases < 0) | (self.cases == cases[:, None])
        return (functional.normalize(states) @ self.keys.T).masked_fill_(is_barred, -1.0)
