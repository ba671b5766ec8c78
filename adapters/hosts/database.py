"""Reads a host's SQLite file without writing a byte to it, or beside it."""

import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

from adapters.hosts.lines import Stamp, is_fresh, stamp_of
from adapters.hosts.records import Damaged

T = TypeVar("T")
Layout = Mapping[str, str]
"""The tables that are read, with their columns. One that ends in `?` may be missing."""

_TRIES = 4


@cache
def _statement(package: str, name: str) -> str:
    return Path(*import_module(package).__path__, "sql", f"{name}.sql").read_text(encoding="utf-8")


class DatabaseSnapshot:
    def __init__(self, connection: sqlite3.Connection, package: str) -> None:
        self._connection, self._package = connection, package
        self.tables = self._names("tables")

    def fit(self, layout: Layout, former_names: Mapping[str, str] | None = None) -> None:
        """Stands in, in memory, for what this version lacks, so that one statement reads all."""
        for name, listed in layout.items():
            table = name.removesuffix("?")
            stored = table if table in self.tables else (former_names or {}).get(table, table)
            has = self._names("columns", stored)
            lacking = [c for c in listed.split() if c.removesuffix("?") not in has]
            needed = [column for column in lacking if not column.endswith("?")]
            if needed and (has or name == table):
                what = f"column {needed[0]} in its table" if has else "table"
                raise Damaged(f"has no {what} {table}, so its layout is one that is not known yet")
            if lacking or stored != table:
                nulls = ", ".join(f"NULL AS {column.removesuffix('?')}" for column in lacking)
                query = (
                    f"{nulls}{', ' * bool(nulls)}* FROM main.{stored}"
                    if has
                    else f"{nulls} WHERE 0"
                )
                self._connection.execute(f"CREATE TEMP VIEW {table} AS SELECT {query}")

    def rows(self, statement: str, *values: object) -> Any:
        return self._connection.execute(_statement(self._package, statement), values)

    def _names(self, statement: str, *values: object) -> set[str]:
        rows = self._connection.execute(_statement(__package__, statement), values)
        return {name for (name,) in rows}


class HostDatabase:
    def __init__(self, path: Path, package: str) -> None:
        """The statements are in the folder `sql` of that package."""
        self.path, self._package = path, package
        self._wal, self._shm = Path(f"{path}-wal"), Path(f"{path}-shm")
        self._stamps: tuple[Stamp, Stamp] | None = (None, None)

    def read_if_changed(self, read: Callable[[DatabaseSnapshot], T]) -> T | None:
        stamps = stamp_of(self.path), stamp_of(self._wal)
        if stamps == self._stamps or stamps[0] is None:
            return None
        is_settled, found = not any(map(is_fresh, stamps)), self.read(read)
        self._stamps = stamps if is_settled else None
        return found

    def read(self, read: Callable[[DatabaseSnapshot], T]) -> T:
        """`read` may be run more than once, so it must change nothing."""
        problem = "it kept changing"
        for attempt in range(_TRIES):
            stamps = stamp_of(self.path), stamp_of(self._wal)
            is_shared = stamps[1] is not None and self._shm.exists()
            try:
                found = self._read(read, is_shared, bool(stamps[1] and stamps[1][1]))
            except sqlite3.Error as error:
                problem = str(error)
                time.sleep(0.02 * attempt)
                continue
            # Without locks, only an unchanged file shows that no host started meanwhile.
            if is_shared or stamps == (stamp_of(self.path), stamp_of(self._wal)):
                return found
        raise Damaged(f"cannot be read as a database: {problem}")

    def _read(self, read: Callable[[DatabaseSnapshot], T], is_shared: bool, has_wal: bool) -> T:
        # Plain mode=ro would create -wal and -shm files, or rewrite a -shm that a crash left.
        # But immutable=1 ignores the WAL, which holds the newest rows.
        way = "readonly_shm=1" if is_shared else "vfs=unix-none" if has_wal else "immutable=1"
        address = f"{self.path.as_uri()}?mode=ro&{way}"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
            connection.text_factory = partial(str, errors="replace")
            if has_wal and not is_shared:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # the index stays in memory
            connection.execute("PRAGMA temp_store = MEMORY")
            connection.execute("BEGIN")
            return read(DatabaseSnapshot(connection, self._package))
