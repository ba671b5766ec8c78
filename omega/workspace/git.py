"""Runs git, with no remote and no hook."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

_SECONDS = 120
# A repository's own configuration can name programs, and the agent can write to it.
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}

AS_REACTOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Signal Reactor"), ("EMAIL", "reactor@localhost"))
}


class GitError(OSError):
    """Git is missing, or refused."""


class _Process(subprocess.Popen[bytes]):
    def wait(self, timeout: float | None = None) -> int:
        """Git has closed its output, and so is ending. A limit would have Python sleep and poll."""
        return super().wait()


def git(
    root: Path,
    *arguments: str,
    given: Iterable[str] = (),
    end: str = "\n",
    env: Mapping[str, str] = {},
    may_fail: bool = False,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    outlives: bool = False,
    settings: Iterable[str] = (),
) -> list[str]:
    """Its output's lines, or with `-z` its fields.

    Each of `given` is sent with `end` after it. `may_fail` takes exit code 1 as an answer.
    One that `outlives` is spared a kill of our process group, and so leaves no lock file behind.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    sent = os.fsencode("".join(line + end for line in given))
    try:
        with _Process(
            ["git", "--no-pager", "--no-replace-objects", *options, *arguments],
            cwd=root,
            env={**inherited, **_ENVIRONMENT, "LC_ALL": "C", **env},
            stdin=stdin or subprocess.PIPE,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=outlives,
        ) as process:
            try:
                output, errors = process.communicate(sent, _SECONDS)
            finally:
                process.kill()
    except (OSError, subprocess.SubprocessError) as error:
        raise GitError(0, f"git cannot be run ({error})", str(root)) from error
    if process.returncode not in (0, int(may_fail)):
        said = errors.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(0, f"git says {said!r}", str(root))
    return list(filter(None, os.fsdecode(output or b"").split("\0" if "-z" in arguments else "\n")))


def is_in_repository(root: Path) -> bool:
    return any(os.path.lexists(folder / ".git") for folder in (root, *root.parents))
