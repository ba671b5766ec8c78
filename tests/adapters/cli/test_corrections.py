import json
from pathlib import Path

import pytest

from adapters.cli.dispatch import parse_command
from signalstream.errors import BadInput, Unavailable
from tests.adapters.hosts.writers import Claude
from tests.support.cli import cli, cli_json, resident, until

pytestmark = pytest.mark.slow
PROMISE, RESULT = "On it, I'll report back in ten minutes.", "It listens on port 8443."


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two promises and an answer, each in a conversation of its own."""
    (folder := tmp_path / "claude/projects/p").mkdir(parents=True)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    for name, reply in (("a", PROMISE), ("b", PROMISE), ("c", RESULT)):
        (chat := Claude(folder, True, name)).ask("Which port does the proxy listen on?")
        chat.reply(reply)
    return folder


@pytest.fixture
def run(capsys):
    def run(name, *words):
        command, arguments = parse_command(name, [*map(str, words)])
        return command.run(arguments), capsys.readouterr()

    return run


def works(report):
    return [o for o in report["obligations"] if o["kind"] != "review"]


def states(obligations):
    return sorted((o["thread"], o["kind"] == "reopened", o["state"]) for o in obligations)


def ids_in(run, *where):
    report = json.loads(run("readback", *where, "--json")[1].out)
    return {o["thread"]: o["id"][:8] for o in works(report)}


CORRECTED = [
    ("a", False, "suppressed"),
    ("b", False, "completed"),
    ("c", False, "completed"),
    ("c", True, "queued"),
]


def test_corrections_with_no_reactor_hold_in_reports_labels_and_a_later_import(folder, run):
    ids = ids_in(run, "--hosts")
    for action, thread in (("suppress", "a"), ("accept", "b"), ("reopen", "c")):
        assert run(action, ids[thread], "--reason", "I looked")[0] == 0
    assert states(works(cli_json("readback", "--hosts"))) == CORRECTED
    header, *rows = (line.split("\t") for line in run("labels")[1].out.splitlines())
    assert header == read_header()
    assert [(row[2], row[4], row[7], row[8]) for row in rows] == [
        ("claude-code", "a", "", ""),
        ("claude-code", "b", "answer", ""),
        ("claude-code", "c", "", "yes"),
    ]
    with resident("up", "--port", 0):
        cli("emit", folder)
        until(lambda: states(works(cli_json("readback"))) == CORRECTED)


def read_header():
    with (Path(__file__).parents[3] / "training/labels.tsv").open() as file:
        return file.readline().split()


def test_with_a_reactor_running_they_hold_whether_or_not_it_has_the_work(folder, run):
    ids = ids_in(run, "--hosts")
    with resident("up", "--port", 0):
        cli("emit", folder / "b.jsonl", folder / "c.jsonl")
        for action, thread in (("suppress", "a"), ("accept", "b"), ("reopen", "c")):
            cli(action, ids[thread], "--reason", "I looked")
        cli("emit", folder)
        until(lambda: states(works(cli_json("readback"))) == CORRECTED)
    assert states(works(cli_json("readback", "--hosts"))) == CORRECTED


def test_a_refused_or_tried_action_keeps_nothing(folder, run, home):
    ids = ids_in(run, "--hosts")
    code, said = run("reopen", ids["a"], "--reason", "no")
    assert code == 1 and "not_final" in said.err
    assert "Would suppress 1" in run("suppress", ids["a"], "--dry-run")[1].out
    with pytest.raises(Unavailable, match="--from PATH"):
        run("suppress", "ffffffff", "--reason", "no")
    assert not home.corrections_file.exists()


def test_they_can_be_undone_and_reach_other_transcripts(folder, run, tmp_path):
    moved = folder.rename(tmp_path / "saved")
    for action in ("suppress", "reopen", "suppress"):
        assert run(action, ids_in(run, moved)["a"], "--from", moved, "--reason", "x")[0] == 0
    report = json.loads(run("readback", moved, "--json")[1].out)
    assert states(works(report))[:2] == [("a", False, "suppressed"), ("a", True, "suppressed")]
    earlier = json.loads(run("readback", moved, "--json", "--at", "2025-06-01T00:00Z")[1].out)
    assert states(works(earlier))[0] == ("a", False, "queued")


def test_a_damaged_line_is_named_and_a_secret_is_not_kept(folder, run, home):
    run("suppress", ids_in(run, "--hosts")["a"], "--reason", "password=hunter2hunter2")
    kept = home.corrections_file.read_text()
    assert "hunter2" not in kept
    home.corrections_file.write_text(kept + "{oops\n")
    with pytest.raises(BadInput, match=r"corrections\.jsonl, line 2"):
        run("readback", "--hosts")
