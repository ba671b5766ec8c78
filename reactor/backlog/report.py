"""Where each task of a run stands. Its JSON is what `reactor run --json` prints."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import reduce
from typing import Literal, NamedTuple, get_args

import msgspec

from omega.workspace.branches.branch import kept_in
from reactor.backlog.plan import Listed, RunRecord, latest_work
from reactor.obligation import FINAL, WITHDRAWN, Obligation, ReviewRound, criteria_of
from signalstream.entries import CriterionResult, Evidence
from signalstream.signals import Usage

Stuck = Literal["question", "unsure", "failed", "blocked", "suppressed", "not landed"]
Outcome = Literal[
    Stuck, "waiting", "queued", "working", "in review", "landing", "completed", "skipped"
]
NEEDS_A_PERSON: tuple[Outcome, ...] = get_args(Stuck)
"""The quickest to settle come first."""


class DiffSize(msgspec.Struct):
    files: int = 0
    added: int = 0
    removed: int = 0


class Unlanded(NamedTuple):
    branch: str
    why: str


class TaskReport(msgspec.Struct, kw_only=True):
    number: str
    title: str
    state: str
    """Its obligation's, or `skipped`."""
    outcome: Outcome
    why: str | None = None
    obligation: str | None = None
    evidence: Evidence | None = None
    reply: str | None = None
    criteria: tuple[CriterionResult, ...] = ()
    reviews: tuple[ReviewRound, ...] = ()
    diff: DiffSize | None = None
    branch: str | None = None
    """Where its work is: the run's branch once it has landed, and until then its own."""
    attempts: int = 0
    usage: Usage | None = None
    """With its reviews."""
    uncounted_attempts: int = 0
    """Those, and reviews, that were cut off or gave no cost."""
    waits_for: list[str] = []


class RunReport(msgspec.Struct, kw_only=True):
    name: str
    backlog: str
    branch: str
    repository: str
    base: str | None
    started_at: datetime | None
    budget: float | None
    usage: Usage | None
    """With that of the tasks that were reworded or removed before they completed."""
    stopped: str | None = None
    """Why work that was ready was left."""
    tasks: list[TaskReport]

    @property
    def wanted(self) -> list[TaskReport]:
        return [task for task in self.tasks if task.outcome != "skipped"]

    @property
    def completed(self) -> int:
        return sum(task.outcome == "completed" for task in self.tasks)

    @property
    def needing_a_person(self) -> list[TaskReport]:
        found = (task for task in self.tasks if task.outcome in NEEDS_A_PERSON)
        return sorted(found, key=lambda task: NEEDS_A_PERSON.index(task.outcome))


def run_report(
    record: RunRecord, known: Mapping[str, Obligation], unlanded: Mapping[str, Unlanded] = {}
) -> RunReport:
    """`known` holds the run's obligations and their reviews. Both mappings are by id."""
    work = latest_work(o for o in known.values() if o.agent == record.name)
    by_message = {task.message: task.number for task in record.tasks if task.message}
    numbers = {o.id: by_message[o.message] for o in known.values() if o.message in by_message}
    tasks = [
        _task(listed, found, known, numbers, record.branch)
        if (found := work.get(listed.message or ""))
        else _unopened(listed)
        for listed in record.tasks
    ]
    for task in tasks:
        if waiting := unlanded.get(task.obligation or ""):
            task.outcome, task.branch = "not landed", waiting.branch
            task.why = f"It was accepted, but waits on {waiting.branch}: {waiting.why}."
    opened = [known[task.obligation] for task in tasks if task.obligation]
    return RunReport(
        name=record.name,
        backlog=record.backlog,
        branch=record.branch,
        repository=record.repository,
        base=record.base,
        started_at=record.started_at,
        budget=record.budget,
        usage=total([each.usage for each in paid_in_run(opened, known)]),
        stopped=record.stopped,
        tasks=tasks,
    )


def total(usages: list[Usage | None]) -> Usage | None:
    return reduce(Usage.plus, filter(None, usages), Usage()) if any(usages) else None


def paid_in_run(tasks: Sequence[Obligation], known: Mapping[str, Obligation]) -> list[Obligation]:
    """To reword a task undoes no cost. What was withdrawn before these is another list's."""
    since = min((task.opened_at for task in tasks), default=None)
    withdrawn = [
        work
        for work in known.values()
        if work.reason == WITHDRAWN and since and work.ended_at and work.ended_at > since
    ]
    return _paid_for([*tasks, *withdrawn], known)


def _paid_for(tasks: Iterable[Obligation], known: Mapping[str, Obligation]) -> list[Obligation]:
    """The tasks, the work that they reopened, and the reviews of both."""
    paid = []
    for task in tasks:
        work: Obligation | None = task
        while work:
            rounds = (each.obligation for each in work.review_rounds)
            paid += [work, *(known[id_] for id_ in rounds if id_ in known)]
            work = known.get(work.parent or "") if work.kind == "reopened" else None
    return paid


def is_landing(work: Obligation) -> bool:
    """It is approved, so its next attempt runs no agent."""
    return work.state in ("queued", "reviewing") and work.reason == "approved"


def open_review(work: Obligation, known: Mapping[str, Obligation]) -> Obligation | None:
    is_waiting = work.is_in_review and work.review_rounds
    review = known.get(work.review_rounds[-1].obligation) if is_waiting else None
    return review if review and review.state not in FINAL else None


def _unopened(listed: Listed) -> TaskReport:
    outcome: Outcome = "skipped" if listed.skipped else "queued"
    return TaskReport(
        number=listed.number, title=listed.title, state=outcome, outcome=outcome, why=listed.skipped
    )


def _task(
    listed: Listed,
    work: Obligation,
    known: Mapping[str, Obligation],
    numbers: Mapping[str, str],
    branch: str,
) -> TaskReport:
    paid = _paid_for([work], known)
    outcome, why = _outcome(work, open_review(work, known))
    kept = kept_in(work.verdict.receipt if work.verdict else None)
    own_branch = kept.name if kept and kept.commit else None
    return TaskReport(
        number=listed.number,
        title=listed.title,
        state=work.state,
        outcome=outcome,
        why=why,
        obligation=work.id,
        evidence=work.evidence,
        reply=work.answer,
        criteria=criteria_of(work),
        reviews=work.review_rounds,
        diff=msgspec.convert(kept.size, DiffSize) if kept else None,
        branch=branch if work.state == "completed" else own_branch,
        attempts=work.attempts,
        usage=total([each.usage for each in paid]),
        uncounted_attempts=sum(each.uncounted_attempts for each in paid),
        waits_for=[numbers.get(cause, cause) for cause in work.awaits if work.state not in FINAL],
    )


def _outcome(work: Obligation, review: Obligation | None) -> tuple[Outcome, str | None]:
    refusal = work.verdict.detail if work.verdict and not work.verdict.evidence else None
    if work.state in FINAL:
        return ("completed", None) if work.state == "completed" else ("suppressed", work.reason)
    if work.awaits:
        return "waiting", None
    if review and review.state in ("blocked", "delegated"):
        cause = (review.verdict and review.verdict.detail) or review.reason
        return "blocked", f"Its reviewer, {review.agent}, gave no verdict. {cause}"
    if work.is_in_review:
        return "in review", None
    if is_landing(work):
        return "landing", None
    if work.state in ("queued", "reviewing"):
        return "queued" if work.state == "queued" else "working", refusal
    if work.needs_a_look:
        return "unsure", refusal
    if work.reason == "attempts_exhausted":
        return "failed", refusal or "Its attempts ended without an answer."
    if work.reason == "needs_input":
        return "question", work.question
    if work.state == "delegated":
        return "blocked", f"It was delegated to {work.delegated_to}, whom this run does not serve."
    return "blocked", work.question or (refusal if work.state == "answered" else work.reason)
