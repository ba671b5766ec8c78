"""A project's own commands. Its file only proposes them: what runs is what the user approved."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from omega.checks import Check
from signalstream.errors import BadInput
from signalstream.private_file import write_private

PROJECT_FILE = ".reactor.toml"
_APPROVALS = "approved.json"


class ProjectCommands(msgspec.Struct, omit_defaults=True):
    checks: dict[str, Check] = {}
    setup: list[str] | None = None


def project_root(folder: Path) -> Path:
    """The nearest folder with a project's file or a repository, below the user's home."""
    for place in (folder, *folder.parents):
        if Path.home().is_relative_to(place):
            break
        if (place / PROJECT_FILE).exists() or (place / ".git").exists():
            return place
    return folder


def approved(home: Path, project: Path) -> ProjectCommands | None:
    """A git worktree has those of its repository, unless it has its own."""
    approvals = _read(home)
    found = approvals.get(_key(project))
    with suppress(OSError):
        if found is None and (project / ".git").is_file():
            link = os.fsdecode((project / ".git").read_bytes()).removeprefix("gitdir:").strip()
            main, is_worktree, _ = link.partition("/.git/worktrees/")
            return approvals.get(_key(project / main)) if is_worktree else None
    return found


def approve(home: Path, project: Path, commands: ProjectCommands | None) -> None:
    """None takes the approval back."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(home / f"{_APPROVALS}.lock"):
        approvals = _read(home) | {_key(project): commands}
        kept = {key: each for key, each in approvals.items() if each is not None}
        write_private(home / _APPROVALS, msgspec.json.format(msgspec.json.encode(kept)))


def _key(project: Path) -> str:
    return os.fsencode(os.path.realpath(project)).decode(errors="backslashreplace")


def _read(home: Path) -> dict[str, ProjectCommands]:
    try:
        return msgspec.json.decode(
            (home / _APPROVALS).read_bytes(), type=dict[str, ProjectCommands]
        )
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(
            f"{home / _APPROVALS} is damaged ({error}). Delete it, and run `reactor approve` in "
            "each project."
        ) from None
