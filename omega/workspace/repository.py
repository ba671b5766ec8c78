"""What happened in the workspace's git repository. Git only reads, and reaches no remote."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from omega.run import Repository
from omega.workspace.checksums import digest
from omega.workspace.git import GitError, git, is_in_repository
from omega.workspace.paths import printable

MAX_BRANCHES = 200
_MAX_COMMITS = 2000
_MAY_NAME_COMMITS = re.compile(r"[0-9a-f]{7,}").findall
_STASH = "refs/stash"
_BROUGHT_IN = ("fetch", "pull", "clone")
_MOVED_ONLY = ("checkout", "reset", "clone", "branch")


class GitState(msgspec.Struct, omit_defaults=True):
    """Empty where there is no repository, or no commit yet."""

    head: str | None = None
    tips: list[str] = []
    """The commits of the latest branches, local and remote."""
    remotes: list[str] = []
    """For each of those of a remote, a hash of its name and its commit."""
    since: int = 0
    """If branches were left out: none of them has a commit later than this."""


@dataclass(frozen=True, slots=True)
class BranchTip:
    commit: str
    time: int
    name: str

    @property
    def is_remote(self) -> bool:
        return self.name.startswith("refs/remotes/")

    @property
    def key(self) -> str:
        return digest(os.fsencode(f"{self.name} {self.commit}"))[:12]


@dataclass(frozen=True, slots=True)
class Tips:
    """Where the refs point now. One listing serves all who ask, since starting git is slow."""

    head: str | None
    branches: list[BranchTip]
    """The latest first."""
    stash: str | None


def _commits(root: Path, revisions: Iterable[str], *options: str) -> list[str]:
    limit = f"--max-count={_MAX_COMMITS}"
    return git(root, "rev-list", "--ignore-missing", limit, *options, "--stdin", given=revisions)


def read_tips(root: Path) -> Tips | None:
    """None if there is no repository, or git cannot tell."""
    if not is_in_repository(root):
        return None
    fields = "--format=%(HEAD) %(objectname) %(committerdate:unix) %(refname) %(symref)"
    try:
        lines = git(root, "for-each-ref", fields, "refs/heads", "refs/remotes", _STASH)
        head = next((line.split()[1] for line in lines if line[0] == "*"), None) or _head(root)
    except GitError:
        return None
    rows = (line[2:].split(" ") for line in lines)
    found = [BranchTip(commit, int(at or 0), name) for commit, at, name, alias in rows if not alias]
    # Those hold the attempts of other work.
    branches = [b for b in found if not b.name.startswith(("refs/heads/reactor/", _STASH))]
    stash = next((branch.commit for branch in found if branch.name == _STASH), None)
    return Tips(head, sorted(branches, key=lambda branch: -branch.time), stash)


def _head(root: Path) -> str | None:
    return next(iter(_commits(root, ["HEAD"], "--max-count=1")), None)


def head_of(root: Path) -> str | None:
    try:
        return _head(root) if is_in_repository(root) else None
    except GitError:
        return None


def _reflog(root: Path, refs: Collection[str]) -> list[tuple[str, str]]:
    """Commits, each with what moved one of the refs to it."""
    options = ("--walk-reflogs", f"--max-count={_MAX_COMMITS}", "--format=%H %gs", "--stdin")
    lines = git(root, "log", *options, given=refs) if refs else []
    return [(commit, cause) for commit, _, cause in (line.partition(" ") for line in lines)]


def read_state(root: Path, now: Tips | None) -> GitState | None:
    """None if git cannot tell."""
    if now is None:
        return None if is_in_repository(root) else GitState()
    head, branches = now.head, now.branches
    latest, others = branches[:MAX_BRANCHES], branches[MAX_BRANCHES:]
    tips = sorted({branch.commit for branch in latest})
    remotes = [branch.key for branch in latest if branch.is_remote]
    return GitState(head, tips, remotes, others[0].time if others else 0)


def read_repository(
    root: Path, before: GitState | None, now: Tips | None, reply: str = ""
) -> Repository | None:
    """None if there is no repository, or if its state before the work or now is unknown."""
    if before is None or now is None:
        return None
    try:
        return _read_repository(root, before, now, set(_MAY_NAME_COMMITS(reply)))
    except GitError:
        return None


def _read_repository(root: Path, before: GitState, now: Tips, named: set[str]) -> Repository:
    head, branches = now.head, now.branches
    old = {*before.tips, *filter(None, [before.head])}
    local = {b.commit for b in branches if not b.is_remote} | set(filter(None, [head]))
    recent = [b for b in branches if b.is_remote and b.time > before.since]
    moved = [branch for branch in recent if branch.key not in before.remotes]
    causes = _reflog(root, [branch.name for branch in moved])
    sent = {commit for commit, cause in causes if not cause.startswith(_BROUGHT_IN)}
    # With no reflog, as after a clone, nothing says that a commit came from here.
    fetched = {branch.commit for branch in moved} - sent
    fetched |= {commit for commit, _ in causes} - sent
    since = [f"--max-age={before.since + 1}"] if before.since else []
    new = _commits(root, [*local, *_excluding(old)], *since) if local - old else []
    if new and fetched:
        foreign = set(_commits(root, [*fetched, *_excluding(old)])) - _made_here(root, head)
        new = [commit for commit in new if commit not in foreign]
    ours = [b.commit for b in moved if b.commit in sent or b.commit in new]
    elsewhere = _commits(root, [*ours, *_excluding(local)]) if ours else []
    remote = {branch.commit for branch in branches if branch.is_remote}
    tips = local | remote
    ends = {b.name.removeprefix("refs/heads/"): b.commit for b in branches if not b.is_remote}
    # The history is slow to list, and a reply mostly names the commit that it has just made.
    names_older = not all(any(c.startswith(name) for c in (*new, *tips)) for name in named)
    history = _commits(root, tips) if tips and names_older else []
    is_unpushed = head is not None and head not in remote
    if is_unpushed and remote:
        is_unpushed = bool(_commits(root, [str(head), *_excluding(remote)], "--max-count=1"))
    return Repository(
        new_commits=tuple(new),
        known_commits=frozenset([*tips, *new, *history]),
        pushed=bool(set(ours) - set(elsewhere)),
        unpushed=is_unpushed,
        committed_to=tuple(name for name, tip in (ends | {"HEAD": head}).items() if tip in new),
    )


def _excluding(commits: Iterable[str]) -> list[str]:
    return [f"^{commit}" for commit in commits]


def _made_here(root: Path, head: str | None) -> set[str]:
    return {
        commit
        for commit, cause in _reflog(root, ["HEAD"] if head else [])
        if not cause.startswith(_MOVED_ONLY)
        and not any(sign in cause for sign in (": Fast-forward", "(start)", "(finish)"))
    }


def brought_by_git(root: Path, before: GitState | None, now: Repository | None) -> set[str]:
    """The files that other people's commits changed, where a pull, merge or checkout took them."""
    if before is None or before.head is None or now is None:
        return set()
    try:
        between = set(_commits(root, [f"{before.head}...HEAD"])) - set(now.new_commits)
        options = ("-r", "-z", "--name-only", "--no-commit-id", "--relative", "--stdin")
        return set(map(printable, git(root, "diff-tree", *options, given=between)))
    except GitError:
        return set()


def committed_markers(root: Path, since: str) -> list[str]:
    """The files in which commits after `since` changed how many conflicts are opened."""
    options = ("-r", "-z", "--name-only", "--relative", "--no-textconv", "-S<<<<<<< ")
    try:
        return list(map(printable, git(root, "diff-tree", *options, since, "HEAD")))
    except GitError:
        return []


def unmerged(root: Path) -> set[str]:
    """The files of a merge under way whose conflicts git knows to be open."""
    try:
        return {printable(line.partition("\t")[2]) for line in git(root, "ls-files", "-u", "-z")}
    except GitError:
        return set()


def dropped_lines(root: Path, head: str) -> dict[str, set[bytes]]:
    """By file, the lines that were added by commits up to `head` which no ref holds any more."""
    try:
        dropped = git(root, "rev-list", f"--max-count={MAX_BRANCHES}", head, "--not", "--all")
        return {printable(path): lines for path, lines in added_lines(root, dropped).items()}
    except GitError:
        return {}


def added_lines(root: Path, commits: list[str], *more: str) -> dict[str, set[bytes]]:
    """By file, the lines that they add. `more` are options of `git diff-tree`."""
    options = ("-r", "-p", "-U0", "--no-prefix", "--relative", "--no-textconv", *more)
    added: dict[str, set[bytes]] = {}
    path = ""
    for line in git(root, "diff-tree", *options, "--stdin", given=commits) if commits else ():
        if line.startswith("+++ "):
            path = line[4:].rstrip("\t")
        elif line.startswith("+") and any(map(str.isalnum, line)):
            added.setdefault(path, set()).add(os.fsencode(line[1:].strip()))
    return added
