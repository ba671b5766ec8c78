import json
import subprocess

import pytest

from adapters.hosts.state import state_file
from duty_loop import DutyLoop
from duty_loop.runners import Command
from omega.validator import Validator
from reactor import Contract
from tests.support.cli import REACTOR, cli, cli_json

pytestmark = pytest.mark.slow

EDIT = ["sh", "-c", "echo 'x = 2' > parse.py; echo I fixed parse.py"]
FIX = Contract(paths=["parse.py"])


@pytest.fixture(autouse=True)
def workspace(tmp_path, home):
    (tmp_path / "parse.py").write_text("x = 1\n")
    home.policy_file.write_text('[checks]\ntests = ["grep", "-q", "x = 2", "parse.py"]\n')
    return tmp_path


@pytest.mark.parametrize(
    ("words", "code", "found"),
    [
        (["--path", "parse.py", "--check", "tests", "--", *EDIT], 0, "checked"),
        (["--path", "parse.py", "--", "touch", "parse.py"], 1, "target_not_touched"),
        (["--", "echo", "I fixed parse.py"], 1, "unsupported_claim"),
        (["--key", "port", "--request", '{"port": 1}', "--", "tr", "1", "2"], 0, "structure"),
        (["--timeout", "100ms", "--", "sleep", "20"], 1, "run_failed"),
        (["--check", "missing", "--", *EDIT], 1, "unknown_check"),
    ],
)
def test_it_exits_with_0_only_when_accepted(workspace, words, code, found):
    verdict = cli_json("verify", "--workspace", workspace, *words, code=code)
    assert (verdict["evidence"] or verdict["error"] or verdict["rule"]) == found


def test_an_agents_default_contract_is_added(workspace, home):
    with home.policy_file.open("a") as file:
        file.write('[agents.coder]\ncontract = { checks = ["tests"] }\n')
    words = ["--workspace", workspace, "--", *EDIT]
    assert "[agents.tester]" in cli("verify", "--agent", "tester", *words, code=2).stderr
    assert cli_json("verify", "--agent", "coder", *words)["evidence"] == "checked"


async def test_inside_an_attempt_it_neither_waits_nor_takes_the_credit(client, workspace):
    await client.ask("coder", "Fix the parser", contract=FIX)
    agent = Command([*REACTOR, "verify", "--path", "parse.py", "--", *EDIT])
    ended = await DutyLoop(client, "coder", agent, workspace=workspace).run_once()
    assert (ended.evidence, ended.answer) == ("observed", "I fixed parse.py")
    assert [change["by"] for change in ended.verdict.receipt["changed"]] == ["this_work"]


async def test_the_hook_sends_the_agent_back_while_a_turn_is_held(workspace):
    def hook(name, **fields):
        words = ["verify", "--hook", "--check", "tests"]
        event = {"hook_event_name": name, "session_id": "../s", "cwd": str(workspace), **fields}
        return cli(*words, stdin=json.dumps(event)).stdout

    async with Validator(workspace, {}).lock(FIX):
        assert hook("UserPromptSubmit", prompt="Fix the parser") == ""
        # A later release must find it, whatever options that adds.
        assert state_file("hooks", "../s", "[('checks', ['tests']), ('hook', True)]").exists()
        told = json.loads(hook("Stop", last_assistant_message="Done"))
        assert told["decision"] == "block" and "ack_only" in told["reason"]
        (workspace / "parse.py").write_text("x = 2\n")
        assert hook("Stop", last_assistant_message="Done", stop_hook_active=True) == ""


@pytest.mark.parametrize("words", [["--hook"], ["--hook", "--chekc", "tests"]])
def test_a_broken_hook_never_exits_with_the_code_that_blocks(words):
    assert "error" in cli("verify", *words, stdin="{", code=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_piped_request_may_have_any_byte_order_mark(workspace, encoding):
    (request := workspace / "request.txt").write_text("Qué puerto?", encoding)
    words = ("verify", "--json", "--workspace", workspace, "--request", "-", "--", "cat")
    with request.open("rb") as stdin:
        done = subprocess.run([*REACTOR, *words], stdin=stdin, capture_output=True)
    assert json.loads(done.stdout)["answer"].startswith("Qué puerto?")
