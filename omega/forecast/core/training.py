"""Trains a core."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from omega.forecast.core.forecaster import Core
from omega.forecast.core.losses import episode_outcomes, losses
from omega.forecast.core.network import Network, Trace
from omega.forecast.core.senses import Senses, floats, lay_out, one_thread, sense
from omega.forecast.data import EventTable, Moments, after_events, during_silences

# Gradients reach back one stretch of events. The state goes on across stretches.
_STRETCH = 6
_FEWEST_LANES, _MOST_LANES, _STEPS_WANTED = 16, 192, 30
_RATE, _WEIGHT_DECAY = 8e-3, 0.5
_NEXT_WEIGHT, _JEPA_WEIGHT, _SILENCE_WEIGHT = 2.5, 0.05, 0.5
_PATIENCE = 4
# Ways of working drift, so the latest case counts e³, or 20, times as much as the first.
_RECENCY = 3.0
MOST_EPOCHS = 24


@one_thread()
def train(
    build: Callable[[], Network],
    table: EventTable,
    held_back: EventTable,
    seed: int,
    epochs: int = MOST_EPOCHS,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Core:
    """Keeps a moving average of the weights, as of the epoch that did best on `held_back`."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        trainer = Trainer(build(), table, np.random.default_rng(seed))
        judged = after_events(held_back) + during_silences(held_back, trainer.random)
        names = [case.id for case in table.history.cases]
        best, least, best_epoch = deepcopy(trainer.average), np.inf, 0
        for epoch in range(epochs):
            trainer.run_epoch()
            loss = float(
                losses(Core(trainer.average, names).logits(judged), judged)
                .total(_NEXT_WEIGHT)
                .mean()
            )
            if loss < least:
                best, least, best_epoch = deepcopy(trainer.average), loss, epoch
            progress(epoch + 1, epochs)
            if epoch - best_epoch >= _PATIENCE:
                break
    if not best.fossils:
        return Core(best, [])
    # Only the cases that left a fossil are named from here on.
    cases = best.fossils.cases
    remembered = [names[case] for case in cases[cases >= 0].tolist()]
    cases[cases >= 0] = torch.arange(len(remembered))
    return Core(best, remembered)


class Trainer:
    def __init__(self, network: Network, table: EventTable, random: np.random.Generator) -> None:
        """The table's cases are in the order of their start."""
        self.network, self.random = network.train(), random
        self._table, self._senses = table, sense(table)
        self._weights = np.exp(_RECENCY * (table.case / (table.case[-1] + 1) - 0.5))
        self._optimiser = torch.optim.AdamW(
            network.parameters(), lr=_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        self._lanes = min(max(len(table) // (_STRETCH * _STEPS_WANTED), _FEWEST_LANES), _MOST_LANES)
        self._averaged = AveragedModel(network, avg_fn=_blend)

    @property
    def average(self) -> Network:
        network: Network = self._averaged.module  # type: ignore[assignment]
        return network

    def run_epoch(self) -> None:
        table, network = self._table, self.network
        moments = after_events(table) + during_silences(table, self.random)
        laid = lay_out(table, self._lanes, self.random)
        # Each row's place when the lanes are read time by time.
        places = np.flatnonzero(laid >= 0)[np.argsort(laid[laid >= 0])][moments.rows]
        size, last = _STRETCH * laid.shape[1], None
        episodes: list[tuple[Tensor, Tensor, Tensor]] = []
        for number, rows in enumerate(torch.split(torch.from_numpy(laid), _STRETCH)):
            senses = self._senses.at(rows)
            trace = network.follow(senses, last)
            last = Trace(*(column[-1].detach() for column in trace))
            if (chosen := np.flatnonzero(places // size == number)).size:
                flat = Trace(*(column.flatten(0, 1) for column in trace))
                met = flat.at(torch.from_numpy(places[chosen] % size))
                loss, surprise = self._loss(met, moments[chosen])
                self._step(loss / size + self._jepa_loss(trace, senses, rows))
                episodes.append((torch.from_numpy(chosen), met.state.detach(), surprise))
        if network.fossils and self.average.fossils:
            which, states, surprise = map(torch.cat, zip(*episodes, strict=True))
            seen = moments[which.numpy()]
            whole = torch.from_numpy((seen.silence == 0) & seen.has_ended)
            kept = states, episode_outcomes(seen), torch.from_numpy(table.case[seen.rows]), surprise
            for memory in (network.fossils, self.average.fossils):
                memory.keep(*(column[whole] for column in kept))

    def _loss(self, trace: Trace, moments: Moments) -> tuple[Tensor, Tensor]:
        table = moments.table
        silence = floats(table.vocabulary.warp(moments.silence))
        cases, states = (torch.from_numpy(c[moments.rows]) for c in (table.case, table.state))
        logits = self.network.logits(*self.network.context(trace, silence, cases), states)
        each = losses(logits, moments).total(_NEXT_WEIGHT)
        weight = floats(self._weights[moments.rows]) * torch.where(
            silence > 0, _SILENCE_WEIGHT, 1.0
        )
        return (each * weight).sum(), each.detach()

    def _jepa_loss(self, trace: Trace, senses: Senses, rows: Tensor) -> Tensor | float:
        follows = (rows >= 0) & ~senses.is_first
        if self.network.jepa is None or follows.sum() < 2:
            return 0.0
        loss = self.network.jepa.loss(trace.before[follows], trace.proposed[follows])
        return _JEPA_WEIGHT * loss * follows.float().mean()

    def _step(self, loss: Tensor) -> None:
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self._optimiser.step()
        if self.network.jepa:
            self.network.jepa.follow()
        self._averaged.update_parameters(self.network)


def _blend(average: Tensor, latest: Tensor, count: Tensor | int) -> Tensor:
    """Over about the last fifth of the steps so far, and never more than the last hundred."""
    return average.lerp(latest, max(5 / (int(count) + 5), 0.01))
