"""What a piece of work starts from, and a worktree that holds it."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from omega.checks import Check, run_check
from omega.workspace.branches.branch import Branch, branches_in
from omega.workspace.branches.project import Head, Project
from omega.workspace.branches.snapshots import (
    RecentScan,
    Scanner,
    Snapshot,
    ignored_in_workspace,
    scanner_of,
    snapshot,
)
from omega.workspace.branches.trees import SUBMODULE, Entry
from omega.workspace.branches.waiting import to_its_end
from omega.workspace.branches.worktree import Worktree
from omega.workspace.paths import Unverifiable
from omega.workspace.refused import refused_edits
from omega.workspace.store import Store

SETUP_SECONDS = 1800.0
_MANIFEST = re.compile(
    r"(?:^|/)(?:[^/]*[.-]lock(?:\.\w+|b)?|(?:requirements|constraints)[^/]*\.txt|package\.json"
    r"|pyproject\.toml|setup\.(?:py|cfg)|go\.(?:mod|sum)|Cargo\.toml|Gemfile|composer\.json"
    r"|pom\.xml|build\.gradle(?:\.kts)?|environment\.ya?ml)$"
).search


@dataclass(frozen=True, slots=True)
class Start:
    """The place where work lands, as it is now."""

    head: Head
    tree: str
    """Without what agents wrote to the workspace itself, unless that was accepted."""
    seen: Snapshot
    """With that."""
    scanner: Scanner


def read_start(project: Project, branch: Branch, recent: RecentScan | None = None) -> Start:
    """Needs the workspace's lock, unless the work lands on a branch."""
    trees, scanner = project.trees, scanner_of(project)
    if branch.lands_on:
        if project.tip(branch.lands_on)[0] is None:
            project.git("branch", "--", branch.lands_on, "HEAD")
        head = project.head(branch.lands_on)
        return Start(head, head.tree, Snapshot(head.tree), scanner)
    seen = snapshot(project, branch.named, scanner, recent)
    undone: dict[str, Entry] = {path: before for path, (before, _) in branch.direct.items()}
    for other in branches_in(project.folder):
        if other.stage == "open" and other.direct and other.obligation != branch.obligation:
            since = trees.changes(other.result, seen.tree)
            undone = {p: old for p, (old, _) in other.direct.items() if p not in since} | undone
    tree = trees.edited(seen.tree, _refused_in_place(project, seen.tree) | undone)
    if not project.is_private:
        return Start(project.head(), tree, seen, scanner)
    is_same = branch.head and branch.base == tree
    commit = branch.head if is_same else trees.commit(tree, [], "The workspace before the work")
    return Start(Head(commit, tree, ""), tree, seen, scanner)


def _refused_in_place(project: Project, tree: str) -> dict[str, Entry]:
    """What the files were before work in place, which was refused, edited them."""
    trees, entries = project.trees, dict[str, Entry]()
    for name, (before, _) in refused_edits(Store(project.workspace)).items():
        path = (project.prefix / name).as_posix()
        listed = trees.run("ls-tree", "-z", tree, "--", f":(literal){path}")
        entries[path] = None
        if before is not None and (listed or not (project.top / path).exists()):
            with trees.draft() as folder:
                (folder / "file").write_bytes(before)
                [blob] = trees.run("hash-object", "-w", f"--path={path}", str(folder / "file"))
            entries[path] = f"{listed[0].split()[0] if listed else '100644'} {blob}"
    return entries


def copied_files(project: Project, branch: Branch, start: Start) -> list[str]:
    """The workspace's files that go into a worktree beside its tree."""
    if not branch.lands_on:
        return ignored_in_workspace(project, start.scanner)
    if not (project.folder / "snapshot").exists():
        snapshot(project)
    modules = []
    if (project.top / ".gitmodules").exists():
        listed = project.trees.run("ls-tree", "-r", "-z", f"refs/heads/{branch.lands_on}")
        modules = [line.partition("\t")[2] for line in listed if line.startswith(SUBMODULE)]
    return [*ignored_in_workspace(project, start.scanner), *modules]


def fill(worktree: Worktree, branch: Branch, tree: str, copied: Collection[str]) -> None:
    worktree.hidden, worktree.named = branch.hidden, branch.named
    worktree.fill(tree, branch.head, copied, copies_folders=not branch.setup)


async def set_up(worktree: Worktree, command: list[str] | None, tree: str) -> None:
    """Runs `setup` in a new worktree, and again when a list of dependencies has changed."""
    if not command:
        return
    project, wanted = worktree.project, json.dumps(command)
    last, _, ran = worktree.noted("setup").partition(" ")
    with suppress(OSError):
        if ran == wanted:
            changes = await to_its_end(project.trees.changes, last, tree)
            if not any(map(_MANIFEST, changes)):
                worktree.note("setup", f"{tree} {wanted}")
                return
    worktree.note("setup", "")
    worktree.just_passed = {}
    check, bytecode = Check(command, timeout=SETUP_SECONDS), Store(project.workspace).bytecode
    result = await run_check("setup", check, worktree.root, bytecode)
    if not result.passed:
        how = "did not finish in 30 minutes" if result.timed_out else "failed"
        raise Unverifiable(
            f"The `setup` command {how} in the worktree {worktree.root}. Mend it in the policy, "
            f"then requeue the work. Its output ends:\n{result.output}",
            "setup_failed",
        )
    if await to_its_end(worktree.scan) != tree:
        await to_its_end(worktree.check_out, tree)
    worktree.note("setup", f"{tree} {wanted}")
