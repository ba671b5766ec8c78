"""The reactions to a source's word that something has gone wrong."""

from heapq import merge

from reactor.fold import lifecycle, matching, on_request, watching
from reactor.fold.ledger import Ledger
from reactor.fold.records import Fact, Record
from reactor.fold.threads import age, newest_first
from reactor.obligation import FINAL, WORK


def stale(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    for agent in matching.recipients_or_any(signal):
        works = matching.work_of(matching.in_scope(ledger, fact), signal, agent)
        for work in works:
            if lifecycle.is_attended(work):
                ledger.note(work, "stale_but_attended")
            else:
                watching.doubt_if_cut_off(ledger, work)
                lifecycle.go_stale(ledger, work, fact.at)
        if not works and not matching.work_of(matching.ended(ledger, signal), signal, agent):
            matching.open_lone_side_task(ledger, fact, signal.message, agent, "review", "stale")


def delivery_failed(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    reason = signal.reason or "delivery_failed"
    for agent in matching.recipients_or_any(signal):
        works = matching.work_of(matching.in_scope(ledger, fact), signal, agent)
        for work in works:
            ledger.note(work, "delivery_failed")
            is_history = work.reached_at is not None and fact.at < work.reached_at
            if not is_history and not matching.has_had(
                ledger, work.thread, work.message, work.agent, "reconciliation"
            ):
                lifecycle.open_side_task(ledger, work, "reconciliation", reason, fact.at)
        if not works and _is_undelivered(ledger, fact, agent):
            matching.open_lone_side_task(
                ledger, fact, signal.message, agent, "reconciliation", reason
            )


def _is_undelivered(ledger: Ledger, fact: Fact, agent: str | None) -> bool:
    """For a message with no open work: nothing on record shows that it arrived or was dropped."""
    signal = fact.entry
    if signal.message is None:
        return True
    finals = matching.work_of(matching.ended(ledger, signal), signal, agent)
    if any(final.reason != "no_reply_expected" for final in finals):
        return False
    for orphan in ledger.waiting.orphans_of(signal.thread, signal.message):
        other = orphan.entry
        if orphan.at > fact.at and (
            (other.kind == "delivered" and matching.addressed(other, agent))
            or (other.kind in ("ack_received", "answered") and matching.sent_by(other, agent))
        ):
            return False
    return True


def semantic_debt(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    for agent in matching.recipients_or_any(signal):
        works = matching.work_of(matching.in_scope(ledger, fact), signal, agent)
        for work in works:
            _mark_debt(ledger, fact, work)
        if not works and signal.message:
            _debt_unless_ended(ledger, fact, signal.message, agent)


def semantic_debt_reopened(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    for agent in matching.recipients_or_any(signal):
        if signal.message is None:
            work = _latest_work(ledger, fact, agent)
            message, owners = (work.message, {work.agent}) if work else (None, set())
        else:
            message, owners = signal.message, _owners(ledger, fact, agent)
            if not owners:
                _debt_unless_ended(ledger, fact, signal.message, agent)
        for owner in sorted(owners):
            # Work opened after the signal's `at` counts here, or the owner would owe it twice.
            kin = ledger.on_message(signal.thread, message)
            own = (record for record in kin if record.agent == owner and record.kind in WORK)
            latest = max(own, key=age, default=None)
            _reopen(ledger, fact, latest or ledger.past(signal.thread, message).latest[owner])


def _latest_work(ledger: Ledger, fact: Fact, agent: str | None) -> Record | None:
    """A delegated child is its parent's work, so it counts only if there is no other."""
    signal, child = fact.entry, None
    still_open = ledger.open_thread(signal.thread).newest_first([agent] if agent else [], fact.at)
    ended = newest_first(ledger.past(signal.thread, None).work, fact.at)
    for work in merge(still_open, ended, key=age, reverse=True):
        if agent in (None, work.agent) and matching.sent_by(signal, work.sender):
            if not work.chain:
                return work
            child = child or work
    return child


def _owners(ledger: Ledger, fact: Fact, agent: str | None) -> set[str]:
    """Of a named message. A delegated child is reopened only if it alone is named."""
    past = ledger.past(fact.entry.thread, fact.entry.message)
    works = matching.work_of(matching.in_scope(ledger, fact), fact.entry, agent)
    named = {name for name in past.latest if agent in (None, name)}
    asked = {work.agent for work in works if not work.chain} | (named & past.asked)
    return asked or named | {work.agent for work in works}


def _reopen(ledger: Ledger, fact: Fact, latest: Record) -> None:
    if latest.state not in FINAL:
        latest.disputed_at = max(fact.at, latest.disputed_at or fact.at)
        _mark_debt(ledger, fact, latest)
        return
    # A complaint that arrives late, but is older than the signal that answered it, is history.
    is_answered_since = not latest.fence and latest.answered_at and fact.at < latest.answered_at
    if not is_answered_since:
        work = lifecycle.reopen(ledger, latest, fact.entry.reason or "reopened", fact.at)
        work.note, work.due = fact.entry.text, fact.entry.due
        work.too_old = matching.is_too_old(ledger, fact, work.agent)
        lifecycle.open_work(ledger, work, "reopened")


def _mark_debt(ledger: Ledger, fact: Fact, work: Record) -> None:
    # The source has settled what the verdict could not.
    is_settled = work.needs_a_look or (work.state == "answered" and not work.answers)
    standing = work.reason
    lifecycle.become_debt(ledger, work, fact.entry.reason or "semantic_debt")
    if work.state == "blocked" and not is_settled:
        work.reason = standing
    if is_settled:
        lifecycle.rest(ledger, work, "requeue", "semantic_debt")
    else:
        ledger.note(work, "semantic_debt")


def _debt_unless_ended(ledger: Ledger, fact: Fact, message: str, agent: str | None) -> None:
    signal = fact.entry
    if matching.work_of(matching.ended(ledger, signal), signal, agent):
        return
    if agent is None:
        matching.keep_if_orphan(ledger, fact)
        return
    if ledger.policy.knows(agent):
        work = on_request.new_work(ledger, fact, message, agent)
        work.kind, work.reason = "semantic_debt", signal.reason or "semantic_debt"
        if signal.kind == "semantic_debt_reopened":
            work.disputed_at = fact.at
        lifecycle.open_work(ledger, work, "semantic_debt")
    else:
        on_request.misaddressed(ledger, fact, message, agent)
    on_request.adopt_orphans(ledger, signal.thread, message)
