"""What kind of deed a tool call on the host's record is, going by the tool's name."""

import re
from typing import Literal, NamedTuple

Deed = Literal["edit", "run", "send", "look"]

_TOOL_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_READS = {"read", "get", "list", "ls", "cat", "view", "grep", "glob", "search", "find", "fetch"}
_READS |= {"lookup", "show", "history", "status", "think", "describe", "screenshot", "calculate"}
_WRITES = {"edit", "write", "patch", "replace", "multiedit"}
_RUNS = {"exec", "execute", "bash", "shell", "sh", "run", "command", "terminal", "powershell"}
_SENDS = {"send", "message", "spawn", "notify", "email"}
_CHANGES = {"create", "update", "delete", "set", "add", "remove", "put", "post", "apply", "save"}


class Call(NamedTuple):
    name: str
    deed: Deed | None
    """None for a tool whose name tells nothing."""
    ok: bool | None
    target: str | None


def read_call(action: object) -> Call:
    fields = action if isinstance(action, dict) else {}
    name, ok = str(fields.get("tool", ""))[:200], fields.get("ok")
    target = fields.get("path") or fields.get("file_path") or fields.get("file")
    parts = {part.lower() for part in _TOOL_WORD.findall(name.rpartition("__")[2])}
    deed: Deed | None = None
    # "get_message" and "list_runs" read, whatever they read; "get_or_create" does not.
    reads = bool(parts & _READS) and not parts & (_WRITES | _CHANGES | {"send", "and"})
    if reads or "todo" in parts:
        deed = "look"
    elif parts & _WRITES:
        deed = "edit"
    elif parts & _RUNS:
        deed = "run"
    elif parts & _SENDS:
        deed = "send"
    where = target.lower().rpartition("/")[2] if isinstance(target, str) else None
    return Call(name.lower(), deed, ok if isinstance(ok, bool) else None, where)
