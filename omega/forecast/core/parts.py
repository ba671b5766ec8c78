"""The parts of the core, each of which a profile can leave out."""

import math
from collections.abc import Sequence
from copy import deepcopy
from hashlib import blake2b

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchdiffeq import odeint_adjoint

from omega.forecast.core.senses import CLOCK_SIZE, PACE_SIZE, Senses, at_times_hidden
from omega.forecast.data import Vocabulary

_FASTEST_TURN, _FASTEST_DECAY = math.pi, 2.0
# Fixed steps, since an adaptive solver would let a forecast depend on the others in its batch.
# With the rates above bounded, three keep the adjoint's gradients within 3% of plain odeint's.
_STEPS = 3

_MOMENTUM = 0.99

_FIRES_ABOVE, _SHARPNESS = 0.2, 10.0

_RECALL_SHARPNESS = 12.0
_LIKE = 0.7

_CODE_BYTES = 32
# Two names' codes agree in about half of their 256 bits, so their likeness is near 0.
_FOCUS = 0.5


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

    def carry(self, state: Tensor, code: Tensor, span: Tensor) -> Tensor:
        """Each state after its own span of warped time, under the event that `code` encodes."""
        decay, turn = _FASTEST_DECAY * self.decay.sigmoid(), _FASTEST_TURN * self.turn.sigmoid()
        given = self.drive(code), torch.cat([-decay, -decay]), torch.cat([-turn, turn])

        # A batch shares one time grid, so each span is rescaled to run from 0 to 1.
        def rate(_: Tensor, now: Tensor) -> Tensor:
            return span[:, None] * self.forward(now, *given)

        grid, options = torch.tensor([0.0, 1.0]), {"step_size": 1 / _STEPS + 1e-6}
        parameters = (*given, self.coupling)
        path: Tensor = odeint_adjoint(
            rate, state, grid, method="rk4", options=options, adjoint_params=parameters
        )
        return path[-1]


class JEPAPredictor(nn.Module):
    """Predicts in a space of embeddings, against a moving average of its own encoder."""

    def __init__(self, width: int, size: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Linear(width, size)
        self.target = deepcopy(self.encoder).requires_grad_(False)
        self.predictor = nn.Sequential(nn.Linear(size, width), nn.SiLU(), nn.Linear(width, size))
        self.sensitivity = nn.Parameter(torch.zeros(width))
        self.readiness = nn.Parameter(torch.ones(width))

    def frustration(self, state: Tensor, following: Tensor) -> Tensor:
        error = self.predictor(self.encoder(state)) - self.target(following.detach())
        frustration: Tensor = error.square().mean(dim=-1)
        return frustration

    def plasticity(self, frustration: Tensor) -> Tensor:
        """How much of an event each part of the state takes in. It rises with frustration."""
        rise = functional.softplus(self.sensitivity) * frustration.detach()[:, None]
        return torch.sigmoid(self.readiness + rise)

    def loss(self, state: Tensor, following: Tensor) -> Tensor:
        """A constant embedding would be predicted perfectly, so spread is asked for too."""
        covariance = self.encoder(state).T.cov()
        variance = covariance.diagonal()
        collapse = functional.relu(1 - (variance + 1e-4).sqrt()).mean()
        redundancy = (covariance - variance.diag()).square().sum() / len(variance)
        loss: Tensor = self.frustration(state, following).mean() + 4 * collapse + 0.2 * redundancy
        return loss

    @torch.no_grad()
    def follow(self) -> None:
        """Moves the target a little towards the encoder. Call it after each step of training."""
        for slow, quick in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            slow.lerp_(quick, 1 - _MOMENTUM)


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
        weights = (_RECALL_SHARPNESS * functional.pad(likeness, (0, 1), value=_LIKE)).softmax(dim=1)
        return weights[:, :-1] @ self.outcomes

    def similar(self, states: Tensor, cases: Tensor, count: int = 3) -> Tensor:
        """The cases of the nearest fossils, with -1 in place of any that is not near."""
        likeness, places = self._likeness(states, cases).topk(count)
        return self.cases[places].masked_fill(likeness < _LIKE, -1)

    def _likeness(self, states: Tensor, cases: Tensor) -> Tensor:
        is_barred = (self.cases < 0) | (self.cases == cases[:, None])
        return (functional.normalize(states) @ self.keys.T).masked_fill_(is_barred, -1.0)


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
