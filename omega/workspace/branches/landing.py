"""Accepted work lands: merged with what has landed since, checked there, and then written."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import replace

from omega.checks import run_check
from omega.judge.refusals import rejected
from omega.lists import some
from omega.workspace import rulings
from omega.workspace.branches import commits, file_writes
from omega.workspace.branches.branch import Branch, file_of, find_branch, load, save
from omega.workspace.branches.landed import landed_files, note_landing
from omega.workspace.branches.project import Obstacle, Project
from omega.workspace.branches.snapshots import RecentScan, writing
from omega.workspace.branches.start import (
    Start,
    copied_files,
    fill,
    read_start,
    set_up,
)
from omega.workspace.branches.trees import Changes
from omega.workspace.branches.waiting import BriefLock, landing_lock, to_its_end
from omega.workspace.branches.worktree import Worktree
from omega.workspace.git import GitError
from omega.workspace.paths import Unverifiable, printable
from omega.workspace.refused import forgive
from omega.workspace.store import Store
from signalstream.entries import Verdict

_ATTESTED_SECONDS = 20


class _Waits(Exception):
    """What is in the way, as a clause."""


@dataclass(slots=True)
class _Plan:
    start: Start
    tree: str
    """The result, merged."""
    tip: str
    """Where the branch that it lands on goes."""
    conflicts: list[str]
    changes: Changes = field(default_factory=dict)
    before: dict[str, file_writes.Status] = field(default_factory=dict)


async def land(
    project: Project,
    branch: Branch,
    worktree: Worktree | None = None,
    still_wanted: Callable[[], Awaitable[None]] | None = None,
    ended_at: float = math.inf,
) -> Verdict | None:
    """Lands it, or leaves it `waiting`. Returns a refusal if it no longer merges or passes.

    `worktree` is the one that it was made in. `still_wanted` may raise, just before the writing.
    A scan of the workspace that began after its agent `ended_at` may serve.
    """
    async with landing_lock(project):
        try:
            if (saved := load(file_of(project, branch.obligation))) and saved.stage == "landed":
                branch.stage = "landed"
                return None
            async with lock_for(project, branch):
                plan = await to_its_end(_plan, project, branch, ended_at)
            if plan.conflicts:
                return _conflict(plan.conflicts)
            is_unchecked = plan.tree != branch.result and branch.checks
            if is_unchecked and (refusal := await _check(project, branch, plan, worktree)):
                return refusal
            if worktree and not is_unchecked:
                worktree.note_passed(branch.checks, branch.result, branch.own_tip)
            async with lock_for(project, branch) as lock:
                if still_wanted:
                    await still_wanted()
                await to_its_end(_write, project, branch, plan, lock)
        except (_Waits, Obstacle, Unverifiable, OSError) as error:
            cause = error.strerror if isinstance(error, GitError) else error
            branch.stage, branch.why = "waiting", printable(str(cause))
            await to_its_end(save, project, branch)
    return None


async def land_accepted(project: Project, branch: Branch) -> None:
    """For work that has completed, and so can no longer go back to its agent."""
    if refusal := await land(project, branch):
        branch.stage = "waiting"
        branch.why = f"it has to be merged by hand: {(refusal.detail or '').partition('. ')[0]}"
        await to_its_end(save, project, branch)


async def land_attested(home: Path, obligation: str) -> Branch | None:
    """Lands what an operator has accepted, with no check. None if it has no branch here."""
    branch = await asyncio.to_thread(find_branch, home, obligation)
    if branch is None:
        await asyncio.to_thread(forgive, obligation)
    if branch is None or not Path(branch.workspace).is_dir():
        return None
    if branch.stage in ("open", "held"):
        project = await to_its_end(Project, Path(branch.workspace))
        branch.stage, branch.why, branch.checks = "waiting", "other work holds the workspace", {}
        branch.worktree = None
        await to_its_end(save, project, branch)
        with suppress(TimeoutError):
            async with asyncio.timeout(_ATTESTED_SECONDS):
                await land_accepted(project, branch)
    return branch


def lock_for(project: Project, branch: Branch) -> AbstractAsyncContextManager[BriefLock | None]:
    return nullcontext() if branch.lands_on else BriefLock(project.workspace)


def _plan(project: Project, branch: Branch, since: float) -> _Plan:
    trees, top = project.trees, project.top
    _wait_for_git(project, branch)
    for cause in filter(None, (load(file_of(project, name)) for name in branch.after)):
        if cause.stage != "landed":
            raise _Waits(f"it builds on {cause.name}, which has not landed")
    own = trees.changes(branch.base, branch.result)
    # Before the scan, so that whatever is written during it shows.
    before = {path: file_writes.status_of(top / path) for path in own}
    start = read_start(project, branch, RecentScan(since, own))
    has_commits = branch.own_tip != branch.head
    if has_commits and start.head.ref != branch.head_ref:
        raise _Waits(f"its commits belong on {_short(branch.head_ref)}, which is not checked out")
    if not branch.lands_on and (edited := _edited_by_user(project, branch, start, own)):
        raise _Waits(f"you have uncommitted changes to {quoted(edited)}")
    tree, conflicts = trees.merged(branch.base, start.tree, branch.result)
    tip, clashes = start.head.commit, list[str]()
    if has_commits and not conflicts:
        tip, clashes = commits.moved_onto(project, branch, start.head)
    plan = _Plan(start, tree, tip, conflicts or clashes)
    if not branch.lands_on:
        wanted = trees.changes(start.tree, tree)
        plan.changes = {
            p: c for p, c in trees.changes(start.seen.tree, tree).items() if p in wanted
        }
        if since < math.inf and plan.changes.keys() - own.keys():  # It follows a file that moved.
            return _plan(project, branch, math.inf)
        # The merge knows nothing of what was left out of the start, and must not write over it.
        unmerged = plan.changes.keys() & trees.changes(start.tree, start.seen.tree).keys()
        written = {path: after for path, (_, after) in branch.direct.items()}
        for path in [p for p in unmerged if plan.changes[p][0] != written.get(p, "")]:
            if path not in branch.direct:
                raise _Waits(f"{quoted([path])} holds edits of work that was refused")
            del plan.changes[path]
        plan.before = {p: before.get(p) or file_writes.status_of(top / p) for p in plan.changes}
    return plan


def _wait_for_git(project: Project, branch: Branch) -> None:
    if not branch.lands_on and (what := project.under_way()):
        raise _Waits(f"{what} is under way in the workspace")
    if branch.lands_on and project.tip(branch.lands_on)[1]:
        raise _Waits(f"the branch {branch.lands_on} is checked out")


def _edited_by_user(project: Project, branch: Branch, start: Start, own: Changes) -> list[str]:
    """The work's files that have changed since it started, by no commit and no landing."""
    trees, now = project.trees, start.seen.tree
    since = trees.changes(branch.base, now)
    if not (both := [path for path in own if path in since]):
        return []
    uncommitted, landed = trees.changes(start.head.tree, now), landed_files(project)
    written = {path: after for path, (_, after) in branch.direct.items()}
    return [
        path
        for path in both
        if path in uncommitted
        and since[path][1] not in (own[path][1], landed.get(path, ""), written.get(path, ""))
    ]


async def _check(
    project: Project, branch: Branch, plan: _Plan, held: Worktree | None
) -> Verdict | None:
    worktree: Worktree = held if held else await to_its_end(Worktree.take, project)
    try:
        await to_its_end(_check_out, branch, plan, worktree, held is None)
        await set_up(worktree, branch.setup, plan.tree)
        store = Store(worktree.root)
        for name, check in branch.checks.items():
            await to_its_end(store.clear_bytecode)
            result = await run_check(name, check, worktree.root, store.bytecode)
            if refusal := rulings.rule_on_check(result, check.timeout):
                detail = (
                    f"The check {name!r} fails once the work is merged with what has landed since. "
                    f"The next attempt has both. {refusal.detail}"
                )
                merged = rejected("check_failed", "check_failed_after_merge", detail)
                return replace(merged, receipt={"checks": [to_builtins(result)]})
        worktree.note_passed(branch.checks, plan.tree, plan.tip)
    finally:
        if held is None:
            worktree.release()
    return None


def _check_out(branch: Branch, plan: _Plan, worktree: Worktree, is_new: bool) -> None:
    project = worktree.project
    if is_new:
        commits.rescue(worktree)
        fill(worktree, branch, plan.tree, copied_files(project, branch, plan.start))
    else:
        worktree.check_out(plan.tree)
    if not project.is_private:
        worktree.clone.make(branch.name, plan.tip, worktree.index, branch.hidden)


def _write(project: Project, branch: Branch, plan: _Plan, lock: BriefLock | None) -> None:
    _wait_for_git(project, branch)
    head, tip = plan.start.head, plan.tip
    if lock:
        lock.journaled(branch.obligation, lambda: _write_workspace(project, branch, plan))
    else:
        if project.trees.tree_of(tip) != plan.tree:
            message = f"{branch.subject}\n\nObligation: {branch.obligation}"
            tip = project.trees.commit(plan.tree, [tip], message, *commits.signing(project))
        project.move(head.ref, tip, head.commit, branch.subject)
    branch.stage, branch.why = "landed", ""
    save(project, branch)
    with suppress(GitError):
        project.delete(branch.name, branch.commit)


def _write_workspace(project: Project, branch: Branch, plan: _Plan) -> None:
    """If it is cut short, landing again writes the rest: a file that is there already merges."""
    head, has_commits = plan.start.head, plan.tip != plan.start.head.commit
    if blocked := file_writes.in_the_way(project.top, plan.changes, plan.before):
        raise _Waits(f"{quoted(blocked)} is in use, or has just been changed")
    if has_commits:
        if project.head() != head:
            raise _Waits("you have just committed")
        project.trees.copy_objects(
            [plan.tip, f"^{head.commit}"], project.own / "objects", project.common / "objects"
        )
        try:
            project.git("read-tree", "--dry-run", "-m", "-i", head.commit, plan.tip)
        except GitError:
            raise _Waits("you have staged changes to a file that it commits") from None
    branch.stage = "landing"
    save(project, branch)
    note_landing(project, plan.changes, project.trees.changes(head.tree, plan.start.seen.tree))
    with writing(project, plan.changes):
        missed = file_writes.write_changes(project.trees, project.top, plan.changes, plan.before)
    if missed:
        raise _Waits(f"you have just changed {quoted(missed)}; its other files are written")
    if has_commits:
        project.git("read-tree", "-m", "-i", head.commit, plan.tip)
        project.git(
            "update-ref", "-m", f"reactor: {branch.subject}", head.ref, plan.tip, head.commit
        )
        with suppress(GitError):
            project.git("update-index", "-q", "--refresh", may_fail=True)


def _conflict(paths: list[str]) -> Verdict:
    return rejected(
        "unfinished",
        "merge_conflict",
        f"The work conflicts with newer changes to {quoted(paths)}. The next attempt has both, "
        "with conflict markers where they clash: resolve those, and keep what each side meant.",
    )


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/")


def quoted(paths: Collection[str]) -> str:
    return some([repr(printable(path)) for path in sorted(paths)])
