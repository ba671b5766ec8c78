"""The command that takes a person back into the conversation in which work was asked for."""

import re
import shlex

from reactor.obligation import Obligation

_COMMANDS = {
    "claude-code": "claude --resume {}",
    "codex": "codex resume {}",
    "openclaw": "openclaw tui --session {}",
}
# Anyone can write a signal, and this is pasted into a shell.
_is_id = re.compile(r"\w[\w:.@+-]*", re.ASCII).fullmatch


def resume_command(work: Obligation) -> str | None:
    thread, folder = work.parent_thread or work.thread, work.project or ""
    if work.source not in _COMMANDS or not _is_id(thread):
        return None
    command = _COMMANDS[work.source].format(thread)
    if work.source == "openclaw":
        return command if thread.startswith("agent:") and ":session:" not in thread else None
    is_plain = folder.isprintable() and folder[:1] not in ("", "-")
    return f"cd {shlex.quote(folder)} && {command}" if is_plain else command
