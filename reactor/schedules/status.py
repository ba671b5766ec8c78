"""Where each schedule stands, as the log and the time alone tell it."""

from datetime import datetime, timedelta

import msgspec

from reactor.fold.ledger import Ledger
from reactor.fold.occurrences import SCHEDULE
from reactor.obligation import WORK
from reactor.policy.cron import is_timezone
from signalstream.entries import FORMAT_VERSION
from signalstream.signals import Signal

_GRACE = timedelta(seconds=30)


class ScheduleStatus(msgspec.Struct, kw_only=True):
    name: str
    agent: str
    cron: str
    timezone: str
    text: str
    next_at: datetime | None = None
    """None if this machine does not know the time zone."""
    last_at: datetime | None = None
    """The latest occurrence, which stands for any that were missed before it."""
    obligation: str | None = None
    """What that occurrence opened, or was joined to."""
    state: str | None = None
    """That obligation's."""
    fault: str | None = None
    """Why it opens nothing, with the remedy."""


def schedule_statuses(ledger: Ledger, now: datetime) -> list[ScheduleStatus]:
    return [schedule_status(ledger, name, now) for name in sorted(ledger.policy.schedules)]


def schedule_status(ledger: Ledger, name: str, now: datetime) -> ScheduleStatus:
    from reactor.schedules.times import last_occurrence, next_occurrence  # Slow to import.

    schedule, since = ledger.policy.schedules[name], ledger.scheduled_since.get(name, now)
    cron, timezone = schedule.cron, schedule.timezone
    status = ScheduleStatus(
        name=name, agent=schedule.agent, cron=cron, timezone=timezone, text=schedule.text
    )
    if not is_timezone(timezone):
        status.fault = f"This machine has no time zone {timezone!r}. Upgrade the package tzdata."
        return status
    status.next_at = next_occurrence(cron, timezone, max(now, since))
    status.last_at = last_occurrence(cron, timezone, since, now)
    if status.last_at:
        key = _key(name, status.last_at)
        known = ledger.ever_on_message(key, key)
        if works := [record for record in known if record.kind in WORK and not record.chain]:
            work = max(works, key=lambda record: record.number)
            if holder := work.continues:
                work = ledger.find(holder) or work
            status.obligation, status.state = work.id, work.state
        elif now - status.last_at > _GRACE:
            status.fault = "Its last occurrence has opened nothing. See what `reactor up` logs."
    return status


def request_of(ledger: Ledger, name: str, occurrence: datetime) -> Signal:
    """The same from every reactor, so the fold takes all but the first as repeats.

    It has no `at`, or one that is made up for after a long outage would be too old to claim.
    Its thread is its own, or it would pass for the answer to the last occurrence's question.
    """
    schedule, key = ledger.policy.schedules[name], _key(name, occurrence)
    return Signal(
        v=FORMAT_VERSION,
        id=key,
        source=SCHEDULE,
        kind="received",
        thread=key,
        sender=SCHEDULE,
        to=schedule.agent,
        text=schedule.text,
        contract=schedule.contract,
    )


def _key(name: str, occurrence: datetime) -> str:
    return f"{SCHEDULE}:{name}:{occurrence:%Y-%m-%dT%H:%MZ}"
