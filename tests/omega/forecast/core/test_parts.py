"""Each part of the core, by its own property."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch.nn.functional import cosine_similarity
from torchdiffeq import odeint

from omega.forecast.cases import Case, CaseEvent
from omega.forecast.core.parts import (
    EpisodicFossilMemory,
    HolographicRetina,
    HoloODEFuncWithForcing,
    JEPAPredictor,
    LocalMemoryEditor,
    NeuralLogicEngine,
    bind,
)
from omega.forecast.core.senses import lay_out, sense
from omega.forecast.data import learn_vocabulary, tabulate
from tests.support.fleet import DAY, HOUR, START, tickets

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("change", "differs"),
    [
        ({"activity": "Active"}, True),
        ({"agent": "bob"}, True),
        ({"priority": "low"}, True),
        ({"at": START + 5 * HOUR}, True),
        ({"at": START + 2 * DAY}, True),
        ({"at": START + 7 * DAY}, False),
    ],
)
def test_the_retina_sees_the_event_its_agent_priority_and_time_of_day_and_week(change, differs):
    history, event = tickets(30), CaseEvent("New", START, "ann", "desk", "high")
    vocabulary = learn_vocabulary(history)
    pair = history.of([Case("a", [event]), Case("b", [replace(event, **change)])])
    one, other = HolographicRetina(vocabulary, 64).eval()(sense(tabulate(pair, vocabulary)))
    assert ((one - other).norm() > 0.01) == differs


def test_a_bound_pair_resembles_neither_half_and_gives_one_back_for_the_other():
    one, other = torch.randn(2, 1024)
    bound = bind(one, other)
    unbound = bind(bound, one.flip(0).roll(1))
    assert abs(cosine_similarity(bound, other, dim=0)) < 0.15
    assert cosine_similarity(unbound, other, dim=0) > 0.6


def test_the_adjoints_gradients_agree_with_plain_odeints(monkeypatch):
    dynamics, span = HoloODEFuncWithForcing(16), torch.tensor([0.05, 0.3, 0.7, 1.0, 1.25])
    state, code = (torch.randn(5, 16, requires_grad=True) for _ in range(2))
    inputs, weights = [state, code, *dynamics.parameters()], torch.randn(5, 16)
    adjoint = dynamics.carry(state, code, span)
    monkeypatch.setattr(
        "omega.forecast.core.parts.odeint_adjoint",
        lambda *given, adjoint_params, **options: odeint(*given, **options),
    )
    plain = dynamics.carry(state, code, span)
    assert "OdeintAdjoint" in str(adjoint.grad_fn.next_functions)
    gradients = (torch.autograd.grad((end * weights).sum(), inputs) for end in (adjoint, plain))
    for one, other in zip(*gradients, strict=True):
        assert other.norm() > 0
        assert (one - other).norm() < 0.03 * other.norm()


@torch.no_grad()
def test_a_state_is_carried_by_its_own_span_and_its_own_event_alone():
    dynamics, (state, code) = HoloODEFuncWithForcing(16), torch.randn(2, 3, 16)
    span = torch.tensor([0.0, 0.4, 0.9])
    whole = dynamics.carry(state, code, span)
    in_two = dynamics.carry(dynamics.carry(state, code, span / 3), code, 2 * span / 3)
    assert torch.equal(whole[0], state[0])
    assert torch.allclose(whole, in_two, atol=0.02)
    assert torch.allclose(whole[1:2], dynamics.carry(state[1:2], code[1:2], span[1:2]), atol=1e-6)
    assert (whole[2] - dynamics.carry(state, -code, span)[2]).norm() > 0.5


def test_jepa_learns_what_follows_without_collapse_and_is_frustrated_by_the_rest():
    jepa, turn = JEPAPredictor(32), torch.linalg.qr(torch.randn(32, 32))[0]
    optimiser = torch.optim.Adam([p for p in jepa.parameters() if p.requires_grad], lr=0.01)
    kinds = torch.randn(24, 32)
    for _ in range(400):
        states = kinds[torch.randint(24, (128,))]
        optimiser.zero_grad()
        jepa.loss(states, states @ turn).backward()
        optimiser.step()
        jepa.follow()
    usual, odd = (jepa.frustration(kinds, (k @ turn)).mean() for k in (kinds, kinds.roll(1, 0)))
    assert odd > 5 * usual
    assert jepa.target(kinds).std(dim=0).min() > 0.5
    assert (jepa.plasticity(odd[None]) > jepa.plasticity(usual[None])).all()


def test_jepas_target_is_a_moving_average_that_no_gradient_reaches():
    jepa = JEPAPredictor(8)
    jepa.loss(torch.randn(9, 8), torch.randn(9, 8)).backward()
    before = jepa.target.weight.clone()
    jepa.encoder.weight.data += 1
    jepa.follow()
    assert jepa.target.weight.grad is None
    assert torch.allclose(jepa.target.weight, before + 0.01, atol=1e-6)


def test_fossils_keep_the_surprising_read_them_back_and_name_their_cases():
    memory, states = EpisodicFossilMemory(6, 1, capacity=3), torch.eye(6)
    cases, surprise = torch.tensor([10, 10, 11, 12, 13, 14]), torch.tensor([9.0, 8, 1, 7, 6, 2])
    memory.keep(states, torch.arange(1.0, 7)[:, None], cases, surprise)
    strangers = torch.full((6,), -1)
    assert memory.similar(states, strangers)[:, 0].tolist() == [10, -1, -1, 12, 13, -1]
    recalled = memory.read(states, strangers)[:, 0]
    assert recalled.tolist() == pytest.approx([1, 0, 0, 4, 5, 0], abs=0.15)
    assert memory.read(states, cases).max() < 0.01, "a case must not read its own ending"


def test_logic_learns_a_rule_and_forbids_the_impossible():
    logic = NeuralLogicEngine(8, 4, torch.tensor([[True, True, True], [True, False, True]]))
    states, wanted, free = torch.eye(8)[:2], torch.tensor([1, 2]), torch.tensor([0, 0])
    optimiser = torch.optim.Adam(logic.parameters(), lr=0.05)
    for _ in range(60):
        optimiser.zero_grad()
        logits = logic(torch.zeros(2, 4), states, free)[:, :3]
        torch.nn.functional.cross_entropy(logits, wanted).backward()
        optimiser.step()
    assert (logits.softmax(1)[[0, 1], wanted] > 0.9).all()
    forbidden = logic(torch.zeros(1, 4), states[:1], torch.tensor([1]))
    assert forbidden[:, :3].softmax(1)[0, 1] == 0
    assert forbidden[0, 3].isfinite()


def test_the_editor_changes_one_agents_context_and_no_others():
    editor, context = LocalMemoryEditor(4), torch.randn(501, 4)
    agents = ["ann", *(f"ann{number}" for number in range(500))]
    editor.write("ann", torch.ones(4), confidence=0.5)
    editor.write("ann", torch.ones(4), confidence=0.5)
    fused = editor.fuse_context(context, editor.focus_address(agents))
    assert torch.allclose(fused[0], context[0] + 0.75)
    assert torch.equal(fused[1:], context[1:])


@pytest.mark.parametrize("lanes", [1, 7, 5000])
def test_lanes_hold_each_event_once_and_each_case_unbroken(lanes):
    history = tickets(50)
    history = history.of([Case(c.id, c.events[: 1 + n % 3]) for n, c in enumerate(history.cases)])
    table = tabulate(history, learn_vocabulary(history))
    laid = lay_out(table, lanes, np.random.default_rng(1))
    assert sorted(laid[laid >= 0]) == list(range(len(table)))
    goes_on = (laid >= 0) & (table.step[laid] > 0)
    assert not goes_on[0].any()
    assert (np.roll(laid, 1, axis=0)[goes_on] == laid[goes_on] - 1).all()
