"""Which files of a folder hold signals, and in what order they were written."""

import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from adapters.hosts.unpacking import BLOCK_BYTES, unpacked
from adapters.sources.options import SourceOptions
from adapters.sources.recognition import holds_signals
from adapters.terminal.output import shown
from signalstream.errors import BadInput

# Manuals and programs quote signals, and drafts are about to be renamed.
_NEVER = re.compile(r"(?i)(\.(md|rst|html?|py|[jt]s|sh|toml|ya?ml|tmp|part|swp|lock|bak)|~)$")
_ROTATED = re.compile(r"(.+\.[A-Za-z]\w*)[._-](?:(\d{1,4}|old)|(\d[\d._T-]{5,}))(?:\.gz)?")


def rotated_from(name: str) -> str | None:
    """`a.jsonl` for `a.jsonl.2.gz` or `a.jsonl-20260317`."""
    found = _ROTATED.fullmatch(name)
    return found[1] if found else None


def by_age(path: Path) -> tuple[object, ...]:
    """By name, with numbers in their order, and a log after its rotated copies."""
    found = _ROTATED.fullmatch(path.name)
    name, count, date = found.groups("") if found else (path.name, "", "")
    parts = re.split(r"(\d{1,30})", str(path.parent / name))
    natural = [int(part) if index % 2 else part for index, part in enumerate(parts)]
    return natural, not found, -int(count) if count.isdigit() else 0, date, path.name


def walk(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Each entry, and whether it could hold signals. Links to folders are not followed."""
    with os.scandir(folder) as entries:
        found = list(entries)
    for entry in found:
        path = folder / entry.name
        if entry.name.startswith((".", "~$")) or _NEVER.search(entry.name):
            yield path, False
        elif entry.is_dir(follow_symlinks=False):
            try:
                yield from walk(path)
            except OSError:
                yield path, False
        else:
            yield path, entry.is_file()


def blocks_of(path: Path) -> Iterator[bytes]:
    """As much of it as has been written."""
    with path.open("rb") as stream, suppress(EOFError):
        yield from unpacked(stream, shown(path))


def head_of(path: Path) -> bytes:
    head = b""
    for block in blocks_of(path):
        if len(head := head + block) >= BLOCK_BYTES // 4:
            break
    return head


def is_foreign(path: Path, options: SourceOptions) -> bool:
    """An empty file is not, and one that cannot be read is left for its reader to report."""
    try:
        head = head_of(path)
        return bool(head.strip(b"[] \r\n")) and not holds_signals(shown(path), head, options)
    except (OSError, BadInput):
        return False


def signal_files(
    folder: Path, options: SourceOptions, without: Container[Path] = ()
) -> tuple[list[Path], list[Path]]:
    """Those to read, and those to skip."""
    kept: list[Path] = []
    skipped: list[Path] = []
    others = (found for found in walk(folder) if found[0] not in without)
    for path, is_possible in sorted(others, key=lambda found: by_age(found[0])):
        if not any(parent in without for parent in path.parents):
            (kept if is_possible and not is_foreign(path, options) else skipped).append(path)
    return kept, skipped
