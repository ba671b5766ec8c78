"""Work that only waits in a queue is not late, so `stale_after` starts again for it."""

from datetime import datetime

from reactor.fold.ledger import Ledger
from reactor.fold.records import Limits, Record


def note_busy(ledger: Ledger, record: Record) -> None:
    """At a claim or a renewal."""
    if ledger.rules > 3:
        limits = ledger.limits.get(record.agent) or ledger.limits.setdefault(record.agent, Limits())
        limits.busy_at, limits.busy_with = ledger.now, record.id


def put_off(ledger: Ledger, work: Record, since: datetime) -> bool:
    """False if that leaves it overdue, or if its `due` is the requester's own."""
    stale_after = ledger.policy.terms(work.agent).stale_after
    is_default = work.due == work.opened_at + stale_after or work.was_put_off
    if not is_default or since + stale_after <= ledger.now:
        return False
    work.due, work.was_put_off = since + stale_after, True
    ledger.schedule(work, "stale_at", work.due)
    return True


def waits_in_queue(ledger: Ledger, work: Record) -> bool:
    """Call when it is due. If so, it is put off."""
    since = _last_sign_of_life(ledger, work) if ledger.rules > 3 else None
    if since is None or not put_off(ledger, work, since):
        return False
    ledger.note(work, "waits_in_queue")
    return True


def _last_sign_of_life(ledger: Ledger, work: Record) -> datetime | None:
    """Of whatever it waits for."""
    if work.awaits:
        # Work that it waits for goes stale itself, if anything is wrong with that.
        return ledger.now if work.state == "queued" or work.reason == "dependency_blocked" else None
    while child := ledger.open.get(work.child or ""):
        work = child
    if work.state == "reviewing":
        return ledger.now
    limits = ledger.limits.get(work.agent)
    if work.state != "queued" or not work.claimable or limits is None or limits.paused is not None:
        return None
    busy_at = limits.busy_at if limits.busy_with != work.id else None
    return max(filter(None, (busy_at, limits.rests_until)), default=None)
