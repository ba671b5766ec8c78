"""One piece of work's private copy. Every method blocks, and needs the workspace's turn."""

import json
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from omega.workspace.isolation.tree import FOLDER, States, Tree, differing, put, state_at
from omega.workspace.store import Store

KEPT_SECONDS = 30 * 24 * 3600
# Even `git status` rewrites it, so the workspace's wins without a conflict.
_GIT_INDEX = ".git/index"


def copies_in(store: Store) -> list["PrivateCopy"]:
    return [PrivateCopy(store, folder.name) for folder in (store.folder / "copies").glob("*")]


class PrivateCopy:
    """It outlives a failed attempt, so a retry goes on from the good edits and from the damage."""

    def __init__(self, store: Store, name: str) -> None:
        self.folder = store.folder / "copies" / name
        self.root = self.folder / "files" / (store.root.name or "workspace")
        self.unapplied = store.folder / "unapplied" / name
        """Where its edits go if they cannot be applied."""
        self._workspace, self._own = Tree(store.root, store.ignored), Tree(self.root)
        self._undo = self.folder / "undo"
        self._bytecode = store.bytecode.joinpath(*self.folder.parts[1:])

    @property
    def obligation(self) -> str | None:
        obligation: str | None = self._read("obligation")
        return obligation

    @property
    def is_half_applied(self) -> bool:
        return (self.folder / "applying").exists()

    @property
    def is_abandoned(self) -> bool:
        return time.time() - self.folder.stat().st_mtime > KEPT_SECONDS

    def open(self, obligation: str) -> list[str]:
        """Make it, or bring it up to date. Returns the paths where a newer edit displaced its."""
        self.roll_back()
        if self._read("origin") is None or not self.root.is_dir():
            _remove(self.folder)
        self.root.mkdir(parents=True, exist_ok=True)
        self._write("obligation", obligation)
        return self.take_in(displace=True)

    def take_in(self, *, displace: bool = False) -> list[str]:
        """Bring in what changed in the workspace. Returns the paths that changed on both sides."""
        origin: States = self._read("origin") or {}
        theirs, ours = self._workspace.states(), self._own.states()
        incoming = [p for p in differing(origin, theirs) if ours.get(p) != theirs.get(p)]
        conflicts = _conflicts(incoming, origin, theirs, ours)
        if conflicts and not displace:
            return conflicts
        self._keep(conflicts, ours)
        for path in sorted(conflicts, reverse=True):
            if ours.get(path) == FOLDER:
                _remove(self.root / path)
            elif path in ours:
                put(self.root, self.root, path, None)
        for path in dict.fromkeys([*incoming, *(p for p in conflicts if p in theirs)]):
            with suppress(FileNotFoundError):
                put(self._workspace.root, self.root, path, theirs.get(path))
            # A file that is being written may have been copied in a later state.
            if state := state_at(self.root, path):
                theirs[path] = state
            else:
                theirs.pop(path, None)
        self._write("origin", theirs)
        return conflicts

    def apply(self) -> list[str]:
        """Put its changes in the workspace: all of them or, if it returns conflicts, none."""
        origin: States = self._read("origin")
        root, theirs, ours = self._workspace.root, self._workspace.states(), self._own.states()
        outgoing = [p for p in differing(origin, ours) if ours.get(p) != theirs.get(p)]
        if conflicts := _conflicts(outgoing, origin, ours, theirs):
            return conflicts
        plan = [(p, origin.get(p), ours.get(p)) for p in outgoing if origin.get(p) == theirs.get(p)]
        _remove(self._undo)
        for path, before, _ in sorted(plan):
            if before is not None:
                put(root, self._undo, path, before)
        self._write("applying", plan)
        try:
            for path, before, after in plan:
                if state_at(root, path) == before:
                    put(self.root, root, path, after)
                elif not path.endswith(_GIT_INDEX):
                    return [path]
            (self.folder / "applying").unlink()
        finally:
            self.roll_back()
        self._write("origin", ours)
        return []

    def roll_back(self) -> None:
        """Undo an application that was cut short, except where someone has edited since."""
        root = self._workspace.root
        for path, before, after in reversed(self._read("applying") or []):
            if state_at(root, path) == after:
                with suppress(OSError):
                    put(self._undo, root, path, before)
        (self.folder / "applying").unlink(missing_ok=True)

    def discard(self, *, keep_edits: bool) -> None:
        self.roll_back()
        if keep_edits and self.root.is_dir() and (origin := self._read("origin")) is not None:
            ours = self._own.states()
            self._keep(differing(origin, ours), ours)
        # First, so that half a removal is never taken for the agent's deletions.
        (self.folder / "origin").unlink(missing_ok=True)
        _remove(self.folder)
        _remove(self._bytecode)
        for kept in self.unapplied.parent.glob("*"):
            if time.time() - kept.stat().st_mtime > KEPT_SECONDS:
                _remove(kept)

    def _keep(self, paths: list[str], ours: States) -> None:
        for path in paths:
            if ours.get(path) not in (None, FOLDER):
                put(self.root, self.unapplied, path, ours[path])
                os.utime(self.unapplied)

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def _write(self, name: str, value: object) -> None:
        draft = self.folder / "draft"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)


def _conflicts(moving: list[str], origin: States, source: States, other: States) -> list[str]:
    """Where carrying these paths from `source` would undo or orphan an edit in `other`."""
    edited = {p for p in differing(origin, other) if other.get(p) != source.get(p)}
    found = edited.intersection(moving)
    for paths, rivals, states in ((edited, set(moving), source), (moving, edited, other)):
        for path in paths:
            above = (folder.as_posix() for folder in Path(path).parents)
            lost = [f for f in above if f in rivals and states.get(f) != FOLDER]
            found.update([*lost, path] if lost else [])
    return sorted(path for path in found if not path.endswith(_GIT_INDEX))


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
