"""A folder's files as a git tree. Git does the scan, with an index that is not the user's."""

import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from omega.workspace.branches.project import Obstacle, Project, write
from omega.workspace.branches.trees import LINK, SUBMODULE, Entry, Trees
from omega.workspace.git import GitError
from omega.workspace.paths import INTERACTION_LOCK, is_within
from omega.workspace.scan import SKIPPED
from omega.workspace.store import Store

MAX_UNTRACKED_FILES = 200_000
MAX_UNTRACKED_BYTES = 2 * 1024**3
_TRIES = 3
_SHARED_SECONDS = 2
_RULES = (".gitignore", ".gitattributes")
_FEW = 100
"""Git tries each path that it is given on each file."""
_GIVEN = ("--pathspec-from-file=-", "--pathspec-file-nul")
# Unless they are tracked, these count as ignored in every project.
_LEFTOVERS = (
    *sorted(SKIPPED),
    *("*.log", "*.pyc", "*.swp", "*.tmp", "*.pid", "*~", "nohup.out", ".DS_Store", ".aider*"),
    *(".coverage", ".coverage.*", "*.*-wal", "*.*-shm", "*.*-journal", INTERACTION_LOCK),
)


class Scanner:
    """Scans one folder. Files in a submodule or a nested repository are files like any other."""

    def __init__(
        self, trees: Trees, files: Path, index: Path, excludes: Path, *settings: str
    ) -> None:
        self._trees, self.files, self.index, self.excludes = trees, files, index, excludes
        self._settings = (f"core.excludesFile={excludes}", *settings)
        self._held = index.with_suffix(".tree")
        self.seen_ignored: list[str] | None = None
        """What the last scan saw of them, if that was all."""

    def run(self, *arguments: str, **options: Any) -> list[str]:
        options |= {"settings": self._settings, "end": "\0"}
        return self._trees.run(*arguments, files=self.files, index=self.index, **options)

    def tree(self, known: str, named: Collection[str] = (), but: Collection[str] = ()) -> str:
        """`known` is the tree that the index last held. `named` count even if they are ignored."""
        self.seen_ignored, ignored = None, None
        if found := self._add_few(known, but):
            ignored, is_same = found
            if is_same and not named:
                self.seen_ignored = ignored
                return self.holds(known)
        return self._written(known, ignored, named, but)

    def tree_after(self, known: str, paths: Collection[str]) -> str | None:
        """Looks only at these paths. None if that may not be enough."""
        if len(paths) > _FEW or any(Path(path).name in _RULES for path in paths):
            return None
        found = self._add_few(known, only=paths) if paths else ([], True)
        if not found or found[0]:
            return None
        return self.holds(known) if found[1] else self._written(known, [])

    def holds(self, tree: str) -> str:
        """Notes what the index holds. Any later write to it voids the note."""
        write(self._held, self._note_of(tree))
        return tree

    def _note_of(self, tree: str) -> bytes:
        return f"{tree} {_status(self.index)}".encode()

    def _written(
        self,
        known: str,
        ignored: list[str] | None,
        named: Collection[str] = (),
        but: Collection[str] = (),
    ) -> str:
        while True:
            if ignored is None:
                self._add_all(but)
            if present := [f":(literal){p}" for p in named if os.path.lexists(self.files / p)]:
                self.run("add", "-f", *_GIVEN, given=present)
            [tree] = self.run("write-tree")
            entries = {path: new for path, (_, new) in self._trees.changes(known, tree).items()}
            found = [path for path, new in entries.items() if new and new.startswith(SUBMODULE)]
            nested = [path for path in found if os.path.lexists(self.files / path / ".git")]
            if not nested:
                self.seen_ignored = None if named else ignored
                return self.holds(tree)
            self.enter(nested, known := tree)
            ignored = None

    def _add_few(
        self, known: str, but: Collection[str] = (), only: Collection[str] = ()
    ) -> tuple[list[str], bool] | None:
        """The ignored files, and whether the index still holds `known`; None if it gave up.

        Git's untracked cache would be quicker, but can miss a file made in the second of a scan.
        """
        options = ("-z", "--no-renames", "-uall", "--ignored=matching", "--ignore-submodules=dirty")
        words = ("status", "--porcelain", *options, "--", *(f":(literal){p}" for p in only))
        is_known = self._held.exists() and self._held.read_bytes() == self._note_of(known)
        with suppress(GitError):
            # With the lock, git notes a file that was only touched, and need not read it again.
            rows = self.run(*words, env={"GIT_OPTIONAL_LOCKS": "0" if only else "1"})
            changed = {row[3:] for row in rows if row[1] not in " !"}.difference(but)
            if len(changed) <= _FEW:
                if changed:
                    self._add([f":(literal){path}" for path in changed], but)
                ignored = [row[3:].rstrip("/") for row in rows if row[1] == "!"]
                return ignored, is_known and not changed
        return None

    def _add(self, paths: list[str], but: Collection[str]) -> None:
        self.run("add", "-A", *_GIVEN, given=[*paths, *(f":(exclude,literal){p}" for p in but)])

    def _add_all(self, but: Collection[str]) -> None:
        for left in reversed(range(_TRIES)):
            try:
                self._add(["."], but)
                break
            except GitError:  # A file went as it was read, or a nested repository has no commit.
                if not left:
                    raise
                self.enter([p[:-1] for p in self.untracked() if p[-1] == "/"], self._trees.empty())

    def enter(self, repositories: list[str], like: str) -> None:
        """Git looks into a folder of which its index has a file, even one that does not exist."""
        entries: dict[str, Entry] = {f"{path}/.reactor": f"100644 {like}" for path in repositories}
        self._trees.stage(self.index, dict.fromkeys(repositories) | entries, like)

    def untracked(self) -> list[str]:
        return self.run("ls-files", "-z", "--others", "--exclude-standard")

    def ignored(self) -> list[str]:
        """As of the last scan, if there has been one. A folder stands for its files."""
        if self.seen_ignored is not None:
            return sorted(self.seen_ignored)
        found = self.run("ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
        names = {name.rstrip("/") for name in found}
        return sorted(names - {above.as_posix() for name in names for above in Path(name).parents})

    def among_ignored(self, paths: Collection[str]) -> list[str]:
        """Those that would be ignored, as a file or as a folder."""
        direct = [p for p in paths if os.path.realpath(self.files / p) == str(self.files / p)]
        given = [f"./{path}{end}" for path in direct for end in ("", "/")]
        words = ("check-ignore", "-z", "--stdin", "--no-index")
        found = self.run(*words, given=given, may_fail=True) if given else []
        return sorted({path[2:].rstrip("/") for path in found})


@dataclass(slots=True)
class Snapshot:
    tree: str = ""
    hidden: list[str] = field(default_factory=list)
    """Files whose edits the user has told git not to see. The tree holds them as committed."""
    links: list[str] = field(default_factory=list)
    seed: list[int] | None = None
    """The status of the user's index, when it was copied."""


class RecentScan(NamedTuple):
    """Lets attempts that run together share a scan, if it began after `since` and a moment ago.

    `paths`, and those that have landed since that scan, are still looked at.
    """

    since: float
    paths: Collection[str]


@dataclass(slots=True)
class _WholeScan:
    began: float
    inputs: list[list[int]]
    """The status of the user's index, the excludes, and the journal of work in place."""
    ignored: list[str] | None
    landed: list[str] = field(default_factory=list)
    """What has been written, and not looked at since."""


def scanner_of(project: Project) -> Scanner:
    return Scanner(project.trees, project.top, project.folder / "index", project.folder / "exclude")


def own_folders(project: Project) -> list[str]:
    """The reactor's, where they lie among the user's files."""
    inside = (Path(p) for p in Store(project.workspace).ignored)
    return [p.relative_to(project.top).as_posix() for p in inside if p.is_relative_to(project.top)]


def patterns_for(paths: Iterable[str]) -> bytes:
    escaped = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    return os.fsencode("".join(f"/{path}\n" for path in escaped))


def snapshot(
    project: Project,
    named: Collection[str] = (),
    scanner: Scanner | None = None,
    recent: RecentScan | None = None,
) -> Snapshot:
    """The workspace as it is, uncommitted files included. Raises Obstacle if they are too many."""
    scanner = scanner or scanner_of(project)
    trees, note = project.trees, project.folder / "snapshot"
    with project.lock("snapshot"):
        _write_excludes(project, scanner.excludes)
        last, whole = Snapshot(), _take_whole_scan(project)
        with suppress(FileNotFoundError):
            last = Snapshot(**json.loads(note.read_bytes()))
        note.unlink(missing_ok=True)  # If this is cut short, the next one starts afresh.
        if last.seed != (seed := _status(project.git_folder / "index")):
            last, whole = _seeded(project, scanner, seed), None
        inputs = [seed, _status(scanner.excludes), _status(Store(project.workspace).memory_file)]
        now, tree = time.time(), None
        is_fit = whole and whole.inputs == inputs and not named
        if (
            is_fit
            and whole
            and recent
            and max(recent.since, now - _SHARED_SECONDS) < whole.began < now
        ):
            tree = scanner.tree_after(last.tree, {*whole.landed, *recent.paths})
        if whole and tree:
            scanner.seen_ignored, whole.landed = whole.ignored, []
        else:
            tree = scanner.tree(last.tree)
            whole = _WholeScan(now, inputs, scanner.seen_ignored)
        changes = trees.changes(last.tree, tree)
        links = [path for path, (_, new) in changes.items() if new and new.startswith(LINK)]
        last.tree, last.links = tree, [*(p for p in last.links if p not in changes), *links]
        write(note, json.dumps(asdict(last)).encode())
        _keep_whole_scan(project, whole)
        if named:
            with trees.draft() as folder:
                index = Path(shutil.copy2(scanner.index, folder / "index"))
                last.tree = Scanner(trees, project.top, index, scanner.excludes).tree(tree, named)
    return last


@contextmanager
def writing(project: Project, paths: Collection[str]) -> Iterator[None]:
    """Around a landing. If that is cut short, the next scan is a whole one."""
    with project.lock("snapshot"):
        whole = _take_whole_scan(project)
        yield
        if whole:
            whole.landed += paths
            _keep_whole_scan(project, whole)


def _take_whole_scan(project: Project) -> _WholeScan | None:
    note = project.folder / "scan"
    with suppress(FileNotFoundError, ValueError):
        whole = _WholeScan(**json.loads(note.read_bytes()))
        note.unlink()
        return whole
    return None


def _keep_whole_scan(project: Project, whole: _WholeScan) -> None:
    write(project.folder / "scan", json.dumps(asdict(whole)).encode())


def ignored_in_workspace(project: Project, scanner: Scanner) -> list[str]:
    ours = own_folders(project)
    found = (p for p in scanner.ignored() if Path(p).name != INTERACTION_LOCK)
    holders = {above.as_posix() for path in ours for above in Path(path).parents}
    return [path for path in found if not is_within(path, ours) and path not in holders]


def _seeded(project: Project, scanner: Scanner, seed: list[int]) -> Snapshot:
    """The user's index says what is tracked and what is hidden, and spares git the hashing."""
    for stale in (scanner.index, scanner.index.with_suffix(".lock")):
        stale.unlink(missing_ok=True)
    if seed:
        shutil.copy2(project.git_folder / "index", scanner.index)
    untracked, size = scanner.untracked(), 0
    for path in untracked[:MAX_UNTRACKED_FILES]:
        with suppress(OSError):
            size += os.lstat(project.top / path).st_size
    if len(untracked) > MAX_UNTRACKED_FILES or size > MAX_UNTRACKED_BYTES:
        raise Obstacle("over 200,000 files or 2 GB are neither tracked nor ignored")
    flagged = (line for line in scanner.run("ls-files", "-z", "-v") if line[0] not in "HM")
    return Snapshot(project.trees.empty(), [line[2:] for line in flagged], seed=seed)


def _write_excludes(project: Project, file: Path) -> None:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    own = Path(project.setting("core.excludesfile") or config / "git/ignore").expanduser()
    wanted = "\n".join([*_LEFTOVERS, ""]).encode() + patterns_for(own_folders(project))
    with suppress(OSError):
        wanted += (project.top / own).read_bytes() + b"\n"
    if not file.exists() or file.read_bytes() != wanted:
        write(file, wanted)


def _status(file: Path) -> list[int]:
    try:
        status = file.stat()
    except FileNotFoundError:
        return []
    return [status.st_ino, status.st_mtime_ns, status.st_size]
