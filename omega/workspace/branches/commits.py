"""The commits on a branch: the agent's own, and one for each attempt."""

from contextlib import suppress

from omega.workspace.branches.branch import Branch, file_of, load, patch_of, save
from omega.workspace.branches.file_writes import is_database, is_open_database
from omega.workspace.branches.project import Head, Project
from omega.workspace.branches.worktree import Worktree
from omega.workspace.paths import is_within
from signalstream.private_file import private_opener


def _line_of(project: Project, head: str, tip: str) -> list[str]:
    words = ("rev-list", "--first-parent", "--reverse", f"{head}..{tip}")
    return [] if head == tip else project.trees.run(*words)


def signing(project: Project) -> list[str]:
    return ["-S"] * project.is_on("commit.gpgsign")


def _with_commits_since(project: Project, fork: str, head: str, tree: str) -> str:
    trees = project.trees
    return tree if fork == head else trees.carried(trees.tree_of(fork), trees.tree_of(head), tree)


def _without_uncommitted(project: Project, branch: Branch, tip: str, fork: str) -> str:
    """The agent's commits, less what `git commit -a` swept up of the user's uncommitted work.

    They keep their hashes if there is none. An agent that edited nothing meant to commit it.
    """
    trees = project.trees
    if tip == branch.head:
        return tip
    parent = branch.head
    head = last = trees.tree_of(branch.head)
    is_same = trees.run("rev-list", "-1", f"{tip}..{branch.head}") == []
    private = {*branch.hidden}
    for commit in _line_of(project, branch.head, tip):
        tree = trees.tree_of(commit)
        clean = _with_commits_since(project, fork, branch.head, tree)
        if branch.result != branch.base:
            clean = trees.carried(branch.base, head, clean)
        if private:
            changes = trees.changes(head, clean)
            clean = trees.edited(clean, {p: changes[p][0] for p in private & changes.keys()})
        if is_same := is_same and clean == tree:
            parent = commit
        elif clean != last:
            parent = trees.recommit(commit, clean, parent, *signing(project))
        last = clean
    return parent


def moved_onto(project: Project, branch: Branch, head: Head) -> tuple[str, list[str]]:
    """The agent's commits on a newer head, and the paths at which one of them conflicts."""
    if branch.head == head.commit:
        return branch.own_tip, []
    trees, parent, onto = project.trees, head.commit, head.tree
    line = _line_of(project, branch.head, branch.own_tip)
    for before, commit in zip([branch.head, *line], line, strict=False):
        tree, conflicts = trees.merged(trees.tree_of(before), onto, trees.tree_of(commit))
        if conflicts:
            return head.commit, conflicts
        if tree != onto:
            parent, onto = trees.recommit(commit, tree, parent, *signing(project)), tree
    return parent, []


def keep(project: Project, branch: Branch) -> None:
    """Saves the work as it stands: a commit on its branch, and its exact diff beside that."""
    trees, saved = project.trees, load(file_of(project, branch.obligation))
    if saved and saved.stage in ("waiting", "landing", "landed"):
        return  # An operator has accepted the attempt before this one.
    tip, is_checked_out = project.tip(branch.name)
    if branch.has_changes or tip:
        head = trees.tree_of(branch.head)
        result = branch.result
        if branch.named:  # An ignored file may hold a secret, and a branch may be pushed.
            changes = trees.changes(branch.base, result)
            tracked = set(trees.run("ls-tree", "-r", "-z", "--name-only", head))
            named = tuple(f"{name}/" for name in branch.named)
            left_out = (p for p in changes.keys() - tracked if f"{p}/".startswith(named))
            result = trees.edited(result, {path: changes[path][0] for path in left_out})
        tree = trees.carried(branch.base, head, result)
        parents = list(dict.fromkeys(filter(None, [tip, branch.own_tip])))
        message = f"{branch.subject}\n\nObligation: {branch.obligation}"
        # The tree tells two attempts of one second apart, if they differ only in ignored files.
        branch.commit = trees.commit(tree, parents, f"{message}\nResult: {branch.result[:12]}")
        patch = patch_of(project, branch.commit)
        patch.parent.mkdir(exist_ok=True)
        with open(patch, "wb", opener=private_opener) as file:
            only_commits = branch.base == branch.result
            ends = (branch.head, branch.own_tip) if only_commits else (branch.base, branch.result)
            trees.write_patch(*ends, file)
        branch.size = trees.size(*ends)
        if not is_checked_out:
            project.move(f"refs/heads/{branch.name}", branch.commit, tip, "an attempt")
    save(project, branch)


def collect(worktree: Worktree, branch: Branch) -> None:
    """Reads what the agent has left in the worktree into `branch`."""
    project, trees = worktree.project, worktree.project.trees
    worktree.hidden, worktree.named = branch.hidden, branch.named
    tree = worktree.scan()
    changes = trees.changes(branch.base, tree)
    left_out = {path for path in changes if is_within(path, branch.outputs)}
    # Even reading a database can write to it.
    databases = [p for p, (old, _) in changes.items() if old and is_database(worktree.top / p)]
    if databases := [path for path in databases if path not in branch.targets]:
        tracked = trees.run("ls-tree", "-r", "-z", "--name-only", branch.head)
        tracked = [] if project.is_private else tracked
        left_out.update(
            p for p in databases if p not in tracked or is_open_database(project.top / p)
        )
    branch.result = trees.edited(tree, {path: changes[path][0] for path in left_out})
    if not project.is_private:
        tip = worktree.clone.take_commits(branch.head)
        fork = branch.head
        if tip != fork and trees.run("rev-list", "-1", f"{tip}..{fork}"):
            # It reset or rewrote the user's commits, which stay, and so does what they did.
            fork = next(iter(trees.run("merge-base", tip, fork, may_fail=True)), fork)
            branch.result = _with_commits_since(project, fork, branch.head, branch.result)
        branch.own_tip = _without_uncommitted(project, branch, tip, fork)


def rescue(worktree: Worktree) -> None:
    """Keeps the attempt of a loop that died, before its worktree is used again."""
    if obligation := worktree.noted("attempt"):
        branch = load(file_of(worktree.project, obligation))
        if branch and branch.worktree == worktree.folder.name:
            with suppress(OSError):
                worktree.index.with_suffix(".lock").unlink(missing_ok=True)
                collect(worktree, branch)
                branch.worktree = None
                keep(worktree.project, branch)
        worktree.note("attempt", "")
