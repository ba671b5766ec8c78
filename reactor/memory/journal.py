"""One append-only file of JSON lines for each agent."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2s
from pathlib import Path
from typing import BinaryIO

import msgspec

from reactor.memory.shapes import MemoryEvent
from signalstream.redaction import Redactor

_PLAIN = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z0-9][a-z0-9_-]{0,63}")
_TAIL_BYTES = 1 << 17


class JournalPosition(msgspec.Struct, order=True):
    """Time comes first, so that a new log's steps follow those of the log before it."""

    at: datetime
    step: int


def file_name(agent: str, redactor: Redactor) -> str:
    """Safe on any file system, and different for names that differ only in case."""
    shown = redactor.text(agent)
    if _PLAIN.fullmatch(shown):
        return f"{shown}.jsonl"
    readable = re.sub(r"[^a-z0-9]+", "-", shown.lower()).strip("-")[:40]
    return f"_{readable}-{blake2s(agent.encode()).hexdigest()[:16]}.jsonl"


def append_events(folder: Path, events: Sequence[MemoryEvent], redactor: Redactor) -> None:
    """Events that a file already ends with are passed over, so a repeat after a crash is safe."""
    by_agent: dict[str, list[MemoryEvent]] = {}
    for event in events:
        by_agent.setdefault(event.agent, []).append(event)
    for agent, own in by_agent.items():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        shown = redactor.text(agent)
        with open(folder / file_name(agent, redactor), "a+b", opener=_private) as file:
            last = _last_place(file)
            new = [
                msgspec.structs.replace(event, agent=shown)
                for event in own
                if last is None or JournalPosition(event.at, event.step) > last
            ]
            file.write(msgspec.json.Encoder().encode_lines(new))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _last_place(file: BinaryIO) -> JournalPosition | None:
    """It also cuts off a line that a crash left unfinished."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _TAIL_BYTES, 0))
    *lines, unfinished = file.read().split(b"\n")
    if unfinished:
        file.truncate(size - len(unfinished))
    for line in reversed(lines):
        try:
            place = msgspec.json.decode(line, type=JournalPosition)
        except ValueError:
            continue
        if place.at.tzinfo:
            return place
    return None
