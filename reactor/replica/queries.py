"""Decides where a query runs. Only ours, whose cost is known, share the store's own process."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from reactor.replica.replica import Replica
from reactor.sql import HEALTH, ROW_PER_OBLIGATION
from reactor.store import user_sql
from reactor.store.sql_worker.pool import Locked, SqlWorkers
from reactor.store.user_sql import SqlRequest

_MOST_ROWS_HERE = 100_000


class Queries:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._workers = SqlWorkers(replica.database.path)
        # One thread, so that many callers take no more of the store's memory than one.
        self._thread = ThreadPoolExecutor(1, "health")

    async def answer(self, request: SqlRequest) -> bytes:
        query, shape = request.query, request.shape
        await self._replica.commit()
        is_long = query in ROW_PER_OBLIGATION and len(self._replica.ledger.open) > _MOST_ROWS_HERE
        if shape != "table" or query not in HEALTH or is_long:
            try:
                return await self._workers.run(request)
            except Locked:
                if shape != "table":
                    raise
        return await asyncio.wrap_future(self._thread.submit(self._table, request))

    async def rows(self, queries: dict[str, str], live: str) -> dict[str, list[dict[str, Any]]]:
        """The rows of several of our own statements, all from one commit."""
        await self._replica.commit()
        return await asyncio.wrap_future(self._thread.submit(self._rows, queries, live))

    def close(self) -> None:
        self._workers.close()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _table(self, request: SqlRequest) -> bytes:
        with self._replica.database.cursor() as cursor:
            timer = threading.Timer(request.seconds, cursor.interrupt)
            timer.daemon = True
            timer.start()
            try:
                return user_sql.table_as_json(cursor, request)
            finally:
                timer.cancel()

    def _rows(self, queries: dict[str, str], live: str) -> dict[str, list[dict[str, Any]]]:
        found, database = {}, self._replica.database
        with database.faults(), database.cursor() as cursor:
            cursor.execute("SET VARIABLE live = $live", {"live": live})
            cursor.execute("BEGIN TRANSACTION READ ONLY")
            for name, query in queries.items():
                rows = cursor.execute(query).fetchall()
                columns = [column[0] for column in cursor.description]
                found[name] = [dict(zip(columns, row, strict=True)) for row in rows]
        return found
