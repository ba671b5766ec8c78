"""Runs a user's query: one SELECT, read-only, within limits of time and rows."""

import math
import threading
from datetime import timedelta
from decimal import Decimal
from typing import Any

import duckdb

from reactor.health.queries import QUERIES
from reactor.store.database import Database
from signalstream.errors import BadInput

MAX_SECONDS = 30.0
MAX_ROWS = 1_000_000


def run_query(
    database: Database, query: str, live: str = "{}"
) -> tuple[list[str], list[list[Any]]]:
    """Column names, and rows of values that JSON can hold."""
    with database.cursor() as cursor:
        timer = threading.Timer(MAX_SECONDS, cursor.interrupt)
        timer.start()
        try:
            cursor.execute("SET VARIABLE live = $live", {"live": live})
            query = QUERIES[query].sql if query in QUERIES else query
            statements = cursor.extract_statements(query)
            if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
                raise BadInput("Only one read-only statement can run. Write a single SELECT.")
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            rows = cursor.execute(statements[0]).fetchmany(MAX_ROWS + 1)
            columns = [column[0] for column in cursor.description]
        except duckdb.InterruptException:
            raise BadInput(f"The query ran over {MAX_SECONDS:g} s. Narrow it down.") from None
        except duckdb.PermissionException:
            raise BadInput("A query cannot reach files or extensions, only the views.") from None
        except duckdb.Error as error:
            raise BadInput(f"{error}\nTo list the views, run: reactor sql 'SHOW TABLES'") from None
        finally:
            timer.cancel()
    if len(rows) > MAX_ROWS:
        raise BadInput(f"The query returns over {MAX_ROWS:,} rows. Add a LIMIT, or aggregate.")
    return columns, [[_plain(value) for value in row] for row in rows]


def _plain(value: object) -> object:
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
