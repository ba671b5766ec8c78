"""Bounds what is kept of work that has ended, by age and by total size."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from omega.workspace.branches import commits
from omega.workspace.branches.branch import Branch, branches_in, file_of, patch_of
from omega.workspace.branches.project import Project, projects_folder, remove
from omega.workspace.branches.trees import as_user
from omega.workspace.branches.worktree import Worktree
from omega.workspace.store import KEPT_SECONDS, Store

MAX_BYTES = 512 * 1024 * 1024
"""Of the diffs of ended work, in one project."""
IDLE_SECONDS = 7 * 24 * 3600
_HOUR, _DAY = 3600, 24 * 3600


def forget(project: Project, branch: Branch) -> None:
    project.delete(branch.name, branch.commit)
    file_of(project, branch.obligation).unlink(missing_ok=True)


def prune(project: Project, unmet: Collection[str]) -> None:
    """`unmet` are the obligations that ended without their branch. No other branch is touched."""
    for worktree in Worktree.idle(project):
        commits.rescue(worktree)
        if _age(worktree.folder) > IDLE_SECONDS:
            remove(worktree.folder)
    branches = list(branches_in(project.folder))
    latest = {patch_of(project, b.commit): b for b in branches if b.commit}
    room = MAX_BYTES
    for patch in sorted(project.folder.glob("diffs/*"), key=_age):
        branch = latest.get(patch)
        if branch and branch.obligation not in unmet:
            continue
        room -= patch.stat().st_size
        if room < 0 or _age(patch) > KEPT_SECONDS:
            if branch:
                forget(project, branch)
            patch.unlink()
    for branch in branches:
        if branch.obligation in unmet and not branch.commit and not branch.direct:
            forget(project, branch)
    if _age(stamp := project.folder / "pruned") > _HOUR:
        stamp.touch()
        _prune_objects(project)
        _forget_vanished_projects()


def _prune_objects(project: Project) -> None:
    """Each state of the user's uncommitted files is an object, until no work builds on it."""
    for draft in (project.folder / "drafts").iterdir():
        if _age(draft) > _DAY:
            remove(draft)
    trees = [file.read_text() for file in project.folder.glob("worktrees/*/tree")]
    for branch in branches_in(project.folder):
        if branch.worktree:
            return
        # The user's repository holds its commits, and to name one would walk all of their history.
        trees += [branch.base, branch.result, *[branch.head] * project.is_private]
    asked = ("cat-file", "--batch-check=%(objectname)")
    known = project.trees.run(*asked, given=filter(None, trees))
    with project.lock("snapshot"):
        needed = [name for name in known if " " not in name]
        as_user(project.own, "--git-dir=.", "prune", "--expire=1.hour.ago", *needed)
        (project.folder / "snapshot").unlink(missing_ok=True)


def _forget_vanished_projects() -> None:
    for note in projects_folder().glob("*/workspace"):
        with suppress(OSError):
            folder = note.parent
            kept = KEPT_SECONDS if any(branches_in(folder)) else _DAY
            if _age(folder) > kept and not Path(os.fsdecode(note.read_bytes())).exists():
                remove(folder)


def set_private_copies_aside(store: Store) -> list[Path]:
    """Those that an earlier release left, each whole. Needs the workspace's lock."""
    moved = []
    for copy in list((store.folder / "copies").glob("*")):
        (store.folder / "unapplied").mkdir(exist_ok=True)
        moved.append(copy.rename(store.folder / "unapplied" / f"copy-{copy.name}-{time.time_ns()}"))
    return moved


def _age(place: Path) -> float:
    try:
        return time.time() - place.stat().st_mtime
    except FileNotFoundError:
        return float("inf")
