"""How things are: each agent's queue, and whether anything needs a person."""

import shlex
from collections.abc import Iterable, Sequence

from reactor.fold.ledger import Ledger
from reactor.fold.queues import is_ready
from reactor.fold.records import Record
from reactor.health.report import Health, QueueHealth
from reactor.obligation import WORK
from reactor.protocol import Loop


def assess(ledger: Ledger, sequence: int, loops: Sequence[Loop]) -> Health:
    owed = sorted(ledger.queues.owed.items())
    queues = [_queue_health(agent, list(records.values())) for agent, records in owed if records]
    reasons = list(_dead_ends(ledger.open.values()))
    served = {loop.agent for loop in loops if loop.state != "gone"}
    unserved = [queue.agent for queue in queues if queue.ready and queue.agent not in served]
    counts = ledger.counts
    paused = {a: b.paused for a, b in sorted(ledger.brakes.items()) if b.paused is not None}
    hints = []
    if unserved:
        names = ", ".join(unserved[:5]) + (" and others" if unserved[5:] else "")
        hints.append(f"No duty loop serves {names}. Start one: reactor duty AGENT -- COMMAND")
    hints += [
        f"{a} is paused. {why} To go on: reactor resume {shlex.quote(a)}"
        for a, why in paused.items()
    ]
    if counts.rejected:
        hints.append("Entries were quarantined. See why: reactor sql 'FROM quarantine'")
    return Health(
        status="unhealthy" if reasons else "ok",
        reasons=reasons,
        hints=hints,
        sequence=sequence,
        signals=counts.signals,
        open=len(ledger.open),
        completed=counts.completed,
        orphans=len(ledger.waiting.orphans),
        quarantined=counts.rejected,
        queues=queues,
        loops=list(loops),
        paused=paused,
    )


def _queue_health(agent: str, records: Sequence[Record]) -> QueueHealth:
    return QueueHealth(
        agent=agent,
        open=len(records),
        ready=sum(map(is_ready, records)),
        debts=sum(record.kind == "semantic_debt" for record in records),
        blocked=sum(record.state == "blocked" for record in records),
        oldest_opened_at=min(record.opened_at for record in records),
    )


def _dead_ends(records: Iterable[Record]) -> Iterable[str]:
    """Nothing reviews a review, so an exhausted one is seen only here."""
    blocked = (r for r in records if r.state == "blocked" and r.kind not in WORK)
    exhausted = [record for record in blocked if record.reason == "attempts_exhausted"]
    for record in exhausted[:10]:
        yield (
            f"{record.agent} has used up its attempts on a {record.kind}. "
            f"See why: reactor explain {record.id[:8]}"
        )
    if exhausted[10:]:
        yield f"{len(exhausted) - 10:,} more reviews or reconciliations are exhausted."
