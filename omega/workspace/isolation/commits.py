"""Carries commits, branches and staged changes between a repository and its private copy.

Only git writes to a repository, so its locks hold. The copy borrows the workspace's objects, and
so sees both sides: whatever has to be worked out is worked out there.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from omega.workspace.git import GitError, git

KEPT_REFS = "refs/reactor/"
_OWN_REFS = ("refs/stash", "refs/bisect/", "refs/worktree/", KEPT_REFS)
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_OF_THE_FOLDER = ("core.worktree", "core.bare", "core.repositoryformatversion", "extensions.")
_OF_REMOTES = r"^(remote|branch|submodule)\..*\.(url|pushurl|fetch|remote|merge|active)$"
_LOCK_SECONDS = 10
# The judge does not take what a fetch brought for the agent's own.
TAKEN_IN = "fetch: from the workspace"
APPLIED = "reactor: accepted work"


class RepositoryState(msgspec.Struct):
    """All of a repository that travels."""

    head: str = ""
    """A branch's full name, or a commit."""
    refs: dict[str, str] = {}
    staged: dict[str, str] = {}
    """Mode and object, where the index differs from the head's commit."""
    stashes: list[str] = []

    @property
    def commit(self) -> str | None:
        return self.refs.get(self.head) if self.head.startswith("refs/") else self.head or None


def _place(root: Path, name: str) -> Path:
    return root / git(root, "rev-parse", "--git-path", name)[0]


def is_mid_merge(root: Path) -> bool:
    folder = Path(git(root, "rev-parse", "--absolute-git-dir")[0])
    under_way = any((folder / name).exists() for name in _UNDER_WAY)
    return under_way or bool(git(root, "ls-files", "-z", "--unmerged"))


def is_sparse(root: Path) -> bool:
    return git(root, "config", "--bool", "core.sparseCheckout", may_fail=True) == ["true"]


def read_position(root: Path) -> RepositoryState:
    listed = git(root, "for-each-ref", "--format=%(refname) %(objectname) %(symref)")
    rows = [line.split(" ") for line in listed]
    head = git(root, "symbolic-ref", "-q", "HEAD", may_fail=True) or git(root, "rev-parse", "HEAD")
    refs = {name: tip for name, tip, alias in rows if not alias and not name.startswith(_OWN_REFS)}
    position = RepositoryState(head[0], refs)
    options = ("--cached", "--ita-invisible-in-index", position.commit or _empty_tree(root))
    position.staged = {p: new for p, (_, new) in _diff(root, "diff-index", *options).items()}
    if any(name == "refs/stash" for name, _, _ in rows):
        position.stashes = git(root, "log", "-g", "--format=%H %gs", "refs/stash", "--")[::-1]
    return position


def create(root: Path, like: Path, *, borrow: bool) -> None:
    """An empty repository with the settings of another. `borrow` lends it that one's objects."""
    hashing = git(like, "rev-parse", "--show-object-format")[0]
    git(root, "init", "-q", "--template=", f"--object-format={hashing}")
    for key, value in _settings(like, "."):
        if not key.startswith(_OF_THE_FOLDER) and key != "core.logallrefupdates":
            is_near = key.endswith("url") and value.startswith(".") and borrow
            git(root, "config", "--add", key, os.path.realpath(like / value) if is_near else value)
    with suppress(FileNotFoundError):
        shutil.copyfile(_place(like, "shallow"), root / ".git/shallow")
    for line in git(like, "for-each-ref", "--format=%(refname) %(symref)", "refs/remotes"):
        if not line.endswith(" "):
            git(root, "symbolic-ref", *line.split(" "))
    if borrow:
        common = (like / git(like, "rev-parse", "--git-common-dir")[0]).resolve()
        (root / ".git/objects/info/alternates").write_bytes(os.fsencode(common / "objects"))
        git(root, "config", "lfs.storage", str(common / "lfs"))
        for name in ("hooks", "info"):  # The user's hooks and ignore rules bind the agent too.
            with suppress(FileNotFoundError, shutil.Error):
                shutil.copytree(common / name, root / ".git" / name, dirs_exist_ok=True)


def _settings(root: Path, pattern: str) -> list[tuple[str, str]]:
    found = git(root, "config", "-z", "--local", "--get-regexp", pattern, may_fail=True)
    return [
        (key, value if has else "true") for key, has, value in (s.partition("\n") for s in found)
    ]


def add_remotes(copy: Path, root: Path) -> None:
    """The remotes and upstreams that only the copy has."""
    known = {key for key, _ in _settings(root, _OF_REMOTES)}
    for key, value in _settings(copy, _OF_REMOTES):
        if key not in known:
            git(root, "config", "--add", key, value)


def merge(
    copy: Path,
    origin: RepositoryState,
    ours: RepositoryState,
    theirs: RepositoryState,
    edited: Collection[str],
) -> RepositoryState | None:
    """Both sides' changes since `origin`; None if they clash. `edited` is by the agent."""
    for one, rival in ((ours, theirs), (theirs, ours)):
        has_left = one.head not in (origin.head, rival.head)
        if has_left and (rival.head, rival.commit) != (origin.head, origin.commit):
            return None
    merged = RepositoryState(theirs.head if ours.head == origin.head else ours.head)
    for name in ours.refs.keys() | theirs.refs.keys():
        old, mine, other = origin.refs.get(name), ours.refs.get(name), theirs.refs.get(name)
        if mine == old:
            tip = other
        elif other in (old, mine):
            tip = mine
        elif name.startswith("refs/remotes/"):
            tip = mine if mine and other and _leads_to(copy, other, mine) else other
        else:
            is_branch = name.startswith("refs/heads/")
            tip = _join(copy, old, mine, other) if is_branch and old and mine and other else None
            if tip is None:
                return None
        if tip:
            merged.refs[name] = tip
    committed = _tree_changes(copy, origin.commit, ours.commit)
    for path in ours.staged.keys() | theirs.staged.keys():
        old, mine, other = origin.staged.get(path), ours.staged.get(path), theirs.staged.get(path)
        # What the user staged before the agent's edit would undo it at their next commit.
        is_newer = (mine != old or path in committed) and (other == old or path in edited)
        if entry := mine if is_newer else other:
            merged.staged[path] = entry
    own = [stash for stash in ours.stashes if stash not in origin.stashes + theirs.stashes]
    merged.stashes = theirs.stashes + own
    return merged


def _leads_to(copy: Path, older: str, newer: str) -> bool:
    return not git(copy, "rev-list", "-1", older, f"^{newer}", "--")


def _join(copy: Path, old: str, ours: str, theirs: str) -> str | None:
    """A commit that holds both lines. It is a merge, so the hashes that the agent named stay."""
    if not (_leads_to(copy, old, ours) and _leads_to(copy, old, theirs)):
        return None
    for older, newer in ((ours, theirs), (theirs, ours)):
        if _leads_to(copy, older, newer):
            return newer
    with _scratch_index() as env:
        try:
            git(copy, "read-tree", "-m", "-i", "--aggressive", old, theirs, ours, env=env)
            [tree] = git(copy, "write-tree", env=env)
        except GitError:
            return None
    name, _, email = git(copy, "log", "-1", "--format=%cn<%ce", ours, "--")[0].partition("<")
    who = ("-c", f"user.name={name}", "-c", f"user.email={email}")
    parents = ("-p", theirs, "-p", ours)
    return git(copy, *who, "commit-tree", *parents, "-m", "Merge an agent's work", tree)[0]


def is_checked_out_elsewhere(root: Path, before: RepositoryState, after: RepositoryState) -> bool:
    """Moving a branch under another worktree would leave that one's index stale."""
    moved = {name for name, _ in before.refs.items() ^ after.refs.items()} | {after.head}
    listed = git(root, "for-each-ref", "--format=%(refname) %(worktreepath)", "refs/heads")
    taken = {name for name, _, place in (line.partition(" ") for line in listed) if place}
    return bool(moved & taken - {before.head})


def send_objects(copy: Path, root: Path, before: RepositoryState, after: RepositoryState) -> None:
    wanted, known = _objects(after) - _objects(before), _objects(before)
    if wanted:
        with tempfile.TemporaryFile() as pack:
            revisions = [*wanted, *(f"^{name}" for name in known)]
            git(copy, "pack-objects", "-q", "--revs", "--stdout", given=revisions, stdout=pack)
            pack.seek(0)
            git(root, "index-pack", "--stdin", stdin=pack)


def _objects(position: RepositoryState) -> set[str]:
    blobs = [entry.split()[1] for entry in position.staged.values() if _is_file(entry)]
    stashes = [stash.split()[0] for stash in position.stashes]
    return {*position.refs.values(), *blobs, *stashes, *filter(None, [position.commit])}


def move(copy: Path, root: Path, before: RepositoryState, after: RepositoryState, why: str) -> None:
    """Take `root` from one position to the other. Raises GitError if a ref has moved meanwhile."""
    if before == after:
        return
    # The index goes first: a commit between the two steps must not revert the agent's.
    changes = _tree_changes(copy, _index_tree(copy, before), _index_tree(copy, after))
    _stage(root, {path: new for path, (_, new) in changes.items()})
    _move_refs(root, before, after, why)


def add_stashes(root: Path, before: RepositoryState, after: RepositoryState) -> None:
    for stash in after.stashes:
        if stash not in before.stashes:
            commit, _, message = stash.partition(" ")
            git(root, "update-ref", "--create-reflog", "-m", message, "refs/stash", commit)


def move_back(copy: Path, root: Path, before: RepositoryState, after: RepositoryState) -> None:
    """Undo all or a part of a move, except where someone has built on it."""
    now = read_position(root)
    back = RepositoryState(before.head if now.head == after.head else now.head, dict(now.refs))
    for name, _ in before.refs.items() ^ after.refs.items():
        if now.refs.get(name) == after.refs.get(name):
            back.refs.pop(name, None)
            back.refs |= {name: before.refs[name]} if name in before.refs else {}
    if now.commit not in (before.commit, after.commit):
        back.head = now.head
    back.staged = before.staged if back.commit == before.commit else {}
    ours = _tree_changes(copy, _index_tree(copy, before), _index_tree(copy, after))
    wanted = _tree_changes(copy, _index_tree(copy, now), _index_tree(copy, back))
    _move_refs(root, now, back, "reactor: undone")
    _stage(root, {p: new for p, (old, new) in wanted.items() if p in ours and old == ours[p][1]})


def _move_refs(root: Path, before: RepositoryState, after: RepositoryState, why: str) -> None:
    old, new = before.refs, after.refs
    gone = [f"delete {name} {old[name]}" for name in old.keys() - new.keys()]
    moved = [
        f"update {name} {tip} {old[name]}" if name in old else f"create {name} {tip}"
        for name, tip in new.items() - old.items()
    ]
    for lines in filter(None, (gone, moved)):  # Apart, since `a` may make way for `a/b`.
        _when_unlocked(root, "update-ref", "-m", why, "--stdin", given=lines)
    if after.head != before.head and after.head.startswith("refs/"):
        _when_unlocked(root, "symbolic-ref", "-m", why, "HEAD", after.head)
    elif after.head != before.head:
        _when_unlocked(root, "update-ref", "-m", why, "--no-deref", "HEAD", after.head)


def keep_staged(copy: Path, before: RepositoryState, after: RepositoryState, folder: Path) -> None:
    """Write out what was staged and no longer will be: the index may have been its only place."""
    if before.staged.items() - after.staged.items():
        changes = _tree_changes(copy, _index_tree(copy, before), _index_tree(copy, after))
        for path, entry in before.staged.items():
            if path in changes and _is_file(entry):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                with (folder / path).open("wb") as file:
                    git(copy, "cat-file", "blob", entry.split()[1], stdout=file)


def keep_commits(
    root: Path, before: RepositoryState, after: RepositoryState, name: str
) -> list[str]:
    """Give a ref to each commit that the move leaves without one. Returns those refs."""
    tips = before.refs | ({"refs/HEAD": before.commit} if before.head == before.commit else {})
    reached = [f"^{tip}" for tip in _objects(RepositoryState(after.head, after.refs))]
    kept = []
    for ref, tip in sorted(tips.items() - after.refs.items()):
        if not ref.startswith("refs/remotes/") and git(
            root, "rev-list", "-1", "--stdin", given=[tip, *reached]
        ):
            kept.append(f"{KEPT_REFS}{name}/{ref.removeprefix('refs/')}")
            git(root, "update-ref", kept[-1], tip)
    return kept


def bundle(copy: Path, origin: RepositoryState, file: Path) -> None:
    """Save the commits that only the copy has, if there are any."""
    ours = read_position(copy)
    old = [
        f"^{tip}" for tip in _objects(RepositoryState(origin.head, origin.refs, {}, origin.stashes))
    ]
    names = [*(name for name, _ in ours.refs.items() - origin.refs.items())]
    names += ["HEAD"] * bool(ours.commit) + ["refs/stash"] * bool(ours.stashes)
    if names and git(copy, "rev-list", "-1", "--stdin", given=[*names, *old]):
        file.parent.mkdir(parents=True, exist_ok=True)
        git(copy, "bundle", "create", "-q", str(file), "--stdin", given=[*names, *old])


def worktrees(copy: Path) -> list[tuple[Path, str]]:
    """The worktrees that were added to it, each with its branch or commit."""
    found: dict[Path, str] = {}
    for line in git(copy, "worktree", "list", "--porcelain"):
        word, _, value = line.partition(" ")
        if word == "worktree":
            place = Path(value)
        elif word in ("HEAD", "branch"):
            found[place] = value.removeprefix("refs/heads/")
    return [(place, at) for place, at in list(found.items())[1:] if (place / ".git").is_file()]


def add_worktree(root: Path, place: Path, at: str) -> None:
    """Make files that are already in `place` a worktree of `root`."""
    with tempfile.TemporaryDirectory() as folder:  # Git takes only an empty folder.
        draft = Path(folder, place.name)
        git(root, "worktree", "add", "-q", "--force", "--no-checkout", str(draft), at)
        shutil.copyfile(draft / ".git", place / ".git")
    git(place, "worktree", "repair")
    git(place, "read-tree", "HEAD")


def _is_file(entry: str) -> bool:
    return entry.startswith(("100", "120"))


def _stage(root: Path, entries: Mapping[str, str], env: Mapping[str, str] = {}) -> None:
    if entries:
        lines = sorted(f"{entry}\t{path}" for path, entry in entries.items())  # Removals first.
        _when_unlocked(root, "update-index", "-z", "--index-info", given=lines, env=env)


def refresh_index(root: Path) -> None:
    """Otherwise `git diff-index`, and scripts that use it, see every file as edited."""
    with suppress(GitError):
        git(root, "update-index", "-q", "--refresh", may_fail=True)


def _when_unlocked(
    root: Path, *arguments: str, given: Collection[str] = (), env: Mapping[str, str] = {}
) -> None:
    """An editor's `git status` holds the index for a moment."""
    end = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            git(root, *arguments, given=given, end="\0" if "-z" in arguments else "\n", env=env)
            return
        except GitError as error:
            if "File exists" not in str(error) or time.monotonic() > end:
                raise
            time.sleep(0.05)


@contextmanager
def _scratch_index() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        yield {"GIT_INDEX_FILE": str(Path(folder, "index"))}


def _empty_tree(root: Path) -> str:
    return git(root, "hash-object", "-t", "tree", "--stdin")[0]


def _index_tree(copy: Path, position: RepositoryState) -> str | None:
    if not position.staged:
        return position.commit
    with _scratch_index() as env:
        git(copy, "read-tree", position.commit or "--empty", env=env)
        _stage(copy, position.staged, env)
        return git(copy, "write-tree", env=env)[0]


def _tree_changes(copy: Path, old: str | None, new: str | None) -> dict[str, tuple[str, str]]:
    if old == new:
        return {}
    return _diff(copy, "diff-tree", "-r", old or _empty_tree(copy), new or _empty_tree(copy))


def _diff(root: Path, command: str, *arguments: str) -> dict[str, tuple[str, str]]:
    """For each path, its mode and object before and after."""
    fields = git(root, command, "-z", "--no-renames", "--ignore-submodules=none", *arguments, "--")
    changes = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = header[1:].split()
        changes[path] = (f"{old_mode} {old}", f"{new_mode} {new}")
    return changes
