"""OpenClaw starts `reactor mcp`, and its agent works off its queue with the tools."""

import re

from tests.openclaw_real.model import Use
from tests.support.cli import cli, cli_json, resident


def answer(text):
    def step(results):
        claimed = re.search(r"obligation ([\w-]+), a request", results[0])
        assert claimed, results[0]
        return Use("reactor__answer", {"id": claimed[1], "text": text})

    return step


def test_an_agent_claims_is_refused_and_then_completes(host, model, monkeypatch):
    workspace = host.workspace("builder")
    monkeypatch.setenv("REACTOR_HOME", str(host.mcp_home))
    (host.mcp_home / "reactor.toml").write_text(
        f'[agents.builder]\nretry_backoff = "0s"\nworkspace = "{workspace}"\n'
    )
    seen = []
    model.upon(
        "Work off your queue",
        Use("reactor__claim", {}),
        answer("I wrote motto.txt."),
        Use("write", {"path": "motto.txt", "content": "Slow is smooth.\n"}),
        answer("The motto is in motto.txt."),
        lambda results: seen.extend(results) or "My queue had one request, which is completed.",
    )
    with resident("up", "--port", 0):
        cli("ask", "builder", "Write our motto down.", "--path", "motto.txt")
        host.tell("agent:builder:mcp", "Work off your queue.")
        [work] = cli_json("queue", "--all")
    assert "target_not_touched" in seen[1]
    assert (work["state"], work["evidence"], work["attempts"]) == ("completed", "observed", 2)
    assert work["answer"] == "The motto is in motto.txt."
