"""Local editing against fine-tuning, from the same few events of one changed agent."""

from copy import deepcopy

import numpy as np
import torch

from bench.forecast.planted import busy_agents, changed, changes
from omega.forecast.cases import CaseHistory
from omega.forecast.core.forecaster import Core
from omega.forecast.core.losses import losses
from omega.forecast.core.network import Trace
from omega.forecast.core.senses import lay_out, sense
from omega.forecast.data import Moments, Vocabulary, after_events, tabulate

FEW, AGENTS, OTHER_CASES = 32, 8, 1500
RATES, STEPS = (1e-4, 3e-4, 1e-3), 10


def compare(
    core: Core, history: CaseHistory, vocabulary: Vocabulary
) -> dict[str, list[list[float]]]:
    """By change and method, for each agent: the fall in its loss, and the others' drift."""
    everyone = after_events(tabulate(history.of(history.cases[:OTHER_CASES]), vocabulary))
    found: dict[str, list[list[float]]] = {}
    for name in ("slower", "none"):
        for agent in busy_agents(history)[:AGENTS]:
            own = changed(history, vocabulary, agent, changes(history, 0)[name])
            few, cases = own[:FEW], own.table.case[own.rows]
            later = own[~np.isin(cases, cases[:FEW])]
            others = everyone[np.array(everyone.table.agent_names)[everyone.rows] != agent]
            edited = Core(core.network, core.remembered)
            edited.edit(few)
            rivals = {f"fine-tuning at {rate:g}": _fine_tuned(core, few, rate) for rate in RATES}
            loss, risk = _loss(core, later), core.believe(others).risk()
            for method, each in ({"editing": edited} | rivals).items():
                drift = float(abs(each.believe(others).risk() - risk).mean())
                found.setdefault(f"{name}: {method}", []).append([loss - _loss(each, later), drift])
    return found


def _loss(core: Core, moments: Moments) -> float:
    return float(losses(core.logits(moments), moments).total().mean())


def _fine_tuned(core: Core, few: Moments, rate: float) -> Core:
    """Every weight takes a few steps on those moments."""
    network, table = deepcopy(core.network), few.table
    laid = lay_out(table, len(table))
    laid = laid[: table.step[few.rows].max() + 1, np.isin(laid, few.rows).any(axis=0)]
    senses = sense(table).at(torch.from_numpy(laid))
    places = torch.tensor([np.flatnonzero(laid == row)[0] for row in few.rows])
    optimiser = torch.optim.Adam(network.parameters(), lr=rate)
    for _ in range(STEPS):
        trace = Trace(*(column.flatten(0, 1) for column in network.follow(senses))).at(places)
        state, context = network.context(trace, torch.zeros(len(few)), torch.full((len(few),), -1))
        logits = network.logits(state, context, torch.from_numpy(table.state[few.rows]))
        optimiser.zero_grad()
        losses(logits, few).total().mean().backward()
        optimiser.step()
    return Core(network, core.remembered)
