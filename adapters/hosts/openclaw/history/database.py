"""Reads one of OpenClaw's SQLite files without writing a byte to it, or beside it."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from adapters.hosts.openclaw.events import unknown_layout
from adapters.hosts.records import Damaged

T = TypeVar("T")
Stamp = tuple[int, int, int] | None

_TRIES = 4
# File times are coarse: a file this fresh may change again and keep its stamp.
_SETTLED_NS = 2_000_000_000


def stamp_of(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def is_fresh(stamp: Stamp) -> bool:
    return stamp is not None and abs(time.time_ns() - stamp[0]) < _SETTLED_NS


@cache
def _statement(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


class Snapshot:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.tables = {name for (name,) in self.rows("tables")}

    def rows(self, statement: str, *values: object) -> Any:
        return self._connection.execute(_statement(statement), values)


class HostDatabase:
    def __init__(self, path: Path, versions: tuple[int, ...]) -> None:
        self.path, self._versions = path, versions
        self._wal, self._shm = Path(f"{path}-wal"), Path(f"{path}-shm")
        self._stamps: tuple[Stamp, Stamp] | None = (None, None)

    def read_if_changed(self, read: Callable[[Snapshot], T]) -> T | None:
        """`read` may be run more than once, so it must change nothing."""
        problem = "it kept changing"
        for attempt in range(_TRIES):
            stamps = stamp_of(self.path), stamp_of(self._wal)
            if stamps == self._stamps or stamps[0] is None:
                return None
            is_shared = stamps[1] is not None and self._shm.exists()
            try:
                found = self._read(read, is_shared, bool(stamps[1] and stamps[1][1]))
            except sqlite3.Error as error:
                problem = str(error)
                time.sleep(0.02 * attempt)
                continue
            # Without locks, only an unchanged file shows that no gateway started meanwhile.
            if is_shared or stamps == (stamp_of(self.path), stamp_of(self._wal)):
                self._stamps = None if any(map(is_fresh, stamps)) else stamps
                return found
        raise Damaged(f"cannot be read as a database: {problem}")

    def _read(self, read: Callable[[Snapshot], T], is_shared: bool, has_wal: bool) -> T | None:
        # Plain mode=ro would create -wal and -shm files, or rewrite a -shm that a crash left.
        # But immutable=1 ignores the WAL, which holds the newest rows.
        way = "readonly_shm=1" if is_shared else "vfs=unix-none" if has_wal else "immutable=1"
        address = f"{self.path.as_uri()}?mode=ro&{way}"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            if has_wal and not is_shared:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # the index stays in memory
            connection.execute("BEGIN")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            snapshot = Snapshot(connection)
            if not version and not snapshot.tables:
                return None  # still being created
            if version not in self._versions:
                raise unknown_layout(self.path, version, self._versions)
            return read(snapshot)
