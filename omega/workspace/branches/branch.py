"""What this machine knows of one obligation's branch, and the diff of each of its attempts."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from omega.checks import Check
from omega.workspace.branches.project import Project, projects_folder, write
from omega.workspace.branches.trees import Changes, as_user
from omega.workspace.git import GitError
from signalstream.entries import Verdict
from signalstream.errors import NotFound

Stage = Literal["open", "held", "waiting", "landing", "landed"]
"""Not accepted; past the gates, and held for a review; accepted, with something in its way; being
written to the workspace; and there."""


class Branch(msgspec.Struct, kw_only=True):
    obligation: str
    home: str
    """Of the reactor that knows the obligation."""
    workspace: str
    name: str
    lands_on: str | None = None
    """A branch's name, or None for the workspace."""
    subject: str = ""
    stage: Stage = "open"
    why: str = ""
    """What it waits for, as a clause."""
    head: str = ""
    """The commit that it sits on."""
    head_ref: str = ""
    base: str = ""
    """The tree that it started from, with the user's uncommitted files."""
    result: str = ""
    """That tree, after the work."""
    own_tip: str = ""
    """The last of the agent's own commits, or `head`."""
    commit: str | None = None
    """The latest attempt's."""
    size: dict[str, int] = {}
    """Of its diff: `files`, and lines `added` and `removed`."""
    worktree: str | None = None
    """Where an attempt runs whose edits have not been kept yet."""
    targets: list[str] = []
    """What the contract or the request says is to be written."""
    named: list[str] = []
    """Those of them that are ignored."""
    hidden: list[str] = []
    outputs: list[str] = []
    """What the checks write, which is not the agent's work."""
    direct: Changes = {}
    """What the agent wrote to the workspace itself."""
    after: list[str] = []
    """The obligations whose results it started from, before they had landed."""
    checks: dict[str, Check] = {}
    """Those that passed, and must pass on what lands."""
    setup: list[str] | None = None
    contract: str | None = None
    after_review: str | None = None
    """The work's latest review when it was held. If there is a newer one, the log has heard."""
    reply: str = ""
    verdict: Verdict | None = None
    """Kept with `contract` and `reply`, so that accepted work is not done again after a crash."""

    @property
    def has_changes(self) -> bool:
        return self.base != self.result or self.own_tip != self.head


def file_of(project: Project, obligation: str) -> Path:
    return project.folder / "work" / obligation


def save(project: Project, branch: Branch) -> None:
    # The standard encoder, as only that can write a file name that is not UTF-8.
    write(file_of(project, branch.obligation), json.dumps(msgspec.to_builtins(branch)).encode())


def load(file: Path) -> Branch | None:
    try:
        return msgspec.convert(json.loads(file.read_bytes()), Branch)
    except (FileNotFoundError, ValueError, msgspec.ValidationError):
        return None


def branches_in(folder: Path) -> Iterator[Branch]:
    """Those of the project with this folder."""
    return filter(None, map(load, sorted(folder.glob("work/[!.]*"))))


def find_branch(home: Path, obligation: str) -> Branch | None:
    """None if the work never had one here, or if that has been removed."""
    found = map(load, projects_folder().glob(f"*/work/{obligation}"))
    return next((b for b in found if b and b.home == os.path.realpath(home)), None)


def patch_of(project: Project, commit: str) -> Path:
    return project.folder / "diffs" / f"{commit}.patch"


class Kept(msgspec.Struct, omit_defaults=True):
    """A receipt's `branch`."""

    repository: str
    name: str
    stage: str
    base: str = ""
    commit: str | None = None
    lands_on: str | None = None
    why: str = ""
    size: dict[str, int] = {}

    @classmethod
    def of(cls, branch: Branch, repository: str) -> Self:
        where = repository, branch.name, branch.stage, branch.head, branch.commit
        return cls(*where, branch.lands_on, branch.why, branch.size)

    def patch(self, most: int = -1) -> bytes:
        """All that the work had changed by then, even if its branch is gone.

        Raises NotFound if the attempt ran on another machine, or if it has been pruned.
        """
        commit, base = self.commit, self.base
        if not commit:
            return b""
        if commit.isalnum() and base.isalnum():  # Anyone who can write to the log can name them.
            for file in projects_folder().glob(f"*/diffs/{commit}.patch"):
                with file.open("rb") as saved:
                    return saved.read(most)
            with suppress(GitError), tempfile.TemporaryFile() as patch:
                words = ("diff-tree", "-p", "--binary", "-M", base, commit)
                as_user(Path(self.repository), *words, stdout=patch)
                patch.seek(0)
                return patch.read(most)
        raise NotFound(
            f"The commit {commit[:12]} is not in {self.repository}. It has been pruned, or the "
            "attempt ran on another machine: ask there."
        )


def kept_in(receipt: Mapping[str, Any] | None) -> Kept | None:
    """Any client can log a receipt, so no shape is taken for granted."""
    try:
        return msgspec.convert((receipt or {}).get("branch"), Kept)
    except msgspec.ValidationError:
        return None
