"""The reads that a replica can answer, whether a service runs it or a command opened its file."""

import asyncio
from datetime import UTC, datetime
from heapq import nsmallest
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest

from omega.forecast.outlook import Outlook
from reactor.changes import Change, ChangePage, Topic, topic_of
from reactor.explain import Explanation, closes_when, routes, sentence_of, steps_of
from reactor.fold.indexes import rank
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record, Rejection
from reactor.forecast.storage import ForecastFiles
from reactor.goal_status import GoalStatus, goal_statuses
from reactor.health import Health
from reactor.health.assess import NEEDED, assess
from reactor.health.log_watch import LogWatch
from reactor.health.report import Live
from reactor.home import Home
from reactor.memory.planner import Planner
from reactor.memory.self_state import read_memory
from reactor.memory.shapes import Memory
from reactor.obligation import FINAL, WORK, Obligation
from reactor.policy.terms import read_policy
from reactor.protocol import Grant, Loop
from reactor.reads import (
    GetAgents,
    GetChanges,
    GetExplanation,
    GetGoals,
    GetGrant,
    GetHealth,
    GetLoops,
    GetMemory,
    GetObligation,
    GetOutlook,
    GetParquet,
    GetPolicy,
    GetQueue,
    GetRejections,
    GetTable,
    Read,
)
from reactor.replica.queries import Queries
from reactor.replica.replica import Replica
from reactor.schedules.status import schedule_statuses
from reactor.store.database import Database
from reactor.store.snapshot import Checkpoint
from reactor.store.store_history import add_late_usage, read_entries, read_obligation, read_records
from reactor.store.user_sql import SqlRequest
from signalstream.errors import BadInput, NotFound
from signalstream.log import Position
from signalstream.server.blocks import streams_in

_MOST_AT_RISK = 20
_STEPS_A_PAGE = 2000
_QUOTED = 1000


class Fingerprint(msgspec.Struct):
    position: Position
    tables: dict[str, tuple[int, str | None]]
    """Rows and a hash of them, by table."""


class StoreReader:
    def __init__(self, replica: Replica, planner: Planner) -> None:
        self._replica, self._planner = replica, planner
        self._queries, self._forecast_files = Queries(replica), ForecastFiles(replica.database.path)

    async def answer(self, read: Read[Any]) -> object:
        return await getattr(self, read.name)(read)

    async def close(self) -> None:
        self._queries.close()

    async def queue(self, read: GetQueue) -> list[Obligation]:
        agent, limit = read.agent, read.limit
        if read.ended:
            rows = await self._rows("obligations", agent=agent, limit=limit)
            found = [read_obligation(text) for (text,) in rows]
            add_late_usage(found, await self._rows("late_usage", id=None))
            return found
        ledger = self._replica.ledger
        records = ledger.open.values() if agent is None else ledger.queues.of(agent)
        first = sorted(records, key=rank) if limit is None else nsmallest(limit, records, key=rank)
        return [record.for_sending() for record in first]

    async def obligation(self, read: GetObligation) -> Obligation:
        return await self._public(await self._find(read.prefix))

    async def grant(self, read: GetGrant) -> Grant:
        record = await self._find(read.prefix)
        grant = grant_of(self._replica.ledger, record)
        self._planner.add_plans([grant], [record])
        return grant

    async def memory(self, read: GetMemory) -> Memory:
        return await read_memory(self._replica, self._planner, *msgspec.structs.astuple(read))

    async def explain(self, read: GetExplanation) -> Explanation:
        replica, record = self._replica, await self._find(read.prefix)
        obligation = await self._public(record)
        siblings = replica.ledger.ever_on_message(record.thread, record.message)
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

    async def changes(self, read: GetChanges) -> ChangePage:
        end = self._replica.steps
        if read.after is None or read.after == end:
            return ChangePage([], end, False)
        if not 0 <= read.after < end:
            raise BadInput(
                f"The cursor {read.after} is not of this log, which ends at {end}. "
                "Give 0 for all of its changes, or none for only new ones."
            )
        last = min(read.after + _STEPS_A_PAGE, end)
        rows = await self._rows("steps_between", after=read.after, last=last)
        found = await asyncio.to_thread(_changes, self._replica.database, rows, read)
        return ChangePage(found, last, last < end)

    async def agents(self, _: GetAgents) -> list[str]:
        ledger, loops = self._replica.ledger, await self.loops(GetLoops())
        named = (*ledger.policy.agents, *ledger.policy.overrides, *(x.agent for x in loops))
        return sorted({*ledger.queues.owed, *ledger.experience, *named})

    async def health(self, _: GetHealth) -> Health:
        ledger = self._replica.ledger
        live = await self._live(ledger.policy.health.max_lag.total_seconds())
        live.log_damage = await self._log_damage()
        rows = await self._queries.rows(NEEDED, live.as_json())
        health = assess(ledger, rows, live, datetime.now(UTC))
        outlook = await self.outlook(GetOutlook(None))
        health.forecast = outlook and outlook.brief(_MOST_AT_RISK)
        if outlook is None and self._forecast_files.model_file.exists():
            health.hints.append("The forecast is not up to date. See why: reactor forecast show")
        return health

    async def outlook(self, read: GetOutlook) -> Outlook | None:
        if not self._forecast_files.model_file.exists():
            return None
        outlook, still_open = (
            await asyncio.to_thread(self._forecast_files.outlook),
            self._replica.ledger.open,
        )
        wanted = still_open if read.ids is None else still_open.keys() & read.ids
        return outlook and outlook.of([f for f in outlook.forecasts if f.id in wanted])

    async def goals(self, read: GetGoals) -> list[GoalStatus]:
        return goal_statuses(self._replica.ledger, datetime.now(UTC), read.agent, read.goal)

    async def _log_damage(self) -> list[str]:
        store_file = self._replica.database.path
        home = Home(store_file.parent)
        spaces = (s.space for s in streams_in(home.server_folder))
        space = next((name for name in spaces if home.store_file(name) == store_file), None)
        return await LogWatch(home, space, save=False).damage() if space else []

    async def loops(self, _: GetLoops) -> list[Loop]:
        return []

    async def sql(self, read: GetTable) -> msgspec.Raw:
        live = await self._live_for(read.query)
        request = SqlRequest(read.query, "table", live, read.values, read.limit)
        return msgspec.Raw(await self._queries.answer(request))

    async def parquet(self, read: GetParquet) -> msgspec.Raw:
        live = await self._live_for(read.query)
        return msgspec.Raw(await self._queries.answer(SqlRequest(read.query, "parquet", live)))

    async def policy(self, _: GetPolicy) -> dict[str, Any]:
        return self._replica.ledger.policy.as_tables()

    async def rejections(self, read: GetRejections) -> list[Rejection]:
        if not self._replica.ledger.counts.rejected:
            return []
        rows = await self._rows("rejections", first=read.first, last=read.last)
        return [Rejection(*row) for row in rows]

    async def _live(self, patience: float | None = None) -> Live:
        live = Live()
        live.measure(self._replica.database.path)
        return live

    async def _live_for(self, query: str) -> str:
        """Goals and schedules can be many, so only a query that names them is given them."""
        live, ledger, now = await self._live(), self._replica.ledger, datetime.now(UTC)
        if "goals" in query.lower():
            live.goals = goal_statuses(ledger, now)
        if "schedules" in query.lower():
            live.schedules = schedule_statuses(ledger, now)
        return live.as_json()

    async def _rows(self, name: str, **parameters: object) -> list[tuple[Any, ...]]:
        await self._replica.commit()
        return await asyncio.to_thread(self._replica.database.rows, name, **parameters)

    async def _public(self, record: Record) -> Obligation:
        obligation = record.public()
        may_have_been_stopped = record.fence > 1 or record.reported < record.fence
        if record.state in FINAL and may_have_been_stopped:
            add_late_usage([obligation], await self._rows("late_usage", id=record.id))
        return obligation

    async def _find(self, prefix: str) -> Record:
        replica = self._replica
        if record := replica.ledger.find(prefix):
            return record
        ids = [row[0] for row in await self._rows("ids_starting_with", prefix=prefix.lower())]
        if not prefix or not ids:
            raise NotFound(f"No obligation's id starts with {prefix!r}. See `reactor queue --all`.")
        if len(ids) > 1:
            some = ", ".join(found[: len(prefix) + 6] for found in ids[:5])
            raise BadInput(f"{prefix!r} starts several ids ({some}…). Type more of it.")
        return await self._find(ids[0])


def _changes(database: Database, rows: list[tuple[Any, ...]], read: GetChanges) -> list[Change]:
    topics = ((row, topic_of(*row[4:])) for row in rows)
    steps = [(row, topic) for row, topic in topics if topic and topic in (read.topics or [topic])]
    records = read_records(database, [row[1] for row, _ in steps])
    causes = [row[2] for row, topic in steps if row[2] and topic != "progress"]
    entries = {logged.number: logged.entry for logged in read_entries(database, causes)}
    return [
        Change(
            cursor=cursor,
            at=at,
            topic=topic,
            id=work.id,
            agent=work.agent,
            sender=work.sender,
            kind=kind,
            state=state,
            reason=reason,
            rule=rule,
            says=sentence_of(rule, reason),
            text=work.text and work.text[:_QUOTED],
            detail=None if topic == "progress" else _detail(topic, entries.get(entry), work),
        )
        for (cursor, number, entry, at, rule, kind, state, reason), topic in steps
        if read.agent in (None, (work := records[number]).agent)
    ]


def _detail(topic: Topic, entry: object, work: Obligation) -> str | None:
    reason, verdict = getattr(entry, "reason", None), getattr(entry, "verdict", None)
    if topic == "question":
        return (reason or getattr(entry, "text", None) or work.answer or "")[-_QUOTED:]
    return (reason or (verdict and verdict.detail) or "")[:_QUOTED] or None


async def fingerprint(replica: Replica) -> Fingerprint:
    await replica.commit()
    # One statement, so the position and the hashes come from the same commit.
    rows = await asyncio.to_thread(replica.database.rows, "fingerprint")
    tables = {table: (count, digest) for table, count, digest in rows}
    # Compared as it is read, so that a field or a setting that was added later is no difference.
    checkpoint = msgspec.json.decode(tables["checkpoint"][1], type=Checkpoint)
    checkpoint.policy = read_policy(checkpoint.policy).as_tables()
    tables["checkpoint"] = 1, xxh3_64_hexdigest(msgspec.json.encode(checkpoint, order="sorted"))
    return Fingerprint(checkpoint.position, tables)


def grant_of(ledger: Ledger, record: Record) -> Grant:
    terms = ledger.policy.terms(record.agent)
    work = None if record.kind in WORK else ledger.open.get(record.parent or "")
    while work and work.is_approval:  # The review was delegated.
        work = ledger.open.get(work.parent or "")
    return Grant(
        record.for_sending(),
        terms.lease.total_seconds(),
        terms.attempt_timeout.total_seconds(),
        max(terms.max_attempts - record.attempts + record.forgiven, 0),
        work.public() if work else None,
        record.baseline,
        record.inherited_baseline,
        diff=work.diff if work and record.is_approval else record.diff,
    )
