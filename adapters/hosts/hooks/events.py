"""What a host tells its hook, and what the transcript adds to that."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from adapters.hosts.claude_code.transcript import ClaudeCodeReader
from adapters.hosts.codex.transcript import CodexReader
from adapters.hosts.dialogue import Dialogue
from adapters.hosts.finding import head_of
from adapters.hosts.lines import GrowingFile
from adapters.hosts.records import Damaged
from signalstream.errors import BadInput

EVENTS = ("UserPromptSubmit", "Stop")
_READERS = {reader.source: reader for reader in (ClaudeCodeReader, CodexReader)}
# Claude Code writes its transcript a moment after the fact.
_LAG_SECONDS = 1.5


class HookEvent(msgspec.Struct):
    hook_event_name: str
    session_id: str
    cwd: str = "."
    prompt: str | None = None
    last_assistant_message: str | None = None
    stop_hook_active: bool = False
    transcript_path: str | None = None
    permission_mode: str | None = None
    turn_id: str | None = None
    """Only Codex gives it."""
    agent_id: str | None = None
    """Set if the event is a subagent's."""


def read_event(data: bytes) -> HookEvent:
    try:
        event = msgspec.json.decode(data.decode("utf-8-sig", errors="replace"), type=HookEvent)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise BadInput(
            f"--hook reads its host's event as JSON on stdin, and this is none ({error}). "
            "Set it up with `reactor hook install`."
        ) from None
    if event.hook_event_name not in EVENTS:
        raise BadInput(
            f"--hook does not serve the event {event.hook_event_name[:60]!r}. "
            "Set it up for UserPromptSubmit and Stop."
        )
    return event


def dialogue_of(event: HookEvent) -> Dialogue | None:
    """The conversation up to the event. None if the transcript does not show that much."""
    last = (event.last_assistant_message or "").strip()[-200:]
    deadline = time.monotonic() + _LAG_SECONDS
    file, reader = GrowingFile(Path(event.transcript_path or "")), None
    with suppress(OSError, Damaged, ValueError):
        while event.transcript_path:
            head = head_of(file.path) if file.path.exists() and not reader else None
            if head and head.source in _READERS:
                reader = _READERS[head.source]({})
            if reader:
                reader.read(file.path, file.new_lines(), [])
                dialogue = reader.dialogues.get(event.session_id)
                if dialogue and dialogue.last_words.endswith(last):
                    return dialogue
            if not last or time.monotonic() > deadline:
                break
            time.sleep(0.02)
    return None
