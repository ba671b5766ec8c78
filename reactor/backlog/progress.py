"""What a run does next: which work may begin within its budget, and whether anything can move."""

from collections.abc import Mapping
from dataclasses import dataclass

from reactor.backlog.plan import RunRecord, latest_work
from reactor.backlog.report import is_landing, open_review, total
from reactor.fold.indexes import is_ready
from reactor.obligation import Obligation


@dataclass(frozen=True)
class Progress:
    running: list[Obligation]
    queued: list[Obligation]
    """Tasks and reviews that wait only for their turn, and that the budget allows."""
    stopped: str | None = None
    """Why the budget lets no more begin."""

    def next_for(self, agent: str) -> str | None:
        return next((o.id for o in self.queued if o.agent == agent and is_ready(o)), None)


def progress_of(record: RunRecord, known: Mapping[str, Obligation]) -> Progress:
    """Reviews come first, then work that was begun, so that what is paid for gets to land."""
    work = latest_work(o for o in known.values() if o.agent == record.name)
    tasks = [work[task.message] for task in record.tasks if task.message in work]
    moving = [open_review(task, known) or task for task in tasks]
    running = [o for o in moving if o.state == "reviewing"]
    queued = [o for o in moving if o.state == "queued" and o.claimable]
    queued.sort(key=lambda o: (not is_landing(o), not o.is_approval, -o.priority, not o.attempts))
    if record.budget is None:
        return Progress(running, queued)
    rounds = (each.obligation for task in tasks for each in task.review_rounds)
    reviews = [known[id_] for id_ in rounds if id_ in known]
    paid = [o.usage for o in (*tasks, *reviews) if o.usage]
    if unpriced := next((usage for usage in paid if usage.usd is None and usage.tokens), None):
        stopped = (
            f"The budget cannot be kept, since {unpriced.model or 'the model'} has no price. Add "
            "it under [prices] in the policy, or leave out --budget."
        )
        return Progress(running, list(filter(is_landing, queued)), stopped)
    spent = _dollars(tasks) + _dollars(reviews)
    mean = {False: _mean_cost(tasks), True: _mean_cost(reviews)}
    left = record.budget - spent - sum(mean[o.is_approval] for o in running if not is_landing(o))
    allowed = [o for o in queued if is_landing(o) or 0 < left >= mean[o.is_approval] - 1e-9]
    stopped = (
        f"It has spent ${spent:,.2f} of its budget of ${record.budget:,.2f}, which leaves too "
        "little for another attempt. To go on, run it again with a larger --budget."
    )
    return Progress(running, allowed, stopped if len(allowed) < len(queued) else None)


def _dollars(obligations: list[Obligation]) -> float:
    usage = total([o.usage for o in obligations])
    return (usage.usd or 0) if usage else 0


def _mean_cost(obligations: list[Obligation]) -> float:
    ended = (o.attempts - (o.state == "reviewing" and not is_landing(o)) for o in obligations)
    return _dollars(obligations) / max(sum(ended), 1)
