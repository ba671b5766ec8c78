"""One attempt on a branch: its worktree is made ready, and what it leaves there is kept."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from omega.claims.wipes import Wipes
from omega.run import Run
from omega.terms import RequestTerms
from omega.workspace.branches import commits, obstacles
from omega.workspace.branches.branch import Branch, file_of, load, save
from omega.workspace.branches.discarding import find_discarded
from omega.workspace.branches.landed import landed_files
from omega.workspace.branches.project import Obstacle, Project
from omega.workspace.branches.snapshots import RecentScan, scanner_of, snapshot
from omega.workspace.branches.start import Start, copied_files, fill, read_start
from omega.workspace.branches.trees import Changes
from omega.workspace.branches.worktree import Worktree
from omega.workspace.paths import Glob, is_within, printable
from omega.workspace.scripts import wipes_in


class BranchWork:
    """Every method blocks on the disk. They are called in the order in which they stand."""

    def __init__(self, project: Project, branch: Branch, thread: str) -> None:
        self.project, self.branch, self._trees = project, branch, project.trees
        self.worktree = Worktree.take(project, thread)
        self.conflicts: list[str] = []
        """Where earlier attempts' edits clash with what has changed since."""
        self._start: Start | None = None
        self._began_with = ""

    def inherit(self, parent: str | None) -> None:
        """Goes on from the earlier attempts: its own, or those of the work that delegated it."""
        project, new = self.project, self.branch
        commits.rescue(self.worktree)
        for name in filter(None, (new.obligation, parent)):
            old = load(file_of(project, name))
            if old and old.worktree:
                for idle in Worktree.idle(project):
                    commits.rescue(idle)
                old = load(file_of(project, name))
            if old and old.stage != "landed" and old.lands_on == new.lands_on:
                kept = ("head", "head_ref", "base", "result", "own_tip", "direct")
                self.branch = replace(new, **{field: getattr(old, field) for field in kept})
                return

    def read_start(self, after: Sequence[str], since: float) -> None:
        """A scan of the workspace that began after `since` may serve."""
        project, branch = self.project, self.branch
        if not branch.lands_on:
            if project.is_on("core.sparsecheckout"):
                raise Obstacle("the checkout is sparse")
            if not scanner_of(project).excludes.exists():
                snapshot(project)
            branch.named = scanner_of(project).among_ignored(branch.targets)
        start = self._start = read_start(project, branch, RecentScan(since, branch.targets))
        branch.hidden = start.seen.hidden
        if any(path in branch.targets for path in branch.hidden):
            raise Obstacle("it is to change a file whose edits are hidden from git")
        base = start.tree
        for cause in filter(None, (load(file_of(project, name)) for name in after)):
            if cause.stage in ("waiting", "landing"):
                base = self._trees.carried(cause.base, base, cause.result)
                branch.after = [*branch.after, cause.obligation]
        result, tip = base, start.head.commit
        if branch.base:
            # If git has pruned what they were made of, their branch still holds the edits.
            with suppress(OSError):
                result, self.conflicts = self._trees.merged(branch.base, base, branch.result)
                tip = commits.moved_onto(project, branch, start.head)[0]
        branch.head, branch.head_ref, branch.own_tip = start.head.commit, start.head.ref, tip
        branch.base, branch.result = base, result

    def fill(self) -> None:
        """With what the work starts from, for the baseline."""
        assert self._start is not None
        project, branch = self.project, self.branch
        copied = copied_files(project, branch, self._start)
        if why := obstacles.in_links(project.top, [*self._start.seen.links, *copied]):
            raise Obstacle(why)
        fill(self.worktree, branch, branch.base, copied)
        self._make_clone(branch.head)

    def begin(self, outputs: Collection[str]) -> None:
        """Puts the earlier attempts' edits on top."""
        branch, worktree = self.branch, self.worktree
        places = (self.in_repository(path) for path in outputs)
        branch.outputs = [p for p in places if not any(is_within(t, [p]) for t in branch.targets)]
        if branch.result != branch.base:
            worktree.check_out(branch.result)
        if branch.own_tip != branch.head:
            self._make_clone(branch.own_tip)
        self._began_with, branch.worktree = branch.result, worktree.folder.name
        save(self.project, branch)
        worktree.note("attempt", branch.obligation)

    def collect(self) -> None:
        commits.collect(self.worktree, self.branch)

    def may_have_written_directly(self, run: Run, protected: Collection[str]) -> bool:
        if self.branch.direct:
            return True
        if self.branch.lands_on:
            return False
        if run.actions is not None:
            return any(str(self.project.top) in repr(action) for action in run.actions)
        return bool(protected) or self._is_unused()

    def _is_unused(self) -> bool:
        """No attempt has done any of its work in a worktree."""
        branch = self.branch
        return self._trees.changes(branch.base, branch.result).keys() <= branch.direct.keys()

    def take_direct_writes(self, protected: Collection[str]) -> None:
        """What an agent wrote to the workspace by its path is its work too, or its damage.

        Only the time of a change says whose it is. So beside work in the worktree, the user is
        taken to have made all changes but those to protected files.
        """
        assert self._start is not None
        project, branch, trees = self.project, self.branch, self._trees
        now, landed = snapshot(project, branch.named).tree, landed_files(project)
        changes = trees.changes(self._start.seen.tree, now)
        globs = [Glob(self.in_repository(pattern)) for pattern in protected]
        is_on_target = any(is_within(path, branch.targets) for path in [*changes, *branch.direct])
        is_idle = self._is_unused() and (is_on_target or not branch.targets)
        if changes and not project.is_private:
            committed = trees.changes(self._start.head.tree, project.head().tree)
            landed |= {path: new for path, (_, new) in committed.items()}
        found = {
            path: (branch.direct.get(path, (old, new))[0], new)
            for path, (old, new) in changes.items()
            if path in branch.direct
            or (landed.get(path, "") != new and (is_idle or any(g.matches(path) for g in globs)))
        }
        own = trees.changes(self._began_with, branch.result)
        found = {path: both for path, both in found.items() if path not in own}
        branch.result = trees.edited(branch.result, {p: new for p, (_, new) in found.items()})
        branch.direct = {p: (a, b) for p, (a, b) in (branch.direct | found).items() if a != b}

    def put_back_discarded(self, terms: RequestTerms, run: Run) -> Changes:
        """Uncommitted work of the user's that the agent deleted or reverted, unasked."""
        branch, trees = self.branch, self._trees

        def is_free(path: str) -> bool:
            return is_within(path, branch.targets) or terms.may_discard(printable(path))

        wipes = None if "discards" in terms.permits else wipes_in(self.worktree.root, run.actions)
        found = find_discarded(self.project, branch, is_free, wipes or Wipes())
        branch.result = trees.edited(branch.result, {p: old for p, (old, _) in found.items()})
        return found

    def keep(self) -> None:
        self.branch.worktree = None
        commits.keep(self.project, self.branch)
        self.worktree.note("attempt", "")

    def edits(self) -> list[str]:
        return sorted(self._trees.changes(self.branch.base, self.branch.result))

    def in_repository(self, path: str) -> str:
        return (self.project.prefix / path).as_posix()

    def _make_clone(self, commit: str) -> None:
        branch, worktree = self.branch, self.worktree
        if self.project.is_private:
            worktree.clone.remove()
        else:
            worktree.clone.make(branch.name, commit, worktree.index, branch.hidden)
