"""What the tool calls on a host's record did, going by each tool's name and command."""

import re
import shlex
from collections.abc import Iterable
from functools import lru_cache

from omega.claims.commands import ANYTHING, NOTHING, CommandStep, read_command
from omega.run import Deed
from signalstream.signals import Action

_TOOL_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_PLANNING = re.compile(
    r"todo|plan_?mode|update_plan|^task_?(?:create|update)$|^think$|ask_?user|^skill$"
).search
_READS = {"read", "get", "list", "ls", "cat", "view", "grep", "glob", "search", "find", "fetch"}
_READS |= {"lookup", "show", "history", "status", "describe", "screenshot", "calculate"}
_READS |= {"websearch", "webfetch", "codesearch", "readfile"}
_WRITES = {"edit", "write", "patch", "replace", "multiedit", "editor"}
_SHELLS = {"exec", "execute", "bash", "shell", "sh", "run", "command", "terminal", "powershell"}
_SHELLS |= {"stdin"}
_SENDS = {"send", "message", "notify", "email", "mail", "sms", "reply"}
_SCHEDULES = {"cron", "schedule", "reminder", "remind", "calendar"}
_CHANGES = {"create", "update", "delete", "set", "add", "remove", "put", "post", "apply", "save"}
_CHANGES |= {"send", "and", "move", "rename"}
_MAX_NAME = 200


def read_calls(actions: Iterable[Action]) -> list[CommandStep]:
    """The steps of a record, in order."""
    return [step for action in actions for step in _read_call(action)]


def _read_call(action: object) -> tuple[CommandStep, ...]:
    fields = action if isinstance(action, dict) else {}
    name = str(fields.get("tool", ""))[:_MAX_NAME]
    ok = fields["ok"] if isinstance(fields.get("ok"), bool) else None
    does, might = _read_tool(name)
    if does == "run":
        command = fields.get("command")
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            command = shlex.join(command)
        if isinstance(command, str) and command.strip():
            return read_command(command, ok)
    elif does == "edit" and fields.get("command") == "view":
        does = "look"
    path = fields.get("path") or fields.get("file_path") or fields.get("file")
    paths = (path,) if isinstance(path, str) and does in ("edit", "look") else None
    # One patch can change several files, of which the record names the first.
    if does == "edit" and "patch" in name.lower():
        might = frozenset({"edit"})
    return (CommandStep(does, might, paths, ok, None, name.lower()),)


@lru_cache(maxsize=1024)
def _read_tool(name: str) -> tuple[Deed | None, frozenset[Deed]]:
    own = name.rpartition("__")[2]
    parts = {part.lower() for part in _TOOL_WORD.findall(own)}
    # "get_message" and "list_runs" read, whatever they read; "get_or_create" does not.
    if _PLANNING(own.lower()) or (parts & _READS and not parts & (_WRITES | _CHANGES)):
        return "look", NOTHING
    if parts & _SHELLS:
        return "run", ANYTHING
    if parts & _WRITES or ("file" in parts and parts & _CHANGES and "send" not in parts):
        return "edit", NOTHING
    if parts & _SCHEDULES:
        return "schedule", frozenset({"send", "run"})
    if parts & _SENDS:
        return "send", frozenset({"schedule"})
    named: tuple[Deed, ...] = ("commit", "push", "deploy")
    return next((deed for deed in named if deed in parts), None), ANYTHING
