"""The reactions to a request's ordinary progress: delivery, ACK, answer and close."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import islice

from msgspec.structs import replace

from reactor.fold import costs, lifecycle, matching, watching
from reactor.fold.ledger import Ledger, by_number
from reactor.fold.records import Answer, Fact, Record
from reactor.fold.threads import Lack
from reactor.obligation import FINAL, WORK
from signalstream.run_fields import run_fields
from signalstream.signals import MARKER

# Enough for any real exchange under one lease, and a bound on what a chatty agent can pile up.
MAX_WAITING_ANSWERS = 16
_SKEW = timedelta(seconds=10)
_AFTERMATH = timedelta(minutes=10)


def queued(ledger: Ledger, fact: Fact) -> None:
    for work in _sent(ledger, fact, _in_scope(ledger, fact, "queued")):
        if work.queued_at is None or fact.at < work.queued_at:
            work.queued_at = fact.at
        ledger.note(work, "queued")


def delivered(ledger: Ledger, fact: Fact) -> None:
    records = _in_scope(ledger, fact, "delivered")
    for work in _sent(ledger, fact, records):
        if work.delivered_at is None or fact.at < work.delivered_at:
            work.delivered_at = fact.at
        _reach(work, fact)
        ledger.note(work, "delivered")
    for record in records:
        if record.kind == "reconciliation" and matching.addressed(fact.entry, record.about):
            _reconcile(ledger, fact, record)


def ack_received(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    found = False
    for record in _in_scope(ledger, fact, "ack_received"):
        if record.kind == "reconciliation" and _is_from_recipient(fact, record):
            _reconcile(ledger, fact, record)
        elif record.kind not in WORK:
            if signal.message and signal.sender == record.agent and record.state not in FINAL:
                _acknowledge(ledger, fact, record)
        elif matching.sent_by(signal, record.agent) and (
            signal.message or matching.addressed(signal, record.sender)
        ):
            found = True
            _acknowledge(ledger, fact, record)
    if not found:
        matching.keep_if_orphan(ledger, fact)


def answered(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    if signal.message and signal.actions != [] and watching.is_watched(ledger, signal.source):
        watching.agent_worked(ledger, signal.thread, signal.sender or "", signal.message, fact.at)
    records = matching.in_scope(ledger, fact) if signal.message else _last_asked(ledger, fact)
    if len(records) == 1 and records[0].agent == signal.sender and signal.message:
        _answer(ledger, fact, records[0])
        return
    owed = [record for record in records if record.agent == signal.sender]
    if signal.message is None:
        owed = [record for record in owed if record.kind in WORK]
    elif len(owed) > 1:
        # An agent who also reviews its own work answers the work, not both.
        owed = [record for record in owed if record.kind in WORK] or owed
    for record in owed:
        _answer(ledger, fact, record)
    if len(records) > len(owed):
        message = owed[0].message if owed else signal.message
        for record in records:
            if record.kind == "reconciliation":
                is_reply = signal.sender and _is_from_recipient(fact, record)
                if is_reply and record.message in (None, message):
                    _reconcile(ledger, fact, record)
            elif record.kind in WORK and signal.message and not owed:
                ledger.note(record, "answer_from_another")
    if not owed:
        matching.keep_if_orphan(ledger, fact)
        if signal.message is None and ledger.rules > 1:
            _answer_early(ledger, fact)


def _last_asked(ledger: Ledger, fact: Fact) -> list[Record]:
    """The work that an answer with no `message` is for, and what it may reconcile."""
    signal, thread = fact.entry, ledger.open_thread(fact.entry.thread)
    own = thread.newest_first([signal.sender or ""], fact.at)
    asked = [*islice((work for work in own if matching.addressed(signal, work.sender)), 1)]
    messages = {None, *(work.message for work in asked)}
    kin = (record for message in messages for record in ledger.on_message(signal.thread, message))
    side_tasks = (r for r in kin if r.kind == "reconciliation" and r.opened_at <= fact.at)
    return [*asked, *sorted(side_tasks, key=by_number)]


def _in_scope(ledger: Ledger, fact: Fact, kind: Lack) -> Sequence[Record]:
    signal = fact.entry
    if signal.message is not None or ledger.rules < 3 or signal.reason == "cancelled":
        return matching.in_scope(ledger, fact)
    # A chat sends one of these each turn, so work that has had one is left out, but for the latest.
    agents = [signal.sender] if kind == "ack_received" and signal.sender else signal.recipients
    agents = [] if kind == "closed" or (kind == "ack_received" and not signal.sender) else agents
    thread = ledger.open_thread(signal.thread)
    latest = islice(thread.newest_first(agents, fact.at), 1)
    side_tasks = thread.reconciliations(agents) if kind in ("delivered", "ack_received") else ()
    found = (*thread.lacking(kind, agents), *latest, *side_tasks)
    return sorted({r.id: r for r in found if r.opened_at <= fact.at}.values(), key=by_number)


def _answer_early(ledger: Ledger, fact: Fact) -> None:
    """An answer that is dated before its request. Two hosts' clocks may differ by a little."""
    signal = fact.entry

    def is_asked(record: Record) -> bool:
        is_owed = record.agent == signal.sender and record.kind in WORK
        return is_owed and matching.addressed(signal, record.sender)

    later = list(filter(is_asked, ledger.open_thread(signal.thread).work_of(signal.sender)))
    if not later:
        if ledger.judges_inline:
            _keep_early(ledger, fact)
        return
    work = min(later, key=lambda record: (record.opened_at, record.number))
    is_near = work.opened_at - fact.at <= _SKEW and work.kind != "reopened"
    # Soon after other work, it is more likely to be a last word on that.
    ended = filter(is_asked, reversed(ledger.past(signal.thread, None).work)) if is_near else ()
    if is_near and not any(r.ended_at and fact.at - r.ended_at < _AFTERMATH for r in ended):
        _answer(ledger, replace(fact, at=work.opened_at), work)
    else:
        ledger.note(work, "answer_predates_request")


def _keep_early(ledger: Ledger, fact: Fact) -> None:
    early = ledger.early_answers
    early.pop(fact.entry.thread, None)
    early[fact.entry.thread] = fact
    while fact.logged_at - (oldest := next(iter(early.values()))).logged_at > _SKEW:
        del early[oldest.entry.thread]


def take_early_answer(ledger: Ledger, request: Fact) -> None:
    """Sorting a file by time may have put an answer just before the request that it followed."""
    fact = ledger.early_answers.pop(request.entry.thread, None)
    if fact and fact.sequence > request.sequence and request.at - fact.at <= _SKEW:
        _answer_early(ledger, fact)


def closed(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    works = [
        work
        for work in _in_scope(ledger, fact, "closed")
        if work.kind in WORK
        and (
            matching.addressed(signal, work.agent)
            or (signal.sender == work.agent and matching.addressed(signal, work.sender))
        )
    ]
    if not works:
        matching.keep_if_orphan(ledger, fact)
    elif signal.unknown:
        costs.charge(ledger, works[0], costs.usage_of(signal, ledger.rules), fact.at)
    if signal.reason == "cancelled" and signal.sender:
        for work in sorted(works, key=lambda record: len(record.chain)):
            if work.sender == signal.sender and work.state not in FINAL:
                watching.copy_went_on(ledger, work)
                lifecycle.suppress(ledger, work, "cancelled", "closed", fact.at)
    for work in works:
        if work.state == "queued" and work.is_fresh and not work.is_unsure:
            lifecycle.become_debt(ledger, work, "closed_without_answer")
        if work.state not in FINAL:
            ledger.note(work, "closed")


def _sent(ledger: Ledger, fact: Fact, records: Sequence[Record]) -> list[Record]:
    signal = fact.entry
    works = []
    for record in records:
        if (
            record.kind in WORK
            and (signal.to == record.agent or matching.addressed(signal, record.agent))
            and (signal.message or matching.sent_by(signal, record.sender))
        ):
            works.append(record)
    if not works:
        matching.keep_if_orphan(ledger, fact)
    return works


def _reach(work: Record, fact: Fact) -> None:
    if work.reached_at is None or fact.at > work.reached_at:
        work.reached_at = fact.at


def _is_from_recipient(fact: Fact, task: Record) -> bool:
    """Where the recipient is unknown, anyone may be it but the agent who owes the side task."""
    if task.about is None:
        return fact.entry.sender != task.agent
    return matching.sent_by(fact.entry, task.about)


def _reconcile(ledger: Ledger, fact: Fact, task: Record) -> None:
    # For an unknown recipient this is the request's only obligation, and no ACK may end that.
    if task.opened_at <= fact.at and task.state not in FINAL and not (task.announced or task.chain):
        lifecycle.suppress(ledger, task, "resolved", "message_arrived", fact.at)


def _predates_reopening(fact: Fact, record: Record) -> bool:
    # A complaint has a message of its own, so nothing that names it is about the earlier round.
    if record.is_complaint and fact.entry.message:
        return False
    # A signal with no time of its own is later than whatever stands before it in the log.
    if fact.entry.at is None:
        return record.kind == "reopened" and fact.at < record.opened_at
    return record.kind == "reopened" and fact.at <= record.opened_at


def _predates_reviewed_answer(ledger: Ledger, fact: Fact, review: Record) -> bool:
    work: Record | None = review
    while work and work.kind not in WORK:  # A review can be delegated.
        work = ledger.open.get(work.parent or "")
    return bool(work and work.answered_at and fact.at < work.answered_at)


def _acknowledge(ledger: Ledger, fact: Fact, record: Record) -> None:
    _reach(record, fact)
    if record.copy == "snapshot":  # It has every reply, so "on it" and no more is a promise.
        watching.copy_went_on(ledger, record)
        record.copy = None
    is_first = record.acked_at is None or fact.at < record.acked_at
    if is_first and (record.kind != "reopened" or not _predates_reopening(fact, record)):
        record.acked_at = fact.at
        if record.is_fresh and record.answered_at is None:
            grace = ledger.policy.terms(record.agent).ack_grace
            ledger.schedule(record, "debt_at", fact.at + grace)
    ledger.note(record, "acked")


def _answer(ledger: Ledger, fact: Fact, record: Record) -> None:
    if (record.kind == "reopened" and _predates_reopening(fact, record)) or (
        record.disputed_at is not None and fact.at < record.disputed_at
    ):
        ledger.note(record, "answer_predates_reopening")
        return
    if record.is_approval and _predates_reviewed_answer(ledger, fact, record):
        ledger.note(record, "review_predates_answer")
        return
    if record.judged_until and fact.at < record.judged_until:
        ledger.note(record, "answer_judged_by_hook")
        return
    _reach(record, fact)
    watching.copy_went_on(ledger, record)
    signal, record.copy = fact.entry, None
    answer = Answer(fact.number, fact.at, signal.text, signal.actions)
    if signal.unknown:
        answer = replace(answer, **run_fields(signal))
        answer.masked = str(signal.unknown[MARKER])[:64] if MARKER in signal.unknown else None
        # A hook that holds the work reports the cost itself.
        if not (record.judged_until and record.state == "reviewing"):
            answer.usage = costs.charge(
                ledger, record, costs.usage_of(signal, ledger.rules), fact.at
            )
    if record.is_in_review:
        ledger.note(record, "answer_during_review")
    elif lifecycle.is_attended(record):
        record.answers = (*record.answers[: MAX_WAITING_ANSWERS - 1], answer)
        ledger.note(record, "answer_waits")
    else:
        record.answers = (answer,)
        lifecycle.present_answer(ledger, record)
