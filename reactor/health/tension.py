"""What goals, dependencies, debts and failure streaks add to health."""

from collections import Counter
from datetime import datetime
from typing import Any

from omega.tension import tension
from reactor.fold.dependencies import is_held_up
from reactor.fold.ledger import Ledger
from reactor.goal_status import goal_statuses
from reactor.health.report import Health, Tension

_NEEDS_A_PERSON = ("given_up", "unverifiable")


def add_tension(
    health: Health, ledger: Ledger, strain: list[dict[str, Any]], now: datetime
) -> None:
    health.goals = goal_statuses(ledger, now)
    broken = Counter(goal.agent for goal in health.goals if goal.tension)
    rows = {row["agent"]: (row["debts"], row["failure_streak"]) for row in strain}
    for agent in sorted({*broken, *rows}):
        debts, streak = rows.get(agent, (0, 0))
        level = tension(broken_goals=broken[agent], debts=debts, failure_streak=streak)
        health.tension.append(Tension(agent, level, broken[agent], debts, streak))
    health.tension.sort(key=lambda row: -row.tension)
    for goal in health.goals:
        if goal.says:
            (health.reasons if goal.state in _NEEDS_A_PERSON else health.hints).append(goal.says)


def add_dependencies(health: Health, ledger: Ledger) -> None:
    """Work that awaits other work is not claimable either, yet it is not merely watched."""
    names = {name for waiters in ledger.awaited.values() for name in waiters}
    waiting = [ledger.open[name] for name in sorted(names) if name in ledger.open]
    by_agent = Counter(work.agent for work in waiting)
    for queue in health.queues:
        queue.watched = max(queue.watched - by_agent[queue.agent], 0)
    if held := [work for work in waiting if is_held_up(work)]:
        health.hints.append(
            f"Blocked by a dependency that cannot complete as things stand: {len(held):,}. "
            f"See the first: reactor explain {held[0].id[:8]}"
        )
