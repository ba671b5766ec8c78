"""Goals on a real server, with a real check in a real workspace."""

import asyncio
from functools import partial

import pytest

from duty_loop import DutyLoop
from duty_loop.interaction_lock import Holder
from reactor.reads import (
    GetGoals,
)
from reactor.rebuild import rebuild
from signalstream.entries import GoalAction, NewGoal
from tests.support.cli import cli, cli_json
from tests.support.running import eventually


@pytest.fixture
def policy(tmp_path):
    return f"""
[policy]
retry_backoff = "0s"
max_attempts = 2
[checks]
tests = ["sh", "-c", "echo >> {tmp_path}/checks; test -e ok || {{ echo ok is missing; exit 1; }}"]
"""


class Owner:
    def __init__(self, client, folder):
        self.client, self.workspace, self._checks = client, folder / "work", folder / "checks"
        self.workspace.mkdir()
        self._checks.touch()
        self.ok, self.prompts, self.can_mend, self._loops = self.workspace / "ok", [], True, []

    async def work(self, context):
        self.prompts.append(context.prompt)
        if self.can_mend:
            self.ok.write_text("yes")
        return "I wrote the file named ok."

    def loop(self):
        return DutyLoop(self.client, "bo", self.work, workspace=self.workspace)

    async def serve(self, *, budget=6, loops=1):
        goal = NewGoal(goal="green", agent="bo", check="tests", every_seconds=0.05, budget=budget)
        await self.client.control(goal)
        self._loops += [asyncio.create_task(self.loop().run()) for _ in range(loops)]

    async def reaches(self, state, spent):
        async def probe():
            (goal,) = await self.client.read(GetGoals())
            return (goal.state, goal.spent) == (state, spent)

        await eventually(probe)

    @property
    def checks(self):
        return len(self._checks.read_text())

    async def stays_quiet(self):
        """The check runs on, while nothing is logged and the agent is not run."""
        count = self.checks
        await eventually(lambda: self.checks >= count + 2)
        before = await self.client.session.log.extent(), len(self.prompts)
        await eventually(lambda: self.checks >= count + 6)
        assert (await self.client.session.log.extent(), len(self.prompts)) == before


@pytest.fixture
async def owner(client, tmp_path):
    owner = Owner(client, tmp_path)
    yield owner
    for loop in owner._loops:
        loop.cancel()
    await asyncio.gather(*owner._loops, return_exceptions=True)


async def test_a_goal_breaks_is_repaired_once_by_two_loops_and_goes_quiet(client, owner):
    owner.ok.touch()
    await owner.serve(loops=2)
    await owner.reaches("holding", 0)
    await owner.stays_quiet()
    for repairs in (1, 2):
        owner.ok.unlink()
        await owner.reaches("holding", repairs)
    await owner.stays_quiet()
    first, second = await client.queue(ended=True)
    assert (first.evidence, second.evidence) == ("checked", "checked")
    assert (second.kind, second.parent) == ("reopened", first.id)
    assert ["ok is missing" in prompt for prompt in owner.prompts] == [True, True]
    health = await client.health()
    assert (health.status, health.tension) == ("ok", [])


async def test_a_hopeless_goal_stops_spending_and_says_so(reactor, client, owner, home):
    owner.can_mend = False
    await owner.serve(budget=3)
    await owner.reaches("given_up", 3)
    await owner.stays_quiet()
    assert (len(owner.prompts), await client.queue()) == (3, [])
    health = await client.health()
    assert "reactor goal resume green" in health.reasons[0]
    assert [(row.agent, row.tension) for row in health.tension] == [("bo", 0.5)]
    assert (await rebuild(home, lambda *_: None, check=True)).identical
    owner.can_mend = True
    await client.control(GoalAction(action="resume", goal="green"))
    await owner.reaches("holding", 1)


async def test_the_budget_outlasts_a_restart(reactor, client, owner):
    owner.can_mend = False
    await owner.serve(budget=2, loops=0)
    assert (await owner.loop().run_once()).state == "queued"
    (row,) = (await client.health()).tension
    assert (row.broken_goals, row.debts, row.failure_streak, row.tension) == (1, 1, 1, 0.64)
    await reactor.stop()
    await reactor.start()
    assert (await owner.loop().run_once()).reason == "goal_given_up"
    assert await owner.loop().run_once() is None


async def test_nothing_is_checked_under_a_pause_or_the_interaction_lock(client, owner):
    await owner.serve(loops=0)
    await client.pause("bo", reason="not now")
    await owner.loop().run_once()
    await client.resume("bo")
    with Holder(owner.workspace):
        owner._loops.append(asyncio.create_task(owner.loop().run()))
        await asyncio.sleep(0.3)
        assert owner.checks == 0
    await owner.reaches("holding", 1)


async def test_the_command_adds_lists_pauses_and_drops(client, owner):
    goal = partial(asyncio.to_thread, cli, "goal")
    added = await goal("add", "green", "--agent", "bo", "--check", "lint")
    assert "has no check 'lint'" in added.stderr
    await owner.loop().run_once()
    assert "cannot be checked" in (await goal("list")).stdout
    assert (await client.health()).status == "unhealthy"
    assert (await asyncio.to_thread(cli_json, "goal", "pause", "green"))["state"] == "paused"
    await goal("drop", "green")
    assert await client.read(GetGoals()) == []
