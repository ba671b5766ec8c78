"""A request made from inside an attempt is that work's child, for depth and for budgets."""

from reactor.fold import goals, lifecycle, pauses
from reactor.fold.ledger import Ledger
from reactor.fold.records import Origin, Record


def adopt(ledger: Ledger, work: Record, within: str) -> None:
    """For work that has just opened. Past a limit it is blocked, and waits for a person."""
    parent = ledger.find(within)
    if parent is None or parent is work:
        return
    work.within, work.depth = parent.id, parent.depth + len(parent.chain) + 1
    origin = parent.origin or Origin(parent.id, parent.agent, parent.thread, parent.budget)
    work.origin = origin
    ledger.note(work, "asked_within")
    goal = goals.repaired_by(ledger, origin)
    if work.depth > min(ledger.policy.terms(a).max_depth for a in (origin.agent, parent.agent)):
        lifecycle.block(ledger, work, "too_deep", "asked_too_deep")
    elif pauses.over_budget(ledger, origin.agent, origin.budget, ledger.now) or (
        goal and goals.runs_spent(ledger, goal) >= goal.budget
    ):
        lifecycle.block(ledger, work, "over_budget", "asked_over_budget")
    else:
        if pauses.budget_of(ledger, origin.agent, origin.budget):
            pauses.spend(ledger, origin.agent, 1)
        if goal:
            goal.spent += 1
