"""Uncommitted work of the user's that a diff would throw away."""

from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from omega.workspace.branches.branch import Branch
from omega.workspace.branches.landed import landed_files
from omega.workspace.branches.project import Project
from omega.workspace.branches.trees import SUBMODULE, Changes, as_user
from omega.workspace.marks import read_text
from omega.workspace.paths import is_within

_COMPARED_LINES = 200


def find_discarded(project: Project, branch: Branch, is_free: Callable[[str], bool]) -> Changes:
    """The files that were deleted, or that hold nothing of their uncommitted lines any more."""
    trees = project.trees
    own = trees.changes(branch.base, branch.result)
    uncommitted = trees.changes(branch.head, branch.base) if own else {}
    moved = {new.split()[1] for _, new in own.values() if new}
    modules = {p for p, (old, _) in uncommitted.items() if old and old.startswith(SUBMODULE)}
    at_risk: Changes = {
        path: (old, new)
        for path, (old, new) in own.items()
        if path in uncommitted and old and old.split()[1] not in moved and not is_free(path)
        if not (is_within(path, modules) and _is_committed(project.top / path))
    }
    found = {p: both for p, both in at_risk.items() if both[1] in (None, uncommitted[p][0])}
    # What earlier work landed may be written over, as a committed file may.
    agents = landed_files(project, unmixed=True) if at_risk else {}
    edited = [p for p, (old, _) in at_risk.items() if p not in found and old != agents.get(p)]
    with trees.draft() as folder:
        trees.export({path: uncommitted[path][0] for path in edited}, folder / "head")
        trees.export({path: own[path][0] for path in edited}, folder / "before")
        trees.export({path: own[path][1] for path in edited}, folder / "after")
        for path in edited:
            if _is_lost(*(_lines(folder / side / path) for side in ("head", "before", "after"))):
                found[path] = own[path]
    return found


def _is_lost(committed: set[str], before: set[str], after: set[str]) -> bool:
    """As after `git checkout .` and a new edit. A line that was only reworded is not lost."""
    users, agents = before - committed, sorted(after - before)[:_COMPARED_LINES]
    if not users or users & after or not committed - before <= after:
        return False
    return not any(get_close_matches(line, agents, 1) for line in sorted(users)[:_COMPARED_LINES])


def _lines(file: Path) -> set[str]:
    text = b"" if file.is_symlink() else read_text(file) or b""
    return {line.strip()[:200] for line in text.decode(errors="replace").splitlines()} - {""}


def _is_committed(file: Path) -> bool:
    """In the submodule that holds it."""
    with suppress(OSError):
        words = ("status", "--porcelain", "--ignored", "--", f":(literal){file.name}")
        return not as_user(file.parent, *words)
    return False
