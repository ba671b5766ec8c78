"""Work that git does not hold: noted and saved before an attempt, and looked for afterwards."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from omega.terms import RequestTerms
from omega.workspace.checksums import Checksum
from omega.workspace.comparison import is_secret_file
from omega.workspace.git import GitError, git
from omega.workspace.languages import UNKNOWN, language_of
from omega.workspace.paths import is_trace, is_under, is_within, printable
from omega.workspace.saved import keep_copy, save
from omega.workspace.scan import SKIPPED
from omega.workspace.store import Store, WorkspaceState

_REPORT = re.compile(r"(?i)cover|junit|report|result").search
_BUILT = re.compile(r"(?:^|/)(?:build|dist|out|target|htmlcov)/").search
_REMADE_FOLDER = re.compile(
    r"(?i)(?:^|/)[._]*(?:bin|obj|te?mp|logs?|site|public|static|vendor|deps|pods|env|gen|debug"
    r"|release|[^/]*(?:build|cache|cover|generated|egg-info|reports?|test-results|modules)[^/]*"
    r"|nuxt|output|turbo|svelte-kit|astro|angular|dart_tool|expo|vercel|wrangler|nyc_output)/"
).search
_DATA = re.compile(r"(?i)(?:^|/)(?!test)[^/]*\.(?:db|sqlite3?|duckdb|csv|ipynb|xlsx|docx)$").search
_HASHED_AT_ONCE = 500
_COMPARED_FILES = _COMPARED_LINES = 200
WIPED = "wiped, and then edited"
"""By a git command on the record. To ask for an edit of the file is not to ask for that."""

Status = list[tuple[str, str]]
"""Paths, each after the letter that `git status` gives it."""


@dataclass(frozen=True, slots=True)
class Discarded:
    path: str
    """Or the name of a branch or a stash."""
    change: str
    saved: str | None
    """Where the user's content still is."""

    def is_allowed_by(self, terms: RequestTerms) -> bool:
        return "discards" in terms.permits if self.change == WIPED else terms.may_discard(self.path)


def looks_made(path: str) -> bool:
    language = language_of(path)
    return bool(language is UNKNOWN or (not language.is_code and _REPORT(path)) or _BUILT(path))


def _is_own_work(ignored: str) -> bool:
    """Whether an ignored file or folder is more than what a tool can make again."""
    if _BUILT(ignored) or not SKIPPED.isdisjoint(ignored.split("/")):
        return False
    if ignored.endswith("/"):
        return not _REMADE_FOLDER(f"{Path(ignored).name}/")
    return is_secret_file(ignored) or bool(_DATA(ignored)) or not looks_made(ignored)


def _unfiltered(root: Path, *arguments: str) -> list[str]:
    """Comparing files would run the filters that the repository names."""
    named = git(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", may_fail=True)
    return git(root, *arguments, settings=[f"{name}=" for name in named])


def repositories(files: Mapping[str, object]) -> list[str]:
    """The workspace itself, as ".", and then its submodules that are checked out."""
    # A submodule's `.git` is a file, so the scan has seen it.
    inner = sorted(path.removesuffix("/.git") for path in files if path.endswith("/.git"))
    return [".", *inner]


def note_uncommitted(store: Store, memory: WorkspaceState, own: Callable[[], Status]) -> list[str]:
    """Saves the files with such work, and lists them. A folder stands for its files.

    `own` waits for the status of the workspace's own repository.
    """
    index = memory.index or {}
    edited: set[str] = set()
    ignored: set[str] = set()
    for place in repositories(index):
        root, prefix = store.root / place, "" if place == "." else f"{place}/"
        for tag, path in _hidden(root) + (read_status(root) if prefix else own()):
            if tag != "!":
                edited.add(prefix + path.rstrip("/"))
            elif _is_own_work(path):
                ignored.add(prefix + path.rstrip("/"))
    for places in filter(None, (edited, ignored)):
        save(store, memory, (p for p in index if is_within(p, places) and not is_trace(p)))
    return sorted(edited) + sorted(ignored)


def read_status(root: Path) -> Status:
    options = ("-z", "--no-renames", "--untracked-files=normal", "--ignored=matching")
    with suppress(GitError):
        is_top = (root / ".git/HEAD").exists()
        prefix = "" if is_top else "".join(git(root, "rev-parse", "--show-prefix"))
        lines = _unfiltered(root, "status", "--porcelain", "--ignore-submodules", *options, ".")
        return [(s[0], printable(path)) for s in lines if (path := s[3:].removeprefix(prefix))]
    return []


def _hidden(root: Path) -> Status:
    """The status leaves out the edits of files marked `skip-worktree` or `assume-unchanged`."""
    with suppress(GitError):
        marked = (line[2:] for line in git(root, "ls-files", "-v", "-z") if line[0] in "Ssh")
        return [("M", printable(path)) for path in marked if (root / path).exists()]
    return []


def find_discarded(
    store: Store,
    heads: Mapping[str, str],
    edits: Mapping[str, tuple[Checksum, Checksum | None]],
    why_lost: Callable[[str, bytes | None], str | None],
) -> list[Discarded]:
    """Of an attempt's edits to uncommitted files, those that delete one, undo it or lose its lines.

    `heads` has the commit that each of the `repositories` was at. `why_lost` is given the path of
    a file with new content, and its committed text if it has one.
    """
    changes = {path: "deleted" for path, (_, after) in edits.items() if after is None}
    rest = edits.keys() - changes.keys()
    for place in sorted(heads, reverse=True):  # A submodule before what holds it.
        rest -= (paths := {path for path in rest if is_under(path, place)})
        with suppress(GitError):
            blobs = _committed(store.root, place, heads[place], paths) if paths else {}
            undone = _as_committed(store.root, place, blobs)
            changes |= dict.fromkeys(undone, "reverted")
            for path in sorted(paths - undone)[:_COMPARED_FILES]:
                text = _text_of(store.root / place, blobs[path]) if path in blobs else None
                changes |= {path: why} if (why := why_lost(path, text)) else {}
    found = []
    for path, change in sorted(changes.items()):
        copy = keep_copy(store, edits[path][0].content)
        found.append(Discarded(path, change, printable(str(copy)) if copy else None))
    return found


def is_lost(committed: set[str], before: set[str], after: set[str], *, is_wiped: bool) -> bool:
    """Whether a file's uncommitted lines are gone, as after `git checkout .` and a new edit.

    Unless a command is known to have wiped it, a line that was only reworded is not lost.
    """
    added, removed = before - committed, committed - before
    if is_wiped:
        return len(added & after) * 2 < len(added) if added else bool(removed) and removed <= after
    if not added or added & after or not removed <= after:
        return False
    new = sorted(after - before - committed)[:_COMPARED_LINES]
    return not any(get_close_matches(line, new, 1) for line in sorted(added)[:_COMPARED_LINES])


def lines_of(text: bytes | None) -> set[str]:
    lines = (text or b"").decode(errors="replace").splitlines()
    return {line.strip()[:200] for line in lines} - {""}


def _text_of(root: Path, blob: str) -> bytes:
    return os.fsencode("\n".join(git(root, "cat-file", "blob", blob)))


def _committed(root: Path, place: str, head: str, paths: set[str]) -> dict[str, str]:
    prefix = "" if place == "." else f"{place}/"
    held = git(root / place, "ls-tree", "-r", "-z", head)
    blobs = {prefix + printable(line.partition("\t")[2]): line.split()[2] for line in held}
    return {path: blobs[path] for path in paths if path in blobs and (root / path).is_file()}


def _as_committed(root: Path, place: str, blobs: Mapping[str, str]) -> set[str]:
    paths, now = list(blobs), list[str]()
    for at in range(0, len(paths), _HASHED_AT_ONCE):
        some = (str(root / path) for path in paths[at : at + _HASHED_AT_ONCE])
        now += _unfiltered(root / place, "hash-object", "--", *some)
    return {path for path, blob in zip(paths, now, strict=True) if blobs[path] == blob}
