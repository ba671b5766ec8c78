"""An OpenClaw agent on duty."""

from contextlib import contextmanager

import pytest

from tests.openclaw_real.model import FAIL, HANG, Use
from tests.support.cli import cli, cli_json, resident

RETRY = "Your last attempt was rejected"


@contextmanager
def reactor_for(host, home, session="direct", agent="builder"):
    home.policy_file.write_text(f"""
        [policy]
        retry_backoff = "0s"
        [agents.builder]
        workspace = "{host.workspace("builder")}"
        openclaw = {{ url = "{host.url}", session = "{session}", agent = "{agent}" }}
    """)
    with resident("up", "--port", 0):
        yield


def attempt(code):
    return cli_json("duty", "builder", "--once", code=code)


@pytest.mark.parametrize("session", ["direct", "isolated"])
def test_an_ack_is_rejected_and_then_a_real_edit_is_accepted(host, model, home, session):
    file, thread = host.workspace("builder") / f"{session}.toml", f"agent:builder:own-{session}"
    file.write_text("port = 80\n")
    request = f"Change the port in {file.name} to 8080."
    model.upon(request, "Sure, I'll get right on it.")
    with reactor_for(host, home, session):
        before = host.sessions()
        cli("ask", "builder", request, "--path", file.name, "--thread", thread)
        assert attempt(1)["verdict"]["outcome"] == "rejected"
        assert file.read_text() == "port = 80\n"

        change = {"path": file.name, "edits": [{"oldText": "80", "newText": "8080"}]}
        model.upon(request, Use("edit", change), "The port is now 8080.")
        done = attempt(0)
    assert (done["evidence"], done["attempts"]) == ("observed", 2)
    assert (done["answer"], file.read_text()) == ("The port is now 8080.", "port = 8080\n")

    used = host.sessions() - before
    assert used == {thread} if session == "direct" else len(used - {thread}) == 2
    prompts = [prompt for key in used for prompt in host.prompts(key)]
    assert len({prompt["idempotencyKey"] for prompt in prompts}) == 2
    assert [prompt["provenance"]["sourceTool"] for prompt in prompts] == ["reactor"] * 2
    assert sum(RETRY in str(prompt["content"]) for prompt in prompts) == 1


def test_a_claim_stands_on_its_own_runs_exit_codes(host, model, home):
    request, claim = "Run the linter.", "I ran the linter and it passes."
    with reactor_for(host, home):
        cli("ask", "builder", request, "--thread", "agent:builder:lint")
        model.upon(request, Use("exec", {"command": "exit 3"}), claim)
        assert attempt(1)["verdict"]["rule"] == "claimed_action_failed"
        model.upon(request, Use("exec", {"command": "true"}), claim)
        assert attempt(0)["answer"] == claim

        cli("ask", "builder", request, "--thread", "agent:builder:lint")
        model.upon(request, claim)
        assert attempt(1)["verdict"]["rule"] == "claim_without_action"


def test_a_long_reply_arrives_whole(host, model, home):
    reply = "\n".join(f"Berth {n} takes ships of up to {n + 40} metres." for n in range(1000))
    model.upon("List the berths", reply)
    with reactor_for(host, home):
        cli("ask", "builder", "List the berths.")
        assert attempt(0)["answer"] == reply


def test_a_models_error_is_a_failed_run(host, model, home):
    model.upon("Draw the map", FAIL)
    with reactor_for(host, home):
        cli("ask", "builder", "Draw the map.")
        assert attempt(1)["verdict"]["error"] == "run_failed"


def test_stopping_the_loop_aborts_the_run(host, model, home):
    model.upon("Ponder the tides", HANG)
    with reactor_for(host, home):
        cli("ask", "builder", "Ponder the tides.")
        with resident("duty", "builder"):
            assert model.hanging.wait(120)
            assert not model.hung_up.is_set()
        assert model.hung_up.wait(20)
        [work] = cli_json("queue")
    assert (work["state"], work["attempts"]) == ("queued", 0)


@pytest.mark.parametrize(
    ("agent", "token", "cause"),
    [("builder", "not-the-right-token", "token mismatch"), ("nobody", None, "no agent 'nobody'")],
)
def test_a_wrong_setting_pauses_the_agent(host, home, monkeypatch, agent, token, cause):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", token or host.token)
    with reactor_for(host, home, agent=agent):
        cli("ask", "builder", "Name the harbour.")
        done = cli("duty", "builder", "--once", code=1)
        [work] = cli_json("queue")
    assert cause in done.stderr
    assert (token or host.token) not in done.stdout + done.stderr
    assert (work["state"], work["attempts"]) == ("queued", 0)
