"""Encodes one event."""

import torch
from torch import Tensor, nn

from omega.forecast.core.senses import CLOCK_SIZE, PACE_SIZE, Senses, at_times_hidden
from omega.forecast.vocabulary import Vocabulary


def bind(one: Tensor, other: Tensor) -> Tensor:
    """Circular convolution: a vector of the same size that holds the pair, and is like neither."""
    spectrum = torch.fft.rfft(one, norm="ortho") * torch.fft.rfft(other, norm="ortho")
    bound: Tensor = torch.fft.irfft(spectrum, n=one.shape[-1], norm="ortho")
    return bound


class HolographicRetina(nn.Module):
    """Lays what happened, who held it and when over each other, singly and bound in pairs.

    The pairs let it see "this activity on a Friday" as more than the sum of the two.
    """

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__()
        self.activity = nn.Embedding(len(vocabulary.activities), width)
        self.agent = nn.Embedding(len(vocabulary.agents), width)
        self.group = nn.Embedding(len(vocabulary.groups), width)
        self.priority = nn.Embedding(len(vocabulary.priorities), width)
        nn.init.normal_(self.activity.weight, std=0.5)
        for names in (self.agent, self.group, self.priority):
            nn.init.normal_(names.weight, std=0.05)
        self.clock = nn.Linear(CLOCK_SIZE, width)
        self.pace = nn.Linear(PACE_SIZE, width)
        self.mix = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, senses: Senses) -> Tensor:
        what, when, pace = (
            self.activity(senses.activity),
            self.clock(senses.clock),
            self.pace(senses.pace),
        )
        agent, group = (at_times_hidden(n, self.training) for n in (senses.agent, senses.group))
        who = self.agent(agent) + self.group(group) + self.priority(senses.priority)
        trace = what + who + when + pace + bind(what, who + when + pace) + bind(who, when + pace)
        code: Tensor = self.norm(trace + self.mix(trace))
        return code
