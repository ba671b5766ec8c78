"""These share one `reactor up`, so each has agents of its own."""

import getpass
import json
import re
import signal
import subprocess
import tomllib

import pytest

from signalstream.signals import MAX_ENTRY_BYTES
from tests.support.cli import REACTOR, cli, cli_json, json_lines, resident, until

pytestmark = pytest.mark.slow

POLICY = """
[policy]
retry_backoff = "0s"
agents = ["emitted", "piped", "coder", "sleeper", "asker", "checked", "bulk", "helper", "idle"]

[agents.asker]
runner = ["echo", "Which of the two branches do you mean?"]
"""


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    path = tmp_path_factory.mktemp("shared")
    (path / "reactor.toml").write_text(POLICY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REACTOR_HOME", str(path))
        for name in ("REACTOR_NATS", "REACTOR_SPACE"):
            patch.delenv(name, raising=False)
        with resident("up", "--port", 0):
            patch.undo()
            yield path


@pytest.fixture(autouse=True)
def in_shared_home(home, shared_home, monkeypatch):
    monkeypatch.setenv("REACTOR_HOME", str(shared_home))


def request(agent, name, **fields):
    return {"id": name, "kind": "received", "thread": name, "to": agent} | fields


def test_emit_keeps_good_lines_and_places_each_bad_one(tmp_path):
    grows = request("emitted", "grows", text="")
    grows["text"] = "x" * (MAX_ENTRY_BYTES - len(json.dumps(grows)))
    path = tmp_path / "signals.jsonl"
    path.write_text(
        json_lines(request("emitted", "first"))
        + '{"kind": \n'
        + json_lines(
            request("emitted", "typo", kind="recieved"),
            request("emitted", "huge", text="x" * MAX_ENTRY_BYTES),
            grows,
            request("emitted", "first", text="other content"),
            request("emitted", "last"),
        )
    )
    done = cli("emit", path, code=2)
    assert done.stdout == "Accepted 2 signals, rejected 5.\n"
    causes = ["not valid JSON", "unknown kind 'recieved'", "too large", "too large", "id_conflict"]
    for number, (line, cause) in enumerate(zip(done.stderr.splitlines(), causes, strict=True), 2):
        assert f"{path}:{number}: {cause}" in line
    assert [o["thread"] for o in cli_json("queue", "emitted")] == ["first", "last"]


def test_emit_follows_a_pipe_and_ctrl_c_ends_it():
    pipes = dict.fromkeys(("stdin", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*REACTOR, "emit", "-"], text=True, **pipes) as process:
        process.stdin.write(json_lines(request("piped", "live")))
        process.stdin.flush()
        until(lambda: cli_json("queue", "piped"))
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 130
        assert process.stderr.read() == "Stopped after 1 signal. A repeat is safe.\n"


def test_a_false_claim_is_rejected_then_met_and_explained(tmp_path):
    (tmp_path / "a.txt").write_text("old\n")
    contract = tmp_path / "contract.json"
    contract.write_text('{"paths": ["a.txt"], "protected": ["*.json"]}')
    asked = cli("ask", "coder", "Edit it", "--contract", contract, "--protect", "*.md")
    assert "No duty loop serves coder" in asked.stderr
    duty = ("coder", "--once", "--workspace", tmp_path)
    assert "target_not_touched" in cli("duty", *duty, "--", "echo", "Done", code=1).stdout
    (wake,) = cli_json("duty", "coder", "--dry-run")
    assert "rejected as target_not_touched" in wake["prompt"]
    assert wake["obligation"]["contract"] == {"paths": ["a.txt"], "protected": ["*.json", "*.md"]}
    done = cli_json("duty", *duty, "--", "sh", "-c", "echo new > a.txt; echo Edited")
    assert (done["id"], done["evidence"], done["attempts"]) == (asked.stdout.strip(), "observed", 2)
    story = cli("explain", done["id"][:6]).stdout
    assert story.index("rejected, target_not_touched") < story.index("accepted, evidence observed")
    assert "a.txt: met, " in story
    assert "reactor reopen" in story


def test_sigterm_of_duty_hands_the_work_back(tmp_path):
    cli("emit", "-", stdin=json_lines(request("sleeper", "nap")))
    agent = ("sh", "-c", "touch began; sleep 60")
    with resident("duty", "sleeper", "--workspace", tmp_path, "--", *agent) as duty:
        until((tmp_path / "began").exists)
        duty.terminate()
        assert duty.wait(20) == 0
    (work,) = cli_json("queue", "sleeper")
    assert (work["state"], work["attempts"], work["holder"]) == ("queued", 0, None)


def test_wait_prints_the_question_that_blocked_it_and_accept_overrules():
    with resident("duty", "asker"):
        done = cli("ask", "asker", "Merge the branch", "--wait", code=1)
    assert done.stdout == "Which of the two branches do you mean?\n"
    (work,) = cli_json("queue", "asker")
    cli("accept", work["id"][:8], "--reason", "the question was the point")
    assert "evidence: attested" in cli("queue", "asker", "--all").stdout


def test_wait_prints_the_answer_and_ends_on_an_unverifiable_verdict(tmp_path):
    with resident("duty", "checked", "--workspace", tmp_path, "--", "echo", "42"):
        assert cli("ask", "checked", "What is 6 times 7?", "--wait").stdout == "42\n"
        done = cli("ask", "checked", "Test it", "--check", "absent", "--wait", code=1)
    assert done.stdout.startswith("unverifiable: ")


def test_wait_ends_at_its_timeout_or_at_once_for_an_unlisted_agent():
    assert cli_json("ask", "idle", "Do it", "--timeout", "0.1", code=1)["state"] == "queued"
    done = cli("ask", "stranger", "Do it", "--wait", "--json", code=1)
    assert "not in the policy's `agents` list" in done.stderr
    assert json.loads(done.stdout)["kind"] == "reconciliation"


def test_actions_in_bulk_select_what_suits_and_name_refusals():
    signals = [request("bulk", f"b{n}", source="night" if n else "day") for n in range(3)]
    cli("emit", "-", stdin=json_lines(*signals))
    assert cli_json("block", "--agent", "bulk", "--older-than", "1h", "--dry-run") == []
    blocked = cli_json("block", "--source", "night", "--reason", "frozen")
    would = cli_json("requeue", "--agent", "bulk", "--dry-run")
    assert [o["id"] for o in would] == [result["id"] for result in blocked]
    assert [(o["thread"], o["state"]) for o in would] == [("b1", "blocked"), ("b2", "blocked")]
    first = blocked[0]["id"][:8]
    assert "refused (not_final)" in cli("reopen", first, "--reason", "r", code=1).stderr
    assert cli_json("delegate", first, "--to", "helper", "--reason", "theirs")[0]["opened"]
    assert len(cli_json("suppress", "--source", "night", "--reason", "dropped")) == 3
    assert len(cli_json("reopen", "--source", "night", "--reason", "wanted after all")) == 2
    actors = "SELECT DISTINCT entry ->> 'by' AS who FROM entries WHERE entry ->> 'type' = 'action'"
    assert cli_json("sql", actors) == [{"who": getpass.getuser()}]


def test_policy_show_can_be_edited_and_applied(tmp_path):
    shown = cli("policy", "show").stdout
    assert tomllib.loads(shown)["policy"]["ack_grace"] == "5m"
    (tmp_path / "new.toml").write_text(shown.replace('ack_grace = "5m"', 'ack_grace = "7m"'))
    changes = cli_json("policy", "apply", tmp_path / "new.toml")["changes"]
    assert changes == [{"setting": "policy.ack_grace", "before": "5m", "after": "7m"}]
    assert cli_json("policy", "show")["policy"]["ack_grace"] == "7m"


def test_another_space_is_not_waited_for():
    refusal = cli("queue", "--space", "other", code=3).stderr
    assert "No reactor is running for the space 'other'" in refusal


def test_health_and_a_capped_table():
    assert re.match(r"(ok|needs attention): \d+ open", cli("health").stdout)
    done = cli("sql", "FROM range(250)")
    assert len(done.stdout.splitlines()) == 201
    assert "50 more" in done.stderr
