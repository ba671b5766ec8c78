"""The parts, put together: events go in one at a time, and a forecast can be read at any moment."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from omega.forecast.core.parts import (
    EpisodicFossilMemory,
    HolographicRetina,
    HoloODEFuncWithForcing,
    JEPAPredictor,
    NeuralLogicEngine,
)
from omega.forecast.core.senses import Senses
from omega.forecast.data import Vocabulary
from omega.forecast.profiles import Parts

WIDTH, CONTEXT = 64, 128
_DROPOUT = 0.1


class Trace(NamedTuple):
    """What each event left."""

    state: Tensor
    code: Tensor
    """The event's own encoding, which drives the state until the next one."""
    before: Tensor
    """The state that the event met."""
    proposed: Tensor
    """The state that it would have left, had all of it been taken in."""

    def at(self, rows: Tensor | int) -> "Trace":
        return Trace(*(column[rows] for column in self))


class Network(nn.Module):
    def __init__(self, vocabulary: Vocabulary, parts: Parts) -> None:
        super().__init__()
        self.parts = parts
        activities = len(vocabulary.activities)
        self.sizes = [activities, len(vocabulary.gap_edges), len(vocabulary.left_edges)]
        possible = torch.from_numpy(vocabulary.possible())
        self.retina: nn.Module = HolographicRetina(vocabulary, WIDTH)
        self.cell = nn.GRUCell(WIDTH, WIDTH)
        self.dynamics = HoloODEFuncWithForcing(WIDTH) if parts.dynamics else None
        self.jepa = JEPAPredictor(WIDTH) if parts.jepa else None
        self.fossils = EpisodicFossilMemory(WIDTH, activities + 2) if parts.fossils else None
        self.logic = NeuralLogicEngine(WIDTH, sum(self.sizes), possible) if parts.logic else None
        self.gather = nn.Linear(2 * WIDTH + parts.fossils * (activities + 2), CONTEXT)
        self.head = nn.Sequential(
            nn.SiLU(), nn.Dropout(_DROPOUT), nn.Linear(CONTEXT, sum(self.sizes))
        )

    def follow(self, senses: Senses, last: Trace | None = None) -> Trace:
        """Takes in events laid out by time, then lane. `last` is where each lane had got to."""
        codes = self.retina(senses)
        state, code = (last.state, last.code) if last else (torch.zeros_like(codes[0]),) * 2
        traces = []
        for arriving, gap, is_first in zip(codes, senses.gap, senses.is_first, strict=True):
            goes_on = ~is_first[:, None]
            before, code = self.wait(state, code, gap) * goes_on, arriving
            state = proposed = self.cell(code, before)
            if self.jepa and self.parts.plasticity:
                with torch.no_grad():
                    frustration = self.jepa.frustration(before, proposed) * ~is_first
                state = torch.lerp(before, proposed, self.jepa.plasticity(frustration))
            traces.append(Trace(state, code, before, proposed))
        return Trace(*map(torch.stack, zip(*traces, strict=True)))

    def wait(self, state: Tensor, code: Tensor, span: Tensor) -> Tensor:
        moving = span.nonzero()[:, 0]
        if self.dynamics is None or not len(moving):
            return state
        carried = self.dynamics.carry(state[moving], code[moving], span[moving])
        return state.index_copy(0, moving, carried)

    def context(self, trace: Trace, silence: Tensor, cases: Tensor) -> tuple[Tensor, Tensor]:
        """The state after a silence, and all that a forecast is then made from."""
        state = self.wait(trace.state, trace.code, silence)
        recalled = [self.fossils.read(trace.state, cases)] if self.fossils else []
        return state, self.gather(torch.cat([state, trace.code, *recalled], dim=1))

    def logits(self, state: Tensor, context: Tensor, lifecycle_state: Tensor) -> list[Tensor]:
        """Of the next activity, of the gap's hazards, and of those of the time left."""
        logits = self.head(context)
        if self.logic:
            logits = self.logic(logits, state, lifecycle_state)
        return list(logits.split(self.sizes, dim=1))
