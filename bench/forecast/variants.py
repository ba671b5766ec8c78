"""The core with a part taken out, and a plain GRU of its size."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from omega.forecast.core.network import CONTEXT, WIDTH, Network, Trace
from omega.forecast.core.senses import CLOCK_SIZE, PACE_SIZE, Senses, at_times_hidden
from omega.forecast.data import Vocabulary
from omega.forecast.profiles import PROFILES, Parts

NO_PARTS = Parts(dynamics=False, jepa=False, plasticity=False, fossils=False, logic=False)


class PlainEncoder(nn.Module):
    """The retina's inputs, only added up. Blind, it sees no agent, group, priority or clock."""

    def __init__(self, vocabulary: Vocabulary, width: int, *, is_blind: bool = False) -> None:
        super().__init__()
        names = (vocabulary.activities, vocabulary.agents, vocabulary.groups, vocabulary.priorities)
        self.names = nn.ModuleList(nn.Embedding(len(each), width) for each in names)
        for embedding, deviation in zip(self.names, (0.5, 0.05, 0.05, 0.05), strict=True):
            nn.init.normal_(embedding.weight, std=deviation)
        self.clock, self.pace = nn.Linear(CLOCK_SIZE, width), nn.Linear(PACE_SIZE, width)
        self.norm, self.is_blind = nn.LayerNorm(width), is_blind

    def forward(self, senses: Senses) -> Tensor:
        activity, agent, group, priority = self.names
        code = activity(senses.activity) + self.pace(senses.pace)
        if not self.is_blind:
            code = code + agent(at_times_hidden(senses.agent, self.training))
            code = code + group(at_times_hidden(senses.group, self.training))
            code = code + priority(senses.priority) + self.clock(senses.clock)
        return self.norm(code)


class Gru(Network):
    """With the core's inputs, head and training. It is told how long a silence has lasted."""

    def __init__(self, vocabulary: Vocabulary, width: int) -> None:
        super().__init__(vocabulary, NO_PARTS)
        self.retina, self.cell = PlainEncoder(vocabulary, width), nn.GRUCell(width, width)
        self.gather = nn.Linear(2 * width + 2, CONTEXT)

    def context(self, trace: Trace, silence: Tensor, cases: Tensor) -> tuple[Tensor, Tensor]:
        told = torch.stack([4 * silence, silence.sign()], dim=1)
        return trace.state, self.gather(torch.cat([trace.state, trace.code, told], dim=1))


def size(network: nn.Module) -> int:
    return sum(weights.numel() for weights in network.parameters() if weights.requires_grad)


def _gru(vocabulary: Vocabulary) -> Network:
    wanted = size(Network(vocabulary, Parts()))
    return min(
        (Gru(vocabulary, w) for w in range(WIDTH, 2 * WIDTH)), key=lambda n: abs(size(n) - wanted)
    )


def _plain(vocabulary: Vocabulary, *, is_blind: bool) -> Network:
    network = Network(vocabulary, Parts())
    network.retina = PlainEncoder(vocabulary, WIDTH, is_blind=is_blind)
    return network


VARIANTS: dict[str, Callable[[Vocabulary], Network]] = {
    "canonical": partial(Network, parts=PROFILES["canonical"]),
    "GRU": _gru,
    "reasoning_clean": partial(Network, parts=PROFILES["reasoning_clean"]),
    "no retina": partial(_plain, is_blind=True),
    "no binding": partial(_plain, is_blind=False),
    "no ODE": partial(Network, parts=Parts(dynamics=False)),
    "no JEPA": partial(Network, parts=Parts(jepa=False)),
    "no fossils": partial(Network, parts=Parts(fossils=False)),
    "no logic": partial(Network, parts=Parts(logic=False)),
}
