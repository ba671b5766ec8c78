"""Names of files: confined to the workspace, matched against globs, safe to log."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from signalstream.entries import Verdict
from signalstream.errors import ReactorError

INTERACTION_LOCK = ".interaction-lock"

_TRACE_ENDINGS = (".log", ".pyc", ".swp", ".tmp", ".pid", "~", "nohup.out", ".DS_Store")
_TRACE_STARTS = (".aider", ".coverage")
_UNNAMEABLE = re.compile("[\0\ud800-\udfff]")
_WILDCARD = re.compile(r"[*?\[]")


class Unverifiable(ReactorError):
    """Something that the contract needs cannot be read or run, so no work could be judged."""

    def __init__(self, detail: str, rule: str = "unreadable") -> None:
        super().__init__(detail)
        self.detail = detail
        self.rule = rule

    @property
    def verdict(self) -> Verdict:
        return Verdict("unverifiable", rule=self.rule, detail=self.detail[:4000])

    @classmethod
    def from_os_error(cls, error: OSError) -> "Unverifiable":
        place = repr(str(error.filename)) if error.filename else "the workspace"
        return cls(
            f"The validator cannot use {place}: {error.strerror or error}. "
            "Make it accessible to the user who runs the agent, then requeue the work."
        )


def printable(path: str) -> str:
    """`path`, with bytes that are not UTF-8 escaped, because JSON cannot carry them."""
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def relative_name(root: Path, given: str) -> str:
    """The one spelling of a contract's path or glob: relative, with no `.` or `..` in it."""
    name = posixpath.normpath(given.replace(os.sep, "/"))
    if not given or _UNNAMEABLE.search(given):
        raise Unverifiable(f"The contract names {given!r}, which is no path.", "bad_path")
    if Path(name).is_absolute():
        whole = Path(name)
        # The workspace may be spelled through a link, as /tmp is on macOS.
        for ancestor in (*reversed(whole.parents), whole):
            if os.path.realpath(ancestor) == str(root):
                return whole.relative_to(ancestor).as_posix()
    elif name != ".." and not name.startswith("../"):
        return name
    raise outside(given)


def outside(name: str) -> Unverifiable:
    return Unverifiable(
        f"{name} leads outside the workspace. Name a path inside it, or give the agent a "
        "workspace that holds this one.",
        "outside_workspace",
    )


def resolve(root: Path, name: str) -> str | None:
    """Where `name` leads once links are followed, or None if that is outside the workspace."""
    real = Path(os.path.realpath(root / name))
    return printable(real.relative_to(root).as_posix()) if real.is_relative_to(root) else None


def is_trace(path: str) -> bool:
    """What running a program leaves behind, whether or not it does any work."""
    name = path.rpartition("/")[2]
    return name.endswith(_TRACE_ENDINGS) or name.startswith(_TRACE_STARTS)


def is_under(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(folder + "/")


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether the path is one of `places`, or lies in one."""
    while path and path not in places:
        path = path.rpartition("/")[0]
    return bool(path)


class Glob:
    """`*` stays within one name, `**` spans folders, and a folder covers all that is in it."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.parts = [] if pattern == "." else pattern.split("/")
        self._tests = [None if part == "**" else _name_test(part) for part in self.parts]
        self._folders: dict[str, frozenset[int]] = {"": self._skip_stars({0})}

    @property
    def fixed_start(self) -> str:
        """The leading names that hold no wildcard."""
        wild = (i for i, part in enumerate(self.parts) if _WILDCARD.search(part))
        return "/".join(self.parts[: next(wild, len(self.parts))])

    def matches(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return len(self.parts) in self._step(self._positions(folder), name)

    def may_match_under(self, folder: str) -> bool:
        return bool(self._positions(folder))

    def _positions(self, folder: str) -> frozenset[int]:
        """How many of the parts can have been used up on the way to `folder`."""
        if folder not in self._folders:
            positions = self._folders[""]
            for name in folder.split("/"):
                positions = self._step(positions, name)
            self._folders[folder] = positions
        return self._folders[folder]

    def _step(self, positions: frozenset[int], name: str) -> frozenset[int]:
        if len(self.parts) in positions:
            return positions
        reached = set()
        for position in positions:
            test = self._tests[position]
            if test is None:
                reached.add(position)
            elif test.match(name):
                reached.add(position + 1)
        return self._skip_stars(reached)

    def _skip_stars(self, positions: set[int]) -> frozenset[int]:
        for position, test in enumerate(self._tests):
            if test is None and position in positions:
                positions.add(position + 1)
        return frozenset(positions)


def _name_test(part: str) -> re.Pattern[str]:
    # A name also matches itself, so that `app/[id]/page.tsx` protects that very file.
    return re.compile(f"{fnmatch.translate(part)}|{re.escape(part)}\\Z")


def anchored_glob(root: Path, given: str) -> str:
    """A glob from the workspace's top. One like `*.lock` applies at any depth, as in git."""
    pattern = relative_name(root, given)
    return f"**/{pattern}" if "/" not in given and _WILDCARD.search(given) else pattern
