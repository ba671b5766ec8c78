import asyncio
import json

import pytest

from duty_loop import driven
from duty_loop.attempt import WorkspaceBusy
from duty_loop.shell import claim_detached, end_detached
from omega.judge import Declared, Opinion
from omega.validator import Unverifiable, Validator
from reactor import BadInput, Contract, Refused
from tests.support.cli import cli

pytestmark = pytest.mark.slow


@pytest.fixture
def policy(tmp_path):
    (tmp_path / "parse.py").write_text("x = 1\n")
    return f'[policy]\nretry_backoff = "1h"\n[agents.coder]\nworkspace = "{tmp_path}"\n'


async def shell(*words, **options):
    return await asyncio.to_thread(cli, *words, **options)


async def test_claim_be_rejected_mend_and_complete(client, tmp_path):
    assert "Nothing is ready" in (await shell("claim", "coder", code=1)).stderr
    asked = await client.ask("coder", "Fix the parser", contract=Contract(paths=["parse.py"]))
    shown = (await shell("claim", "coder")).stdout
    assert "Fix the parser" in shown and f"reactor answer {asked} --fence 1 --ending" in shown
    held = await client.obligation(asked)
    assert (held.lease_until - held.opened_at).total_seconds() >= 30 * 60
    refused = await shell("answer", asked, "--fence", 1, "Done", code=1)
    assert "target_not_touched" in refused.stdout
    (tmp_path / "parse.py").write_text("x = 2\n")
    done = await shell("answer", asked[:8], "--json", "--fence", 1, "-", stdin="Fixed it")
    ended = json.loads(done.stdout)
    assert (ended["evidence"], ended["attempts"], ended["answer"]) == ("observed", 2, "Fixed it")


@pytest.mark.parametrize(
    ("words", "state"),
    [
        (["--block", "No access"], "blocked"),
        (["--delegate", "helper", "Theirs"], "delegated"),
        (["--suppress", "A repeat"], "suppressed"),
        (["--release"], "queued"),
    ],
)
async def test_ending_without_an_answer(client, words, state):
    asked = await client.ask("coder", "Which port?")
    await claim_detached(client, "coder", None, None)
    await shell("answer", asked, *words, code=1)
    assert (await client.obligation(asked)).state == state


async def test_a_lease_is_as_long_as_asked_or_says_why_not(client):
    for _ in range(2):
        await client.ask("other", "Which port?")
    assert "lasts only 30m" in (await shell("claim", "other", "--lease", "2h")).stderr
    assert "zero" in (await shell("claim", "other", "--lease", "0s", code=2)).stderr
    claimed = json.loads((await shell("claim", "other", "--lease", "20s", "--json")).stdout)
    explained = await client.explain(claimed["obligation"]["id"])
    lease = explained.obligation.lease_until - explained.steps[1].at
    assert lease.total_seconds() == 20


async def test_an_answer_is_tied_to_its_own_claim(client):
    asked = await client.ask("coder", "Which port?")
    with pytest.raises(BadInput, match="No claim"):
        await end_detached(client, asked, "8443", None)
    await claim_detached(client, "coder", asked, None)
    await client.act("requeue", asked, reason="too slow")
    await claim_detached(client, "coder", asked, None)
    with pytest.raises(BadInput, match="fences 1, 2"):
        await end_detached(client, asked, "80", None)
    with pytest.raises(Refused, match="stale_fence"):
        await end_detached(client, asked, "80", 1)
    assert (await end_detached(client, asked, "8443", 2)).obligation.answer == "8443"


async def test_work_that_ended_with_a_reason_overlaps_no_later_work(client, tmp_path):
    first, second = [await client.ask("coder", "Fix the parser") for _ in range(2)]
    await claim_detached(client, "coder", first, None)
    await end_detached(client, first, Declared("blocked", "No access"), None)
    await claim_detached(client, "coder", second, None)
    (tmp_path / "parse.py").write_text("x = 2\n")
    ended = await end_detached(client, second, "I fixed parse.py", None)
    assert ended.obligation.evidence == "observed"


async def test_a_close_call_goes_to_the_second_judge(client):
    async def judge(request, reply):
        return Opinion("tiny", "ack")

    asked = await client.ask("coder", "Review the parser")
    await claim_detached(client, "coder", None, None)
    polish = "Zajmę się tym jutro rano, jak tylko będę mógł"
    ended = await end_detached(client, asked, polish, None, judge)
    assert (ended.verdict.error, ended.verdict.rule) == ("ack_only", "second_judge")


async def test_a_claim_that_cannot_begin_says_why(client, tmp_path, monkeypatch):
    monkeypatch.setattr(driven, "LOCK_PATIENCE_SECONDS", 0.5)
    asked = await client.ask("coder", "Fix it", contract=Contract(checks=["missing"]))
    async with Validator(tmp_path, {}).lock(None):
        with pytest.raises(WorkspaceBusy):
            await claim_detached(client, "coder", None, None)
    assert (await client.obligation(asked)).attempts == 0
    monkeypatch.setattr(driven, "LOCK_PATIENCE_SECONDS", 20)
    with pytest.raises(Unverifiable, match="'missing'"):
        await claim_detached(client, "coder", None, None)
    assert (await client.obligation(asked)).reason == "unverifiable"
