"""Which files are a host's transcripts, going by what they hold, and where hosts keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from adapters.hosts import specstory
from adapters.hosts.claude_code.transcript import SPOKEN
from adapters.hosts.codex.transcript import RECORDS
from adapters.hosts.lines import as_utf8, unpack
from adapters.hosts.openclaw import is_openclaw
from adapters.hosts.records import Damaged, Fields, fields_of, read_fields

_HEAD = 1 << 14
_LONGEST_HEAD = 1 << 24
_LINES = 30
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_CWD = re.compile(rb'"cwd": ?"(?:[^"\\]|\\.)*+"')
_MAY_BE = re.compile(r"(?i)\.(jsonl|ndjson|json|log|txt|md)\b|^[^.]*$").search
_HOMES = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "OPENCLAW_STATE_DIR": ".openclaw"}
_OPEN_THOUGH_HIDDEN = (*_HOMES.values(), ".specstory")
# What shows that a folder is a host's own, and the folders in it that hold its transcripts.
_OWN_FOLDERS = {
    ("projects",): (
        "settings.json",
        "history.jsonl",
        "shell-snapshots",
        "todos",
        "tasks",
        "statsig",
    ),
    ("sessions", "archived_sessions"): (
        "config.toml",
        "auth.json",
        "history.jsonl",
        "version.json",
    ),
}


class Head(NamedTuple):
    began: bytes
    """Its first time. A fork begins after its parent, which is therefore read first."""
    source: str
    project: str


def host_homes() -> list[Path]:
    """Where each host would keep its history for this user."""
    return [
        Path(os.environ.get(name) or Path.home() / own).expanduser() for name, own in _HOMES.items()
    ]


def history_folders(folder: Path) -> list[Path]:
    """Of a host's own folder, the parts to read. Empty for any other."""
    is_home = folder.name in _HOMES.values() or folder in host_homes()
    for names, signs in _OWN_FOLDERS.items():
        if (folder / names[0]).is_dir() and (is_home or any((folder / s).exists() for s in signs)):
            return [folder / name for name in names]
    return []


def candidates(path: Path) -> Iterator[Path]:
    """The files that may be transcripts, and OpenClaw's state folders."""
    if not path.is_dir() or is_openclaw(path):
        yield path
        return
    for folder in history_folders(path) or [path]:
        yield from _inside(folder)


def _inside(folder: Path) -> Iterator[Path]:
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        entries = list(listing)
    if any(entry.name in ("agents", "openclaw.json") for entry in entries) and is_openclaw(folder):
        yield folder
        return
    for entry in entries:
        if entry.name in _OPEN_THOUGH_HIDDEN:
            yield from candidates(folder / entry.name)
        elif entry.name.startswith(".") or entry.name == "node_modules":
            continue
        elif entry.is_dir(follow_symlinks=False):
            yield from _inside(folder / entry.name)
        elif _MAY_BE(entry.name) and entry.is_file():
            yield folder / entry.name


def head_of(path: Path) -> Head | None:
    """None unless the file is a transcript. Raises OSError."""
    size = _HEAD
    with path.open("rb") as stream, suppress(Damaged):
        while True:
            stream.seek(0)
            raw = stream.read(size)
            text = as_utf8(unpack(raw, 8 * size)).lstrip()
            if text.startswith(specstory.MARKS):
                return Head(b"", "specstory", "")
            lines = text.split(b"\n", _LINES)[:_LINES]
            source, folder = next(filter(None, map(_source_of, lines)), None), _CWD.search(text)
            is_all = len(raw) < size or size >= _LONGEST_HEAD
            if source and (folder or is_all):
                began, project = (
                    _TIME.search(text),
                    read_fields(b"{%b}" % folder[0]) if folder else {},
                )
                return Head(began[1] if began else b"", source, project.get("cwd", ""))
            if not source and (is_all or len(lines) == _LINES or not text.startswith(b"{")):
                return None
            size *= 16
    return None


def _source_of(line: bytes) -> str | None:
    try:
        record = read_fields(line) if line.lstrip().startswith(b"{") else {}
    except Damaged:
        return None
    return source_of_record(record)


def source_of_record(record: Fields) -> str | None:
    """The host whose transcripts hold such records."""
    if "thread" in record:
        return None
    kind = str(record.get("type"))
    if kind in SPOKEN and "sessionId" in record and ("parentUuid" in record or "uuid" in record):
        return "claude-code"
    if kind in ("summary", "file-history-snapshot") and {"leafUuid", "messageId"} & record.keys():
        return "claude-code"
    if kind in ("queue-operation", "api-request-route", "last-prompt") and "sessionId" in record:
        return "claude-code"
    if (kind in RECORDS and "payload" in record) or record.get("record_type") == "state":
        return "codex"
    is_header = kind == "session" and {"id", "timestamp"} <= record.keys()
    if is_header or (kind == "message" and "role" in fields_of(record.get("message"))):
        return "openclaw"
    return None
