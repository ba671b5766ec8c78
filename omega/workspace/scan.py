"""Walks a workspace, and reads only the files that may have changed since the last walk."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from omega.workspace.checksums import Checksum, Keep, read_checksum, sample_checksum
from omega.workspace.paths import INTERACTION_LOCK, printable

# Running tests or linters writes these, so only a glob or target that names one looks inside.
TOOL_CACHES = frozenset(
    {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
)
SKIPPED = TOOL_CACHES | {".git", ".hg", ".svn", ".jj", ".venv", "venv", ".tox", ".nox"}
SKIPPED |= {"node_modules", ".cache", ".gradle", ".next", ".terraform", ".idea"}
SAMPLE_ABOVE_BYTES = 64 * 1024 * 1024
_NEVER_TRUSTED = 0


class Seen(msgspec.Struct, array_like=True, gc=False):
    signature: int
    """Of the file's status when it was read."""
    checksum: Checksum


Index = dict[str, Seen]


def walk(
    root: Path,
    enter: Callable[[str, "os.DirEntry[str]"], bool],
    unreadable: Callable[[str], None] | None = None,
) -> Iterator[tuple[str, "os.DirEntry[str]"]]:
    """Everything but folders and interaction locks, by relative path. Links are never followed."""
    folders = [("", str(root))]
    while folders:
        prefix, location = folders.pop()
        try:
            with os.scandir(location) as listing:
                entries = list(listing)
        except OSError as error:
            if not prefix or not isinstance(error, FileNotFoundError):
                if not prefix or unreadable is None:
                    raise
                unreadable(prefix)
            continue
        for entry in entries:
            path = prefix + printable(entry.name)
            if not entry.is_dir(follow_symlinks=False):
                if entry.name != INTERACTION_LOCK or not entry.is_file(follow_symlinks=False):
                    yield path, entry
            elif enter(path, entry):
                folders.append((path + "/", entry.path))


def signature_of(status: os.stat_result) -> int:
    # Any write, and any forging of mtime, moves ctime, which a process cannot set.
    return hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino))


def is_settled(status: os.stat_result) -> bool:
    """Whether another write would get a later ctime, given how coarse the file system's is."""
    tick_ns = 50_000_000 if status.st_ctime_ns % 1_000_000_000 else 2_000_000_000
    return status.st_ctime_ns + tick_ns < time.time_ns()


def look(
    entry: "os.DirEntry[str]", known: Seen | None, keep: Keep | None = None, *, whole: bool
) -> Seen:
    """What the file holds now. `whole` asks for no sampling."""
    status = entry.stat(follow_symlinks=False)
    signature = signature_of(status)
    # Windows reports creation time as ctime, so a forged mtime would go unnoticed there.
    unsure = whole and known and (sys.platform == "win32" or "sampled:" in known.checksum.content)
    if known and known.signature == signature and not unsure:
        return known
    if not is_settled(status):
        signature = _NEVER_TRUSTED
    if status.st_size > SAMPLE_ABOVE_BYTES and not whole:
        return Seen(signature, sample_checksum(entry.path, status.st_size))
    return Seen(signature, read_checksum(entry.path, status, keep))


def distrusted(index: Index) -> Index:
    """The same checksums, but the next scan reads every file again."""
    return {path: Seen(_NEVER_TRUSTED, seen.checksum) for path, seen in index.items()}


def scan(root: Path, known: Index, ignored: frozenset[str], keep: Keep) -> Index:
    """The general scan. What cannot be read keeps its last checksum, and so is nobody's change."""
    index: Index = {}

    def enter(_: str, folder: "os.DirEntry[str]") -> bool:
        return folder.name not in SKIPPED and folder.path not in ignored

    def unreadable(prefix: str) -> None:
        index.update((path, seen) for path, seen in known.items() if path.startswith(prefix))

    for path, entry in walk(root, enter, unreadable):
        try:
            index[path] = look(entry, known.get(path), keep, whole=False)
        except FileNotFoundError:
            continue
        except OSError:
            if path in known:
                index[path] = known[path]
    return index


class ContractFiles:
    """Reads what a contract names. Unlike the general scan it skips, samples and forgives none."""

    def __init__(self, root: Path, index: Index, others: Index) -> None:
        self.root = root
        self.index = index
        self._others = others

    def checksum(self, path: str, entry: "os.DirEntry[str]") -> Checksum:
        general = self.index.get(path)
        seen = look(entry, self._others.get(path, general), whole=True)
        if seen != general:
            self._others[path] = seen
        return seen.checksum
