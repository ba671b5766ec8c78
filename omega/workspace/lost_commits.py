"""Work that only a branch or a stash holds: noted before an attempt, and looked for afterwards."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from omega.workspace.checksums import read_text
from omega.workspace.git import GitError, git
from omega.workspace.paths import printable
from omega.workspace.repository import Tips, added_lines
from omega.workspace.uncommitted import Discarded

_MAX_REFS = 150
_MAX_INNER_REFS = 8
_MAX_COMMITS = 500
_STASH = "a stash"
# A stash is a merge, whose lines are its own.
_OF_A_STASH = ("--root", "--diff-merges=first-parent")


class Refs(msgspec.Struct, omit_defaults=True):
    """Of one repository."""

    head: str
    names: dict[str, str] = {}
    """What holds each of these commits."""


def read_refs(root: Path, now: Tips | None, *, is_inner: bool) -> Refs | None:
    """None before the first commit, or if git cannot tell."""
    if now is None or now.head is None:
        return None
    with suppress(GitError):
        names = dict.fromkeys(_stashes(root) if now.stash else (), _STASH)
        names |= {
            branch.commit: f"the branch {printable(branch.name.removeprefix('refs/heads/'))[:60]}"
            for branch in now.branches
            if not branch.is_remote
        }
        most = _MAX_INNER_REFS if is_inner else _MAX_REFS
        return Refs(now.head, dict(islice(names.items(), most)))
    return None


def _stashes(root: Path) -> list[str]:
    limit = f"--max-count={_MAX_REFS}"
    return git(root, "rev-list", "--walk-reflogs", "--ignore-missing", limit, "refs/stash")


def find_lost(workspace: Path, place: str, before: Refs, now: Tips | None) -> Iterator[Discarded]:
    """What no ref holds any more, and whose lines are neither in a file nor in a new commit.

    `now` is of the workspace's own repository.
    """
    root, names = workspace / place, dict(before.names)
    if place == ".":
        names.pop(before.head, None)  # What becomes of it shows in the files, as a flaw.
        if now and names.keys() <= {now.stash, *(branch.commit for branch in now.branches)}:
            return
    else:
        names.setdefault(before.head, "the commits")
    if not names:
        return
    with suppress(GitError):
        stashes = _stashes(root)
        held = [*stashes, *git(root, "rev-parse", "--all", "HEAD")]
        tips = sorted(names.keys() - set(held))
        if not (tips and (dropped := set(_only(root, tips, held)))):
            return
        remade = added_lines(root, _only(root, held, [before.head, *names]), *_OF_A_STASH)
        for tip in filter(dropped.__contains__, tips):
            options = _OF_A_STASH if names[tip] == _STASH else ("--root",)
            added = added_lines(root, _only(root, [tip], held), *options)
            if added and all(
                lines.isdisjoint(remade.get(path, ())) and lines.isdisjoint(_lines(root / path))
                for path, lines in added.items()
            ):
                name = names[tip] if place == "." else f"{names[tip]} of {place}"
                yield Discarded(name, "dropped", f"the commit {tip}")


def _only(root: Path, tips: Iterable[str], others: Iterable[str]) -> list[str]:
    given = [*tips, *(f"^{commit}" for commit in others)]
    options = ("--ignore-missing", f"--max-count={_MAX_COMMITS}", "--stdin")
    return git(root, "rev-list", *options, given=given)


def _lines(file: Path) -> set[bytes]:
    return set(map(bytes.strip, (read_text(file) or b"").split(b"\n")))
