"""What this machine remembers of a workspace, kept outside it: stat cache, journal and texts."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import platformdirs
from filelock import BaseFileLock, FileLock, Timeout

from omega.workspace.checksums import digest
from omega.workspace.comparison import Texts
from omega.workspace.journal import Journal, JournalEntry, RefusedEdit
from omega.workspace.scan import SKIPPED, ContractFiles, Index, distrusted, scan
from signalstream import lazy_log

KEPT_SECONDS = 30 * 24 * 3600
"""How long files that were replaced, or never applied, are kept."""
BLOCK_BYTES = 4096
_DAY = 24 * 3600
_MAX_BYTECODE_BYTES = 512 * 1024 * 1024
_OUTSIDE_SCAN_KEPT = 200_000


class WorkspaceState(msgspec.Struct):
    journal: Journal
    index: Index | None = None
    """The last general scan; None before the first."""
    others: Index = {}
    """The stat cache for what contracts name beyond the general scan."""
    ignored: frozenset[str] = frozenset()
    """The homes of all reactors that work here, so that every process scans the same files."""
    refused: dict[str, RefusedEdit] = {}
    large_saved: dict[str, str] = {}
    """The content hash under which each large uncommitted file was last saved."""


def _state_folder() -> Path:
    return Path(os.path.realpath(platformdirs.user_state_path("signal-reactor")))


def prune_caches() -> None:
    """What is made again when it is needed. It looks at most once a day."""
    base, now = _state_folder(), time.time()
    stamp = base / "pruned"
    if not base.is_dir() or (stamp.exists() and 0 <= now - stamp.stat().st_mtime < _DAY):
        return
    stamp.touch()
    for texts in base.glob("workspaces/*/texts-1"):
        with suppress(OSError):
            if now - texts.with_name("memory-1").stat().st_mtime > KEPT_SECONDS:
                texts.unlink()
    for file in surplus(base.glob("bytecode/**/*.pyc"), _MAX_BYTECODE_BYTES):
        with suppress(OSError):
            file.unlink()
            os.removedirs(file.parent)


def surplus(files: Iterable[Path], room: int, needed: str = "") -> Iterator[Path]:
    """Those that are too old, or do not fit. The suffix `needed` comes first, then the latest."""
    found = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found.append((file.name.endswith(needed), status.st_mtime, status.st_size, file))
    for _, used, size, file in sorted(found, reverse=True):
        room -= max(size, BLOCK_BYTES)
        if room < 0 or time.time() - used > KEPT_SECONDS:
            yield file


def try_lock(path: Path) -> BaseFileLock | None:
    """The lock, held, or None if someone holds it. The system frees it when its holder dies."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


class Store:
    """Every method but the constructor blocks on the disk."""

    def __init__(self, root: Path, apart: str | None = None) -> None:
        self.root = root
        self.workspace = root
        """The same as `root`, unless that is a worktree."""
        self.id = digest(os.fsencode(root))
        # Not under REACTOR_HOME: two reactors that share a workspace must share its locks.
        self._base = _state_folder()
        self.folder = self._base / "workspaces" / (f"{self.id}-{apart}" if apart else self.id)
        self.texts_file = self.folder / "texts-1"
        self.memory_file = self.folder / "memory-1"
        self.bytecode = self._base / "bytecode"
        self.saved = self._base / "saved"
        # It holds all of a person's files, and many change whatever an agent does.
        self.is_home = Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(root)  # noqa: PTH111
        home = os.environ.get("REACTOR_HOME") or platformdirs.user_data_dir("signal-reactor")
        self.ignored = frozenset({str(self._base), os.path.realpath(Path(home).expanduser())})

    @property
    def is_in_place(self) -> bool:
        return self.root == self.workspace

    def prepare(self) -> None:
        if not (self.folder / "turns").is_dir():
            self._base.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._base.chmod(0o700)
            (self.folder / "turns").mkdir(parents=True, exist_ok=True)
            (self.folder / "root").write_bytes(os.fsencode(self.root))
            self._forget_vanished_workspaces()
        with suppress(OSError):
            prune_caches()

    def lock_file(self, key: str) -> Path:
        return self.folder / "turns" / key

    def is_held(self, key: str) -> bool:
        lock = try_lock(self.lock_file(key))
        if lock is None:
            return True
        lock.release()
        with suppress(OSError):
            self.lock_file(key).unlink()
        return False

    @contextmanager
    def memory(self) -> Iterator[WorkspaceState]:
        """Read, change and write the memory, as one step among all processes."""
        self.prepare()
        with FileLock(self.folder / "memory.lock"):
            memory = self._load()
            yield memory
            memory.journal.trim()
            if len(memory.others) > _OUTSIDE_SCAN_KEPT:
                memory.others.clear()
            draft = self.folder / "memory.draft"
            draft.write_bytes(msgspec.msgpack.encode(memory))
            draft.replace(self.memory_file)

    def _load(self) -> WorkspaceState:
        try:
            return msgspec.msgpack.decode(self.memory_file.read_bytes(), type=WorkspaceState)
        except FileNotFoundError:
            pass
        except (msgspec.DecodeError, UnicodeError) as error:
            # Under a new id, older baselines see that their history is gone, not that it is empty.
            lazy_log.warning("workspace_journal_damaged", folder=str(self.folder), error=str(error))
        return WorkspaceState(Journal(secrets.token_hex(8)))

    def observe(self, memory: WorkspaceState, by: str | None = None) -> ContractFiles:
        """Scan, and put all changes since the last scan down to the attempts open meanwhile."""
        journal, known = memory.journal, memory.index
        open_attempts = journal.open_attempts()
        memory.ignored |= {path for path in self.ignored if Path(path).is_relative_to(self.root)}
        with Texts(self.texts_file) as texts:
            cached = distrusted(known or {}) if texts.is_new else known or {}
            index = {} if self.is_home else scan(self.root, cached, memory.ignored, texts.keep)
            memory.index = index
            if known is not None:
                attempts = (by,) if by else tuple(open_attempts)
                changes = _changes(known, index, attempts)
                journal.changes.extend(c for c in changes if not self._is_our_output(c.path))
            texts.trim(len(index), _by_need(index, journal))
        for key, attempt in open_attempts.items():
            attempt.open = attempt.open_until > time.time() or self.is_held(key)
        return ContractFiles(self.root, index, memory.others)

    def end_attempts(self, name: str) -> None:
        with self.memory() as memory:
            self.observe(memory)
            for key in memory.journal.attempts_of({name}):
                memory.journal.attempts[key].open = False

    @staticmethod
    def that_know(name: str) -> Iterator["Store"]:
        """The stores whose journal may speak of that work."""
        for file in (_state_folder() / "workspaces").glob("*/memory-1"):
            with suppress(OSError):
                if name.encode() in file.read_bytes():
                    yield Store._kept_in(file.parent)

    @staticmethod
    def _kept_in(folder: Path) -> "Store":
        root = Path(os.fsdecode((folder / "root").read_bytes()))
        return Store(root, folder.name.partition("-")[2] or None)

    def forget(self) -> None:
        shutil.rmtree(self._own_bytecode, ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_our_output(self, path: str) -> bool:
        """Whether this process's stdout or stderr was redirected to that file."""
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            with suppress(OSError, ValueError):
                if os.path.samestat(os.fstat(stream.fileno()), (self.root / path).stat()):
                    return True
        return False

    def clear_bytecode(self) -> None:
        """Python trusts bytecode by size and whole seconds, so a check could run the old code."""
        with suppress(FileNotFoundError):
            for entry in list(self._own_bytecode.iterdir()):
                if not entry.is_dir():
                    entry.unlink(missing_ok=True)
                elif entry.name not in SKIPPED:
                    shutil.rmtree(entry, ignore_errors=True)

    @property
    def _own_bytecode(self) -> Path:
        return self.bytecode.joinpath(*self.root.parts[1:])

    def _forget_vanished_workspaces(self) -> None:
        for folder in self.folder.parent.iterdir():
            with suppress(OSError):
                keeps = any((folder / name).exists() for name in ("replaced", "unapplied"))
                is_old = time.time() - folder.stat().st_mtime > (KEPT_SECONDS if keeps else _DAY)
                if is_old and not (store := Store._kept_in(folder)).root.exists():
                    store.forget()


def _by_need(index: Index, journal: Journal) -> Iterator[str]:
    """Content hashes: of the files as they are, and then as they were, the latest first."""
    yield from (seen.checksum.content for seen in index.values())
    yield from (change.before.content for change in reversed(journal.changes) if change.before)


def _changes(known: Index, index: Index, attempts: tuple[str, ...]) -> Iterator[JournalEntry]:
    for path, seen in index.items():
        old = known.get(path)
        if old is not seen and (old is None or old.checksum.content != seen.checksum.content):
            yield JournalEntry(path, old.checksum if old else None, seen.checksum, attempts)
    for path in known.keys() - index.keys():
        yield JournalEntry(path, known[path].checksum, None, attempts)
