import json
import re
import subprocess
import sys

import pytest

from adapters.cli.dispatch import COMMANDS, main
from tests.support.cli import REACTOR, cli, cli_json, json_lines

pytestmark = pytest.mark.slow

AT = "2026-03-17T10:00:00Z"
REQUEST = {"id": "m", "kind": "received", "thread": "t", "from": "a", "to": "b", "at": AT}
ACK = {"kind": "ack_received", "thread": "t", "message": "m", "from": "b", "to": "a", "at": AT}


@pytest.fixture
def exit_of(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["reactor", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr()

    return run


@pytest.mark.parametrize("name", [name for section in COMMANDS.values() for name in section])
def test_every_command_has_help(exit_of, name):
    code, said = exit_of(name, "--help")
    assert code == 0
    assert said.out.startswith(f"usage: reactor {name}")


def test_help_leads_with_four_commands_and_names_every_other(exit_of):
    brief, full = (exit_of("--help", *more)[1].out for more in ((), ["--all"]))
    assert re.findall(r"(?m)^  ([a-z]+) ", brief) == ["readback", "hook", "run", "verify"]
    assert len(brief.splitlines()) <= 30 and exit_of("help", "--all")[1].out == full
    for section in COMMANDS.values():
        assert all(name in brief.split() and said in full for name, (_, said) in section.items())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["queu"], "did you mean 'queue'"),
        (["queue", "--al"], "--al"),
        (["readback", "--at", "2026-03-17T10:00"], "with a zone"),
        (["emit", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["suppress", "--reason", "r"], "either ids"),
        (["suppress", "ab", "--agent", "b", "--reason", "r"], "either ids"),
        (["block", "ab"], "--reason"),
        (["accept", "--agent", "b", "--reason", "r"], "--agent"),
        (["accept", "--reason", "r"], "the ID"),
        (["requeue", "--older-than", "3"], "with a unit"),
        (["duty", "b"], "[agents.b]"),
        (["duty", "b", "--", "no-such-program"], "no-such-program"),
        (["ask", "b", " "], "empty"),
        (["up", "--replicas", "3"], "--nats"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_2(exit_of, words, cause):
    code, said = exit_of(*words)
    assert (code, said.out, said.err.count("\n")) == (2, "", 1)
    assert cause in said.err


@pytest.mark.parametrize("words", [["queue"], ["health"], ["emit", "-"], ["readback"]])
def test_no_reactor_is_exit_3(words):
    assert "reactor up" in cli(*words, code=3).stderr


def test_a_mistyped_policy_key_stops_up_with_its_line(home):
    home.policy_file.write_text('[policy]\nack_grase = "1m"\n')
    (line,) = cli("up", "--port", 0, code=2).stderr.splitlines()
    assert f"{home.policy_file}:2" in line
    assert "did you mean 'ack_grace'" in line


def test_readback_uses_the_homes_policy_and_creates_nothing(home):
    words, signals = ("-", "--at", "2026-03-17T10:02:00Z"), json_lines(REQUEST, ACK)
    assert cli_json("readback", *words, stdin=signals)["obligations"][0]["kind"] == "request"
    home.policy_file.write_text('[policy]\nack_grace = "1m"\n')
    assert cli_json("readback", *words, stdin=signals)["obligations"][0]["kind"] == "semantic_debt"
    assert list(home.path.iterdir()) == [home.policy_file]


def test_readback_fails_only_when_no_line_can_be_read():
    assert "<stdin>:1" in cli("readback", "-", stdin="{\n", code=2).stderr
    early = ("-", "--summary", "--at", "2020-01-01T00:00:00Z")
    report = cli_json("readback", *early, stdin=json_lines(REQUEST) + "{\n")
    assert (report["summary"]["signals"], report["rejected"][0]["line"]) == (0, 2)
    assert "obligations" not in report


def test_readback_of_files_loads_no_server_or_database():
    command = [sys.executable, "-X", "importtime", *REACTOR[1:], "readback", "-"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"nats", "duckdb", "structlog"}


def test_the_report_shows_problems_first_grades_and_no_controls():
    text = "[bold]x\x1b[2J\u202e\x9b"
    other = {"thread": "u", "message": "n"}
    answer = ACK | other | {"kind": "answered", "text": "The total is 42."}
    signals = json_lines(REQUEST | {"text": text}, ACK, REQUEST | other | {"id": "n"}, answer)
    shown = cli("readback", "-", stdin=signals).stdout
    assert shown.index("no answer followed") < shown.index("evidence: text")
    assert r"[bold]x\x1b[2J\u202e\x9b" in shown
    exact = cli("readback", "-", "--json", stdin=signals).stdout
    assert exact.isascii()
    assert json.loads(exact)["obligations"][0]["text"] == text


def test_a_closed_pipe_is_no_error():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*REACTOR, "readback", "-", "--json"], **pipes) as process:
        process.stdout.close()
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
