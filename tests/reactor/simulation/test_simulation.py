"""The seeded simulation, and the proof that it notices a missing guard.

SIMULATION_SCALE multiplies the number of seeds, and SIMULATION_SEED is the first one.
"""

import ast
import os
import shutil
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from reactor.explain import RULES
from reactor.fold import attempts, fold, ledger, lifecycle, on_progress, on_request, verdicts
from reactor.fold.ended_work import MemoryHistory
from reactor.replica import replica
from signalstream.signals import Contract, contract_digest
from tests.reactor.simulation import model, world
from tests.reactor.simulation.runs import Audit, compare_late_with_inline, survive_crashes
from tests.support.story import REVIEW_CONTRACTS, REVIEWS

APPROVALS = {"review_asked", "review_withdrawn", "answer_during_review", "approved", "unreviewed"}
APPROVALS |= {"review_predates_answer"}
SCALE = int(os.environ.get("SIMULATION_SCALE", "1"))
FIRST = int(os.environ.get("SIMULATION_SEED", "0"))
pytestmark = [pytest.mark.slow, pytest.mark.timeout(120 * SCALE)]


def seeds(count):
    return range(FIRST, FIRST + count * SCALE)


@contextmanager
def naming(seed):
    try:
        yield
    except Exception as error:
        error.add_note(f"Seed {seed} failed. Repeat it with SIMULATION_SEED={seed}.")
        raise


def test_the_fold_keeps_its_invariants():
    tally, entries = Counter(), 0
    for seed in seeds(250):
        with naming(seed):
            audit = Audit(seed)
        tally += audit.tally
        entries += len(audit.log)
    reached = tally.keys() & RULES.keys()
    print(f"\n{len(seeds(250)):,} logs, {entries:,} entries, {len(reached)} of {len(RULES)} rules")
    # This world has no dependencies or goals; test_causal_properties.py walks those.
    rules = {r for r in RULES if not r.startswith(("dependency_", "goal_", "released_by"))}
    rules -= APPROVALS
    assert len(reached) >= 0.9 * len(rules), f"never reached: {rules - reached}"


@pytest.mark.parametrize("seed", [571, 3647])
def test_a_held_request_with_no_recipient_is_tied_to_work_released_with_it(seed):
    opened = Audit(seed).model.obligations.values()
    assert any(o["kind"] == "reconciliation" and o["about"] and o["parent"] for o in opened)


def test_late_verdicts_leave_the_same_work_as_inline_ones():
    for seed in seeds(250):
        with naming(seed):
            compare_late_with_inline(seed)
    print(f"\n{len(seeds(250)):,} logs judged both ways")


def test_work_that_needs_an_approval_keeps_the_same_invariants(monkeypatch):
    digests = {contract_digest(Contract(**each)): each for each in REVIEW_CONTRACTS.values()}
    monkeypatch.setattr(world, "CONTRACTS", {"keys": world.CONTRACTS["keys"]} | REVIEW_CONTRACTS)
    monkeypatch.setattr(world, "REPLIES", world.REPLIES | REVIEWS)
    monkeypatch.setattr(world, "DIGESTS", world.DIGESTS | digests)
    tally = Counter()
    for seed in seeds(100):
        with naming(seed):
            tally += Audit(seed).tally
            compare_late_with_inline(seed)
    assert all(tally[rule] for rule in ("review_withdrawn", "approved", "review_predates_answer"))


async def test_a_store_that_crashes_equals_its_rebuild(tmp_path):
    crashes = 0
    for seed in seeds(2):
        (folder := tmp_path / str(seed)).mkdir()
        with naming(seed):
            crashes += await survive_crashes(seed, folder)
        shutil.rmtree(folder)
    print(f"\n{len(seeds(2)):,} stores, {crashes:,} crashes")
    assert crashes


def nothing(*_):
    return None


def any_fence(state, entry):
    return attempts.find_open(state, entry.obligation, entry.agent)


def claim_over_a_holder(state, entry, claim=attempts.claim):
    record = state.open.get(entry.obligation or "")
    if record and record.state == "reviewing":
        state.move(record, "requeue")
    return claim(state, entry)


def reopen_in_place(state, final, reason, at, reopen=lifecycle.reopen):
    final.reason = reason
    state.note(final, "reopened")
    return reopen(state, final, reason, at)


def ask_for_ever(state, record):
    lifecycle.rest(state, record, "requeue", "unsure")


@pytest.mark.parametrize(
    ("owner", "guard", "stand_in", "invariant"),
    [
        (attempts, "_fenced", any_fence, "one holder|own accepted verdict|has a cause"),
        (verdicts, "check_verdict", nothing, "own accepted verdict"),
        (verdicts, "_doubt", ask_for_ever, "once more, not twice"),
        (on_progress, "_predates_reopening", nothing, "own accepted verdict"),
        (fold, "_RULES", fold._RULES | {fold.Claim: claim_over_a_holder}, "one holder"),
        (MemoryHistory, "remember", nothing, "repeat|for ever|no signal is lost"),
        (on_request, "misaddressed", nothing, "no signal is lost"),
        (lifecycle, "open_review", nothing, "comes under review"),
        (ledger.Queues, "offer", nothing, "serves its ready work"),
        (lifecycle, "reopen", reopen_in_place, "never changes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_model_notices_a_missing_guard(monkeypatch, owner, guard, stand_in, invariant):
    monkeypatch.setattr(owner, guard, stand_in)
    with pytest.raises(model.Violation, match=invariant):
        for seed in range(1000):
            Audit(seed)


def test_the_comparison_notices_facts_that_overtake_a_verdict(monkeypatch):
    monkeypatch.setattr(fold, "depends_on_verdict", nothing)
    with pytest.raises(model.Violation, match="late verdicts"):
        for seed in range(1000):
            compare_late_with_inline(seed)


async def test_the_crashes_notice_deadlines_lost_in_a_restart(monkeypatch, tmp_path):
    def restore(database, checkpoint, state, restore=replica.restore):
        restore(database, checkpoint, state)
        state.deadlines.clear()

    monkeypatch.setattr(replica, "restore", restore)
    with pytest.raises(model.Violation, match="rebuild equals live"):
        await survive_crashes(0, tmp_path)


def test_the_model_shares_no_code_with_the_fold():
    nodes = list(ast.walk(ast.parse(Path(model.__file__).read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {a.name for node in nodes if isinstance(node, ast.Import) for a in node.names}
    assert imported == {"collections", "datetime"}
