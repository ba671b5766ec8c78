"""In a watched conversation the requester reads each reply, so what happens next is evidence.

Later turns only leave their times on the open work. `settle` draws the conclusion, then or once the
work has its verdict, so it does not matter which is logged first.
"""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice

from reactor.fold import lifecycle
from reactor.fold.ledger import Ledger
from reactor.fold.records import Fact, Record
from reactor.obligation import COMPLAINT, WORK, request_id
from signalstream.entries import Verdict
from signalstream.run_fields import continues, is_set, text_field
from signalstream.signals import Contract, Signal

_NEWEST = 64
"""How much of a thread's open work a turn bears on, so that a long thread costs no more."""
_REPORTED = frozenset({"needs_input", "declined", "run_failed", "unfinished"})
"""The reply itself showed the requester that the work was not done."""
_SILENCES = frozenset(
    {None, "ack_without_answer", "closed_without_answer", "input_received", COMPLAINT}
)
_NO_RESULT = _SILENCES | {"ack_only", "empty_answer", "run_failed"}
_WENT_ON = Verdict(
    "unsure",
    rule="work_went_on",
    detail="This turn gave no result, but the agent went on working, and may have delivered it.",
)
_CUT_OFF = Verdict(
    "unsure",
    rule="copy_has_no_reply",
    detail="This copy of the conversation has no reply, and may have been saved in mid-turn.",
)


def is_watched(ledger: Ledger, source: str) -> bool:
    return ledger.rules > 3 and ledger.policy.sources.get(source, "always") != "always"


def is_relayed(ledger: Ledger, signal: Signal) -> bool:
    """The host or another agent wrote it, though it stands where the requester's messages do."""
    return is_set(signal, "relayed") and is_watched(ledger, signal.source)


def waits_for_requester(work: Record) -> bool:
    return work.reason in _REPORTED and bool(work.answer)


def note_request(ledger: Ledger, work: Record, signal: Signal) -> None:
    """For the request that opens the work, and for each that goes on with it."""
    if signal.unknown and is_watched(ledger, signal.source):
        copy_went_on(ledger, work)
        work.copy, work.followed_at, work.worked_at = text_field(signal, "copy"), None, None


def take_as_complaint(ledger: Ledger, work: Record, signal: Signal) -> bool:
    """A complaint about completed work is that work's next round."""
    message = continues(signal)
    if not (is_set(signal, "complains") and is_watched(ledger, signal.source)):
        return False
    before = isinstance(message, str) and request_id(work.thread, message, work.agent)
    final = ledger.history.final(before) if before else None
    if final and final.continues:
        final = ledger.history.final(final.continues)
    if final is None or final.state != "completed" or final.sender != work.sender:
        return False
    work.kind, work.reason, work.parent, work.is_complaint = "reopened", COMPLAINT, final.id, True
    return True


def requester_wrote(ledger: Ledger, fact: Fact, message: str) -> None:
    signal = fact.entry
    for agent in signal.recipients if is_watched(ledger, signal.source) else ():
        for work in _open_work(ledger, signal.thread, agent, fact.at):
            is_first = work.sender == signal.sender and not _is_since(work, work.followed_at)
            if is_first and work.message != message:
                work.followed_at = fact.at
                _changed(ledger, work)


def agent_worked(
    ledger: Ledger, thread: str, agent: str, message: str | None, at: datetime
) -> None:
    """On `message`, with tools or with no record of whether it used any."""
    for work in _open_work(ledger, thread, agent, at):
        is_first = _is_since(work, work.followed_at) and not _is_since(work, work.worked_at)
        if is_first and work.message != message:
            work.worked_at = at
            _changed(ledger, work)


def settle(ledger: Ledger, work: Record) -> None:
    followed_at = work.followed_at
    if not (followed_at and _is_since(work, followed_at) and _is_left_alone(ledger, work)):
        return
    if waits_for_requester(work):
        lifecycle.suppress(ledger, work, "superseded", "requester_moved_on", followed_at)
    elif work.state == "queued" and work.reason in _NO_RESULT and _may_be_delivered(ledger, work):
        _doubt(ledger, work, _WENT_ON)


def doubt_if_cut_off(ledger: Ledger, work: Record) -> None:
    """Called when a reply is overdue. A promise that is on record stays one."""
    is_silent = work.state == "queued" and work.reason in _SILENCES
    if work.copy and is_silent and _is_left_alone(ledger, work):
        _doubt(ledger, work, _CUT_OFF)
        for earlier in _open_work(ledger, work.thread, work.agent, work.opened_at):
            settle(ledger, earlier)


def copy_went_on(ledger: Ledger, work: Record) -> None:
    """A later copy shows more of the turn, so what was doubted for lack of it is so no longer."""
    if work.copy and _is_doubted(work, _CUT_OFF):
        _end_doubt(ledger, work)
        for earlier in _open_work(ledger, work.thread, work.agent, work.opened_at):
            if _is_doubted(earlier, _WENT_ON) and not _may_be_delivered(ledger, earlier):
                _end_doubt(ledger, earlier)


def _may_be_delivered(ledger: Ledger, work: Record) -> bool:
    """By a later turn that used tools, or whose end a copy leaves out."""
    return _is_since(work, work.worked_at) or any(
        _is_doubted(later, _CUT_OFF) and _is_since(work, later.opened_at)
        for later in _open_work(ledger, work.thread, work.agent, ledger.now)
    )


def _is_doubted(work: Record, verdict: Verdict) -> bool:
    return work.needs_a_look and work.verdict is not None and work.verdict.rule == verdict.rule


def _doubt(ledger: Ledger, work: Record, verdict: Verdict) -> None:
    work.before_doubt = work.reason, work.verdict, work.debt_at
    work.verdict, work.debt_at = verdict, None
    lifecycle.block(ledger, work, "unsure", verdict.rule or "")


def _end_doubt(ledger: Ledger, work: Record) -> None:
    work.reason, work.verdict, debt_at = work.before_doubt or (None, None, None)
    work.before_doubt = None
    lifecycle.rest(ledger, work, "requeue", "copy_went_on")
    if debt_at:
        ledger.schedule(work, "debt_at", debt_at)


def _open_work(ledger: Ledger, thread: str, agent: str, until: datetime) -> Iterator[Record]:
    if thread in ledger.threads:
        yield from list(islice(ledger.open_thread(thread).newest_first([agent], until), _NEWEST))


def _changed(ledger: Ledger, work: Record) -> None:
    if work.id in ledger.open:
        ledger.changes.obligations[work.id] = work
        settle(ledger, work)


def _is_since(work: Record, moment: datetime | None) -> bool:
    """What is written while the agent works says nothing of a reply that came after it."""
    return moment is not None and moment >= (work.answered_at or work.opened_at)


def _is_left_alone(ledger: Ledger, work: Record) -> bool:
    """No duty loop, operator, dependency or contract of its own has a say in it."""
    return (
        work.kind in WORK
        and work.state in ("queued", "blocked")
        and is_watched(ledger, work.source)
        and not (work.released or work.answers or work.awaits)
        and (work.fence == 0 or work.judged_until is not None)
        and work.contract in (None, Contract(), ledger.policy.terms(work.agent).contract)
    )
