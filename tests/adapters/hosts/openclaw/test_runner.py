import asyncio
from types import SimpleNamespace

import pytest

from adapters.hosts.openclaw.gateway.runner import OpenClawRunner
from duty_loop import DutyLoop
from duty_loop.runners import RunFailed, RunnerPaused
from omega.run import Run
from reactor.policy.file import load_policy_file
from reactor.policy.runners import OpenClawSetup
from signalstream.errors import BadInput
from tests.support.cli import cli_json
from tests.support.gateway import TOKEN, Refuse, said, stand_in, tool_result
from tests.support.running import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
async def gateway(monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", TOKEN)
    async with stand_in() as gateway:
        yield gateway


def run(gateway, thread="t1", patience=5, **setup):
    runner = OpenClawRunner(OpenClawSetup(agent="Coder", url=gateway.url, **setup), patience)
    obligation = SimpleNamespace(thread=thread)
    return runner(SimpleNamespace(obligation=obligation, prompt="Do it.", route="sessions_send"))


async def under_way(gateway):
    gateway.may_end.clear()
    task = asyncio.create_task(run(gateway))
    await eventually(lambda: gateway.received("agent.wait"))
    return task


def outcomes(reply):
    return [(action["tool"], action["ok"]) for action in reply.actions]


async def test_reactor_duty_uses_the_policys_table(gateway, client, home):
    home.policy_file.write_text(f'[agents.coder.openclaw]\nurl = "{gateway.url}"\n')
    await client.ask("coder", "What is six times seven?")
    done = await asyncio.to_thread(cli_json, "duty", "coder", "--once")
    assert (done["state"], done["answer"]) == ("completed", "The answer is 42.")
    [request] = gateway.received("agent")
    assert "six times seven" in request["message"]
    assert request["inputProvenance"] == {"kind": "internal_system", "sourceTool": "reactor"}
    assert gateway.received("chat.abort") == []


async def test_direct_uses_the_thread_only_if_it_is_this_agents_session(gateway):
    for thread in ("agent:coder:main", "agent:lead:main", "t1", "t1"):
        await run(gateway, thread)
    own, foreign, first, second = [r["sessionKey"] for r in gateway.received("agent")]
    assert own == "agent:coder:main"
    assert foreign.startswith("agent:coder:reactor-")
    assert foreign != first == second
    assert len({request["idempotencyKey"] for request in gateway.received("agent")}) == 4


async def test_isolated_has_a_new_session_each_time(gateway):
    for _ in range(2):
        await run(gateway, "agent:coder:main", session="isolated")
    assert len({r["sessionKey"] for r in gateway.received("agent")} - {"agent:coder:main"}) == 2


async def test_the_reply_and_the_actions_are_this_runs_alone(gateway):
    other = {"__openclaw": {"runId": "another"}}
    gateway.turn = [tool_result("edit", changed=True), tool_result("exec", exitCode=1)]
    gateway.turn.append(said("Long" * 10_000))
    task = await under_way(gateway)
    gateway.messages += [tool_result("write") | other, said("Not ours.") | other]
    gateway.may_end.set()
    reply = await task
    assert reply.text == "Long" * 10_000
    assert outcomes(reply) == [("edit", True), ("exec", False)]

    gateway.turn = [said("Done.")]
    assert await run(gateway) == Run("Done.", "finished", [])


async def test_a_wrapped_call_counts_once_under_its_own_name(gateway):
    inner = {"toolName": "sessions_send", "toolCallId": "c1:1", "parentToolCallId": "c1"}
    inner["result"] = {"details": {"status": "forbidden"}}
    gateway.turn = [
        {"role": "custom", "customType": "openclaw.nested-tool.v1", "details": inner},
        tool_result("tool_call") | {"toolCallId": "c1"},
        said("I told the lead."),
    ]
    task = await under_way(gateway)
    inner["runId"] = gateway.received("agent")[0]["idempotencyKey"]
    gateway.may_end.set()
    assert outcomes(await task) == [("sessions_send", False)]


async def test_a_record_that_lacks_its_start_is_unknown(gateway):
    gateway.turn = [tool_result("edit"), *[tool_result("read")] * 1000, said("I edited it.")]
    assert (await run(gateway)).actions is None


async def test_a_run_that_did_not_finish_its_plan_or_its_reply_says_so(gateway):
    plan = {"plan": [{"step": "Reload", "status": "in_progress"}]}
    call = {"type": "toolCall", "id": "c1", "name": "progress_card", "arguments": plan}
    gateway.turn = [
        {"role": "assistant", "content": [call], "stopReason": "toolUse"},
        tool_result("progress_card") | {"toolCallId": "c1"},
        said("The limit is") | {"stopReason": "length"},
    ]
    cut = await run(gateway)
    assert (cut.ending, cut.todos) == ("truncated", ["Reload"])
    gateway.turn, gateway.end = [], {"status": "error", "error": "API rate limit reached."}
    assert (await run(gateway)).ending == "limited"


async def test_a_failed_run_says_why_without_the_token(gateway):
    gateway.end = {"status": "error", "error": f"bad header {TOKEN}"}
    failed = await run(gateway)
    assert failed.ending == "failed" and failed.failure.endswith("`error`: bad header [redacted]")


async def test_cancelling_aborts_that_run(gateway):
    task = await under_way(gateway)
    task.cancel()
    await asyncio.wait([task])
    [request] = gateway.received("agent")
    assert task.cancelled()
    assert gateway.received("chat.abort") == [
        {"sessionKey": request["sessionKey"], "runId": request["idempotencyKey"]}
    ]


@pytest.mark.parametrize("policy", ['[policy]\nattempt_timeout = "1s"\n'])
async def test_the_time_limit_aborts_the_run(gateway, client):
    gateway.may_end.clear()
    await client.ask("coder", "Count the stars.")
    runner = OpenClawRunner(OpenClawSetup(agent="coder", url=gateway.url))
    work = await DutyLoop(client, "coder", runner).run_once()
    assert "time limit" in work.verdict.detail
    assert len(gateway.received("chat.abort")) == 1


async def test_a_dropped_connection_waits_for_the_same_run(gateway):
    task = await under_way(gateway)
    await gateway.stop()
    gateway.may_end.set()
    await gateway.start()
    assert (await task).text == "The answer is 42."
    assert len(gateway.received("agent")) == 1


@pytest.mark.parametrize("had_ended", [True, False])
async def test_after_a_restart_the_transcript_decides(gateway, had_ended):
    gateway.turn = [said("It is 42.") | {"stopReason": "stop" if had_ended else "toolUse"}]
    task = await under_way(gateway)
    await gateway.stop()
    gateway.boot = "second"
    await gateway.start()
    if had_ended:
        assert (await task).text == "It is 42."
    else:
        with pytest.raises(RunFailed, match="restarted"):
            await task


async def test_a_refused_token_pauses(gateway, monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", "an-outdated-token")
    with pytest.raises(RunnerPaused, match=r"token mismatch \(\[redacted\]\)"):
        await run(gateway)


async def test_a_gateway_that_stays_away_pauses(gateway):
    await gateway.stop()
    with pytest.raises(RunnerPaused, match="No gateway answers"):
        await run(gateway, patience=0.1)


async def test_the_old_protocol_is_refused_by_name(gateway):
    gateway.protocol = 3
    with pytest.raises(RunnerPaused, match=r"2026\.3\.28 speaks protocol 3"):
        await run(gateway)
    assert gateway.received("agent") == []


@pytest.mark.parametrize(
    ("refusal", "raised"),
    [
        (Refuse("missing scope: operator.write", "MISSING_SCOPE"), RunnerPaused),
        (Refuse('unknown agent id "coder"'), RunnerPaused),
        (Refuse("that session is archived"), RunFailed),
    ],
)
async def test_only_a_refusal_of_every_run_pauses(gateway, refusal, raised):
    def refuse(request):
        raise refusal

    gateway.agent = refuse
    with pytest.raises(raised):
        await run(gateway)


def test_a_named_variable_must_be_set():
    with pytest.raises(BadInput, match="is not set"):
        OpenClawRunner(OpenClawSetup(agent="coder", token_env="NO_SUCH_TOKEN"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('openclaw.session = "shared"', '"direct" or "isolated"'),
        ('openclaw.token = "s3cret"', "unknown key"),
        ('openclaw.token_env = "s3cret"', "never goes in this file"),
        ('openclaw.url = "ws://127.0.0.1/?token=s3cret"', "no token"),
        ('openclaw.agent = "a:b"', "id in OpenClaw"),
        ("openclaw = true", "must be a table"),
        ('openclaw = {}\nrunner = ["x"]', "keep only one"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(home, lines, message):
    home.policy_file.write_text(f"[agents.coder]\n{lines}\n")
    with pytest.raises(BadInput, match=f"reactor.toml:2.*{message}") as refusal:
        load_policy_file(home.policy_file)
    assert "s3cret" not in str(refusal.value)
