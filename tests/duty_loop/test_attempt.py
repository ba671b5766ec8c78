import asyncio

import pytest

from duty_loop import verify
from duty_loop.attempt import WorkspaceBusy, submit
from duty_loop.verify import unlogged_attempt, verify_command
from omega.run import Run
from omega.validator import Unverifiable, Validator
from reactor.client.queue import QueueClient
from reactor.fold.transitions import Refused
from signalstream.entries import Report
from signalstream.errors import Unavailable
from signalstream.signals import Contract

ON_DISK = Contract(paths=["a.py"])


@pytest.fixture
def attempt(tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    return lambda: unlogged_attempt("Fix a.py", ON_DISK, Validator(tmp_path, {}), tmp_path, None)


async def test_a_held_workspace_is_busy_and_judges_nothing(attempt, tmp_path, monkeypatch):
    await (first := attempt()).begin()
    monkeypatch.setattr(verify, "_LOCK_PATIENCE_SECONDS", 0.05)
    try:
        with pytest.raises(WorkspaceBusy, match="no attempt was used up"):
            await attempt().begin()
        terms = {"contract": ON_DISK, "workspace": tmp_path, "checks": {}, "judge": None}
        reply, verdict = await verify_command(["true"], request="Fix a.py", seconds=9, **terms)
        assert (reply, verdict.rule) == (None, "workspace_busy")
    finally:
        await first.lock.release()


async def test_a_lock_that_cannot_be_taken_is_reported_with_the_reply(attempt, monkeypatch):
    async def refuse(_):
        raise Unverifiable("no_workspace", "The workspace is gone.")

    monkeypatch.setattr(type((each := attempt()).lock), "acquire", refuse)
    report = await each.answer(Run("I fixed a.py.", "finished"))
    assert (report.text, report.verdict.outcome) == ("I fixed a.py.", "unverifiable")


async def test_an_entry_that_the_fold_refuses_or_nobody_answers_raises(reactor, client):
    queue = QueueClient(client.session, "coder")
    report = Report(agent="coder", obligation="none", fence=1, ending="released")
    with pytest.raises(Refused, match="unknown_obligation"):
        await submit(queue, report, 60)
    queue.submit = lambda _: asyncio.Event().wait()
    with pytest.raises(Unavailable, match="reactor up"):
        await submit(queue, report, 0.01)
