"""Work that git does not hold: noted and saved before an attempt, and looked for afterwards."""

import os
import shutil
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from omega.workspace.git import GitError, git, is_in_repository
from omega.workspace.marks import Mark
from omega.workspace.paths import is_within, printable
from omega.workspace.scan import Index
from omega.workspace.store import KEPT_SECONDS, Store

_MAX_LISTED_BYTES = 30_000
_MAX_SAVED_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Discarded:
    path: str
    change: str
    saved: str | None
    """Where the user's content still is."""


def _unfiltered(root: Path, *arguments: str) -> list[str]:
    """Comparing files would run the filters that the repository names."""
    named = git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_fail=True)
    settings = [word for name in named for word in ("-c", f"{name}=")]
    return git(root, *settings, *arguments)


def read_uncommitted(root: Path) -> tuple[list[str], list[str]]:
    """What is edited or untracked, where a folder stands for its files; and the ignored files."""
    if not is_in_repository(root):
        return [], []
    options = ("-z", "--no-renames", "--untracked-files=normal", "--ignored=matching")
    try:
        prefix = "".join(git(root, "rev-parse", "--show-prefix"))
        lines = _unfiltered(root, "status", "--porcelain", "--ignore-submodules", *options, ".")
    except GitError:
        return [], []
    edited: list[str] = []
    ignored: list[str] = []
    room = _MAX_LISTED_BYTES
    for line in lines:
        path = printable(line[3:].removeprefix(prefix))
        is_ignored = line.startswith("!")
        if path and not (is_ignored and path.endswith("/")) and (room := room - len(path) - 3) > 0:
            (ignored if is_ignored else edited).append(path.rstrip("/"))
    return edited, ignored


def save_uncommitted(store: Store, places: Collection[str], index: Index) -> None:
    """By content, so a file that stays as it is costs one copy however many attempts see it."""
    if not places:
        return
    folder, room = store.folder / "uncommitted", _MAX_SAVED_BYTES
    folder.mkdir(exist_ok=True)
    for path, seen in index.items():
        source, saved = store.root / path, folder / seen.mark.content
        if seen.mark.text and is_within(path, places):
            with suppress(OSError):
                if saved.exists():
                    os.utime(saved)
                elif (size := source.stat().st_size) <= room:
                    room -= size
                    shutil.copyfile(source, folder / "draft")
                    (folder / "draft").replace(saved)
    for saved in folder.iterdir():
        if time.time() - saved.stat().st_mtime > KEPT_SECONDS:
            saved.unlink()


def find_discarded(
    store: Store, head: str | None, edits: Mapping[str, tuple[Mark, Mark | None]]
) -> list[Discarded]:
    """Of an attempt's edits to uncommitted files, those that delete one or undo it to `head`."""
    undone: set[str] = set()
    if head and any(after for _, after in edits.values()):
        with suppress(GitError):
            root = store.git_root
            held = git(root, "ls-tree", "-r", "-z", head)
            blobs = {printable(line.partition("\t")[2]): line.split()[2] for line in held}
            paths = [p for p in edits if p in blobs and (store.root / p).is_file()]
            places = [str(store.root / path) for path in paths if "\n" not in path]
            now = _unfiltered(root, "hash-object", "--", *places) if places else []
            undone = {path for path, blob in zip(paths, now, strict=False) if blobs[path] == blob}
    found = []
    for path, (before, after) in sorted(edits.items()):
        if after is None or path in undone:
            saved = store.folder / "uncommitted" / before.content
            if store.root != store.workspace:
                saved = store.workspace / path
            where = printable(str(saved)) if saved.exists() else None
            found.append(Discarded(path, "reverted" if after else "deleted", where))
    return found
