"""What came before a request is the same live, from the store and in a readback."""

import io
import json
import random
from datetime import UTC, datetime

import pytest

from omega.judge import judge_run
from omega.run import Earlier
from reactor import connect
from reactor.client.queue import QueueClient
from reactor.policy.terms import Policy
from reactor.readback.from_files import read_back_files
from reactor.replica.turn_cache import TurnCache
from signalstream.entries import Claim, Report, Verdict
from tests.support.running import RunningReactor
from tests.support.signals import asked, replied
from tests.support.sources import from_bytes

EDIT = {"tool": "edit", "ok": True, "path": "proxy.toml"}


@pytest.fixture
def seen(monkeypatch):
    """What the judge was told.of earlier turns, by the request's text."""
    found = {}

    def judge(request, run, contract, earlier, **options):
        found.setdefault(request, []).append(earlier)
        return judge_run(request, run, contract, earlier, **options)

    for module in ("service.judge", "readback.dry_run"):
        monkeypatch.setattr(f"reactor.{module}.judge_run", judge)
    return found


@pytest.fixture
def queries(monkeypatch):
    asked_for, read = [], TurnCache._read
    monkeypatch.setattr(TurnCache, "_read", lambda c, t: asked_for.append(t) or read(c, t))
    return asked_for


def conversations(count):
    chance, waiting = random.Random(7), []
    for n in range(count):
        about = {"thread": chance.choice(["long"] * 6 + ["a", "b", f"own{n}"])}
        yield asked(f"m{n}", f"Which port does host {n} use?", **about)
        waiting.append(replied(f"m{n}", actions=[EDIT | {"path": f"{n}.toml"}], **about))
        while waiting and chance.random() < 0.5:
            yield waiting.pop(chance.randrange(len(waiting)))


@pytest.mark.slow
@pytest.mark.parametrize("room", [2_000, 8 << 20])
async def test_restarts_and_a_small_memory_change_nothing(home, seen, queries, monkeypatch, room):
    monkeypatch.setattr("reactor.replica.turn_cache.MAX_BYTES", room)
    signals = list(conversations(240))
    for part in (signals[:300], signals[300:]):
        async with RunningReactor(home), connect() as client:
            for start in range(0, len(part), 60):
                await client.emit(part[start : start + 60])
                await client.queue()
    live = dict(seen)
    seen.clear()
    lines = io.BytesIO("\n".join(map(json.dumps, signals)).encode())
    read_back_files(from_bytes(lines.getvalue()), as_of=datetime.now(UTC), policy=Policy())
    assert live == seen
    assert sum(bool(e and e.requests and e.actions) for (e,) in live.values()) > 100
    assert 0 < len(queries) < 20


async def claim(client):
    queue_client = QueueClient(client.session, "coder")
    outcome = await queue_client.submit(Claim(agent="coder", holder="h", limit=50))
    return queue_client, outcome.grants


@pytest.mark.slow
async def test_an_attempt_hears_of_earlier_requests_and_their_files(home):
    changed = [{"path": "proxy.toml", "by": "this_work"}, {"path": "x", "by": "other_work"}]
    verdict = Verdict("accepted", "observed", receipt={"changed": changed})
    async with RunningReactor(home), connect() as client:
        first = await client.ask("coder", "Raise the limit", thread="t", sender="lead")
        queue_client, (grant,) = await claim(client)
        assert grant.earlier is None
        done = {"ending": "answered", "text": "Raised.", "verdict": verdict}
        await queue_client.submit(Report(agent="coder", obligation=first, fence=1, **done))
        await client.ask("coder", "What changed?", thread="t", sender="lead")
        _, (grant,) = await claim(client)
        assert grant.earlier == Earlier(("Raise the limit",), (EDIT,))
    async with RunningReactor(home), connect() as client:
        await client.ask("coder", "And why?", thread="t", sender="someone else")
        await client.act("reopen", first, reason="It is not raised")
        _, (other, reopened) = await claim(client)
        assert (other.earlier, reopened.earlier) == (Earlier((), (EDIT,)), None)


@pytest.mark.slow
async def test_threads_of_one_request_cost_no_query(home, queries, monkeypatch):
    monkeypatch.setattr("reactor.replica.turn_cache.MAX_BYTES", 2_000)
    for start in (0, 20):
        async with RunningReactor(home), connect() as client:
            await client.emit(asked(f"m{n}", thread=f"t{n}") for n in range(start, start + 20))
            await client.queue()
            await client.emit(replied(f"m{n}", thread=f"t{n}") for n in range(start, -1, -2))
            assert await client.queue()
    assert queries == []


@pytest.mark.slow
@pytest.mark.parametrize("names_its_message", [False, True])
async def test_answers_that_wait_in_line_do_not_each_cost_a_query(
    home, queries, monkeypatch, names_its_message
):
    monkeypatch.setattr("reactor.replica.turn_cache.MAX_BYTES", 2_000)
    signals = []
    for n in range(60):
        signals.append(asked(f"m{n}", thread="t"))
        answer = {"text": "On it.", "message": "m0"} if names_its_message else {"message": None}
        signals.append(replied(f"m{n}", thread="t", actions=[EDIT]) | answer)
    async with RunningReactor(home), connect() as client:
        await client.emit(signals)
        assert len(await client.queue()) == (60 if names_its_message else 0)
    assert len(queries) < 3
