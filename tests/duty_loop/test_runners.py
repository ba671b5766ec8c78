import asyncio
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from duty_loop import DutyLoop
from duty_loop.runners import Command, how_it_failed, run_agent
from omega.run import Run
from reactor import BadInput, Contract
from tests.support.running import eventually


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "a.py").write_text("a = 1\n")
    (tmp_path / "b.py").write_text("b = 1\n")
    return tmp_path


def attempt(client, script, workspace=None):
    return DutyLoop(client, "coder", Command(["sh", "-c", script]), workspace=workspace).run_once()


async def test_the_prompt_goes_in_and_the_answer_comes_out(client):
    await client.ask("coder", "What is the password of $(day) `today`?")
    ended = await attempt(client, "grep -c 'password of $(day) `today`'")
    assert (ended.state, ended.answer) == ("completed", "1")


@pytest.mark.parametrize(
    "policy", ['[policy]\nretry_backoff = "0s"\n[agents.coder]\nisolation = false']
)
async def test_a_claimed_edit_is_rejected_and_retries_share_one_baseline(client, workspace):
    opened = await client.ask("coder", "Fix both.", contract=Contract(paths=["a.py", "b.py"]))
    scripts = ["echo I fixed both.", "echo 'a = 2' > a.py; echo Done", "echo 'b = 2' > b.py"]
    ends = [await attempt(client, script, workspace) for script in scripts]
    assert [o.reason for o in ends] == ["unsupported_claim", "missing_target_writes", None]
    assert ends[-1].evidence == "observed"
    rules = [step.rule for step in (await client.explain(opened)).steps]
    assert rules[:3] == ["received", "claimed", "baseline"]
    assert rules.count("baseline") == 1


async def test_with_no_workspace_a_contract_is_about_the_current_folder(
    client, workspace, monkeypatch
):
    monkeypatch.chdir(workspace)
    await client.ask("coder", "Fix it.", contract=Contract(paths=["a.py"]))
    assert (await attempt(client, "echo 'a = 2' > a.py")).evidence == "observed"


async def test_delegating_does_not_launder_damage(client, workspace):
    await client.ask("coder", "Fix it.", contract=Contract(paths=["a.py"], protected=["b.py"]))
    await attempt(client, "echo 'b = 2' > b.py; echo 'REACTOR DELEGATED to pal: yours'", workspace)
    pal = DutyLoop(client, "pal", Command(["sh", "-c", "echo 'a = 2' > a.py"]), workspace=workspace)
    assert (await pal.run_once()).reason == "unexpected_collateral_writes"


@pytest.mark.parametrize("policy", ['[checks]\ntests = ["grep", "-q", "a = 2", "a.py"]'])
async def test_a_check_comes_from_the_policy_and_an_unknown_one_costs_no_run(client, workspace):
    await client.ask("coder", "Fix it.", contract=Contract(checks=["rm -rf ."]))
    ended = await attempt(client, "touch ran", workspace)
    assert (ended.state, ended.reason) == ("answered", "unverifiable")
    assert not (workspace / "ran").exists()
    await client.ask("coder", "Fix it.", contract=Contract(checks=["tests"]))
    assert (await attempt(client, "echo 'a = 2' > a.py", workspace)).evidence == "checked"


async def test_a_failed_run_is_rejected_with_what_it_said(client):
    await client.ask("coder", "Which port?")
    ended = await attempt(client, "echo 8443; echo 'not logged in' >&2; exit 3")
    assert ended.reason == "run_failed"
    assert "exited with 3. not logged in" in ended.verdict.detail


@pytest.mark.parametrize("policy", ['[policy]\nattempt_timeout = "500ms"'])
async def test_the_time_limit_ends_the_whole_process_group(client, workspace):
    await client.ask("coder", "Which port?")
    ended = await attempt(client, "(trap '' TERM; sleep 600) & echo $! > pid; wait", workspace)
    assert (ended.reason, "time limit" in ended.verdict.detail) == ("run_failed", True)
    status = Path("/proc", (workspace / "pid").read_text().strip(), "status")
    assert await eventually(lambda: not status.exists() or "zombie" in status.read_text())


async def test_the_agent_gets_no_nats_credential(reactor, client, monkeypatch):
    secret = reactor.started.endpoint.token
    monkeypatch.setenv("REACTOR_NATS", f"nats://{secret}@127.0.0.1:1")
    monkeypatch.setenv("NATS_TOKEN", secret)
    opened = await client.ask("coder", "Print your environment.")
    show = Command([sys.executable, "-c", "import os; print(dict(os.environ))"])
    ended = await DutyLoop(client, "coder", show).run_once()
    assert opened in ended.answer
    assert secret not in ended.answer


def test_a_missing_program_is_refused_before_any_claim():
    with pytest.raises(BadInput, match="Cannot run 'no-such-agent'"):
        Command(["no-such-agent"])


def test_the_end_of_stderr_never_begins_inside_a_key():
    for after in range(1000, 4200, 13):
        stderr = f"bad key ghp_{'Zq7' * 12} {'.' * after}".encode()
        said = how_it_failed(SimpleNamespace(exit_code=1, stderr=stderr))
        assert "ghp_" in said or "Zq7" not in said


async def test_a_handlers_own_timeouts_and_failed_waits_are_its_to_handle():
    async def handler(_):
        for _ in range(2):
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await asyncio.Event().wait()
        await asyncio.sleep(0)
        return "It went on."

    async def gives_up(_):
        with pytest.raises(ZeroDivisionError):
            await asyncio.to_thread(lambda: 1 / 0)
        return "It ended."

    context = SimpleNamespace()
    assert await run_agent(handler, context, 60) == Run("It went on.", "finished")
    assert await run_agent(gives_up, context, 60) == Run("It ended.", "finished")
