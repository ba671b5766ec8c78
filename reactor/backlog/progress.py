"""What a run does next: which work may begin within its budget, and whether anything can move."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reactor.backlog.budget import Budget, Spending
from reactor.backlog.plan import RunRecord, latest_work
from reactor.backlog.report import is_landing, open_review, paid_in_run
from reactor.fold.indexes import is_ready
from reactor.obligation import Obligation


@dataclass(frozen=True)
class Progress:
    running: list[Obligation]
    queued: list[Obligation]
    """Tasks and reviews that wait only for a free runner, and that the budget allows."""
    stopped: str | None = None
    """Why the budget lets no more begin."""
    shares: Mapping[str, float] = field(default_factory=dict)
    """By id, the dollars to set aside for whichever of them begins next."""

    def next_for(self, agent: str) -> str | None:
        return next((o.id for o in self.queued if o.agent == agent and is_ready(o)), None)


def tasks_of(record: RunRecord, known: Mapping[str, Obligation]) -> list[Obligation]:
    work = latest_work(o for o in known.values() if o.agent == record.name)
    return [work[task.message] for task in record.tasks if task.message in work]


def progress_of(
    record: RunRecord, known: Mapping[str, Obligation], budget: Budget | None = None
) -> Progress:
    """Reviews come first, then work that was begun, so that what is paid for gets to land."""
    tasks = tasks_of(record, known)
    moving = [open_review(task, known) or task for task in tasks]
    running = [o for o in moving if o.state == "reviewing"]
    queued = [o for o in moving if o.state == "queued" and o.claimable]
    queued.sort(key=lambda o: (not is_landing(o), not o.is_approval, -o.priority, not o.attempts))
    if budget is None:
        return Progress(running, queued)
    spending = Spending(budget, paid_in_run(tasks, known))
    shares = spending.shares(
        *([o for o in some if not is_landing(o)] for some in (running, queued))
    )
    allowed = [o for o in queued if is_landing(o) or o.id in shares]
    stopped = spending.why_stopped if len(allowed) < len(queued) else None
    return Progress(running, allowed, stopped, shares)
