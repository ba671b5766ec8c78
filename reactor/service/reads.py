"""The reads that a replica can answer, whether a service runs it or a command opened its file."""

import asyncio
from datetime import UTC, datetime
from heapq import nsmallest
from typing import Any

import msgspec

from omega.forecast.outlook import Outlook
from reactor.explain import Explanation, closes_when, routes, steps_of
from reactor.fold.queues import rank
from reactor.fold.records import Record, Rejection
from reactor.forecast.shelf import Shelf
from reactor.goal_status import GoalStatus, goal_statuses
from reactor.health import Health
from reactor.health.assess import NEEDED, assess
from reactor.health.live import Live
from reactor.home import Home
from reactor.memory.planner import Planner
from reactor.memory.self_state import read_memory
from reactor.memory.shapes import Memory
from reactor.obligation import Obligation
from reactor.policy.terms import read_policy
from reactor.protocol import Fingerprint, Grant, Loop
from reactor.service.callers import grant_of
from reactor.service.log_watch import LogWatch
from reactor.store.asking import Asking
from reactor.store.history import read_entries, read_obligation
from reactor.store.replica import Replica
from signalstream.errors import BadInput, NotFound
from signalstream.log import Position
from signalstream.server.blocks import streams_in

_MOST_AT_RISK = 20


class Reads:
    METHODS = (
        *("queue", "obligation", "grant", "explain", "health"),
        *("loops", "sql", "parquet", "policy", "rejections", "goals", "memory", "outlook"),
    )
    TIMING_THEIR_WAIT = ("health", "sql", "parquet")

    def __init__(self, replica: Replica, planner: Planner) -> None:
        self._replica, self._planner = replica, planner
        self._asking, self._shelf = Asking(replica), Shelf(replica.database.path)

    async def close(self) -> None:
        self._asking.close()

    async def queue(self, agent: str | None, ended: bool, limit: int | None) -> list[Obligation]:
        if ended:
            rows = await self._rows("obligations", agent=agent, limit=limit)
            return [read_obligation(text) for (text,) in rows]
        ledger = self._replica.ledger
        records = ledger.open.values() if agent is None else ledger.queues.of(agent)
        first = sorted(records, key=rank) if limit is None else nsmallest(limit, records, key=rank)
        return [record.for_sending() for record in first]

    async def obligation(self, prefix: str) -> Obligation:
        return (await self._find(prefix)).public()

    async def grant(self, prefix: str) -> Grant:
        """What the latest claim won, with the baseline logged since. It grants nothing anew."""
        record = await self._find(prefix)
        grant = grant_of(self._replica.ledger, record)
        self._planner.add_plans([grant], [record])
        return grant

    async def memory(self, agent: str, thread: str | None, limit: int, like: str | None) -> Memory:
        return await read_memory(self._replica, self._planner, agent, thread, limit, like)

    async def explain(self, prefix: str) -> Explanation:
        replica, record = self._replica, await self._find(prefix)
        obligation = record.public()
        siblings = [
            *replica.history.on_message(record.thread, record.message),
            *replica.ledger.on_message(record.thread, record.message),
        ]
        related = [
            r.public() for r in sorted(siblings, key=lambda r: r.number) if r.id != record.id
        ]
        rows = await self._rows("steps_of", obligation=record.number)
        numbers = [row[0] for row in rows if row[0]]
        entries = await asyncio.to_thread(
            lambda: {logged.number: logged for logged in read_entries(replica.database, numbers)}
        )
        steps = steps_of(rows, entries)
        return Explanation(
            obligation, steps, related, closes_when(obligation), *routes(obligation, steps)
        )

    async def health(self) -> Health:
        ledger = self._replica.ledger
        live = await self._live(ledger.policy.health.max_lag.total_seconds())
        live.log_damage = await self._log_damage()
        rows = await self._asking.rows(NEEDED, live.as_json())
        health, outlook = assess(ledger, rows, live, datetime.now(UTC)), await self.outlook(None)
        health.forecast = outlook and outlook.brief(_MOST_AT_RISK)
        if outlook is None and self._shelf.model_file.exists():
            health.hints.append("The forecast is not up to date. See why: reactor forecast show")
        return health

    async def outlook(self, ids: list[str] | None) -> Outlook | None:
        """What the forecaster last said of work that is still open; with `ids`, of those alone."""
        if not self._shelf.model_file.exists():
            return None
        outlook, still_open = (
            await asyncio.to_thread(self._shelf.outlook),
            self._replica.ledger.open,
        )
        wanted = still_open if ids is None else still_open.keys() & ids
        return outlook and outlook.of([f for f in outlook.forecasts if f.id in wanted])

    async def goals(self, agent: str | None) -> list[GoalStatus]:
        return goal_statuses(self._replica.ledger, datetime.now(UTC), agent)

    async def _log_damage(self) -> list[str]:
        store_file = self._replica.database.path
        home = Home(store_file.parent)
        spaces = (s.space for s in streams_in(home.server_folder))
        space = next((name for name in spaces if home.store_file(name) == store_file), None)
        return await LogWatch(home, space, save=False).damage() if space else []

    async def loops(self) -> list[Loop]:
        return []

    async def sql(self, query: str) -> msgspec.Raw:
        live = await self._live()
        return msgspec.Raw(await self._asking.answer(query, "table", live.as_json()))

    async def parquet(self, query: str) -> msgspec.Raw:
        live = await self._live()
        return msgspec.Raw(await self._asking.answer(query, "parquet", live.as_json()))

    async def policy(self) -> dict[str, Any]:
        return self._replica.ledger.policy.as_tables()

    async def rejections(self, first: int, last: int) -> list[Rejection]:
        if not self._replica.ledger.counts.rejected:
            return []
        return [Rejection(*row) for row in await self._rows("rejections", first=first, last=last)]

    async def _live(self, patience: float | None = None) -> Live:
        live = Live()
        live.measure(self._replica.database.path)
        return live

    async def _rows(self, name: str, **parameters: object) -> list[tuple[Any, ...]]:
        await self._replica.commit()
        return await asyncio.to_thread(self._replica.database.rows, name, **parameters)

    async def _find(self, prefix: str) -> Record:
        replica = self._replica
        if record := replica.ledger.open.get(prefix) or replica.history.final(prefix):
            return record
        ids = [row[0] for row in await self._rows("ids_starting_with", prefix=prefix.lower())]
        if not prefix or not ids:
            raise NotFound(f"No obligation's id starts with {prefix!r}. See `reactor queue --all`.")
        if len(ids) > 1:
            some = ", ".join(found[: len(prefix) + 6] for found in ids[:5])
            raise BadInput(f"{prefix!r} starts several ids ({some}…). Type more of it.")
        return await self._find(ids[0])


async def fingerprint(replica: Replica) -> Fingerprint:
    await replica.commit()
    # One statement, so the position and the hashes come from the same commit.
    rows = await asyncio.to_thread(replica.database.rows, "fingerprint")
    tables = {table: (count, digest) for table, count, digest in rows}
    # With today's defaults filled in, so that a setting added later is no difference.
    policy = read_policy(msgspec.json.decode(tables["policy"][1])).as_tables()
    tables["policy"] = 1, msgspec.json.encode(policy).decode()
    return Fingerprint(msgspec.json.decode(tables.pop("position")[1], type=Position), tables)
