"""The command that takes a person back into the conversation in which work was asked for."""

import re
import shlex

from adapters.hosts.registry import hosts
from reactor.obligation import Obligation
from signalstream.signals import HOST_SOURCES

# Anyone can write a signal, and this is pasted into a shell.
_is_id = re.compile(r"\w[\w:.@+-]*", re.ASCII).fullmatch


def resume_command(work: Obligation) -> str | None:
    thread, folder = work.parent_thread or work.thread, work.project or ""
    if work.source not in HOST_SOURCES or not _is_id(thread):
        return None
    host = hosts()[work.source]
    if not (command := host.resume(thread)) or not host.resumes_in_project:
        return command
    is_plain = folder.isprintable() and folder[:1] not in ("", "-")
    return f"cd {shlex.quote(folder)} && {command}" if is_plain else command
