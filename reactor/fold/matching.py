"""Which obligations a signal is about."""

from collections.abc import Sequence

from reactor.fold import lifecycle
from reactor.fold.ledger import Ledger
from reactor.fold.records import Fact, Record
from reactor.obligation import WORK, Kind, obligation_id
from signalstream.signals import Signal


def addressed(signal: Signal, name: str | None) -> bool:
    """Whether `to` names this party. A field that is left out rules nobody out."""
    to = signal.to
    return to == name or not to or name is None or (isinstance(to, list) and name in to)


def sent_by(signal: Signal, name: str | None) -> bool:
    return signal.sender == name or signal.sender is None or name is None


def in_scope(ledger: Ledger, fact: Fact) -> Sequence[Record]:
    """What is open on the signal's message or, if it names none, earlier in its thread."""
    signal = fact.entry
    if signal.message is not None:
        messages = ledger.threads.get(signal.thread)
        return messages.get(signal.message, ()) if messages else ()
    return [record for record in ledger.in_thread(signal.thread) if record.opened_at <= fact.at]


def ended(ledger: Ledger, signal: Signal) -> Sequence[Record]:
    if signal.message is None:
        return ledger.history.in_thread(signal.thread)
    return ledger.history.on_message(signal.thread, signal.message)


def work_of(records: Sequence[Record], signal: Signal, agent: str | None) -> list[Record]:
    """The work that a signal in the request's direction is about, for one of its recipients."""
    return [
        record
        for record in records
        if record.kind in WORK
        and agent in (None, record.agent)
        and (signal.message is not None or sent_by(signal, record.sender))
    ]


def recipients_or_any(signal: Signal) -> Sequence[str | None]:
    return signal.recipients or [None]


def keep_if_orphan(ledger: Ledger, fact: Fact) -> None:
    signal = fact.entry
    if signal.message is None:
        return
    for records in (ledger.on_message(signal.thread, signal.message), ended(ledger, signal)):
        for record in records:
            if record.announced or (record.kind in WORK and concerns(signal, record.agent)):
                return
    ledger.waiting.add_orphan(fact)


def concerns(signal: Signal, agent: str) -> bool:
    """A debt opens one recipient's work early. Facts about the others wait for the request."""
    if signal.kind in ("ack_received", "answered"):
        return sent_by(signal, agent)
    return addressed(signal, agent)


def is_too_old(ledger: Ledger, fact: Fact, agent: str | None) -> bool:
    return fact.logged_at - fact.at > ledger.policy.terms(agent).claim_within


def open_lone_side_task(
    ledger: Ledger, fact: Fact, message: str | None, about: str | None, kind: Kind, reason: str
) -> None:
    """Opens, once, a review or reconciliation for which there is no work on record."""
    if not has_had(ledger, fact.entry.thread, message, about, kind):
        task = lone_side_task(ledger, fact, message, about, kind, reason)
        ledger.add(task)
        ledger.note(task, f"{kind}_opened")


def lone_side_task(
    ledger: Ledger, fact: Fact, message: str | None, about: str | None, kind: Kind, reason: str
) -> Record:
    signal, terms = fact.entry, ledger.policy.terms(about)
    task = Record(
        id=obligation_id(signal.thread, message, f"lone {kind} {about or ''}"),
        agent=terms.reviewer if kind == "review" else terms.ops,
        kind=kind,
        thread=signal.thread,
        message=message,
        sender=signal.sender,
        text=signal.text,
        reason=reason,
        opened_at=fact.at,
        source=signal.source,
        priority=signal.priority,
        about=about,
        too_old=is_too_old(ledger, fact, about),
    )
    task.claimable = lifecycle.is_claimable(ledger, task)
    return task


def has_had(
    ledger: Ledger, thread: str, message: str | None, about: str | None, kind: Kind
) -> bool:
    records = ledger.ever_on_message(thread, message)
    return any(r.kind == kind and about in (r.about, None) for r in records)
