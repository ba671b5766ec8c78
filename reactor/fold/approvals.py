"""Work whose contract names a reviewer completes only once that agent approves what it saw."""

from msgspec.structs import replace

from omega.review import CONTRACT, read_review
from reactor.fold import lifecycle, queue_wait
from reactor.fold.ledger import Ledger
from reactor.fold.records import Record
from reactor.fold.transitions import REFUSALS
from reactor.obligation import APPROVAL, IN_REVIEW, WORK, ReviewRound
from signalstream.entries import MAX_DETAIL, CriterionResult, Diff, Verdict

OWN_WORK = Verdict("unverifiable", rule="own_work", detail=REFUSALS["own_work"])
_KEPT_ROUNDS = 32
_MAX_COMMENTS = 16_000


def is_wanted(work: Record, verdict: Verdict, diff: Diff | None) -> bool:
    """Whether this accepted verdict must wait for a review."""
    if not (work.contract and work.contract.review) or verdict.evidence == "attested":
        return False
    has_landed = diff is not None and not diff.is_held
    # An approval covers only the diff that the reviewer saw, so redone work is reviewed again.
    is_same = diff is not None and work.diff is not None and diff.digest == work.diff.digest
    return work.kind in WORK and not (work.is_approved and has_landed and is_same)


def ask(ledger: Ledger, work: Record, diff: Diff | None, *, by_attempt: bool) -> None:
    assert work.contract is not None and work.contract.review is not None
    lifecycle.recall_child(ledger, work, "recalled")
    # As when work completes, later answers are dropped, and no verdict is awaited any more.
    work.answers = ()
    ledger.move(work, "answer")
    # An answer by signal uses an attempt too, so that its rounds are bounded.
    work.attempts += not by_attempt
    work.delegations += 1
    task = lifecycle.derived(
        work,
        f"approval {work.id} {work.delegations}",
        agent=work.contract.review,
        kind="review",
        sender=work.sender,
        reason=APPROVAL,
        opened_at=ledger.now,
        contract=CONTRACT,
        about=work.agent,
        released=True,
        depth=work.depth,
        origin=work.origin,
    )
    this_round = ReviewRound(task.id, task.agent, diff.digest if diff else None)
    work.review_rounds = (*work.review_rounds[1 - _KEPT_ROUNDS :], this_round)
    work.child, work.reason, work.diff = task.id, IN_REVIEW, diff
    queue_wait.put_off(ledger, work, ledger.now)
    ledger.note(work, "review_asked")
    ledger.add(task)
    ledger.note(task, "review_asked")


def decide(ledger: Ledger, work: Record, given: Record) -> Verdict | None:
    """The verdict on the work, by the review that has completed. None if it has yet to land."""
    answer, verdict = read_review(given.answer), work.verdict
    assert answer is not None and verdict is not None
    comments = answer.words[:_MAX_COMMENTS]
    said = "approve" if answer.approves else "request_changes"
    *earlier, last = work.review_rounds
    work.review_rounds = (*earlier, replace(last, verdict=said, comments=comments))
    queue_wait.put_off(ledger, work, ledger.now)
    if not answer.approves:
        work.diff = None
        work.excused_attempts += 1
        denied = _denied(verdict.criteria, answer.unmet or [])
        named = "".join(f"Criterion {n} is not met.\n" for n in sorted(denied))
        detail = f"{last.reviewer} asked for changes.\n{named}{comments}".strip()
        return Verdict(
            "rejected",
            error="changes_requested",
            rule="changes_requested",
            detail=detail[:MAX_DETAIL],
            receipt=verdict.receipt,
            criteria=tuple(denied.get(n, c) for n, c in enumerate(verdict.criteria, 1)),
        )
    verdict = work.verdict = _confirmed(verdict)
    work.criteria = verdict.criteria
    if work.diff is None or not work.diff.is_held:
        ledger.note(work, "approved")
        return verdict
    # The claim that lands it is the rest of the same attempt.
    work.attempts -= 1
    work.reason, work.diff = "approved", replace(work.diff, text="")
    lifecycle.rest(ledger, work, "requeue", "approved")
    return None


def _confirmed(verdict: Verdict) -> Verdict:
    results = (
        replace(c, result="confirmed") if c.result == "pointed" else c for c in verdict.criteria
    )
    return replace(verdict, criteria=tuple(results))


def _denied(results: tuple[CriterionResult, ...], numbers: list[int]) -> dict[int, CriterionResult]:
    """A check has the last word on its own criterion."""
    return {
        number: replace(each, result="unmet", detail="The reviewer finds it unmet.")
        for number, each in enumerate(results, 1)
        if number in numbers and each.check is None
    }
