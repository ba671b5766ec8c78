"""Log time follows the server's clock, and only a tick can take it back after that was wrong."""

from datetime import datetime, timedelta

from reactor.fold.indexes import DEADLINES
from reactor.fold.ledger import Ledger, by_number
from reactor.fold.records import Record

JITTER = timedelta(seconds=2)
"""A step back of no more than this is simply waited out."""
_PAST = ("opened_at", "queued_at", "delivered_at", "acked_at", "answered_at", "reached_at")


def turn_back(ledger: Ledger, now: datetime) -> None:
    """Each wait keeps what was left of it, and nothing open has happened in the future."""
    error, ledger.now = ledger.now - now, now
    ledger.deadlines.clear()
    ledger.open_threads.clear()
    for record in sorted(ledger.open.values(), key=by_number):
        if _correct(ledger, record, error):
            ledger.queues.offer(record)
            ledger.note(record, "clock_corrected")
        for name in DEADLINES:
            if (moment := getattr(record, name)) is not None and moment > now:
                ledger.deadlines.add(record, name, moment)
    for limits in ledger.limits.values():
        limits.spent = [(at - error, count) for at, count in limits.spent]
        limits.rests_until = limits.rests_until and limits.rests_until - error
        limits.busy_at = limits.busy_at and min(limits.busy_at, now)
    for goal in ledger.goals.values():
        goal.since = min(goal.since, now)
        goal.not_before = goal.not_before and goal.not_before - error
    ledger.scheduled_since = {name: min(at, now) for name, at in ledger.scheduled_since.items()}


def _correct(ledger: Ledger, record: Record, error: timedelta) -> bool:
    now, waits = ledger.now, ["debt_at", "lease_until", "retry_at"]
    # A requester's own `due` never came from this clock.
    default_due = record.opened_at + ledger.policy.terms(record.agent).stale_after
    if record.opened_at > now and record.due == default_due:
        waits += ["due", "stale_at"]
    elif record.stale_at != record.due:
        waits.append("stale_at")
    moments = {name: getattr(record, name) for name in (*waits, *_PAST, "disputed_at")}
    ahead = {name: moment for name, moment in moments.items() if moment and moment > now}
    for name, moment in ahead.items():
        setattr(record, name, moment - error if name in waits else now)
    for answer in record.answers:
        answer.at = min(answer.at, now)
    return bool(ahead)
