"""A message that goes on with an open request: the answer to its question, or "try again"."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from reactor.fold import lifecycle, matching, watching
from reactor.fold.ledger import ByThread, Ledger
from reactor.fold.records import Fact, Record
from reactor.obligation import WORK, Exchange
from signalstream.run_fields import continues
from signalstream.signals import Contract, Signal

_KEPT_EXCHANGES = 8
_MAX_MESSAGES = 1000
MAX_EXCHANGED = 4000
# What a verdict or a spent limit blocked, and no operator or dependency.
_GAVE_UP = frozenset({"needs_input", "declined", "unsure", "attempts_exhausted"})


def redirected(ledger: Ledger, fact: Fact) -> Fact:
    """What is said of a message that continues another is said of that other."""
    signal = fact.entry
    work = ledger.continued.get((signal.thread, signal.message))
    if work is None or signal.kind == "received":
        return fact
    # The first message may have had other recipients, to whom the later one was not sent.
    if ledger.rules > 3 and signal.sender != work.agent:
        if not matching.concerns(signal, work.agent):
            return fact
        if signal.kind == "ack_received":
            signal = replace(signal, sender=work.agent)
        elif signal.kind != "answered":
            signal = replace(signal, to=work.agent)
    return replace(fact, entry=replace(signal, message=work.message))


def hangs_on_a_verdict(ledger: Ledger, signal: Signal) -> bool:
    """Whether it continues earlier work turns on whether that work's answer is accepted."""
    if not _may_continue(ledger, signal):
        return False
    return any(
        work.state == "answered" and work.answers and _is_between(signal, work)
        for work in _named(ledger, signal, ledger.awaiting_verdict)
    )


def continued_work(ledger: Ledger, fact: Fact, message: str) -> Record | None:
    signal = fact.entry
    if not _may_continue(ledger, signal):
        return None
    works = [
        work
        for work in _named(ledger, signal, ledger.awaiting_input)
        if _is_between(signal, work)
        and (work.answered_at or work.opened_at) <= fact.at
        and len(work.continued_by) < _MAX_MESSAGES
        and not (watching.waits_for_requester(work) and watching.is_relayed(ledger, signal))
    ]
    if not works or ledger.ever_on_message(signal.thread, message):
        return None
    return max(works, key=lambda work: (work.answered_at or work.opened_at, work.number))


def join(ledger: Ledger, work: Record, message: Record, signal: Signal) -> None:
    """The message gets an obligation too, ended at once, so that its id leads to the work."""
    message.continues, message.announced = work.id, True
    ledger.add(message)
    lifecycle.suppress(ledger, message, "continued", "continues_work", message.opened_at)
    work.continued_by = (*work.continued_by, message.message or "")
    if ledger.rules > 3:
        work.last_message = message.message
    ledger.continued[work.thread, message.message] = work
    watching.note_request(ledger, work, signal)
    rule = "relayed" if watching.is_relayed(ledger, signal) else "requester_replied"
    resume(ledger, work, message.text or "", message.opened_at, rule)


def has_given_up(work: Record) -> bool:
    return work.state == "blocked" and work.reason in _GAVE_UP and not work.awaits


def resume(
    ledger: Ledger, work: Record, reply: str, at: datetime, rule: str, *, unblocks: bool = False
) -> None:
    """The next attempt is told the reply, and the work has its attempts and its time afresh."""
    is_free = unblocks or has_given_up(work)
    if is_free and (work.reason == "needs_input" or work.reason not in _GAVE_UP):
        question = (work.answer if work.reason == "needs_input" else work.reason) or ""
        kept = work.exchanges[1 - _KEPT_EXCHANGES :]
        earlier = (Exchange(each.question, each.reply[:MAX_EXCHANGED]) for each in kept)
        work.exchanges = (*earlier, Exchange(question[-MAX_EXCHANGED:], reply))
        work.reason, work.note = "input_received", None
    else:
        work.note = reply
        work.reason = "input_received" if is_free else work.reason
    if not (is_free or work.state == "queued"):
        ledger.revise(work)
        ledger.note(work, rule)
        return
    work.forgiven, work.asked_again = work.attempts, False
    stale_after = ledger.policy.terms(work.agent).stale_after
    # A requester's own `due` stands.
    if work.kind in WORK and (work.due == work.opened_at + stale_after or work.was_put_off):
        work.due, work.was_put_off = at + stale_after, True
        ledger.schedule(work, "stale_at", work.due)
    lifecycle.rest(ledger, work, "requeue", rule)


def _may_continue(ledger: Ledger, signal: Signal) -> bool:
    """A message with terms of its own is work of its own."""
    return (
        ledger.rules > 2
        and len(signal.recipients) == 1
        and signal.contract in (None, Contract())
        and not signal.after_obligations
        and continues(signal) is not False
    )


def _named(ledger: Ledger, signal: Signal, waiting: ByThread) -> Iterable[Record]:
    if isinstance(named := continues(signal), str):
        first = ledger.continued.get((signal.thread, named))
        return ledger.on_message(signal.thread, first.message if first else named)
    return filter(_may_have_asked, waiting.get(signal.thread, {}).values())


def _may_have_asked(work: Record) -> bool:
    """Or else each message of a long chat would wait for the verdict on the reply before it."""
    texts = [answer.text or "" for answer in work.answers] or [work.answer or ""]
    return work.fence > 0 or any("?" in text or "？" in text for text in texts)


def _is_between(signal: Signal, work: Record) -> bool:
    return work.kind in WORK and work.sender == signal.sender and [work.agent] == signal.recipients
