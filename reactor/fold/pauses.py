"""What stops an agent from claiming: a pause, a spent budget, a runner that keeps failing."""

from datetime import datetime, timedelta
from typing import NamedTuple

from reactor.fold import lifecycle
from reactor.fold.ledger import Ledger
from reactor.fold.records import Limits, Record, Result
from reactor.fold.transitions import Refusal
from signalstream.entries import Pause

_HOUR = timedelta(hours=1)
# One piece of work can break a runner. Three in a row say that the runner itself is broken.
_FAILURES_TO_PAUSE = 3


class Hold(NamedTuple):
    refusal: Refusal
    reason: str


def budget_of(ledger: Ledger, agent: str, runners_own: int | None) -> int | None:
    return ledger.policy.terms(agent).budget or runners_own


def attempts_left(ledger: Ledger, agent: str, budget: int, now: datetime) -> int:
    limits = ledger.limits.get(agent)
    return (
        budget - sum(count for at, count in limits.spent if now - at < _HOUR) if limits else budget
    )


def hold_on(ledger: Ledger, agent: str, runners_budget: int | None, now: datetime) -> Hold | None:
    limits = ledger.limits.get(agent)
    if limits is None:
        return None
    if limits.paused is not None:
        return Hold("paused", limits.paused)
    budget = budget_of(ledger, agent, runners_budget)
    if budget and attempts_left(ledger, agent, budget, now) <= 0:
        return Hold("over_budget", f"It has spent its budget of {budget:,} attempts an hour.")
    return None


def spend(ledger: Ledger, agent: str, attempts: int) -> None:
    """Counted by the minute, so that a large budget needs no more memory than a small one."""
    limits, now = _limits(ledger, agent), ledger.now
    spent = [(at, count) for at, count in limits.spent if now - at < _HOUR]
    if spent and spent[-1][0].timestamp() // 60 == now.timestamp() // 60:
        attempts += spent.pop()[1]
    limits.spent = [*spent, (now, attempts)]


def pause(ledger: Ledger, entry: Pause) -> Result:
    limits = _limits(ledger, entry.agent)
    limits.paused, limits.failures = entry.reason if entry.paused else None, {}
    return Result()


def pause_runner(ledger: Ledger, agent: str, reason: str) -> str:
    limits = _limits(ledger, agent)
    if limits.paused is None:
        limits.paused = reason[:2000]
    return limits.paused


def after_run(ledger: Ledger, record: Record, failure: str | None) -> str | None:
    """Counts a reported run. If that pauses the agent, it returns the reason."""
    if failure is None:
        if record.agent in ledger.limits:
            ledger.limits[record.agent].failures.clear()
        return None
    limits = _limits(ledger, record.agent)
    limits.failures[record.id] = limits.failures.get(record.id, 0) + 1
    if len(limits.failures) < _FAILURES_TO_PAUSE and limits.paused is None:
        return None
    failures, limits.failures = limits.failures, {}
    for obligation, attempts in sorted(failures.items()):
        if failed := ledger.open.get(obligation):
            _refund(ledger, failed, attempts)
    reason = f"Its runner failed on {_FAILURES_TO_PAUSE} obligations in a row. {failure}"
    return pause_runner(ledger, record.agent, reason)


def _refund(ledger: Ledger, record: Record, attempts: int) -> None:
    record.attempts -= attempts
    record.forgiven = min(record.forgiven, record.attempts)
    is_exhausted = record.state == "blocked" and record.reason == "attempts_exhausted"
    if is_exhausted:
        record.reason = "run_failed"
        for aide in lifecycle.aides_of(ledger, record):
            if aide.reason == "attempts_exhausted":
                lifecycle.suppress(ledger, aide, "resolved", "refunded", ledger.now)
    if is_exhausted or record.state == "queued":
        lifecycle.rest(ledger, record, "requeue", "refunded")
    else:
        ledger.note(record, "refunded")


def _limits(ledger: Ledger, agent: str) -> Limits:
    return ledger.limits.setdefault(agent, Limits())
