"""One piece of work's private copy. Every method blocks, and needs the workspace's turn."""

import json
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from omega.workspace.isolation.repositories import Repositories
from omega.workspace.isolation.tree import (
    FOLDER,
    States,
    Tree,
    conflicts_between,
    differing,
    keep,
    put,
    relocate,
    state_at,
)
from omega.workspace.paths import is_trace, is_within, printable
from omega.workspace.store import KEPT_SECONDS, Store


def copies_in(store: Store) -> list["PrivateCopy"]:
    return [PrivateCopy(store, folder.name) for folder in (store.folder / "copies").glob("*")]


class PrivateCopy:
    """It outlives a failed attempt, so a retry goes on from the good edits and from the damage."""

    def __init__(self, store: Store, name: str, targets: Collection[str] = ()) -> None:
        self.folder = store.folder / "copies" / name
        self.root = self.folder / "files" / (store.root.name or "workspace")
        self.unapplied = store.folder / "unapplied" / name
        """Where its edits go if they cannot be applied."""
        self._replaced = store.folder / "replaced"
        self._targets = targets
        self._workspace, self._own = Tree(store.root, store.ignored), Tree(self.root)
        self._repositories = Repositories(store.root, self.root, self.folder)
        self._undo, self._hidden = self.folder / "undo", self.folder / "hidden"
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
        if self._read("origin") is None or not self.root.is_dir() or not self._repositories.exist:
            self.discard(keep_edits=True)
        self.root.mkdir(parents=True, exist_ok=True)
        self._write("obligation", obligation)
        return self.take_in(displace=True)

    def edits(self) -> list[str]:
        return differing(self._read("origin"), self._own.states())

    def take_in(self, *, displace: bool = False) -> list[str]:
        """Bring in what changed in the workspace. Returns the paths that changed on both sides."""
        origin: States = self._read("origin") or {}
        theirs, ours = self._workspace.states(), self._own.states()
        incoming = [p for p in differing(origin, theirs) if ours.get(p) != theirs.get(p)]
        clashing = conflicts_between(incoming, origin, theirs, ours)
        conflicts = self._that_matter(clashing)
        if conflicts and not displace:
            return conflicts
        self._keep(clashing, ours)
        for path in sorted(clashing, reverse=True):
            if ours.get(path) == FOLDER:
                self._keep([p for p in differing(origin, ours) if is_within(p, [path])], ours)
                _remove(self.root / path)
            elif path in ours:
                put(self.root, self.root, path, None)
        for path in dict.fromkeys([*incoming, *(p for p in clashing if p in theirs)]):
            if path in self._own.repositories and theirs.get(path) != FOLDER:
                self._repositories.keep([path], self.unapplied)
                _remove(self.root / path)
            with suppress(FileNotFoundError):
                put(self._workspace.root, self.root, path, theirs.get(path))
            # A file that is being written may have been copied in a later state.
            if state := state_at(self.root, path):
                theirs[path] = state
            else:
                theirs.pop(path, None)
        self._write("origin", theirs)
        displaced = self.unapplied if displace else None
        places = self._workspace.repositories
        return conflicts + self._repositories.take_in(places, self.edits(), displaced)

    def restore(self, paths: Collection[str]) -> None:
        """Give these files back the content that they have in the workspace."""
        origin: States = self._read("origin")
        for path in origin:
            if printable(path) in paths:
                with suppress(OSError):
                    put(self._workspace.root, self.root, path, origin[path])

    def apply(self, edits: Collection[str] | None = None) -> list[str]:
        """Put its edits in the workspace: all of them or, if it returns conflicts, none.

        They stay only if `finish` follows. Until then the copy is out of sight, so that nothing
        in the workspace can lean on it.
        """
        origin: States = self._read("origin")
        theirs, ours = self._workspace.states(), self._own.states()
        wanted = set(differing(origin, ours) if edits is None else edits)
        if conflicts := self._repositories.take_in(self._workspace.repositories, wanted, None):
            return conflicts
        outgoing = [
            path
            for path in differing(origin, ours)
            if path in wanted and ours.get(path) != theirs.get(path)
        ]
        clashing = conflicts_between(outgoing, origin, ours, theirs)
        if conflicts := self._that_matter(clashing):
            return conflicts
        # A running program may hold its log open, and would go on writing to a replaced one.
        left = {*clashing, *(p for p in outgoing if p in theirs and self._is_trace(p))}
        self._keep(left, ours)
        left |= {p for p in outgoing if p not in ours and self._holds_repository(p)}
        try:
            conflicts = self._put([p for p in outgoing if p not in left], origin, ours)
            conflicts = conflicts or self._repositories.apply(self._own.repositories, self._undo)
            if not conflicts:
                self.root.rename(self._hidden)
        finally:
            if self.root.exists():
                self.roll_back()
        return conflicts

    def _put(self, paths: list[str], origin: States, ours: States) -> list[str]:
        root, relocated = self._workspace.root, self.folder / "relocated"
        for folder in (self._undo, relocated):
            _remove(folder)
        states = relocate(self.root, relocated, {p: ours[p] for p in paths if p in ours}, root)
        plan = [(path, origin.get(path), states.get(path) or ours.get(path)) for path in paths]
        self._write("applying", plan)
        for path, before, after in plan:
            if state_at(root, path) != before:
                if self._that_matter([path]):
                    return [path]
                continue
            if before is not None:
                keep(root, self._undo, path, before)
            put(relocated if path in states else self.root, root, path, after)
        return []

    def finish(self) -> dict[str, Any]:
        """Let what was applied stay. Returns where to find what it replaced, for the receipt."""
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self.folder.name}"
        # First, so that no later loop takes the finished work for half applied.
        (self.folder / "applying").rename(self.folder / "applied")
        self._hidden.rename(self.root)
        kept = self._repositories.finish(name)
        replaced = self._keep_replaced(name)
        self._keep_strays()
        (self.folder / "origin").unlink()
        places = {"replaced": replaced, "unapplied": self.unapplied}
        found = {k: printable(str(v)) for k, v in places.items() if v and v.exists()}
        return found | ({"replaced_refs": kept[:20]} if kept else {})

    def roll_back(self) -> None:
        """Undo an application that was not finished, except where someone has edited since."""
        if self._hidden.exists():
            _remove(self.root)
            self._hidden.rename(self.root)
        if (plan := self._read("applying")) is None:
            return
        root = self._workspace.root
        is_whole = self._repositories.roll_back(self._undo)
        for path, before, after in reversed(plan):
            if state_at(root, path) == after:
                with suppress(OSError):
                    put(self._undo, root, path, before)
            is_whole &= state_at(root, path) == before
        if not is_whole:
            self._keep_replaced(f"{time.time_ns()}-{self.folder.name}")
        (self.folder / "applying").unlink()

    def discard(self, *, keep_edits: bool) -> None:
        self.roll_back()
        if (self.folder / "applied").exists():
            self._keep_replaced(f"{time.time_ns()}-{self.folder.name}")
        if keep_edits and self.root.is_dir() and (origin := self._read("origin")) is not None:
            ours = self._own.states()
            self._keep(differing(origin, ours), ours)
            self._repositories.keep(self._own.repositories, self.unapplied)
            self._keep_strays()
        # First, so that half a removal is never taken for the agent's deletions.
        (self.folder / "origin").unlink(missing_ok=True)
        _remove(self.folder)
        _remove(self._bytecode)
        for kept in (*self.unapplied.parent.glob("*"), *self._replaced.glob("*")):
            if time.time() - kept.stat().st_mtime > KEPT_SECONDS:
                _remove(kept)

    def _is_trace(self, path: str) -> bool:
        return is_trace(path) and not is_within(path, self._targets)

    def _that_matter(self, paths: list[str]) -> list[str]:
        """For a log or an ignored file that is no target, the workspace's simply stands."""
        ignored = self._repositories.ignored(paths)
        return [
            p for p in paths if is_within(p, self._targets) or not (p in ignored or is_trace(p))
        ]

    def _holds_repository(self, path: str) -> bool:
        return any(is_within(place, [path]) for place in self._workspace.repositories)

    def _keep(self, paths: Collection[str], ours: States) -> None:
        for path in paths:
            if ours.get(path) not in (None, FOLDER) and state_at(self.root, path):
                put(self.root, self.unapplied, path, ours[path])
                os.utime(self.unapplied)

    def _keep_strays(self) -> None:
        """What the agent made beside the copy, as by `git worktree add ../other`."""
        for stray in set(self.root.parent.iterdir()) - {self.root}:
            self.unapplied.mkdir(parents=True, exist_ok=True)
            stray.rename(self.unapplied / f"{stray.name}-{time.time_ns()}")

    def _keep_replaced(self, name: str) -> Path | None:
        if not self._undo.exists():
            return None
        self._replaced.mkdir(exist_ok=True)
        return self._undo.rename(self._replaced / name)

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self.folder / name).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def _write(self, name: str, value: object) -> None:
        draft = self.folder / "draft"
        draft.write_text(json.dumps(value))
        draft.replace(self.folder / name)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
