"""The git repositories in a workspace and in its private copy, kept in step."""

import json
import os
import shutil
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from omega.workspace.git import GitError, git, is_in_repository
from omega.workspace.isolation import commits
from omega.workspace.isolation.commits import RepositoryState
from omega.workspace.marks import digest


class _Record(msgspec.Struct):
    """Repositories go by their folder's relative path, which is empty for the top."""

    origins: dict[str, RepositoryState] = {}
    """The workspace's, when they were last taken in."""
    moving: dict[str, RepositoryState] = {}
    """Where they are being moved to."""
    made: list[str] = []
    """Those being made in the workspace."""
    worktrees: dict[str, str | None] = {}
    """The `.git` files being written, each with what it held."""


class Repositories:
    def __init__(self, workspace: Path, copy: Path, folder: Path) -> None:
        self._workspace, self._copy, self._file = workspace, copy, folder / "repositories"

    @property
    def exist(self) -> bool:
        return self._file.exists()

    def take_in(
        self, places: Collection[str], edited: Collection[str], displaced: Path | None
    ) -> list[str]:
        """Returns those whose two sides clash. With `displaced`, the copy's side goes there."""
        record, conflicts = self._read(), []
        for place in places:
            root, copy = self._workspace / place, self._copy / place
            theirs, origin = commits.read_position(root), record.origins.get(place)
            if origin is not None and (copy / ".git").is_dir():
                if self._merge(place, origin, theirs, edited):
                    record.origins[place] = theirs
                    continue
                conflicts.append(str(Path(place, ".git")))
                if displaced is None:
                    continue
                with suppress(GitError):
                    commits.bundle(copy, origin, _bundle_file(displaced, place))
            if copy.is_dir():
                self._make_copy(place, theirs)
                record.origins[place] = theirs
        self._write(record)
        return conflicts

    def _merge(
        self, place: str, origin: RepositoryState, theirs: RepositoryState, edited: Collection[str]
    ) -> bool:
        root, copy = self._workspace / place, self._copy / place
        ours = commits.read_position(copy)
        if commits.is_mid_merge(copy) or (ours != origin and commits.is_mid_merge(root)):
            return False
        within = {path.removeprefix(f"{place}/") for path in edited}
        merged = commits.merge(copy, origin, ours, theirs, within)
        if merged is None or commits.is_checked_out_elsewhere(root, theirs, merged):
            return False
        commits.move(copy, copy, ours, merged, commits.TAKEN_IN)
        commits.add_stashes(copy, ours, merged)
        return True

    def _make_copy(self, place: str, position: RepositoryState) -> None:
        copy = self._copy / place
        if os.path.lexists(copy / ".git"):
            (copy / ".git").rename(self._file.with_name(f"old-{time.time_ns()}"))
        commits.create(copy, self._workspace / place, borrow=True)
        commits.move(copy, copy, RepositoryState(), position, commits.TAKEN_IN)
        commits.add_stashes(copy, RepositoryState(), position)
        commits.refresh_index(copy)

    def apply(self, places: Collection[str], undo: Path) -> list[str]:
        """After the files are in place. Returns those where the workspace's moved meanwhile."""
        record = self._read()
        added = {
            place: commits.worktrees(self._copy / place)
            for place in places
            if (self._copy / place / ".git").is_dir()
        }
        linked = {folder for found in added.values() for folder, _ in found}
        for place in places:
            root, copy = self._workspace / place, self._copy / place
            if copy in linked or not root.is_dir():
                continue
            if not os.path.lexists(root / ".git"):
                if place in record.origins:  # The user has removed it.
                    continue
                record.made.append(place)
                self._write(record)
                commits.create(root, copy, borrow=False)
            before, after = (
                record.origins.get(place, RepositoryState()),
                commits.read_position(copy),
            )
            if before == after:
                continue
            record.moving[place] = after
            self._write(record)
            commits.keep_staged(copy, before, after, undo / place / ".staged")
            commits.send_objects(copy, root, before, after)
            try:
                commits.move(copy, root, before, after, commits.APPLIED)
            except GitError as error:
                if "but expected" not in str(error) and "already exists" not in str(error):
                    raise
                return [str(Path(place, ".git"))]
            commits.refresh_index(root)
        for place, found in added.items():
            for folder, at in found:
                self._add_worktree(record, place, folder, at)
        return []

    def _add_worktree(self, record: _Record, place: str, folder: Path, at: str) -> None:
        if folder.is_relative_to(self._copy):
            folder = self._workspace / folder.relative_to(self._copy)
        if folder.is_dir() and not folder.is_relative_to(self._file.parent):
            link = folder / ".git"
            record.worktrees[str(link)] = os.fsdecode(link.read_bytes()) if link.exists() else None
            self._write(record)
            commits.add_worktree(self._workspace / place, folder, at)

    def finish(self, name: str) -> list[str]:
        """Returns the refs that now hold the commits which the agent dropped."""
        record, kept = self._read(), []
        for place in record.origins:
            with suppress(GitError):
                commits.add_remotes(self._copy / place, self._workspace / place)
        for place, after in record.moving.items():
            root, before = self._workspace / place, record.origins.get(place, RepositoryState())
            kept += commits.keep_commits(root, before, after, name)
            commits.add_stashes(root, before, after)
        return kept

    def roll_back(self, undo: Path) -> bool:
        """False if something had to be put in `undo`, or could not be undone."""
        record, is_whole = self._read(), True
        for name, held in record.worktrees.items():
            with suppress(OSError):
                link = Path(name)
                if (text := os.fsdecode(link.read_bytes())) != held:
                    shutil.rmtree(link.parent / text.removeprefix("gitdir: ").strip())
                    link.write_bytes(os.fsencode(held)) if held else link.unlink()
        for place, after in record.moving.items():
            if place in record.origins:
                root, copy = self._workspace / place, self._copy / place
                try:
                    commits.move_back(copy, root, record.origins[place], after)
                except GitError:
                    is_whole = False
        for place in record.made:
            with suppress(FileNotFoundError):
                (undo / place).mkdir(parents=True, exist_ok=True)
                shutil.move(self._workspace / place / ".git", undo / place / ".git")
                is_whole = False
        if self.exist:
            self._write(_Record(record.origins))
        return is_whole

    def keep(self, places: Collection[str], folder: Path) -> None:
        origins = self._read().origins
        for place in places:
            with suppress(GitError):
                file = _bundle_file(folder, place)
                commits.bundle(self._copy / place, origins.get(place, RepositoryState()), file)

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Those that git ignores in the workspace."""
        places = sorted({"", *self._read().origins}, key=len, reverse=True)
        groups: dict[str, dict[str, str]] = {}
        for path in paths:
            place = next(p for p in places if not p or path.startswith(f"{p}/"))
            is_folder = (self._copy / path).is_dir() or (self._workspace / path).is_dir()
            name = "./" + path.removeprefix(f"{place}/") + "/" * is_folder
            groups.setdefault(place, {})[name] = path
        found: set[str] = set()
        for place, names in groups.items():
            if is_in_repository(root := self._workspace / place):
                with suppress(GitError):
                    listed = git(
                        root, "check-ignore", "-z", "--stdin", given=names, end="\0", may_fail=True
                    )
                    found.update(names[name] for name in listed)
        return found

    def _read(self) -> _Record:
        # The standard library's JSON, since a path may not be UTF-8.
        held = json.loads(self._file.read_bytes()) if self.exist else {}
        return msgspec.convert(held, _Record)

    def _write(self, record: _Record) -> None:
        draft = self._file.with_name("draft")
        draft.write_text(json.dumps(msgspec.to_builtins(record)))
        draft.replace(self._file)


def _bundle_file(folder: Path, place: str) -> Path:
    return folder / f"commits-{digest(os.fsencode(f'{place} {time.time_ns()}'))[:8]}.bundle"
