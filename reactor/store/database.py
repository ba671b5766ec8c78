"""Opens the DuckDB file, and turns its failures into errors that say what to do."""

import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import duckdb

from reactor.sql import HEALTH, STORE, script
from signalstream.errors import Halted, Unavailable

STORE_FORMAT = 1

Statement = tuple[str, dict[str, Any]]

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "512MB",
    "checkpoint_threshold": "64MB",
    "threads": min(os.cpu_count() or 1, 4),
}
# Where no worker can read the file, users' SQL runs on this same database, so
# nothing on it may reach files or change settings.
_LOCK_DOWN = """
    SET GLOBAL TimeZone = 'UTC';
    SET enable_external_access = false;
    SET lock_configuration = true;
"""
_HEALTH_VIEWS = "".join(f"CREATE OR REPLACE VIEW {q.name} AS {q.sql};" for q in HEALTH.values())
_OUT_OF_ROOM = ("no space left", "quota", "too large")
_CORRUPTION = re.compile(
    r"corrupt|checksum|not a valid duckdb database|could not read (?:enough|all) bytes"
    r"|failure while replaying wal|failed to deserialize",
    re.IGNORECASE,
)


class Corrupt(Halted):
    """The file cannot be read. The log is the truth, so it can be set aside and rebuilt."""


class Database:
    def __init__(self, path: Path, *, read_only: bool = False, patience: float = 10.0) -> None:
        self.path = path
        self._cursors = threading.local()
        with self.faults():
            self._connection = _connect(path, read_only, patience)
        try:
            self._prepare(read_only)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with suppress(duckdb.Error):
            self._connection.close()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """A new one, for the caller to close."""
        return self._connection.cursor()

    def rows(self, name: str, **parameters: object) -> list[tuple[Any, ...]]:
        with self.faults():
            return self._own_cursor().execute(STORE[name], parameters).fetchall()

    def stream(self, name: str, **parameters: object) -> Iterator[tuple[Any, ...]]:
        """Rows that need never be in memory all at once."""
        with self.faults(), self.cursor() as cursor:
            cursor.execute(STORE[name], parameters)
            while rows := cursor.fetchmany(2048):
                yield from rows

    def column(self, name: str) -> Any:
        """A one-column result as a numpy array."""
        with self.faults():
            return next(iter(self._own_cursor().execute(STORE[name]).fetchnumpy().values()))

    def commit(self, statements: Sequence[Statement]) -> None:
        """All or nothing: after any error DuckDB's commit would silently save nothing."""
        cursor = self._own_cursor()
        with self.faults():
            cursor.begin()
            try:
                for name, parameters in statements:
                    cursor.execute(STORE[name], parameters)
                cursor.commit()
            except BaseException:
                with suppress(duckdb.Error):
                    cursor.rollback()
                raise

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, UnicodeError) as error:
            cause = str(error).splitlines()[0]
            if _is_corruption(error):
                raise Corrupt(
                    f"The store {self.path} is damaged: {cause}. "
                    "`reactor up` rebuilds it from the log."
                ) from error
            is_full = any(fault in str(error).lower() for fault in _OUT_OF_ROOM)
            raise Halted(
                f"Cannot {'write' if is_full else 'use'} the store {self.path}: {cause}. Nothing "
                f"is lost, as the log holds it all. {'Make room' if is_full else 'Mend the cause'}"
                ", then run `reactor up` again. If the file itself is at fault, delete it first."
            ) from error

    def _own_cursor(self) -> duckdb.DuckDBPyConnection:
        # Threads that share a cursor receive each other's rows.
        if not hasattr(self._cursors, "cursor"):
            self._cursors.cursor = self.cursor()
        cursor: duckdb.DuckDBPyConnection = self._cursors.cursor
        return cursor

    def _prepare(self, read_only: bool) -> None:
        with self.faults():
            # A second opening in one process shares the first one's database, locked already.
            with suppress(duckdb.InvalidInputException):
                self._connection.execute(_LOCK_DOWN)
            if not read_only and not self.rows("has_schema")[0][0]:
                self._connection.execute(f"BEGIN; {script('schema')}; COMMIT;")
            found = self.rows("checkpoint")[0][0]
            if found > STORE_FORMAT:
                raise Halted(
                    f"The store {self.path} has format {found}, and this release reads format "
                    f"{STORE_FORMAT}. Upgrade signal-reactor."
                )
            if not read_only:
                self._connection.execute(f"BEGIN; {script('views')}; {_HEALTH_VIEWS} COMMIT;")


def _is_corruption(error: Exception) -> bool:
    """Only errors that come from reading the file count: others may quote a user's text."""
    if isinstance(error, UnicodeError | duckdb.SerializationException):
        return True
    from_file = duckdb.IOException | duckdb.FatalException | duckdb.InternalException
    is_generic = type(error) is duckdb.Error
    words = re.sub(r'"[^"]*"', "", str(error))
    return (is_generic or isinstance(error, from_file)) and bool(_CORRUPTION.search(words))


def _connect(path: Path, read_only: bool, patience: float) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + patience
    while True:
        try:
            return duckdb.connect(path, read_only=read_only, config=_SETTINGS)
        except duckdb.IOException as error:
            if "set lock" not in str(error) and "already open" not in str(error):
                raise
            if time.monotonic() >= deadline:
                raise Unavailable(
                    f"Another process has the store {path} open. Close it there, and try again."
                ) from None
            time.sleep(0.05)


def set_aside(path: Path, label: str) -> Path:
    """Renames a store and its write-ahead file, so that nothing is ever deleted."""
    aside = path.with_name(f"{path.name}.{label}-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}")
    for suffix in (".wal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside
