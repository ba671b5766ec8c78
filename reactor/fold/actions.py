"""Entries on `control`: policy, the service's verdicts, and operators' actions."""

from omega.review import read_review
from reactor.fold import continuation, dependencies, learning, lifecycle, verdicts
from reactor.fold.attempts import find_open
from reactor.fold.ledger import Ledger, by_number
from reactor.fold.records import Record, Result
from reactor.fold.transitions import Refused
from reactor.obligation import WORK
from reactor.policy.terms import Policy
from signalstream.entries import Judgement, OperatorAction, Verdict, answer_digest


def change_policy(ledger: Ledger, policy: Policy) -> None:
    """Deadlines already set stand. Only who may claim what is decided again."""
    times = {name: schedule.times for name, schedule in ledger.policy.schedules.items()}
    kept = {name for name, each in policy.schedules.items() if each.times == times.get(name)}
    ledger.scheduled_since = {
        name: ledger.scheduled_since[name] if name in kept else ledger.now
        for name in policy.schedules
    }
    sources, ledger.policy = ledger.policy.sources, policy
    if sources == policy.sources:
        return
    for record in sorted(ledger.open.values(), key=by_number):
        # Turning claims on must not rerun what was only watched weeks ago.
        is_old = ledger.now - record.opened_at > policy.terms(record.agent).claim_within
        if is_old and not (record.claimable or record.too_old or record.awaits):
            record.too_old = True
            ledger.changes.obligations[record.id] = record
        lifecycle.refresh_claimable(ledger, record)


def judgement(ledger: Ledger, entry: Judgement) -> None:
    record = find_open(ledger, entry.obligation)
    if record.state != "answered" or not record.answers or record.answers[0].entry != entry.answer:
        raise Refused("already_judged")
    verdicts.check_verdict(record, entry.verdict, entry.contract)
    verdicts.judge_answer(ledger, record, entry.verdict)


def action(ledger: Ledger, entry: OperatorAction) -> Result:
    if entry.action == "reopen":
        return _reopen(ledger, entry)
    record = find_open(ledger, entry.obligation)
    if entry.revision not in (None, record.revision):
        raise Refused("view_outdated")
    if entry.action == "suppress":
        lifecycle.suppress(ledger, record, entry.reason, "suppressed_by_operator", ledger.now)
    elif entry.action == "release":
        dependencies.release(ledger, record, entry.reason)
    elif record.awaits and dependencies.forbids(record, entry.action):
        raise Refused("dependency_open")
    elif record.state == "answered" and record.answers:
        raise Refused("awaiting_verdict")
    elif entry.answer and entry.answer != answer_digest(record.answer):
        raise Refused("answer_changed")
    elif entry.action == "accept":
        _accept(ledger, record, entry)
    elif entry.action == "reply":
        _reply(ledger, record, entry)
    elif entry.action == "requeue":
        _requeue(ledger, record, entry)
    elif record.state == "delegated":
        raise Refused("already_delegated")
    elif entry.action == "block":
        lifecycle.block(ledger, record, entry.reason, "blocked_by_operator")
    else:
        to = lifecycle.check_delegation(ledger, record, entry.to)
        record.attempts += record.state != "reviewing"
        child = lifecycle.delegate(ledger, record, to, entry.reason)
        return Result(obligation=child.id, state=record.state)
    return Result(state=record.state)


def _requeue(ledger: Ledger, record: Record, entry: OperatorAction) -> None:
    if record.state in ("blocked", "answered"):
        record.reason = entry.reason
    record.note, record.forgiven, record.released = entry.reason, record.attempts, True
    record.asked_again = False
    lifecycle.rest(ledger, record, "requeue", "requeued_by_operator")
    lifecycle.refresh_claimable(ledger, record)


def _reply(ledger: Ledger, record: Record, entry: OperatorAction) -> None:
    if record.state != "blocked" or record.awaits:
        raise Refused("no_question")
    record.released = True
    continuation.resume(ledger, record, entry.reason, ledger.now, "replied", unblocks=True)
    lifecycle.refresh_claimable(ledger, record)


def _accept(ledger: Ledger, record: Record, entry: OperatorAction) -> None:
    if record.verdict is None or not (record.answer or "").strip():
        raise Refused("nothing_to_overrule")
    if record.is_approval and read_review(record.answer) is None:
        raise Refused("nothing_to_overrule")
    learning.overrule(ledger, record)
    record.answers = ()
    ledger.move(record, "answer")
    verdict = Verdict("accepted", "attested", rule="operator", detail=entry.reason)
    verdicts.apply_verdict(ledger, record, verdict, ledger.now, by_attempt=False)


def _reopen(ledger: Ledger, entry: OperatorAction) -> Result:
    if entry.obligation in ledger.open:
        raise Refused("not_final")
    final = ledger.history.final(entry.obligation)
    if final is None:
        raise Refused("unknown_obligation")
    if final.kind not in WORK:
        raise Refused("not_work")
    siblings = ledger.on_message(final.thread, final.message)
    if any(record.agent == final.agent and record.kind in WORK for record in siblings):
        raise Refused("already_reopened")
    if entry.revision is not None and any(
        later.kind == "reopened" and later.parent == final.id
        for later in ledger.past(final.thread, final.message).work
    ):
        raise Refused("already_reopened")
    work = lifecycle.reopen(ledger, final, entry.reason, ledger.now)
    if dependencies.closes_cycle(ledger, work):
        raise Refused("dependency_cycle")
    work.released = True
    lifecycle.open_work(ledger, work, "reopened_by_operator")
    return Result(obligation=work.id, state=work.state)
