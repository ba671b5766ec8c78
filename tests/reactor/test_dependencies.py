"""Dependencies on a real server, and the check that each completion follows its causes."""

import asyncio

import pytest

from duty_loop import DutyLoop
from omega.causes import Node, causal_faults
from reactor import NotFound
from reactor.fold import dependencies
from reactor.rebuild import rebuild
from tests.support.cli import cli


async def answer(context):
    return "The archive is in eu-north-1."


async def check(home):
    return await rebuild(home, lambda *_: None, check=True)


async def test_work_waits_for_its_causes_across_a_restart(reactor, client, home):
    first = await client.ask("bo", "Which region?")
    second = await client.ask("bo", "Which zone?")
    await client.act("delegate", second, to="di", reason="theirs")
    last = await client.ask("cy", "Where is it?", after=[first[:8], second])
    assert (await DutyLoop(client, "bo", answer).run_once()).id == first
    await reactor.stop()
    await reactor.start()
    assert await DutyLoop(client, "cy", answer).run_once() is None
    assert (await client.obligation(last)).awaits == (second,)
    loops = [asyncio.create_task(DutyLoop(client, a, answer).run()) for a in ("cy", "di")]
    done = await client.wait(last, 30)
    assert (done.state, done.after, done.attempts) == ("completed", (first, second), 1)
    await client.act("reopen", first, reason="again")
    report = await check(home)
    assert (report.identical, report.causal_faults) == (True, [])
    for loop in loops:
        loop.cancel()


async def test_a_suppressed_cause_is_surfaced_and_can_be_released(client, home):
    cause = await client.ask("bo", "Which region?")
    asked = await asyncio.to_thread(cli, "ask", "cy", "Where is it?", "--after", cause[:8])
    work = asked.stdout.strip()
    waiting = asyncio.create_task(client.wait(work, 30))
    await client.act("suppress", cause, reason="not needed")
    assert (await waiting).reason == "dependency_suppressed"
    assert [(s.id, s.reason) for s in (await client.health()).stuck] == [
        (work, "dependency_suppressed")
    ]
    assert f"reactor release {work[:8]}" in " ".join((await client.explain(work)).closes_when)
    await asyncio.to_thread(cli, "release", work[:8], "--reason", "go on")
    assert (await DutyLoop(client, "cy", answer).run_once()).state == "completed"
    assert (await check(home)).causal_faults == []
    with pytest.raises(NotFound):
        await client.ask("cy", "Where is it?", after=["zz"])


async def test_a_field_called_after_is_kept_and_means_nothing(client):
    await client.emit([{"kind": "received", "thread": "t", "to": "bo", "after": {"page": 2}}])
    assert [(o.state, o.claimable) for o in await client.queue()] == [("queued", True)]
    (row,) = await client.sql("SELECT unknown_fields ->> '$.after.page' AS page FROM signals")
    assert row == {"page": "2"}


async def test_the_check_catches_a_fold_that_lets_work_run_early(client, home, monkeypatch):
    def forget_the_causes(ledger, work):
        work.awaits = ()
        dependencies._go_on(ledger, work, "dependency_met")

    monkeypatch.setattr(dependencies, "_reconsider", forget_the_causes)
    cause = await client.ask("bo", "Which region?")
    work = await client.ask("cy", "Where is it?", after=[cause])
    for agent in ("cy", "bo"):
        await DutyLoop(client, agent, answer).run_once()
    report = await check(home)
    assert report.identical
    assert report.causal_faults == [f"{work} completed before its dependency {cause}."]


def test_the_check_covers_delegations_and_reopenings():
    parent = Node("a", "a", None, False, True, True, [], opened=1, ended=4, released=None)
    child = Node("b", "b", "a", False, True, False, [], opened=2, ended=3, released=None)
    again = Node("c", "a", "a", True, False, False, [], opened=5, ended=None, released=None)
    assert list(causal_faults([parent, child, again])) == []
    assert list(causal_faults([parent, child._replace(ended=6), again._replace(opened=3)])) == [
        "a completed before the work that it delegated.",
        "c reopens a, which had not ended.",
    ]
