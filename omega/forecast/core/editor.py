"""Corrects what is believed about one agent, and touches no weight that the others share."""

import math
from collections.abc import Sequence
from hashlib import blake2b

import torch
from torch import Tensor, nn

_CODE_BYTES = 32
# Two names' codes agree in about half of their 256 bits, so their likeness is near 0.
_FOCUS = 0.5


class LocalMemoryEditor(nn.Module):
    """Slots that are found by an agent's name, so an agent that training never saw can have one."""

    keys: Tensor
    corrections: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(0, 8 * _CODE_BYTES), persistent=False)
        self.register_buffer("corrections", torch.zeros(0, width), persistent=False)

    def focus_address(self, agents: Sequence[str]) -> Tensor:
        """For each agent, a weight on each slot: exactly 0 on those that are not its own."""
        places = {name: place for place, name in enumerate(dict.fromkeys(agents))}
        weights = (_codes(list(places)) @ self.keys.T - _FOCUS).relu() / (1 - _FOCUS)
        return weights[[places[name] for name in agents]]

    def write(self, agent: str, correction: Tensor, confidence: float = 1.0) -> None:
        """Moves the agent's slot towards `correction`, as far as `confidence`, from 0 to 1."""
        if not self.focus_address([agent]).any():
            self.keys = torch.cat([self.keys, _codes([agent])])
            self.corrections = torch.cat([self.corrections, torch.zeros(1, len(correction))])
        gate = confidence * self.focus_address([agent]).T
        self.corrections = self.corrections + gate * (correction.detach() - self.corrections)

    def fuse_context(self, context: Tensor, address: Tensor) -> Tensor:
        return context + address @ self.corrections


def _codes(names: Sequence[str]) -> Tensor:
    digests = [list(blake2b(name.encode(), digest_size=_CODE_BYTES).digest()) for name in names]
    bits = torch.tensor(digests, dtype=torch.int64).view(-1, _CODE_BYTES, 1) >> torch.arange(8) & 1
    return (2.0 * bits.flatten(1) - 1) / math.sqrt(8 * _CODE_BYTES)
