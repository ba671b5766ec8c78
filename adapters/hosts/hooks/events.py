"""What a host tells its hook, and what the transcript adds to that."""

import os
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import msgspec

from adapters.hosts.dialogue import Dialogue
from adapters.hosts.finding import head_of
from adapters.hosts.host import HookFormat
from adapters.hosts.records import Damaged, Fields, string
from adapters.hosts.registry import hook_formats, hosts
from reactor.policy.project import project_root
from signalstream.errors import BadInput
from signalstream.redaction import quoted

# Claude Code writes its transcript a moment after the fact.
_LAG_SECONDS = 1.5


class HookEvent(msgspec.Struct):
    host: str
    hook_event_name: str
    session_id: str
    cwd: str = "."
    prompt: str | None = None
    last_assistant_message: str | None = None
    stop_hook_active: bool = False
    transcript_path: str | None = None
    permission_mode: str | None = None
    turn_id: str | None = None
    timestamp: str | float | None = None
    agent_id: str | None = None
    """Set if the event is a subagent's."""

    @property
    def format(self) -> HookFormat:
        return hook_formats()[self.host]

    @property
    def is_stop(self) -> bool:
        return self.hook_event_name == self.format.stop_event

    @property
    def project(self) -> Path:
        """The project's root, wherever the agent has gone with `cd`, or else its git worktree."""
        root, here = os.environ.get(self.format.project_variable or ""), Path(self.cwd).absolute()
        if not root:
            return project_root(here)
        for folder in takewhile(Path(root).__ne__, (here, *here.parents)):
            with suppress(OSError):
                if b"/worktrees/" in (folder / ".git").read_bytes():
                    return folder
        return Path(root)

    def is_a_home(self, folder: Path) -> bool:
        """It holds all of a person's files, and the host's own, which change in every turn."""
        folder = folder.resolve()
        if Path.home().resolve().is_relative_to(folder):
            return True
        above = Path(self.transcript_path).resolve().parents if self.transcript_path else ()
        return folder in above and not (folder / ".git").exists()


def read_event(data: bytes) -> HookEvent | None:
    """None for Cursor's. It runs Claude Code's hooks, and we cannot read how its turns end."""
    try:
        given = msgspec.json.decode(data.decode("utf-8-sig", errors="replace"), type=Fields)
        if "cursor_version" in given:
            return None
        host = _host_of(given)
        event = msgspec.convert(given | {"host": host}, HookEvent)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(
            f"--hook reads its host's event as JSON on stdin, and this is none ({error}). "
            "Set it up with `reactor hook install`."
        ) from None
    if event.hook_event_name not in event.format.events:
        raise BadInput(
            f"--hook does not serve the event {quoted(event.hook_event_name)}. "
            f"Set it up for {' and '.join(event.format.events)}."
        )
    if not event.transcript_path and event.format.transcript and (home := hosts()[host].home):
        event.transcript_path = str(home.path / event.format.transcript.format(event.session_id))
    return event


def _host_of(given: Fields) -> str:
    """Hosts copy each other's events and read each other's settings, so the transcript decides."""
    formats = hook_formats()
    with suppress(OSError, ValueError):
        head = head_of(Path(string(given, "transcript_path")))
        if head and head.source in formats:
            return head.source

    def likeness(host: str) -> tuple[bool, bool]:
        hook = formats[host]
        return given.get("hook_event_name") in hook.events, any(map(given.get, hook.own_fields))

    return max(formats, key=likeness)


def dialogue_of(event: HookEvent) -> Dialogue | None:
    """The conversation up to the event. None if the transcript does not show that much."""
    last = (event.last_assistant_message or "").strip()[-200:]
    deadline = time.monotonic() + _LAG_SECONDS
    path, reader = Path(event.transcript_path or ""), None
    with suppress(OSError, Damaged, ValueError):
        while event.transcript_path:
            if not reader and path.exists() and (head := head_of(path)):
                reader = hosts()[head.source].history.reader({})
            if reader:
                reader.read(path, [])
                dialogue: Dialogue | None = reader.dialogues.get(event.session_id)
                if dialogue and dialogue.last_words.endswith(last):
                    return dialogue
            if not last or time.monotonic() > deadline:
                break
            time.sleep(0.02)
    return None
