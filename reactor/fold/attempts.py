"""Claims, leases and reports: the log decides who holds what."""

from datetime import timedelta

from msgspec.structs import replace

from reactor.fold import (
    continuation,
    costs,
    default_contract,
    learning,
    lifecycle,
    pauses,
    queue_wait,
    verdicts,
    watching,
)
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record, Result
from reactor.fold.transitions import Refusal, Refused
from reactor.obligation import APPROVAL, was_interrupted
from reactor.policy.terms import RULES_3_HOSTS
from signalstream.entries import AttemptEntry, Baseline, Claim, Renewal, Report
from signalstream.signals import Usage

_NO_RUN = ("released", "paused", "limited")


def find_open(ledger: Ledger, obligation: str, agent: str | None = None) -> Record:
    record = ledger.open.get(obligation)
    if record is None:
        raise Refused("already_final" if ledger.history.final(obligation) else "unknown_obligation")
    if agent is not None and record.agent != agent:
        raise Refused("not_yours")
    return record


def claim(ledger: Ledger, entry: Claim) -> Result:
    agent, limit = entry.agent, entry.limit
    if hold := pauses.hold_on(ledger, agent, entry.budget, ledger.now):
        raise Refused(hold.refusal)
    if budget := pauses.budget_of(ledger, agent, entry.budget):
        limit = min(limit, pauses.attempts_left(ledger, agent, budget, ledger.now))
    fences: dict[str, int] = {}
    if entry.obligation is not None:
        record = find_open(ledger, entry.obligation, agent)
        hosts = ledger.policy.sources if ledger.rules > 3 else RULES_3_HOSTS
        if entry.as_host and record.source in hosts and not record.awaits:
            return _grant_to_host(ledger, record, entry)
        refusal = why_not_ready(record)
        if refusal and not (entry.at_once and refusal == "backing_off"):
            raise Refused(refusal)
        fences[record.id] = _grant(ledger, record, entry)
    else:
        while len(fences) < limit and (head := ledger.queues.head(agent)):
            fences[head.id] = _grant(ledger, head, entry)
    if budget and (runs := sum(not ledger.open[granted].is_approved for granted in fences)):
        pauses.spend(ledger, agent, runs)
    return Result(fences=fences)


def _grant_to_host(ledger: Ledger, record: Record, entry: Claim) -> Result:
    """The host has done the work already, and its hook is about to judge it."""
    if continuation.has_given_up(record):
        ledger.move(record, "requeue")
    if record.state != "queued":
        raise Refused(why_not_ready(record) or "not_queued")
    record.judged_until = ledger.now
    return Result(fences={record.id: _grant(ledger, record, entry)})


def why_not_ready(record: Record) -> Refusal | None:
    if record.state != "queued":
        return "already_claimed" if record.state == "reviewing" else "not_queued"
    if not record.claimable:
        return "dependency_open" if record.awaits else "not_claimable"
    return "backing_off" if record.retry_at else None


def renew(ledger: Ledger, entry: Renewal) -> Result:
    record = _leased(ledger, entry)
    _extend(ledger, record)
    ledger.changes.obligations[record.id] = record
    return Result()


def baseline(ledger: Ledger, entry: Baseline) -> Result:
    record = _leased(ledger, entry)
    if record.baseline is None:
        record.baseline, record.inherited_baseline = entry.baseline, None
        ledger.note(record, "baseline")
    return Result()


def report(ledger: Ledger, entry: Report) -> Result:
    if entry.ending == "stopped":
        return _stopped(ledger, entry)
    record = _fenced(ledger, entry)
    _check_report(record, entry)
    if entry.usage is None and not entry.is_uncounted:
        return _report(ledger, record, entry, None)
    usage = costs.charge_attempt(ledger, record, entry)
    return replace(_report(ledger, record, entry, usage), usage=usage)


def _stopped(ledger: Ledger, entry: Report) -> Result:
    """What an attempt left behind when its lease was taken. It changes no state."""
    record = ledger.find(entry.obligation)
    if record is None:
        raise Refused("unknown_obligation")
    if record.agent != entry.agent:
        raise Refused("not_yours")
    if not 0 < entry.fence <= record.fence:
        raise Refused("stale_fence")
    usage = costs.charge_attempt(ledger, record, entry)
    ledger.note(record, "stopped")
    return Result(state=record.state, usage=usage)


def _report(ledger: Ledger, record: Record, entry: Report, usage: Usage | None) -> Result:
    is_accepted = entry.verdict is not None and entry.verdict.outcome == "accepted"
    if record.state != "reviewing" and record.awaits:
        raise Refused("dependency_open")
    if record.state != "reviewing" and not (is_accepted and entry.ending == "answered"):
        # The lease is over. Proven work still counts; nothing else may undo what happened since.
        is_exhausted = record.state == "blocked" and record.reason == "attempts_exhausted"
        if entry.ending in _NO_RUN or not (record.state == "queued" or is_exhausted):
            record.reported = record.fence
            ledger.note(record, "late_report")
            return Result(state=record.state)
    record.reported = record.fence
    if entry.ending in _NO_RUN:
        return _hand_back(ledger, record, entry)
    if usage and entry.verdict:
        costs.note_refusal(record, entry.verdict, usage)
    result = _end_attempt(ledger, record, entry)
    verdict = entry.verdict if entry.ending == "answered" else None
    failure = (verdict.detail or "") if verdict and verdict.error == "run_failed" else None
    paused = None if was_interrupted(verdict) else pauses.after_run(ledger, record, failure)
    return Result(result.refusal, obligation=result.obligation, state=record.state, paused=paused)


def expire(ledger: Ledger, record: Record) -> None:
    record.note = f"Attempt {record.attempts} went silent, and its lease expired."
    if record.budget and ledger.rules > 3 and not record.is_approved:
        costs.note_uncounted(ledger, record)
    lifecycle.retry(ledger, record, "lease_expired")


def _grant(ledger: Ledger, record: Record, entry: Claim) -> int:
    ledger.move(record, "claim")
    record.holder = entry.holder
    if entry.budget and ledger.rules > 2:
        record.budget = entry.budget
    if not record.fence:
        default_contract.bind(ledger, record)
    record.fence += 1
    record.attempts += 1
    _extend(ledger, record, entry.lease_seconds or 0, is_exact=not entry.as_host)
    ledger.note(record, "claimed")
    return record.fence


def _extend(ledger: Ledger, record: Record, seconds: float = 0, is_exact: bool = False) -> None:
    queue_wait.note_busy(ledger, record)
    terms = ledger.policy.terms(record.agent)
    term = terms.lease
    if seconds:
        asked = timedelta(seconds=seconds)
        term = max(term, min(asked, terms.attempt_timeout))
        if is_exact and ledger.rules > 3:
            term = min(term, asked)
    if record.lease_until is None or ledger.now + term > record.lease_until:
        ledger.schedule(record, "lease_until", ledger.now + term)


def _fenced(ledger: Ledger, entry: AttemptEntry) -> Record:
    record = find_open(ledger, entry.obligation, entry.agent)
    if entry.fence != record.fence or not record.fence:
        raise Refused("stale_fence")
    return record


def _leased(ledger: Ledger, entry: AttemptEntry) -> Record:
    record = _fenced(ledger, entry)
    if record.state != "reviewing":
        raise Refused("lease_lost")
    return record


def _check_report(record: Record, entry: Report) -> None:
    if entry.ending == "answered":
        if entry.verdict is None:
            raise Refused("incomplete_report")
        verdicts.check_verdict(record, entry.verdict, entry.contract)
        is_own = record.is_approval and record.agent == record.about
        if is_own and entry.route_reason != APPROVAL:
            raise Refused("own_work")
    elif entry.ending in ("blocked", "suppressed", "paused") and not entry.reason:
        raise Refused("incomplete_report")
    if record.reported == record.fence:
        raise Refused("already_reported")


def _end_attempt(ledger: Ledger, record: Record, entry: Report) -> Result:
    reason = entry.reason or ""
    if entry.ending == "answered" and entry.verdict:
        # An `answered` signal that waited for this attempt counts only if it yields no verdict.
        record.answers, record.follow_up, record.debt_at = (), None, None
        record.answer, record.answered_at = entry.text, ledger.now
        record.reached_at, record.copy = ledger.now, None
        if entry.called_tools:
            watching.agent_worked(ledger, record.thread, record.agent, record.message, ledger.now)
        has_asked = entry.verdict.error == "needs_input" and ledger.rules > 2
        if has_asked or entry.verdict.outcome == "unsure" or was_interrupted(entry.verdict):
            record.excused_attempts += 1
        ledger.move(record, "answer")
        if not (entry.verdict.evidence and record.is_approved):
            learning.learn(ledger, record, entry.verdict, entry.constraints)
        verdicts.apply_verdict(
            ledger, record, entry.verdict, ledger.now, by_attempt=True, diff=entry.diff
        )
    elif entry.ending == "delegated":
        return _delegate(ledger, record, entry)
    elif entry.ending == "blocked":
        lifecycle.block(ledger, record, reason, "blocked_by_agent")
    else:
        lifecycle.suppress(ledger, record, reason, "suppressed_by_agent", ledger.now)
        lifecycle.open_review(ledger, record, "suppressed_by_agent", ledger.now)
    return Result()


def _hand_back(ledger: Ledger, record: Record, entry: Report) -> Result:
    if entry.ending == "limited":
        pauses.rest(ledger, record, entry)
        return Result(state=record.state)
    is_pause = entry.ending == "paused"
    lifecycle.hand_back(ledger, record, "runner_paused" if is_pause else "released")
    paused = pauses.pause_runner(ledger, record.agent, entry.reason or "") if is_pause else None
    return Result(state=record.state, paused=paused)


def _delegate(ledger: Ledger, record: Record, entry: Report) -> Result:
    try:
        to = lifecycle.check_delegation(ledger, record, entry.to)
    except Refused as refused:
        # The attempt is over all the same; the next one is told why.
        record.note = f"Delegating to {entry.to} was refused: {refused.name}."
        lifecycle.retry(ledger, record, refused.name)
        return Result(refusal=refused.name)
    child = lifecycle.delegate(ledger, record, to, entry.reason)
    return Result(obligation=child.id)
