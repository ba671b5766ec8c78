"""An agent's timeline and self-state. They are read from the store when someone asks."""

import asyncio

from omega.memory.rules import Experience, is_in_force, keys_of, targets_of
from omega.requests import interaction_kind
from reactor.fold.indexes import rank
from reactor.fold.records import Record
from reactor.memory.events import EVERY_RULE, FAILURES, SUCCESSES, excerpt, read_events
from reactor.memory.planner import Planner
from reactor.memory.shapes import Memory, MemoryEvent, SelfState
from reactor.obligation import WORK
from reactor.replica.replica import Replica
from reactor.store.database import Database
from reactor.store.store_history import read_records
from signalstream.redaction import Redactor

_RECALLED = 10


async def read_memory(
    replica: Replica, planner: Planner, agent: str, thread: str | None, limit: int, like: str | None
) -> Memory:
    await replica.commit()
    ledger, redactor = replica.ledger, planner.redactor
    past = await asyncio.to_thread(_Past, replica.database, redactor, agent, thread, limit)
    if like:
        await planner.load(replica)
        await planner.catch_up()
    rules = ledger.experience.get(agent, Experience()).rules()
    owed = (r for r in ledger.queues.of(agent) if r.kind in WORK and thread in (None, r.thread))
    active = min(owed, key=lambda r: (r.state != "reviewing", rank(r)), default=None)
    contract = active.contract if active else None
    last, work = past.timeline[-1] if past.timeline else None, past.last_work or active
    state = SelfState(
        active_goal=excerpt(active.text, redactor) if active else None,
        active_targets=redactor.value(targets_of(contract)),
        required_keys=redactor.value(keys_of(contract)),
        last_interaction_kind=interaction_kind(work.text or "", work.contract) if work else None,
        last_task=excerpt(work.text, redactor) if work else None,
        last_outcome_status=last.outcome if last else None,
        last_error_kind=past.failure.error or past.failure.outcome if past.failure else None,
        last_successful_task=past.success.task if past.success else None,
        last_failed_task=past.failure.task if past.failure else None,
        learned_constraints=[rule.constraint for rule in rules if is_in_force(rule)],
    )
    return Memory(
        agent=agent,
        thread=thread,
        self_state=state,
        timeline=past.timeline,
        rules=rules,
        recalled=planner.search(agent, like, _RECALLED) if like else [],
    )


class _Past:
    def __init__(
        self, database: Database, redactor: Redactor, agent: str, thread: str | None, limit: int
    ) -> None:
        whose = {"agent": agent, "thread": thread}

        def last(rules: str, *, overruled: bool) -> MemoryEvent | None:
            steps = database.rows(
                "latest_events", rules=rules, limit=1, overruled=overruled, **whose
            )
            return next(iter(read_events(database, steps, redactor)), None)

        steps = database.rows(
            "latest_events", rules=EVERY_RULE, limit=limit, overruled=True, **whose
        )
        self.timeline = read_events(database, steps[::-1], redactor)
        self.success = last(SUCCESSES, overruled=True)
        self.failure = last(FAILURES, overruled=False)
        latest = read_records(database, [step[1] for step in steps[:1]])
        self.last_work: Record | None = next(iter(latest.values()), None)
