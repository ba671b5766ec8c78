"""A throwaway checkout, in which a branch's commits are replayed. The repository is only read."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from omega.workspace.git import GitError, git
from omega.workspace.paths import printable
from omega.workspace.scan import TOOL_CACHES
from signalstream.errors import BadInput

INSTALLED = frozenset({"node_modules", ".venv", "venv", ".tox", ".nox"})
_NOT_COPIED = TOOL_CACHES | {".cache", "target", ".gradle", ".next", ".terraform", ".tox", ".nox"}
_SUBMODULE = "160000"


@dataclass(frozen=True)
class PullRequest:
    """The commits of a checkout's HEAD that a base does not have."""

    top: Path
    base: str
    """The commit that the base is at now."""
    start: str
    """The merge base."""
    head: str

    @classmethod
    def against(cls, workspace: Path, ref: str) -> "PullRequest":
        try:
            top = Path(os.path.realpath("\n".join(git(workspace, "rev-parse", "--show-toplevel"))))
        except GitError as error:
            raise BadInput(
                f"--base needs a git repository, and in {workspace} {error.strerror}. "
                "Run it in the branch's checkout, or name that with --workspace."
            ) from None
        base, head = _commit(top, ref), _commit(top, "HEAD")
        start = git(top, "merge-base", base, head, may_fail=True)
        if not start:
            raise BadInput(
                f"HEAD and {ref!r} share no commit here. If the clone is shallow, fetch all of its "
                "history (`fetch-depth: 0` in GitHub Actions)."
            )
        if start[0] == head:
            raise BadInput(f"HEAD has no commit that {ref!r} lacks. Check out the branch to judge.")
        return cls(top, base, start[0], head)

    def changed(self) -> list[str]:
        options = ("-r", "-z", "--name-only", "--no-renames")
        return [*map(printable, git(self.top, "diff-tree", *options, self.start, self.head))]

    def has_uncommitted_edits(self) -> bool:
        return bool(git(self.top, "diff-index", "--name-only", "--ignore-submodules", self.head))

    def holds(self, commit: str, path: str) -> bool:
        return bool(git(self.top, "--literal-pathspecs", "ls-tree", "-z", commit, "--", path))

    def write_from_base(self, path: str, file: Path) -> bool:
        """False if the base has no such file."""
        if not self.holds(self.base, path):
            return False
        with file.open("wb") as stream:
            git(self.top, "cat-file", "blob", f"{self.base}:{path}", stdout=stream)
        return True

    def check_out_start(self, copy: Path, *, with_ignored: bool) -> None:
        _check_out(self.top, copy, self.start)
        options = ("--others", "--ignored", "--exclude-standard", "--directory", "-z")
        for name in git(self.top, "ls-files", *options) if with_ignored else ():
            source, target = self.top / name, copy / name
            is_inside = Path(os.path.realpath(target.parent)).is_relative_to(copy)
            is_wanted = _NOT_COPIED.isdisjoint(name.split("/")) and not copy.is_relative_to(source)
            if is_inside and is_wanted and not os.path.lexists(target):
                # Copied and not linked, because a check may write there.
                with suppress(OSError):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    if source.is_dir() and not source.is_symlink():
                        shutil.copytree(source, target, symlinks=True)
                    else:
                        shutil.copy2(source, target, follow_symlinks=False)

    def check_out_head(self, copy: Path) -> None:
        _check_out(self.top, copy, self.head)
        if git(self.top, "for-each-ref", "--count=1", "--contains", self.head, "refs/remotes"):
            git(copy, "update-ref", "-m", "pushed", "refs/remotes/origin/branch", self.head)


def _commit(top: Path, ref: str) -> str:
    wanted = ("--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if not (found := git(top, "rev-parse", *wanted, may_fail=True)):
        raise BadInput(
            f"{top} has no commit {ref!r}. Fetch it first, or name a remote's, like origin/main."
        )
    return found[0]


def _check_out(source: Path, copy: Path, commit: str) -> None:
    """With the submodules that the source has checked out."""
    if not (copy / ".git").exists():
        copy.mkdir(parents=True, exist_ok=True)
        hashing = "".join(git(source, "rev-parse", "--show-object-format"))
        git(copy, "init", "--quiet", "--template=", f"--object-format={hashing}")
        shared = source / "\n".join(git(source, "rev-parse", "--git-common-dir"))
        (copy / ".git/objects/info/alternates").write_bytes(os.fsencode(shared / "objects"))
        if (shared / "shallow").exists():
            shutil.copyfile(shared / "shallow", copy / ".git/shallow")
    git(copy, "checkout", "--quiet", "--force", "-B", "branch", commit)
    for line in git(copy, "ls-tree", "-r", "-z", commit) if (copy / ".gitmodules").exists() else ():
        entry, _, path = line.partition("\t")
        if entry.startswith(_SUBMODULE) and (source / path / ".git").exists():
            with suppress(GitError):  # A check that needs it fails, and says why.
                _check_out(source / path, copy / path, entry.split()[2])
