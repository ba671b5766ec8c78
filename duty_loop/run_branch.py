"""The branch on which a run's work lands, and what would keep a task from landing there."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from duty_loop.branches import Branching, why_no_worktree
from omega.checks import Check
from omega.workspace.branches import obstacles
from omega.workspace.branches.project import Obstacle, Project
from omega.workspace.git import GitError, git
from reactor.backlog.plan import contract_of
from reactor.backlog.tasks import Backlog, Task
from reactor.policy.project import PROJECT_FILE
from signalstream.errors import BadInput
from signalstream.signals import Contract


class RunBranch:
    """Raises BadInput if work could not land on it."""

    def __init__(self, workspace: Path, name: str, setup: list[str] | None) -> None:
        self.workspace, self.name, self._setup = workspace, name, setup
        try:
            git(workspace, "rev-parse", "--verify", "HEAD")
            self._project = Project(workspace)
        except (GitError, Obstacle):
            raise BadInput(
                f"{workspace} is not in a git repository that has a commit, and a run's work lands "
                "on a branch. Commit the project, or name it with --workspace."
            ) from None
        try:
            git(workspace, "check-ref-format", "--branch", name)
        except GitError:
            raise BadInput(f"--branch: git does not take {name!r} as a name. Change it.") from None
        tip, is_checked_out = self._project.tip(name)
        if is_checked_out:
            raise BadInput(
                f"The branch {name} is checked out, and a run never writes a checkout. Switch to "
                "another branch, or give another --branch."
            )
        self.exists = tip is not None

    def refuse_obstacles(
        self, backlog: Backlog, tasks: Sequence[Task], common: Contract, checks: Mapping[str, Check]
    ) -> None:
        how = Branching(self.workspace, self._setup, self.name)
        for name in {n for task in tasks for n in (contract_of(task, common) or common).checks}:
            why = obstacles.in_workspace(self.workspace, common, [checks[name]])
            if why := why or why_no_worktree(self._project, None, common, [checks[name]], how):
                raise BadInput(
                    f"The check {name} cannot run in a worktree: {why}. Change the check, or put "
                    f'a line like `setup = ["uv", "sync"]` in {PROJECT_FILE}, and approve it.'
                )
        if why := obstacles.in_workspace(self.workspace, common, []):
            raise BadInput(f"No work can be done in a worktree of {self.workspace}: {why}.")
        for task in tasks:
            if why := why_no_worktree(self._project, task.text, common, [], how):
                remedy = "Reword it, or do it by hand and tick it."
                raise backlog.fault(task.line, f"a run cannot do this task: {why}. {remedy}")

    def open(self) -> str | None:
        """Makes it, or brings it up to a checkout that has merged it. Returns where they part."""
        project = self._project
        head, (tip, _) = project.head().commit, project.tip(self.name)
        base = project.git("merge-base", head, tip, may_fail=True) if tip else [head]
        is_merged = base == [tip] and self.name.startswith("reactor/")
        if tip is None or (is_merged and tip != head):
            project.git(
                "update-ref", "-m", "reactor: run", f"refs/heads/{self.name}", head, tip or ""
            )
            return head
        return base[0] if base else None
