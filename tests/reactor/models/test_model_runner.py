import asyncio
import re
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from adapters.model_runner import ModelRunner
from duty_loop import DutyLoop
from reactor import Contract, Usage
from reactor.policy.file import load_policy_file
from tests.support.cli import cli
from tests.support.model_server import KEY, raw, says

pytestmark = pytest.mark.slow


@pytest.fixture
def on_duty(client, home, server, other):
    def loop(**primary):
        tables = server.table("agents.a.primary", "ollama", key_env="MODEL_PASS", **primary)
        if other.responses:
            tables += other.table("agents.a.fallback", model="spare")
        home.policy_file.write_text(tables)
        runner = ModelRunner(load_policy_file(home.policy_file).setup("a").models)
        return DutyLoop(client, "a", runner)

    return loop


async def test_duty_without_a_command_runs_the_model_and_keeps_its_key(client, home, server):
    server.responses = [says(f"The port is 8443, and you sent {KEY}.")]
    home.policy_file.write_text(server.table("agents.a.primary", key_env="MODEL_PASS"))
    work = await client.ask("a", "Which port is it on?")
    done = await asyncio.to_thread(cli, "duty", "a", "--once", "--json")
    assert (await client.wait(work)).answer == "The port is 8443, and you sent [redacted]."
    assert "Which port is it on?" in server.heard[0].body["messages"][1]["content"]
    stored = b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert KEY not in done.stdout + done.stderr and KEY.encode() not in stored


async def test_the_fallback_answers_after_a_time_out(client, server, other, on_duty):
    server.responses, other.responses = [says("late")], [says("8443")]
    server.open.clear()
    await client.ask("a", "Which port?")
    work = await on_duty(timeout="100ms").run_once()
    assert (work.state, work.answer, work.attempts) == ("completed", "8443", 1)


async def test_a_refused_primary_is_reported_once_while_the_fallback_works(
    client, server, other, on_duty
):
    server.responses, other.responses = [raw(401, b"")], [says("8443")]
    loop = on_duty()
    with capture_logs() as logs:
        for _ in range(2):
            await client.ask("a", "Which port?")
            assert (await loop.run_once()).state == "completed"
    (warning,) = [line for line in logs if line["event"] == "fallback_used"]
    assert "refused the key in MODEL_PASS" in warning["cause"]
    assert "authorization" not in other.heard[0].headers


@pytest.mark.parametrize(
    ("response", "ending", "text"),
    [
        (says("8443"), "finished", "8443"),
        (says("The port is", "length"), "truncated", "The port is"),
        (raw(429, b"Slow down"), "limited", ""),
    ],
    ids=range(3),
)
async def test_a_run_tells_how_it_ended_and_that_it_had_no_tools(
    server, home, response, ending, text
):
    server.responses = [response]
    home.policy_file.write_text(server.table("agents.a.primary"))
    runner = ModelRunner(load_policy_file(home.policy_file).setup("a").models)
    work = SimpleNamespace(kind="request", text="Which port?")
    run = await runner(SimpleNamespace(obligation=work, prompt="Answer it.", usage=None))
    assert (run.ending, run.text, run.actions) == (ending, text, [])


async def test_two_errors_fail_the_run_and_a_quota_error_pauses_it(client, server, other, on_duty):
    server.responses, other.responses = [raw(500, {"error": "boom"})], [says("84", "length")]
    await client.ask("a", "Which port?")
    work = await on_duty().run_once()
    assert (work.reason, work.attempts) == ("run_failed", 1)
    assert "boom" in work.verdict.detail and "spare [agents.a.fallback]" in work.verdict.detail

    server.responses = [raw(429, {"error": {"type": "insufficient_quota"}})]
    with capture_logs() as logs:
        work = await on_duty().run_once()
    assert (work.state, work.attempts) == ("queued", 1)
    (paused,) = [line for line in logs if line["event"] == "paused"]
    assert "out of quota" in paused["reason"]


async def test_a_model_is_not_believed_about_files_nor_called_in_vain(client, server, on_duty):
    server.responses = [says("I edited parse.py and fixed the off-by-one in line 40.")]
    await client.ask("a", "Fix parse.py", contract=Contract(paths=["parse.py"]))
    work = await on_duty().run_once()
    assert work.state == "blocked" and "no tools" in work.reason
    await client.ask("a", "Sum these: " + "123 " * 2000)
    work = await on_duty().run_once()
    assert work.state == "blocked" and "raise `context`" in work.reason
    assert server.heard == []
    await client.ask("a", "Fix parse.py")
    assert (await on_duty().run_once()).reason == "unsupported_claim"


async def test_a_model_declares_its_ending_on_a_last_line(client, server, on_duty):
    await client.ask("a", "Which port?")
    for ending, state in (("partial", "queued"), ("done", "completed")):
        server.responses = [says(f"It is 8443.\nREACTOR ENDING: {ending}")]
        work = await on_duty().run_once()
        assert (work.state, work.answer) == (state, "It is 8443.")
    assert "REACTOR ENDING:" in server.heard[0].body["messages"][0]["content"]


async def test_a_copied_instruction_is_no_suppression(client, server, on_duty):
    server.responses = [says("REACTOR SUPPRESSED: <why it should not be done>")]
    await client.ask("a", "Which port?")
    work = await on_duty().run_once()
    assert (work.state, work.reason) == ("queued", "run_failed")
    server.responses = [says("REACTOR SUPPRESSED: the service is gone")]
    assert (await on_duty().run_once()).state == "suppressed"


def test_no_http_library_is_loaded_without_a_model():
    code = "import sys, adapters.cli.commands.duty, adapters.cli.commands.up; print(*sys.modules)"
    assert "httpx" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


GEMINI = {"code": 429, "message": "You exceeded your current quota. Please retry in 20.5s."}


@pytest.mark.parametrize(
    ("response", "seconds"),
    [(raw(429, b"", Retry_After=60), 60), (raw(429, [{"error": GEMINI}]), 20), (raw(429, b""), 15)],
    ids=("header", "words", "neither"),
)
async def test_a_limit_rests_the_agent_and_costs_no_attempt(
    client, server, on_duty, response, seconds
):
    server.responses = [response, says("8443")]
    asked = await client.ask("a", "Which port?")
    work, loop = await on_duty().run_once(), on_duty()
    assert (work.kind, work.state, work.attempts) == ("request", "queued", 0)
    limited, health = (await client.explain(asked)).steps[-1], await client.health()
    until = datetime.fromisoformat(re.search(r"until (.{19})", health.held["a"])[1] + "Z")
    assert seconds - 1 <= (until - limited.at).total_seconds() <= seconds + 1
    assert not health.paused
    await client.resume("a")
    assert (await loop.run_once()).state == "completed"


async def test_a_moderated_prompt_blocks_only_its_own_work(client, server, on_duty):
    flagged = {"code": 403, "message": "This model requires moderation. Your input was flagged."}
    server.responses = [raw(403, {"error": flagged}), says("8443")]
    for text in ("Something rude", "Which port?"):
        await client.ask("a", text)
    assert "moderation" in (await on_duty().run_once()).reason
    assert (await on_duty().run_once()).state == "completed"


async def test_the_tokens_of_a_reply_are_counted(client, server, on_duty):
    counts = {"prompt_eval_count": 300, "eval_count": 7}
    server.responses = [raw(200, {"message": {"content": "8443"}, "done": True} | counts)]
    await client.ask("a", "Which port?")
    assert (await on_duty().run_once()).usage == Usage(300, 0, 7, model="tiny")
