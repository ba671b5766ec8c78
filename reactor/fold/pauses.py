"""What stops an agent from claiming: a pause, a rest, a spent budget, a failing runner."""

from datetime import datetime, timedelta
from typing import NamedTuple

from reactor.fold import costs, lifecycle
from reactor.fold.ledger import Ledger
from reactor.fold.records import Limits, Record, Result
from reactor.fold.transitions import Refusal, Refused
from reactor.policy.durations import doubled
from signalstream.entries import Pause, Report

_HOUR = timedelta(hours=1)
# One piece of work can break a runner. Three in a row say that the runner itself is broken.
_FAILURES_TO_PAUSE = 3
_FIRST_REST, _LONGEST_REST = timedelta(seconds=15), _HOUR
_LONGEST_GIVEN = timedelta(days=8)
_HEAD_START = timedelta(seconds=3)


class Hold(NamedTuple):
    refusal: Refusal
    reason: str


def budget_of(ledger: Ledger, agent: str, runners_own: int | None) -> int | None:
    return ledger.policy.terms(agent).budget or runners_own


def attempts_left(ledger: Ledger, agent: str, budget: int, now: datetime) -> int:
    spent = ledger.limits[agent].spent if agent in ledger.limits else ()
    return budget - sum(count for at, count in spent if now - at < _HOUR)


def hold_on(ledger: Ledger, agent: str, runners_budget: int | None, now: datetime) -> Hold | None:
    limits = ledger.limits.get(agent)
    if limits is None:
        return None
    if limits.paused is not None:
        return Hold("paused", limits.paused)
    if limits.rests_until and now < limits.rests_until:
        until = f"{limits.rests_until:%Y-%m-%d %H:%M:%S} UTC"
        return Hold("resting", f"It met a limit, and rests until {until}. {limits.limit}".strip())
    return over_budget(ledger, agent, runners_budget, now)


def over_budget(
    ledger: Ledger, agent: str, runners_budget: int | None, now: datetime
) -> Hold | None:
    terms, limits = ledger.policy.terms(agent), ledger.limits.get(agent)
    if limits and (terms.daily_usd or terms.daily_tokens):
        spent, until = costs.spent_today(limits, now), "It goes on at 00:00 UTC."
        if terms.daily_usd and (spent.usd or 0) >= terms.daily_usd:
            what = f"${spent.usd:,.2f} today, and its limit is ${terms.daily_usd:,.2f}"
            return Hold("over_daily_limit", f"It has spent {what}. {until}")
        if terms.daily_tokens and spent.tokens >= terms.daily_tokens:
            what = f"{spent.tokens:,} tokens today, and its limit is {terms.daily_tokens:,}"
            return Hold("over_daily_limit", f"It has used {what}. {until}")
        if ledger.rules > 3 and (why := costs.why_no_limit_holds(ledger, agent, now)):
            return Hold("over_daily_limit", why)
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
    if entry.revision not in (None, ledger.limits.get(entry.agent, Limits()).pause_revision):
        raise Refused("view_outdated")
    limits = _limits(ledger, entry.agent)
    limits.pause_revision += ledger.rules > 3
    limits.paused, limits.failures = entry.reason if entry.paused else None, {}
    limits.held_since = None
    if not entry.paused:
        limits.rests_until, limits.rests = None, 0
        limits.uncounted, limits.partial = 0, None
    return Result()


def rest(ledger: Ledger, record: Record, entry: Report) -> None:
    """Hands the work back, and rests its agent for the time given, or for a growing one."""
    limits, now = _limits(ledger, record.agent), ledger.now
    is_in_a_row = limits.held_since and limits.rests_until and now - limits.rests_until < _HOUR
    if ledger.rules > 3 and limits.paused is None and not is_in_a_row:
        limits.held_since = now
    # Attempts that ran side by side have met one and the same limit.
    limits.rests += not (limits.rests_until and now < limits.rests_until)
    wait = min(doubled(_FIRST_REST, limits.rests - 1), _LONGEST_REST)
    if entry.rest_seconds:
        # A provider that keeps naming a few seconds is not believed for ever.
        least = wait / 16 if limits.rests > 3 else timedelta()
        wait = max(min(timedelta(seconds=entry.rest_seconds), _LONGEST_GIVEN), least)
    limits.rests_until = max(now + wait, limits.rests_until or now)
    limits.limit = " ".join((entry.reason or "").split())[:500]
    has_other_work = ledger.queues.head(record.agent) is not None
    lifecycle.hand_back(ledger, record, "limited")
    # This request may be the one that is too much, so another goes first.
    if has_other_work and limits.rests > 1 and record.state == "queued":
        ledger.schedule(record, "retry_at", limits.rests_until + _HEAD_START)


def pause_runner(ledger: Ledger, agent: str, reason: str) -> str:
    limits = _limits(ledger, agent)
    if limits.paused is None:
        limits.paused = reason[:2000]
        limits.pause_revision += ledger.rules > 3
        limits.held_since = ledger.now if ledger.rules > 3 else None
    return limits.paused


def after_run(ledger: Ledger, record: Record, failure: str | None) -> str | None:
    """Counts a reported run. If that pauses the agent, it returns the reason."""
    if failure is None:
        if known := ledger.limits.get(record.agent):
            known.failures.clear()
            known.rests = 0
            if known.paused is None:
                known.held_since = None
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
        for task in lifecycle.side_tasks_of(ledger, record):
            if task.reason == "attempts_exhausted":
                lifecycle.suppress(ledger, task, "resolved", "refunded", ledger.now)
    if is_exhausted or record.state == "queued":
        lifecycle.rest(ledger, record, "requeue", "refunded")
    else:
        ledger.note(record, "refunded")


def _limits(ledger: Ledger, agent: str) -> Limits:
    return ledger.limits.setdefault(agent, Limits())
