import json

import pytest

from tests.adapters.hosts.writers import Claude, Codex
from tests.support.cli import cli, cli_json, resident, until

pytestmark = pytest.mark.slow


@pytest.fixture
def chats(tmp_path, monkeypatch):
    """An older promise to Claude Code in one project, and a newer one to Codex in another."""
    made = []
    for writer, variable, inside in (
        (Claude, "CLAUDE_CONFIG_DIR", "projects/p"),
        (Codex, "CODEX_HOME", "sessions"),
    ):
        (folder := tmp_path / variable / inside).mkdir(parents=True)
        (project := tmp_path / f"my {writer.__name__}").mkdir()
        monkeypatch.setenv(variable, str(tmp_path / variable))
        made.append(chat := writer(folder, True, writer.__name__.lower(), str(project)))
        chat.now = chat.now.replace(day=len(made))
        chat.ask("Fix the parser")
        chat.reply("On it.")
    return made


def test_the_report_groups_by_project_leads_with_the_latest_and_says_how_to_resume(chats):
    claude, codex = chats
    report = cli("readback", "--hosts").stdout
    commands = [
        f"cd '{codex.project}' && codex resume codex",
        f"cd '{claude.project}' && claude --resume claude",
    ]
    assert 0 < report.index(commands[0]) < report.index(commands[1])
    assert "2 open" in report and "Wake" not in report and "review" not in report
    for path in (claude.project, claude.file, claude.folder):
        assert [f["resume"] for f in cli_json("readback", path)["findings"]] == commands[1:]


def test_with_no_history_it_says_where_it_looked():
    assert "CLAUDE_CONFIG_DIR" in cli("readback", "--hosts", code=2).stderr


def test_a_folder_of_transcripts_and_signals_is_followed_and_only_watched(chats):
    claude, _ = chats
    signal = {"kind": "received", "thread": "t", "to": "bo", "text": "Which port?"}
    (claude.folder / "signals.jsonl").write_text(json.dumps(signal) + "\n")
    with resident("up", "--port", 0), resident("follow", claude.folder):
        until(lambda: cli_json("queue", "bo") and cli_json("queue", "claude-code"))
        assert not cli_json("queue", "claude-code")[0]["claimable"]
        claude.ask("go on")
        claude.edit("parse.py")
        claude.reply("I fixed parse.py.")
        until(lambda: not cli_json("queue", "claude-code"))


def test_the_hook_is_installed_shown_and_removed(chats, tmp_path):
    (settings := tmp_path / ".claude/settings.json").parent.mkdir()
    settings.write_text(before := '{\n  "model": "m"\n}\n')
    assert "a check 'tests'" in cli("hook", "install", "--check", "tests", code=2).stderr
    shown = cli("hook", "install", "--project", tmp_path, "--dry-run").stdout
    assert settings.read_text() == before
    assert cli("hook", "install", "--project", tmp_path).stdout == shown
    assert (
        "verify --hook" in shown and "verify --hook" in (tmp_path / ".codex/hooks.json").read_text()
    )
    cli("hook", "uninstall", "--project", tmp_path)
    assert settings.read_text() == before and not (tmp_path / ".codex/hooks.json").exists()
