"""A reviewer's checkout: a repository of its own, from which no way leads back to the work."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from omega.workspace.comparison import is_secret_file
from omega.workspace.git import AS_REACTOR, git, is_in_repository
from signalstream.entries import Diff

_MAX_COPIED_BYTES = 1 << 30
_ENVIRONMENT = {"GIT_LFS_SKIP_SMUDGE": "1"} | AS_REACTOR


def check_out(folder: Path, diff: Diff | None) -> bool:
    """Fills the empty folder. False if the work has no files, or this machine cannot read them."""
    hashing = "sha256" if diff and len(diff.commit or "") == 64 else "sha1"
    try:
        # Even with no files, as a host may refuse to start outside a repository.
        git(folder, "init", "-q", "--template=", f"--object-format={hashing}")
        if diff is None or diff.repository is None:
            return False
        if diff.commit and diff.base:
            _from_git(folder, Path(diff.repository), diff.base, diff.commit)
        else:
            _from_files(folder, Path(diff.repository))
    except OSError:
        return False
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for file in (Path(place, name) for name in names):
            if not file.is_symlink():
                file.chmod(file.stat().st_mode & 0o555)
    return True


def _from_git(folder: Path, repository: Path, base: str, result: str) -> None:
    """As two commits, so that the last one is the whole diff."""
    (objects,) = git(repository, "rev-parse", "--git-path", "objects")
    (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(repository / objects))
    parents: list[str] = []
    for name, subject in ((base, "Before the work"), (result, "The work under review")):
        (tree,) = git(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
        words = ("commit-tree", "--no-gpg-sign", *parents, "-m", subject, tree)
        parents = ["-p", *git(folder, *words, env=_ENVIRONMENT)]
    git(folder, "checkout", "-q", "--detach", parents[1], env=_ENVIRONMENT)


def _from_files(folder: Path, workspace: Path) -> None:
    lent = {"GIT_DIR": str(folder / ".git"), "GIT_WORK_TREE": str(workspace)}
    words = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = git(workspace, *words, env={} if is_in_repository(workspace) else lent)
    files = [n for n in names if (workspace / n).is_file() and not is_secret_file(n)]
    if sum((workspace / name).lstat().st_size for name in files) > _MAX_COPIED_BYTES:
        raise OSError("the workspace is too large to copy")
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError, FileExistsError):
            shutil.copy(workspace / name, folder / name, follow_symlinks=False)
