"""Which files are a host's transcripts, going by what they hold, and where hosts keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path

from adapters.hosts.host import HostHome
from adapters.hosts.records import Damaged, Fields, first_string, read_fields
from adapters.hosts.registry import hosts
from adapters.hosts.unpacking import start_in

_HEAD = 1 << 14
_LONGEST_HEAD = 1 << 24
_LINES = 30
_TIME = re.compile(rb'"timestamp": ?"([^"]{10,40})"')
_RECORD = re.compile(rb'"uuid": ?"([^"]{10,40})"')
DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_MAY_BE = re.compile(r"(?i)\.(jsonl|ndjson|json|log|txt|md)\b|^[^.]*$").search


@dataclass(frozen=True, order=True, slots=True)
class FileHead:
    began: bytes
    """Its first time. A fork begins after its parent, which is therefore read first."""
    source: str
    project: str
    first_record: bytes = field(default=b"", compare=False)
    """That record's id, which most forks have from their parent."""


def homes() -> list[HostHome]:
    return [host.home for host in hosts().values() if host.home]


def history_folders(folder: Path) -> list[Path]:
    """Of a host's own folder, the parts to read. Empty for any other."""
    for home in homes():
        if not home.history or not ("*" in home.history[0] or (folder / home.history[0]).exists()):
            continue
        is_home = folder.match(home.default) or folder == home.path
        if is_home or any((folder / sign).exists() for sign in home.signs):
            first, *others = (sorted(folder.glob(pattern)) for pattern in home.history)
            if first:
                return [*first, *chain(*others)]
    return []


def source_of_store(path: Path) -> str | None:
    """The host whose reader takes this database or folder as a whole."""
    return next((name for name, host in hosts().items() if host.history.owns_store(path)), None)


def candidates(path: Path) -> Iterator[Path]:
    """The files that may be transcripts, and the stores."""
    if not path.is_dir() or source_of_store(path):
        yield path
        return
    for part in history_folders(path) or [path]:
        yield from _inside(part) if part.is_dir() else [part]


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
            yield from candidates(folder / open_though_hidden[entry.name])
        elif entry.name.startswith(".") or entry.name == "node_modules":
            continue
        elif entry.is_dir(follow_symlinks=False):
            yield from _inside(folder / entry.name)
        elif (_MAY_BE(entry.name) or entry.name.endswith(DATABASE_SUFFIXES)) and entry.is_file():
            yield folder / entry.name


@cache
def _store_signs() -> set[str]:
    return {sign for host in hosts().values() for sign in host.history.store_signs}


@cache
def _hidden_folders() -> dict[str, Path]:
    """By the name of each, the part of it to read."""
    in_projects = (host.history.hidden_folder for host in hosts().values())
    paths = map(Path, filter(None, chain(in_projects, (home.default for home in homes()))))
    return {path.parts[0]: path for path in paths}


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
            text = start_in(raw)
            lines = text.split(b"\n", _LINES)[:_LINES]
            owners = (name for name, host in hosts().items() if host.history.owns_file(path, text))
            source = next(filter(None, chain(owners, map(_source_of, lines))), None)
            is_all = len(raw) < size or size >= _LONGEST_HEAD
            if source:
                project_of = hosts()[source].history.project_of
                project = project_of(path, text) if project_of else first_string(text, "cwd")
                if project is not None or is_all:
                    began = _TIME.search(text) if text.startswith(b"{") else None
                    first = found[1] if (found := _RECORD.search(text)) else b""
                    return FileHead(began[1] if began else b"", source, project or "", first)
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
