"""A folder's whole content as one comparable state for each path, and how to copy one path."""

import hashlib
import mmap
import os
import secrets
import shutil
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from omega.workspace.paths import INTERACTION_LOCK
from omega.workspace.scan import TOOL_CACHES

FOLDER = "folder"
GIT = ".git"
_MAX_RELOCATED_BYTES = 64 * 1024 * 1024
_SETTLED_NS = 2_000_000_000

States = dict[str, str]


def entries(root: Path, ignored: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Files, links and folders, less tool caches and interaction locks.

    No link is followed, and no `.git` is entered.
    """
    folders = [""]
    while folders:
        prefix = folders.pop()
        with os.scandir(root / prefix) as listing:
            found = list(listing)
        for entry in found:
            if entry.name in TOOL_CACHES or entry.name == INTERACTION_LOCK or entry.path in ignored:
                continue
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(status.st_mode) and entry.name != GIT:
                folders.append(f"{prefix}{entry.name}/")
            if stat.S_IFMT(status.st_mode) in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                yield prefix + entry.name, status


class Tree:
    def __init__(self, root: Path, ignored: Collection[str] = ()) -> None:
        self.root, self._ignored = root, ignored
        self._known: dict[tuple[int, int, int], str] = {}
        self.repositories: list[str] = []
        """The folders that held a `.git` at the last look, the outer ones first."""

    def states(self) -> States:
        """A file is hashed again only if it may have been written since."""
        states, settled = {}, time.time_ns() - _SETTLED_NS
        self.repositories = []
        for path, status in entries(self.root, self._ignored):
            folder, _, name = path.rpartition("/")
            if name == GIT:
                self.repositories.append(folder)
                continue
            signature = (status.st_ino, status.st_ctime_ns, status.st_size)
            if state := self._known.get(signature) or state_of(self.root / path):
                states[path] = state
                if status.st_ctime_ns < settled:
                    self._known[signature] = state
        return states


def state_of(place: Path) -> str | None:
    """None if nothing is there."""
    try:
        mode = place.lstat().st_mode
        if stat.S_ISLNK(mode):
            return f"link {place.readlink()}"
        if not stat.S_ISREG(mode):
            return FOLDER if stat.S_ISDIR(mode) else "special"
        with place.open("rb") as file:
            return f"{stat.S_IMODE(mode):o} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except (FileNotFoundError, NotADirectoryError):
        return None


def state_at(root: Path, path: str) -> str | None:
    """As `state_of`, but what lies beyond a link is not in the tree."""
    return state_of(root / path) if _is_direct(root, path) else None


def differing(before: States, after: States) -> list[str]:
    """In an order that is safe to carry out: removals from the leaves, then the rest from above."""
    paths = sorted({path for path, _ in before.items() ^ after.items()})
    return [p for p in reversed(paths) if p not in after] + [p for p in paths if p in after]


def conflicts_between(
    moving: list[str], origin: States, source: States, other: States
) -> list[str]:
    """Where carrying these paths from `source` would undo or orphan an edit in `other`."""
    edited = {p for p in differing(origin, other) if other.get(p) != source.get(p)}
    found = edited.intersection(moving)
    for paths, rivals, states in ((edited, set(moving), source), (moving, edited, other)):
        for path in paths:
            above = (folder.as_posix() for folder in Path(path).parents)
            lost = [f for f in above if f in rivals and states.get(f) != FOLDER]
            found.update([*lost, path] if lost else [])
    return sorted(found)


def relocate(source: Path, drafts: Path, states: States, root: Path) -> States:
    """Of these links and texts, draft those that name `source` anew, so that they name `root`."""
    old, new, drafted = os.fsencode(source), os.fsencode(root), {}
    for path, state in states.items():
        place, draft = source / path, drafts / path
        if state.startswith("link ") and str(source) in state:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.symlink_to(str(place.readlink()).replace(str(source), str(root)))
        elif state[0].isdigit() and _is_text_with(place, old):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(place.read_bytes().replace(old, new))
            shutil.copymode(place, draft)
        else:
            continue
        drafted[path] = state_of(draft) or state
    return drafted


def _is_text_with(place: Path, wanted: bytes) -> bool:
    if not 0 < place.stat().st_size <= _MAX_RELOCATED_BYTES:
        return False
    with place.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"\0") < 0 <= data.find(wanted)


def keep(root: Path, folder: Path, path: str, state: str) -> None:
    """Keep what is about to be replaced. A hard link also catches a write at the last moment."""
    if state[0].isdigit():
        with suppress(OSError):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            os.link(root / path, folder / path)
            return
    put(root, folder, path, state)


def put(source: Path, root: Path, path: str, state: str | None) -> None:
    """Make `path` under `root` what it is under `source`. A file is replaced in one step."""
    place = root / path
    if not _is_direct(root, path):
        raise NotADirectoryError(0, "A folder above it is now a link", str(place))
    is_folder = place.is_dir() and not place.is_symlink()
    if is_folder and state != FOLDER:
        for cache in TOOL_CACHES:
            shutil.rmtree(place / cache, ignore_errors=True)
        place.rmdir()
    elif not is_folder and state in (None, FOLDER) and os.path.lexists(place):
        place.unlink()
    if state == FOLDER:
        place.mkdir(stat.S_IMODE((source / path).stat().st_mode) | 0o700, True, True)
    elif state is not None:
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_name(f".reactor-{secrets.token_hex(6)}.tmp")
        try:
            shutil.copy2(source / path, draft, follow_symlinks=False)
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)


def _is_direct(root: Path, path: str) -> bool:
    folder = (root / path).parent
    return os.path.realpath(folder) == str(folder)
