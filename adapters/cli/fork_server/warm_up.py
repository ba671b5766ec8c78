"""Judges a made-up turn, so that each fork finds the code loaded and the patterns compiled."""

import io
import json
import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

from adapters.cli.dispatch import parse_command, parser_of
from adapters.cli.fork_server.client import COMMANDS
from omega.judge import judge_run
from omega.run import Run
from omega.workspace.content import reduce
from signalstream import lazy_log
from signalstream.redaction import Redactor
from signalstream.signals import Action

# What only some turns import.
_MODULES = ("adapters.hosts.hooks.reporting", "adapters.hosts.codex.transcript")
_REQUEST = "Fix `parse` in a.py, and run the tests. Don't change b.ts, and do not commit."
_REPLY = """## Done ✅
- I fixed `parse` in a.py:2 — it's "2" now, as the rate limit was.
- I ran `X=1 pytest`. All 3 tests pass, and the build works."""
_COMMAND = "cd . && X=1 python -m pytest -q 2>&1 | tail"
# Each rule of masking is compiled when a text first comes near it.
_OUTPUT = """\x1b[1m密码\x1b[0m — author, keys, tokens
$ curl -u a -p b -k c -w d -P e -N f
password = some-word1, api_key: "${KEY}", db_pass=a.b(), token_x = abcdef12; auth = (a, b)
https://a:b@c/d Bearer npm_0123456789abcdefghij login(a) cookie: a, authorization
| a |
|--|
3 passed in 0.1s"""
# The turn changes each 1 to another number.
_FILES = {
    "a.py": "def parse(text):\n    return len(text) + 1\n",
    "test_a.py": "def test_parse():\n    assert parse('') == 1\n",
    "a.test.ts": "test('parse', () => { expect(parse('')).toBe(1) })\n",
    "a_test.go": "package a\n\nfunc TestA(t *testing.T) { if A() != 1 { t.Fail() } }\n",
    "a.md": "# A\n\nIt is *1*.\n",
    "a.json": '{"a": 1}\n',
    "a.yaml": "a: 1\n",
    "a.sh": "echo 1\n",
}


def warm_up() -> None:
    for name in COMMANDS:
        parser_of(name)
    for module in _MODULES:
        import_module(module)
    for _ in range(2):
        re.purge()  # Patterns that the first round's imports compile would crowd out the others.
        rehearse()
        # The hook's verdict is settled before it comes to these.
        for name, text in _FILES.items():
            reduce(name, text.encode())
        for line in _OUTPUT.splitlines():
            Redactor().text(line)
        call: Action = {"tool": "Bash", "command": _COMMAND, "output": _OUTPUT, "ok": True}
        for reply in (_REPLY, "The error is fixed.", "修正しました。"):
            judge_run(_REQUEST, Run(reply, "finished", [call]), None, None)


def rehearse() -> None:
    """Runs the hook at a prompt and at a stop, in a folder of its own."""
    stdin, own = sys.stdin, str(os.getpid())  # No cache has seen a text with that number.
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(REACTOR_HOME=f"{folder}/home", XDG_STATE_HOME=f"{folder}/state")
        (workspace := Path(folder, "workspace")).mkdir()
        (transcript := Path(folder, "s.jsonl")).write_text(_transcript(workspace, own))
        event = {"session_id": "s", "cwd": str(workspace), "transcript_path": str(transcript)}
        for number, fields in (
            ("1", {"hook_event_name": "UserPromptSubmit", "prompt": _REQUEST + own}),
            (own, {"hook_event_name": "Stop", "last_assistant_message": _REPLY + own}),
        ):
            for name, text in _FILES.items():
                (workspace / name).write_text(text.replace("1", number))
            sys.stdin = io.TextIOWrapper(io.BytesIO(json.dumps(event | fields).encode()))
            command, arguments = parse_command("verify", ["--hook"])
            command.run(arguments)
    sys.stdin, tempfile.tempdir = stdin, None
    lazy_log.before_first_use.clear()


def _transcript(workspace: Path, own: str) -> str:
    calls = [("Edit", {"file_path": str(workspace / name)}) for name in _FILES]
    calls += [("Bash", {"command": _COMMAND})]
    messages: list[tuple[str, Any]] = [("user", _REQUEST)]
    for call, (tool, given) in zip(map(str, range(len(calls))), calls, strict=True):
        messages += [
            ("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": given}]),
            ("user", [{"type": "tool_result", "tool_use_id": call, "content": _OUTPUT}]),
        ]
    messages += [("assistant", [{"type": "text", "text": _REPLY + own}])]
    place = {"cwd": str(workspace), "sessionId": "s", "timestamp": "2026-01-01T00:00:00Z"}
    records = (
        place | {"type": role, "uuid": str(number), "message": {"role": role, "content": content}}
        for number, (role, content) in enumerate(messages)
    )
    return "".join(f"{json.dumps(record)}\n" for record in records)
