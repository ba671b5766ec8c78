"""What a verdict does. This is the only road to `completed`."""

from collections.abc import Collection
from datetime import datetime
from typing import get_args

from omega.review import NO_REVIEW, read_review
from reactor.fold import approvals, costs, learning, lifecycle, watching
from reactor.fold.ledger import Ledger
from reactor.fold.records import FollowUp, Record
from reactor.fold.transitions import Refused
from reactor.obligation import WORK, was_interrupted
from signalstream.entries import BLOCKING_ERRORS, Diff, Evidence, Verdict
from signalstream.signals import FORGOTTEN, Contract, contract_digest

_STRENGTH = {grade: strength for strength, grade in enumerate(get_args(Evidence))}


def least_evidence(contract: Contract, conditions: Collection[str] = ()) -> Evidence:
    """A check that passed before the work too is only a condition, and sets no grade."""
    if any(check not in conditions for check in contract.checks):
        return "observed" if contract.wants_pointers else "checked"
    if contract.targets or contract.calls or contract.wants_pointers:
        return "observed"
    return "structure" if contract.wants_json else "text"


def check_verdict(record: Record, verdict: Verdict, digest: str | None) -> None:
    # An erasure changes a contract's words, and vouches for the digests that matched before.
    if digest != contract_digest(record.contract) and digest != FORGOTTEN:
        raise Refused("contract_changed")
    if verdict.evidence == "attested":
        raise Refused("attestation_not_allowed")
    if verdict.evidence and record.contract:
        least = least_evidence(record.contract, verdict.conditions)
        if _STRENGTH[verdict.evidence] < _STRENGTH[least]:
            raise Refused("evidence_too_weak")
        supported = [c for c in verdict.criteria if c.result in ("met", "pointed", "confirmed")]
        if len(supported) != len(record.contract.criteria):
            raise Refused("evidence_too_weak")


def judge_answer(ledger: Ledger, record: Record, verdict: Verdict) -> None:
    """Applies the verdict on the `answered` signal that is next in line."""
    answer, record.answers = record.answers[0], record.answers[1:]
    if verdict.evidence and record.is_approval and record.agent == record.about:
        verdict = approvals.OWN_WORK
    if verdict.error:
        learning.learn(ledger, record, verdict, None)
        costs.note_refusal(record, verdict, answer.usage)
    apply_verdict(ledger, record, verdict, answer.at, by_attempt=False)


def apply_verdict(
    ledger: Ledger,
    record: Record,
    verdict: Verdict,
    at: datetime,
    *,
    by_attempt: bool,
    diff: Diff | None = None,
) -> None:
    if verdict.evidence and record.is_approval and read_review(record.answer) is None:
        verdict = NO_REVIEW
    needs_review = verdict.evidence and approvals.is_wanted(record, verdict, diff)
    record.verdict, record.criteria = verdict, verdict.criteria or record.criteria
    follow_up, record.follow_up = record.follow_up, None
    if needs_review:
        approvals.ask(ledger, record, diff, by_attempt=by_attempt)
    elif verdict.outcome == "accepted":
        _complete(ledger, record, verdict, at)
    elif verdict.outcome == "unsure":
        _doubt(ledger, record)
    elif verdict.error is None:
        record.reason = "unverifiable"
        if record.answers:
            ledger.note(record, "unverifiable")
            lifecycle.present_answer(ledger, record)
        else:
            lifecycle.rest(ledger, record, "answer", "unverifiable")
    elif verdict.error in BLOCKING_ERRORS:
        lifecycle.block(ledger, record, verdict.error, "rejected")
        if follow_up and record.state == "blocked" and verdict.error == "needs_input":
            end_wait_for_input(ledger, record, follow_up)
    else:
        # A review or reconciliation keeps the reason it was opened for.
        if record.kind in WORK:
            lifecycle.become_debt(ledger, record, verdict.error)
        rule = "interrupted" if was_interrupted(verdict) else "rejected"
        if by_attempt:
            lifecycle.retry(ledger, record, rule)
        else:
            lifecycle.rest(ledger, record, "requeue", rule)
    if record.followed_at:
        watching.settle(ledger, record)


def _complete(ledger: Ledger, record: Record, verdict: Verdict, at: datetime) -> None:
    record.evidence = verdict.evidence
    work = lifecycle.complete(ledger, record, "accept", "accepted", at)
    decided = approvals.decide(ledger, work, record) if work else None
    if work and decided and decided.evidence:
        _complete(ledger, work, decided, at)
    elif work and decided:
        learning.learn(ledger, work, decided, None)
        apply_verdict(ledger, work, decided, at, by_attempt=True)


def _doubt(ledger: Ledger, record: Record) -> None:
    """Asks once more for a plain result, and after that leaves the work to a person."""
    # Work that its host answered may be done, so no duty loop starts on it unasked.
    is_with_a_loop = record.claimable and (record.fence > 0 or record.released)
    if record.answers:
        ledger.note(record, "unsure")
        lifecycle.present_answer(ledger, record)
    elif is_with_a_loop and not record.asked_again and lifecycle.has_attempts_left(ledger, record):
        record.asked_again = True
        # A review or reconciliation keeps the reason it was opened for.
        if record.kind in WORK:
            record.reason = "unsure"
        lifecycle.rest(ledger, record, "requeue", "unsure")
    else:
        lifecycle.block(ledger, record, "unsure", "unsure")


def end_wait_for_input(ledger: Ledger, work: Record, follow_up: FollowUp) -> None:
    """The requester wrote again. That is work itself, so only its own contract keeps this."""
    if work.contract in (None, Contract(), ledger.policy.terms(work.agent).contract):
        lifecycle.suppress(ledger, work, "superseded", "requester_replied", follow_up.at)
    else:
        work.reason, work.note, work.forgiven = "input_received", follow_up.text, work.attempts
        work.asked_again = False
        lifecycle.rest(ledger, work, "requeue", "requester_replied")
