"""The limits on users' SQL, on a real reactor that must go on folding."""

import asyncio
import sys

import pytest

from reactor.reads import (
    GetParquet,
    GetTable,
)
from reactor.replica.queries import Queries
from reactor.replica.replica import Replica
from reactor.store import user_sql
from reactor.store.sql_worker import __main__ as worker
from reactor.store.sql_worker import pool
from reactor.store.user_sql import SqlRequest
from signalstream.errors import BadInput

COUNT = "SELECT count(*) AS n FROM obligations"
# One value of one row, so DuckDB has no place at which to stop it.
ENDLESS = "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))"


async def test_it_only_reads_the_views(client, tmp_path):
    await client.ask("coder", "Which port?")
    (given := tmp_path / "given.csv").write_text("a\n1\n")
    for query in [
        "DELETE FROM store.open_obligations",
        "WITH d AS (DELETE FROM store.open_obligations RETURNING id) FROM d",
        "SELECT 1; DROP VIEW obligations",
        f"COPY (SELECT 1) TO '{tmp_path}/written.csv'",
        f"FROM '{given}'",
        f"FROM read_text('{given}')",
        f"ATTACH '{tmp_path}/other.duckdb'",
        "LOAD json",
        "SET memory_limit = '9GB'",
        "PRAGMA enable_profiling",
        "FROM checkpoint()",
        "SELECT (FROM system.main.ENABLE_LOGGING())",
        "DESCRIBE FROM force_checkpoint()",
        "FROM query('FROM checkpoint()')",
        "SELECT write_log('x')",
        "",
    ]:
        for ask in (GetTable, GetParquet):
            with pytest.raises(BadInput, match=r"read-only statement|cannot reach files"):
                await client.read(ask(query))
    for query in [
        "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT 2 FROM r) FROM r",
        "FROM range(1) UNION ALL VALUES (2)",
        "PIVOT obligations ON state IN ('queued') USING count(*) GROUP BY agent",
        "DESCRIBE debts",
        "SUMMARIZE queues",
        "FROM information_schema.tables",
    ]:
        assert await client.sql(query)
    assert list(tmp_path.iterdir()) == [given]
    assert await client.sql(COUNT) == [{"n": 1}]


async def test_too_much_is_refused_and_the_fold_goes_on(client):
    greedy = {
        "FROM range(1000001)": "over 1,000,000 rows",
        "SELECT repeat('x', 140000000)": "over 128 MB",
    }
    if sys.platform == "linux":
        greedy["SELECT length(repeat('x', 3000000000))"] = "memory"
    for opened, (query, refusal) in enumerate(greedy.items(), start=1):
        with pytest.raises(BadInput, match=refusal):
            await asyncio.gather(client.sql(query), client.ask("coder", "Which port?"))
        assert await client.sql(COUNT) == [{"n": opened}]
    with pytest.raises(BadInput, match="over 1,000,000 rows"):
        await client.read(GetParquet("FROM range(1000001)"))


async def test_many_endless_queries_hold_up_neither_commits_nor_health(client, monkeypatch):
    monkeypatch.setattr(user_sql, "MAX_SECONDS", 1.5)
    monkeypatch.setattr(pool, "MAX_WAITING", 2)
    queries = [asyncio.create_task(client.sql(ENDLESS)) for _ in range(6)]
    await asyncio.wait(queries, return_when=asyncio.FIRST_COMPLETED)
    await client.ask("coder", "Which port?")
    assert (await client.health()).open == 1
    assert not all(query.done() for query in queries)
    errors = await asyncio.gather(*queries, return_exceptions=True)
    assert sorted(str(error)[:24] for error in errors) == (
        ["2 queries are waiting al"] * 2 + ["The query ran over 1.5 s"] * 4
    )
    monkeypatch.undo()
    assert await client.sql(COUNT) == [{"n": 1}]


async def test_a_checkpoint_during_a_query_starts_it_again(tmp_path, monkeypatch):
    replica, answers = Replica(tmp_path / "reactor.duckdb"), []

    def overtaken(*arguments):
        answers.append(user_sql.table_as_json(*arguments))
        if len(answers) == 1:
            with replica.database.cursor() as cursor:
                cursor.execute("INSERT INTO store.waiting VALUES (1, 'held', '{}'); CHECKPOINT")
        return answers[-1]

    monkeypatch.setattr(worker, "table_as_json", overtaken)
    request = SqlRequest("SELECT count(*) AS n FROM store.waiting", "table", "{}")
    assert worker.StoreSnapshot(replica.database.path).answer(request).endswith(b"[[1]]}")
    assert answers[0].endswith(b"[[0]]}")
    await replica.close()


async def test_where_no_worker_can_read_the_store_the_reactor_answers(tmp_path, monkeypatch):
    async def locked(*_):
        return "locked", b""

    monkeypatch.setattr(pool.SqlWorkers, "_ask", locked)
    replica = Replica(tmp_path / "reactor.duckdb")
    asking = Queries(replica)
    assert (await asking.answer(SqlRequest(COUNT, "table", "{}"))).endswith(b"[[0]]}")
    with pytest.raises(BadInput, match="cannot call checkpoint"):
        await asking.answer(SqlRequest("FROM checkpoint()", "table", "{}"))
    asking.close()
    await replica.close()


async def test_values_are_bound_and_never_read_as_sql(client):
    name = "o'neil\u00a0$other'; DROP VIEW obligations; --"
    table = await client.read(GetTable("SELECT $name AS a, 2 AS a", {"name": name, "unused": 1}))
    assert (table.columns, table.rows) == (["a", "a"], [[name, 2]])
    table = await client.read(GetTable("FROM range($n)", {"n": 10**9}, limit=2))
    assert table.rows == [[0], [1]]
