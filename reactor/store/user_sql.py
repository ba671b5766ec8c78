"""Runs a user's query on a cursor: one SELECT with no side effects, within limits of size."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

import duckdb
import msgspec

from reactor.protocol import Values
from reactor.sql import HEALTH, ROW_PER_OBLIGATION
from signalstream.errors import BadInput

MAX_SECONDS = 30.0
MAX_ROWS = 1_000_000
MAX_BYTES = 128 << 20
OUT_OF_MEMORY = "The query needs too much memory. Narrow it down, or aggregate."

_TABLE_FUNCTIONS = frozenset(
    {"range", "generate_series", "unnest", "repeat", "json_each", "json_tree"}
    | {"duckdb_columns", "duckdb_tables", "duckdb_views", "duckdb_functions", "duckdb_types"}
    | {"pragma_table_info", "pragma_version", "pg_timezone_names"}
)
_READING_NODES = frozenset({"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"})
_SIDE_EFFECTS = frozenset({"write_log", "setseed", "nextval", "setval"})
_ONE_SELECT = "Only one read-only statement can run. Write a single SELECT."
_NO_FILES = "A query cannot reach files or extensions, only the views."
_ISO_TIME = (
    "replace(strftime(make_timestamp(epoch_us(#{})), '%Y-%m-%dT%H:%M:%S.%fZ'), '.000000', '')"
)

Cursor = duckdb.DuckDBPyConnection
Parts = Iterator[tuple[int, bytes]]
"""Rows as JSON, a number of them at a time."""


class SqlRequest(msgspec.Struct):
    query: str
    shape: Literal["table", "parquet"]
    live: str
    values: Values = {}
    limit: int | None = None
    seconds: float = msgspec.field(default_factory=lambda: MAX_SECONDS)


def too_slow(seconds: float) -> BadInput:
    return BadInput(f"The query ran over {seconds:g} s. Narrow it down.")


def check_size(rows: int, size: int) -> None:
    if rows > MAX_ROWS:
        raise BadInput(f"The query returns over {MAX_ROWS:,} rows. Add a LIMIT, or aggregate.")
    if size > MAX_BYTES:
        raise BadInput(
            f"The query returns over {MAX_BYTES >> 20} MB. Select fewer rows or shorter values."
        )


@contextmanager
def checked(cursor: Cursor, request: SqlRequest) -> Iterator[duckdb.Statement]:
    """The statement to run, inside which DuckDB's errors become ones that say what to do."""
    query, name = request.query, request.query.strip()
    try:
        statements = cursor.extract_statements(HEALTH[name].sql if name in HEALTH else query)
        if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
            raise BadInput(_ONE_SELECT)
        if name not in HEALTH:
            _refuse_side_effects(cursor, statements[0].query)
        cursor.execute("SET VARIABLE live = $live", {"live": request.live})
        yield statements[0]
    except duckdb.InterruptException:
        raise too_slow(request.seconds) from None
    except duckdb.PermissionException:
        raise BadInput(_NO_FILES) from None
    except (duckdb.OutOfMemoryException, MemoryError):
        raise BadInput(OUT_OF_MEMORY) from None
    except (duckdb.Error, ValueError, TypeError, OverflowError, RecursionError) as error:
        remedy = "`reactor sql` lists the named queries, and `reactor sql 'SHOW TABLES'` all views."
        raise BadInput(f"{str(error)[:2000]}\n{remedy}") from None


def table_as_json(cursor: Cursor, request: SqlRequest) -> bytes:
    """A `Table`. It is encoded in parts, so that a large one is refused before it is whole."""
    with checked(cursor, request) as statement:
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        values = {k: v for k, v in request.values.items() if k in statement.named_parameters}
        names: list[str] = []
        parts, count, size = [], 0, 0
        if request.limit is None and request.query in ROW_PER_OBLIGATION:
            encoded = _by_duckdb(cursor, statement, names)
        else:
            names += [column[0] for column in cursor.execute(statement, values).description]
            chunks = iter(lambda: cursor.fetchmany(request.limit or 512), [])
            encoded = map(_encoded, chunks if request.limit is None else islice(chunks, 1))
        for rows, part in encoded:
            parts.append(part)
            count, size = count + rows, size + len(part)
            check_size(count, size)
        return b'{"columns":%b,"rows":[%b]}' % (msgspec.json.encode(names), b",".join(parts))


def _encoded(rows: list[tuple[Any, ...]]) -> tuple[int, bytes]:
    return len(rows), msgspec.json.encode([[*map(_plain, row)] for row in rows])[1:-1]


def _by_duckdb(cursor: Cursor, statement: duckdb.Statement, names: list[str]) -> Parts:
    """The same JSON, several times faster, for the few types that our own queries return."""
    relation = cursor.sql(statement.query)
    names += relation.columns
    values = (
        _ISO_TIME.format(place) if kind.id == "timestamp with time zone" else f"#{place}"
        for place, kind in enumerate(relation.types, start=1)
    )
    cursor.execute(f"SELECT json_array({', '.join(values)})::VARCHAR FROM ({statement.query})")
    while rows := cursor.fetchmany(2048):
        yield len(rows), ",".join([row for (row,) in rows]).encode()


def _refuse_side_effects(cursor: Cursor, query: str) -> None:
    """A SELECT can still call `checkpoint()` or `enable_logging()`, so only known ones pass."""
    [(text,)] = cursor.execute("SELECT json_serialize_sql($query)", {"query": query}).fetchall()
    tree = msgspec.json.decode(text)
    if tree["error"]:
        raise BadInput(_ONE_SELECT)
    nodes: list[Any] = [tree]
    while nodes:
        node = nodes.pop()
        if isinstance(node, list):
            nodes += node
        elif isinstance(node, dict):
            nodes += node.values()
            kind = node.get("type")
            if isinstance(kind, str) and kind.endswith("_NODE") and kind not in _READING_NODES:
                raise BadInput(_ONE_SELECT)
            is_table = kind == "TABLE_FUNCTION"
            name = str((node["function"] if is_table else node).get("function_name")).lower()
            if name in _SIDE_EFFECTS or (is_table and name not in _TABLE_FUNCTIONS):
                raise BadInput(f"{_NO_FILES} It cannot call {name[:60]}().")


def _plain(value: object) -> object:
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    return value
