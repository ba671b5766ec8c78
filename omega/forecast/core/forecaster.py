"""A trained core, at work."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from omega.forecast.baseline import Beliefs
from omega.forecast.core.losses import losses
from omega.forecast.core.network import CONTEXT, Network, Trace
from omega.forecast.core.parts import LocalMemoryEditor
from omega.forecast.core.senses import floats, lay_out, one_thread, sense
from omega.forecast.data import EventTable, Moments, Vocabulary
from omega.forecast.profiles import Parts

_STEPS, _RATE = 30, 0.15
# What a correction of unit size costs, in nats. A few events can pay for only a small one.
_COST = 0.1
_CONFIDENCES = torch.linspace(0, 1, 5)

LossWith = Callable[[Tensor], Tensor]
"""From a correction for each moment, to each moment's loss."""

_LANES, _STRETCH, _BATCH = 2048, 8, 8192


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


class Core:
    def __init__(self, network: Network, remembered: Sequence[str]) -> None:
        """`remembered` names the cases that the fossils are from."""
        self.network, self.remembered = network.eval(), remembered
        self.editor = LocalMemoryEditor(CONTEXT)
        self._traced: tuple[EventTable, Trace] | None = None

    @classmethod
    def of(
        cls,
        vocabulary: Vocabulary,
        parts: Parts,
        arrays: Mapping[str, NDArray[Any]],
        remembered: Sequence[str],
    ) -> "Core":
        network = Network(vocabulary, parts)
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return cls(network, remembered)

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}

    @torch.no_grad()
    @one_thread()
    def believe(self, moments: Moments) -> Beliefs:
        table, fossils = moments.table, self.network.fossils
        trace, cases = self._trace(table), self._cases(table)
        following, gap, left = self.logits(moments)
        similar = None
        if fossils:
            batches = torch.split(torch.from_numpy(moments.rows), _BATCH)
            similar = torch.cat([fossils.similar(trace.state[b], cases[b]) for b in batches])
        return Beliefs(
            moments,
            following.softmax(dim=1).numpy(),
            gap.sigmoid().numpy(),
            left.sigmoid().numpy(),
            None if similar is None else similar.numpy(),
        )

    @torch.no_grad()
    def logits(self, moments: Moments) -> list[Tensor]:
        batches = [
            self.network.logits(state, self.editor.fuse_context(context, address), lifecycle)
            for state, context, lifecycle, address in self._contexts(moments)
        ]
        return [torch.cat(part) for part in zip(*batches, strict=True)]

    @one_thread()
    def edit(self, moments: Moments) -> None:
        """Corrects each agent by what came of its own moments. No edit affects another agent."""
        names = [moments.table.agent_names[row] for row in moments.rows]
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        owners = torch.tensor([places[name] for name in names])
        with torch.no_grad():
            batches = [batch[:3] for batch in self._contexts(moments)]
        state, context, lifecycle = map(torch.cat, zip(*batches, strict=True))

        def loss_with(corrections: Tensor) -> Tensor:
            logits = self.network.logits(state, context + corrections, lifecycle)
            return losses(logits, moments).total()

        # A case's moments share one ending, so they go into the same half.
        is_odd = np.unique(moments.table.case[moments.rows], return_inverse=True)[1] % 2
        found = find_corrections(loss_with, owners, torch.from_numpy(is_odd))
        for name, correction, confidence in zip(places, *found, strict=True):
            self.editor.write(name, correction, float(confidence))

    def forget_edits(self) -> None:
        self.editor = LocalMemoryEditor(CONTEXT)

    def _contexts(self, moments: Moments) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        table = moments.table
        trace, cases = self._trace(table), self._cases(table)
        for start in range(0, max(len(moments), 1), _BATCH):
            batch = moments[start : start + _BATCH]
            rows, silence = torch.from_numpy(batch.rows), table.vocabulary.warp(batch.silence)
            state, context = self.network.context(trace.at(rows), floats(silence), cases[rows])
            address = self.editor.focus_address([table.agent_names[row] for row in batch.rows])
            yield state, context, torch.from_numpy(table.state[batch.rows]), address

    def _cases(self, table: EventTable) -> Tensor:
        """For each row, its case's place among the remembered ones, or -1."""
        places = {case: place for place, case in enumerate(self.remembered)}
        own = np.array([places.get(case.id, -1) for case in table.history.cases])
        return torch.from_numpy(own[table.case])

    def _trace(self, table: EventTable) -> Trace:
        if self._traced is None or self._traced[0] is not table:
            senses, laid = sense(table), torch.from_numpy(lay_out(table, _LANES))
            stretches, last = [], None
            for rows in torch.split(laid, _STRETCH):
                # Lanes that have ended are dropped, or one long case would slow them all.
                going = rows[0] >= 0
                whole = self.network.follow(senses.at(rows[:, going]), last and last.at(going))
                stretches.append(whole.at(rows[:, going] >= 0))
                last = Trace(*(c.new_zeros(len(going), *c.shape[2:]) for c in whole))
                for kept, column in zip(last, whole, strict=True):
                    kept[going] = column[-1]
            order = laid[laid >= 0].argsort()
            self._traced = table, Trace(*map(torch.cat, zip(*stretches, strict=True))).at(order)
        return self._traced[1]
