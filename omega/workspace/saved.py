"""Copies of work that git does not hold, for the day that an agent throws it away.

All workspaces share one private folder, in which a file is named by its content.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from omega.workspace.checksums import as_text, digest
from omega.workspace.comparison import is_secret_file
from omega.workspace.store import BLOCK_BYTES, Store, WorkspaceState, surplus
from signalstream.private_file import write_private
from signalstream.redaction import Redactor

MAX_BYTES = 256 * 1024 * 1024
_MAX_BYTES_AT_ONCE = 64 * 1024 * 1024
_LARGE_BYTES = 256 * 1024
"""Of a larger file, only the latest state is kept."""
_NEEDED = ".discarded"


def save(store: Store, memory: WorkspaceState, paths: Iterable[str]) -> None:
    """The first of `paths` matter most."""
    folder, room, index = store.saved, _MAX_BYTES_AT_ONCE, memory.index or {}
    folder.mkdir(mode=0o700, exist_ok=True)
    has_grown = False
    for path in paths:
        content = index[path].checksum.content
        with suppress(OSError):
            size = (store.root / path).lstat().st_size
            if not index[path].checksum.text or size > room or is_secret_file(path):
                continue
            room -= max(size, BLOCK_BYTES)
            if copy := _find(folder, content):
                os.utime(copy)
            else:
                has_grown |= _copy(store.root / path, folder / content)
            if size > _LARGE_BYTES:
                if (earlier := memory.large_saved.get(path, content)) != content:
                    (folder / earlier).unlink(missing_ok=True)
                memory.large_saved[path] = content
    if has_grown:
        _trim(folder)
    _clear_unshared(store, memory)


def keep_copy(store: Store, content: str) -> Path | None:
    """Where a file that was thrown away still is. That copy is now the last to be dropped."""
    with suppress(OSError):
        (store.saved / content).replace(store.saved / f"{content}{_NEEDED}")
    return _find(store.saved, content) or _find(store.folder / "uncommitted", content)


def _find(folder: Path, content: str) -> Path | None:
    return next(filter(Path.exists, (folder / content, folder / f"{content}{_NEEDED}")), None)


def _copy(source: Path, copy: Path) -> bool:
    data = source.read_bytes()
    if digest(data) != copy.name or _holds_a_secret(source.name, data):
        return False
    write_private(copy, data, synced=False)
    return True


def _holds_a_secret(name: str, data: bytes) -> bool:
    start = as_text(data[:_LARGE_BYTES]) or b""
    text = start.decode(errors="replace")
    return is_secret_file(name, start) or Redactor().text(text) != text


def _trim(folder: Path) -> None:
    for copy in surplus(folder.iterdir(), MAX_BYTES, _NEEDED):
        copy.unlink(missing_ok=True)


def _clear_unshared(store: Store, memory: WorkspaceState) -> None:
    """Verdicts of earlier releases point into a workspace's own folder, which took secrets too."""
    folder = store.folder / "uncommitted"
    if not folder.is_dir():
        return
    folder.chmod(0o700)
    checksums = [(path, seen.checksum) for path, seen in (memory.index or {}).items()]
    checksums += [
        (change.path, change.before) for change in memory.journal.changes if change.before
    ]
    for path, checksum in checksums:
        if checksum.text and is_secret_file(path):
            (folder / checksum.content).unlink(missing_ok=True)
    _trim(folder)
    with suppress(OSError):
        folder.rmdir()
