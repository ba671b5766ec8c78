"""Random logs with dependencies and goals, and what must hold after every entry."""

import random

import pytest

from reactor.fold import dependencies, goals
from reactor.obligation import WORK
from tests.support.story import Story, Telling, moment

AGENTS = {"m1": "bo", "m2": "cy", "m3": "di", "m4": "bo"}


class Wandering(Telling):
    def tell(self, minute, words):
        """Refusals are part of the walk."""
        self.fold.advance(moment(minute))
        self._step([str(minute), *words.split()], any_refusal=True)


def step_among_dependencies(dice):
    message = dice.choice(list(AGENTS))
    agent, causes = AGENTS[message], dice.sample(list(AGENTS), dice.randrange(3))
    after = ",".join(f"{AGENTS[cause]}/{cause}" for cause in causes)
    actions = ("claim", "block", "requeue", "suppress", "reopen", "accept")
    return dice.choice(
        [
            *[f"received {message} ana>{agent} {after and 'after=' + after}"] * 5,
            *(f"answered {message} {who}>- text=good" for who in (agent, "ed")),
            f"answered {message} {agent}>- text=promise",
            f"reopened {message} ana>{agent}",
            f"delegate {agent}/{message} to=ed",
            *(f"{action} {who}/{message}" for action in actions for who in (agent, agent, "ed")),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_work_outruns_its_causes_or_waits_in_silence(seed):
    dice, waited = random.Random(seed), 0
    for _ in range(25):
        told = Wandering(Story("random"))
        ledger = told.fold.ledger
        for minute in range(80):
            told.tell(minute / 3, step_among_dependencies(dice))
            completed = {(r.agent, r.message) for r in told.obligations if r.state == "completed"}
            for work in (r for r in told.obligations if r.after and r.state != "suppressed"):
                causes = {name: dependencies.cause_of(ledger, name) for name in work.after}
                met = [cause for name, cause in causes.items() if name not in work.awaits]
                assert all((cause.agent, cause.message) in completed for cause in met)
                if work.awaits:
                    waited += 1
                    assert work.state in ("queued", "blocked")
                    assert not work.claimable
                    states = {causes[name] and causes[name].state for name in work.awaits}
                    assert "completed" not in states
                    if states & {None, "suppressed", "blocked"}:
                        assert work.state == "blocked"
    assert waited > 100


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_goal_spends_more_than_its_budget(seed):
    dice = random.Random(seed)
    endings = [f"answered verdict={v}" for v in ("checked", "check_failed", "run_failed")]
    endings += ["answered verdict=unexpected_collateral_writes", "suppressed reason=no"]
    for budget in range(1, 8):
        told = Wandering(Story("random"))
        told.tell(0, f"goal add green budget={budget}")
        ledger = told.fold.ledger
        for minute in range(0, 1400, 7):
            told.tell(minute, f"finding {dice.choice(['holding', 'broken', 'broken'])} green")
            told.tell(minute, "claim bo")
            repair = goals.open_repair(ledger, ledger.goals["green"])
            if repair and dice.random() < 0.8:
                told.tell(minute, f"report bo/{repair.message} {dice.choice(endings)}")
        assert 1 <= sum(r.attempts for r in told.obligations if r.kind in WORK) <= budget
