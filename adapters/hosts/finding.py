"""Which files are a host's transcripts, going by what they hold, and where hosts keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from adapters.hosts.host import HostHome
from adapters.hosts.lines import as_utf8, unpack
from adapters.hosts.records import Damaged, Fields, read_fields
from adapters.hosts.registry import hosts

_HEAD = 1 << 14
_LONGEST_HEAD = 1 << 24
_LINES = 30
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_CWD = re.compile(rb'"cwd": ?"(?:[^"\\]|\\.)*+"')
_MAY_BE = re.compile(r"(?i)\.(jsonl|ndjson|json|log|txt|md)\b|^[^.]*$").search


class FileHead(NamedTuple):
    began: bytes
    """Its first time. A fork begins after its parent, which is therefore read first."""
    source: str
    project: str


def homes() -> list[HostHome]:
    return [host.home for host in hosts().values() if host.home]


def history_folders(folder: Path) -> list[Path]:
    """Of a host's own folder, the parts to read. Empty for any other."""
    is_home = any(folder.name == home.default or folder == home.path for home in homes())
    for home in homes():
        has_history = home.history and (folder / home.history[0]).is_dir()
        if has_history and (is_home or any((folder / sign).exists() for sign in home.signs)):
            return [folder / name for name in home.history]
    return []


def source_of_store(path: Path) -> str | None:
    """The host whose reader takes this database or folder as a whole."""
    return next((name for name, host in hosts().items() if host.history.owns_store(path)), None)


def candidates(path: Path) -> Iterator[Path]:
    """The files that may be transcripts, and the stores."""
    if not path.is_dir() or source_of_store(path):
        yield path
        return
    for folder in history_folders(path) or [path]:
        yield from _inside(folder)


def _inside(folder: Path) -> Iterator[Path]:
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        entries = list(listing)
    signs, open_though_hidden = _store_signs(), _hidden_folders()
    if any(entry.name in signs for entry in entries) and source_of_store(folder):
        yield folder
        return
    for entry in entries:
        if entry.name in open_though_hidden:
            yield from candidates(folder / entry.name)
        elif entry.name.startswith(".") or entry.name == "node_modules":
            continue
        elif entry.is_dir(follow_symlinks=False):
            yield from _inside(folder / entry.name)
        elif _MAY_BE(entry.name) and entry.is_file():
            yield folder / entry.name


@cache
def _store_signs() -> set[str]:
    return {sign for host in hosts().values() for sign in host.history.store_signs}


@cache
def _hidden_folders() -> set[str | None]:
    in_projects = {host.history.hidden_folder for host in hosts().values()}
    return in_projects | {home.default for home in homes()}


def is_transcript(path: Path) -> bool:
    with suppress(OSError):
        return head_of(path) is not None
    return False


def head_of(path: Path) -> FileHead | None:
    """None unless the file is a transcript. Raises OSError."""
    size = _HEAD
    with path.open("rb") as stream, suppress(Damaged):
        while True:
            stream.seek(0)
            raw = stream.read(size)
            # What a host wrote itself needs no decoding.
            text = raw if raw.startswith(b'{"') else as_utf8(unpack(raw, 8 * size)).lstrip()
            for host in hosts().values():
                if host.history.owns_start(text):
                    return FileHead(b"", host.name, "")
            lines = text.split(b"\n", _LINES)[:_LINES]
            source, folder = next(filter(None, map(_source_of, lines)), None), _CWD.search(text)
            is_all = len(raw) < size or size >= _LONGEST_HEAD
            if source and (folder or is_all):
                began, project = (
                    _TIME.search(text),
                    read_fields(b"{%b}" % folder[0]) if folder else {},
                )
                return FileHead(began[1] if began else b"", source, project.get("cwd", ""))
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
    return next((name for name, host in hosts().items() if host.history.owns_record(record)), None)
